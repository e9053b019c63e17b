//! The session store of a server that is one process.

mod events;
mod pool;
mod table;

use std::fmt;
use std::future::ready;
use std::sync::{Arc, Mutex};

use mcp_fn_core::backend::{StoreFuture, Unavailable};
use mcp_fn_core::util::lock;
use table::Table;
use tokio::runtime::Handle;

use super::{ActivityProbe, ActivityProbes, Event, SessionStore, StoredSession};
use crate::limits::SessionLimits;

/// Stores sessions in memory. This is the default.
///
/// Its budgets have the `count` and `memory_bytes` that its first session was created with.
#[derive(Default)]
pub struct MemorySessions {
    /// `None` until the first session.
    table: Arc<Mutex<Option<Table>>>,
    probes: ActivityProbes,
}

impl MemorySessions {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs `operation`, or returns the default if no session has been created.
    fn with_table<'a, T: Default + Send + 'a>(
        &self,
        operation: impl FnOnce(&mut Table) -> T,
    ) -> StoreFuture<'a, T> {
        Box::pin(ready(Ok(lock(&self.table).as_mut().map(operation).unwrap_or_default())))
    }

    fn schedule_event_removal(&self, id: &str, sequence: u64) {
        let Ok(runtime) = Handle::try_current() else { return };
        let table = Arc::downgrade(&self.table);
        let id = id.to_owned();
        runtime.spawn(async move {
            tokio::time::sleep(SessionLimits::OVERSIZED_EVENT_LIFETIME).await;
            if let Some(table) = table.upgrade()
                && let Some(table) = lock(&table).as_mut()
            {
                table.events.remove_event(&id, sequence);
            }
        });
    }
}

impl SessionStore for MemorySessions {
    fn create<'a>(
        &'a self,
        id: &'a str,
        record: &'a str,
        limits: &'a SessionLimits,
    ) -> StoreFuture<'a, bool> {
        let mut table = lock(&self.table);
        let table = table.get_or_insert_with(|| Table::new(limits));
        Box::pin(ready(Ok(table.insert(id, record, limits, &self.probes).is_ok())))
    }

    fn get<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Option<StoredSession>> {
        self.with_table(|table| table.get_session(id).cloned())
    }

    fn touch<'a>(
        &'a self,
        id: &'a str,
        is_call: bool,
        limits: &'a SessionLimits,
    ) -> StoreFuture<'a, Option<StoredSession>> {
        self.with_table(|table| table.touch(id, is_call, limits))
    }

    fn update<'a>(
        &'a self,
        id: &'a str,
        old: &'a str,
        new: &'a str,
        _: &'a SessionLimits,
    ) -> StoreFuture<'a, bool> {
        let result = match lock(&self.table).as_mut() {
            Some(table) => table.replace_record(id, old, new, &self.probes),
            None => Ok(false),
        };
        Box::pin(ready(result.map_err(|exhausted| Unavailable(exhausted.to_string()))))
    }

    fn destroy<'a>(&'a self, id: &'a str) -> StoreFuture<'a, ()> {
        self.with_table(|table| table.remove(id))
    }

    fn list(&self) -> StoreFuture<'_, Vec<String>> {
        self.with_table(|table| table.list_ids().map(String::from).collect())
    }

    fn count(&self) -> StoreFuture<'_, usize> {
        self.with_table(|table| table.list_ids().count())
    }

    fn append<'a>(
        &'a self,
        id: &'a str,
        event: &'a Event,
        limits: &'a SessionLimits,
    ) -> StoreFuture<'a, ()> {
        self.with_table(|table| {
            if let Some(sequence) = table.append_event(id, event, limits) {
                self.schedule_event_removal(id, sequence);
            }
        })
    }

    fn events<'a>(
        &'a self,
        id: &'a str,
        stream: &'a str,
        from: u64,
    ) -> StoreFuture<'a, Vec<Event>> {
        self.with_table(|table| match table.get_session(id) {
            Some(_) => table.events.read_stream(id, stream, from),
            None => Vec::new(),
        })
    }

    fn register_activity_probe(&self, probe: ActivityProbe) {
        self.probes.register(probe);
    }
}

impl fmt::Debug for MemorySessions {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("MemorySessions").finish_non_exhaustive()
    }
}
