//! Responses that are streams of server-sent events.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};

use crate::body::{Body, KEEP_ALIVE_COMMENT, Response, StreamKind};
use crate::limits::HttpLimits;
use crate::output::{ChargedBytes, ResponseBuffer};

/// Some clients decode `text/*` as Latin-1 unless it names a charset.
const EVENT_STREAM_CONTENT_TYPE: &str = "text/event-stream; charset=utf-8";

fn create_event_response(body: Body) -> Response {
    let mut response = Response::new(body);
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM_CONTENT_TYPE));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache, no-transform"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

/// A stream that holds only `reply`, or no event at all.
pub(crate) fn create_event_reply(
    buffer: &Arc<ResponseBuffer>,
    reply: Option<ChargedBytes>,
) -> Response {
    create_event_response(match reply {
        Some(reply) => Body::from_segments(buffer, encode_event(None, reply)),
        None => Body::empty(),
    })
}

/// A stream that lasts as long as its sender.
pub(crate) fn create_event_stream(
    buffer: &Arc<ResponseBuffer>,
    stream_kind: StreamKind,
    limits: &HttpLimits,
) -> (Response, EventSender) {
    // Some clients and proxies forward no headers until a byte of the body has arrived.
    buffer.push([ChargedBytes::uncharged(KEEP_ALIVE_COMMENT)]);
    let body = Body::from_event_buffer(buffer, stream_kind, limits.keep_alive);
    let sender = EventSender { buffer: Arc::clone(buffer), stall_timeout: limits.body_timeout };
    (create_event_response(body), sender)
}

/// `message` must be one line. An empty `message` makes a priming event, which only sets the
/// client's last event id and retry delay.
fn encode_event(id: Option<&str>, message: ChargedBytes) -> [ChargedBytes; 3] {
    let mut prefix = id.map(|id| format!("id: {id}\n")).unwrap_or_default();
    prefix +=
        if message.bytes.is_empty() { "retry: 500\ndata: " } else { "event: message\ndata: " };
    [ChargedBytes::uncharged(prefix), message, ChargedBytes::uncharged("\n\n")]
}

/// The writer of an event stream. Dropping it ends the stream after the queued events.
pub(crate) struct EventSender {
    buffer: Arc<ResponseBuffer>,
    stall_timeout: Duration,
}

impl EventSender {
    /// Queues an event. Call [`flush`](Self::flush) before producing more.
    pub(crate) fn push(&self, id: Option<&str>, message: ChargedBytes) {
        self.buffer.push(encode_event(id, message));
    }

    /// Charges and queues an event that did not come through the response's channel.
    pub(crate) fn charge_and_push(&self, id: Option<&str>, message: Vec<u8>) {
        self.push(id, self.buffer.charge(message));
    }

    /// Waits until the queue is empty. False if the client has disconnected, or has stopped reading.
    pub(crate) async fn flush(&self) -> bool {
        self.buffer.flush(self.stall_timeout).await
    }

    /// Resolves when the client has disconnected.
    pub(crate) fn wait_until_closed(&self) -> impl Future<Output = ()> + Send + use<> {
        Arc::clone(&self.buffer).wait_until_closed()
    }
}

impl Drop for EventSender {
    fn drop(&mut self) {
        self.buffer.finish();
    }
}
