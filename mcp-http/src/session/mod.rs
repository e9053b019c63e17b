//! Sessions, for the revisions that open with `initialize`.
//!
//! The store is authoritative, and every request reads it. A replica has an [`ActiveSession`] only
//! while it serves a request, call or stream of that session.

mod active;
mod activity;
mod handle;
mod record;
mod resume;
mod signal;
mod stream;
mod update;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

pub(crate) use active::ActiveSession;
use activity::{PendingRequests, RequestGuard};
pub use handle::Session;
use http::{HeaderMap, HeaderValue, StatusCode};
use mcp_fn_core::Server;
use mcp_fn_core::protocol::RpcError;
use mcp_fn_core::transport::{Access, Handshake, SessionChange, SessionRecorder};
use mcp_fn_core::util::{BoxFuture, generate_random_bytes, lock};
use record::SessionRecord;
pub(crate) use resume::{list_resumption_scopes, open_stream};
pub(crate) use stream::record_stream;
use tokio::runtime::Handle;

use crate::headers::SESSION_ID;
use crate::limits::SessionLimits;
use crate::rejection::Rejection;
use crate::store::{SessionStore, StoredSession};

pub(crate) struct SessionManager {
    store: Arc<dyn SessionStore>,
    limits: SessionLimits,
    server: Server,
    runtime: Handle,
    active_sessions: Mutex<HashMap<Arc<str>, Weak<ActiveSession>>>,
    pending_requests: PendingRequests,
    is_aborted: AtomicBool,
}

impl SessionManager {
    pub(crate) fn start(
        store: Arc<dyn SessionStore>,
        limits: &SessionLimits,
        server: &Server,
        runtime: &Handle,
    ) -> Arc<Self> {
        let sessions = Arc::new(Self {
            store,
            limits: limits.clone(),
            server: server.clone(),
            runtime: runtime.clone(),
            active_sessions: Mutex::default(),
            pending_requests: PendingRequests::default(),
            is_aborted: AtomicBool::new(false),
        });
        signal::subscribe(&sessions);
        let weak_sessions = Arc::downgrade(&sessions);
        sessions.store.register_activity_probe(Box::new(move |id| {
            weak_sessions.upgrade().is_some_and(|sessions| sessions.is_active(id))
        }));
        let refresh_interval = (sessions.limits.idle_timeout / 4).min(Duration::from_secs(30));
        runtime.spawn(Self::refresh_busy_sessions(Arc::downgrade(&sessions), refresh_interval));
        sessions
    }

    /// Prevents sessions from expiring during a call, and recovers from lost signals.
    async fn refresh_busy_sessions(sessions: Weak<Self>, refresh_interval: Duration) {
        loop {
            tokio::time::sleep(refresh_interval).await;
            let Some(sessions) = sessions.upgrade() else { return };
            for session in sessions.list_active().into_iter().filter(|session| session.is_busy()) {
                // If the store is unavailable, the next iteration retries.
                let _ = session.refresh().await;
            }
        }
    }

    /// Protects the session that `headers` name from eviction, until the guard is dropped.
    pub(crate) fn begin_request(&self, headers: &HeaderMap) -> Option<RequestGuard<'_>> {
        let id = uuid::Uuid::try_parse_ascii(headers.get(&SESSION_ID)?.as_bytes()).ok()?;
        Some(self.pending_requests.register(id))
    }

    fn is_active(&self, id: &str) -> bool {
        // In this order, because a request starts its call or stream before it drops its guard.
        self.pending_requests.contains(id)
            || self.get_active(id).is_some_and(|session| session.is_busy())
    }

    fn list_active(&self) -> Vec<Arc<ActiveSession>> {
        lock(&self.active_sessions).values().filter_map(Weak::upgrade).collect()
    }

    fn get_active(&self, id: &str) -> Option<Arc<ActiveSession>> {
        lock(&self.active_sessions).get(id)?.upgrade()
    }

    /// Waits until the calls of disconnected clients have ended and their last events are stored.
    pub(crate) async fn wait_until_idle(&self) {
        while self.list_active().iter().any(|session| session.is_busy()) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Cancels the calls that remain at shutdown. Their streams end with an error.
    pub(crate) fn abort_calls(&self) {
        self.is_aborted.store(true, Ordering::SeqCst);
        for session in self.list_active() {
            session.connection().cancel_all();
        }
    }

    /// Stores a new session, and returns its id.
    pub(crate) async fn create_session(
        &self,
        handshake: Arc<Handshake>,
        access: &Access,
    ) -> Result<HeaderValue, Rejection> {
        let id = uuid::Builder::from_random_bytes(generate_random_bytes()).into_uuid().to_string();
        let record = SessionRecord::new(handshake, access).to_json()?;
        if !self.store.create(&id, &record, &self.limits).await? {
            return Err(Rejection::limit_reached("sessions"));
        }
        Ok(id.try_into().expect("a UUID is a valid header"))
    }

    /// Returns the session whose id is in `headers`, if `access` identifies its owner.
    pub(crate) async fn find_session(
        self: &Arc<Self>,
        headers: &HeaderMap,
        access: &Access,
        is_call: bool,
    ) -> Result<Arc<ActiveSession>, Rejection> {
        let Some(id) = headers.get(&SESSION_ID) else {
            let message = "The header `Mcp-Session-Id` is missing. Send `initialize` first, and \
                           repeat the id that it returns.";
            return Err(Rejection::new(StatusCode::BAD_REQUEST, message));
        };
        let id = id
            .to_str()
            .ok()
            .filter(|id| uuid::Uuid::try_parse(id).is_ok())
            .ok_or_else(create_not_found_error)?;
        let stored = self
            .store
            .touch(id, is_call, &self.limits)
            .await?
            .ok_or_else(create_not_found_error)?;
        let session = match self.get_active(id) {
            Some(session) => session,
            None => self.activate_session(id, &stored)?,
        };
        // Another caller's session gets the same response as an unknown id.
        let record = session.merge_stored(stored)?;
        if record.owner != record::get_owner_key(access) {
            return Err(create_not_found_error());
        }
        if record.scopes != *record::get_scopes(access) {
            Box::pin(session.change_scopes(record::get_scopes(access))).await;
        }
        Ok(session)
    }

    fn activate_session(
        self: &Arc<Self>,
        id: &str,
        stored: &StoredSession,
    ) -> Result<Arc<ActiveSession>, Rejection> {
        let record = SessionRecord::parse(&stored.record)?;
        let mut active_sessions = lock(&self.active_sessions);
        Ok(active_sessions.get(id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let session = Arc::new(ActiveSession::new(self, id, stored.clone(), record));
            active_sessions.insert(Arc::clone(&session.id), Arc::downgrade(&session));
            session
        }))
    }
}

fn create_not_found_error() -> Rejection {
    let message = "The session is unknown or has expired. Send `initialize` to start a new one.";
    Rejection::new(StatusCode::NOT_FOUND, message)
}

/// Rejects session changes on a server that has no session to store them in.
pub(crate) struct NoSession;

impl SessionRecorder for NoSession {
    fn record<'a>(&'a self, _: &'a SessionChange) -> BoxFuture<'a, Result<(), RpcError>> {
        let message = "This server has no sessions, so it cannot store subscriptions or a log \
                       level. Use revision 2026-07-28, which needs none.";
        Box::pin(async move { Err(RpcError::invalid_request(message)) })
    }
}
