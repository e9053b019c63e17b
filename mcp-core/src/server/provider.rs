//! Mounts whose items differ between callers, or are not all known in advance.

use std::sync::{Arc, PoisonError};

use super::handler::{Context, ToolError};
use super::mount::WeakMountHandle;
use super::registry::{Entry, Item, Kind};
use super::{MountHandle, Reply, Server};
use crate::caller::Caller;
use crate::protocol::{JsonObject, Listing, RpcError};
use crate::util::{BoxFuture, join_all};

/// One of the four lists of a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemList {
    /// `tools/list`.
    Tools,
    /// `resources/list`.
    Resources,
    /// `resources/templates/list`.
    ResourceTemplates,
    /// `prompts/list`.
    Prompts,
}

impl ItemList {
    /// The kind of its items.
    pub fn kind(self) -> Kind {
        match self {
            Self::Tools => Kind::Tool,
            Self::Resources | Self::ResourceTemplates => Kind::Resource,
            Self::Prompts => Kind::Prompt,
        }
    }
}

/// The result of [`ItemProvider::find_item`].
#[derive(Debug)]
pub enum ItemMatch {
    /// The item has the requested name or URI.
    Exact(Item),
    /// The item may serve the requested URI. Among providers the highest rank wins, and a tie is
    /// reported as not found. The URI might be another spelling of a registered resource, so the
    /// caller must be authorized for all of this provider's.
    Partial {
        /// The item whose handler gets the request.
        item: Item,
        /// How specific the match is.
        rank: usize,
    },
}

/// Extends the items that a [`MountHandle`] has registered. Every method has a default.
///
/// The items that it returns get the mount's prefix, state, middleware and filters, and are
/// authorized like any other. Keys are given without the prefix.
#[expect(unused_variables)]
pub trait ItemProvider: Send + Sync + 'static {
    /// The items of `list` for the caller of `ctx`, in place of those that the mount has registered.
    /// `None` keeps those.
    fn list_items<'a>(
        &'a self,
        ctx: &'a Context,
        list: ItemList,
    ) -> BoxFuture<'a, Option<Vec<Item>>> {
        Box::pin(async { None })
    }

    /// The item for a name or URI that no registered item matches.
    fn find_item<'a>(
        &'a self,
        ctx: &'a Context,
        kind: Kind,
        key: &'a str,
    ) -> BoxFuture<'a, Option<ItemMatch>> {
        Box::pin(async { None })
    }

    /// Serves `completion/complete` for one of the mount's items. `None` leaves it to the item.
    fn complete<'a>(
        &'a self,
        ctx: &'a Context,
        kind: Kind,
        key: &'a str,
    ) -> BoxFuture<'a, Result<Option<Reply>, ToolError>> {
        Box::pin(async { Ok(None) })
    }

    /// Accepts or rejects a subscription to one of the mount's resources. Report updates with
    /// [`Server::resource_updated_for`].
    fn subscribe<'a>(
        &'a self,
        ctx: &'a Context,
        uri: &'a str,
    ) -> BoxFuture<'a, Result<(), ToolError>> {
        Box::pin(async { Ok(()) })
    }

    /// Ends one subscription of `caller`, which may be one that another provider has accepted. It is
    /// not called for a session that ends or expires.
    fn unsubscribe(&self, caller: &Caller, uri: &str) {}

    /// Receives `notifications/roots/list_changed`. It must not block.
    fn handle_roots_change(&self, caller: &Caller) {}

    /// Called when a client has deleted its session, but not always when one expires. It must not
    /// block.
    fn handle_session_end(&self, caller: &Caller) {}

    /// Text to append to the server's instructions.
    fn get_instructions(&self) -> Option<String> {
        None
    }

    /// Entries to add to the `extensions` of the server's capabilities.
    fn get_extensions(&self) -> JsonObject {
        JsonObject::new()
    }
}

#[derive(Clone)]
pub(crate) struct MountedProvider {
    pub provider: Arc<dyn ItemProvider>,
    pub(super) mount: WeakMountHandle,
}

impl MountedProvider {
    pub(crate) fn owns(&self, entry: &Entry) -> bool {
        entry.item.owner_id == Some(self.mount.id)
    }

    /// `key` without the mount's prefixes, or `None` if it lacks them.
    pub(crate) fn strip_prefixes<'k>(&self, kind: Kind, key: &'k str) -> Option<&'k str> {
        let prefixes = self.mount.scopes.iter().rev().filter_map(|scope| scope.prefix.as_deref());
        (prefixes.filter(|_| kind != Kind::Resource))
            .try_fold(key, |key, prefix| key.strip_prefix(prefix)?.strip_prefix('_'))
    }

    fn create_entry(&self, item: Item) -> Option<Arc<Entry>> {
        let entry = self.mount.upgrade()?.create_entry(item);
        entry.inspect_err(|error| tracing::warn!("skipped an item: {error}")).ok()
    }
}

impl MountHandle {
    /// Lets `provider` extend this handle's items, in place of any earlier provider.
    ///
    /// The server owns it, so it should keep only a [weak](Self::downgrade) handle.
    pub fn set_provider(&self, provider: Arc<dyn ItemProvider>) {
        let mount = self.downgrade();
        let providers = &self.server().shared.providers;
        let mut providers = providers.write().unwrap_or_else(PoisonError::into_inner);
        providers.retain(|other| other.mount.id != mount.id);
        providers.push(MountedProvider { provider, mount });
        providers.sort_by_key(|provider| provider.mount.id);
    }
}

impl Server {
    pub(crate) fn list_providers(&self) -> Vec<MountedProvider> {
        self.shared.providers.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn has_providers(&self) -> bool {
        !self.shared.providers.read().unwrap_or_else(PoisonError::into_inner).is_empty()
    }

    pub(crate) fn find_provider(&self, entry: &Entry) -> Option<MountedProvider> {
        entry.item.owner_id?;
        self.list_providers().into_iter().find(|provider| provider.owns(entry))
    }
}

impl Context {
    /// The caller's entries of `listing` after `last_key`, if any provider replaces its registered
    /// ones.
    pub(crate) async fn list_provided_entries(
        &self,
        listing: Listing,
        last_key: Option<&str>,
    ) -> Option<Vec<Arc<Entry>>> {
        let list = match listing {
            Listing::Tools => ItemList::Tools,
            Listing::Resources => ItemList::Resources,
            Listing::Templates => ItemList::ResourceTemplates,
            Listing::Prompts => ItemList::Prompts,
            Listing::Methods => return None,
        };
        let server = self.call().server();
        let access = &self.call().source().access;
        let providers = server.list_providers();
        let lists = providers.iter().map(|mounted| mounted.provider.list_items(self, list));
        let lists = join_all(lists.collect()).await;
        if lists.iter().all(Option::is_none) {
            return None;
        }
        self.call().mark_caller_specific();
        let mut entries = server.list_visible(listing, last_key, usize::MAX, access);
        for (provider, items) in providers.iter().zip(lists) {
            let Some(items) = items else { continue };
            entries.retain(|entry| !provider.owns(entry));
            let is_listed = |entry: &Arc<Entry>| {
                let registered = server.registry().get(list.kind(), entry.key()).cloned();
                Some(entry.key()) > last_key
                    && entry.listing() == listing
                    && registered.is_none_or(|other| provider.owns(&other) && !other.is_hidden())
                    && server.is_visible_to(entry, access)
            };
            let provided = items.into_iter().filter_map(|item| provider.create_entry(item));
            entries.extend(provided.filter(is_listed));
        }
        entries.sort_by(|left, right| left.key().cmp(right.key()));
        entries.dedup_by(|left, right| left.key() == right.key());
        Some(entries)
    }

    /// Asks the providers for `key`, after its lookup has failed with `error`.
    pub(crate) async fn find_provided_entry(
        &self,
        kind: Kind,
        key: &str,
        error: RpcError,
    ) -> Result<Arc<Entry>, RpcError> {
        let server = self.call().server();
        let providers = server.list_providers();
        if providers.is_empty() || kind == Kind::Method || !server.is_unregistered(kind, key) {
            return Err(error);
        }
        let lookups = providers.iter().map(|mounted| -> BoxFuture<_> {
            match mounted.strip_prefixes(kind, key) {
                Some(key) => mounted.provider.find_item(self, kind, key),
                None => Box::pin(async { None }),
            }
        });
        let matches = join_all(lookups.collect()).await;
        let Some((provider, item, is_exact)) = select_best_match(&providers, matches) else {
            return Err(error);
        };
        let Some(entry) = provider.create_entry(item) else { return Err(error) };
        let mut required = vec![Arc::clone(&entry)];
        if !is_exact {
            let is_sibling = |other: &&Arc<Entry>| other.item.kind == kind && provider.owns(other);
            required.extend(server.registry().entries().filter(is_sibling).cloned());
        }
        let authorized = server.authorize(required.iter(), &self.call().source().access);
        authorized.map(|()| entry).map_err(|denial| denial.into_error(|| error))
    }
}

/// The provider and item of the only match with the highest rank, and whether that match is exact.
fn select_best_match(
    providers: &[MountedProvider],
    matches: Vec<Option<ItemMatch>>,
) -> Option<(&MountedProvider, Item, bool)> {
    let rank_match = |(provider, found)| match found? {
        ItemMatch::Exact(item) => Some(((true, 0), provider, item)),
        ItemMatch::Partial { item, rank } => Some(((false, rank), provider, item)),
    };
    let mut ranked: Vec<_> = providers.iter().zip(matches).filter_map(rank_match).collect();
    ranked.sort_by_key(|&(rank, ..)| rank);
    let (rank @ (is_exact, _), provider, item) = ranked.pop()?;
    let is_unique = ranked.last().is_none_or(|&(other_rank, ..)| other_rank < rank);
    is_unique.then_some((provider, item, is_exact))
}
