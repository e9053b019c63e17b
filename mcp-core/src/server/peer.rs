//! The state of one client's connection: its handshake, and the requests in flight both ways.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, OnceLock};

use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};

use super::in_flight::InFlightCalls;
use super::{Call, OutboundMessage, Server};
use crate::caller::Caller;
use crate::executor::{self, InRuntime};
use crate::identity::Access;
use crate::protocol::handshake::{get_declared_revision, parse_log_level};
use crate::protocol::{
    Handshake, Method, Request, RequestId, Response, Revision, RpcError, SessionChange,
    encode_subscription_cancelled,
};
use crate::util::{Latch, lock};

pub(crate) struct Peer {
    server: Server,
    /// `None` selects the shared runtime, which starts on first use.
    runtime: Option<Handle>,
    /// Set by a transport whose connection serves one session or one identity.
    pub caller: OnceLock<Caller>,
    state: Mutex<State>,
    closing: Latch,
    became_idle: Notify,
}

/// The raw JSON of a response's result, or its error.
type ResponseOutcome = Result<String, RpcError>;

#[derive(Default)]
struct State {
    handshake: Option<Arc<Handshake>>,
    calls: InFlightCalls,
    /// The server's requests that await a response.
    pending_requests: BTreeMap<RequestId, oneshot::Sender<ResponseOutcome>>,
}

impl Peer {
    pub(crate) fn new(server: Server, runtime: Option<Handle>) -> Self {
        Self {
            server,
            runtime,
            caller: OnceLock::new(),
            state: Mutex::default(),
            closing: Latch::default(),
            became_idle: Notify::new(),
        }
    }

    pub(crate) fn server(&self) -> &Server {
        &self.server
    }

    /// The caller of a request with `access`. A nested call has the caller of its parent.
    pub(crate) fn get_caller(&self, access: &Access) -> Caller {
        match (self.caller.get(), self.server.get_parent_call()) {
            (Some(caller), _) => caller.clone(),
            (None, Some(parent)) if parent.source().access.caller_id() == access.caller_id() => {
                parent.peer().get_caller(&parent.source().access)
            }
            _ => access.into(),
        }
    }

    pub(crate) fn runtime(&self) -> &Handle {
        self.runtime.as_ref().unwrap_or_else(|| executor::get_shared_runtime())
    }

    /// Wraps `future` so that it can use tokio inside a job.
    pub(crate) fn in_runtime<F>(&self, future: F) -> InRuntime<F> {
        InRuntime { runtime: self.runtime().clone(), future }
    }

    /// This connection's runtime. Without `may_start`, `None` in place of the shared one.
    pub(crate) fn get_runtime_handle(&self, may_start: bool) -> Option<&Handle> {
        if may_start { Some(self.runtime()) } else { self.runtime.as_ref() }
    }

    pub(crate) fn handshake(&self) -> Option<Arc<Handshake>> {
        lock(&self.state).handshake.clone()
    }

    pub(crate) fn set_handshake(&self, handshake: Arc<Handshake>) {
        lock(&self.state).handshake = Some(handshake);
    }

    pub(crate) fn change_session(&self, change: &SessionChange) -> Result<(), RpcError> {
        change_session(&mut lock(&self.state).handshake, change)
    }

    /// The revision of a notification, which is not listed as in flight.
    pub(crate) fn resolve_revision(&self, notification: &Request) -> Result<Revision, RpcError> {
        resolve_revision(&mut lock(&self.state).handshake, Method::CUSTOM, notification)
    }

    /// Resolves a request's revision, and lists the call that `create_call` makes as in flight.
    pub(crate) fn register_call<T>(
        &self,
        id: &RequestId,
        method: Method,
        request: Request,
        create_call: impl FnOnce(Request, Revision) -> (Arc<Call>, T),
    ) -> Result<(Arc<Call>, T), RpcError> {
        let mut state = lock(&self.state);
        let State { calls, handshake, .. } = &mut *state;
        if calls.get(id).is_some() {
            return Err(RpcError::invalid_request("A request with this id is still running."));
        }
        let revision = resolve_revision(handshake, method, &request)?;
        let (call, guard) = create_call(request, revision);
        calls.insert(Arc::clone(&call));
        Ok((call, guard))
    }

    /// Frees a request's id and sends its last message, in one step: a client may reuse the id as
    /// soon as it has the reply, and the connection is not drained until the reply is queued.
    pub(super) fn finish(&self, call: &Call, last_message: OutboundMessage) {
        let mut state = lock(&self.state);
        state.calls.remove(call);
        let ends_subscription = call.method() == Method::Listen
            && matches!(last_message, OutboundMessage::Reply { error: None, .. });
        call.source().sink.send(last_message);
        if ends_subscription {
            call.source()
                .sink
                .send(OutboundMessage::ServerInitiated(encode_subscription_cancelled(call.id())));
        }
        if state.calls.is_empty() && self.closing.is_set() {
            self.became_idle.notify_waiters();
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        lock(&self.state).calls.is_empty()
    }

    /// Ends the subscriptions, fails the server's pending requests, and waits for the other calls.
    pub(crate) async fn drain(&self) {
        self.closing.set();
        lock(&self.state).pending_requests.clear();
        loop {
            let mut became_idle = pin!(self.became_idle.notified());
            became_idle.as_mut().enable();
            if self.is_idle() {
                return;
            }
            became_idle.await;
        }
    }

    pub(crate) async fn wait_for_closing(&self) {
        self.closing.wait().await;
    }

    pub(crate) fn cancel_all(&self) {
        let calls: Vec<_> = lock(&self.state).calls.iter().cloned().collect();
        for call in calls {
            call.cancel();
        }
    }

    pub(crate) fn cancel(&self, id: &RequestId) {
        let call = lock(&self.state).calls.get(id).cloned();
        if let Some(call) = call {
            call.cancel();
        }
    }

    pub(crate) fn register_request(&self, id: RequestId) -> oneshot::Receiver<ResponseOutcome> {
        let (sender, receiver) = oneshot::channel();
        let mut state = lock(&self.state);
        if !self.closing.is_set() {
            state.pending_requests.insert(id, sender);
        }
        receiver
    }

    pub(crate) fn unregister_request(&self, id: &RequestId) {
        lock(&self.state).pending_requests.remove(id);
    }

    pub(crate) fn is_expecting(&self, response: &Response) -> bool {
        response.id.as_ref().is_some_and(|id| lock(&self.state).pending_requests.contains_key(id))
    }

    pub(crate) fn deliver_response(&self, response: &Response) {
        let Some(id) = &response.id else { return };
        let sender = lock(&self.state).pending_requests.remove(id);
        if let Some(sender) = sender {
            let outcome = response
                .estimate_memory(self.server.limits().message_values)
                .and_then(|_| response.result().map(String::from).map_err(RpcError::clone));
            // The handler may have stopped waiting.
            let _ = sender.send(outcome);
        }
    }
}

/// The revision that `request` is served under. `initialize` and `logging/setLevel` take
/// effect here, in the order of arrival, so that they hold for a request right behind them.
fn resolve_revision(
    handshake: &mut Option<Arc<Handshake>>,
    method: Method,
    request: &Request,
) -> Result<Revision, RpcError> {
    let negotiated = handshake.as_ref().map(|handshake| handshake.revision);
    let revision =
        get_declared_revision(request)?.or(negotiated).unwrap_or(Revision::LATEST_HANDSHAKE);
    match method {
        _ if !revision.has_method(request.method()) => {
            Err(RpcError::method_not_found(request.method()))
        }
        Method::InitializeOrDiscover if !revision.is_stateless() => {
            Ok(handshake.insert(Handshake::from_initialize(request)?.into()).revision)
        }
        Method::SetLevel => {
            change_session(handshake, &SessionChange::LogLevel(parse_log_level(request)?))
                .map(|()| revision)
        }
        _ => Ok(revision),
    }
}

fn change_session(
    handshake: &mut Option<Arc<Handshake>>,
    change: &SessionChange,
) -> Result<(), RpcError> {
    let create_default = || Arc::new(Handshake::new(Revision::LATEST_HANDSHAKE));
    Arc::make_mut(handshake.get_or_insert_with(create_default)).apply(change)
}
