//! Elicitation requests and their results.

use mcp_fn_core::protocol::{JsonObject, RpcError};
use serde::Deserialize;
use serde_json::{Value, json};

/// A form-mode elicitation request.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
#[doc(alias = "ElicitRequestFormParams", alias = "elicitation")]
pub struct Form {
    /// The message to display to the user.
    pub message: String,
    /// A JSON Schema of a flat object: the fields.
    #[serde(rename = "requestedSchema")]
    pub schema: Value,
}

/// A URL-mode elicitation request. Display the URL to the user first, and never fetch it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
#[doc(alias = "ElicitRequestURLParams")]
pub struct Visit {
    /// The message to display to the user.
    pub message: String,
    /// The URL for the user to open.
    pub url: String,
}

/// The user's response to a [`Form`] or a [`Visit`].
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "ElicitResult")]
pub enum Answer {
    /// The user accepted, with an object of the form's fields. An omitted field gets its default.
    Accept(Value),
    /// The user declined.
    Decline,
    /// The user dismissed the request.
    Cancel,
}

impl Answer {
    /// Accepts a request that has no fields.
    pub fn yes() -> Self {
        Self::Accept(json!({}))
    }

    /// `schema` is the requested schema in form mode, and `None` in URL mode.
    pub(crate) fn into_json(self, schema: Option<&Value>) -> Result<String, RpcError> {
        let result = match (self, schema) {
            (Self::Accept(Value::Object(fields)), Some(schema)) => {
                json!({ "action": "accept", "content": apply_defaults(fields, schema) })
            }
            (Self::Accept(_), Some(_)) => {
                return Err(RpcError::internal("The answer to a form must be an object."));
            }
            (Self::Accept(_), None) => json!({ "action": "accept" }),
            (Self::Decline, _) => json!({ "action": "decline" }),
            (Self::Cancel, _) => json!({ "action": "cancel" }),
        };
        Ok(result.to_string())
    }
}

fn apply_defaults(mut fields: JsonObject, schema: &Value) -> JsonObject {
    // A form has no null, which is how an empty `Option` serializes.
    fields.retain(|_, value| !value.is_null());
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        if !field["default"].is_null() {
            fields.entry(name).or_insert_with(|| field["default"].clone());
        }
    }
    fields
}
