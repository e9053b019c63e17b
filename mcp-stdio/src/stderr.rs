//! A bounded queue in front of stderr, so that a pipe that nobody reads blocks no caller.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::collections::VecDeque;
use std::io::{self, Write};
use std::panic::{self, PanicHookInfo};
use std::sync::{Condvar, Mutex, MutexGuard, Once, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use mcp_fn_core::util::lock;

use crate::streams;

/// Messages are dropped while the queue holds this many bytes.
const MAX_QUEUED_BYTES: usize = 4 * 1024 * 1024;
/// Messages are merged up to this size, which a Linux pipe takes in one atomic write.
const CHUNK_BYTES: usize = 4096;
/// The smallest `PIPE_BUF` that POSIX allows. A pipe that polls as writable takes this many bytes.
const NONBLOCKING_WRITE_BYTES: usize = 512;
/// Stderr counts as blocked once a flush has waited this long for a single write.
pub(crate) const STALL_TIMEOUT: Duration = Duration::from_millis(500);
/// The maximum time that [`flush`] waits for a reader that is slow but not blocked.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    chunks: VecDeque::new(),
    queued_bytes: 0,
    dropped_line_count: 0,
    has_writer_thread: false,
    write_started_at: None,
    is_stalled: false,
});
static CHUNK_QUEUED: Condvar = Condvar::new();
static QUEUE_DRAINED: Condvar = Condvar::new();

struct Queue {
    chunks: VecDeque<Vec<u8>>,
    queued_bytes: usize,
    /// Lines that were dropped since the last notice.
    dropped_line_count: usize,
    has_writer_thread: bool,
    /// Set while a chunk is being written.
    write_started_at: Option<Instant>,
    /// Set once a flush has timed out on the current write, so that later flushes do not wait.
    is_stalled: bool,
}

impl Queue {
    fn push(&mut self, message: &[u8]) {
        self.queued_bytes += message.len();
        match self.chunks.back_mut() {
            Some(last_chunk) if last_chunk.len() + message.len() <= CHUNK_BYTES => {
                last_chunk.extend(message)
            }
            _ => self.chunks.push_back(message.to_vec()),
        }
    }

    fn push_drop_notice(&mut self) {
        let line_count = std::mem::take(&mut self.dropped_line_count);
        if line_count > 0 {
            let notice =
                format!("mcp-fn: dropped {line_count} log lines while stderr was blocked\n");
            self.push(notice.as_bytes());
        }
    }

    fn pop(&mut self) -> Option<Vec<u8>> {
        if self.chunks.is_empty() {
            self.push_drop_notice();
        }
        let chunk = self.chunks.pop_front()?;
        self.queued_bytes -= chunk.len();
        Some(chunk)
    }

    fn is_drained(&self) -> bool {
        self.chunks.is_empty() && self.write_started_at.is_none()
    }
}

/// A writer to stderr that never blocks. Each `write` is one message, which is queued or dropped
/// whole. A later line on stderr reports the number of dropped lines.
#[derive(Clone, Copy, Debug, Default)]
pub struct QueuedStderr;

impl Write for QueuedStderr {
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        enqueue(message);
        Ok(message.len())
    }

    /// Does not wait. The queue is flushed when the process exits.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Queues `text` and a line break.
pub fn write_line(text: &str) {
    enqueue(format!("{text}\n").as_bytes());
}

fn enqueue(message: &[u8]) {
    static FLUSH_AT_EXIT: Once = Once::new();
    FLUSH_AT_EXIT.call_once(|| streams::run_at_exit(flush_at_exit));

    let mut queue = lock(&QUEUE);
    let was_drained = queue.is_drained();
    if queue.queued_bytes < MAX_QUEUED_BYTES {
        queue.push_drop_notice();
        queue.push(message);
    } else {
        queue.dropped_line_count += memchr::memchr_iter(b'\n', message).count();
    }
    if !queue.has_writer_thread {
        let writer = thread::Builder::new().name("mcp-fn-log".into()).spawn(run_writer);
        queue.has_writer_thread = writer.is_ok();
    }
    if !queue.has_writer_thread {
        drop(write_without_blocking(queue));
    } else if was_drained {
        CHUNK_QUEUED.notify_one();
    }
}

fn run_writer() {
    let mut queue = lock(&QUEUE);
    loop {
        if queue.write_started_at.is_none()
            && let Some(chunk) = queue.pop()
        {
            queue = write_unlocked(queue, &chunk);
        } else {
            QUEUE_DRAINED.notify_all();
            queue = CHUNK_QUEUED.wait(queue).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

/// Writes on the calling thread as much as stderr takes at once, when there is no writer thread.
fn write_without_blocking(mut queue: MutexGuard<'static, Queue>) -> MutexGuard<'static, Queue> {
    while !queue.has_writer_thread
        && queue.write_started_at.is_none()
        && streams::is_stderr_writable()
        && let Some(mut chunk) = queue.pop()
    {
        if chunk.len() > NONBLOCKING_WRITE_BYTES {
            let remainder = chunk.split_off(NONBLOCKING_WRITE_BYTES);
            queue.queued_bytes += remainder.len();
            queue.chunks.push_front(remainder);
        }
        queue = write_unlocked(queue, &chunk);
    }
    // A writer thread that started during the last write is waiting for that write to end.
    CHUNK_QUEUED.notify_one();
    queue
}

fn write_unlocked(
    mut queue: MutexGuard<'static, Queue>,
    chunk: &[u8],
) -> MutexGuard<'static, Queue> {
    queue.write_started_at = Some(Instant::now());
    drop(queue);
    // A failure of stderr cannot be reported anywhere.
    let _ = io::stderr().write_all(chunk);
    let mut queue = lock(&QUEUE);
    queue.write_started_at = None;
    queue.is_stalled = false;
    queue
}

/// Waits until the queue is written, for about two seconds at most, and not once stderr is blocked.
/// This also runs when the process exits.
pub fn flush() {
    let deadline = Instant::now() + FLUSH_TIMEOUT;
    let mut queue = write_without_blocking(lock(&QUEUE));
    while queue.has_writer_thread
        && !queue.is_stalled
        && !queue.is_drained()
        && Instant::now() < deadline
    {
        let current_write = queue.write_started_at;
        (queue, _) = QUEUE_DRAINED
            .wait_timeout_while(queue, STALL_TIMEOUT, |queue| !queue.is_drained())
            .unwrap_or_else(PoisonError::into_inner);
        queue.is_stalled = current_write.is_some() && queue.write_started_at == current_write;
    }
}

extern "C" fn flush_at_exit() {
    flush();
}

/// Sends panic messages through the queue. A hook runs before unwinding starts, so one that blocks
/// on stderr would delay the reply to the call that panicked.
///
/// A hook that the application has set still runs, except while stderr is blocked.
pub fn install_panic_hook() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let previous_hook = panic::take_hook();
        // Taking a hook restores the default one, so this compares vtables with the default's.
        // If equal hooks compare as different, the default is only treated as the application's.
        let is_default_hook = std::ptr::eq(&*previous_hook, &*panic::take_hook());
        panic::set_hook(Box::new(move |info| {
            if is_default_hook || !streams::is_stderr_writable() {
                report_panic(info);
            } else {
                previous_hook(info);
            }
        }));
    });
}

fn report_panic(info: &PanicHookInfo) {
    let mut message =
        format!("thread '{}' {info}", thread::current().name().unwrap_or("<unnamed>"));
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        message += &format!("\nstack backtrace:\n{backtrace}");
    }
    write_line(&message);
    // The panic may abort the process, which skips the flush at exit.
    flush();
}
