//! The registry of a server's tools, resources, prompts and custom methods.

mod collection;
mod declaration;
mod definition;
mod entry;
mod error;
mod item;
mod options;
mod redirect;
mod resolve;
mod template_index;

use std::sync::Arc;

pub(crate) use collection::Collection;
pub use declaration::{Boundary, Declaration, Module};
pub(crate) use entry::Entry;
pub use error::BuildError;
pub use item::{Item, Kind, TaskSupport};
pub(crate) use options::APPS_EXTENSION;
pub use redirect::ToolCall;
use resolve::ResourceIndex;

use crate::protocol::Listing;

#[derive(Default)]
pub(crate) struct Registry {
    collections: [Collection; 5],
    resources: ResourceIndex,
    pub feature_counts: FeatureCounts,
    pub tools_version: u64,
}

/// The count of entries that use each feature which affects capabilities or lists.
#[derive(Clone, Copy, Default)]
pub(crate) struct FeatureCounts {
    pub listers: isize,
    pub filtered: isize,
    pub tasks: isize,
    pub views: isize,
}

impl FeatureCounts {
    fn apply_delta(&mut self, entry: &Entry, delta: isize) {
        let item = &entry.item;
        let listing = entry.listing();
        self.listers += delta * isize::from(listing == Listing::Templates && item.lister.is_some());
        self.filtered += delta * isize::from(!item.filters.is_empty());
        self.tasks += delta * isize::from(listing == Listing::Tools && item.task.is_some());
        self.views += delta * isize::from(listing == Listing::Tools && item.view_uri().is_some());
    }
}

impl Registry {
    pub(crate) fn collection(&self, listing: Listing) -> &Collection {
        &self.collections[listing as usize]
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.collections.iter().flat_map(|collection| collection.iter_after(None))
    }

    /// The entry with this name, URI or URI template.
    pub(crate) fn get(&self, kind: Kind, key: &str) -> Option<&Arc<Entry>> {
        self.collection(kind.get_listing(key)).get(key)
    }

    pub(crate) fn remove(&mut self, kind: Kind, key: &str) -> Option<Arc<Entry>> {
        let entry = self.collections[kind.get_listing(key) as usize].remove(key)?;
        self.resources.remove(&entry);
        self.feature_counts.apply_delta(&entry, -1);
        self.tools_version += u64::from(kind == Kind::Tool);
        Some(entry)
    }

    /// Adds `entry`, or returns the existing entry that it conflicts with. An unlisted entry yields
    /// its key to a listed one.
    pub(crate) fn insert(&mut self, entry: Arc<Entry>) -> Result<(), Arc<Entry>> {
        let same_key = self.collection(entry.listing()).get(entry.key());
        if let Some(conflict) = same_key.or_else(|| self.resources.find_equivalent(&entry)).cloned()
        {
            match (conflict.item.is_listed, entry.item.is_listed) {
                (true, false) => return Ok(()),
                (false, true) => drop(self.remove(conflict.item.kind, conflict.key())),
                _ => return Err(conflict),
            }
        }
        self.resources.insert(&entry);
        self.feature_counts.apply_delta(&entry, 1);
        self.tools_version += u64::from(entry.item.kind == Kind::Tool);
        self.collections[entry.listing() as usize].insert(entry);
        Ok(())
    }
}
