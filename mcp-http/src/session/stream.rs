//! The stream of a call in a session: sent to the client, and stored for it to resume.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_fn_core::protocol::{RequestId, RpcError, encode};
use mcp_fn_core::transport::Access;
use mcp_fn_core::util::{generate_random_id, race};
use tokio::sync::broadcast::Receiver;
use tokio::time::{Instant, sleep};

use super::record::get_scopes;
use super::signal::{Signal, wait_for_signal};
use super::{ActiveSession, SessionManager};
use crate::channel::{ChannelMessage, ChannelReceiver};
use crate::output::ChargedBytes;
use crate::sse::EventSender;
use crate::store::Event;

/// The maximum size of a request id that is embedded in event ids.
const MAX_REQUEST_ID_BYTES: usize = 256;
/// The number of hex digits that start the name of a stream.
const RANDOM_NAME_LENGTH: usize = 32;

/// The stream metadata in an event id. It suffices to fail the call if its events and its replica
/// are lost.
pub(super) struct StreamId {
    /// Random digits, and then `scopes` as JSON in base64 unless there are none. The store has the
    /// events under this name, so an id with other scopes finds none.
    pub name: Arc<str>,
    /// The scopes of the call's token.
    pub scopes: Vec<String>,
    /// The replica that runs the call.
    pub replica: String,
    /// The request's id, as JSON in base64. Empty for a batch.
    request_id: String,
}

impl StreamId {
    fn new(replica: &str, request_id: Option<RequestId>, access: &Access) -> Self {
        let request_id = request_id.and_then(|id| serde_json::to_vec(&id).ok());
        let request_id =
            request_id.filter(|json| json.len() <= MAX_REQUEST_ID_BYTES).unwrap_or_default();
        let scopes = Vec::from_iter(get_scopes(access).iter().cloned());
        let mut name = generate_random_id();
        if !scopes.is_empty() {
            URL_SAFE_NO_PAD.encode_string(serde_json::json!(scopes).to_string(), &mut name);
        }
        Self {
            name: name.into(),
            scopes,
            replica: replica.into(),
            request_id: URL_SAFE_NO_PAD.encode(request_id),
        }
    }

    pub(super) fn format_event_id(&self, number: u64) -> String {
        format!("{number}.{}.{}.{}", self.name, self.request_id, self.replica)
    }

    /// Parses an event id into its stream and its event number.
    pub(super) fn parse(event_id: &str) -> Option<(Self, u64)> {
        let [number, name, request_id, replica] = *event_id.splitn(4, '.').collect::<Vec<_>>()
        else {
            return None;
        };
        let (random_digits, encoded_scopes) = name.split_at_checked(RANDOM_NAME_LENGTH)?;
        let scopes = match encoded_scopes {
            "" => Vec::new(),
            _ => serde_json::from_slice(&URL_SAFE_NO_PAD.decode(encoded_scopes).ok()?).ok()?,
        };
        let stream = Self {
            name: name.into(),
            scopes,
            replica: replica.into(),
            request_id: request_id.into(),
        };
        let is_valid_name = random_digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        Some((stream, number.parse::<u32>().ok().filter(|_| is_valid_name)?.into()))
    }

    /// Encodes the error reply for a call whose result is lost because of `reason`.
    pub(super) fn encode_lost_call_error(&self, session: &ActiveSession, reason: &str) -> Vec<u8> {
        let error =
            RpcError::internal(format!("{reason} The call may have run in part or in full."));
        encode::encode_error(self.decode_request_id().as_ref(), &error, session.get_revision())
    }

    fn decode_request_id(&self) -> Option<RequestId> {
        RequestId::from_json(str::from_utf8(&URL_SAFE_NO_PAD.decode(&self.request_id).ok()?).ok()?)
    }
}

/// Stores and sends a call's messages until it ends, even if the client disconnects.
pub(crate) fn record_stream(
    session: Arc<ActiveSession>,
    request_id: Option<RequestId>,
    access: &Access,
    first_message: Option<ChannelMessage>,
    receiver: ChannelReceiver,
    sender: EventSender,
) -> impl Future<Output = ()> + Send + use<> {
    let stream = StreamId::new(session.sessions.server.backend().replica(), request_id, access);
    let signals = session.subscribe_to_signals();
    StreamRecorder { session, stream, signals, sender: Some(sender), next_number: 0 }
        .run(first_message, receiver)
}

struct StreamRecorder {
    session: Arc<ActiveSession>,
    stream: StreamId,
    signals: Receiver<Signal>,
    sender: Option<EventSender>,
    next_number: u64,
}

/// The output of `future`, or `None` if another connection takes over the stream first.
async fn run_until_takeover<T>(
    signals: &mut Receiver<Signal>,
    name: &str,
    future: impl Future<Output = T>,
) -> Option<T> {
    let takeover = async {
        wait_for_signal(signals, |signal| signal.get_takeover_connection(name).is_some()).await;
        None
    };
    race(takeover, async { Some(future.await) }).await
}

impl StreamRecorder {
    async fn run(mut self, mut first_message: Option<ChannelMessage>, receiver: ChannelReceiver) {
        let supports_polling = self.session.get_revision().has_stream_polling();
        if supports_polling {
            self.append_event(ChargedBytes::uncharged([]), false).await;
        }
        let last_message = loop {
            let message = match first_message.take() {
                Some(message) => Some(message),
                None => {
                    run_until_takeover(&mut self.signals, &self.stream.name, receiver.recv()).await
                }
            };
            match message {
                Some(ChannelMessage::ServerInitiated(json)) => self.append_event(json, false).await,
                Some(ChannelMessage::Reply { json, .. }) => break json,
                Some(ChannelMessage::Cancelled) => {
                    break ChargedBytes::uncharged(self.encode_cancellation());
                }
                Some(ChannelMessage::Disconnect) if !supports_polling => {}
                Some(ChannelMessage::Disconnect) | None => self.sender = None,
            }
        };
        self.append_event(last_message, true).await;
    }

    /// The last message of a cancelled call: an error if shutdown aborted it, and otherwise empty.
    fn encode_cancellation(&self) -> Vec<u8> {
        if self.session.sessions.is_aborted.load(Ordering::SeqCst) {
            self.stream
                .encode_lost_call_error(&self.session, "The server stopped during this call.")
        } else {
            Vec::new()
        }
    }

    /// Stores an event before it is sent, so that any id that the client has can be resumed from.
    async fn append_event(&mut self, message: ChargedBytes, is_last: bool) {
        let SessionManager { store, limits, .. } = &*self.session.sessions;
        let ChargedBytes { bytes, mut reservation } = message;
        let message = String::from_utf8(bytes).unwrap_or_default();
        let mut event = Event {
            stream: self.stream.name.to_string(),
            number: self.next_number,
            message,
            is_last,
        };
        self.next_number += 1;
        let mut append_result = store.append(&self.session.id, &event, limits).await;
        if let Some(sender) = self.sender.take().filter(|_| !is_last || !event.message.is_empty()) {
            let id = self.stream.format_event_id(event.number);
            if append_result.is_ok() {
                let bytes = std::mem::take(&mut event.message).into_bytes();
                sender.push(Some(&id), ChargedBytes { bytes, reservation: reservation.take() });
            } else {
                // The original is retained for another attempt to store it.
                sender.charge_and_push(Some(&id), event.message.clone().into_bytes());
            }
            let flush_result =
                run_until_takeover(&mut self.signals, &self.stream.name, sender.flush()).await;
            self.sender = Some(sender).filter(|_| flush_result == Some(true) && !is_last);
        }
        // A disconnected client can receive this event only from the store.
        let deadline = Instant::now() + limits.idle_timeout;
        while append_result.is_err() && self.sender.is_none() && Instant::now() < deadline {
            sleep(Duration::from_millis(500)).await;
            append_result = store.append(&self.session.id, &event, limits).await;
        }
        match append_result {
            Ok(()) if self.sender.is_some() => {}
            Ok(()) => {
                self.session.broadcast_signal(Signal::Appended(Arc::clone(&self.stream.name)))
            }
            Err(error) => tracing::warn!("an event could not be stored for resumption: {error}"),
        }
    }
}
