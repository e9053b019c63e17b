//! Delays work while there is no output capacity for its result.
//!
//! A result's size is unknown until the handler returns, so admission cannot charge for it. Two
//! checks before each poll bound that memory instead. Both apply to one item, so a flood of calls
//! to one tool delays no other.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::task::{Poll, ready};
use std::time::Duration;

use super::{Call, Outcome};
use crate::executor::{CpuThrottle, is_beside_long_job};
use crate::protocol::RpcError;
use crate::util::BoxFuture;

/// Work waits for output capacity once one of its results has been larger than this.
const LARGE_RESULT_BYTES: usize = 64 * 1024;
/// How often a waiter checks the output budget, which evicts clients that have stopped reading.
const OUTPUT_RECHECK_INTERVAL: Duration = Duration::from_millis(50);

/// The backpressure on one item, or on one protocol method.
pub(crate) struct Backpressure {
    throttle: Arc<CpuThrottle>,
    has_large_results: AtomicBool,
    last_task_result_bytes: AtomicUsize,
}

impl Default for Backpressure {
    fn default() -> Self {
        Self {
            throttle: CpuThrottle::new(),
            has_large_results: AtomicBool::new(false),
            last_task_result_bytes: AtomicUsize::new(0),
        }
    }
}

impl Backpressure {
    pub(crate) fn record_result(&self, byte_count: usize) {
        if byte_count > LARGE_RESULT_BYTES {
            self.has_large_results.store(true, Ordering::Relaxed);
        }
    }

    pub(crate) fn record_task_result(&self, byte_count: usize) {
        self.last_task_result_bytes.store(byte_count, Ordering::Relaxed);
    }

    /// The best estimate of the next task's result, which its admission reserves.
    pub(crate) fn get_last_task_result_bytes(&self) -> usize {
        self.last_task_result_bytes.load(Ordering::Relaxed)
    }

    /// Drives `work`. It is rejected if it cannot start within the queue timeout.
    pub(crate) fn run<'a>(
        &'a self,
        call: &'a Call,
        mut work: Pin<&'a mut (impl Future<Output = Outcome> + Send)>,
    ) -> impl Future<Output = Outcome> + Send + 'a {
        let mut pending_wait: Option<BoxFuture<'a, Result<(), RpcError>>> = None;
        let mut has_started = false;
        poll_fn(move |cx| {
            // A cancelled handler gets its final poll without waiting.
            let must_wait = pending_wait.is_some() || !self.try_enter(call);
            if must_wait && !call.cancellation().is_raised() {
                let pending_wait =
                    pending_wait.get_or_insert_with(|| Box::pin(self.enter(call, has_started)));
                if let Err(error) = ready!(pending_wait.as_mut().poll(cx)) {
                    return Poll::Ready(Err(error));
                }
            } else if must_wait && !has_started {
                return Poll::Ready(Err(RpcError::internal("The call was cancelled.")));
            }
            pending_wait = None;
            has_started = true;
            work.as_mut().poll(cx)
        })
    }

    fn try_enter(&self, call: &Call) -> bool {
        let is_throttled = self.has_large_results.load(Ordering::Relaxed) || is_beside_long_job();
        !is_throttled || self.has_output_capacity(call) && self.throttle.try_enter()
    }

    async fn enter(&self, call: &Call, has_started: bool) -> Result<(), RpcError> {
        let enter = async {
            loop {
                while !self.has_output_capacity(call) {
                    match call.source().sink.congestion() {
                        Some(drained) => drained.await,
                        None => tokio::time::sleep(OUTPUT_RECHECK_INTERVAL).await,
                    }
                }
                self.throttle.enter(call.source().caller, self.get_max_wait_per_thread()).await;
                if self.has_output_capacity(call) {
                    return;
                }
            }
        };
        if has_started {
            call.peer().in_runtime(enter).await;
            return Ok(());
        }
        call.wait_in_queue(enter).await
    }

    /// Each further thread holds a result, so they are added more slowly when results are large.
    fn get_max_wait_per_thread(&self) -> Duration {
        let has_large_results = self.has_large_results.load(Ordering::Relaxed);
        Duration::from_millis(if has_large_results { 2000 } else { 150 })
    }

    fn has_output_capacity(&self, call: &Call) -> bool {
        // The result of a task or a nested call is not output.
        !self.has_large_results.load(Ordering::Relaxed)
            || call.is_task()
            || call.source().is_dependent
            || call.source().sink.congestion().is_none()
                && call.server().output_budget().has_capacity(call.source().caller)
    }
}
