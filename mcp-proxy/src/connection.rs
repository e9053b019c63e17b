//! One session with the upstream, or one child process, and the requests that use it.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mcp_fn_client::{Client, Error, RawHandler, RawRequest};
use mcp_fn_core::Context;
use mcp_fn_core::protocol::{Capability, RpcError};
use tokio::sync::{Notify, watch};

use crate::catalog::Catalog;
use crate::owner::Owner;
use crate::relay::Relay;
use crate::router::Router;
use crate::settings::{RootsPolicy, Settings};
use crate::sync::lock;

const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
/// The code that the TypeScript SDK gives every error of its HTTP transport.
const GENERIC_SERVER_ERROR: i32 = -32000;
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Connection {
    pub client: Client,
    pub router: Arc<Router>,
    /// The lists that were last fetched through this connection.
    pub catalog: Mutex<Catalog>,
    /// Whether a call has had a response, after which an exit is not a failure to start.
    pub has_served: AtomicBool,
    pub subscription_count: AtomicUsize,
    roots_policy: RootsPolicy,
    /// Whether the protocol attributes every message, so that the router need not track calls.
    is_self_attributing: bool,
    has_synchronized_roots: AtomicBool,
    usage: Mutex<Usage>,
    drained: Notify,
    /// Set once the connection has closed and its process has exited.
    pub has_exited: watch::Sender<bool>,
}

struct Usage {
    lease_count: usize,
    last_used_at: Instant,
    is_retired: bool,
}

impl Connection {
    pub(crate) fn new(client: Client, router: Arc<Router>, settings: &Settings) -> Self {
        Self {
            is_self_attributing: settings.is_url() && client.server().revision.is_stateless(),
            client,
            router,
            catalog: Mutex::default(),
            has_served: AtomicBool::new(false),
            subscription_count: AtomicUsize::new(0),
            roots_policy: settings.roots_policy,
            has_synchronized_roots: AtomicBool::new(false),
            usage: Mutex::new(Usage {
                lease_count: 0,
                last_used_at: Instant::now(),
                is_retired: false,
            }),
            drained: Notify::new(),
            has_exited: watch::Sender::new(false),
        }
    }

    /// `None` until the connection is assigned.
    pub(crate) fn get_owner(&self) -> Option<&Owner> {
        self.router.owner.get()
    }

    pub(crate) fn is_stateless(&self) -> bool {
        self.client.server().revision.is_stateless()
    }

    /// Whether the upstream must get the roots of the client of `ctx` before its request.
    pub(crate) fn needs_roots(&self, ctx: &Context) -> bool {
        !self.is_stateless()
            && self.get_owner().is_some_and(|owner| !owner.is_group())
            && (!self.has_synchronized_roots.load(Ordering::Relaxed)
                || self.router.has_stale_roots.load(Ordering::Relaxed))
            && ctx.client_supports(Capability::Roots)
            && self.roots_policy.allows(ctx)
    }

    /// `None` if the connection is retired or has ended.
    pub(crate) fn try_lease(self: &Arc<Self>) -> Option<Lease> {
        let mut usage = lock(&self.usage);
        if usage.is_retired || self.client.is_closed() {
            return None;
        }
        usage.lease_count += 1;
        Some(Lease(Arc::clone(self)))
    }

    /// When the last lease ended. `None` while there is one.
    pub(crate) fn get_idle_start(&self) -> Option<Instant> {
        let usage = lock(&self.usage);
        (usage.lease_count == 0).then_some(usage.last_used_at)
    }

    /// Grants no more leases. The connection closes when the current ones have ended.
    pub(crate) fn retire(&self) {
        lock(&self.usage).is_retired = true;
        self.drained.notify_one();
    }

    /// Retires the connection if `error` shows that the upstream has been replaced by one that does
    /// not know its session or revision.
    pub(crate) async fn retire_if_broken(&self, error: &Error) {
        let is_broken = match (error, error.code()) {
            (Error::SessionLost, _) | (_, Some(RpcError::UNSUPPORTED_REVISION)) => true,
            // Many servers reject an unknown session with status 400 instead of 404, which is also
            // how they may reject one request.
            (Error::Http { status: 400, .. }, _)
            | (_, Some(GENERIC_SERVER_ERROR | RpcError::INVALID_REQUEST)) => {
                let method = if self.is_stateless() { "server/discover" } else { "ping" };
                let outcome = self.send_probe(method).await;
                outcome.is_err_and(|other| other.to_string() == error.to_string())
            }
            _ => false,
        };
        if is_broken {
            self.retire();
        }
    }

    async fn send_probe(&self, method: &str) -> Result<(), Error> {
        let client = self.client.with_timeout(PROBE_TIMEOUT);
        client.request_raw(RawRequest::new(method, "{}")).await.map(drop)
    }

    pub(crate) fn is_retired(&self) -> bool {
        lock(&self.usage).is_retired
    }

    /// Waits briefly for the process to exit, since its successor may need its port or lock file.
    pub(crate) async fn wait_for_exit(&self) {
        let mut has_exited = self.has_exited.subscribe();
        let _ =
            tokio::time::timeout(EXIT_TIMEOUT, has_exited.wait_for(|&has_exited| has_exited)).await;
    }

    /// Waits until the connection is retired and has no lease. Only one task may wait.
    pub(crate) async fn wait_until_drained(&self) {
        while !self.is_retired() || self.get_idle_start().is_none() {
            self.drained.notified().await;
        }
    }
}

/// Guard that keeps a connection from being closed as idle, evicted or retired.
pub(crate) struct Lease(Arc<Connection>);

impl Deref for Lease {
    type Target = Arc<Connection>;

    fn deref(&self) -> &Arc<Connection> {
        &self.0
    }
}

impl Clone for Lease {
    fn clone(&self) -> Self {
        lock(&self.usage).lease_count += 1;
        Self(Arc::clone(&self.0))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut usage = lock(&self.0.usage);
        usage.lease_count -= 1;
        usage.last_used_at = Instant::now();
        if usage.is_retired {
            self.0.drained.notify_one();
        }
    }
}

/// Receives the upstream's messages for one request. Dropping it before
/// [`finish`](Self::finish) counts as a cancellation.
pub(crate) struct Exchange<'a> {
    connection: &'a Connection,
    relay: Arc<Relay>,
    is_tracked: bool,
}

impl<'a> Exchange<'a> {
    pub(crate) fn begin(connection: &'a Connection, ctx: &Context) -> Self {
        let relay = Arc::new(Relay::new(ctx.clone(), connection.roots_policy));
        let is_tracked = !connection.is_self_attributing;
        if is_tracked {
            // A stateless upstream logs only for the requests that set a level.
            let may_log = !connection.is_stateless() || ctx.log_level().is_some();
            connection.router.add_call(&relay, may_log);
        }
        Self { connection, relay, is_tracked }
    }

    pub(crate) fn get_handler(&self) -> Arc<dyn RawHandler> {
        Arc::clone(&self.relay) as _
    }

    /// Lets the upstream fetch the roots, which it does on its own initiative after `initialize`
    /// and after a change. Each ping waits for it to process the messages before that ping.
    pub(crate) async fn synchronize_roots(&self) {
        let Connection { client, router, has_synchronized_roots, .. } = self.connection;
        // If the upstream is failing, the request that follows reports that.
        let send_ping = async || drop(self.connection.send_probe("ping").await);
        has_synchronized_roots.store(true, Ordering::Relaxed);
        if router.has_stale_roots.swap(false, Ordering::Relaxed) {
            let _ = client.notify("notifications/roots/list_changed", ()).await;
        }
        send_ping().await;
        self.relay.wait_for_foreign_input().await;
        send_ping().await;
    }

    /// Ends the exchange after the upstream has responded.
    pub(crate) async fn finish(mut self) {
        if std::mem::take(&mut self.is_tracked) {
            self.connection.router.remove_call(&self.relay, false);
            self.relay.wait_for_foreign_input().await;
        }
    }
}

impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        if self.is_tracked {
            self.connection.router.remove_call(&self.relay, true);
        }
        self.relay.end();
    }
}
