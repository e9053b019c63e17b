//! The queue of requests that wait for a unit of a budget.

use std::collections::{BTreeMap, BTreeSet};

use super::caller::{CallerId, CallerMap};

/// Orders waiters by the amount that their caller holds, and then by arrival. Each operation takes
/// logarithmic time.
pub(super) struct WaiterQueue<T> {
    callers: CallerMap<CallerQueue<T>>,
    /// Each caller's held amount and oldest waiter id.
    order: BTreeSet<(usize, u64, CallerId)>,
    next_id: u64,
}

struct CallerQueue<T> {
    held: usize,
    waiters: BTreeMap<u64, T>,
}

impl<T> CallerQueue<T> {
    fn get_order_key(&self, caller: CallerId) -> Option<(usize, u64, CallerId)> {
        self.waiters.first_key_value().map(|(&id, _)| (self.held, id, caller))
    }
}

impl<T> WaiterQueue<T> {
    pub(super) fn new() -> Self {
        Self { callers: CallerMap::default(), order: BTreeSet::new(), next_id: 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    /// The caller and the id of the waiter that is served next.
    pub(super) fn get_first(&self) -> Option<(CallerId, u64)> {
        self.order.first().map(|&(_, id, caller)| (caller, id))
    }

    /// Adds a waiter of `caller`, which holds `held`, and returns the waiter's id.
    pub(super) fn push(&mut self, caller: CallerId, held: usize, waiter: T) -> u64 {
        let id = self.next_id;
        self.next_id += 1;
        self.callers.entry(caller).or_insert(CallerQueue { held, waiters: BTreeMap::new() });
        self.update(caller, |queue| queue.waiters.insert(id, waiter));
        id
    }

    pub(super) fn remove(&mut self, caller: CallerId, id: u64) -> Option<T> {
        self.update(caller, |queue| queue.waiters.remove(&id))?
    }

    /// Must follow each change of the amount that `caller` holds.
    pub(super) fn set_held(&mut self, caller: CallerId, held: usize) {
        if !self.is_empty() {
            self.update(caller, |queue| queue.held = held);
        }
    }

    /// Applies `change` to the queue of `caller`, if it has one, and reorders that caller.
    fn update<R>(
        &mut self,
        caller: CallerId,
        change: impl FnOnce(&mut CallerQueue<T>) -> R,
    ) -> Option<R> {
        let queue = self.callers.get_mut(&caller)?;
        if let Some(key) = queue.get_order_key(caller) {
            self.order.remove(&key);
        }
        let output = change(queue);
        if let Some(key) = queue.get_order_key(caller) {
            self.order.insert(key);
        } else {
            self.callers.remove(&caller);
        }
        Some(output)
    }
}
