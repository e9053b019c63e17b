//! Limits the threads that compute for one handler at once.
//!
//! The executor adds a thread whenever a job runs long. That is right for a job that blocks. For one
//! that computes, more threads than cores add no throughput, and each holds a partial result. The
//! thread's scheduler state, which Linux exposes in `/proc`, tells the two apart. On other systems
//! every thread counts as blocked, so nothing is throttled.

use std::cell::{Cell, LazyCell};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::CORE_COUNT;
use super::threads::read_thread_id;
use crate::accounting::{Budget, CallerId};
use crate::util::sync::{Mutex, lock};

/// How often the first waiter checks whether a thread has blocked.
const RECHECK_INTERVAL: Duration = Duration::from_millis(1);

thread_local! {
    static THREAD_ID: LazyCell<Option<u32>> = const { LazyCell::new(read_thread_id) };
    /// The throttle that counts this thread, until its job's poll returns.
    static CURRENT: Cell<Option<Arc<CpuThrottle>>> = const { Cell::new(None) };
}

pub(crate) struct CpuThrottle {
    state: Mutex<State>,
    released: Notify,
}

#[derive(Default)]
struct State {
    /// The threads that are in a poll and have not been seen sleeping.
    thread_ids: Vec<u32>,
    /// Orders the waiters fairly. Only its holders check the threads. Created on first contention.
    waiter_queue: Option<Budget>,
}

impl CpuThrottle {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self { state: Mutex::default(), released: Notify::new() })
    }

    /// Counts this thread until its job's poll returns. False if enough threads are counted.
    pub(crate) fn try_enter(self: &Arc<Self>) -> bool {
        self.enter_below(get_thread_limit())
    }

    /// Waits until [`try_enter`](Self::try_enter) would succeed, and does the same.
    ///
    /// After `max_wait_per_thread` for each computing thread it enters regardless, so that handlers
    /// which never stop computing cannot starve it.
    pub(crate) async fn enter(self: &Arc<Self>, caller: CallerId, max_wait_per_thread: Duration) {
        let queue =
            lock(&self.state).waiter_queue.get_or_insert_with(|| Budget::new("", 1)).clone();
        let _permit = queue.acquire(caller).await;
        let start = Instant::now();
        loop {
            let mut released = pin!(self.released.notified());
            released.as_mut().enable();
            self.remove_sleeping_threads();
            let overdue_limit = start.elapsed().as_millis() / max_wait_per_thread.as_millis();
            if self.enter_below(get_thread_limit().max(overdue_limit as usize)) {
                return;
            }
            let _ = tokio::time::timeout(RECHECK_INTERVAL, released).await;
        }
    }

    fn enter_below(self: &Arc<Self>, limit: usize) -> bool {
        let Some(thread_id) = THREAD_ID.with(|id| **id) else { return true };
        release_current_thread();
        let mut state = lock(&self.state);
        let has_capacity = state.thread_ids.len() < limit;
        if has_capacity {
            state.thread_ids.push(thread_id);
            CURRENT.set(Some(Arc::clone(self)));
        }
        has_capacity
    }

    fn remove_sleeping_threads(&self) {
        let mut sleeping = lock(&self.state).thread_ids.clone();
        sleeping.retain(|&thread_id| !is_runnable(thread_id));
        lock(&self.state).thread_ids.retain(|thread_id| !sleeping.contains(thread_id));
    }
}

/// Stops counting this thread.
pub(super) fn release_current_thread() {
    let Some(throttle) = CURRENT.take() else { return };
    let own_id = THREAD_ID.with(|id| **id);
    let mut state = lock(&throttle.state);
    state.thread_ids.retain(|&thread_id| Some(thread_id) != own_id);
    let may_have_waiters = state.waiter_queue.is_some();
    drop(state);
    if may_have_waiters {
        throttle.released.notify_waiters();
    }
}

fn get_thread_limit() -> usize {
    *CORE_COUNT + 1
}

/// Whether a thread is running, is ready to run, or is in a short uninterruptible wait such as a
/// page fault.
fn is_runnable(thread_id: u32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/self/task/{thread_id}/stat"));
    // The state follows the thread's name, which is in parentheses.
    stat.is_ok_and(|stat| {
        stat.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with(['R', 'D']))
    })
}
