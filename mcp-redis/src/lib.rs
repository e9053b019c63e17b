//! State that the replicas of an mcp-fn server share through one Redis.
//!
//! [`Redis`] is both the core's `Backend` and the HTTP transport's `SessionStore`.

// The modules are listed by layer, lowest first. Each imports only from those above it here.

mod error;
mod journal;
mod pins;
mod pubsub;
mod scripts;
mod shared_reads;

mod address;
mod replica;

mod heartbeat;
mod maintenance;
mod tasks;

mod backend;
mod sessions;
mod supervisor;

use std::fmt;
use std::sync::Arc;

use tokio::task::AbortHandle;

pub use crate::error::ConnectError;
use crate::replica::Replica;

/// One replica's connection to Redis. It reconnects by itself until it is dropped.
pub struct Redis {
    replica: Arc<Replica>,
    supervisor: AbortHandle,
}

impl Redis {
    /// Joins the replicas that have the same `url` and `prefix`. Each key starts with the prefix.
    ///
    /// For `rediss://` it makes aws-lc-rs the process's rustls provider, unless there is one already.
    pub async fn connect(url: &str, prefix: &str) -> Result<Arc<Self>, ConnectError> {
        if prefix.is_empty() {
            return Err(ConnectError::Prefix);
        }
        let replica = Arc::new(Replica::new(address::build_client(url)?, prefix));
        let connections = replica.open().await?;
        let supervisor = tokio::spawn(Arc::clone(&replica).supervise(connections)).abort_handle();
        Ok(Arc::new(Self { replica, supervisor }))
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.supervisor.abort();
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Redis")
            .field("address", &self.replica.address().to_string())
            .field("prefix", &self.replica.scripts.prefix)
            .finish_non_exhaustive()
    }
}
