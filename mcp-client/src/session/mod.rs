//! The protocol state that a client's clones and background tasks share, and its shutdown.

mod continuation;
pub(crate) mod exchange;
pub(crate) mod inbox;
pub(crate) mod negotiation;
pub(crate) mod pagination;
mod responder;
pub(crate) mod subscribers;
mod telemetry;
pub(crate) mod transport;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_fn_core::protocol::{Revision, meta_key};
use mcp_fn_core::util::{lock, race};
use mcp_fn_core::{executor, json};
use tokio::runtime::Handle;
use tokio::sync::{OnceCell, watch};
use tokio::task::AbortHandle;

use self::inbox::Inbox;
use self::responder::ResponsePermits;
use self::subscribers::SubscriberRegistry;
use self::telemetry::SessionMetrics;
use self::transport::{OutboundEnvelope, Transport};
use crate::builder::ClientBuilder;
use crate::error::Error;

/// The maximum nesting depth of a message from the server.
pub(crate) const MAX_NESTING_DEPTH: usize = 256;
/// The timeout for sending a message that no caller awaits.
pub(crate) const BACKGROUND_SEND_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Session {
    pub settings: ClientBuilder,
    pub transport: Box<dyn Transport>,
    pub inbox: Mutex<Inbox>,
    pub subscribers: SubscriberRegistry,
    pub response_permits: ResponsePermits,
    /// Set once the tools have been listed for their `Mcp-Param-*` headers.
    pub header_params_loaded: OnceCell<()>,
    pub runtime: Handle,
    pub metrics: SessionMetrics,
    /// The JSON text of the `_meta` entries of every stateless request, except its capabilities and
    /// log level.
    pub meta: String,
    /// The JSON text of the capabilities on the stateless revision.
    pub capabilities: String,
    /// Held while a lost session is renewed.
    pub renewal_lock: tokio::sync::Mutex<()>,
    /// The number of completed renewals.
    pub renewal_count: AtomicU64,
    /// Set from the start of a renewal until a renewal succeeds.
    pub is_renewing: AtomicBool,
    revision: Mutex<Revision>,
    last_id: AtomicU64,
    has_ended: watch::Sender<bool>,
    /// Each background send holds a receiver, so that `close` can wait for all of them.
    pending_sends: watch::Sender<()>,
}

impl Session {
    pub(crate) fn new(settings: ClientBuilder, transport: impl Transport + 'static) -> Arc<Self> {
        let meta = json::build_object(|meta| {
            meta.write_value(meta_key::REVISION, &Revision::LATEST);
            meta.write_value(meta_key::CLIENT_INFO, &settings.info);
        });
        Arc::new(Self {
            capabilities: settings.build_capabilities(Revision::LATEST).to_string(),
            settings,
            transport: Box::new(transport),
            inbox: Mutex::default(),
            subscribers: SubscriberRegistry::default(),
            response_permits: ResponsePermits::default(),
            header_params_loaded: OnceCell::new(),
            metrics: SessionMetrics::new(),
            runtime: executor::get_current_runtime(),
            meta,
            renewal_lock: Default::default(),
            renewal_count: AtomicU64::new(0),
            is_renewing: AtomicBool::new(false),
            revision: Mutex::new(Revision::LATEST),
            last_id: AtomicU64::new(0),
            has_ended: watch::Sender::new(false),
            pending_sends: watch::Sender::new(()),
        })
    }

    pub(crate) fn revision(&self) -> Revision {
        *lock(&self.revision)
    }

    pub(crate) fn set_revision(&self, revision: Revision) {
        *lock(&self.revision) = revision;
    }

    pub(crate) fn allocate_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Runs `future` in the background, until the session ends.
    pub(crate) fn spawn(&self, future: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        self.runtime.spawn(race(self.wait_until_ended(), future)).abort_handle()
    }

    /// Sends a message that no caller awaits.
    pub(crate) fn send_in_background(self: &Arc<Self>, message: OutboundEnvelope) {
        if self.has_ended() {
            return;
        }
        let Some(delivery) = self.transport.send(self, message) else { return };
        let pending_send = self.pending_sends.subscribe();
        self.runtime.spawn(async move {
            if let Ok(Err(error)) = tokio::time::timeout(BACKGROUND_SEND_TIMEOUT, delivery).await {
                tracing::debug!("cannot send a message to the server: {error}");
            }
            drop(pending_send);
        });
    }

    /// Fails pending and future requests with `reason`, and stops the background tasks.
    pub(crate) fn end(&self, reason: Error) {
        lock(&self.inbox).close(reason.clone());
        if !self.has_ended.send_replace(true) {
            self.record_session(&reason);
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        *self.has_ended.borrow()
    }

    pub(crate) fn wait_until_ended(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut has_ended = self.has_ended.subscribe();
        async move {
            let _ = has_ended.wait_for(|&has_ended| has_ended).await;
        }
    }

    pub(crate) async fn wait_for_close_reason(&self) -> Error {
        self.wait_until_ended().await;
        lock(&self.inbox).get_close_reason()
    }

    /// Starts closing the session, and returns a future that resolves when it has closed.
    pub(crate) fn close(self: &Arc<Self>) -> impl Future<Output = ()> + Send + use<> {
        self.end(Error::Closed);
        let pending_sends = self.pending_sends.clone();
        let transport_closed = self.transport.close(self);
        async move {
            pending_sends.closed().await;
            transport_closed.await;
        }
    }
}
