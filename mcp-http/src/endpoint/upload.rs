//! Reads and parses the body of a POST, charged to the server's request budget.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, BufMut};
use http::StatusCode;
use mcp_fn_core::Server;
use mcp_fn_core::accounting::{Budget, CallerId, Charge, Exhausted};
use mcp_fn_core::executor::run_blocking;
use mcp_fn_core::protocol::Incoming;
use mcp_fn_core::util::{Latch, race, with_timeout};

use crate::output::IDLE_DELAY;
use crate::rejection::Rejection;

/// A body up to this size, such as a ping or a cancellation, is not charged and so is never
/// rejected. A connection holds one at a time, and its own buffers are larger.
const MAX_UNCHARGED_BYTES: usize = 8 * 1024;
/// The same for a body that arrives whole in one frame, and so cannot stall.
const MAX_UNCHARGED_FRAME_BYTES: usize = 64 * 1024;
/// Parsing more than this would delay the other connections of the thread.
const MAX_INLINE_PARSE_BYTES: usize = 512 * 1024;

/// Returns the message with its charge, which must be dropped just before the core receives it.
pub(crate) async fn read_message(
    server: &Server,
    body: impl http_body::Body,
    caller: CallerId,
    body_timeout: Duration,
) -> Result<(Incoming, Option<Charge>), Rejection> {
    let upload = with_timeout(body_timeout, pin!(read_body(server, body, caller))).await;
    let Some(upload) = upload else {
        return Err(Rejection::new(
            StatusCode::REQUEST_TIMEOUT,
            format!("The body did not arrive within `body_timeout` ({body_timeout:?})."),
        ));
    };
    let (bytes, charge) = upload?;
    let max_nesting = server.limits().nesting;
    if bytes.len() <= MAX_INLINE_PARSE_BYTES {
        return Ok((Incoming::parse(bytes, max_nesting), charge));
    }
    let parsed = run_blocking(move || (Incoming::parse(bytes, max_nesting), charge)).await;
    parsed.ok_or_else(|| {
        Rejection::new(StatusCode::INTERNAL_SERVER_ERROR, "The body could not be parsed.")
    })
}

async fn read_body(
    server: &Server,
    body: impl http_body::Body,
    caller: CallerId,
) -> Result<(Vec<u8>, Option<Charge>), Rejection> {
    let budget = server.request_budget();
    let max_bytes = server.limits().message_bytes;
    let declared_bytes = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    check_size(declared_bytes, max_bytes)?;
    let mut body = pin!(body);
    let mut bytes = Vec::new();
    let mut upload_charge = None::<UploadCharge>;
    while !body.is_end_stream() {
        let next_frame = poll_fn(|cx| body.as_mut().poll_frame(cx));
        let frame = match &upload_charge {
            Some(charge) => charge.run_until_evicted(next_frame).await.ok_or(budget.to_error())?,
            None => next_frame.await,
        };
        let Some(frame) = frame else { break };
        let frame = frame
            .map_err(|_| Rejection::new(StatusCode::BAD_REQUEST, "The body could not be read."))?;
        let Ok(data) = frame.into_data() else { continue };
        let received_bytes = bytes.len() + data.remaining();
        check_size(received_bytes, max_bytes)?;
        let is_single_frame = bytes.is_empty() && body.is_end_stream();
        let max_uncharged_bytes =
            if is_single_frame { MAX_UNCHARGED_FRAME_BYTES } else { MAX_UNCHARGED_BYTES };
        if received_bytes > max_uncharged_bytes {
            // The declared size is charged at once. Otherwise concurrent uploads would evict each
            // other when they are almost complete.
            let expected_bytes = received_bytes.max(declared_bytes);
            let charge = match &mut upload_charge {
                Some(charge) => charge,
                vacant => vacant.insert(UploadCharge::new(budget, caller, expected_bytes)?),
            };
            charge.record_progress(expected_bytes)?;
            bytes.reserve(expected_bytes - bytes.len());
        }
        bytes.put(data);
    }
    // A complete body is no longer evictable.
    let is_charged = upload_charge.is_some();
    drop(upload_charge);
    let charge = is_charged.then(|| budget.charge(caller, bytes.len()));
    Ok((bytes, charge))
}

fn check_size(byte_count: usize, max_bytes: usize) -> Result<(), Rejection> {
    if byte_count <= max_bytes {
        return Ok(());
    }
    let message = format!("The message is over this server's limit of {max_bytes} bytes.");
    Err(Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, message))
}

/// The evictable charge of a body that is still arriving.
struct UploadCharge {
    charge: Charge,
    evicted: Arc<Latch>,
}

impl UploadCharge {
    fn new(budget: &Budget, caller: CallerId, byte_count: usize) -> Result<Self, Exhausted> {
        let mut charge = budget.try_charge(caller, byte_count)?;
        let evicted = Arc::new(Latch::default());
        let flag = Arc::clone(&evicted);
        charge.on_eviction(move || flag.set());
        Ok(Self { charge, evicted })
    }

    /// Restarts the idle delay, and grows the charge to `byte_count`.
    fn record_progress(&mut self, byte_count: usize) -> Result<(), Exhausted> {
        self.charge.mark_idle_from(Instant::now() + IDLE_DELAY);
        match byte_count.saturating_sub(self.charge.amount()) {
            0 => Ok(()),
            increase => self.charge.try_grow(increase),
        }
    }

    /// The output of `future`, or `None` if the charge is evicted first.
    async fn run_until_evicted<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let evicted = async {
            self.evicted.wait().await;
            None
        };
        race(evicted, async { Some(future.await) }).await
    }
}
