//! The client's error type.

use std::process::ExitStatus;
use std::time::Duration;

use mcp_fn_core::json;
use mcp_fn_core::protocol::RpcError;

/// Why a request failed.
// No variant has a source: a handler's `?` would forward an `RpcError` in the source chain to its
// own client, unmasked.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server responded with a JSON-RPC error.
    #[error("{0} (JSON-RPC error {code})", code = .0.code())]
    Rpc(RpcError),
    /// The tool returned an `isError` result with this text. Only
    /// [`Client::call`](crate::Client::call) returns this variant.
    #[error("the tool failed: {0}")]
    Tool(String),
    /// No response arrived within this timeout, so the request was cancelled.
    #[error("no reply after {0:?}; the request was cancelled, but it may have run")]
    Timeout(Duration),
    /// The request was sent, and its response was lost.
    #[error("{0}; the request may have run, so it was not sent again")]
    Interrupted(String),
    /// The request did not reach the server.
    #[error("{0}; the request was not sent")]
    NotSent(String),
    /// The server's process has exited.
    #[error("the server's process ended ({status}); a request in flight may have run{}", format_stderr_suffix(.stderr))]
    Exited {
        /// The exit status.
        status: ExitStatus,
        /// The last lines that it wrote to stderr.
        stderr: String,
    },
    /// An HTTP status that is neither success nor a JSON-RPC error.
    #[error("the server responded with HTTP {status}: {message}{}", get_status_suffix(*.status))]
    Http {
        /// The status.
        status: u16,
        /// The start of the body, or the status's reason phrase.
        message: String,
        /// The `WWW-Authenticate` header, which describes how to authenticate.
        challenge: Option<String>,
    },
    /// No access token could be obtained, so the request did not run.
    #[cfg(feature = "oauth")]
    #[error("{0}")]
    OAuth(crate::oauth::Error),
    /// The server has lost the session, and also the session that replaced it.
    #[error("the server does not keep its sessions; the request did not run")]
    SessionLost,
    /// The server violated the protocol, or its result does not deserialize to the requested type.
    #[error("{0}")]
    Unexpected(String),
    /// This client could not respond to an input request from the server.
    #[error("cannot respond to the server's input request: {0}")]
    Unanswered(String),
    /// The server cancelled the call.
    #[error("the call was cancelled on the server")]
    Cancelled,
    /// The client has been closed.
    #[error("the client is closed")]
    Closed,
}

/// A server or a proxy can return a 5xx status after the handler has started.
fn get_status_suffix(status: u16) -> &'static str {
    if status >= 500 { "; the request may have run" } else { "" }
}

fn format_stderr_suffix(stderr: &str) -> String {
    if stderr.is_empty() { String::new() } else { format!(". Its last output:\n{stderr}") }
}

#[cfg(feature = "oauth")]
impl From<crate::oauth::Error> for Error {
    fn from(error: crate::oauth::Error) -> Self {
        Self::OAuth(error)
    }
}

impl Error {
    /// The JSON-RPC error code, if the server responded with one.
    pub fn code(&self) -> Option<i32> {
        match self {
            Self::Rpc(error) => Some(error.code()),
            _ => None,
        }
    }

    /// Whether the request needs an OAuth login, which the client was not configured to start.
    pub fn is_login_required(&self) -> bool {
        match self {
            #[cfg(feature = "oauth")]
            Self::OAuth(crate::oauth::Error::LoginRequired { .. }) => true,
            _ => false,
        }
    }

    /// Whether a retry of the same request might succeed.
    pub(crate) fn is_transient(&self) -> bool {
        match self {
            Self::Interrupted(_) | Self::NotSent(_) | Self::Timeout(_) => true,
            #[cfg(feature = "oauth")]
            Self::OAuth(error) => matches!(error, crate::oauth::Error::Unavailable(_)),
            Self::Http { status, .. } => matches!(status, 429 | 502..=504),
            _ => matches!(self.code(), Some(RpcError::BUSY | RpcError::UNAVAILABLE)),
        }
    }

    pub(crate) fn from_invalid_response() -> Self {
        Self::Unexpected("the server's reply is malformed, or longer than `message_bytes`".into())
    }

    pub(crate) fn from_deserialization_error(error: serde_json::Error) -> Self {
        Self::Unexpected(format!("the result cannot be read: {}", json::format_error(&error)))
    }
}
