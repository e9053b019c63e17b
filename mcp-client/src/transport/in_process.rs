//! A server in this process.

use std::sync::Arc;

use mcp_fn_core::protocol::Incoming;
use mcp_fn_core::transport::{Access, Connection, MessageSink, OutboundMessage, RequestSource};
use mcp_fn_core::util::BoxFuture;
use mcp_fn_core::{Identity, Server};
use tokio::sync::mpsc;

use crate::builder::ClientBuilder;
use crate::client::Client;
use crate::error::Error;
use crate::session::transport::{OutboundEnvelope, SendFuture, Transport};
use crate::session::{MAX_NESTING_DEPTH, Session};

struct InProcessTransport {
    connection: Connection,
    source: RequestSource,
}

/// Queues the server's messages for another task, because the server sends while it holds its
/// locks.
struct ChannelSink(mpsc::UnboundedSender<Vec<u8>>);

impl MessageSink for ChannelSink {
    fn send(&self, message: OutboundMessage) {
        if let OutboundMessage::Reply { json, .. } | OutboundMessage::ServerInitiated(json) =
            message
        {
            // The client may have closed.
            let _ = self.0.send(json);
        }
    }
}

impl Transport for InProcessTransport {
    fn send(&self, _: &Arc<Session>, message: OutboundEnvelope) -> Option<SendFuture> {
        let limits = self.connection.server().limits();
        let message =
            Incoming::parse_with_size_limit(message.json, limits.message_bytes, limits.nesting);
        if let Some(job) = self.connection.receive(message, &self.source) {
            job.spawn();
        }
        None
    }

    fn close(&self, _: &Arc<Session>) -> BoxFuture<'static, ()> {
        self.connection.cancel_all();
        Box::pin(async {})
    }

    fn is_in_process(&self) -> bool {
        true
    }
}

impl ClientBuilder {
    /// Calls a server in this process as `identity`, as if its token had been verified. Without
    /// one the caller is the local user, to whom scopes do not apply.
    pub fn identity(mut self, identity: Identity) -> Self {
        self.identity = Some(identity);
        self
    }

    /// Connects to a server in this process.
    pub async fn in_process(self, server: &Server) -> Result<Client, Error> {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let identity = self.identity.clone();
        let access = identity.map_or(Access::Local, |identity| server.resolve_access(identity));
        let source = RequestSource::new(Arc::new(ChannelSink(sender)), access);
        let connection = server.connect();
        // Without an identity, a client that a handler has made keeps that handler's caller.
        if self.identity.is_some() {
            connection.set_caller((&source.access).into());
        }
        let change_forwarder = connection.forward_changes(Arc::clone(&source.sink));
        let session = Session::new(self, InProcessTransport { connection, source });
        let reader_session = Arc::clone(&session);
        session.spawn(change_forwarder);
        session.spawn(async move {
            while let Some(json) = receiver.recv().await {
                let max_bytes = reader_session.settings.message_bytes;
                reader_session.receive_message(
                    Incoming::parse_with_size_limit(json, max_bytes, MAX_NESTING_DEPTH),
                    None,
                );
            }
        });
        Client::open(session, true).await
    }
}
