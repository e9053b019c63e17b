//! JSON-RPC errors.

use std::error::Error;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Revision;
use crate::json::truncate_for_error;

/// A JSON-RPC error: a protocol-level failure, addressed to the client rather than the model.
///
/// If a handler returns one, directly or through `?`, it is sent unchanged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(transparent)]
#[error("{}", .0.message)]
#[doc(alias("JSONRPCError", "McpError", "ErrorData"))]
pub struct RpcError(#[source] ErrorObject);

/// The source of an [`RpcError`], so that downcasting finds it even inside an `anyhow::Error`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("JSON-RPC error {code}")]
struct ErrorObject {
    code: i32,
    message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    data: Option<Box<Value>>,
}

impl RpcError {
    /// The message is not JSON.
    pub const PARSE_ERROR: i32 = -32700;
    /// The message is not a JSON-RPC request, or exceeds the size or nesting limit.
    pub const INVALID_REQUEST: i32 = -32600;
    /// The server has no such method.
    pub const METHOD_NOT_FOUND: i32 = -32601;
    /// The parameters are invalid, or refer to something that does not exist.
    pub const INVALID_PARAMS: i32 = -32602;
    /// The server failed.
    pub const INTERNAL_ERROR: i32 = -32603;
    /// HTTP headers do not match the body.
    pub const HEADER_MISMATCH: i32 = -32020;
    /// The request needs a capability that the client did not declare.
    pub const MISSING_CAPABILITY: i32 = -32021;
    /// The server does not support the requested revision.
    pub const UNSUPPORTED_REVISION: i32 = -32022;
    /// The server is at a limit. No handler ran, so the request can be retried.
    pub const BUSY: i32 = -31000;

    /// A store that the request needs is unavailable. The request can be retried.
    pub const UNAVAILABLE: i32 = -31001;
    /// The caller's token lacks a scope. `data.scopes` lists all required scopes.
    pub const INSUFFICIENT_SCOPE: i32 = -31002;

    /// An error with any code. An application's own codes lie outside -32768 to -32000.
    pub fn new(code: i32, message: impl Into<String>) -> Self {
        Self(ErrorObject { code, message: message.into(), data: None })
    }

    /// An [`INVALID_REQUEST`](Self::INVALID_REQUEST) error.
    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_REQUEST, message)
    }

    /// An [`INVALID_PARAMS`](Self::INVALID_PARAMS) error.
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_PARAMS, message)
    }

    /// An [`INTERNAL_ERROR`](Self::INTERNAL_ERROR) error. The client sees `message`.
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(Self::INTERNAL_ERROR, message)
    }

    /// A [`METHOD_NOT_FOUND`](Self::METHOD_NOT_FOUND) error.
    pub fn method_not_found(method: &str) -> Self {
        Self::new(
            Self::METHOD_NOT_FOUND,
            format!("Method not found: {}", truncate_for_error(method)),
        )
    }

    #[doc(hidden)]
    pub fn shutting_down() -> Self {
        Self::new(Self::BUSY, "The server is shutting down, and did not run this request.")
    }

    pub(crate) fn unsupported_revision(requested: &str) -> Self {
        let requested = truncate_for_error(requested);
        let supported: Vec<_> = Revision::ALL.into_iter().rev().collect();
        Self::new(Self::UNSUPPORTED_REVISION, format!("Unsupported protocol version {requested}"))
            .with_data(json!({ "supported": supported, "requested": requested }))
    }

    /// Sets the machine-readable `data` member.
    pub fn with_data(mut self, data: Value) -> Self {
        self.0.data = Some(Box::new(data));
        self
    }

    /// The error's code.
    pub fn code(&self) -> i32 {
        self.0.code
    }

    /// The error's `message`.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The error's `data`.
    pub fn data(&self) -> Option<&Value> {
        self.0.data.as_deref()
    }

    /// The JSON-RPC error that `cause` is the source of, if any.
    pub(crate) fn from_source(cause: &(dyn Error + 'static)) -> Option<Self> {
        cause.downcast_ref().cloned().map(Self)
    }
}

impl From<crate::accounting::Exhausted> for RpcError {
    fn from(cause: crate::accounting::Exhausted) -> Self {
        Self::new(Self::BUSY, cause.to_string())
    }
}
