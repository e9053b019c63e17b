//! Server-sent event streams, and their resumption after a disconnection.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mcp_fn_core::protocol::{Incoming, headers};
use mcp_fn_core::util::lock;
use reqwest::header::{self, HeaderValue};
use reqwest::{Method, Response};
use sse_core::{SseDecoder, SseEvent};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::response::check_encoding;
use super::{HttpTransport, RequestContext};
use crate::error::Error;
use crate::session::{MAX_NESTING_DEPTH, Session};

const EVENT_STREAM_TYPE: &str = "text/event-stream";
/// The reconnection delay, unless the server sends a `retry` field.
const DEFAULT_RETRY_DELAY: Duration = Duration::from_millis(500);
const MIN_RETRY_DELAY: Duration = Duration::from_millis(10);
const MAX_BACKOFF: Duration = Duration::from_secs(10);
/// The maximum number of consecutive attempts to resume a request's stream.
const MAX_RESUME_ATTEMPTS: u32 = 4;

pub(super) fn is_event_stream(response: &Response) -> bool {
    let content_type = response.headers().get(header::CONTENT_TYPE).map(HeaderValue::as_bytes);
    let prefix = content_type.and_then(|content_type| content_type.get(..EVENT_STREAM_TYPE.len()));
    prefix.is_some_and(|prefix| prefix.eq_ignore_ascii_case(EVENT_STREAM_TYPE.as_bytes()))
}

/// One logical stream, which may span several connections.
struct EventStream<'a> {
    transport: &'a HttpTransport,
    session: &'a Arc<Session>,
    session_id: Option<HeaderValue>,
    /// The request whose response this stream carries, if any.
    request_id: Option<u64>,
    decoder: SseDecoder,
    retry_delay: Duration,
    failure_count: u32,
}

impl<'a> EventStream<'a> {
    fn new(
        transport: &'a HttpTransport,
        session: &'a Arc<Session>,
        id: Option<HeaderValue>,
    ) -> Self {
        let max_bytes =
            NonZeroUsize::new(session.settings.message_bytes).unwrap_or(NonZeroUsize::MIN);
        let decoder = SseDecoder::with_limit(max_bytes);
        Self {
            transport,
            session,
            session_id: id,
            request_id: None,
            decoder,
            retry_delay: DEFAULT_RETRY_DELAY,
            failure_count: 0,
        }
    }

    /// Dispatches the messages in the next chunk. Returns `false` once the connection has ended.
    async fn read_chunk(&mut self, response: &mut Response) -> Result<bool, Error> {
        let Ok(Some(mut chunk)) = response.chunk().await else { return Ok(false) };
        let mut outcome = Ok(true);
        while let Some(event) = self.decoder.next(&mut chunk) {
            match event {
                Ok(SseEvent::Retry(milliseconds)) => {
                    self.retry_delay =
                        Duration::from_millis(milliseconds.into()).max(MIN_RETRY_DELAY);
                }
                Ok(SseEvent::Message(event))
                    if event.event == "message" && !event.data.is_empty() =>
                {
                    let message = Incoming::parse(event.data.into(), MAX_NESTING_DEPTH);
                    self.session.receive_message(message, self.request_id);
                }
                Ok(SseEvent::Message(_)) => {}
                Err(_) => outcome = Err(Error::from_invalid_response()),
            }
        }
        outcome
    }

    fn last_event_id(&self) -> Option<&str> {
        self.decoder.last_event_id().map(|id| &**id).filter(|id| !id.is_empty())
    }

    async fn wait_before_retry(&self) {
        let backoff =
            (DEFAULT_RETRY_DELAY * ((1 << self.failure_count.min(5)) - 1)).min(MAX_BACKOFF);
        sleep(self.retry_delay + backoff).await;
    }

    async fn connect(&mut self) -> Result<Response, Error> {
        self.decoder.reconnect();
        let request =
            self.transport.build_request(Method::GET, self.session, self.session_id.clone());
        let mut request = request.header(header::ACCEPT, EVENT_STREAM_TYPE);
        if let Some(id) = self.last_event_id() {
            request = request.header(headers::LAST_EVENT_ID, id);
        }
        self.failure_count += 1;
        let context =
            RequestContext::for_background_request(self.session, self.session_id.is_some());
        let response = self.transport.send_http_request(request, context).await?;
        check_encoding(&response)?;
        if !is_event_stream(&response) {
            return Err(Error::Unexpected("the server's response is not an event stream".into()));
        }
        self.failure_count = 0;
        Ok(response)
    }

    /// Whether reconnecting could succeed. A 409 means that the server has not detected the
    /// disconnection yet.
    fn is_retryable(error: &Error) -> bool {
        // Another request or process may log in.
        #[cfg(feature = "oauth")]
        if matches!(error, Error::OAuth(crate::oauth::Error::LoginRequired { .. })) {
            return true;
        }
        error.is_transient() || matches!(error, Error::Http { status: 409, .. })
    }
}

/// Reads the response stream of the request `id`, until that request is resolved.
pub(super) async fn read_response_stream(
    transport: &HttpTransport,
    session: &Arc<Session>,
    id: u64,
    session_id: Option<HeaderValue>,
    mut response: Response,
) -> Result<(), Error> {
    let mut stream =
        EventStream { request_id: Some(id), ..EventStream::new(transport, session, session_id) };
    let build_interrupted_error =
        || Error::Interrupted("the connection ended before the reply".into());
    loop {
        let is_open = stream.read_chunk(&mut response).await?;
        if !lock(&session.inbox).is_pending(id) {
            // The connection is reusable only after the response body has been drained.
            let drain_body = async move { while let Ok(Some(_)) = response.chunk().await {} };
            session.spawn(async { drop(timeout(DEFAULT_RETRY_DELAY, drain_body).await) });
            return Ok(());
        }
        if is_open {
            continue;
        }
        if session.revision().is_stateless() || stream.last_event_id().is_none() {
            return Err(build_interrupted_error());
        }
        response = loop {
            stream.wait_before_retry().await;
            match stream.connect().await {
                Ok(response) => break response,
                Err(error)
                    if EventStream::is_retryable(&error)
                        && stream.failure_count < MAX_RESUME_ATTEMPTS => {}
                // The request may have run, so `SessionLost` must not trigger a resend.
                Err(_) => return Err(build_interrupted_error()),
            }
        };
    }
}

/// Maintains the stream of server-initiated messages, if the server offers one.
pub(super) async fn run_notification_stream(
    transport: Arc<HttpTransport>,
    session: Arc<Session>,
    opened_sender: oneshot::Sender<()>,
) {
    let mut stream = EventStream::new(&transport, &session, transport.get_session_id());
    let mut opened_sender = Some(opened_sender);
    let mut was_open = false;
    loop {
        let renewal_count = session.renewal_count.load(Ordering::Acquire);
        let is_resumption = stream.last_event_id().is_some();
        let outcome = stream.connect().await;
        drop(opened_sender.take());
        match outcome {
            Ok(mut response) => {
                if std::mem::replace(&mut was_open, true) && !is_resumption {
                    session.subscribers.report_all_changed(None);
                }
                // An oversized event is skipped.
                while stream.read_chunk(&mut response).await.unwrap_or(true) {}
            }
            Err(Error::SessionLost) if was_open => {
                // Renewal aborts this task, so it must run in another.
                let renewal_session = Arc::clone(&session);
                session
                    .spawn(async move { drop(renewal_session.renew_session(renewal_count).await) });
            }
            Err(error) if EventStream::is_retryable(&error) => {}
            // The server may have evicted the events after `Last-Event-ID`.
            Err(_) if is_resumption => stream.decoder.clear(),
            Err(error) => return tracing::debug!("the server sends no notifications: {error}"),
        }
        stream.wait_before_retry().await;
    }
}
