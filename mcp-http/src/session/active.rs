//! The in-memory state of a session that this replica is serving.

use std::sync::{Arc, Mutex, OnceLock};

use mcp_fn_core::Caller;
use mcp_fn_core::backend::Unavailable;
use mcp_fn_core::protocol::{Incoming, Revision};
use mcp_fn_core::telemetry::{Network, record_server_session};
use mcp_fn_core::transport::Connection;
use mcp_fn_core::util::lock;
use tokio::sync::broadcast;

use super::record::SessionRecord;
use super::signal::Signal;
use super::update::UpdateQueue;
use super::{SessionManager, create_not_found_error};
use crate::rejection::Rejection;
use crate::store::StoredSession;

const SIGNAL_CAPACITY: usize = 32;

/// The newest state of a session that this replica has read or written.
#[derive(Clone)]
pub(super) struct Snapshot {
    pub stored: StoredSession,
    /// The parsed form of `stored.record`.
    pub record: Arc<SessionRecord>,
}

pub(crate) struct ActiveSession {
    pub(super) sessions: Arc<SessionManager>,
    pub(super) id: Arc<str>,
    connection: Connection,
    snapshot: Mutex<Snapshot>,
    /// Each open stream has a receiver. Most requests open none.
    signal_sender: OnceLock<broadcast::Sender<Signal>>,
    pub(super) updates: UpdateQueue,
}

impl ActiveSession {
    pub(super) fn new(
        sessions: &Arc<SessionManager>,
        id: &str,
        stored: StoredSession,
        record: SessionRecord,
    ) -> Self {
        let connection = sessions.server.connect_in(sessions.runtime.clone());
        connection.restore(Arc::clone(&record.handshake));
        let id = Arc::<str>::from(id);
        connection.set_caller(Caller::Session(Arc::clone(&id)));
        Self {
            sessions: Arc::clone(sessions),
            id,
            connection,
            snapshot: Mutex::new(Snapshot { stored, record: Arc::new(record) }),
            signal_sender: OnceLock::new(),
            updates: UpdateQueue::default(),
        }
    }

    pub(crate) fn connection(&self) -> Connection {
        self.connection.clone()
    }

    pub(super) fn get_snapshot(&self) -> Snapshot {
        lock(&self.snapshot).clone()
    }

    pub(super) fn get_revision(&self) -> Revision {
        lock(&self.snapshot).record.handshake.revision
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.connection.is_idle()
            || self.signal_sender.get().is_some_and(|sender| sender.receiver_count() > 0)
    }

    /// Subscribes to the signals for this session's streams.
    pub(super) fn subscribe_to_signals(&self) -> broadcast::Receiver<Signal> {
        self.signal_sender.get_or_init(|| broadcast::Sender::new(SIGNAL_CAPACITY)).subscribe()
    }

    pub(super) fn notify_local_streams(&self, signal: Signal) {
        if let Some(sender) = self.signal_sender.get() {
            // Sending fails only if no stream is open.
            let _ = sender.send(signal);
        }
    }

    /// Updates the snapshot from `stored`, unless the snapshot has a newer version.
    pub(super) fn merge_stored(
        &self,
        stored: StoredSession,
    ) -> Result<Arc<SessionRecord>, Unavailable> {
        let mut snapshot = lock(&self.snapshot);
        snapshot.stored.last_used = snapshot.stored.last_used.max(stored.last_used);
        if snapshot.stored.record != stored.record {
            let record = SessionRecord::parse(&stored.record)?;
            if record.version > snapshot.record.version {
                self.connection.restore(Arc::clone(&record.handshake));
                snapshot.stored.record = stored.record;
                snapshot.record = Arc::new(record);
            }
        }
        Ok(Arc::clone(&snapshot.record))
    }

    /// Reloads the session from the store, and terminates it locally if it no longer exists.
    pub(super) async fn refresh(&self) -> Result<Arc<SessionRecord>, Rejection> {
        let SessionManager { store, limits, .. } = &*self.sessions;
        let Some(stored) = store.touch(&self.id, false, limits).await? else {
            self.terminate();
            return Err(create_not_found_error());
        };
        Ok(self.merge_stored(stored)?)
    }

    pub(crate) async fn destroy(&self) -> Result<(), Unavailable> {
        self.sessions.store.destroy(&self.id).await?;
        self.terminate();
        self.publish_signal(Signal::Ended);
        let record = self.get_snapshot().record;
        // Another replica, with another clock, may have created it.
        let duration = record.created.elapsed().unwrap_or_default();
        record_server_session(Network::Http, record.handshake.revision, duration, None);
        Ok(())
    }

    pub(super) fn terminate(&self) {
        self.connection.end_session();
        self.notify_local_streams(Signal::Ended);
    }

    /// Forwards responses and cancellations to the other replicas, since any of them may run the
    /// call.
    pub(crate) fn forward_to_replicas(&self, message: &Incoming) {
        match message {
            Incoming::Response(response) if !self.connection.is_expecting_response(response) => {
                self.publish_signal(Signal::Message(response.text().into()));
            }
            Incoming::Notification(notification)
                if notification.method() == "notifications/cancelled" =>
            {
                self.publish_signal(Signal::Message(notification.text().into()));
            }
            Incoming::Batch(messages) => {
                for message in messages {
                    self.forward_to_replicas(message);
                }
            }
            _ => {}
        }
    }
}

impl Drop for ActiveSession {
    fn drop(&mut self) {
        let mut active_sessions = lock(&self.sessions.active_sessions);
        // A request may have activated the session again concurrently.
        if active_sessions.get(&self.id).is_some_and(|entry| entry.strong_count() == 0) {
            active_sessions.remove(&self.id);
        }
    }
}
