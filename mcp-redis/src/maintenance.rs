//! Periodic work: releasing pins, deleting expired and evicted keys, and indexing sessions.

use std::convert::Infallible;
use std::time::Duration;

use mcp_fn_core::backend::Unavailable;
use mcp_fn_core::util::lock;
use tokio::time::{Instant, timeout};

use crate::replica::Replica;

const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(1);
const JOURNAL_SWEEP_INTERVAL: Duration = Duration::from_secs(60);
const KEYS_PER_INVOCATION: usize = 512;

impl Replica {
    pub(crate) async fn run_maintenance(&self) -> Infallible {
        // The epoch in which the TTLs of existing keys were last removed.
        let mut persisted_epoch = None;
        let mut last_journal_sweep = Instant::now();
        loop {
            // During an outage these fail and the next round retries. The supervisor logs the cause.
            let state = self.get_state();
            let epoch = state.is_persistent.then_some(state.epoch);
            if epoch.is_none() || epoch != persisted_epoch && self.remove_ttls().await.is_ok() {
                persisted_epoch = epoch;
            }
            if let Err(error) = self.sweep_keys().await {
                tracing::debug!("maintenance failed: {error}");
            }
            if last_journal_sweep.elapsed() >= JOURNAL_SWEEP_INTERVAL {
                lock(&self.journal).remove_expired();
                last_journal_sweep = Instant::now();
            }
            let _ = timeout(MAINTENANCE_INTERVAL, self.deletion_due.notified()).await;
        }
    }

    async fn sweep_keys(&self) -> Result<(), Unavailable> {
        loop {
            // Checked first, so that no release is taken during an outage.
            self.get_connection()?;
            let mut invocation = self.scripts.prepare_index_operation("maintain");
            invocation.arg((&self.id, self.pins.take_releases()));
            let (due_keys, unindexed_ids): (Vec<String>, Vec<String>) =
                self.invoke(&invocation).await?;
            for id in &unindexed_ids {
                self.invoke::<()>(&self.scripts.prepare_session_operation("index", id)).await?;
            }
            if due_keys.is_empty() {
                return Ok(());
            }
            self.apply_to_keys("delete_due_keys", &due_keys).await?;
        }
    }

    /// Protects the keys that were stored with a TTL from a `volatile-*` policy.
    async fn remove_ttls(&self) -> Result<(), Unavailable> {
        let mut keys: Vec<String> =
            self.invoke(&self.scripts.prepare_replica_operation("list_scheduled_keys")).await?;
        let ids: Vec<String> = self.invoke(&self.scripts.prepare_index_operation("list")).await?;
        keys.extend(ids.iter().flat_map(|id| self.scripts.format_session_keys(id)));
        keys.push(format!("{}:expiry", self.scripts.prefix));
        self.apply_to_keys("persist_keys", &keys).await
    }

    async fn apply_to_keys(&self, operation: &str, keys: &[String]) -> Result<(), Unavailable> {
        for batch in keys.chunks(KEYS_PER_INVOCATION) {
            self.invoke::<()>(self.scripts.prepare_replica_operation(operation).key(batch)).await?;
        }
        Ok(())
    }
}
