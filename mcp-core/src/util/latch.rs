//! An asynchronous one-shot latch.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::sync::Notify;

/// A boolean that can be polled and awaited. Once set, it is never reset.
#[derive(Debug, Default)]
pub struct Latch {
    is_set: AtomicBool,
    notify: Notify,
}

impl Latch {
    /// Sets the latch and wakes all waiters.
    pub fn set(&self) {
        self.is_set.store(true, SeqCst);
        self.notify.notify_waiters();
    }

    /// Whether the latch is set.
    pub fn is_set(&self) -> bool {
        self.is_set.load(SeqCst)
    }

    /// Waits until the latch is set.
    pub async fn wait(&self) {
        let notified = self.notify.notified();
        if !self.is_set() {
            notified.await;
        }
    }
}
