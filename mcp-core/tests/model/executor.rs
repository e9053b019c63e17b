//! The executor's handoff: each job runs once, and a blocked job never stops the source.

#[allow(dead_code, reason = "the models use a part of it")]
#[path = "../../src/executor/handoff.rs"]
mod handoff;

use std::sync::Arc;

use handoff::{ExhaustionPolicy, HandoffExecutor, Source};
use shuttle::sync::mpsc;

use crate::check_schedules;
use crate::util::sync::{Mutex, lock};

pub struct Job {
    work: Box<dyn FnOnce() + Send>,
    is_urgent: bool,
}

impl Job {
    fn new(is_urgent: bool, work: impl FnOnce() + Send + 'static) -> Self {
        Self { work: Box::new(work), is_urgent }
    }

    fn is_urgent(&self) -> bool {
        self.is_urgent
    }

    fn run_as_leader(self, _is_beside_long_job: bool) {
        (self.work)();
    }

    /// The pool, which has a thread of its own.
    fn spawn(self) {
        shuttle::thread::spawn(self.work);
    }
}

fn reserve_pool_thread() {}

/// A thread cache with a limit. A refused request waits for a thread to become free.
mod threads {
    use std::collections::VecDeque;
    use std::io;

    use crate::util::sync::{Mutex, lock};

    pub enum Priority {
        High,
        Normal,
    }

    #[derive(Default)]
    pub struct Cache {
        pub remaining_thread_count: usize,
        requests: VecDeque<Box<dyn FnOnce() + Send>>,
    }

    shuttle::lazy_static! {
        pub static ref CACHE: Mutex<Cache> = Mutex::default();
    }

    pub fn request_thread(_: Priority, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        lock(&CACHE).requests.push_back(Box::new(work));
        start_missing_threads()
    }

    pub fn start_missing_threads() -> io::Result<()> {
        let mut cache = lock(&CACHE);
        while !cache.requests.is_empty() {
            let remaining = cache.remaining_thread_count.checked_sub(1);
            cache.remaining_thread_count = remaining.ok_or(io::ErrorKind::WouldBlock)?;
            let work = cache.requests.pop_front().unwrap();
            shuttle::thread::spawn(|| {
                work();
                lock(&CACHE).remaining_thread_count += 1;
                let _ = start_missing_threads();
            });
        }
        Ok(())
    }
}

struct ChannelSource(mpsc::Receiver<Job>);

impl Source for ChannelSource {
    fn next_job(&mut self) -> Option<Job> {
        self.0.recv().ok()
    }
}

/// Two jobs block until a later, urgent one has run. shuttle reports a deadlock if it never does.
fn run_blocking_jobs(thread_limit: usize) {
    lock(&threads::CACHE).remaining_thread_count = thread_limit;
    let (jobs, source) = mpsc::channel();
    HandoffExecutor::start(ChannelSource(source), ExhaustionPolicy::Offload).unwrap();
    let (finished, finished_ids) = mpsc::channel();
    let (unblock, unblocked) = mpsc::channel();
    let unblocked = Arc::new(Mutex::new(unblocked));
    for id in 0..4 {
        let finished = finished.clone();
        let unblocked = Arc::clone(&unblocked);
        let job = Job::new(false, move || {
            if id % 2 == 1 {
                lock(&unblocked).recv().unwrap();
            }
            finished.send(id).unwrap();
        });
        jobs.send(job).unwrap();
    }
    let unblock_both = move || (0..2).try_for_each(|_| unblock.send(())).unwrap();
    jobs.send(Job::new(true, unblock_both)).unwrap();
    drop((jobs, finished));
    let mut ids: Vec<_> = finished_ids.iter().collect();
    ids.sort_unstable();
    assert_eq!(ids, [0, 1, 2, 3]);
}

#[test]
fn each_job_runs_once_and_a_blocked_one_does_not_stop_the_source() {
    check_schedules(|| run_blocking_jobs(usize::MAX / 2));
}

#[test]
fn with_too_few_threads_the_leader_keeps_the_source() {
    for thread_limit in [1, 2, 3] {
        check_schedules(move || run_blocking_jobs(thread_limit));
    }
}
