//! The unsent output of one response, charged to the server's output budget.
//!
//! A message is charged when the core sends it, and released when the HTTP library drops the frame
//! with its last byte. Frames of a large message are copies, so an eviction frees the message even
//! while the library still holds frames.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use bytes::Bytes;
use mcp_fn_core::accounting::{Budget, CallerId, Charge};
use mcp_fn_core::util::lock;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::close_signal::CloseSignal;

/// A reply up to this size is not charged. A connection holds one at a time, and its own buffers
/// are larger.
const MAX_UNCHARGED_REPLY_BYTES: usize = 4096;
const FRAME_BYTES: usize = 64 * 1024;
/// The limit on frames that the HTTP library holds. It is below the size of hyper's write buffer, so
/// hyper keeps polling the body of a stalled client, and an error from the body closes the connection.
const WINDOW_BYTES: usize = 4 * FRAME_BYTES;
/// The time without progress after which a transfer is idle, and so is evicted first.
pub(crate) const IDLE_DELAY: Duration = Duration::from_secs(1);
/// Replaces [`IDLE_DELAY`] for a client that is known to read slowly. Socket buffers make its
/// progress visible only at intervals.
pub(crate) const SLOW_READER_IDLE_DELAY: Duration = Duration::from_secs(5);

/// Bytes of output, with their part of the response's charge.
pub(crate) struct ChargedBytes {
    pub bytes: Vec<u8>,
    pub reservation: Option<Reservation>,
}

impl ChargedBytes {
    pub(crate) fn uncharged(bytes: impl Into<Vec<u8>>) -> Self {
        Self { bytes: bytes.into(), reservation: None }
    }
}

/// A part of a response's charge. Dropping it releases that part.
pub(crate) struct Reservation {
    buffer: Arc<ResponseBuffer>,
    byte_count: usize,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.buffer.is_evicted() {
            return;
        }
        let mut charge = lock(&self.buffer.charge);
        // An empty charge is dropped, since evicting it would close a connection and free nothing.
        charge.take_if(|charge| charge.amount() <= self.byte_count);
        if let Some(charge) = &mut *charge {
            charge.shrink(self.byte_count);
        }
    }
}

/// The queue between the writer of a response and its body.
pub(crate) struct ResponseBuffer {
    budget: Budget,
    caller: CallerId,
    close_signal: Option<Arc<CloseSignal>>,
    /// Locked before `queue`. An eviction callback runs under it, so the callback never takes it.
    charge: Mutex<Option<Charge>>,
    is_evicted: AtomicBool,
    /// No [`Reservation`] may be dropped under this lock.
    queue: Mutex<SegmentQueue>,
    queue_changed: Notify,
}

#[derive(Default)]
struct SegmentQueue {
    segments: VecDeque<ChargedBytes>,
    /// The index of the first byte of the first segment that is in no frame yet.
    offset: usize,
    /// The size of the frames that the HTTP library holds.
    in_flight_bytes: usize,
    /// Set once a full frame has been dropped. A layer that collects the whole body drops none, and
    /// would deadlock on the window.
    is_window_enabled: bool,
    /// When the client first accepted a frame, since the queue was last empty.
    first_progress: Option<Instant>,
    /// `None` while no output waits for the client.
    idle_from: Option<Instant>,
    /// The writer has pushed its last segment.
    is_finished: bool,
    /// The body has been dropped.
    is_closed: bool,
    body_waker: Option<Waker>,
}

impl ResponseBuffer {
    pub(crate) fn new(
        budget: &Budget,
        caller: CallerId,
        close_signal: Option<Arc<CloseSignal>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            budget: budget.clone(),
            caller,
            close_signal,
            charge: Mutex::default(),
            is_evicted: AtomicBool::new(false),
            queue: Mutex::default(),
            queue_changed: Notify::new(),
        })
    }

    /// Charges `bytes` to the response's caller.
    pub(crate) fn charge(self: &Arc<Self>, bytes: Vec<u8>) -> ChargedBytes {
        let byte_count = bytes.len();
        if byte_count == 0 {
            return ChargedBytes::uncharged(bytes);
        }
        if byte_count >= FRAME_BYTES {
            // Stalled responses are evicted first, so that an overdraft does not evict one that is being read.
            self.budget.evict_idle();
        }
        match &mut *lock(&self.charge) {
            Some(charge) => charge.grow(byte_count),
            vacant => {
                let buffer = Arc::downgrade(self);
                vacant.insert(self.budget.charge(self.caller, byte_count)).on_eviction(move || {
                    if let Some(buffer) = buffer.upgrade() {
                        buffer.evict();
                    }
                });
            }
        }
        let reservation = Reservation { buffer: Arc::clone(self), byte_count };
        ChargedBytes { bytes, reservation: Some(reservation) }
    }

    /// Charges the last message of the response, unless it is small.
    pub(crate) fn charge_reply(self: &Arc<Self>, bytes: Vec<u8>) -> ChargedBytes {
        if bytes.len() <= MAX_UNCHARGED_REPLY_BYTES {
            return ChargedBytes::uncharged(bytes);
        }
        self.charge(bytes)
    }

    fn is_evicted(&self) -> bool {
        self.is_evicted.load(SeqCst)
    }

    pub(crate) fn is_finished(&self) -> bool {
        lock(&self.queue).is_finished
    }

    pub(crate) fn is_closed(&self) -> bool {
        lock(&self.queue).is_closed
    }

    /// Queues `segments` for the body. They are discarded if the client has disconnected.
    pub(crate) fn push<const N: usize>(&self, segments: [ChargedBytes; N]) {
        let mut queue = lock(&self.queue);
        if queue.is_closed || self.is_evicted() {
            return;
        }
        queue.segments.extend(segments);
        queue.idle_from.get_or_insert_with(|| Instant::now() + IDLE_DELAY);
        queue.wake_body();
        drop(queue);
        self.update_activity();
    }

    /// Ends the body after the queued segments.
    pub(crate) fn finish(&self) {
        let mut queue = lock(&self.queue);
        queue.is_finished = true;
        queue.wake_body();
    }

    /// Discards the queued segments, because the body has been dropped.
    pub(crate) fn close(&self) {
        let mut queue = lock(&self.queue);
        queue.is_closed = true;
        queue.body_waker = None;
        let _segments = std::mem::take(&mut queue.segments);
        drop(queue);
        self.queue_changed.notify_waiters();
    }

    /// Frees the queued segments, and ends the response with an error.
    fn evict(&self) {
        self.is_evicted.store(true, SeqCst);
        let mut queue = lock(&self.queue);
        let _segments = std::mem::take(&mut queue.segments);
        // A call in a session outlives its response, and the connection then serves other requests.
        let is_using_connection = !queue.is_closed || queue.in_flight_bytes > 0;
        queue.wake_body();
        drop(queue);
        self.queue_changed.notify_waiters();
        if let Some(close_signal) = self.close_signal.as_ref().filter(|_| is_using_connection) {
            close_signal.abort();
        }
    }

    /// Waits until the body has taken every segment. False if the client has disconnected, or has made no
    /// progress for `stall_timeout`.
    pub(crate) async fn flush(&self, stall_timeout: Duration) -> bool {
        loop {
            let changed = self.queue_changed.notified();
            let is_empty = lock(&self.queue).segments.is_empty();
            if self.is_evicted() || self.is_closed() {
                return false;
            }
            if is_empty {
                return true;
            }
            if timeout(stall_timeout, changed).await.is_err() {
                self.evict();
                lock(&self.charge).take();
            }
        }
    }

    /// Waits until the body has been dropped or evicted.
    pub(crate) async fn wait_until_closed(self: Arc<Self>) {
        loop {
            let changed = self.queue_changed.notified();
            if self.is_evicted() || self.is_closed() {
                return;
            }
            changed.await;
        }
    }

    /// Whether segments wait for the body to take them.
    pub(crate) fn has_segments(&self) -> bool {
        !lock(&self.queue).segments.is_empty()
    }

    /// The next frame of the body, or `None` at its end.
    pub(crate) fn poll_frame(
        self: &Arc<Self>,
        cx: &mut Context,
    ) -> Poll<Option<io::Result<Bytes>>> {
        let mut queue = lock(&self.queue);
        if self.is_evicted() {
            let message = "the response was discarded because its client did not read it";
            return Poll::Ready(Some(Err(io::Error::other(message))));
        }
        if queue.segments.is_empty() && queue.is_finished {
            return Poll::Ready(None);
        }
        // Stored on every poll, so that an eviction also wakes a task that waits for the socket.
        queue.body_waker = Some(cx.waker().clone());
        let is_window_full = queue.is_window_enabled && queue.in_flight_bytes >= WINDOW_BYTES;
        if queue.segments.is_empty() || is_window_full {
            return Poll::Pending;
        }
        let (bytes, reservations) = queue.take_frame();
        queue.in_flight_bytes += bytes.len();
        drop(queue);
        self.queue_changed.notify_waiters();
        let frame = Frame { bytes, reservations, buffer: Arc::clone(self) };
        Poll::Ready(Some(Ok(Bytes::from_owner(frame))))
    }

    /// Records that the HTTP library has dropped a frame of `byte_count` bytes.
    fn record_progress(&self, byte_count: usize) {
        let mut queue = lock(&self.queue);
        queue.in_flight_bytes -= byte_count;
        queue.is_window_enabled |= byte_count >= FRAME_BYTES;
        if queue.in_flight_bytes == 0 && queue.segments.is_empty() {
            queue.first_progress = None;
            queue.idle_from = None;
        } else {
            // The socket buffers of a stalled client fill at once, so only a reader progresses later.
            let now = Instant::now();
            let is_slow_reader = now - *queue.first_progress.get_or_insert(now) > IDLE_DELAY / 2;
            let delay = if is_slow_reader { SLOW_READER_IDLE_DELAY } else { IDLE_DELAY };
            queue.idle_from = Some(now + delay);
        }
        if !queue.segments.is_empty() {
            queue.wake_body();
        }
        drop(queue);
        self.update_activity();
    }

    fn update_activity(&self) {
        let Some(charge) = &mut *lock(&self.charge) else { return };
        let idle_from = lock(&self.queue).idle_from;
        match idle_from {
            Some(start) => charge.mark_idle_from(start),
            None => charge.mark_active(),
        }
    }
}

impl SegmentQueue {
    fn wake_body(&self) {
        if let Some(waker) = &self.body_waker {
            waker.wake_by_ref();
        }
    }

    /// Removes the bytes of one frame, with the reservations of the segments that end in it.
    fn take_frame(&mut self) -> (Vec<u8>, Vec<Reservation>) {
        let queued_bytes = self.segments.iter().map(|segment| segment.bytes.len());
        // Three segments hold at least one whole event.
        let capacity = queued_bytes.take(3).sum::<usize>() - self.offset;
        if self.segments.len() == 1
            && self.offset == 0
            && capacity <= WINDOW_BYTES
            && let Some(segment) = self.segments.pop_front()
        {
            return (segment.bytes, Vec::from_iter(segment.reservation));
        }
        let mut bytes = Vec::with_capacity(capacity.min(FRAME_BYTES));
        let mut reservations = Vec::new();
        while let Some(segment) = self.segments.front() {
            let end = segment.bytes.len().min(self.offset + FRAME_BYTES - bytes.len());
            bytes.extend_from_slice(&segment.bytes[self.offset..end]);
            self.offset = end;
            if end < segment.bytes.len() {
                break;
            }
            self.offset = 0;
            reservations.extend(self.segments.pop_front().and_then(|segment| segment.reservation));
        }
        (bytes, reservations)
    }
}

/// The owner of a frame's bytes. The HTTP library drops it once the socket has accepted them.
struct Frame {
    bytes: Vec<u8>,
    reservations: Vec<Reservation>,
    buffer: Arc<ResponseBuffer>,
}

impl AsRef<[u8]> for Frame {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        self.reservations.clear();
        self.buffer.record_progress(self.bytes.len());
    }
}
