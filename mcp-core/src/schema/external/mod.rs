//! Input schemas that are known only at run time, such as those of an API description.
//!
//! They compile to the same [`Shape`] as the schemas of Rust types, so they share its coercion,
//! its error messages and its advertised dialect. No deserializer reads the arguments afterwards:
//! the coercer is the only validator, and the handler receives its output.

mod advertise;
mod compile;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

pub(super) use compile::ExternalState;

use super::coerce::Blanks;
use super::explain::ValidationErrors;
use super::shape::{Kind, NodeId, Shape};
use crate::json;
use crate::protocol::JsonObject;

/// A compiled JSON Schema for the arguments of [`Item::tool_with_input`](crate::Item::tool_with_input).
///
/// Arguments are validated and coerced as for a Rust function, so an object with `properties`
/// rejects other keys unless it has `additionalProperties`. The advertised schema is in the dialect
/// that every host accepts, and is pruned to 16 KiB; validation always uses the whole schema.
///
/// `oneOf` is read as `anyOf`, and a `readOnly` property is never required. `not`, `if`, an unknown
/// `format` and a `pattern` that does not compile are not enforced.
///
/// ```
/// # use mcp_fn_core::InputSchema;
/// # use serde_json::json;
/// let definitions = json!({ "$defs": {
///     "Node": { "type": "object", "properties": { "next": { "$ref": "#/$defs/Node" } } }
/// } });
/// let schema = json!({ "type": "object", "properties": { "head": { "$ref": "#/$defs/Node" } } });
/// let compiled = InputSchema::compile_all(&[schema], &definitions)?;
/// assert_eq!(compiled.len(), 1);
/// # Ok::<(), mcp_fn_core::SchemaError>(())
/// ```
#[derive(Clone)]
pub struct InputSchema {
    shape: Arc<Shape>,
    root: NodeId,
    literal_argument: Option<(String, Blanks)>,
}

/// Why a JSON Schema cannot be an [`InputSchema`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaError {
    /// The schema does not describe exactly one object.
    #[error("the schema at index {index} must have `\"type\": \"object\"`, with no alternatives")]
    NotAnObject {
        /// The index of the schema.
        index: usize,
    },
    /// A reference or a type is unknown, or the references expand beyond the limit.
    #[error("{0}")]
    Invalid(String),
}

impl InputSchema {
    /// Compiles a schema whose `$ref` values point into itself.
    pub fn compile(schema: &Value) -> Result<Self, SchemaError> {
        Ok(Self::compile_all(std::slice::from_ref(schema), schema)?.swap_remove(0))
    }

    /// Compiles each of `schemas`, whose `$ref` values are JSON pointers into `definitions`. Each
    /// definition is compiled once and shared. Definitions may be cyclic.
    pub fn compile_all(schemas: &[Value], definitions: &Value) -> Result<Vec<Self>, SchemaError> {
        let shape = Shape::compile_external(schemas, definitions).map_err(SchemaError::Invalid)?;
        let shape = Arc::new(shape);
        let create = |index| match &shape.get_node(index).branches[..] {
            [branch] if matches!(branch.kind, Kind::Record(_)) => {
                Ok(Self { shape: Arc::clone(&shape), root: index, literal_argument: None })
            }
            _ => Err(SchemaError::NotAnObject { index }),
        };
        (0..schemas.len()).map(create).collect()
    }

    /// Treats null and `""` inside the argument `name` as values, which are validated and passed
    /// on. By default they mean "absent" for an optional property that cannot hold them.
    #[must_use]
    pub fn with_literal_argument(self, name: impl Into<String>) -> Self {
        Self { literal_argument: Some((name.into(), Blanks::Literal)), ..self }
    }

    /// Like [`with_literal_argument`](Self::with_literal_argument), and null is valid for every
    /// optional property, as in a JSON Merge Patch (RFC 7396).
    #[must_use]
    pub fn with_patch_argument(self, name: impl Into<String>) -> Self {
        Self { literal_argument: Some((name.into(), Blanks::Patch)), ..self }
    }

    /// Validates and coerces the arguments that `raw` starts with.
    pub(crate) fn read_arguments(
        &self,
        raw: &str,
        nesting_limit: usize,
    ) -> Result<String, ValidationErrors> {
        let raw = if json::is_empty_array(raw) { "{}" } else { json::slice_first_value(raw) };
        let literal_argument = self.literal_argument.as_ref();
        let literal_argument = literal_argument.map(|(name, blanks)| (name.as_str(), *blanks));
        let coerced = self.shape.coerce_arguments(self.root, raw, nesting_limit, literal_argument);
        coerced.map(Cow::into_owned)
    }

    pub(crate) fn advertise(&self) -> JsonObject {
        advertise::advertise_pruned(&self.shape, self.root)
    }
}

impl fmt::Debug for InputSchema {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("InputSchema").finish_non_exhaustive()
    }
}
