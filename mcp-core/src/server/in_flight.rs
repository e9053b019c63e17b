//! The calls in flight on one connection, by their request ids.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Call;
use crate::protocol::RequestId;

#[derive(Default)]
pub(super) struct InFlightCalls {
    /// Most calls end before the next one starts, and so never enter the map.
    latest: Option<Arc<Call>>,
    earlier: BTreeMap<RequestId, Arc<Call>>,
}

impl InFlightCalls {
    pub(super) fn get(&self, id: &RequestId) -> Option<&Arc<Call>> {
        self.latest.as_ref().filter(|call| call.id() == id).or_else(|| self.earlier.get(id))
    }

    pub(super) fn insert(&mut self, call: Arc<Call>) {
        if let Some(previous) = self.latest.replace(call) {
            self.earlier.insert(previous.id().clone(), previous);
        }
    }

    /// Removes `call` itself. A notification's call is not listed, and may have the id of one that is.
    pub(super) fn remove(&mut self, call: &Call) {
        let is_same = |listed: &Arc<Call>| std::ptr::eq(&**listed, call);
        if self.latest.as_ref().is_some_and(is_same) {
            self.latest = None;
        } else if self.earlier.get(call.id()).is_some_and(is_same) {
            self.earlier.remove(call.id());
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.latest.is_none() && self.earlier.is_empty()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Arc<Call>> {
        self.earlier.values().chain(&self.latest)
    }
}
