//! The heartbeat: it marks this replica as alive, and detects that Redis may have lost data.

use std::sync::Arc;

use mcp_fn_core::backend::Unavailable;
use mcp_fn_core::util::{generate_random_id, lock};
use redis::InfoDict;
use redis::aio::MultiplexedConnection;

use crate::error::ConnectError;
use crate::journal::{JournalKey, JournalValue};
use crate::replica::{ClusterState, Replica};
use crate::scripts::to_milliseconds;

const RESTORE_BATCH_BYTES: usize = 256 * 1024;
const INVOCATION_OVERHEAD_BYTES: usize = 512;

/// The heartbeat of one set of connections.
pub(crate) struct Heartbeat {
    replica: Arc<Replica>,
    connection: MultiplexedConnection,
    is_info_allowed: bool,
    /// Whether any replica has sent a heartbeat to this Redis process. Without `INFO`, a process
    /// is taken to have restarted unless this is known.
    is_verified: bool,
}

impl Heartbeat {
    pub(crate) fn new(
        replica: Arc<Replica>,
        connection: MultiplexedConnection,
        is_verified: bool,
    ) -> Self {
        Self { replica, connection, is_info_allowed: true, is_verified }
    }

    /// Sends a heartbeat. In a new epoch it restores the journal, and only then counts as alive.
    pub(crate) async fn send(&mut self) -> Result<(), ConnectError> {
        let replica = Arc::clone(&self.replica);
        let info = self.read_info().await?;
        let policy: Option<String> = info.get("maxmemory_policy");
        if let Some(policy) = &policy
            && policy.starts_with("allkeys")
            && info.get::<u64>("maxmemory") != Some(0)
        {
            return Err(ConnectError::EvictionPolicy(policy.clone()));
        }
        let may_evict = policy.as_deref() != Some("noeviction");
        let run_id: String = info.get("run_id").unwrap_or_default();
        loop {
            let previous_state = replica.get_state();
            let state = self.invoke_script(&previous_state, &run_id, may_evict).await?;
            self.is_verified = true;
            let is_new_epoch = state.epoch != previous_state.epoch;
            if is_new_epoch {
                self.restore_journal().await?;
            }
            *lock(&replica.state) = state;
            if !is_new_epoch {
                return Ok(());
            }
        }
    }

    /// The `server` and `memory` sections of `INFO`. Empty if Redis rejects the command.
    async fn read_info(&mut self) -> Result<InfoDict, Unavailable> {
        if self.is_info_allowed {
            let mut pipeline = redis::pipe();
            pipeline.cmd("INFO").arg("server").cmd("INFO").arg("memory");
            let query = pipeline.query_async::<Vec<String>>(&mut self.connection);
            match self.replica.run_optional(query).await? {
                Some(sections) => return Ok(InfoDict::new(&sections.join("\n"))),
                None => self.is_info_allowed = false,
            }
        }
        Ok(InfoDict::new(""))
    }

    async fn invoke_script(
        &mut self,
        previous_state: &ClusterState,
        run_id: &str,
        may_evict: bool,
    ) -> Result<ClusterState, Unavailable> {
        let replica = &*self.replica;
        let mut invocation = replica.scripts.prepare_replica_operation("beat");
        invocation.arg((
            &replica.id,
            &previous_state.key[..],
            generate_random_id(),
            &previous_state.epoch,
            previous_state.heartbeat_time,
        ));
        invocation.arg((run_id, self.is_verified, may_evict));
        let (key, epoch, heartbeat_time, is_persistent): (Vec<u8>, _, _, _) =
            replica.run_with_timeout(invocation.invoke_async(&mut self.connection)).await?;
        let key =
            key.try_into().map_err(|_| replica.to_error("the signing key is not 32 bytes"))?;
        Ok(ClusterState { key, epoch, is_persistent, heartbeat_time })
    }

    async fn restore_journal(&mut self) -> Result<(), Unavailable> {
        let replica = &*self.replica;
        let mut invocation = replica.scripts.prepare_index_operation("restore_pins");
        invocation.arg((&replica.id, replica.pins.format_all()));
        replica.run_with_timeout(invocation.invoke_async::<()>(&mut self.connection)).await?;
        let mut keys = lock(&replica.journal).list_keys();
        // Both scripts are loaded by now, which a pipeline does not do by itself.
        while !keys.is_empty() {
            let mut pipeline = redis::pipe();
            let mut batch_bytes = 0;
            while batch_bytes < RESTORE_BATCH_BYTES
                && let Some(key) = keys.pop()
            {
                if let Some((invocation, record_bytes)) = prepare_restore(replica, &key) {
                    pipeline.invoke_script(&invocation).ignore();
                    batch_bytes += record_bytes + INVOCATION_OVERHEAD_BYTES;
                }
            }
            if pipeline.is_empty() {
                break;
            }
            replica.run_with_timeout(pipeline.exec_async(&mut self.connection)).await?;
        }
        Ok(())
    }
}

/// The operation that repeats a journal entry, and the size of its record.
fn prepare_restore(
    replica: &Replica,
    key: &JournalKey,
) -> Option<(redis::ScriptInvocation<'static>, usize)> {
    let (value, lifetime) = lock(&replica.journal).get(key)?;
    let id = match key {
        JournalKey::Task(id) => id,
        JournalKey::Session(id) => {
            return Some((replica.scripts.prepare_session_operation("destroy", id), 0));
        }
    };
    let (record, has_ended) = match &value {
        JournalValue::Running(record) => (record, false),
        JournalValue::Ended(record) => (record, true),
        JournalValue::Deleted => {
            return Some((replica.scripts.prepare_task_operation("remove_task", id), 0));
        }
    };
    let mut invocation = replica.scripts.prepare_task_operation("restore_task", id);
    invocation.arg((&replica.id, &**record, has_ended, to_milliseconds(lifetime)));
    Some((invocation, record.len()))
}
