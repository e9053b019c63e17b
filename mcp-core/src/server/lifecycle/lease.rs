//! Shuts a server down when its last transport has ended.

use std::sync::atomic::Ordering;
use std::time::Instant;

use super::LifecycleError;
use crate::server::Server;

/// Counts a transport as serving. Dropping it without [`release`](Self::release) leaves the server
/// running.
#[derive(Debug)]
#[must_use = "call `release` when the transport has drained"]
pub struct TransportLease(Option<Server>);

impl Server {
    /// Registers a transport that shuts the server down if it is the last to end. Unless the server
    /// has loaded already, its hooks use the tokio runtime that this is called in.
    pub fn attach_transport(&self) -> TransportLease {
        self.lifecycle().select_runtime();
        self.lifecycle().transport_count.fetch_add(1, Ordering::SeqCst);
        TransportLease(Some(self.clone()))
    }
}

impl TransportLease {
    /// If this is the last lease, runs [`Server::shutdown`] with a `grace_period` that began at
    /// `drain_start`. A server with no hooks is left running, so it can be served again.
    pub async fn release(mut self, drain_start: Instant) -> Result<(), LifecycleError> {
        match self.detach().filter(|server| server.lifecycle().has_hooks) {
            Some(server) => server.shut_down_from(drain_start).await,
            None => Ok(()),
        }
    }

    /// Returns the server if this was its last lease.
    fn detach(&mut self) -> Option<Server> {
        let server = self.0.take()?;
        (server.lifecycle().transport_count.fetch_sub(1, Ordering::SeqCst) == 1).then_some(server)
    }
}

impl Drop for TransportLease {
    fn drop(&mut self) {
        self.detach();
    }
}
