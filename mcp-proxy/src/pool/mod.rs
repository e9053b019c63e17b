//! The connections to one upstream: one for each owner, opened on demand and bounded in number.

mod capacity;
mod lifetime;
mod slot;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_fn_client::Subscription;
use mcp_fn_core::protocol::Revision;
use mcp_fn_core::{Caller, Context, WeakMountHandle};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc, watch};

pub(crate) use self::slot::get_backoff;
use self::slot::{Opening, Slot};
use crate::connection::{Connection, Lease};
use crate::error::ConnectError;
use crate::owner::{Owner, is_single_client};
use crate::settings::Settings;
use crate::sync::{lock, race};

/// A request waits for a backoff of up to this duration, and fails during a longer one.
const MAX_BACKOFF_WAIT: Duration = Duration::from_secs(1);

/// A new connection, with its subscription to list changes if the upstream reports any.
pub(crate) type OpenedConnection = (Arc<Connection>, Option<Subscription>);

pub(crate) struct Pool {
    pub settings: Settings,
    pub mount: WeakMountHandle,
    pub runtime: Handle,
    state: Mutex<State>,
    /// Whether the upstream's latest connection was on the stateless revision.
    is_stateless: AtomicBool,
    /// Each connection holds one until its process has exited.
    permits: Arc<Semaphore>,
    opened: mpsc::UnboundedSender<OpenedConnection>,
    /// Ends the background tasks when it is set or dropped.
    is_closed: watch::Sender<bool>,
}

#[derive(Default)]
struct State {
    slots: HashMap<Owner, Slot>,
    /// The connection that has only fetched the lists, which the first suitable owner takes.
    spare: Option<Arc<Connection>>,
    /// The last negotiated session-based revision, which saves later connections the probe.
    revision: Option<Revision>,
    /// Increases with each [`Pool::retire_all`], which also applies to the connections being opened.
    generation: u64,
}

/// The sender of a request, as far as it decides which connection to use.
#[derive(Clone)]
pub(crate) struct Requester {
    pub caller: Caller,
    /// The JSON text of the capabilities, if the requester is one client with a session.
    session_capabilities: Option<String>,
    identity_key: Option<String>,
}

impl Requester {
    pub(crate) fn new(ctx: &Context) -> Self {
        Self {
            identity_key: ctx.identity().map(|identity| identity.key()),
            ..Self::for_lookup(ctx)
        }
    }

    /// Omits what only a new connection needs.
    fn for_lookup(ctx: &Context) -> Self {
        let caller = ctx.caller();
        let has_session = is_single_client(&caller) && !ctx.revision().is_stateless();
        let session_capabilities = has_session.then(|| ctx.client_capabilities_json().into());
        Self { caller, session_capabilities, identity_key: None }
    }
}

impl Pool {
    pub(crate) fn new(
        settings: Settings,
        mount: WeakMountHandle,
        opened: mpsc::UnboundedSender<OpenedConnection>,
    ) -> Self {
        Self {
            permits: Arc::new(Semaphore::new(settings.max_connections)),
            settings,
            mount,
            runtime: Handle::current(),
            state: Mutex::default(),
            is_stateless: AtomicBool::new(false),
            opened,
            is_closed: watch::Sender::new(false),
        }
    }

    fn select_owner(&self, requester: Requester) -> Owner {
        let Requester { caller, session_capabilities, .. } = requester;
        let is_stateless = self.is_stateless.load(Ordering::Relaxed);
        if self.settings.is_shared || (is_stateless && self.settings.is_url()) {
            return Owner::Everyone;
        }
        match session_capabilities {
            Some(capabilities) if !is_stateless => Owner::Session { caller, capabilities },
            _ => Owner::Caller(caller),
        }
    }

    /// The connection for the request of `ctx`, if one is open.
    pub(crate) fn try_acquire(&self, ctx: &Context) -> Option<Lease> {
        let owner = self.select_owner(Requester::for_lookup(ctx));
        lock(&self.state).slots.get(&owner)?.connection.as_ref()?.try_lease()
    }

    /// The connection for the request of `ctx`, which is opened if necessary.
    pub(crate) async fn acquire(self: &Arc<Self>, ctx: &Context) -> Result<Lease, ConnectError> {
        match self.try_acquire(ctx) {
            Some(lease) => Ok(lease),
            None => Box::pin(self.acquire_for(&Requester::new(ctx))).await,
        }
    }

    pub(crate) async fn acquire_for(
        self: &Arc<Self>,
        requester: &Requester,
    ) -> Result<Lease, ConnectError> {
        loop {
            let mut opening = self.find_or_open(requester)?;
            let outcome = opening.wait_for(Option::is_some).await.ok();
            let lease =
                outcome.and_then(|outcome| outcome.clone()).ok_or(ConnectError::Closed)??;
            // The upstream may have changed while the connection was being opened.
            if !lease.is_retired() {
                return Ok(lease);
            }
        }
    }

    fn find_or_open(self: &Arc<Self>, requester: &Requester) -> Result<Opening, ConnectError> {
        if *self.is_closed.borrow() {
            return Err(ConnectError::Closed);
        }
        let mut state = lock(&self.state);
        let owner = self.select_owner(requester.clone());
        let State { slots, spare, .. } = &mut *state;
        if slots.len() == slots.capacity() {
            slots.retain(|_, slot| !slot.is_obsolete());
        }
        let slot = slots.entry(owner.clone()).or_default();
        if let Some(opening) = &slot.opening {
            return Ok(opening.clone());
        }
        slot.discard_unusable_connection();
        slot.identity_key.clone_from(&requester.identity_key);
        let mut predecessor = None;
        if slot.connection.is_none()
            && let Some(spare) = spare.take()
        {
            // The spare has declared every capability, and a session must declare its client's.
            if matches!(owner, Owner::Session { .. }) {
                spare.retire();
                predecessor = Some(spare);
            } else if spare.router.owner.set(owner.clone()).is_ok() {
                slot.connection = Some(spare);
            }
        }
        if let Some(lease) = slot.connection.as_ref().and_then(Connection::try_lease) {
            return Ok(watch::channel(Some(Ok(lease))).1);
        }
        slot.discard_unusable_connection();
        let delay = slot.get_remaining_backoff();
        if delay > MAX_BACKOFF_WAIT {
            return Err(ConnectError::Backoff(delay));
        }
        Ok(slot.opening.insert(self.start_opening(owner, delay, predecessor)).clone())
    }

    pub(crate) fn list_connections(&self, caller: &Caller) -> Vec<Arc<Connection>> {
        let state = lock(&self.state);
        let slots = state.slots.iter().filter(|(owner, _)| owner.get_caller() == Some(caller));
        slots.filter_map(|(_, slot)| slot.connection.clone()).collect()
    }

    /// Retires the connections of `caller`.
    pub(crate) fn release_caller(&self, caller: &Caller) {
        let mut state = lock(&self.state);
        let slots = state.slots.extract_if(|owner, _| owner.get_caller() == Some(caller));
        slots.filter_map(|(_, slot)| slot.connection).for_each(|connection| connection.retire());
    }

    /// Retires every connection and forgets past failures, since the upstream has been replaced.
    pub(crate) fn retire_all(&self) -> Vec<Arc<Connection>> {
        let mut state = lock(&self.state);
        state.generation += 1;
        state.revision = None;
        let mut connections = Vec::from_iter(state.spare.take());
        for slot in state.slots.values_mut() {
            slot.reset_backoff();
            connections.extend(slot.connection.take());
        }
        connections.iter().for_each(|connection| connection.retire());
        connections
    }

    /// Closes every connection, and waits until the child processes have exited.
    pub(crate) async fn close(&self) {
        self.is_closed.send_replace(true);
        self.retire_all();
        let permit_count = u32::try_from(self.settings.max_connections).unwrap_or(u32::MAX);
        drop(self.permits.acquire_many(permit_count).await);
    }

    /// Runs `work` in the background, until the pool is closed or dropped.
    pub(crate) fn spawn(
        &self,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> tokio::task::AbortHandle {
        self.runtime.spawn(race(self.wait_until_closed(), work)).abort_handle()
    }

    fn wait_until_closed(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut is_closed = self.is_closed.subscribe();
        async move { drop(is_closed.wait_for(|&is_closed| is_closed).await) }
    }

    /// Whether the owner of `connection` has a stream open for notifications.
    fn is_owner_listening(&self, connection: &Connection) -> bool {
        let (Some(owner), Some(mount)) = (connection.get_owner(), self.mount.upgrade()) else {
            return false;
        };
        mount.server().has_listener(owner.get_caller())
    }

    /// Whether closing `connection` would interrupt a client's resource subscription.
    fn has_active_subscription(&self, connection: &Connection) -> bool {
        connection.subscription_count.load(Ordering::Relaxed) > 0
            && self.is_owner_listening(connection)
    }
}
