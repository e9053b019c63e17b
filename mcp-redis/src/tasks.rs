//! Task records. The operations themselves are in `replicas.lua`.

use std::time::Duration;

use mcp_fn_core::backend::Unavailable;
use mcp_fn_core::util::lock;

use crate::journal::{JournalKey, JournalValue};
use crate::replica::{BULK_THRESHOLD_BYTES, Replica};
use crate::scripts::to_milliseconds;

/// The name of a replica that is never alive. It replaces the writer's name in a record whose
/// latest state is lost, so that the core ends the task as failed.
pub(crate) const LOST_REPLICA: &str = "lost";

impl Replica {
    pub(crate) async fn save_task(
        &self,
        id: &str,
        record: &str,
        has_ended: bool,
        lifetime: Duration,
    ) -> Result<bool, Unavailable> {
        let key = JournalKey::Task(id.into());
        let previous = lock(&self.journal).get(&key).map(|(value, _)| value);
        // The journal is written first, since Redis may store the record and restart before it replies.
        let is_journaled = matches!(previous, None | Some(JournalValue::Running(_)));
        if is_journaled {
            let variant = if has_ended { JournalValue::Ended } else { JournalValue::Running };
            lock(&self.journal).insert(key.clone(), variant(record.into()), lifetime);
        }
        let mut invocation = self.scripts.prepare_task_operation("save_task", id);
        invocation.arg((&self.id, record, has_ended, to_milliseconds(lifetime)));
        let outcome = self.invoke_sized::<bool>(&invocation, record.len()).await;
        // A failed write is replayed, unless it is a task's first, or another replica's task.
        let is_abandoned = match outcome {
            Ok(is_saved) => !is_saved,
            Err(_) => previous.is_none(),
        };
        if is_journaled && is_abandoned {
            lock(&self.journal).remove(&key);
        }
        outcome
    }

    pub(crate) async fn load_task(&self, id: &str) -> Result<Option<String>, Unavailable> {
        let mut invocation = self.scripts.prepare_task_operation("load_task", id);
        let reply: Option<(Option<String>, bool, Option<String>)> =
            self.invoke(invocation.arg(BULK_THRESHOLD_BYTES)).await?;
        let Some((inline_record, has_ended, lost_writer)) = reply else { return Ok(None) };
        let record = match inline_record {
            Some(record) => Some(record),
            None if has_ended => {
                let read = self.shared_reads.join_read(id);
                read.get_or_init(|| self.read_large_record(id)).await.clone()?
            }
            None => self.read_large_record(id).await?,
        };
        Ok(match lost_writer {
            Some(writer) => record.map(|record| record.replace(&writer, LOST_REPLICA)),
            None => record,
        })
    }

    pub(crate) async fn remove_task(&self, id: &str) -> Result<(), Unavailable> {
        let lifetime = self.invoke(&self.scripts.prepare_task_operation("remove_task", id)).await?;
        let lifetime = Duration::from_millis(lifetime);
        lock(&self.journal).insert(JournalKey::Task(id.into()), JournalValue::Deleted, lifetime);
        Ok(())
    }

    /// Reads with a plain command, since a script would copy the record twice more in Redis.
    async fn read_large_record(&self, id: &str) -> Result<Option<String>, Unavailable> {
        let command = redis::Cmd::hget(self.scripts.format_task_key(id), "record");
        self.run_bulk(|mut connection| async move { command.query_async(&mut connection).await })
            .await
    }
}
