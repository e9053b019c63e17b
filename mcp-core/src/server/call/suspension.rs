//! A call's entry in the table of suspended calls.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::{Call, SharedHandler};
use crate::accounting::Exhausted;

/// Dropping one ends its wait.
pub(crate) enum Waiter {
    Session { _eviction_sender: oneshot::Sender<()> },
    Stateless(SuspendedHandler),
}

/// A handler between two rounds. Dropping it stops the handler.
pub(crate) struct SuspendedHandler(pub Option<Arc<SharedHandler>>);

impl Drop for SuspendedHandler {
    fn drop(&mut self) {
        if let Some(handler) = &self.0 {
            handler.call.cancellation.raise();
        }
    }
}

impl Call {
    /// Stores `waiter` in the table of suspended calls, charged to this call, and returns its id.
    pub(crate) fn suspend(&self, waiter: Waiter) -> Result<u64, Exhausted> {
        let table = self.server().suspended_calls();
        table.insert(waiter, self.source.caller, self.memory_estimate, self.peer.runtime())
    }
}
