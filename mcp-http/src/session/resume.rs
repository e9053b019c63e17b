//! Serves a GET: opens a session's stream of change notifications, or resumes a call's stream.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::{HeaderMap, StatusCode};
use mcp_fn_core::backend::Unavailable;
use mcp_fn_core::protocol::headers::LAST_EVENT_ID;
use mcp_fn_core::transport::{Access, RequestSource};
use mcp_fn_core::util::{BoxFuture, Latch, generate_random_id, race};
use tokio::time::{sleep, timeout};

use super::ActiveSession;
use super::signal::{Signal, wait_for_signal};
use super::stream::StreamId;
use crate::body::{self, Response, StreamKind};
use crate::channel::{ChannelMessage, LISTENER_CAPACITY, ResponseChannel};
use crate::limits::HttpLimits;
use crate::output::ResponseBuffer;
use crate::rejection::Rejection;
use crate::sse::{self, EventSender};
use crate::store::Event;

/// The name of the stream of change notifications, and the prefix of its event ids.
const CHANGES_STREAM: &str = "changes";
/// The interval between liveness checks of the replica that runs an idle stream's call.
const LIVENESS_CHECK_INTERVAL: Duration = Duration::from_secs(1);

impl ActiveSession {
    /// Records that the client now has `scopes`. Its stream of change notifications has the
    /// authority of an earlier token, so it is closed, and the client opens it again.
    pub(super) async fn change_scopes(&self, scopes: &BTreeSet<String>) {
        self.broadcast_signal(Signal::Takeover {
            stream: CHANGES_STREAM.into(),
            connection_id: generate_random_id().into(),
        });
        let update = self.update(|record| {
            record.scopes.clone_from(scopes);
            Ok(())
        });
        // The next request repeats this.
        if let Err(error) = update.await {
            tracing::warn!("the scopes of a session could not be stored: {error}");
        }
    }
}

/// The scopes that a GET with `headers` needs: those of the call whose stream it resumes.
pub(crate) fn list_resumption_scopes(headers: &HeaderMap) -> Vec<String> {
    let stream = headers.get(LAST_EVENT_ID).and_then(|id| StreamId::parse(id.to_str().ok()?));
    stream.map(|(stream, _)| stream.scopes).unwrap_or_default()
}

/// `create_source` describes this request as the source of the messages in a channel.
pub(crate) async fn open_stream(
    session: Arc<ActiveSession>,
    headers: &HeaderMap,
    access: &Access,
    buffer: &Arc<ResponseBuffer>,
    limits: &HttpLimits,
    shutdown: &Arc<Latch>,
    create_source: impl FnOnce(Arc<ResponseChannel>) -> RequestSource,
) -> Result<Response, Rejection> {
    let last_event_id = headers.get(LAST_EVENT_ID).map(|id| id.to_str().unwrap_or_default());
    let expires_at = access.identity().and_then(|identity| identity.expires_at());
    let Some(last_event_id) = last_event_id.filter(|id| !id.starts_with(CHANGES_STREAM)) else {
        // A change signalled while this request was reading the store had no local receiver.
        session.refresh().await?;
        let (response, sender) = sse::create_event_stream(buffer, StreamKind::Listener, limits);
        let write_events =
            create_change_writer(&session, buffer, last_event_id.is_some(), create_source);
        spawn_stream(shutdown, &session, CHANGES_STREAM.into(), expires_at, sender, write_events);
        return Ok(response);
    };
    let (stream, last_sent_number) = StreamId::parse(last_event_id).ok_or_else(|| {
        Rejection::new(
            StatusCode::BAD_REQUEST,
            "`Last-Event-ID` is not an id that this server issued.",
        )
    })?;
    let events = session.sessions.store.events(&session.id, &stream.name, 0).await?;
    let is_sent_or_empty =
        |event: &Event| event.number <= last_sent_number || event.message.is_empty();
    if events.last().is_some_and(|event| event.is_last) && events.iter().all(is_sent_or_empty) {
        // Status 204 makes a client of server-sent events stop reconnecting.
        return Ok(body::create_empty_response(StatusCode::NO_CONTENT));
    }
    let (response, sender) = sse::create_event_stream(buffer, StreamKind::Call, limits);
    let name = Arc::clone(&stream.name);
    let replayer = StreamReplayer { session: session.clone(), stream, last_sent_number };
    spawn_stream(shutdown, &session, name, expires_at, sender, |sender| {
        replayer.replay_stream(events, sender)
    });
    Ok(response)
}

/// Spawns `write_events`, and runs it until the client disconnects, the session ends, the server
/// shuts down, the stream is taken over, or the token expires at `expires_at`.
fn spawn_stream<F: Future<Output = ()> + Send + 'static>(
    shutdown: &Arc<Latch>,
    session: &Arc<ActiveSession>,
    name: Arc<str>,
    expires_at: Option<SystemTime>,
    sender: EventSender,
    write_events: impl FnOnce(EventSender) -> F,
) {
    let own_connection_id = Arc::<str>::from(generate_random_id());
    session.broadcast_signal(Signal::Takeover {
        stream: Arc::clone(&name),
        connection_id: Arc::clone(&own_connection_id),
    });
    let session = Arc::clone(session);
    let mut signals = session.subscribe_to_signals();
    let closed = sender.wait_until_closed();
    let write_events = write_events(sender);
    let is_terminal = move |signal: &Signal| {
        matches!(signal, Signal::Ended)
            || signal
                .get_takeover_connection(&name)
                .is_some_and(|connection_id| *connection_id != *own_connection_id)
    };
    let shutdown = Arc::clone(shutdown);
    let runtime = session.sessions.runtime.clone();
    runtime.spawn(async move {
        let _session = session;
        let ended = race(wait_for_signal(&mut signals, is_terminal), closed);
        let stopped = race(shutdown.wait(), wait_for_expiry(expires_at));
        race(race(ended, stopped), write_events).await;
    });
}

async fn wait_for_expiry(expires_at: Option<SystemTime>) {
    let Some(expires_at) = expires_at else { return std::future::pending().await };
    if let Ok(remaining) = expires_at.duration_since(SystemTime::now()) {
        sleep(remaining).await;
    }
}

/// Change notifications are not stored, since no replica may be subscribed while the client is
/// disconnected. If `is_reconnect`, the client is notified that everything may have changed.
fn create_change_writer<F: FnOnce(Arc<ResponseChannel>) -> RequestSource>(
    session: &ActiveSession,
    buffer: &Arc<ResponseBuffer>,
    is_reconnect: bool,
    create_source: F,
) -> impl FnOnce(EventSender) -> BoxFuture<'static, ()> + use<F> {
    let receiver = ResponseChannel::open(buffer, LISTENER_CAPACITY);
    let source = create_source(receiver.clone_sender());
    let forwarding = session.connection().forward_changes_to(source, is_reconnect);
    let supports_polling = session.get_revision().has_stream_polling();
    move |sender| {
        let create_event_id = || format!("{CHANGES_STREAM}.{}", generate_random_id());
        Box::pin(race(forwarding, async move {
            if supports_polling {
                sender.charge_and_push(Some(&create_event_id()), Vec::new());
            }
            while sender.flush().await
                && let ChannelMessage::ServerInitiated(json) = receiver.recv().await
            {
                sender.push(Some(&create_event_id()), json);
            }
        }))
    }
}

/// Replays a call's stream from the store, on whichever replica the call runs.
struct StreamReplayer {
    session: Arc<ActiveSession>,
    stream: StreamId,
    /// The number of the last event that the client has.
    last_sent_number: u64,
}

impl StreamReplayer {
    async fn replay_stream(mut self, events: Vec<Event>, sender: EventSender) {
        // If the store is unavailable the stream ends. The client resumes it, and gets 503 or the
        // remaining events.
        let Ok(Some(reason)) = self.send_events(events, &sender).await else { return };
        sender.charge_and_push(None, self.stream.encode_lost_call_error(&self.session, reason));
    }

    /// Sends events as they are stored. Returns the reason if the remaining events are lost.
    async fn send_events(
        &mut self,
        mut events: Vec<Event>,
        sender: &EventSender,
    ) -> Result<Option<&'static str>, Unavailable> {
        let Self { session, stream, last_sent_number } = self;
        let store = &session.sessions.store;
        let backend = session.sessions.server.backend();
        let is_append_signal =
            |signal: &Signal| matches!(signal, Signal::Appended(name) if *name == stream.name);
        let mut signals = session.subscribe_to_signals();
        let mut is_replica_alive = true;
        let mut is_first_iteration = true;
        loop {
            // The oldest events are evicted first, so if the last one read is missing, later ones
            // may be too.
            let Some(last_read_number) = events.last().map(|event| event.number) else {
                return Ok(Some("The stream's events are no longer kept."));
            };
            for event in events {
                if event.number > *last_sent_number && !event.message.is_empty() {
                    *last_sent_number = event.number;
                    let message = event.message.into_bytes();
                    sender
                        .charge_and_push(Some(&stream.format_event_id(*last_sent_number)), message);
                }
                if event.is_last {
                    return Ok(None);
                }
            }
            if !sender.flush().await {
                return Ok(None);
            }
            if !is_replica_alive {
                return Ok(Some("The replica that ran this call was lost."));
            }
            // The initial events were read before `signals` was subscribed, so read again without
            // waiting.
            if !std::mem::take(&mut is_first_iteration)
                && timeout(LIVENESS_CHECK_INTERVAL, wait_for_signal(&mut signals, is_append_signal))
                    .await
                    .is_err()
            {
                is_replica_alive = backend.is_alive(&stream.replica).await?;
            }
            events = store.events(&session.id, &stream.name, last_read_number).await?;
        }
    }
}
