//! Tracks the sessions that have an HTTP request in progress, and so must not be evicted.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Mutex;

use mcp_fn_core::util::lock;
use uuid::Uuid;

/// Counts each session's HTTP requests that have no response yet. This covers the interval between
/// reading the store and starting the call or the stream.
#[derive(Default)]
pub(super) struct PendingRequests(Mutex<HashMap<Uuid, usize>>);

impl PendingRequests {
    pub(super) fn register(&self, id: Uuid) -> RequestGuard<'_> {
        *lock(&self.0).entry(id).or_default() += 1;
        RequestGuard { requests: self, id }
    }

    pub(super) fn contains(&self, id: &str) -> bool {
        Uuid::try_parse(id).is_ok_and(|id| lock(&self.0).contains_key(&id))
    }
}

/// Marks a session as active until it is dropped.
pub(crate) struct RequestGuard<'a> {
    requests: &'a PendingRequests,
    id: Uuid,
}

impl Drop for RequestGuard<'_> {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = lock(&self.requests.0).entry(self.id) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
