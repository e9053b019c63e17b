//! A unit of work for the executor.

use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{pool, throttle};

thread_local! {
    static CURRENT_JOB: Cell<Option<JobContext>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
struct JobContext {
    is_beside_long_job: bool,
}

/// A future that is ready for a poll, which may block.
#[must_use = "the work is lost unless the job is run or spawned"]
pub struct Job {
    runnable: async_task::Runnable,
    is_urgent: bool,
}

impl Job {
    /// A job that drives `future` to completion.
    pub fn new(future: impl Future<Output = ()> + Send + 'static) -> Self {
        Self::with_urgency(future, false)
    }

    /// A job that runs none of the application's code, such as a flush of output. It runs before
    /// other jobs while the system refuses new threads.
    pub fn urgent(future: impl Future<Output = ()> + Send + 'static) -> Self {
        Self::with_urgency(future, true)
    }

    pub(crate) fn with_urgency(
        future: impl Future<Output = ()> + Send + 'static,
        is_urgent: bool,
    ) -> Self {
        let schedule = move |runnable| Self { runnable, is_urgent }.spawn();
        let (runnable, task) = async_task::spawn(future, schedule);
        task.detach();
        Self { runnable, is_urgent }
    }

    pub(super) fn is_urgent(&self) -> bool {
        self.is_urgent
    }

    /// Polls the future on this thread. If it is pending, it continues in the shared pool.
    pub fn run(self) {
        self.run_as_leader(true);
    }

    pub(super) fn run_as_leader(self, is_beside_long_job: bool) {
        let outer_job = CURRENT_JOB.replace(Some(JobContext { is_beside_long_job }));
        // A handler's panic is caught and reported further in. This protects the thread itself.
        let _ = catch_unwind(AssertUnwindSafe(|| self.runnable.run()));
        throttle::release_current_thread();
        CURRENT_JOB.set(outer_job);
    }

    /// Sends the job to the shared pool.
    pub fn spawn(self) {
        pool::push(self);
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Job").field("is_urgent", &self.is_urgent).finish_non_exhaustive()
    }
}

/// Whether this thread is polling a job, and so whether a handler or middleware is the caller.
pub(crate) fn is_inside_job() -> bool {
    CURRENT_JOB.get().is_some()
}

/// Whether an earlier job of this thread's executor may still be running. If not, threads are not
/// accumulating, and throttling them would only cost time.
pub(crate) fn is_beside_long_job() -> bool {
    CURRENT_JOB.get().is_some_and(|job| job.is_beside_long_job)
}

/// Runs `work`, which may block or take long, in the shared pool. `None` if it panicked.
///
/// Unlike tokio's `spawn_blocking`, this does not panic when no thread can be started.
pub async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let job = async move {
        if !sender.is_closed() {
            let _ = sender.send(work());
        }
    };
    Job::new(job).spawn();
    receiver.await.ok()
}
