//! One request, from its admission to its last message.

mod accessors;
mod cancellation;
mod progress;
mod shared_handler;
mod state;
mod suspension;
mod task;
mod wait;

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use cancellation::CancellationSignal;
use progress::Progress;
pub(crate) use shared_handler::{RoundId, SharedHandler};
pub(crate) use state::{CallGuard, WorkGuard};
use state::{CallState, HasCallState};
pub(crate) use suspension::{SuspendedHandler, Waiter};
pub(crate) use task::RunningTask;
use tokio::sync::oneshot;
use tracing::{Instrument, Span};

use super::handler::{Context, States, mask_error};
use super::registry::Entry;
use super::{Backpressure, OutboundMessage, Outcome, Peer, Reply, RequestSource, Server, span};
use crate::protocol::{JsonObject, Method, Request, RequestId, Revision, RpcError, encode};
use crate::state::{Admission, Admitted, ConcurrencyLimiter, InputRequestTable, RequestClass};
use crate::util::{Latch, catch_panic, lock};

/// A parsed request and its source.
pub(crate) struct CallRequest {
    pub id: RequestId,
    pub method: Method,
    pub request: Request,
    pub revision: Revision,
    pub source: RequestSource,
}

pub(crate) struct Call {
    peer: Arc<Peer>,
    id: RequestId,
    request: Request,
    /// Replaces `request`, once a redirecting tool has resolved it.
    redirected_request: OnceLock<Box<Request>>,
    method: Method,
    revision: Revision,
    source: RequestSource,
    /// The bytes that the request is charged for.
    memory_estimate: usize,
    cancellation: CancellationSignal,
    input_requests: OnceLock<Box<InputRequestTable>>,
    /// The item that the request is for, once it is authorized.
    entry: OnceLock<Arc<Entry>>,
    /// The capabilities in a stateless request, parsed on first use.
    capabilities: OnceLock<JsonObject>,
    class: RequestClass,
    was_queued: bool,
    state: CallState<Outcome>,
    /// Drops the future that serves the call, middleware included.
    abort: Latch,
    is_task: AtomicBool,
    is_caller_specific: AtomicBool,
    has_blocked_handler: AtomicBool,
    progress: OnceLock<Box<Mutex<Progress>>>,
    delegated_server: OnceLock<Server>,
    extensions: Mutex<Extensions>,
    span_slot: span::SpanSlot,
}

#[derive(Default)]
struct Extensions {
    /// The retry that carries this call's messages, once the call has been resumed.
    current_round: Option<Arc<Call>>,
    /// The values that middleware has inserted.
    values: States,
}

impl HasCallState for Call {
    type Outcome = Outcome;

    fn get_state(&self) -> &CallState<Outcome> {
        &self.state
    }

    fn send_dropped_error(&self) {
        let error = RpcError::internal("The call ended with no result. It may have run.");
        self.peer.finish(self, self.encode_error(&error));
    }
}

impl Call {
    /// The call, and the guard to pass to [`run`](Self::run).
    pub(crate) fn new(
        peer: Arc<Peer>,
        request: CallRequest,
        admission: Admission,
    ) -> (Arc<Self>, CallGuard<Arc<Self>>) {
        let CallRequest { id, method, request, revision, source } = request;
        let call = Arc::new(Self {
            peer,
            id,
            request,
            redirected_request: OnceLock::new(),
            method,
            revision,
            source,
            memory_estimate: admission.memory_estimate,
            cancellation: CancellationSignal::default(),
            input_requests: OnceLock::new(),
            entry: OnceLock::new(),
            capabilities: OnceLock::new(),
            class: admission.class,
            was_queued: matches!(admission.admitted, Admitted::Queued(_)),
            state: CallState::new(admission.admitted, admission.memory),
            abort: Latch::default(),
            is_task: AtomicBool::new(false),
            is_caller_specific: AtomicBool::new(false),
            has_blocked_handler: AtomicBool::new(false),
            progress: OnceLock::new(),
            delegated_server: OnceLock::new(),
            extensions: Mutex::default(),
            span_slot: span::SpanSlot::default(),
        });
        let guard = CallGuard::new(Arc::clone(&call));
        (call, guard)
    }

    /// Waits for a permit, runs `dispatch`, and delivers its outcome.
    pub(crate) async fn run<'a, F: Future<Output = Outcome>>(
        ctx: &'a Context,
        guard: CallGuard<Arc<Self>>,
        span: Span,
        dispatch: impl FnOnce(&'a Context) -> F,
    ) {
        let call = ctx.call();
        let outcome = {
            let work = pin!(async {
                if call.was_queued {
                    call.state.start(Box::pin(call.wait_for_permit()).await?);
                }
                let outcome = catch_panic(pin!(dispatch(ctx))).await;
                outcome.unwrap_or_else(|panic| {
                    Err(RpcError::internal(mask_error(ctx.method(), &panic)))
                })
            });
            // Pinned first, so that only a pointer to it is moved.
            let work = pin!(work.instrument(span));
            call.cancellation.run_until(&call.abort, work).await
        };
        let Some(outcome) = outcome else { return span::close_cancelled_span(call) };
        if let Some(message) = call.route_outcome(outcome) {
            guard.finish(|| call.peer.finish(call, message));
        }
    }

    /// Delivers `outcome` while the call's own future is blocked. Its later outcome is discarded.
    pub(crate) fn complete_early(&self, outcome: Outcome) {
        if let Some(message) = self.route_outcome(outcome) {
            self.state.close(|| self.peer.finish(self, message));
        }
    }

    /// Sends the outcome of a task to its runner. For any other call, returns the reply to send.
    fn route_outcome(&self, outcome: Outcome) -> Option<OutboundMessage> {
        self.flush_progress();
        let is_error = outcome.as_ref().is_ok_and(Reply::is_error);
        if self.is_task() {
            span::close_span(self, outcome.as_ref().map(|_| is_error));
            // The runner is gone if the task was cancelled.
            let _ = self.state.take_task_sender()?.send(outcome);
            return None;
        }
        let encoded = outcome.and_then(|reply| reply.encode_response(self));
        span::close_span(self, encoded.as_ref().map(|_| is_error));
        Some(match encoded {
            Ok(json) => OutboundMessage::Reply { json, error: None },
            Err(error) => self.encode_error(&error),
        })
    }

    fn encode_error(&self, error: &RpcError) -> OutboundMessage {
        let json = encode::encode_error(Some(&self.id), error, self.revision);
        OutboundMessage::Reply { json, error: Some(error.code()) }
    }

    /// Replies with a task's `handle`, after which the outcome goes to the returned receiver. `None`
    /// if the call has been cancelled or has timed out.
    pub(crate) fn detach_as_task(&self, handle: &Reply) -> Option<oneshot::Receiver<Outcome>> {
        let (sender, receiver) = oneshot::channel();
        let json = encode::encode_response(&self.id, |result| handle.write(result, self));
        let send_handle = || {
            self.is_task.store(true, Ordering::SeqCst);
            self.peer.finish(self, OutboundMessage::Reply { json, error: None });
        };
        self.state.detach(sender, send_handle).then_some(receiver)
    }

    /// Ends the request with no reply, on the client's cancellation.
    pub(crate) fn cancel(&self) {
        // Closed first, so that no message is sent after the handler observes the cancellation.
        if self.state.close(|| self.peer.finish(self, OutboundMessage::Cancelled)) {
            span::close_cancelled_span(self);
            self.abort();
        }
    }

    /// Drops the call's future. A synchronous handler sees `is_cancelled`.
    pub(crate) fn abort(&self) {
        self.abort.set();
        self.cancellation.raise();
    }

    /// Releases the permit of a retry, which only waits for a handler that takes its own.
    pub(crate) fn yield_permit(&self) {
        self.state.yield_permit();
    }

    /// Sends a message that belongs to the call. False if its reply has been sent.
    pub(crate) fn send(&self, json: Vec<u8>) -> bool {
        self.state.send_if_open(|| self.source.sink.send(OutboundMessage::ServerInitiated(json)))
    }

    /// Sends a notification, unless the client's output is congested.
    pub(crate) fn send_unless_congested(&self, json: Vec<u8>) {
        if self.source.sink.congestion().is_none() {
            self.send(json);
        }
    }

    /// The server, with its own authority. A handler gets [`Self::get_delegated_server`].
    pub(crate) fn server(&self) -> &Server {
        self.peer.server()
    }

    /// The server, with the authority of this call's caller.
    pub(crate) fn get_delegated_server(self: &Arc<Self>) -> &Server {
        self.delegated_server.get_or_init(|| self.server().delegate_to(self))
    }

    pub(crate) fn get_limiter(&self) -> &ConcurrencyLimiter {
        self.server().limiters().get(self.class)
    }

    /// The key of the caller, who owns its suspended calls and tasks. Empty with no token.
    pub(crate) fn get_owner_key(&self) -> String {
        self.source.access.identity().map(|identity| identity.key()).unwrap_or_default()
    }

    pub(crate) fn is_task(&self) -> bool {
        self.is_task.load(Ordering::SeqCst)
    }

    /// Whether the outcome has been delivered, or the call was cancelled.
    pub(crate) fn is_closed(&self) -> bool {
        self.state.is_closed()
    }

    /// The latest instant at which the call was waiting for the client.
    pub(crate) fn get_last_wait(&self) -> Option<Instant> {
        self.state.get_last_wait()
    }

    /// Records that application code has read the caller's identity, so that no shared cache may
    /// store the result.
    pub(crate) fn mark_caller_specific(&self) {
        self.is_caller_specific.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_caller_specific(&self) -> bool {
        self.is_caller_specific.load(Ordering::Relaxed)
    }

    /// Records that this retry's handler is blocked in the poll of an earlier round, where a
    /// timeout cannot drop it.
    pub(crate) fn mark_handler_blocked(&self) {
        self.has_blocked_handler.store(true, Ordering::Relaxed);
    }

    pub(crate) fn has_blocked_handler(&self) -> bool {
        self.has_blocked_handler.load(Ordering::Relaxed)
    }

    /// The backpressure that applies to this request's work.
    pub(crate) fn get_backpressure(&self) -> Option<&Backpressure> {
        match self.method {
            Method::Invoke(_) => self.entry.get().map(|entry| &entry.backpressure),
            Method::List(_) => Some(&self.server().shared.list_backpressure),
            Method::Task => Some(&self.server().shared.task_backpressure),
            _ => None,
        }
    }

    /// Whether its input requests are sent as results, and their responses arrive as retries.
    pub(crate) fn has_rounds(&self) -> bool {
        self.revision.is_stateless() && self.method != Method::CUSTOM
    }

    /// Whether it claims to be a later round of an earlier request.
    pub(crate) fn is_retry(&self) -> bool {
        self.has_rounds() && self.request.request_state().is_some()
    }

    /// The request that carries this call's messages now.
    pub(crate) fn get_current_round(self: &Arc<Self>) -> Arc<Self> {
        lock(&self.extensions).current_round.clone().unwrap_or_else(|| Arc::clone(self))
    }

    pub(crate) fn set_current_round(&self, round: &Arc<Self>) {
        lock(&self.extensions).current_round = Some(Arc::clone(round));
    }

    pub(crate) fn with_values<T>(&self, access: impl FnOnce(&mut States) -> T) -> T {
        access(&mut lock(&self.extensions).values)
    }
}
