//! The cancellation signal of a handler.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Poll, ready};

use crate::util::Latch;

/// Raised when a call is cancelled, times out or is abandoned.
#[derive(Default)]
pub(crate) struct CancellationSignal {
    flag: Latch,
    /// Whether the handler has awaited the signal, and so gets a last poll before it is dropped.
    is_awaited_by_handler: AtomicBool,
}

impl CancellationSignal {
    pub(crate) fn raise(&self) {
        self.flag.set();
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.flag.is_set()
    }

    pub(crate) fn as_flag(&self) -> &Latch {
        &self.flag
    }

    /// Waits for the signal on behalf of `Context::cancelled`.
    pub(crate) async fn wait_in_handler(&self) {
        self.is_awaited_by_handler.store(true, Ordering::SeqCst);
        self.flag.wait().await;
    }

    /// Drives `work` until `trigger` is raised, and then raises this signal and returns `None`.
    pub(crate) async fn run_until<T>(
        &self,
        trigger: &Latch,
        mut work: Pin<&mut impl Future<Output = T>>,
    ) -> Option<T> {
        let mut triggered = pin!(trigger.wait());
        poll_fn(|cx| {
            if !trigger.is_set() {
                if let Poll::Ready(output) = work.as_mut().poll(cx) {
                    return Poll::Ready(Some(output));
                }
                ready!(triggered.as_mut().poll(cx));
            }
            self.raise();
            if self.is_awaited_by_handler.load(Ordering::SeqCst) {
                let _ = work.as_mut().poll(cx);
            }
            Poll::Ready(None)
        })
        .await
    }
}
