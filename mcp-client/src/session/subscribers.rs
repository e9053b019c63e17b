//! The registry that routes change notifications to subscriptions.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use mcp_fn_core::protocol::Request;
use mcp_fn_core::util::lock;
use serde_json::Value;
use tokio::sync::{Notify, watch};

use crate::error::Error;
use crate::notification::Change;

/// The maximum number of queued changes. Only updates below a subscribed URI can reach it.
const MAX_QUEUED_CHANGES: usize = 1024;
const LIST_CHANGES: [Change; 3] = [Change::Tools, Change::Resources, Change::Prompts];

#[derive(Default)]
pub(crate) struct Subscriber {
    /// The subscribed resource, or `None` for list changes.
    pub uri: Option<String>,
    pub changes: Mutex<VecDeque<Change>>,
    pub changed: Notify,
    /// `None` until the server has acknowledged the subscription.
    pub status: watch::Sender<Option<Result<(), Error>>>,
}

impl Subscriber {
    fn matches_change(&self, change: &Change) -> bool {
        match (change, &self.uri) {
            (Change::Updated(updated_uri), Some(uri)) => updated_uri
                .strip_prefix(uri.trim_end_matches('/'))
                .is_some_and(|suffix| suffix.is_empty() || suffix.starts_with(['/', '#'])),
            (Change::Updated(_), None) | (_, Some(_)) => false,
            (_, None) => true,
        }
    }

    fn push_change(&self, change: Change) {
        let mut changes = lock(&self.changes);
        let change = match &self.uri {
            Some(uri) if changes.len() >= MAX_QUEUED_CHANGES => Change::Updated(uri.clone()),
            _ => change,
        };
        if !changes.contains(&change) {
            changes.push_back(change);
            self.changed.notify_one();
        }
    }

    pub(crate) async fn wait_for_failure(&self) -> Error {
        let mut status = self.status.subscribe();
        let failed_status = status.wait_for(|status| matches!(status, Some(Err(_)))).await;
        failed_status
            .ok()
            .and_then(|failed_status| failed_status.clone()?.err())
            .unwrap_or(Error::Closed)
    }
}

/// The active subscriptions, by the id of their `subscriptions/listen` request if they have one.
#[derive(Default)]
pub(crate) struct SubscriberRegistry {
    by_request_id: Mutex<HashMap<u64, Arc<Subscriber>>>,
    /// Prevents a delayed `resources/unsubscribe` from being sent after a new subscription to the
    /// same URI.
    pub subscribe_lock: tokio::sync::Mutex<()>,
}

impl SubscriberRegistry {
    pub(crate) fn publish_change(&self, id: Option<u64>, change: &Change) {
        let subscribers = lock(&self.by_request_id);
        let Some(id) = id else {
            for subscriber in
                subscribers.values().filter(|subscriber| subscriber.matches_change(change))
            {
                subscriber.push_change(change.clone());
            }
            return;
        };
        if let Some(subscriber) = subscribers.get(&id) {
            subscriber.push_change(change.clone());
        }
    }

    /// Reports every subscribed item as changed, after a gap in which notifications may have been
    /// lost.
    pub(crate) fn report_all_changed(&self, id: Option<u64>) {
        for (_, subscriber) in
            lock(&self.by_request_id).iter().filter(|&(&key, _)| id.is_none_or(|id| id == key))
        {
            match &subscriber.uri {
                Some(uri) => subscriber.push_change(Change::Updated(uri.clone())),
                None => {
                    for change in LIST_CHANGES {
                        subscriber.push_change(change);
                    }
                }
            }
        }
    }

    pub(crate) fn handle_acknowledgement(&self, id: Option<u64>, message: &Request) {
        let Some(subscriber) = id.and_then(|id| lock(&self.by_request_id).get(&id).cloned()) else {
            return;
        };
        let params: Value = message.params().unwrap_or_default();
        let acknowledged_uris = params["notifications"]["resourceSubscriptions"].as_array();
        let status = match &subscriber.uri {
            Some(uri) if acknowledged_uris.is_none_or(Vec::is_empty) => {
                Err(Error::Unexpected(format!("the server does not report changes to {uri}")))
            }
            _ => Ok(()),
        };
        if subscriber.status.send_replace(Some(status)).is_some() {
            self.report_all_changed(id);
        }
    }

    pub(crate) fn list_uris(&self) -> BTreeSet<String> {
        lock(&self.by_request_id).values().filter_map(|subscriber| subscriber.uri.clone()).collect()
    }

    pub(crate) fn insert(&self, id: u64, subscriber: Arc<Subscriber>) {
        lock(&self.by_request_id).insert(id, subscriber);
    }

    pub(crate) fn remove(&self, subscriber: &Arc<Subscriber>) {
        lock(&self.by_request_id).retain(|_, other| !Arc::ptr_eq(other, subscriber));
    }
}
