//! The sole owner of the output stream. It queues messages, and writes them in batches.

use std::io::{self, Write};
use std::pin::pin;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use mcp_fn_core::executor::Job;
use mcp_fn_core::transport::{MessageSink, OutboundMessage};
use mcp_fn_core::util::{BoxFuture, lock};

use tokio::sync::Notify;

/// The maximum time that a message is buffered while the reader has more requests to dispatch.
const MAX_BUFFER_DELAY: Duration = Duration::from_micros(60);
/// Messages are coalesced into buffers of up to this size. A larger one is queued without a copy.
const COALESCE_BYTES: usize = 32 * 1024;
/// The maximum size of one write, so that a slow reader of a large message shows progress.
const MAX_WRITE_BYTES: usize = 256 * 1024;

pub(crate) struct Output {
    stream: Mutex<Box<dyn Write + Send>>,
    state: Mutex<OutputState>,
    max_queued_bytes: usize,
    /// Signalled after each write, as is `written_async`, for waiters on capacity or on closure.
    written: Condvar,
    written_async: Notify,
    closed: Notify,
}

#[derive(Default)]
struct OutputState {
    queued_buffers: Vec<Vec<u8>>,
    /// The bytes that are queued or being written.
    unwritten_bytes: usize,
    oldest_queued_at: Option<Instant>,
    /// Set while the reader has buffered requests, and so is responsible for the next flush.
    is_corked: bool,
    /// Set while a flush job exists. That job runs until the queue is empty.
    is_flushing: bool,
    is_reader_waiting: bool,
    is_closed: bool,
    error: Option<io::Error>,
}

impl Output {
    pub(crate) fn new(stream: Box<dyn Write + Send>, max_queued_bytes: usize) -> Self {
        Self {
            stream: Mutex::new(stream),
            state: Mutex::default(),
            max_queued_bytes,
            written: Condvar::new(),
            written_async: Notify::new(),
            closed: Notify::new(),
        }
    }

    /// Buffers messages until the reader flushes them. Returns `false` if the stream has closed.
    pub(crate) fn cork(&self) -> bool {
        let mut state = lock(&self.state);
        state.is_corked = !state.is_closed;
        state.is_corked
    }

    /// Returns a flush job if messages are queued. Otherwise the reader may block, so senders start
    /// flushes.
    pub(crate) fn uncork(self: &Arc<Self>) -> Option<Job> {
        let mut state = lock(&self.state);
        let flush = self.start_flush(&mut state);
        state.is_corked = flush.is_some();
        flush
    }

    /// Returns a flush job if the oldest message has waited for `MAX_BUFFER_DELAY`. Blocks while a
    /// running flush has more than `max_queued_bytes` to write.
    pub(crate) fn flush_if_due(self: &Arc<Self>) -> Option<Job> {
        let mut state = lock(&self.state);
        while state.is_flushing && state.unwritten_bytes > self.max_queued_bytes {
            state.is_reader_waiting = true;
            state = self.written.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        let is_due = state.unwritten_bytes > self.max_queued_bytes
            || state.oldest_queued_at?.elapsed() > MAX_BUFFER_DELAY;
        is_due.then(|| self.start_flush(&mut state))?
    }

    fn start_flush(self: &Arc<Self>, state: &mut OutputState) -> Option<Job> {
        if state.queued_buffers.is_empty() || std::mem::replace(&mut state.is_flushing, true) {
            return None;
        }
        let output = Arc::clone(self);
        Some(Job::urgent(async move { output.flush() }))
    }

    fn flush(&self) {
        let mut stream = lock(&self.stream);
        let mut state = lock(&self.state);
        while !state.queued_buffers.is_empty() {
            let buffers = std::mem::take(&mut state.queued_buffers);
            state.oldest_queued_at = None;
            for chunk in buffers.iter().flat_map(|buffer| buffer.chunks(MAX_WRITE_BYTES)) {
                drop(state);
                let outcome = stream.write_all(chunk).and_then(|()| stream.flush());
                if let Err(error) = outcome {
                    return self.close(Some(error));
                }
                state = lock(&self.state);
                if state.is_closed {
                    return;
                }
                state.unwritten_bytes -= chunk.len();
                if std::mem::take(&mut state.is_reader_waiting) {
                    self.written.notify_all();
                }
                self.written_async.notify_waiters();
            }
        }
        state.is_flushing = false;
    }

    /// Waits until at most `max_unwritten_bytes` are unwritten.
    async fn wait_for_drain(&self, max_unwritten_bytes: usize) {
        loop {
            let mut written = pin!(self.written_async.notified());
            written.as_mut().enable();
            if lock(&self.state).unwritten_bytes <= max_unwritten_bytes {
                return;
            }
            written.await;
        }
    }

    /// Waits until everything is written, or the client has read nothing for `timeout`. Returns the
    /// number of unwritten bytes.
    pub(crate) async fn wait_until_flushed(&self, timeout: Duration) -> usize {
        loop {
            let mut written = pin!(self.written_async.notified());
            written.as_mut().enable();
            let unwritten_bytes = lock(&self.state).unwritten_bytes;
            if unwritten_bytes == 0 || tokio::time::timeout(timeout, written).await.is_err() {
                return unwritten_bytes;
            }
        }
    }

    /// Waits until the queue is over its limit and the client has read nothing for `timeout`.
    pub(crate) async fn wait_until_stalled(&self, timeout: Duration) {
        loop {
            let is_full = lock(&self.state).unwritten_bytes > self.max_queued_bytes;
            let written = tokio::time::timeout(timeout, self.written_async.notified());
            if written.await.is_err() && is_full {
                return;
            }
        }
    }

    /// Discards queued and later messages, and wakes everything that waits for a write.
    pub(crate) fn close(&self, error: Option<io::Error>) {
        *lock(&self.state) = OutputState { is_closed: true, error, ..OutputState::default() };
        self.written.notify_all();
        self.written_async.notify_waiters();
        self.closed.notify_one();
    }

    pub(crate) async fn wait_until_closed(&self) {
        self.closed.notified().await;
    }

    /// The error of the write that failed, if any. A client that has disconnected is no error.
    pub(crate) fn take_result(&self) -> io::Result<()> {
        use io::ErrorKind::{BrokenPipe, ConnectionReset};
        match lock(&self.state).error.take() {
            Some(error) if !matches!(error.kind(), BrokenPipe | ConnectionReset) => Err(error),
            _ => Ok(()),
        }
    }
}

/// The adapter through which the server sends to [`Output`].
pub(crate) struct OutputSink {
    pub output: Arc<Output>,
}

impl MessageSink for OutputSink {
    fn send(&self, message: OutboundMessage) {
        let (OutboundMessage::Reply { mut json, .. } | OutboundMessage::ServerInitiated(mut json)) =
            message
        else {
            return;
        };
        json.push(b'\n');
        let mut state = lock(&self.output.state);
        if state.is_closed {
            return;
        }
        state.unwritten_bytes += json.len();
        state.oldest_queued_at.get_or_insert_with(Instant::now);
        match state.queued_buffers.last_mut() {
            Some(last_buffer) if last_buffer.len() + json.len() < COALESCE_BYTES => {
                last_buffer.extend_from_slice(&json)
            }
            _ => state.queued_buffers.push(json),
        }
        if !state.is_corked
            && let Some(flush) = self.output.start_flush(&mut state)
        {
            drop(state);
            flush.spawn();
        }
    }

    fn congestion(&self) -> Option<BoxFuture<'_, ()>> {
        let is_congested = lock(&self.output.state).unwritten_bytes > self.output.max_queued_bytes;
        is_congested
            .then(|| Box::pin(self.output.wait_for_drain(self.output.max_queued_bytes)) as _)
    }
}
