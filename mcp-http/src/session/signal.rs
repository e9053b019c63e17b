//! Signals about a session, sent between replicas and between its streams.

use std::sync::Arc;

use mcp_fn_core::backend::Topic;
use mcp_fn_core::protocol::Incoming;
use mcp_fn_core::transport::{Access, MessageSink, OutboundMessage, RequestSource};
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::{ActiveSession, SessionManager};
use crate::store::StoredSession;

/// Each message is a session id and a signal.
const TOPIC: Topic<(Arc<str>, Signal)> = Topic::new("http.1");

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Signal {
    /// A response or a cancellation from the client.
    Message(Arc<str>),
    /// The session's new record.
    Changed(Arc<str>),
    Ended,
    /// A connection has resumed a stream, so any other connection that serves it must close.
    #[serde(rename = "Taken")]
    Takeover {
        stream: Arc<str>,
        #[serde(rename = "by")]
        connection_id: Arc<str>,
    },
    /// A stream has a new event in the store.
    Appended(Arc<str>),
}

impl Signal {
    /// The id of the new connection, if this signal is a takeover of the stream `name`.
    pub(super) fn get_takeover_connection(&self, name: &str) -> Option<&str> {
        match self {
            Self::Takeover { stream, connection_id } if **stream == *name => Some(connection_id),
            _ => None,
        }
    }
}

pub(super) fn subscribe(sessions: &Arc<SessionManager>) {
    let weak_sessions = Arc::downgrade(sessions);
    TOPIC.subscribe(&**sessions.server.backend(), move |(id, signal)| {
        if let Some(session) = weak_sessions.upgrade().and_then(|sessions| sessions.get_active(&id))
        {
            session.handle_signal(signal);
        }
    });
}

impl ActiveSession {
    pub(super) fn publish_signal(&self, signal: Signal) {
        TOPIC.publish(&**self.sessions.server.backend(), None, &(Arc::clone(&self.id), signal));
    }

    /// Sends `signal` to the session's streams on every replica.
    pub(super) fn broadcast_signal(&self, signal: Signal) {
        self.notify_local_streams(signal.clone());
        self.publish_signal(signal);
    }

    fn handle_signal(&self, signal: Signal) {
        match signal {
            Signal::Message(text) => {
                let max_nesting = self.sessions.server.limits().nesting;
                let message = Incoming::parse(text.as_bytes().into(), max_nesting);
                // A response or a cancellation gets no reply, and runs no handler.
                let source = RequestSource::new(Arc::new(NullSink), Access::Anonymous);
                drop(self.connection().receive(message, &source));
            }
            Signal::Changed(record) => {
                if let Err(error) =
                    self.merge_stored(StoredSession { record, ..self.get_snapshot().stored })
                {
                    tracing::warn!("ignored a change from another replica: {error}");
                }
            }
            Signal::Ended => self.terminate(),
            Signal::Takeover { .. } | Signal::Appended(_) => self.notify_local_streams(signal),
        }
    }
}

/// Waits for a signal that matches `predicate`. Signals can be lost, so callers need a fallback.
pub(super) async fn wait_for_signal(
    signals: &mut Receiver<Signal>,
    predicate: impl Fn(&Signal) -> bool,
) {
    loop {
        match signals.recv().await {
            Ok(signal) if predicate(&signal) => return,
            Ok(_) | Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return,
        }
    }
}

/// Discards every message.
struct NullSink;

impl MessageSink for NullSink {
    fn send(&self, _: OutboundMessage) {}
}
