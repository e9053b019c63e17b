//! Requests from other threads to close a connection of the stand-alone server.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Waker;

use mcp_fn_core::util::lock;

/// Set by eviction callbacks, and read by the connection's task.
#[derive(Default)]
pub(crate) struct CloseSignal {
    is_aborted: AtomicBool,
    is_evicted: AtomicBool,
    task: Mutex<Option<Waker>>,
}

impl CloseSignal {
    /// Sets the task to wake. The task must read the flags after this call.
    pub(crate) fn register_task(&self, waker: &Waker) {
        *lock(&self.task) = Some(waker.clone());
    }

    /// Closes the connection unconditionally, because its response has been discarded.
    pub(crate) fn abort(&self) {
        self.is_aborted.store(true, SeqCst);
        self.wake_task();
    }

    /// Closes the connection, unless a call has started on it in the meantime.
    pub(crate) fn evict(&self) {
        self.is_evicted.store(true, SeqCst);
        self.wake_task();
    }

    pub(crate) fn is_aborted(&self) -> bool {
        self.is_aborted.load(SeqCst)
    }

    /// Whether [`evict`](Self::evict) was called since the last call of this method.
    pub(crate) fn take_eviction(&self) -> bool {
        self.is_evicted.load(SeqCst) && self.is_evicted.swap(false, SeqCst)
    }

    fn wake_task(&self) {
        if let Some(task) = &*lock(&self.task) {
            task.wake_by_ref();
        }
    }
}
