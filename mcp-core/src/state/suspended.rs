//! The calls that wait for the client's response, bounded in count, size and time.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;

use crate::accounting::{Budget, CallerId, Charge, Exhausted};
use crate::executor::AbortOnDrop;
use crate::limits::Limits;
use crate::util::lock;

struct Suspension<W> {
    waiter: W,
    _charges: [Charge; 2],
    _expiry_timer: AbortOnDrop,
}

type Table<W> = Mutex<HashMap<u64, Suspension<W>>>;

/// Dropping a waiter `W` must end its wait.
pub(crate) struct SuspendedCallTable<W> {
    table: Arc<Table<W>>,
    response_timeout: Duration,
    max_charge_bytes: usize,
    next_id: AtomicU64,
    count_budget: Budget,
    memory_budget: Budget,
}

impl<W: Send + 'static> SuspendedCallTable<W> {
    pub(crate) fn new(limits: &Limits) -> Self {
        // One message of the largest size fits beside the others.
        let byte_limit = (limits.held_bytes / 4).saturating_add(limits.message_bytes);
        Self {
            table: Arc::default(),
            response_timeout: limits.answer_timeout,
            max_charge_bytes: limits.message_bytes,
            next_id: AtomicU64::new(1),
            count_budget: Budget::new("suspended_calls", limits.suspended_calls.max(1)),
            memory_budget: Budget::new("held_bytes / 4 + message_bytes", byte_limit),
        }
    }

    /// Stores `waiter` and returns its id.
    ///
    /// At the count limit the oldest call of the largest holder is evicted, so abandoned calls
    /// block no new ones. At the memory limit, `caller` evicts only its own calls and those of
    /// larger holders.
    pub(crate) fn insert(
        &self,
        waiter: W,
        caller: CallerId,
        memory_estimate: usize,
        runtime: &Handle,
    ) -> Result<u64, Exhausted> {
        let byte_count = memory_estimate.min(self.max_charge_bytes);
        let mut memory = loop {
            match self.memory_budget.try_charge(caller, byte_count) {
                Err(_) if self.memory_budget.evict_oldest(caller) => {}
                outcome => break outcome?,
            }
        };
        let mut slot = self.count_budget.try_charge(caller, 1)?;

        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let create_remover = || {
            let table = Arc::downgrade(&self.table);
            move || remove_if_present(&table, id)
        };
        // Locked first, so that no eviction or expiry can precede the insertion.
        let mut table = lock(&self.table);
        memory.on_eviction(create_remover());
        slot.on_eviction(create_remover());
        slot.mark_idle_from(Instant::now());
        let response_timeout = self.response_timeout;
        let remove = create_remover();
        let _expiry_timer = AbortOnDrop::spawn(runtime, async move {
            tokio::time::sleep(response_timeout).await;
            remove();
        });
        table.insert(id, Suspension { waiter, _charges: [memory, slot], _expiry_timer });
        Ok(id)
    }

    pub(crate) fn remove(&self, id: u64) -> Option<W> {
        let suspension = lock(&self.table).remove(&id);
        suspension.map(|suspension| suspension.waiter)
    }
}

fn remove_if_present<W>(table: &Weak<Table<W>>, id: u64) {
    if let Some(table) = table.upgrade() {
        // Bound to a name, so that it is dropped outside the lock.
        let _suspension = lock(&table).remove(&id);
    }
}
