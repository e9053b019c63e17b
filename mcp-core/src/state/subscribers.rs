//! The subscribers to change notifications.
//!
//! Pending changes form a set, not a queue, so the memory of a subscriber that never reads is
//! bounded by the size of its filter.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use crate::caller::Caller;
use crate::protocol::Change;
use crate::uri_template::normalize::unify_spelling;
use crate::util::lock;

/// The number of pending changes above which notifications that do not merge are dropped.
const MAX_PENDING_NOTIFICATIONS: usize = 256;

struct Subscriber {
    caller: Caller,
    filter: Box<dyn Fn(&Change) -> bool + Send + Sync>,
    pending: Mutex<BTreeSet<Change>>,
    changed: Notify,
}

impl Subscriber {
    fn belongs_to(&self, caller: Option<&Caller>) -> bool {
        caller.is_none_or(|caller| *caller == self.caller)
    }
}

/// The subscribers, by their addresses. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct SubscriberRegistry(Arc<Mutex<HashMap<usize, Arc<Subscriber>>>>);

impl SubscriberRegistry {
    pub(crate) fn publish(&self, change: &Change) {
        self.publish_to(None, change);
    }

    /// Publishes to the subscribers of `caller`, or with `None` to all.
    /// They receive the URI of an update in its unified spelling.
    pub(crate) fn publish_to(&self, caller: Option<&Caller>, change: &Change) {
        let change = &match change {
            Change::Updated(uri) => Change::Updated(unify_spelling(uri).into()),
            other => other.clone(),
        };
        let is_recipient = |subscriber: &&Arc<Subscriber>| {
            subscriber.belongs_to(caller) && (subscriber.filter)(change)
        };
        for subscriber in lock(&self.0).values().filter(is_recipient) {
            let mut pending = lock(&subscriber.pending);
            let is_mergeable = !matches!(change, Change::Notification { .. });
            if is_mergeable || pending.len() < MAX_PENDING_NOTIFICATIONS {
                pending.insert(change.clone());
                subscriber.changed.notify_one();
            }
        }
    }

    pub(crate) fn has_subscriber(&self, caller: Option<&Caller>) -> bool {
        lock(&self.0).values().any(|subscriber| subscriber.belongs_to(caller))
    }

    pub(crate) fn subscribe(
        &self,
        caller: Caller,
        filter: impl Fn(&Change) -> bool + Send + Sync + 'static,
    ) -> Subscription {
        let subscriber = Arc::new(Subscriber {
            caller,
            filter: Box::new(filter),
            pending: Mutex::default(),
            changed: Notify::new(),
        });
        lock(&self.0).insert(Arc::as_ptr(&subscriber).addr(), Arc::clone(&subscriber));
        Subscription { registry: self.clone(), subscriber }
    }
}

/// Receives changes until it is dropped.
pub(crate) struct Subscription {
    registry: SubscriberRegistry,
    subscriber: Arc<Subscriber>,
}

impl Subscription {
    /// Waits for changes. While `wait_for_capacity` is pending, they merge.
    pub(crate) async fn receive_changes<F: Future<Output = ()>>(
        &self,
        wait_for_capacity: impl Fn() -> Option<F>,
    ) -> BTreeSet<Change> {
        self.subscriber.changed.notified().await;
        if let Some(capacity) = wait_for_capacity() {
            capacity.await;
        }
        std::mem::take(&mut *lock(&self.subscriber.pending))
    }

    /// Passes each change to `send`, forever.
    pub(crate) async fn deliver<F: Future<Output = ()>>(
        &self,
        wait_for_capacity: impl Fn() -> Option<F>,
        send: impl Fn(&Change),
    ) {
        loop {
            for change in &self.receive_changes(&wait_for_capacity).await {
                send(change);
            }
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        // Bound to a name, so that what the filter has captured is dropped outside the lock.
        let _subscriber = lock(&self.registry.0).remove(&Arc::as_ptr(&self.subscriber).addr());
    }
}
