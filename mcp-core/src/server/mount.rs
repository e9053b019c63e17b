//! What a mount applies to its items, and the handle through which it changes them.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::change::insert_entry;
use super::handler::{ErrorMapper, States};
use super::registry::{BuildError, Entry, Item, Kind, Registry};
use super::{Filter, ItemSummary, Middleware, Server, Shared};

/// The prefix and settings of one mounted server.
pub(crate) struct MountScope {
    pub prefix: Option<String>,
    pub states: States,
    pub middleware: Vec<Middleware>,
    pub filters: Vec<Filter>,
    pub error_mappers: Vec<ErrorMapper>,
}

impl MountScope {
    pub(crate) fn apply(&self, mut item: Item) -> Item {
        item.states.inherit(&self.states);
        item.middleware.splice(0..0, self.middleware.iter().cloned());
        item.filters.extend(self.filters.iter().cloned());
        item.error_mappers.extend(self.error_mappers.iter().cloned());
        apply_prefix(item, self.prefix.as_deref())
    }
}

/// Prepends `prefix` to the item's name. URIs and method names are unchanged, since results and
/// clients refer to them.
pub(crate) fn apply_prefix(mut item: Item, prefix: Option<&str>) -> Item {
    let Some(prefix) = prefix.filter(|_| item.kind != Kind::Method) else { return item };
    item.name = add_prefix(prefix, &item.name);
    if item.kind == Kind::Resource {
        return item;
    }
    // The item's filters and middleware may match on its unprefixed name.
    let prefix_length = prefix.len() + 1;
    for filter in &mut item.filters {
        let inner = Arc::clone(filter);
        *filter = Arc::new(move |identity, item| {
            inner(identity, &ItemSummary { key: &item.key[prefix_length..], ..*item })
        });
    }
    for middleware in &mut item.middleware {
        let inner = Arc::clone(middleware);
        *middleware = Arc::new(move |ctx, next| inner(ctx.without_prefix(prefix_length), next));
    }
    item
}

fn add_prefix(prefix: &str, name: &str) -> String {
    format!("{prefix}_{name}")
}

/// Adds, replaces and removes the items of one [`on_load`](crate::ServerBuilder::on_load) hook,
/// during that hook or later. Clones share those items.
///
/// Each item gets the prefix, state, middleware, filters and `map_error` closures of the builder
/// that has the hook, and of those that mount it. Names are given without the prefix. Items from
/// any other source are never replaced or removed. Clients are notified of each change.
#[derive(Clone)]
pub struct MountHandle {
    server: Server,
    /// From the innermost mount to the outermost.
    scopes: Arc<[Arc<MountScope>]>,
    /// The `owner_id` of this handle's items.
    id: u64,
}

impl MountHandle {
    pub(crate) fn new(server: &Server, scopes: Vec<Arc<MountScope>>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut states = States::default();
        for scope in &scopes {
            states.inherit(&scope.states);
        }
        states.inherit(&server.config().states);
        let server = Server {
            shared: Arc::clone(&server.shared),
            delegation: None,
            hook_states: Some(Arc::new(states)),
        };
        Self { server, scopes: scopes.into(), id: NEXT_ID.fetch_add(1, Ordering::Relaxed) }
    }

    /// The outermost server. Its [`state`](Server::state) includes that of this mount.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// A handle that does not keep the server alive, for what the server itself owns.
    pub fn downgrade(&self) -> WeakMountHandle {
        WeakMountHandle {
            shared: Arc::downgrade(&self.server.shared),
            hook_states: self.server.hook_states.clone(),
            scopes: Arc::clone(&self.scopes),
            id: self.id,
        }
    }

    /// Adds an item whose name or URI is not in use.
    pub fn add(&self, item: Item) -> Result<(), BuildError> {
        self.server.add(self.apply_scopes(item))
    }

    /// Adds an item, or atomically replaces this handle's item with the same name or URI. A hidden
    /// item stays hidden.
    pub fn replace(&self, item: Item) -> Result<(), BuildError> {
        let entry = self.create_entry(item)?;
        let kind = entry.item.kind;
        let mut registry = self.server.registry_mut();
        let replaced = self.remove_entry(&mut registry, kind, entry.key());
        let result = insert_replacement(&mut registry, &entry, replaced.as_ref());
        drop(registry);
        result.inspect(|()| self.server.list_changed(kind))
    }

    /// Atomically replaces all of this handle's items of `kind` with `items`. Returns an error for
    /// each item that is invalid or whose name or URI is in use; the others are added.
    ///
    /// A tool's view must exist, so replace resources before tools.
    #[must_use = "each error is an item that is not served"]
    pub fn replace_all(
        &self,
        kind: Kind,
        items: impl IntoIterator<Item = Item>,
    ) -> Vec<BuildError> {
        let mut errors = Vec::new();
        let mut entries = Vec::new();
        for item in items {
            let entry = if item.kind == kind {
                self.create_entry(item)
            } else {
                let reason = format!("`replace_all` was called for the kind `{kind}`");
                Err(BuildError::Invalid { item: item.to_string(), reason })
            };
            match entry {
                Ok(entry) => entries.push(entry),
                Err(error) => errors.push(error),
            }
        }
        let mut registry = self.server.registry_mut();
        let is_replaced = |entry: &&Arc<Entry>| entry.item.kind == kind && self.owns(entry);
        let replaced: Vec<_> = registry.entries().filter(is_replaced).cloned().collect();
        let replaced_by_key: HashMap<_, _> =
            replaced.iter().map(|entry| (entry.key(), entry)).collect();
        for entry in &replaced {
            registry.remove(kind, entry.key());
        }
        let has_changed = !replaced.is_empty() || !entries.is_empty();
        for entry in entries {
            let previous = replaced_by_key.get(entry.key()).copied();
            errors.extend(insert_replacement(&mut registry, &entry, previous).err());
        }
        drop(registry);
        if has_changed {
            self.server.list_changed(kind);
        }
        errors
    }

    /// Removes one of this handle's items, and returns whether it existed. `key` is a name, or a
    /// resource's URI or URI template. Running calls continue.
    pub fn remove(&self, kind: Kind, key: &str) -> bool {
        let has_prefix = matches!(kind, Kind::Tool | Kind::Prompt);
        let prefixes = self.scopes.iter().filter_map(|scope| scope.prefix.as_deref());
        let key = (prefixes.filter(|_| has_prefix))
            .fold(key.to_owned(), |name, prefix| add_prefix(prefix, &name));
        let removed = self.remove_entry(&mut self.server.registry_mut(), kind, &key);
        removed.inspect(|_| self.server.list_changed(kind)).is_some()
    }

    fn apply_scopes(&self, item: Item) -> Item {
        let item = Item { owner_id: Some(self.id), ..item };
        self.scopes.iter().fold(item, |item, scope| scope.apply(item))
    }

    pub(super) fn create_entry(&self, item: Item) -> Result<Arc<Entry>, BuildError> {
        self.server.create_entry(self.apply_scopes(item))
    }

    fn owns(&self, entry: &Entry) -> bool {
        entry.item.owner_id == Some(self.id)
    }

    fn remove_entry(&self, registry: &mut Registry, kind: Kind, key: &str) -> Option<Arc<Entry>> {
        registry.get(kind, key).filter(|entry| self.owns(entry))?;
        registry.remove(kind, key)
    }
}

/// A [`MountHandle`] that does not keep its server alive.
#[derive(Clone)]
pub struct WeakMountHandle {
    shared: Weak<Shared>,
    hook_states: Option<Arc<States>>,
    pub(super) scopes: Arc<[Arc<MountScope>]>,
    pub(super) id: u64,
}

impl WeakMountHandle {
    /// The handle, unless its server has been dropped.
    pub fn upgrade(&self) -> Option<MountHandle> {
        let shared = self.shared.upgrade()?;
        let server = Server { shared, delegation: None, hook_states: self.hook_states.clone() };
        Some(MountHandle { server, scopes: Arc::clone(&self.scopes), id: self.id })
    }
}

impl fmt::Debug for WeakMountHandle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("WeakMountHandle").finish_non_exhaustive()
    }
}

fn insert_replacement(
    registry: &mut Registry,
    entry: &Arc<Entry>,
    replaced: Option<&Arc<Entry>>,
) -> Result<(), BuildError> {
    entry.set_hidden(replaced.is_some_and(|replaced| replaced.is_hidden()));
    insert_entry(registry, entry)
}

impl fmt::Debug for MountHandle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("MountHandle").field("server", &self.server).finish_non_exhaustive()
    }
}
