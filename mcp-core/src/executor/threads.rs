//! The process's cache of executor threads.
//!
//! A request for a thread is never lost. If the system refuses a new thread, the request stays
//! queued, and the next thread that becomes free takes it.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::util::sync::{Condvar, Mutex, lock, wait_timeout};

/// How long an idle thread is kept.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

type Work = Box<dyn FnOnce() + Send>;

struct Cache {
    requests: VecDeque<Work>,
    /// Threads that are idle or starting, and so will take a request.
    available_thread_count: usize,
}

static CACHE: Mutex<Cache> =
    Mutex::new(Cache { requests: VecDeque::new(), available_thread_count: 0 });
static REQUESTED: Condvar = Condvar::new();
static IS_EXHAUSTED: AtomicBool = AtomicBool::new(false);

/// Which queued request a free thread takes first.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Priority {
    High,
    Normal,
}

/// Runs `work` on a thread of its own. After an error it is still queued.
pub(super) fn request_thread(
    priority: Priority,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    let mut cache = lock(&CACHE);
    match priority {
        Priority::High => cache.requests.push_front(Box::new(work)),
        Priority::Normal => cache.requests.push_back(Box::new(work)),
    }
    drop(cache);
    REQUESTED.notify_one();
    start_missing_threads()
}

/// Starts a thread for each queued request that has none.
pub(super) fn start_missing_threads() -> io::Result<()> {
    loop {
        let mut cache = lock(&CACHE);
        if cache.available_thread_count >= cache.requests.len() {
            IS_EXHAUSTED.store(false, Ordering::Relaxed);
            return Ok(());
        }
        cache.available_thread_count += 1;
        drop(cache);
        if let Err(error) = std::thread::Builder::new().name("mcp-fn".into()).spawn(run_requests) {
            lock(&CACHE).available_thread_count -= 1;
            IS_EXHAUSTED.store(true, Ordering::Relaxed);
            return Err(error);
        }
    }
}

/// Whether the system refused the last thread that was needed.
pub(crate) fn are_threads_exhausted() -> bool {
    IS_EXHAUSTED.load(Ordering::Relaxed)
}

/// Starts a thread, and waits until it no longer counts against the system's limit.
pub(super) fn check_thread_available() -> io::Result<()> {
    let thread = std::thread::Builder::new().spawn(read_thread_id)?;
    if let Ok(Some(thread_id)) = thread.join() {
        // Linux releases a thread shortly after `join` has returned. A debugger can delay that.
        let path = PathBuf::from(format!("/proc/self/task/{thread_id}"));
        let deadline = Instant::now() + Duration::from_millis(100);
        while path.exists() && Instant::now() < deadline {
            std::thread::yield_now();
        }
    }
    Ok(())
}

/// The kernel's id of this thread. `None` on a system with no `/proc`.
pub(super) fn read_thread_id() -> Option<u32> {
    std::fs::read_link("/proc/thread-self").ok()?.file_name()?.to_str()?.parse().ok()
}

fn run_requests() {
    let mut cache = lock(&CACHE);
    let mut has_timed_out = false;
    loop {
        if let Some(work) = cache.requests.pop_front() {
            cache.available_thread_count -= 1;
            drop(cache);
            work();
            cache = lock(&CACHE);
            cache.available_thread_count += 1;
            has_timed_out = false;
        } else if has_timed_out {
            cache.available_thread_count -= 1;
            IS_EXHAUSTED.store(false, Ordering::Relaxed);
            return;
        } else {
            (cache, has_timed_out) = wait_timeout(&REQUESTED, &CACHE, cache, IDLE_TIMEOUT);
        }
    }
}
