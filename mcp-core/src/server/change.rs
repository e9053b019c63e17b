//! Changes to the registry of a running server.

use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError, RwLockWriteGuard};

use super::Server;
use super::registry::{BuildError, Entry, Item, Kind, Registry};
use crate::backend::Signal;
use crate::protocol::Change;

/// Each change is notified to clients. `key` is a name, or a resource's URI or URI template.
impl Server {
    /// Adds a tool, resource or prompt.
    pub fn add(&self, item: Item) -> Result<(), BuildError> {
        let kind = item.kind;
        self.insert(item)?;
        self.list_changed(kind);
        Ok(())
    }

    /// Removes an item, and returns whether it existed. Running calls continue.
    pub fn remove(&self, kind: Kind, key: &str) -> bool {
        let removed = self.registry_mut().remove(kind, key);
        if removed.is_some() {
            self.list_changed(kind);
        }
        removed.is_some()
    }

    /// Sets whether an item is hidden, and returns whether it exists. A hidden item cannot be used.
    pub fn set_hidden(&self, kind: Kind, key: &str, is_hidden: bool) -> bool {
        let was_hidden = self.registry().get(kind, key).map(|entry| entry.set_hidden(is_hidden));
        if was_hidden == Some(!is_hidden) {
            self.list_changed(kind);
        }
        was_hidden.is_some()
    }

    /// Notifies clients of a list change that the server cannot detect, such as in the resources
    /// that a template lists.
    pub fn list_changed(&self, kind: Kind) {
        if let Some(change) = kind.to_list_change() {
            self.publish_change(change);
        }
    }

    /// Notifies the subscribers of the resource at `uri` that it has changed.
    #[doc(alias = "notifications/resources/updated")]
    pub fn resource_updated(&self, uri: &str) {
        self.publish_change(Change::Updated(uri.into()));
    }

    fn publish_change(&self, change: Change) {
        self.subscribers().publish(&change);
        Signal::TOPIC.publish(&**self.backend(), None, &Signal::Changed(change));
    }

    pub(super) fn registry_mut(&self) -> RwLockWriteGuard<'_, Registry> {
        self.shared.registry.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn insert(&self, item: Item) -> Result<(), BuildError> {
        let entry = self.create_entry(item)?;
        insert_entry(&mut self.registry_mut(), &entry)
    }

    /// Validates `item`, and gives it the server's state and `map_error` closures.
    pub(super) fn create_entry(&self, mut item: Item) -> Result<Arc<Entry>, BuildError> {
        self.check_view(&item)?;
        let item_label = item.to_string();
        item.states.inherit(&self.config().states);
        item.error_mappers.extend(self.config().error_mappers.iter().cloned());
        if item.redirect.is_some() {
            self.shared.has_redirects.store(true, Ordering::Release);
        }
        let entry = Entry::new(item).map(Arc::new);
        entry.map_err(|reason| BuildError::Invalid { item: item_label, reason })
    }

    /// Checks that the view of `item`, if any, is a `ui://` resource of this server.
    fn check_view(&self, item: &Item) -> Result<(), BuildError> {
        // The server that listed a definition may serve a view that it does not list.
        match item.view_uri().filter(|_| item.definition.is_none()) {
            Some(uri)
                if !uri.starts_with("ui://") || self.registry().resolve_resource(uri).is_none() =>
            {
                let reason = format!("its view `{uri}` is not a `ui://` resource of this server");
                Err(BuildError::Invalid { item: item.to_string(), reason })
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn insert_entry(registry: &mut Registry, entry: &Arc<Entry>) -> Result<(), BuildError> {
    registry.insert(Arc::clone(entry)).map_err(|first| BuildError::Duplicate {
        first: first.item.to_string(),
        second: entry.item.to_string(),
    })
}
