//! A single-threaded runtime whose thread alternates between connection I/O and handler jobs.
//!
//! Moving a call to another thread costs more than most calls do. A worker is therefore a job
//! source of the handoff executor: its thread polls I/O until jobs are queued, and then runs them.
//! If a job blocks, the executor continues the I/O on another thread.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use mcp_fn_core::executor::{Job, Source, start_executor};
use mcp_fn_core::util::lock;
use tokio::runtime::{Builder, Handle, Runtime};

/// A job that runs longer than this justifies the handoff to another thread.
const SLOW_JOB_THRESHOLD: Duration = Duration::from_micros(50);
const JOBS_PER_SAMPLE: u32 = 16;

pub(crate) struct IoWorker {
    pub(crate) runtime: Handle,
    state: Mutex<WorkerState>,
    /// How many times the job queue has been drained.
    drain_count: AtomicU64,
}

#[derive(Default)]
struct WorkerState {
    jobs: VecDeque<Job>,
    /// Set while the worker polls I/O.
    driver_waker: Option<Waker>,
    /// The wakers of the tasks that queued jobs. They are woken when the queue is next drained.
    task_wakers: Vec<Waker>,
    is_stopped: bool,
}

impl IoWorker {
    pub(crate) fn start() -> io::Result<IoWorkerGuard> {
        let runtime = Builder::new_current_thread().enable_all().build()?;

        let worker = Arc::new(Self {
            runtime: runtime.handle().clone(),
            state: Mutex::default(),
            drain_count: AtomicU64::new(0),
        });
        start_executor(Driver {
            worker: Arc::clone(&worker),
            runtime: Some(runtime),
            task_wakers: Vec::new(),
            sample_start: None,
            job_count: 0,
            slow_sample_count: 0,
        })?;
        Ok(IoWorkerGuard(worker))
    }

    /// Queues `job` and waits until it has been polled once, after which most calls have their
    /// reply. Only tasks on this worker's runtime may call it.
    pub(crate) async fn run_job(&self, job: Job) {
        let mut job = Some(job);
        let initial_drain_count = self.drain_count.load(Relaxed);
        poll_fn(|cx| {
            if let Some(job) = job.take() {
                self.push_job(job, cx.waker().clone());
            }
            if self.drain_count.load(Relaxed) == initial_drain_count {
                Poll::Pending
            } else {
                Poll::Ready(())
            }
        })
        .await;
    }

    fn push_job(&self, job: Job, task_waker: Waker) {
        let mut state = lock(&self.state);
        state.jobs.push_back(job);
        state.task_wakers.push(task_waker);
        let driver_waker = state.driver_waker.take();
        drop(state);
        if let Some(driver_waker) = driver_waker {
            driver_waker.wake();
        }
    }
}

/// Stops the worker, and so closes its connections, when it is dropped.
pub(crate) struct IoWorkerGuard(pub Arc<IoWorker>);

impl Drop for IoWorkerGuard {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.is_stopped = true;
        let driver_waker = state.driver_waker.take();
        drop(state);
        if let Some(driver_waker) = driver_waker {
            driver_waker.wake();
        }
    }
}

struct Driver {
    worker: Arc<IoWorker>,
    runtime: Option<Runtime>,
    task_wakers: Vec<Waker>,
    /// The start time of the previous job, if it is sampled.
    sample_start: Option<Instant>,
    job_count: u32,
    /// The number of consecutive samples that exceeded `SLOW_JOB_THRESHOLD`.
    slow_sample_count: u32,
}

impl Source for Driver {
    /// While jobs are slow, most are spawned on the pool to use more cores. Each job that runs on
    /// this thread is then sampled.
    fn next_job(&mut self) -> Option<Job> {
        if let Some(sample_start) = self.sample_start.take() {
            let was_slow = sample_start.elapsed() > SLOW_JOB_THRESHOLD;
            self.slow_sample_count =
                if was_slow { self.slow_sample_count.saturating_add(1) } else { 0 };
        }
        // A single slow sample may be due to preemption.
        if self.slow_sample_count > 1 {
            for _ in 0..JOBS_PER_SAMPLE {
                self.wait_for_job()?.spawn();
            }
        }
        let job = self.wait_for_job()?;
        self.job_count = self.job_count.wrapping_add(1);
        let is_sample =
            self.slow_sample_count > 0 || self.job_count.is_multiple_of(JOBS_PER_SAMPLE);
        self.sample_start = is_sample.then(Instant::now);
        Some(job)
    }
}

impl Driver {
    fn wait_for_job(&mut self) -> Option<Job> {
        let Self { worker, runtime, task_wakers, .. } = self;
        if let Some(job) = lock(&worker.state).jobs.pop_front() {
            return Some(job);
        }
        runtime.as_ref()?.block_on(poll_fn(|cx| {
            let mut state = lock(&worker.state);
            let job = state.jobs.pop_front();
            if job.is_some() || state.is_stopped {
                return Poll::Ready(job);
            }
            state.driver_waker = Some(cx.waker().clone());
            std::mem::swap(task_wakers, &mut state.task_wakers);
            drop(state);
            worker.drain_count.fetch_add(1, Relaxed);
            task_wakers.drain(..).for_each(Waker::wake);
            Poll::Pending
        }))
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // Dropping a runtime panics in async code, which is where this runs if no thread can be
        // spawned.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
        let _task_wakers = std::mem::take(&mut lock(&self.worker.state).task_wakers);
    }
}
