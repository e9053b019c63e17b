//! One sorted, paged list of entries.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use super::{Entry, Kind};
use crate::protocol::Listing;

impl Kind {
    /// The list that holds the item of this kind whose name or URI is `key`.
    pub(crate) fn get_listing(self, key: &str) -> Listing {
        match self {
            Kind::Tool => Listing::Tools,
            Kind::Resource if key.contains('{') => Listing::Templates,
            Kind::Resource => Listing::Resources,
            Kind::Prompt => Listing::Prompts,
            Kind::Method => Listing::Methods,
        }
    }
}

#[derive(Default)]
pub(crate) struct Collection(BTreeMap<Box<str>, Arc<Entry>>);

impl Collection {
    pub(crate) fn get(&self, key: &str) -> Option<&Arc<Entry>> {
        self.0.get(key)
    }

    pub(super) fn insert(&mut self, entry: Arc<Entry>) {
        self.0.insert(entry.key().into(), entry);
    }

    pub(super) fn remove(&mut self, key: &str) -> Option<Arc<Entry>> {
        self.0.remove(key)
    }

    /// Up to `radius` entries from each side of the sort position of `key`, in order.
    pub(crate) fn iter_around(
        &self,
        key: &str,
        radius: usize,
    ) -> impl Iterator<Item = &Arc<Entry>> {
        let mut preceding = self.0.range::<str, _>((Bound::Unbounded, Bound::Excluded(key)));
        self.iter_after(preceding.nth_back(radius).map(|(key, _)| &**key)).take(2 * radius)
    }

    /// The entries in key order, starting after `last_key` if there is one.
    pub(crate) fn iter_after(&self, last_key: Option<&str>) -> impl Iterator<Item = &Arc<Entry>> {
        let start = last_key.map_or(Bound::Unbounded, Bound::Excluded);
        self.0.range::<str, _>((start, Bound::Unbounded)).map(|(_, entry)| entry)
    }
}
