//! The interface through which a session sends messages.

use std::sync::Arc;

use mcp_fn_core::protocol::ToolInfo;
use mcp_fn_core::telemetry::Network;
use mcp_fn_core::util::BoxFuture;

use super::Session;
use crate::error::Error;

/// An outbound message, with the fields that HTTP mirrors in headers.
#[cfg_attr(not(feature = "http"), expect(dead_code))]
pub(crate) struct OutboundEnvelope<'a> {
    pub json: Vec<u8>,
    /// Set for a request.
    pub id: Option<u64>,
    /// Empty for a response.
    pub method: &'a str,
    /// The name or id of the target tool, prompt, resource or task.
    pub name: Option<&'a str>,
}

/// The asynchronous remainder of a send. For a request it succeeds only after the session has
/// received the response.
pub(crate) type SendFuture = BoxFuture<'static, Result<(), Error>>;

pub(crate) trait Transport: Send + Sync {
    /// Sends a message. Returns `None` if the send completed synchronously.
    fn send(&self, session: &Arc<Session>, message: OutboundEnvelope) -> Option<SendFuture>;

    /// Starts closing the transport, and returns a future that resolves when it has closed.
    fn close(&self, session: &Arc<Session>) -> BoxFuture<'static, ()>;

    /// The transport, as spans and metrics report it.
    fn get_network(&self) -> Network {
        Network::Unspecified
    }

    /// The host and port of a remote server.
    fn get_server_address(&self) -> Option<(&str, u16)> {
        None
    }

    /// Whether the server is in this process, where polling is cheap.
    fn is_in_process(&self) -> bool {
        false
    }

    /// Whether each request has a stream of its own, which can be closed to cancel it.
    fn has_request_streams(&self) -> bool {
        false
    }

    /// Opens the stream of server-initiated messages, after the handshake.
    fn open_notification_stream(&self, _: &Arc<Session>) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }

    /// Records the header parameters of `tools`, and removes the tools whose declarations are
    /// invalid.
    fn register_tools(&self, _: &mut Vec<ToolInfo>) {}
}
