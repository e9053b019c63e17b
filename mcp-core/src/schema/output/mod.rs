//! The output schema of a tool.

mod types;

use std::sync::atomic::{AtomicUsize, Ordering};

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::advertise::Direction;
use super::shape::{Kind, Shape};

/// Comparing a result with its schema costs as much as serializing it, and a contradiction is an
/// error in the type, which rarely depends on the data. So a result above this size is compared only
/// until [`SAMPLE_BYTES`] of such results have matched.
const MAX_SMALL_RESULT_BYTES: usize = 8 * 1024;
const SAMPLE_BYTES: usize = 256 * 1024;

pub(crate) struct OutputSchema {
    shape: Shape,
    matched_bytes: AtomicUsize,
}

impl OutputSchema {
    /// `None` if the type has no schema, or one that allows any value.
    pub(crate) fn compile(
        generate: fn(&mut SchemaGenerator) -> Option<Schema>,
    ) -> Result<Option<Self>, String> {
        let mut generator = SchemaSettings::default().for_serialize().into_generator();
        let Some(schema) = generate(&mut generator) else { return Ok(None) };
        let shape = Shape::compile(schema.as_value(), &mut generator)?;
        // Such a schema would only force a wrapper on objects.
        let allows_any = matches!(shape.get_node(Shape::ROOT).get_single_kind(), Some(Kind::Any));
        Ok((!allows_any).then_some(Self { shape, matched_bytes: AtomicUsize::new(0) }))
    }

    /// Whether every result is one kind of object, which needs no `result` wrapper.
    pub(crate) fn is_object(&self) -> bool {
        let branches = &self.shape.get_node(Shape::ROOT).branches;
        matches!(&branches[..], [branch] if matches!(branch.kind, Kind::Record(_)))
    }

    pub(crate) fn advertise(&self) -> Value {
        let schema = Value::from(self.shape.advertise(Shape::ROOT, Direction::Output));
        if self.is_object() {
            return schema;
        }
        json!({ "type": "object", "properties": { "result": schema }, "required": ["result"] })
    }

    pub(crate) fn is_contradicted_by(&self, json: &str) -> bool {
        let is_large = json.len() > MAX_SMALL_RESULT_BYTES;
        if is_large && self.matched_bytes.load(Ordering::Relaxed) >= SAMPLE_BYTES {
            return false;
        }
        let is_match = types::matches_types(&self.shape, json);
        if is_large && is_match {
            self.matched_bytes.fetch_add(json.len(), Ordering::Relaxed);
        }
        !is_match
    }
}
