//! One request and its response, with the timeout and cancellation on drop.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mcp_fn_core::json;
use mcp_fn_core::protocol::lenient::{self, Fields, Lenient};
use mcp_fn_core::protocol::{LogLevel, RequestId, Response, encode, meta_key};
use mcp_fn_core::util::{lock, race};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout};

use super::Session;
use super::telemetry::add_trace_context;
use super::transport::OutboundEnvelope;
use crate::builder::Listener;
use crate::error::Error;
use crate::notification::Progress;
use crate::raw::RawHandler;

#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub method: &'a str,
    /// The name or id of the target tool, prompt, resource or task.
    pub name: Option<&'a str>,
    /// The JSON text of an object, without `_meta`.
    pub params: &'a str,
    /// The JSON text of the caller's own entries in `_meta`.
    pub meta: Option<&'a str>,
    pub timeout: Duration,
    pub progress: Option<&'a Listener<Progress>>,
    pub raw: Option<&'a RawOptions<'a>>,
}

/// The settings of a [`RawRequest`](crate::RawRequest) that replace the client's.
#[derive(Default)]
pub(crate) struct RawOptions<'a> {
    pub capabilities: Option<&'a str>,
    pub log_level: Option<LogLevel>,
    pub wants_progress: bool,
    pub handler: Option<&'a Arc<dyn RawHandler>>,
}

impl<'a> Call<'a> {
    pub(crate) fn new(method: &'a str, params: &'a str, timeout: Duration) -> Self {
        Self { method, name: None, params, meta: None, timeout, progress: None, raw: None }
    }

    pub(crate) fn get_raw_handler(&self) -> Option<&'a Arc<dyn RawHandler>> {
        self.raw?.handler
    }
}

/// The result of a request.
pub(crate) enum Reply {
    /// A response that is not an error.
    Response(Response),
    /// The JSON text of a completed task's result.
    TaskResult(String),
    /// The JSON text of the result that created a task, which a raw request does not poll.
    TaskHandle(String),
}

impl Reply {
    /// JSON text that starts with the result, and may continue past its end.
    pub(crate) fn text(&self) -> &str {
        match self {
            Self::Response(response) => response.get_result_untrimmed().unwrap_or_default(),
            Self::TaskResult(text) | Self::TaskHandle(text) => text,
        }
    }

    pub(crate) fn count_values(&self) -> usize {
        match self {
            Self::Response(response) => response.count_values(),
            Self::TaskResult(text) | Self::TaskHandle(text) => json::count_values(text),
        }
    }

    /// Deserializes the result as a wire type, skipping its invalid parts.
    pub(crate) fn parse_result<T: Lenient + DeserializeOwned>(&self) -> Result<T, Error> {
        lenient::parse_first(self.text()).map_err(Error::from_deserialization_error)
    }

    pub(crate) fn read_fields(&self) -> Result<Fields<'_>, Error> {
        Fields::parse(self.text()).ok_or_else(|| {
            let result = json::truncate_for_error(json::slice_first_value(self.text()));
            Error::Unexpected(format!("the result is not an object: {result}"))
        })
    }
}

/// Guard that cancels a request if it is dropped before the response arrives.
struct CancelRequestGuard<'a> {
    session: &'a Arc<Session>,
    id: u64,
    method: &'a str,
}

impl Drop for CancelRequestGuard<'_> {
    fn drop(&mut self) {
        let Self { session, id, method } = *self;
        if !lock(&session.inbox).remove_request(id)
            || matches!(method, "initialize" | "server/discover")
        {
            return;
        }
        if !(session.revision().is_stateless() && session.transport.has_request_streams()) {
            let method = "notifications/cancelled";
            let json =
                encode::encode_request(None, method, |params| params.write_value("requestId", &id));
            session.send_in_background(OutboundEnvelope { json, id: None, method, name: None });
        }
    }
}

impl Session {
    /// Encodes `call` as a request, or as a notification if `id` is `None`.
    pub(crate) fn encode_call<'a>(&self, id: Option<u64>, call: Call<'a>) -> OutboundEnvelope<'a> {
        let Call { method, name, .. } = call;
        let is_stateless = self.revision().is_stateless();
        let wants_progress = call.raw.map_or(call.progress.is_some(), |raw| raw.wants_progress);
        let progress_token = id.filter(|_| wants_progress);
        let caller_meta = add_trace_context(call.meta);
        let wire_id = id.map(|id| RequestId::Number(id.into()));
        let json = encode::encode_request(wire_id.as_ref(), method, |params| {
            params.merge_members(call.params);
            if is_stateless || progress_token.is_some() || caller_meta.is_some() {
                params.write_object("_meta", |meta| {
                    if is_stateless {
                        self.write_stateless_meta(meta, call.raw);
                    }
                    if let Some(entries) = &caller_meta {
                        meta.merge_members(entries);
                    }
                    meta.write_optional(meta_key::PROGRESS_TOKEN, progress_token.as_ref());
                });
            }
        });
        OutboundEnvelope { json, id, method, name }
    }

    fn write_stateless_meta(&self, meta: &mut json::Object, raw: Option<&RawOptions>) {
        meta.merge_members(&self.meta);
        let capabilities = raw.and_then(|raw| raw.capabilities).unwrap_or(&self.capabilities);
        meta.write_raw(meta_key::CAPABILITIES, capabilities);
        let log_level = raw.map_or(self.settings.log_level, |raw| raw.log_level);
        meta.write_optional(meta_key::LOG_LEVEL, log_level.as_ref());
    }

    /// Sends a request, and resends it in a new session if the server has lost the current one.
    /// That is safe because the server rejects the request before running it.
    pub(crate) async fn send_request(self: &Arc<Self>, call: Call<'_>) -> Result<Reply, Error> {
        let renewal_count = self.renewal_count.load(Ordering::Acquire);
        if !self.is_renewing.load(Ordering::Acquire) {
            match self.send_once(self.allocate_id(), call).await {
                Err(Error::SessionLost) => {}
                outcome => return outcome,
            }
        }
        Box::pin(self.renew_session(renewal_count)).await?;
        self.send_once(self.allocate_id(), call).await
    }

    /// Sends a request once, and waits for its response.
    pub(crate) async fn send_once(
        self: &Arc<Self>,
        id: u64,
        call: Call<'_>,
    ) -> Result<Reply, Error> {
        self.observe_operation(Some(id), &call, pin!(self.exchange_messages(id, call))).await
    }

    async fn exchange_messages(self: &Arc<Self>, id: u64, call: Call<'_>) -> Result<Reply, Error> {
        let receiver = lock(&self.inbox).register_request(id, &call)?;
        let _cancel_guard = CancelRequestGuard { session: self, id, method: call.method };
        let delivery = self.transport.send(self, self.encode_call(Some(id), call));
        let delivery_failure = async {
            if let Some(delivery) = delivery
                && let Err(error) = delivery.await
            {
                if matches!(error, Error::Interrupted(_)) {
                    // The request may still be running, so the guard must cancel it.
                    return Err(error);
                }
                self.resolve_request(id, Err(error));
            }
            pending().await
        };
        let mut outcome =
            pin!(race(delivery_failure, async { receiver.await.unwrap_or(Err(Error::Closed)) }));
        let mut remaining_timeout = call.timeout;
        let response = loop {
            if let Ok(outcome) = timeout(remaining_timeout, &mut outcome).await {
                break outcome?;
            }
            let idle_time =
                lock(&self.inbox).get_last_activity(id).map(|active_at| Instant::now() - active_at);
            let remaining = idle_time.and_then(|idle_time| call.timeout.checked_sub(idle_time));
            remaining_timeout = remaining.ok_or(Error::Timeout(call.timeout))?;
        };
        match response.get_result_untrimmed() {
            Ok(_) => Ok(Reply::Response(response)),
            Err(error) => Err(Error::Rpc(error.clone())),
        }
    }

    /// Sends a notification, and waits until the transport has accepted it.
    pub(crate) async fn send_notification(self: &Arc<Self>, call: Call<'_>) -> Result<(), Error> {
        self.observe_operation(None, &call, pin!(self.deliver_notification(call))).await
    }

    async fn deliver_notification(self: &Arc<Self>, call: Call<'_>) -> Result<(), Error> {
        if self.has_ended() {
            return Err(lock(&self.inbox).get_close_reason());
        }
        let Some(delivery) = self.transport.send(self, self.encode_call(None, call)) else {
            return Ok(());
        };
        timeout(call.timeout, delivery).await.unwrap_or(Err(Error::Timeout(call.timeout)))
    }
}
