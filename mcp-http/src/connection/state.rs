//! The state that the requests of one connection share.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use mcp_fn_core::accounting::{CallerId, Exhausted};
use mcp_fn_core::transport::Access;
use mcp_fn_core::util::lock;

use super::admission::{ConnectionPermit, EvictionPolicy};
use super::socket::SocketActivity;
use crate::body::Body;
use crate::close_signal::CloseSignal;
use crate::io_worker::IoWorker;
use crate::output::ResponseBuffer;
use crate::session::ActiveSession;

/// The stage of a connection's current request.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    /// It waits for the headers of a request.
    Idle {
        since: Instant,
    },
    /// It has the headers of a request, and no handler runs yet.
    Receiving,
    Running,
    /// Its response is a stream of change notifications.
    Listening,
    /// Its response is complete, and not yet written to the socket.
    Sending,
}

pub(crate) struct ConnectionState<'a> {
    pub worker: &'a IoWorker,
    /// The caller of a request that has neither a token nor a session.
    pub caller: CallerId,
    pub close_signal: Arc<CloseSignal>,
    /// The most recently used session, cached so that the next request need not load it again.
    pub session: Mutex<Option<Arc<ActiveSession>>>,
    pub(crate) socket_activity: SocketActivity,
    request_state: Mutex<RequestState>,
}

struct RequestState {
    phase: Phase,
    permit: ConnectionPermit,
    /// The buffer of the current response, until hyper drops its body.
    buffer: Option<Arc<ResponseBuffer>>,
    has_unread_body: bool,
    /// The bytes that were read up to the end of the current request's head.
    head_bytes: usize,
}

impl<'a> ConnectionState<'a> {
    pub(crate) fn new(worker: &'a IoWorker, permit: ConnectionPermit) -> Self {
        let phase = Phase::Idle { since: Instant::now() };
        Self {
            worker,
            caller: CallerId::unique(),
            close_signal: permit.get_close_signal(),
            session: Mutex::default(),
            socket_activity: SocketActivity::default(),
            request_state: Mutex::new(RequestState {
                phase,
                permit,
                buffer: None,
                has_unread_body: false,
                head_bytes: 0,
            }),
        }
    }

    pub(crate) fn start_request(&self, has_body: bool) {
        let mut request_state = lock(&self.request_state);
        request_state.phase = Phase::Receiving;
        request_state.buffer = None;
        request_state.has_unread_body = has_body;
        request_state.head_bytes = self.socket_activity.read_bytes.load(Relaxed);
    }

    /// Charges the connection to the caller of the current request.
    pub(crate) fn assign_caller(&self, access: &Access) -> Result<(), Exhausted> {
        lock(&self.request_state).permit.assign_caller(access.caller_id())
    }

    /// Records that the body has been read to its end. The connection is no longer evictable.
    pub(crate) fn start_call(&self) {
        let mut request_state = lock(&self.request_state);
        request_state.phase = Phase::Running;
        request_state.has_unread_body = false;
        request_state.permit.set_policy(EvictionPolicy::Never);
    }

    pub(crate) fn start_response(&self, body: &Body) {
        self.socket_activity.read_bytes.store(0, Relaxed);
        let mut request_state = lock(&self.request_state);
        request_state.buffer = body.get_buffer().cloned();
        request_state.phase = match request_state.buffer {
            Some(_) if body.is_listener() => Phase::Listening,
            Some(_) => Phase::Running,
            None => Phase::Sending,
        };
    }

    /// Advances the phase by what has been written, charges the request's head, and returns the
    /// phase. Call it after polling hyper.
    pub(crate) fn update_phase(&self) -> Phase {
        let mut request_state = lock(&self.request_state);
        let is_closed = request_state.buffer.take_if(|buffer| buffer.is_closed()).is_some();
        if is_closed || request_state.buffer.as_ref().is_some_and(|buffer| buffer.is_finished()) {
            request_state.phase = Phase::Sending;
        }
        if request_state.phase == Phase::Sending
            && request_state.buffer.is_none()
            && !self.socket_activity.has_unflushed_output.load(Relaxed)
        {
            request_state.phase = Phase::Idle { since: Instant::now() };
        }
        let head_bytes = match request_state.phase {
            Phase::Idle { .. } => self.socket_activity.read_bytes.load(Relaxed),
            _ => request_state.head_bytes,
        };
        request_state.permit.charge_head(head_bytes);
        request_state.phase
    }

    /// Whether the next input may be the rest of a body, which only hyper can skip.
    pub(crate) fn has_unread_body(&self) -> bool {
        lock(&self.request_state).has_unread_body
    }

    pub(crate) fn is_evictable(&self) -> bool {
        let RequestState { phase, permit, .. } = &*lock(&self.request_state);
        // The policy is set lazily, and a large head must be evictable before that.
        permit.get_policy() != EvictionPolicy::Never
            || permit.has_head_charge() && !matches!(phase, Phase::Running | Phase::Sending)
    }

    pub(crate) fn set_policy(&self, policy: EvictionPolicy) {
        lock(&self.request_state).permit.set_policy(policy);
    }

    /// Sets the policy, but far from the limit leaves a non-evictable connection as it is, so that
    /// back-to-back requests do not update the budget. Returns whether the policy is in effect.
    pub(crate) fn set_policy_lazily(&self, policy: EvictionPolicy) -> bool {
        let permit = &mut lock(&self.request_state).permit;
        let current = permit.get_policy();
        if current != policy && (current != EvictionPolicy::Never || permit.is_near_limit()) {
            permit.set_policy(policy);
        }
        permit.get_policy() == policy
    }
}
