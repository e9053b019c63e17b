//! Opens a connection, and closes it when it is idle, retired or dead.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use mcp_fn_client::{Client, Subscription};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::{sleep, timeout};

use super::Pool;
use super::slot::Opening;
use crate::connection::{Connection, Lease};
use crate::error::ConnectError;
use crate::owner::Owner;
use crate::router::Router;
use crate::sync::{lock, race};

/// Long enough for a launcher such as `npx` to download the server.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(120);
const LISTEN_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(600);

impl Pool {
    /// Opens the connection that fetches the lists, before any caller has one.
    pub(crate) async fn open_spare(self: &Arc<Self>) -> Result<Lease, ConnectError> {
        let lease = self.open_connection(None).await?;
        let _state = lock(&self.state);
        self.is_stateless.store(lease.is_stateless(), Ordering::Relaxed);
        Ok(lease)
    }

    /// Lets the next suitable owner take the connection from [`open_spare`](Self::open_spare).
    pub(crate) fn offer_spare(&self, lease: &Lease) {
        if let Some(previous) = lock(&self.state).spare.replace(Arc::clone(lease)) {
            previous.retire();
        }
    }

    /// Opens the connection of `owner` in the background, so that a cancelled request does not
    /// interrupt it.
    pub(super) fn start_opening(
        self: &Arc<Self>,
        owner: Owner,
        delay: Duration,
        predecessor: Option<Arc<Connection>>,
    ) -> Opening {
        let (sender, receiver) = watch::channel(None);
        let pool = Arc::clone(self);
        let was_stateless = self.is_stateless.load(Ordering::Relaxed);
        self.spawn(async move {
            if !delay.is_zero() {
                sleep(delay).await;
            }
            if let Some(predecessor) = predecessor {
                predecessor.wait_for_exit().await;
            }
            let outcome = pool.open_connection(Some(&owner)).await;
            pool.record_outcome(&owner, was_stateless, &outcome);
            sender.send_replace(Some(outcome));
        });
        receiver
    }

    /// `was_stateless` is the upstream's generation that `owner` was selected for.
    fn record_outcome(
        &self,
        owner: &Owner,
        was_stateless: bool,
        outcome: &Result<Lease, ConnectError>,
    ) {
        let mut state = lock(&self.state);
        let Some(slot) = state.slots.get_mut(owner) else {
            // The owner's session has ended.
            return outcome.iter().for_each(|lease| lease.retire());
        };
        slot.opening = None;
        slot.is_admitted = false;
        match outcome {
            Ok(lease) if lease.is_stateless() == was_stateless => {
                if let Some(previous) = slot.connection.replace(Arc::clone(lease)) {
                    previous.retire();
                }
            }
            // Callers that could share a stateless upstream must not share a session.
            Ok(lease) => {
                self.is_stateless.store(lease.is_stateless(), Ordering::Relaxed);
                lease.retire();
                slot.record_failure();
            }
            Err(ConnectError::Exhausted(_)) => {}
            Err(error) => {
                tracing::warn!(upstream = self.settings.name, "cannot connect: {error}");
                slot.record_failure();
            }
        }
    }

    async fn open_connection(
        self: &Arc<Self>,
        owner: Option<&Owner>,
    ) -> Result<Lease, ConnectError> {
        let permit = self.acquire_permit(owner).await?;
        let router = Arc::new(Router::new(self.settings.name.clone(), self.mount.clone()));
        if let Some(owner) = owner {
            router.owner.get_or_init(|| owner.clone());
        }
        let (revision, generation) = {
            let state = lock(&self.state);
            (state.revision, state.generation)
        };
        let handshake = self.settings.open_client(owner, revision, Arc::clone(&router) as _);
        let outcome = match timeout(HANDSHAKE_TIMEOUT, handshake).await {
            Ok(outcome) => outcome.map_err(ConnectError::Client),
            Err(_) => Err(ConnectError::Timeout(HANDSHAKE_TIMEOUT)),
        };
        let client = outcome.inspect_err(|_| lock(&self.state).revision = None)?;
        let list_changes = self.subscribe_to_lists(&client).await;
        let connection = Arc::new(Connection::new(client, router, &self.settings));
        let lease = connection.try_lease();
        self.runtime.spawn(self.supervise(Arc::clone(&connection), permit));
        let Some(lease) = lease else {
            return Err(ConnectError::Client(connection.client.wait_until_closed().await));
        };
        let mut state = lock(&self.state);
        if state.generation == generation {
            let revision = connection.client.server().revision;
            state.revision = Some(revision).filter(|revision| !revision.is_stateless());
        } else {
            connection.retire();
        }
        // The receiver is gone only during shutdown.
        let _ = self.opened.send((connection, list_changes));
        Ok(lease)
    }

    async fn subscribe_to_lists(&self, client: &Client) -> Option<Subscription> {
        let server = client.server();
        let has_changes =
            server.capabilities.values().any(|settings| settings["listChanged"] == true);
        if server.revision.is_stateless() && !has_changes {
            return None;
        }
        let subscription = client.with_timeout(LISTEN_TIMEOUT).subscribe_to_lists().await;
        let log_failure = |error: &_| {
            tracing::warn!(upstream = self.settings.name, "cannot follow list changes: {error}");
        };
        subscription.inspect_err(log_failure).ok()
    }

    /// Waits for a reason to close `connection`, and closes it.
    fn supervise(
        self: &Arc<Self>,
        connection: Arc<Connection>,
        permit: OwnedSemaphorePermit,
    ) -> impl Future<Output = ()> + use<> {
        let pool = Arc::downgrade(self);
        let pool_closed = self.wait_until_closed();
        let name = self.settings.name.clone();
        async move {
            let died = async {
                let reason = connection.client.wait_until_closed().await;
                tracing::warn!(upstream = name, "a connection has ended: {reason}");
            };
            let drained =
                race(connection.wait_until_drained(), retire_when_idle(&pool, &connection));
            race(pool_closed, race(drained, died)).await;
            if let Some(pool) = pool.upgrade() {
                pool.forget_connection(&connection);
            }
            connection.client.clone().close().await;
            drop(permit);
            connection.has_exited.send_replace(true);
        }
    }

    fn forget_connection(&self, connection: &Arc<Connection>) {
        let mut state = lock(&self.state);
        state.spare.take_if(|spare| Arc::ptr_eq(spare, connection));
        let Some(owner) = connection.get_owner() else { return };
        let Some(slot) = state.slots.get_mut(owner) else { return };
        slot.discard_unusable_connection();
        if slot.is_obsolete() {
            state.slots.remove(owner);
        }
    }

    /// Retires `connection` if it has been idle for long enough. Returns when to check again.
    fn check_idle_timeout(&self, connection: &Connection) -> Duration {
        let idle_timeout = self.settings.idle_timeout.unwrap_or(DEFAULT_IDLE_TIMEOUT);
        // A lease is taken under this lock, so none can begin between the check and its effect.
        let _state = lock(&self.state);
        let Some(idle_start) = connection.get_idle_start() else { return idle_timeout };
        let remaining_time = idle_timeout.saturating_sub(idle_start.elapsed());
        if !remaining_time.is_zero() {
            return remaining_time;
        }
        let is_needed = match self.settings.idle_timeout {
            Some(_) => self.has_active_subscription(connection),
            None => self.is_owner_listening(connection),
        };
        if !is_needed {
            connection.retire();
        }
        idle_timeout
    }
}

async fn retire_when_idle(pool: &Weak<Pool>, connection: &Connection) {
    while let Some(delay) = pool.upgrade().map(|pool| pool.check_idle_timeout(connection)) {
        sleep(delay).await;
    }
}
