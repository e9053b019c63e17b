//! Runs each job on the thread that read it, and hands the source over when a job blocks.
//!
//! Sending a job to another thread costs more than most jobs do. So the leader, which is the thread
//! that holds the source, releases the source, runs the job, and takes the source again. A watchdog
//! thread checks once a tick, and becomes the leader if one job has run since its last check.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::Job;
use super::threads::{self, Priority};
use crate::util::sync::{Condvar, Mutex, MutexGuard, lock, wait, wait_timeout};

const TICK: Duration = Duration::from_millis(1);
/// Blocking jobs come in bursts. After one, this many are handed off without waiting for a tick.
const EAGER_HANDOFF_JOB_COUNT: u32 = 16;

/// Where an executor's jobs come from.
pub trait Source: Send + 'static {
    /// Blocks until there is a job. `None` ends the executor.
    fn next_job(&mut self) -> Option<Job>;
}

/// What a leader does with a job while the system refuses a thread for the watchdog.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ExhaustionPolicy {
    /// Sends it to the pool unless it is urgent, so that a transport keeps doing I/O.
    Offload,
    /// Runs it, as the pool must.
    Run,
}

pub(super) struct HandoffExecutor {
    policy: ExhaustionPolicy,
    state: Mutex<State>,
    watchdog_signal: Condvar,
}

struct State {
    /// Stored here while the leader runs a job.
    source: Option<Box<dyn Source>>,
    started_job_count: u64,
    running_job_count: usize,
    watchdog: Watchdog,
    /// Whether the watchdog takes the source without waiting for a tick.
    is_handoff_eager: bool,
    remaining_eager_handoffs: u32,
    has_ended: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Watchdog {
    Absent,
    Starting,
    /// Its request is queued, because the system refused a thread.
    Unavailable,
    Ticking,
    /// No job has started for a tick, so an idle server uses no processor time.
    Parked,
}

impl HandoffExecutor {
    /// Starts running the jobs of `source`. After an error it starts once a thread is free.
    pub(super) fn start(source: impl Source, policy: ExhaustionPolicy) -> io::Result<()> {
        let state = State {
            source: Some(Box::new(source)),
            started_job_count: 0,
            running_job_count: 0,
            watchdog: Watchdog::Absent,
            is_handoff_eager: false,
            remaining_eager_handoffs: 0,
            has_ended: false,
        };
        let executor =
            Arc::new(Self { policy, state: Mutex::new(state), watchdog_signal: Condvar::new() });
        let leader = Arc::clone(&executor);
        threads::request_thread(executor.get_priority(), move || {
            leader.run_as_leader(lock(&leader.state));
        })?;
        // Started from this thread, so that the first job does not wait for it.
        drop(executor.ensure_watchdog());
        Ok(())
    }

    /// A free thread goes to the pool first, where offloaded jobs wait.
    fn get_priority(&self) -> Priority {
        match self.policy {
            ExhaustionPolicy::Run => Priority::High,
            ExhaustionPolicy::Offload => Priority::Normal,
        }
    }

    /// Takes and runs jobs until another thread has the source.
    fn run_as_leader<'a>(self: &'a Arc<Self>, mut state: MutexGuard<'a, State>) {
        while let Some(mut source) = state.source.take() {
            drop(state);
            let job = loop {
                let Some(job) = source.next_job() else {
                    drop(source);
                    lock(&self.state).has_ended = true;
                    return self.watchdog_signal.notify_one();
                };
                state = self.ensure_watchdog();
                let must_offload = state.watchdog == Watchdog::Unavailable
                    && self.policy == ExhaustionPolicy::Offload
                    && !job.is_urgent();
                if !must_offload {
                    break job;
                }
                drop(state);
                job.spawn();
            };
            let is_beside_long_job = state.running_job_count > 0;
            state.running_job_count += 1;
            self.release_source(state, source);
            job.run_as_leader(is_beside_long_job);
            state = lock(&self.state);
            state.running_job_count -= 1;
        }
    }

    /// Requests a watchdog if there is none, and returns the locked state.
    fn ensure_watchdog(self: &Arc<Self>) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        let previous = state.watchdog;
        if !matches!(previous, Watchdog::Absent | Watchdog::Unavailable) {
            return state;
        }
        state.watchdog = Watchdog::Starting;
        drop(state);
        let outcome = if previous == Watchdog::Absent {
            let executor = Arc::clone(self);
            threads::request_thread(self.get_priority(), move || executor.run_watchdog())
        } else {
            threads::start_missing_threads()
        };
        let mut state = lock(&self.state);
        if outcome.is_err() && state.watchdog == Watchdog::Starting {
            state.watchdog = Watchdog::Unavailable;
        }
        state
    }

    /// Stores the source where the watchdog can take it.
    fn release_source(&self, mut state: MutexGuard<'_, State>, source: Box<dyn Source>) {
        state.source = Some(source);
        state.started_job_count += 1;
        state.is_handoff_eager = state.remaining_eager_handoffs > 0;
        state.remaining_eager_handoffs = state.remaining_eager_handoffs.saturating_sub(1);
        let must_notify = state.watchdog == Watchdog::Parked || state.is_handoff_eager;
        if state.watchdog == Watchdog::Parked {
            state.watchdog = Watchdog::Ticking;
        }
        drop(state);
        if must_notify {
            self.watchdog_signal.notify_one();
        }
    }

    /// Waits until a job blocks, and then becomes the leader.
    fn run_watchdog(self: &Arc<Self>) {
        let mut state = lock(&self.state);
        state.watchdog = Watchdog::Ticking;
        while !(state.has_ended || state.is_handoff_eager && state.source.is_some()) {
            let previous_job_count = state.started_job_count;
            let has_ticked;
            (state, has_ticked) = wait_timeout(&self.watchdog_signal, &self.state, state, TICK);
            if !has_ticked || state.started_job_count != previous_job_count {
                continue;
            }
            if state.source.is_some() {
                state.remaining_eager_handoffs = EAGER_HANDOFF_JOB_COUNT;
                break;
            }
            state.watchdog = Watchdog::Parked;
            while state.watchdog == Watchdog::Parked && !state.has_ended {
                state = wait(&self.watchdog_signal, state);
            }
        }
        state.watchdog = Watchdog::Absent;
        drop(state);
        // Jobs that block may use up the threads, so the pool gets one first.
        super::reserve_pool_thread();
        self.run_as_leader(lock(&self.state));
    }
}
