//! A timeout that ends a call even if its handler blocks.
//!
//! The handler is polled in the same future as the middleware around it, so it sees that
//! middleware's task-locals. A timer on tokio replies in its place if a poll does not return.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::middleware::reject;
use super::{Call, Outcome};
use crate::executor::AbortOnDrop;
use crate::protocol::RpcError;
use crate::util::Latch;

/// How long the timer lets the call's own future report the timeout, through its middleware.
const BLOCKED_POLL_GRACE_PERIOD: Duration = Duration::from_millis(20);
/// The grace period for a future that is not blocked, but is queued for a thread.
const QUEUED_POLL_GRACE_PERIOD: Duration = Duration::from_secs(1);

/// What a timeout covers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TimeoutScope {
    /// The request, which for a task ends with the task's handle.
    Request,
    /// The handler, also when it runs as a task.
    Handler,
}

struct Timeout {
    call: Arc<Call>,
    duration: Duration,
    scope: TimeoutScope,
    expired: Latch,
    is_polling: AtomicBool,
}

/// Runs `work` for at most `duration`. The timer restarts after each wait for the client.
pub(crate) async fn run_with_timeout(
    call: Arc<Call>,
    duration: Duration,
    scope: TimeoutScope,
    work: impl Future<Output = Outcome>,
) -> Outcome {
    let timeout = Arc::new(Timeout {
        call,
        duration,
        scope,
        expired: Latch::default(),
        is_polling: AtomicBool::new(false),
    });
    let call = &timeout.call;
    let _timer = AbortOnDrop::spawn(call.peer().runtime(), Arc::clone(&timeout).run_timer());
    let mut work = pin!(work);
    let work = pin!(poll_fn(|cx| {
        timeout.is_polling.store(true, Ordering::SeqCst);
        let poll = work.as_mut().poll(cx);
        timeout.is_polling.store(false, Ordering::SeqCst);
        poll
    }));
    match call.cancellation().run_until(&timeout.expired, work).await {
        Some(outcome) if !timeout.expired.is_set() => outcome,
        // The handler returned after its cancellation, so its result may be partial.
        Some(_) => timeout.to_outcome(true),
        None => timeout.to_outcome(false),
    }
}

impl Timeout {
    async fn run_timer(self: Arc<Self>) {
        let mut start = Instant::now();
        loop {
            tokio::time::sleep(self.duration.saturating_sub(start.elapsed())).await;
            match self.call.get_last_wait().filter(|&last_wait| last_wait > start) {
                Some(last_wait) => start = last_wait,
                None => break,
            }
        }
        // A closed call that still runs has been resumed by a retry, which has its own timeout.
        if self.call.is_closed() || self.scope == TimeoutScope::Request && self.call.is_task() {
            return;
        }
        self.expired.set();
        self.call.cancellation().raise();
        tokio::time::sleep(BLOCKED_POLL_GRACE_PERIOD).await;
        if !self.is_polling.load(Ordering::SeqCst) {
            tokio::time::sleep(QUEUED_POLL_GRACE_PERIOD).await;
        }
        self.call.complete_early(self.to_outcome(self.is_polling.load(Ordering::SeqCst)));
    }

    fn to_outcome(&self, may_complete: bool) -> Outcome {
        let mut message = format!("Timed out after {}.", humantime::format_duration(self.duration));
        if may_complete || self.call.has_blocked_handler() {
            message += " The call may still complete, so check its effect before you retry.";
        }
        reject(&self.call, RpcError::internal(message))
    }
}
