//! The tasks that this replica has started, and what they are charged for.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::accounting::{Budget, CallerId, Charge, Exhausted};
use crate::limits::Limits;
use crate::util::lock;

/// `T` is the handle of a running task.
pub(crate) struct TaskTable<T> {
    state: Arc<Mutex<State<T>>>,
    task_lifetime: Duration,
    count_budget: Budget,
    byte_budget: Budget,
    /// Limits the requests that decode a large stored record concurrently.
    pub large_read_budget: Budget,
}

struct State<T> {
    /// The tasks whose final record has not been stored yet.
    running: HashMap<String, Arc<T>>,
    finished: HashMap<String, FinishedTask>,
    expiry_order: BTreeSet<(Instant, String)>,
}

struct FinishedTask {
    expires_at: Instant,
    charges: TaskCharges,
    /// Removes the task from this table and from the backend.
    evict: Arc<dyn Fn() + Send + Sync>,
}

/// A task's slot in `tasks`, and its bytes in `task_bytes`.
pub(crate) struct TaskCharges {
    slot: Charge,
    bytes: Charge,
}

/// Lists a task as running until it is dropped.
pub(crate) struct Registration<T> {
    pub id: String,
    pub task: Arc<T>,
    state: Arc<Mutex<State<T>>>,
}

impl<T> Drop for Registration<T> {
    fn drop(&mut self) {
        lock(&self.state).running.remove(&self.id);
    }
}

impl<T> State<T> {
    fn remove_finished(&mut self, id: &str) {
        if let Some((id, task)) = self.finished.remove_entry(id) {
            self.expiry_order.remove(&(task.expires_at, id));
        }
    }

    fn remove_expired(&mut self) {
        let now = Instant::now();
        while let Some((_, id)) = self.expiry_order.first().filter(|(expiry, _)| *expiry <= now) {
            self.remove_finished(&id.clone());
        }
    }
}

impl<T: Send + Sync + 'static> TaskTable<T> {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self {
            state: Arc::new(Mutex::new(State {
                running: HashMap::new(),
                finished: HashMap::new(),
                expiry_order: BTreeSet::new(),
            })),
            count_budget: Budget::new("tasks", limits.tasks),
            byte_budget: Budget::new("task_bytes", limits.task_bytes),
            large_read_budget: Budget::new("large task reads", 2),
            task_lifetime: limits.task_lifetime,
        }
    }

    /// The tasks whose final record has not been stored yet.
    pub(crate) fn list_running(&self) -> Vec<Arc<T>> {
        lock(&self.state).running.values().cloned().collect()
    }

    /// Charges a new task to `caller`, and reserves `expected_result_bytes` for its result.
    pub(crate) fn admit(
        &self,
        id: String,
        task: T,
        caller: CallerId,
        expected_result_bytes: usize,
    ) -> Result<(Registration<T>, TaskCharges), Exhausted> {
        lock(&self.state).remove_expired();
        let reserved_bytes = expected_result_bytes.min(self.byte_budget.limit()).max(1);
        let slot = self.count_budget.try_overcommit(caller, 1)?;
        let bytes = self.byte_budget.try_overcommit(caller, reserved_bytes)?;
        let task = Arc::new(task);
        lock(&self.state).running.insert(id.clone(), Arc::clone(&task));
        Ok((Registration { id, task, state: Arc::clone(&self.state) }, TaskCharges { slot, bytes }))
    }

    /// Charges a task's result, even above the limit: the handler has run, so the result is kept.
    ///
    /// The task is evictable only once it has been fetched. `remove_record` is called on eviction.
    pub(crate) fn finish(
        &self,
        id: &str,
        mut charges: TaskCharges,
        result_bytes: usize,
        remove_record: impl Fn(String) + Send + Sync + 'static,
    ) {
        charges.bytes = self.byte_budget.charge_over_limit(charges.slot.caller(), result_bytes);
        self.byte_budget.evict_idle();

        let state = Arc::downgrade(&self.state);
        let evicted_id = id.to_owned();
        let evict = Arc::new(move || {
            if let Some(state) = state.upgrade() {
                lock(&state).remove_finished(&evicted_id);
            }
            remove_record(evicted_id.clone());
        });
        let expires_at = Instant::now() + self.task_lifetime;
        let mut state = lock(&self.state);
        state.expiry_order.insert((expires_at, id.into()));
        state.finished.insert(id.into(), FinishedTask { expires_at, charges, evict });
    }

    /// Makes a task whose final status has been fetched evictable.
    pub(crate) fn mark_fetched(&self, id: &str) {
        if let Some(task) = lock(&self.state).finished.get_mut(id) {
            for charge in [&mut task.charges.slot, &mut task.charges.bytes] {
                let evict = Arc::clone(&task.evict);
                charge.on_eviction(move || evict());
                charge.mark_idle_from(Instant::now());
            }
        }
    }

    pub(crate) fn get_running_task(&self, id: &str) -> Option<Arc<T>> {
        lock(&self.state).running.get(id).cloned()
    }
}
