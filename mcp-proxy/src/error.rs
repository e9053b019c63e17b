//! The failures of an upstream, and how a caller learns of them.

use std::time::Duration;

use mcp_fn_client::Error as ClientError;
use mcp_fn_core::protocol::RpcError;
use mcp_fn_core::{Context, ToolError};
use serde_json::Value;

/// The code for an unknown resource, before revision 2026-07-28.
const RESOURCE_NOT_FOUND: i32 = -32002;
/// The code with which a server on revision 2025-11-25 requires a URL elicitation first.
const URL_ELICITATION_REQUIRED: i32 = -32042;

/// The error of [`Proxy::command_line`](crate::Proxy::command_line).
#[derive(Debug, thiserror::Error)]
#[error("the command line is empty, or has an unclosed quote or a trailing backslash")]
#[non_exhaustive]
pub struct InvalidCommandLine;

/// Why there is no connection for a request, which therefore was not sent.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum ConnectError {
    #[error("{0}{hint}", hint = get_login_hint(.0))]
    Client(ClientError),
    #[error("it did not complete the handshake within {0:?}")]
    Timeout(Duration),
    #[error("it has failed repeatedly, and the next attempt is in {} s", .0.as_secs() + 1)]
    Backoff(Duration),
    #[error("all connections are in use (`max_connections` = {0})")]
    Exhausted(usize),
    #[error("the proxy is shutting down")]
    Closed,
}

impl ConnectError {
    pub(crate) fn into_tool_error(self, upstream_name: &str) -> ToolError {
        let cause = match &self {
            Self::Client(error) => describe_for_caller(error),
            other => other.to_string(),
        };
        let message = format!("The upstream server `{upstream_name}` is unavailable: {cause}.");
        match self {
            Self::Exhausted(_) => RpcError::new(RpcError::BUSY, message + " Retry later.").into(),
            _ => ToolError::new(message),
        }
    }
}

/// Omits a child's stderr, which may hold secrets or the data of other callers.
fn describe_for_caller(error: &ClientError) -> String {
    match error {
        ClientError::Exited { status, .. } => {
            format!("its process ended ({status}); a request in flight may have run")
        }
        other => format!("{other}{}", get_login_hint(other)),
    }
}

fn get_login_hint(error: &ClientError) -> &'static str {
    if error.is_login_required() {
        ". Run `mcp-fn --url URL login` on the proxy's machine"
    } else {
        ""
    }
}

/// Converts the failure of a forwarded request for the client of `ctx`.
pub(crate) fn translate_error(error: ClientError, upstream_name: &str, ctx: &Context) -> ToolError {
    let create_failure = |cause: String| {
        ToolError::new(format!("The upstream server `{upstream_name}` failed: {cause}"))
    };
    let ClientError::Rpc(error) = error else { return create_failure(describe_for_caller(&error)) };
    let is_stateless = ctx.revision().is_stateless();
    let is_resource_request = ctx.method().starts_with("resources/");
    let data = error.data().unwrap_or(&Value::Null);
    match error.code() {
        // These concern the proxy's own request. A client would apply them to its request.
        RpcError::HEADER_MISMATCH
        | RpcError::INSUFFICIENT_SCOPE
        | RpcError::UNSUPPORTED_REVISION => create_failure(error.to_string()),
        RpcError::MISSING_CAPABILITY if !is_stateless => ToolError::new(error.message()),
        URL_ELICITATION_REQUIRED if is_stateless => ToolError::new(format!(
            "{} Have the user complete these steps, and then call again: {}",
            error.message(),
            data["elicitations"]
        )),
        RESOURCE_NOT_FOUND if is_resource_request && is_stateless => {
            replace_code(&error, RpcError::INVALID_PARAMS).into()
        }
        RpcError::INVALID_PARAMS
            if is_resource_request && !is_stateless && data["uri"].is_string() =>
        {
            replace_code(&error, RESOURCE_NOT_FOUND).into()
        }
        _ => error.into(),
    }
}

fn replace_code(error: &RpcError, code: i32) -> RpcError {
    let replacement = RpcError::new(code, error.message());
    match error.data() {
        Some(data) => replacement.with_data(data.clone()),
        None => replacement,
    }
}
