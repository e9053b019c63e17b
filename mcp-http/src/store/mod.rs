//! The storage of sessions and their events.

mod memory;
mod probe;

use std::sync::Arc;
use std::time::SystemTime;

use mcp_fn_core::backend::StoreFuture;
use serde::{Deserialize, Serialize};

pub use self::memory::MemorySessions;
pub use self::probe::{ActivityProbe, ActivityProbes};
use crate::limits::SessionLimits;

/// A session's stored record and last use.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredSession {
    /// JSON with its own format version. A store need not read it. Its `owner` is a string that
    /// identifies the caller, or null if that has no token.
    pub record: Arc<str>,
    /// When it was created or last touched.
    pub last_used: SystemTime,
}

/// A message of a stream that can be resumed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// The stream's name, in hex digits.
    pub stream: String,
    /// Its zero-based index in the stream.
    pub number: u64,
    /// The JSON-RPC message. Empty if the event only marks the start or the end.
    pub message: String,
    /// Whether the stream ends with it.
    pub is_last: bool,
}

/// Stores sessions and their events, for one process or for all the replicas of a server.
///
/// Ids are UUIDs. An expired session is removed with its events. A store that cannot determine
/// whether a session exists must return an error, since `None` makes the client discard the
/// session.
pub trait SessionStore: Send + Sync + 'static {
    /// Adds a session, and at `limits.count` evicts an idle one for it. False if there is no
    /// capacity.
    fn create<'a>(
        &'a self,
        id: &'a str,
        record: &'a str,
        limits: &'a SessionLimits,
    ) -> StoreFuture<'a, bool>;

    /// Returns a session without updating its last use.
    fn get<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Option<StoredSession>>;

    /// Returns a session and resets its idle timeout. `is_call` is set if the request expects a
    /// reply.
    fn touch<'a>(
        &'a self,
        id: &'a str,
        is_call: bool,
        limits: &'a SessionLimits,
    ) -> StoreFuture<'a, Option<StoredSession>>;

    /// Atomically replaces the record with `new` if it equals `old`. Returns whether it did.
    fn update<'a>(
        &'a self,
        id: &'a str,
        old: &'a str,
        new: &'a str,
        limits: &'a SessionLimits,
    ) -> StoreFuture<'a, bool>;

    /// Removes a session and its events, if it exists.
    fn destroy<'a>(&'a self, id: &'a str) -> StoreFuture<'a, ()>;

    /// The ids of all sessions.
    fn list(&self) -> StoreFuture<'_, Vec<String>>;

    /// The number of sessions.
    fn count(&self) -> StoreFuture<'_, usize>;

    /// Adds an event, if the session exists. Past `limits.event_bytes` its oldest events are
    /// evicted. A store that cannot retain a stream's last event removes the stream's other events,
    /// so that a client that resumes gets an error. After a failure an event may be added twice.
    fn append<'a>(
        &'a self,
        id: &'a str,
        event: &'a Event,
        limits: &'a SessionLimits,
    ) -> StoreFuture<'a, ()>;

    /// The events of one stream whose number is `from` or more, oldest first.
    fn events<'a>(&'a self, id: &'a str, stream: &'a str, from: u64)
    -> StoreFuture<'a, Vec<Event>>;

    /// Receives an endpoint's probe, once, as the endpoint starts. A store that evicts sessions
    /// must not evict one that the probe reports as active. A session becomes active only around a
    /// [`touch`](Self::touch), and is touched at least every 30 seconds while it stays so.
    fn register_activity_probe(&self, probe: ActivityProbe) {
        let _ = probe;
    }
}
