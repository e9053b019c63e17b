//! Hand-written JSON Schemas, which may use any keyword.

use serde_json::Value;

use crate::json;
use crate::schema::{Path, ValidationErrors};

/// For a larger value, only the first error is reported.
const MAX_VALUES_FOR_ALL_ERRORS: usize = 10_000;
const MAX_ERROR_COUNT: usize = 16;
const MAX_MESSAGE_LENGTH: usize = 300;

pub(crate) struct Validator {
    pub schema: Value,
    compiled: jsonschema::Validator,
}

impl Validator {
    /// Compiles `schema`. A `$ref` to a file or a URL is an error, because retrieval is disabled.
    pub(crate) fn new(schema: Value) -> Result<Self, String> {
        if schema["type"] != "object" {
            return Err("its schema must have `\"type\": \"object\"`".into());
        }
        let options =
            jsonschema::options().should_validate_formats(true).with_retriever(RejectingRetriever);
        let compiled =
            options.build(&schema).map_err(|error| format!("its schema is not valid: {error}"))?;
        Ok(Self { schema, compiled })
    }

    pub(crate) fn read(&self, raw: &str) -> Result<Value, ValidationErrors> {
        let value = json::parse(raw)
            .map_err(|error| ValidationErrors::new(Path::ROOT, json::format_error(&error)))?;
        self.check(&value).map(|()| value)
    }

    pub(crate) fn check(&self, value: &Value) -> Result<(), ValidationErrors> {
        let mut errors = ValidationErrors::default();
        // `iter_errors` builds every error before it returns the first.
        let violations: Vec<_> = if count_values(value) > MAX_VALUES_FOR_ALL_ERRORS {
            self.compiled.validate(value).err().into_iter().collect()
        } else {
            self.compiled.iter_errors(value).take(MAX_ERROR_COUNT).collect()
        };
        for error in violations {
            let location =
                error.instance_path().to_string().trim_start_matches('/').replace('/', ".");
            let excerpt = json::truncate_for_error(&error.instance().to_string()).into_owned();
            let path = if location.is_empty() { Path::ROOT } else { Path::ROOT.key(&location) };
            errors.add(
                path,
                error
                    .masked_with(excerpt)
                    .to_string()
                    .chars()
                    .take(MAX_MESSAGE_LENGTH)
                    .collect::<String>(),
            );
        }
        errors.into_result(())
    }
}

fn count_values(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(count_values).sum::<usize>(),
        Value::Object(members) => 1 + members.values().map(count_values).sum::<usize>(),
        _ => 1,
    }
}

/// Rejects every external reference, even if another crate enables the validator's retrieval
/// features.
struct RejectingRetriever;

impl jsonschema::Retrieve for RejectingRetriever {
    fn retrieve(
        &self,
        uri: &jsonschema::Uri<String>,
    ) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        Err(format!("`{uri}` is outside the schema").into())
    }
}
