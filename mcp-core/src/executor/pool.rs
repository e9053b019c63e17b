//! The process's queue of runnable jobs, served by up to one handoff executor for each core.

use std::collections::VecDeque;

use super::handoff::{ExhaustionPolicy, HandoffExecutor};
use super::{CORE_COUNT, Job, Source, threads};
use crate::util::sync::{Condvar, Mutex, lock, wait};

struct Queue {
    jobs: VecDeque<Job>,
    executor_count: usize,
    /// Leaders that wait for a job and have not been notified yet.
    idle_leader_count: usize,
}

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { jobs: VecDeque::new(), executor_count: 0, idle_leader_count: 0 });
static JOB_ADDED: Condvar = Condvar::new();

/// Starts the first executor ahead of need, so that the pool has a thread when none can be started.
pub(super) fn reserve_pool_thread() {
    let mut queue = lock(&QUEUE);
    if queue.executor_count == 0 {
        queue.executor_count = 1;
        drop(queue);
        // After an error, the request for a thread stays queued.
        let _ = HandoffExecutor::start(PoolSource, ExhaustionPolicy::Run);
    }
}

pub(super) fn push(job: Job) {
    let mut queue = lock(&QUEUE);
    queue.jobs.push_back(job);
    // After an error, the request for a thread stays queued.
    if queue.idle_leader_count > 0 {
        queue.idle_leader_count -= 1;
        drop(queue);
        JOB_ADDED.notify_one();
    } else if queue.executor_count < *CORE_COUNT {
        queue.executor_count += 1;
        drop(queue);
        let _ = HandoffExecutor::start(PoolSource, ExhaustionPolicy::Run);
    } else if threads::are_threads_exhausted() {
        drop(queue);
        let _ = threads::start_missing_threads();
    }
}

struct PoolSource;

impl Source for PoolSource {
    fn next_job(&mut self) -> Option<Job> {
        let mut queue = lock(&QUEUE);
        while queue.jobs.is_empty() {
            // A spurious wake-up counts this leader twice, which costs one needless notification.
            queue.idle_leader_count += 1;
            queue = wait(&JOB_ADDED, queue);
        }
        // The next job may block the last free thread, so output is flushed before it.
        let urgent_index =
            threads::are_threads_exhausted().then(|| queue.jobs.iter().position(Job::is_urgent));
        queue.jobs.remove(urgent_index.flatten().unwrap_or(0))
    }
}
