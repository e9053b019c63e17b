//! Shared state and messaging for the replicas of one server.
//!
//! A single process is the simplest case: it has a [`MemoryBackend`] and no peers.

mod memory;
mod payload;
mod record;
mod signal;
mod topic;

use std::time::Duration;

pub use memory::MemoryBackend;
pub(crate) use payload::Payload;
pub use record::VersionedRecord;
pub(crate) use signal::{ForwardMessage, Signal};
pub use topic::Topic;

use crate::protocol::RpcError;
use crate::util::BoxFuture;

/// The future of a store operation, which fails if the store is unavailable.
pub type StoreFuture<'a, T> = BoxFuture<'a, Result<T, Unavailable>>;

/// A callback that receives the messages of one topic. It must not block.
pub type Listener = Box<dyn Fn(&str) + Send + Sync>;

/// The store is temporarily unavailable. The message is logged, and must contain no secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

impl From<Unavailable> for RpcError {
    fn from(cause: Unavailable) -> Self {
        tracing::warn!("the server's store is unavailable: {cause}");
        Self::new(Self::UNAVAILABLE, "The server's store is unavailable. Try again shortly.")
    }
}

/// One replica's handle to the shared state.
pub trait Backend: Send + Sync + 'static {
    /// This replica's id, which is unique among all past and present processes.
    fn replica(&self) -> &str;

    /// The key with which all replicas sign request states. It may change if the store loses its
    /// data.
    fn sealing_key(&self) -> [u8; 32];

    /// Generates a nonce that any replica can consume with [`spend`](Self::spend).
    fn nonce(&self) -> Result<String, Unavailable>;

    /// Records `nonce` as consumed for `lifetime`. Returns `false` if it is already recorded, or if
    /// the store may have lost such records since the nonce was generated.
    fn spend<'a>(&'a self, nonce: &'a str, lifetime: Duration) -> StoreFuture<'a, bool>;

    /// Stores a task's `record` for `lifetime`, replacing any previous one. Returns `false` if the
    /// previous one was saved with `has_ended`, which makes it final.
    ///
    /// `record` is opaque. Large messages between replicas are also stored this way.
    fn save_task<'a>(
        &'a self,
        id: &'a str,
        record: &'a str,
        has_ended: bool,
        lifetime: Duration,
    ) -> StoreFuture<'a, bool>;

    /// Loads the record of the task `id`.
    fn load_task<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Option<String>>;

    /// Deletes a finished task before its lifetime ends, to free capacity. The default
    /// implementation does nothing, so the record remains until it expires.
    fn remove_task<'a>(&'a self, id: &'a str) -> StoreFuture<'a, ()> {
        let _ = id;
        Box::pin(async { Ok(()) })
    }

    /// Whether `replica` is running. Return `false` only if it has certainly stopped, and
    /// [`Unavailable`] if its state is unknown.
    fn is_alive<'a>(&'a self, replica: &'a str) -> StoreFuture<'a, bool>;

    /// Sends `message` to the replica `recipient`, or with `None` to all other replicas, without
    /// blocking. Messages are delivered in order, and at most once.
    fn publish(&self, recipient: Option<&str>, topic: &'static str, message: String);

    /// Passes the messages of `topic` from other replicas to `listener`.
    fn listen(&self, topic: &'static str, listener: Listener);
}
