//! The server's messages as JSON text, for a client that passes them on.

use std::fmt;
use std::pin::Pin;

use mcp_fn_core::json;
use mcp_fn_core::protocol::RpcError;

/// Resolves to the JSON text of the result of a [`RawInputRequest`].
pub type RawResponseFuture = Pin<Box<dyn Future<Output = Result<String, RpcError>> + Send>>;

/// Receives the server's notifications and input requests as JSON text, unknown fields included.
///
/// Both methods are called in the order of arrival, on the task that reads from the server, so they
/// must not block.
pub trait RawHandler: Send + Sync + 'static {
    /// Receives a notification. `params` is the JSON text of an object.
    fn handle_notification(&self, method: &str, params: &str);

    /// Starts to handle an input request. The future is dropped if the server cancels it.
    fn handle_input_request(&self, request: RawInputRequest) -> RawResponseFuture;
}

/// A request from the server for elicitation, sampling or roots.
#[non_exhaustive]
pub struct RawInputRequest {
    /// Its key in `inputRequests`. `None` if it arrived as a JSON-RPC request.
    pub key: Option<String>,
    /// Its method, such as `elicitation/create`.
    pub method: String,
    /// The JSON text of its `params`.
    pub params: String,
}

impl RawInputRequest {
    /// Reads `request`, an object with `method` and `params`.
    pub(crate) fn parse(key: Option<&str>, request: &str) -> Self {
        let members: json::Members = json::parse(request).unwrap_or_default();
        Self {
            key: key.map(Into::into),
            method: members.get("method").and_then(json::unquote).unwrap_or_default().into(),
            params: members.get("params").filter(|&raw| raw != "null").unwrap_or("{}").into(),
        }
    }
}

impl fmt::Debug for RawInputRequest {
    /// Omits the parameters, which may hold private data.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("RawInputRequest").field("method", &self.method).finish_non_exhaustive()
    }
}
