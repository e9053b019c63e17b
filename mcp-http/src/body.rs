//! The bodies of responses: one JSON text, or a stream of server-sent events.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body::{Frame, SizeHint};
use tokio::time::{Instant, Sleep, sleep};

use crate::output::{ChargedBytes, ResponseBuffer};

pub(crate) type Response = http::Response<Body>;

pub(crate) const JSON: &str = "application/json";
pub(crate) const EVENT_STREAM: &str = "text/event-stream";
pub(crate) const KEEP_ALIVE_COMMENT: &[u8] = b":\n\n";

/// The body of a response from [`HttpService`](crate::service::HttpService).
///
/// It fails if the response is evicted because the client does not read it.
pub struct Body(BodyKind);

enum BodyKind {
    /// Not charged to the output budget.
    Inline(Vec<u8>),
    Sized {
        buffer: Arc<ResponseBuffer>,
        remaining_bytes: usize,
    },
    Events {
        buffer: Arc<ResponseBuffer>,
        stream_kind: StreamKind,
        keep_alive_timer: Pin<Box<Sleep>>,
        keep_alive: Duration,
    },
}

/// The kind of messages in an event stream.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum StreamKind {
    /// The messages of a call.
    Call,
    /// Change notifications, so closing it loses no work.
    Listener,
}

impl Body {
    pub(crate) fn empty() -> Self {
        Self(BodyKind::Inline(Vec::new()))
    }

    /// An event stream that sends a comment after each `keep_alive` interval with no event.
    pub(crate) fn from_event_buffer(
        buffer: &Arc<ResponseBuffer>,
        stream_kind: StreamKind,
        keep_alive: Duration,
    ) -> Self {
        Self(BodyKind::Events {
            buffer: Arc::clone(buffer),
            stream_kind,
            keep_alive_timer: Box::pin(sleep(keep_alive)),
            keep_alive,
        })
    }

    /// A body of known length. It goes through `buffer` if any of `segments` is charged.
    pub(crate) fn from_segments<const N: usize>(
        buffer: &Arc<ResponseBuffer>,
        segments: [ChargedBytes; N],
    ) -> Self {
        if segments.iter().all(|segment| segment.reservation.is_none()) {
            let joined =
                segments.into_iter().map(|segment| segment.bytes).reduce(|mut joined, bytes| {
                    joined.extend(bytes);
                    joined
                });
            return Self(BodyKind::Inline(joined.unwrap_or_default()));
        }
        let remaining_bytes = segments.iter().map(|segment| segment.bytes.len()).sum();
        buffer.push(segments);
        buffer.finish();
        Self(BodyKind::Sized { buffer: Arc::clone(buffer), remaining_bytes })
    }

    /// Charges a body that did not come from the core, such as an error that repeats a large id.
    pub(crate) fn charge_to(mut self, buffer: &Arc<ResponseBuffer>) -> Self {
        match &mut self.0 {
            BodyKind::Inline(bytes) => {
                Self::from_segments(buffer, [buffer.charge_reply(std::mem::take(bytes))])
            }
            _ => self,
        }
    }

    pub(crate) fn get_buffer(&self) -> Option<&Arc<ResponseBuffer>> {
        match &self.0 {
            BodyKind::Inline(_) => None,
            BodyKind::Sized { buffer, .. } | BodyKind::Events { buffer, .. } => Some(buffer),
        }
    }

    pub(crate) fn is_listener(&self) -> bool {
        matches!(self.0, BodyKind::Events { stream_kind: StreamKind::Listener, .. })
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let data = match &mut self.0 {
            BodyKind::Inline(bytes) if bytes.is_empty() => None,
            BodyKind::Inline(bytes) => Some(std::mem::take(bytes).into()),
            BodyKind::Sized { buffer, remaining_bytes } => {
                let data = ready!(buffer.poll_frame(cx)?);
                *remaining_bytes -= data.as_ref().map_or(0, Bytes::len);
                data
            }
            BodyKind::Events { buffer, keep_alive_timer, keep_alive, .. } => {
                let data = match buffer.poll_frame(cx)? {
                    Poll::Ready(data) => data,
                    // A comment must not be inserted inside an event.
                    Poll::Pending if buffer.has_segments() => return Poll::Pending,
                    Poll::Pending => {
                        ready!(keep_alive_timer.as_mut().poll(cx));
                        Some(Bytes::from_static(KEEP_ALIVE_COMMENT))
                    }
                };
                keep_alive_timer.as_mut().reset(Instant::now() + *keep_alive);
                data
            }
        };
        Poll::Ready(data.map(|data| Ok(Frame::data(data))))
    }

    fn is_end_stream(&self) -> bool {
        self.size_hint().exact() == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            BodyKind::Inline(bytes) => SizeHint::with_exact(bytes.len() as u64),
            BodyKind::Sized { remaining_bytes, .. } => {
                SizeHint::with_exact(*remaining_bytes as u64)
            }
            BodyKind::Events { .. } => SizeHint::new(),
        }
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        if let Some(buffer) = self.get_buffer() {
            buffer.close();
        }
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let size_hint = http_body::Body::size_hint(self);
        formatter.debug_struct("Body").field("size_hint", &size_hint).finish_non_exhaustive()
    }
}

pub(crate) fn create_empty_response(status: StatusCode) -> Response {
    let mut response = Response::new(Body::empty());
    *response.status_mut() = status;
    response
}

pub(crate) fn create_json_response(json: Vec<u8>) -> Response {
    build_json_response(HeaderMap::new(), Body(BodyKind::Inline(json)))
}

/// hyper reads the next request into the response's map, so one map can serve a whole connection.
pub(crate) fn create_json_reply(
    reusable_headers: HeaderMap,
    buffer: &Arc<ResponseBuffer>,
    reply: ChargedBytes,
) -> Response {
    build_json_response(reusable_headers, Body::from_segments(buffer, [reply]))
}

fn build_json_response(mut headers: HeaderMap, body: Body) -> Response {
    headers.clear();
    headers.insert(CONTENT_TYPE, const { HeaderValue::from_static(JSON) });
    let mut response = Response::new(body);
    *response.headers_mut() = headers;
    response
}
