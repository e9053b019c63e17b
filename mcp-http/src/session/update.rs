//! Changes to a session's stored record.
//!
//! The store offers compare-and-swap. A replica makes one change to a session at a time, so only
//! other replicas can cause a retry.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use mcp_fn_core::protocol::RpcError;
use mcp_fn_core::transport::{SessionChange, SessionRecorder};
use mcp_fn_core::util::{BoxFuture, lock};

use super::active::Snapshot;
use super::record::SessionRecord;
use super::signal::Signal;
use super::{ActiveSession, SessionManager};
use crate::rejection::Rejection;
use crate::store::StoredSession;

/// The maximum number of attempts at a change that conflicts with other replicas.
const MAX_ATTEMPTS: u64 = 100;

#[derive(Default)]
pub(super) struct UpdateQueue {
    write_lock: tokio::sync::Mutex<()>,
    /// The changes that wait for `write_lock`. Its next holder stores them all in one write.
    pending: Mutex<Vec<Weak<PendingChange>>>,
}

struct PendingChange {
    change: SessionChange,
    is_stored: AtomicBool,
}

impl ActiveSession {
    /// Changes the stored record atomically. `change` runs again after a conflict.
    pub(super) async fn update<T>(
        &self,
        change: impl FnMut(&mut SessionRecord) -> Result<T, RpcError>,
    ) -> Result<T, RpcError> {
        let _guard = self.updates.write_lock.lock().await;
        self.swap_record(change).await
    }

    async fn swap_record<T>(
        &self,
        mut change: impl FnMut(&mut SessionRecord) -> Result<T, RpcError>,
    ) -> Result<T, RpcError> {
        let SessionManager { store, limits, .. } = &*self.sessions;
        for attempt in 0..MAX_ATTEMPTS {
            let Snapshot { stored: previous, record } = self.get_snapshot();
            let mut record =
                SessionRecord { version: record.version + 1, ..SessionRecord::clone(&record) };
            let output = change(&mut record)?;
            let new_json = record.to_json()?;
            if new_json.len() > limits.record_bytes {
                let message = format!("A session holds at most {} bytes.", limits.record_bytes);
                return Err(RpcError::invalid_params(message));
            }
            if store.update(&self.id, &previous.record, &new_json, limits).await? {
                self.merge_stored(StoredSession { record: new_json.into(), ..previous })?;
                return Ok(output);
            }
            if attempt > 0 {
                // A replica with a queue of changes wins every conflict until that queue is empty.
                tokio::time::sleep(Duration::from_millis(attempt)).await;
            }
            self.refresh().await.map_err(Rejection::into_error)?;
        }
        Err(Rejection::limit_reached("concurrent changes to one session").into_error())
    }

    /// Stores all of `batch` or none of it.
    async fn store_changes(&self, batch: &[Arc<PendingChange>]) -> Result<(), RpcError> {
        self.swap_record(|record| {
            let handshake = Arc::make_mut(&mut record.handshake);
            batch.iter().try_for_each(|pending| handshake.apply(&pending.change))
        })
        .await?;
        for pending in batch {
            pending.is_stored.store(true, Ordering::Relaxed);
        }
        self.publish_signal(Signal::Changed(self.get_snapshot().stored.record));
        Ok(())
    }
}

impl SessionRecorder for ActiveSession {
    fn record<'a>(&'a self, change: &'a SessionChange) -> BoxFuture<'a, Result<(), RpcError>> {
        Box::pin(async move {
            let own_change =
                Arc::new(PendingChange { change: change.clone(), is_stored: false.into() });
            lock(&self.updates.pending).push(Arc::downgrade(&own_change));
            let _guard = self.updates.write_lock.lock().await;
            if own_change.is_stored.load(Ordering::Relaxed) {
                return Ok(());
            }
            let pending = std::mem::take(&mut *lock(&self.updates.pending));
            let batch: Vec<_> = pending.iter().filter_map(Weak::upgrade).collect();
            let is_shared =
                batch.len() > 1 && batch.iter().any(|pending| Arc::ptr_eq(pending, &own_change));
            if is_shared && self.store_changes(&batch).await.is_ok() {
                return Ok(());
            }
            // After a batch has failed, each of its changes is stored alone and gets its own error.
            self.store_changes(&[own_change]).await
        })
    }
}
