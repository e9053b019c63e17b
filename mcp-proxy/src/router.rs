//! Attributes the messages that the upstream's protocol does not tie to a request.
//!
//! On stdio and on a session's notification stream, an input request or a log message does not say
//! which request caused it. It is passed on only if every possible cause has the same recipient.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use mcp_fn_client::{RawHandler, RawInputRequest, RawResponseFuture};
use mcp_fn_core::WeakMountHandle;
use mcp_fn_core::protocol::RpcError;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use crate::owner::{Owner, is_single_client};
use crate::relay::{NotificationKind, ROOTS_METHOD, Relay, classify_notification, reject};
use crate::sync::lock;

/// How long a cancelled request still counts as a possible cause. The upstream does not confirm a
/// cancellation.
const CANCELLATION_GRACE_PERIOD: Duration = Duration::from_secs(10);

pub(crate) struct Router {
    /// Unset until the connection is assigned.
    pub owner: OnceLock<Owner>,
    /// Whether the upstream may have outdated roots.
    pub has_stale_roots: AtomicBool,
    upstream_name: String,
    mount: WeakMountHandle,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The requests in flight, oldest first.
    calls: Vec<Candidate>,
    last_cancelled_at: Option<Instant>,
    /// A request for roots that arrived between calls, and waits for the next one.
    deferred_roots: Option<(RawInputRequest, oneshot::Sender<RawResponseFuture>)>,
}

struct Candidate {
    relay: Arc<Relay>,
    may_log: bool,
}

enum Attribution<'a> {
    /// The only possible cause.
    Exact(&'a Relay),
    /// One of several possible causes, which all belong to one session.
    SameSession(&'a Relay),
    Ambiguous,
    NoCall,
}

impl Router {
    pub(crate) fn new(upstream_name: String, mount: WeakMountHandle) -> Self {
        Self {
            owner: OnceLock::new(),
            has_stale_roots: AtomicBool::new(false),
            upstream_name,
            mount,
            state: Mutex::default(),
        }
    }

    /// Counts `relay` as a possible cause, until [`remove_call`](Self::remove_call).
    pub(crate) fn add_call(&self, relay: &Arc<Relay>, may_log: bool) {
        let mut state = lock(&self.state);
        state.calls.push(Candidate { relay: Arc::clone(relay), may_log });
        let Some((request, sender)) = state.deferred_roots.take() else { return };
        // The upstream would apply one user's roots to the whole group.
        if self.owner.get().is_some_and(|owner| !owner.is_group()) {
            relay.mark_foreign_input();
            let has_upstream_cancelled = sender.send(relay.handle_input_request(request)).is_err();
            self.has_stale_roots.fetch_or(has_upstream_cancelled, Ordering::Relaxed);
        }
    }

    pub(crate) fn remove_call(&self, relay: &Arc<Relay>, was_cancelled: bool) {
        let mut state = lock(&self.state);
        state.calls.retain(|call| !Arc::ptr_eq(&call.relay, relay));
        if was_cancelled {
            state.last_cancelled_at = Some(Instant::now());
        }
    }

    fn attribute<'a>(&self, state: &'a State, is_log: bool) -> Attribution<'a> {
        let Some(owner) = self.owner.get() else { return Attribution::NoCall };
        let Some(caller) = owner.get_caller() else { return Attribution::Ambiguous };
        let is_recent = |instant: Instant| instant.elapsed() < CANCELLATION_GRACE_PERIOD;
        if owner.is_group() && state.last_cancelled_at.is_some_and(is_recent) {
            return Attribution::Ambiguous;
        }
        let candidates = state.calls.iter().filter(|call| call.may_log || !is_log);
        let relays: Vec<_> = candidates.map(|call| &*call.relay).collect();
        let is_session_based = |relay: &&Relay| !relay.ctx.revision().is_stateless();
        match relays[..] {
            [] => Attribution::NoCall,
            [relay] => Attribution::Exact(relay),
            [oldest, ..] if is_single_client(caller) && relays.iter().all(is_session_based) => {
                Attribution::SameSession(oldest)
            }
            _ => Attribution::Ambiguous,
        }
    }

    /// Sends a notification that belongs to no call to the owner's session, if it has one.
    fn notify_session(&self, method: &str, params: &str) {
        let caller = self.owner.get().and_then(Owner::get_caller);
        if let Some(caller) = caller.filter(|caller| is_single_client(caller))
            && let Some(mount) = self.mount.upgrade()
            && let Ok(params) = serde_json::from_str::<&RawValue>(params)
        {
            mount.server().notify_session(caller, method, params);
        }
    }

    fn defer_roots_request(state: &mut State, request: RawInputRequest) -> RawResponseFuture {
        let (sender, receiver) = oneshot::channel();
        state.deferred_roots = Some((request, sender));
        Box::pin(async move {
            let message = "No client is available to list its roots.";
            receiver.await.map_err(|_| RpcError::internal(message))?.await
        })
    }

    fn reject_unattributed(&self, method: &str, reason: &str) -> RawResponseFuture {
        tracing::warn!(upstream = self.upstream_name, "rejected {method}: {reason}");
        reject(RpcError::internal(format!(
            "The proxy cannot tell which client this {method} request is for: {reason}."
        )))
    }
}

impl RawHandler for Router {
    fn handle_notification(&self, method: &str, params: &str) {
        let kind = classify_notification(method, params);
        if matches!(kind, NotificationKind::Progress | NotificationKind::Change) {
            return;
        }
        let state = lock(&self.state);
        match (self.attribute(&state, matches!(kind, NotificationKind::Log(_))), kind) {
            (Attribution::Exact(relay), _) => relay.handle_notification(method, params),
            (_, NotificationKind::TaskStatus) => {}
            (Attribution::SameSession(relay), _) => relay.handle_notification(method, params),
            (Attribution::NoCall, _) => self.notify_session(method, params),
            (Attribution::Ambiguous, _) => {
                tracing::debug!(
                    upstream = self.upstream_name,
                    "dropped an unattributable {method}"
                );
            }
        }
    }

    fn handle_input_request(&self, request: RawInputRequest) -> RawResponseFuture {
        let is_roots = request.method == ROOTS_METHOD;
        let mut state = lock(&self.state);
        match self.attribute(&state, false) {
            Attribution::Exact(relay) if !is_roots => relay.handle_input_request(request),
            Attribution::Exact(relay) | Attribution::SameSession(relay) => {
                relay.mark_foreign_input();
                relay.handle_input_request(request)
            }
            Attribution::NoCall if is_roots => Self::defer_roots_request(&mut state, request),
            Attribution::NoCall => {
                self.reject_unattributed(&request.method, "no call is in flight")
            }
            Attribution::Ambiguous => self.reject_unattributed(
                &request.method,
                "another call is in flight or was just cancelled. Retry the call by itself",
            ),
        }
    }
}
