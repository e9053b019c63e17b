//! Each caller's resource subscriptions, which are renewed when its connection is replaced.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use mcp_fn_client::Subscription;
use mcp_fn_core::protocol::RpcError;
use mcp_fn_core::{Caller, Context, ToolError};
use tokio::task::AbortHandle;
use tokio::time::sleep;

use crate::connection::{Connection, Lease};
use crate::error::translate_error;
use crate::pool::{Pool, Requester, get_backoff};
use crate::sync::lock;

/// The maximum number of resource subscriptions on one connection.
const MAX_SUBSCRIPTIONS: usize = 4096;
const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(30);
/// How often a subscription checks whether its caller still listens.
const LISTENER_CHECK_INTERVAL: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Subscriptions(Mutex<HashMap<(Caller, String), Entry>>);

struct Entry {
    /// The number of the caller's requests that have subscribed.
    reference_count: usize,
    task: AbortHandle,
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Subscriptions {
    pub(crate) async fn subscribe(
        &self,
        pool: &Arc<Pool>,
        ctx: &Context,
        uri: &str,
    ) -> Result<(), ToolError> {
        let name = &pool.settings.name;
        let requester = Requester::new(ctx);
        let lease =
            pool.acquire_for(&requester).await.map_err(|error| error.into_tool_error(name))?;
        if lease.subscription_count.load(Ordering::Relaxed) >= MAX_SUBSCRIPTIONS {
            let message =
                format!("`{name}` has {MAX_SUBSCRIPTIONS} subscriptions on this connection.");
            return Err(RpcError::new(RpcError::BUSY, message).into());
        }
        let subscription = UpstreamSubscription::open(&lease, uri).await;
        let subscription = subscription.map_err(|error| translate_error(error, name, ctx))?;
        let mut entries = lock(&self.0);
        if entries.len() == entries.capacity() {
            entries.retain(|_, entry| !entry.task.is_finished());
        }
        let key = (requester.caller.clone(), uri.to_owned());
        if let Some(entry) = entries.get_mut(&key).filter(|entry| !entry.task.is_finished()) {
            entry.reference_count += 1;
            return Ok(());
        }
        let forwarder = Forwarder { pool: Arc::downgrade(pool), requester, uri: uri.into() };
        entries.insert(
            key,
            Entry { reference_count: 1, task: pool.spawn(forwarder.run(subscription)) },
        );
        Ok(())
    }

    pub(crate) fn unsubscribe(&self, caller: &Caller, uri: &str) {
        let key = (caller.clone(), uri.to_owned());
        let mut entries = lock(&self.0);
        let Some(entry) = entries.get_mut(&key) else { return };
        entry.reference_count -= 1;
        if entry.reference_count == 0 {
            entries.remove(&key);
        }
    }

    pub(crate) fn remove_caller(&self, caller: &Caller) {
        lock(&self.0).retain(|(other, _), _| other != caller);
    }
}

/// A subscription on one connection, which counts in its `subscription_count`.
struct UpstreamSubscription {
    changes: Subscription,
    connection: Arc<Connection>,
}

impl UpstreamSubscription {
    async fn open(lease: &Lease, uri: &str) -> Result<Self, mcp_fn_client::Error> {
        let changes = lease.client.with_timeout(SUBSCRIBE_TIMEOUT).subscribe(uri).await?;
        lease.subscription_count.fetch_add(1, Ordering::Relaxed);
        Ok(Self { changes, connection: Arc::clone(lease) })
    }
}

impl Drop for UpstreamSubscription {
    fn drop(&mut self) {
        self.connection.subscription_count.fetch_sub(1, Ordering::Relaxed);
    }
}

struct Forwarder {
    pool: Weak<Pool>,
    requester: Requester,
    uri: String,
}

impl Forwarder {
    /// Forwards updates until the caller has stopped listening, as after its session has expired.
    async fn run(self, mut subscription: UpstreamSubscription) {
        loop {
            match tokio::time::timeout(LISTENER_CHECK_INTERVAL, subscription.changes.next()).await {
                Ok(Ok(_)) => {}
                Ok(Err(_)) => {
                    drop(subscription);
                    let Some(renewed) = self.resubscribe().await else { return };
                    // An update may have been missed meanwhile, so one is reported below.
                    subscription = renewed;
                }
                Err(_) if self.is_caller_listening() => continue,
                Err(_) => return,
            }
            let Some(mount) = self.pool.upgrade().and_then(|pool| pool.mount.upgrade()) else {
                return;
            };
            mount.server().resource_updated_for(&self.requester.caller, &self.uri);
        }
    }

    async fn resubscribe(&self) -> Option<UpstreamSubscription> {
        for failure_count in 2.. {
            sleep(get_backoff(failure_count)).await;
            let pool = self.pool.upgrade().filter(|_| self.is_caller_listening())?;
            if let Ok(lease) = pool.acquire_for(&self.requester).await
                && let Ok(subscription) = UpstreamSubscription::open(&lease, &self.uri).await
            {
                return Some(subscription);
            }
        }
        None
    }

    fn is_caller_listening(&self) -> bool {
        let mount = self.pool.upgrade().and_then(|pool| pool.mount.upgrade());
        mount.is_some_and(|mount| mount.server().has_listener(Some(&self.requester.caller)))
    }
}
