//! Routes each message from the server to its pending request, handler or subscriber.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use mcp_fn_core::json;
use mcp_fn_core::protocol::{Incoming, Request, RequestId, Response, meta_key};
use mcp_fn_core::util::lock;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::Session;
use super::exchange::Call;
use crate::builder::Listener;
use crate::error::Error;
use crate::notification::{Change, Notification, Progress};
use crate::raw::RawHandler;

pub(crate) type RequestOutcome = Result<Response, Error>;

#[derive(Default)]
pub(crate) struct Inbox {
    pending_requests: HashMap<u64, PendingRequest>,
    handler_tasks: HashMap<RequestId, AbortHandle>,
    last_handled_at: Option<Instant>,
    close_reason: Option<Error>,
}

struct PendingRequest {
    response_sender: oneshot::Sender<RequestOutcome>,
    progress: Option<Listener<Progress>>,
    raw_handler: Option<Arc<dyn RawHandler>>,
    last_progress_at: Option<Instant>,
    is_timeout_suspended: bool,
    is_discovery: bool,
}

impl Inbox {
    pub(crate) fn register_request(
        &mut self,
        id: u64,
        call: &Call,
    ) -> Result<oneshot::Receiver<RequestOutcome>, Error> {
        if let Some(reason) = &self.close_reason {
            return Err(reason.clone());
        }
        let (response_sender, receiver) = oneshot::channel();
        let pending_request = PendingRequest {
            response_sender,
            progress: call.progress.cloned(),
            raw_handler: call.get_raw_handler().cloned(),
            last_progress_at: None,
            is_timeout_suspended: false,
            is_discovery: call.method == "server/discover",
        };
        self.pending_requests.insert(id, pending_request);
        Ok(receiver)
    }

    #[cfg(feature = "http")]
    pub(crate) fn is_pending(&self, id: u64) -> bool {
        self.pending_requests.contains_key(&id)
    }

    #[cfg(feature = "child")]
    pub(crate) fn count_pending(&self) -> usize {
        self.pending_requests.len()
    }

    /// Returns whether the request was still pending.
    pub(crate) fn remove_request(&mut self, id: u64) -> bool {
        self.pending_requests.remove(&id).is_some()
    }

    /// The time from which the request's timeout runs. The protocol does not associate a server's
    /// request with one of ours, so handling it resets the timeout of every pending request.
    pub(crate) fn get_last_activity(&self, id: u64) -> Option<Instant> {
        let pending_request = self.pending_requests.get(&id)?;
        if pending_request.is_timeout_suspended || !self.handler_tasks.is_empty() {
            return Some(Instant::now());
        }
        self.last_handled_at.max(pending_request.last_progress_at)
    }

    /// Suspends the request's timeout while it waits for an access token, or restarts it.
    #[cfg(feature = "oauth")]
    pub(crate) fn set_timeout_suspended(&mut self, id: u64, is_suspended: bool) {
        if let Some(pending_request) = self.pending_requests.get_mut(&id) {
            pending_request.is_timeout_suspended = is_suspended;
            pending_request.last_progress_at = Some(Instant::now());
        }
    }

    pub(crate) fn has_handler_task(&self, id: &RequestId) -> bool {
        self.handler_tasks.contains_key(id)
    }

    /// Registers the task that handles the server's request `id`.
    pub(crate) fn insert_handler_task(&mut self, id: RequestId, task: AbortHandle) {
        self.handler_tasks.insert(id, task);
    }

    pub(crate) fn remove_handler_task(&mut self, id: &RequestId) {
        self.handler_tasks.remove(id);
        self.last_handled_at = Some(Instant::now());
    }

    /// Infers the pending request for a `response` whose id is not one of this client's.
    ///
    /// Some servers respond to notifications with an error, so a well-formed error is attributed
    /// only to `server/discover`, which no notification precedes.
    fn infer_request(&self, response: &Response) -> Option<u64> {
        let (&id, pending_request) =
            self.pending_requests.iter().next().filter(|_| self.pending_requests.len() == 1)?;
        (response.is_unreadable() || pending_request.is_discovery).then_some(id)
    }

    pub(crate) fn close(&mut self, reason: Error) {
        let reason = self.close_reason.get_or_insert(reason);
        for (_, pending_request) in self.pending_requests.drain() {
            let _ = pending_request.response_sender.send(Err(reason.clone()));
        }
    }

    pub(crate) fn get_close_reason(&self) -> Error {
        self.close_reason.clone().unwrap_or(Error::Closed)
    }
}

/// Parses the id of a request that this client sent. Those ids start at 1.
fn parse_client_request_id(id: &RequestId) -> Option<u64> {
    let number = match id {
        RequestId::Number(number) => u64::try_from(*number).ok(),
        RequestId::Text(text) => text.parse().ok(),
    };
    number.filter(|&number| number > 0)
}

fn find_id_param(message: &Request, key: &str) -> Option<RequestId> {
    RequestId::from_json(json::find_member(message.get_params_untrimmed(), key)?)
}

impl Session {
    /// Handles a message from the server. `request_id` is that of the request whose HTTP response
    /// carried it.
    pub(crate) fn receive_message(
        self: &Arc<Self>,
        mut message: Incoming,
        request_id: Option<u64>,
    ) {
        message.replace_lone_surrogates();
        match message {
            Incoming::Response(response) => self.receive_response(response, request_id),
            Incoming::Request(id, request) => self.handle_request(id, request, request_id),
            Incoming::Notification(message) => self.receive_notification(&message, request_id),
            Incoming::Batch(messages) => {
                for message in messages {
                    self.receive_message(message, request_id);
                }
            }
            Incoming::Malformed(malformed) => {
                tracing::warn!("malformed message from the server: {}", malformed.error)
            }
            Incoming::Ignored => {}
        }
    }

    fn receive_response(&self, response: Response, request_id: Option<u64>) {
        let id = match response.id.as_ref().and_then(parse_client_request_id) {
            None if response.is_error() && self.transport.has_request_streams() => request_id,
            None if response.is_error() => lock(&self.inbox).infer_request(&response),
            id => id,
        };
        let Some(id) = id else {
            // The response may hold a result, which must not reach the log.
            let byte_count = response.text().len();
            return tracing::warn!(byte_count, "received a response with no matching request");
        };
        let max_values = self.settings.message_values;
        let outcome = if response.is_unreadable() {
            Err(Error::from_invalid_response())
        } else if response.estimate_memory(max_values).is_err() {
            Err(Error::Unexpected(format!(
                "the server's reply holds {} JSON values, which exceeds `message_values` = \
                 {max_values}; the request may have run",
                response.count_values()
            )))
        } else {
            Ok(response)
        };
        self.resolve_request(id, outcome);
    }

    /// Resolves the request `id` with `outcome`, if it is still pending.
    pub(crate) fn resolve_request(&self, id: u64, outcome: RequestOutcome) {
        let pending_request = lock(&self.inbox).pending_requests.remove(&id);
        if let Some(pending_request) = pending_request {
            // The caller may have dropped the request since.
            let _ = pending_request.response_sender.send(outcome);
        }
    }

    fn receive_notification(&self, message: &Request, request_id: Option<u64>) {
        if let Err(error) = message.estimate_memory(self.settings.message_values) {
            return tracing::warn!("dropped a notification from the server: {error}");
        }
        let subscription_id =
            message.meta(meta_key::SUBSCRIPTION_ID).and_then(RequestId::from_json);
        let subscription_id = subscription_id.as_ref().and_then(parse_client_request_id);
        match message.method() {
            "notifications/subscriptions/acknowledged" => {
                return self.subscribers.handle_acknowledgement(subscription_id, message);
            }
            "notifications/cancelled" => {
                return self.handle_cancellation(find_id_param(message, "requestId"));
            }
            _ => {}
        }
        let is_progress = message.method() == "notifications/progress";
        let request_id = if is_progress { self.record_progress(message) } else { request_id };
        let raw_handler = self.find_raw_handler(request_id);
        if let Some(handler) = &raw_handler {
            let params = json::slice_first_value(message.get_params_untrimmed());
            let notify = || handler.handle_notification(message.method(), params);
            let _ = catch_unwind(AssertUnwindSafe(notify));
        }
        let is_handled = raw_handler.is_some() && self.settings.listeners.is_empty();
        if is_handled && !Change::is_method(message.method()) {
            return;
        }
        let Some(notification) = Notification::from_message(message) else { return };
        self.notify_listeners(&notification);
        match notification {
            Notification::Change(change) => {
                self.subscribers.publish_change(subscription_id, &change)
            }
            Notification::Progress(progress) => {
                let listener = request_id
                    .and_then(|id| lock(&self.inbox).pending_requests.get(&id)?.progress.clone());
                if let Some(listener) = listener {
                    invoke_listener(&listener, progress);
                }
            }
            _ => {}
        }
    }

    /// Restarts the timeout of the request that the progress `message` names, and returns its id.
    fn record_progress(&self, message: &Request) -> Option<u64> {
        let id = parse_client_request_id(&find_id_param(message, meta_key::PROGRESS_TOKEN)?)?;
        lock(&self.inbox).pending_requests.get_mut(&id)?.last_progress_at = Some(Instant::now());
        Some(id)
    }

    /// The raw handler of the request `request_id`, or else the client's.
    pub(super) fn find_raw_handler(&self, request_id: Option<u64>) -> Option<Arc<dyn RawHandler>> {
        let Some(id) = request_id else { return self.settings.raw_handler.clone() };
        let inbox = lock(&self.inbox);
        // A late message of a finished request must not be mistaken for an unattributed one.
        let pending_request = inbox.pending_requests.get(&id)?;
        pending_request.raw_handler.clone().or_else(|| self.settings.raw_handler.clone())
    }

    pub(crate) fn notify_listeners(&self, notification: &Notification) {
        for listener in &self.settings.listeners {
            invoke_listener(listener, notification.clone());
        }
    }

    /// Handles `notifications/cancelled`, which names the server's own request, or on the stateless
    /// revision one of this client's.
    fn handle_cancellation(&self, id: Option<RequestId>) {
        let Some(id) = id else { return };
        if self.revision().is_stateless() {
            if let Some(id) = parse_client_request_id(&id) {
                self.resolve_request(id, Err(Error::Cancelled));
            }
        } else if let Some(handler_task) = lock(&self.inbox).handler_tasks.remove(&id) {
            handler_task.abort();
        }
    }
}

/// Catches a listener's panic, which would otherwise stop the read loop that every request depends
/// on.
pub(crate) fn invoke_listener<T>(listener: &Listener<T>, event: T) {
    let _ = catch_unwind(AssertUnwindSafe(|| listener(event)));
}
