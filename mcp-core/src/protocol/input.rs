//! Input requests to the client, their responses and their errors.

use std::collections::BTreeMap;
use std::error::Error;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Capability, Request, Revision, RpcError};
use crate::json::{self, Members};
use crate::util::ModelVisible;

#[derive(Clone)]
pub(crate) struct InputRequest {
    pub key: String,
    pub required_capability: Capability,
    /// The JSON text of the request's `params`.
    pub params: String,
}

impl InputRequest {
    pub(crate) fn new(key: &str, capability: Capability, params: String) -> Self {
        Self { key: key.into(), required_capability: capability, params }
    }

    pub(crate) fn form(key: &str, message: &str, schema: &Value, revision: Revision) -> Self {
        let params = json::build_object(|params| {
            if revision.has_elicitation_modes() {
                params.write_string("mode", "form");
            }
            params.write_string("message", message);
            params.write_value("requestedSchema", schema);
        });
        Self::new(key, Capability::Forms, params)
    }

    pub(crate) fn method(&self) -> &'static str {
        match self.required_capability {
            Capability::Sampling | Capability::SamplingTools => "sampling/createMessage",
            Capability::Roots => "roots/list",
            _ => "elicitation/create",
        }
    }

    /// The JSON text of `inputRequests`.
    pub(crate) fn encode_input_requests<'a>(
        input_requests: impl IntoIterator<Item = &'a Self>,
    ) -> String {
        let encode_entry = |input_request: &Self| {
            let request = json::build_object(|request| {
                request.write_string("method", input_request.method());
                request.write_raw("params", &input_request.params);
            });
            (json::quote(&input_request.key), request)
        };
        let entries: Vec<_> = input_requests.into_iter().map(encode_entry).collect();
        Members(entries.iter().map(|(key, request)| (&**key, &**request)).collect()).to_json()
    }
}

/// The raw JSON of each input response, by the key of its input request.
pub(crate) type InputResponses = BTreeMap<String, Box<RawValue>>;

/// The `inputResponses` of a request.
pub(crate) fn parse_input_responses(request: &Request) -> Result<InputResponses, RpcError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Params {
        input_responses: Option<InputResponses>,
    }
    let mut responses = request.params::<Params>()?.input_responses.unwrap_or_default();
    // A response that is not an object is discarded, so its input request is sent again.
    responses.retain(|_, response| response.get().starts_with('{'));
    Ok(responses)
}

/// The failure of an input request. Propagated with `?`, it ends the call with a descriptive error.
#[derive(Debug)]
#[non_exhaustive]
#[doc(alias("InputRequestError", "ElicitationError"))]
pub enum AskError {
    /// The user declined the request.
    Declined,
    /// The user dismissed the request without a choice.
    Cancelled,
    /// The user submitted a [`Confirm`](crate::Confirm) form without setting `confirm` to true.
    NotConfirmed,
    /// The client lacks a capability. In revision 2026-07-28 this is a JSON-RPC error that names
    /// the capability.
    Unsupported(Capability, Option<RpcError>),
    /// No response arrived: the client returned an error, timed out or disconnected.
    Unanswered(String),
    /// The response does not match the request's schema.
    Invalid(String),
    /// The input request itself is invalid. This is a server error.
    Unfit(String),
}

impl AskError {
    pub(crate) fn unsupported(capability: Capability, revision: Revision) -> Self {
        Self::Unsupported(
            capability,
            revision.is_stateless().then(|| create_missing_capability_error(capability)),
        )
    }
}

pub(crate) fn create_missing_capability_error(capability: Capability) -> RpcError {
    RpcError::new(
        RpcError::MISSING_CAPABILITY,
        format!("This request needs a client with {capability}."),
    )
    .with_data(json!({ "requiredCapabilities": capability.declaration() }))
}

impl std::fmt::Display for AskError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Declined => f.write_str("The user declined."),
            Self::Cancelled => f.write_str("The user cancelled the request without answering."),
            Self::NotConfirmed => f.write_str("The user submitted the form without confirming."),
            Self::Unsupported(capability, _) => {
                write!(f, "This request needs a client with {capability}, which this one lacks.")
            }
            Self::Unanswered(reason) => write!(f, "The input request got no answer: {reason}."),
            Self::Invalid(errors) => {
                write!(f, "The input response does not fit the input request:{errors}")
            }
            Self::Unfit(reason) => write!(f, "The input request cannot be sent: {reason}."),
        }
    }
}

impl Error for AskError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Unsupported(_, Some(error)) => Some(error),
            Self::Unfit(_) => None,
            _ => Some(&ModelVisible),
        }
    }
}
