//! A mounted upstream: its start, and the lists that it adds to the server.

mod items;
mod provider;
mod watch;

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use mcp_fn_client::{Change, Error, ServerInfo, Subscription};
use mcp_fn_core::{ItemList, Kind, MountHandle, ToolError};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use crate::catalog::{Catalog, fetch_list, get_lists};
use crate::connection::Connection;
use crate::error::ConnectError;
use crate::owner::Owner;
use crate::pool::{OpenedConnection, Pool, get_backoff};
use crate::settings::Settings;
use crate::subscriptions::Subscriptions;
use crate::sync::lock;

/// Resources come first, since a tool may refer to one as its view.
const KINDS: [Kind; 3] = [Kind::Resource, Kind::Tool, Kind::Prompt];
/// How long an optional upstream delays the server's start, and any upstream delays a list.
const RESPONSE_DEADLINE: Duration = Duration::from_secs(10);

pub(crate) struct Upstream {
    pub pool: Arc<Pool>,
    subscriptions: Subscriptions,
    /// The lists that the server has registered, which hold nothing that a remote caller has caused.
    shared_catalog: Mutex<Catalog>,
    /// Keeps an older version of a list from being registered after a newer one.
    refresh_lock: tokio::sync::Mutex<()>,
    /// `None` until the upstream has been reached.
    info: Mutex<Option<ServerInfo>>,
}

impl Upstream {
    /// Registers an upstream with `mount`, without connecting.
    pub(crate) fn new(settings: Settings, mount: &MountHandle) -> Arc<Self> {
        let (opened_sender, opened_receiver) = mpsc::unbounded_channel();
        let upstream = Arc::new(Self {
            pool: Arc::new(Pool::new(settings, mount.downgrade(), opened_sender)),
            subscriptions: Subscriptions::default(),
            shared_catalog: Mutex::default(),
            refresh_lock: Default::default(),
            info: Mutex::default(),
        });
        mount.set_provider(Arc::clone(&upstream) as _);
        upstream.pool.spawn(follow_connections(Arc::downgrade(&upstream), opened_receiver));
        upstream
    }

    /// Connects and registers the lists. An optional upstream that fails is retried meanwhile.
    pub(crate) async fn start(self: &Arc<Self>) -> Result<(), ToolError> {
        let Settings { name, is_optional, .. } = &self.pool.settings;
        watch::start_watching(self)?;
        if !is_optional {
            return self.load().await.map_err(ToolError::expose);
        }
        let (attempt_sender, first_attempt) = oneshot::channel();
        self.pool.spawn(load_with_retries(Arc::downgrade(self), attempt_sender));
        if timeout(RESPONSE_DEADLINE, first_attempt).await.is_err() {
            tracing::warn!(upstream = name, "still starting; its items are added when it responds");
        }
        Ok(())
    }

    /// Opens a connection that no caller has used, and registers its lists.
    async fn load(&self) -> Result<(), ConnectError> {
        let lease = self.pool.open_spare().await?;
        let outcome = self.refresh_all(&lease).await;
        outcome.inspect_err(|_| lease.retire()).map_err(ConnectError::Client)?;
        self.pool.offer_spare(&lease);
        *lock(&self.info) = Some(lease.client.server().clone());
        Ok(())
    }

    async fn refresh_all(&self, connection: &Connection) -> Result<(), Error> {
        for kind in KINDS {
            match self.refresh_shared_lists(connection, kind).await {
                // One broken list must not cost the others.
                Err(error @ Error::Rpc(_)) if kind != Kind::Tool => {
                    let upstream = &self.pool.settings.name;
                    tracing::warn!(upstream, "cannot list the items of kind {kind}: {error}");
                }
                outcome => drop(outcome?),
            }
        }
        Ok(())
    }

    /// Registers the current items of `kind`. Returns whether they have changed, in which case the
    /// server has notified its clients.
    async fn refresh_shared_lists(
        &self,
        connection: &Connection,
        kind: Kind,
    ) -> Result<bool, Error> {
        let _refresh_guard = self.refresh_lock.lock().await;
        let mut catalog = lock(&self.shared_catalog).clone();
        let mut has_changed = false;
        for &list in get_lists(kind) {
            has_changed |= catalog.set(list, fetch_list(&connection.client, list).await?);
        }
        // A spare connection may have been assigned while the lists were being fetched.
        if !connection.get_owner().is_none_or(Owner::defines_shared_lists)
            || connection.is_retired()
        {
            return Ok(false);
        }
        if let Some(mount) = self.pool.mount.upgrade().filter(|_| has_changed) {
            let definitions = get_lists(kind).iter().flat_map(|&list| catalog.iter(list));
            for error in mount.replace_all(kind, self.create_items(kind, definitions)) {
                tracing::warn!(upstream = self.pool.settings.name, "skipped an item: {error}");
            }
        }
        *lock(&self.shared_catalog) = catalog;
        Ok(has_changed)
    }

    /// Tells the owner of `connection` that its items of `kind` have changed.
    async fn handle_list_change(&self, connection: &Connection, kind: Kind) {
        let defines_shared_lists = connection.get_owner().is_none_or(Owner::defines_shared_lists);
        if defines_shared_lists
            && matches!(self.refresh_shared_lists(connection, kind).await, Ok(true))
        {
            return;
        }
        let Some(mount) = self.pool.mount.upgrade() else { return };
        match connection.get_owner().map(Owner::get_caller) {
            Some(Some(caller)) => mount.server().list_changed_for(caller, kind),
            Some(None) => mount.server().list_changed(kind),
            None => {}
        }
    }

    fn has_capability(&self, name: &str) -> bool {
        lock(&self.info).as_ref().is_some_and(|info| info.capabilities.contains_key(name))
    }

    fn is_same_as_shared(&self, list: ItemList, catalog: &Catalog) -> bool {
        lock(&self.shared_catalog).get(list) == catalog.get(list)
    }
}

/// `attempt_sender` is dropped after the first attempt.
async fn load_with_retries(upstream: Weak<Upstream>, attempt_sender: oneshot::Sender<()>) {
    let mut attempt_sender = Some(attempt_sender);
    for failure_count in 4.. {
        let Some(upstream) = upstream.upgrade() else { return };
        // A watched file may have changed, and the upstream been loaded that way.
        if lock(&upstream.info).is_some() {
            return;
        }
        let Err(error) = upstream.load().await else { return };
        let name = upstream.pool.settings.name.clone();
        drop(upstream);
        if attempt_sender.is_some() {
            tracing::warn!(upstream = name, "unavailable, and retried in the background: {error}");
        }
        attempt_sender = None;
        sleep(get_backoff(failure_count)).await;
    }
}

async fn follow_connections(
    weak_upstream: Weak<Upstream>,
    mut opened: mpsc::UnboundedReceiver<OpenedConnection>,
) {
    while let Some((connection, changes)) = opened.recv().await {
        let Some(upstream) = weak_upstream.upgrade() else { return };
        upstream.pool.spawn(follow_lists(Weak::clone(&weak_upstream), connection, changes));
    }
}

/// Applies the list changes of `connection`, until it ends.
async fn follow_lists(
    upstream: Weak<Upstream>,
    connection: Arc<Connection>,
    changes: Option<Subscription>,
) {
    // The upstream may have been updated since the previous connection.
    if connection.get_owner().is_some_and(Owner::defines_shared_lists)
        && let Some(upstream) = upstream.upgrade()
        && let Err(error) = upstream.refresh_all(&connection).await
    {
        tracing::debug!(
            upstream = upstream.pool.settings.name,
            "cannot refresh the lists: {error}"
        );
    }
    let Some(mut changes) = changes else { return };
    while let Ok(change) = changes.next().await {
        let kind = match change {
            Change::Tools => Kind::Tool,
            Change::Prompts => Kind::Prompt,
            Change::Resources => Kind::Resource,
            _ => continue,
        };
        let Some(upstream) = upstream.upgrade() else { return };
        upstream.handle_list_change(&connection, kind).await;
    }
}
