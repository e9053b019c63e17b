//! The last step of the slow path: from coerced text to the parameter's own type.

use std::borrow::Cow;

use super::budget::ReadBudget;
use super::compatibility::Classifier;
use super::delivery::verify_delivery;
use super::error_log::ErrorLog;
use super::experiment::{Attempt, Experiment, Rejection};
use super::explain::{Path, ValidationErrors};
use super::shape::{Node, NodeId, Shape};
use crate::json;

/// How many empty strings are removed from one argument. Each costs another deserialization.
const MAX_BLANK_COUNT: usize = 32;

/// The value of a longer text is dropped while it is verified, and then deserialized again. The
/// verifier's indexes and copies would otherwise double the peak memory.
const MAX_RETAINED_BYTES: usize = 1024 * 1024;

type ParseFn<T> = fn(&str) -> serde_json::Result<T>;

impl Shape {
    /// Deserializes `raw`, which has been coerced to node `node_id` and is located at `path`.
    ///
    /// A schema does not show that a type such as `SocketAddr` rejects `""`, so an optional field
    /// for which serde rejects it is retried as absent.
    pub(crate) fn read_typed<T>(
        &self,
        node_id: NodeId,
        raw: &str,
        path: Path,
        parse: ParseFn<T>,
    ) -> Result<T, ValidationErrors> {
        let mut text = Cow::Borrowed(raw);
        let mut blank_count = 0;
        loop {
            match self.read_verified(node_id, &text, path, parse) {
                Ok(value) => return Ok(value),
                Err(Rejection { blank_removal: Some(edit), .. })
                    if blank_count < MAX_BLANK_COUNT =>
                {
                    text.to_mut().replace_range(edit.range, &edit.replacement);
                    blank_count += 1;
                }
                Err(rejection) => return Err(rejection.errors),
            }
        }
    }

    fn has_maps(&self) -> bool {
        self.nodes.iter().flat_map(Node::iter_records).any(|record| record.rest.is_some())
    }

    fn read_verified<T>(
        &self,
        node_id: NodeId,
        text: &str,
        path: Path,
        parse: ParseFn<T>,
    ) -> Result<T, Rejection> {
        let mut experiment = Experiment {
            classifier: Classifier { shape: self, budget: ReadBudget::for_value(text) },
            text,
            deserialize: &|copy| Attempt::capture(parse(copy).err()),
            omitted: Vec::new(),
            ancestors: Vec::new(),
        };
        match parse(text) {
            Ok(value) => {
                let log = Attempt::capture(None).log;
                let needs_verification = log.error_count > 0
                    || self.has_variants
                    || self.has_decimals
                    || self.has_maps();
                if !needs_verification {
                    return Ok(value);
                }
                let retained_value = (text.len() <= MAX_RETAINED_BYTES).then_some(value);
                verify_delivery(experiment, &log, node_id, path)?;
                let result = retained_value.map_or_else(|| parse(text), Ok);
                ErrorLog::take();
                result
                    .map_err(|error| ValidationErrors::new(path, json::format_error(&error)).into())
            }
            Err(error) => {
                let offset = json::get_error_offset(text, &error);
                let cause = Attempt::capture(Some(error)).describe_cause().unwrap_or_default();
                let mut rejection =
                    experiment.locate_cause(node_id, text, path, &cause, Some(offset));
                // The value conforms to the schema, so the schema has the wrong type.
                if cause.starts_with("invalid type") {
                    rejection.errors.add_schema_contradiction(path);
                }
                Err(rejection)
            }
        }
    }
}
