//! Authorization of a request for an item.
//!
//! Every access to an item (a call, a nested call, a completion, a subscription, a task, a list)
//! passes through [`Server::authorize`] or [`Server::is_visible_to`], with an explicit [`Access`].
//! Filters are application code, so they never run under the registry's lock.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use super::registry::{Entry, Kind};
use super::{Call, Server};
use crate::identity::{Access, Identity};
use crate::json::truncate_for_error;
use crate::protocol::{JsonObject, Listing, RpcError, ToolHints};
use crate::schema::nearest;
use crate::uri_template::Variables;

/// The maximum length of a URI that is matched against templates.
const MAX_URI_BYTES: usize = 64 * 1024;
/// The count of names on each side of an unknown name that are compared with it. It bounds the cost
/// of a failed lookup.
const SUGGESTION_RADIUS: usize = 250;

/// The description of an item that is passed to a filter.
#[derive(Debug)]
#[non_exhaustive]
pub struct ItemSummary<'a> {
    /// Whether it is a tool, a resource or a prompt.
    pub kind: Kind,
    /// Its name, or a resource's URI or URI template.
    pub key: &'a str,
    /// A tool's hints.
    pub hints: ToolHints,
    /// The scopes that it requires.
    pub scopes: &'a [String],
    /// Its [tags](super::registry::Item::tag).
    pub tags: &'a [String],
    /// Its `_meta`.
    pub meta: Option<&'a JsonObject>,
}

impl<'a> ItemSummary<'a> {
    pub(super) fn new(entry: &'a Entry) -> Self {
        let item = &entry.item;
        Self {
            kind: item.kind,
            key: entry.key(),
            hints: item.hints.unwrap_or_default(),
            scopes: &item.scopes,
            tags: &item.tags,
            meta: item.meta.as_ref(),
        }
    }
}

pub(crate) type Filter = Arc<dyn Fn(Option<&Identity>, &ItemSummary) -> bool + Send + Sync>;

/// Why a caller cannot use an item.
pub(crate) enum Denial {
    /// The item must appear not to exist.
    Hidden,
    /// The item stays listed, so that a client can start step-up authorization.
    InsufficientScope(RpcError),
}

impl Denial {
    pub(super) fn into_error(self, create_not_found_error: impl FnOnce() -> RpcError) -> RpcError {
        match self {
            Self::Hidden => create_not_found_error(),
            Self::InsufficientScope(error) => error,
        }
    }
}

impl Server {
    /// Returns the access of `identity`, with all implied scopes added.
    pub fn resolve_access(&self, mut identity: Identity) -> Access {
        let is_applicable = |identity: &Identity, (granted, implied): &(String, String)| {
            identity.has_scope(granted) && !identity.has_scope(implied)
        };
        while let Some((_, implied)) =
            self.config().implied_scopes.iter().find(|rule| is_applicable(&identity, rule))
        {
            identity.scopes.insert(implied.clone());
        }
        Access::Identified(Arc::new(identity))
    }

    /// Every scope that an item requires.
    pub fn list_required_scopes(&self) -> BTreeSet<String> {
        self.registry().entries().flat_map(|entry| entry.item.scopes.iter().cloned()).collect()
    }

    /// Checks that `access` may use all of `entries`.
    pub(crate) fn authorize<'a>(
        &self,
        entries: impl Iterator<Item = &'a Arc<Entry>>,
        access: &Access,
    ) -> Result<(), Denial> {
        let mut outcome = Ok(());
        for entry in entries {
            if !self.is_visible_to(entry, access) {
                return Err(Denial::Hidden);
            }
            outcome =
                outcome.and_then(|()| check_scopes(entry.item.kind, &entry.item.scopes, access));
        }
        outcome
    }

    /// Checks that `access` may still use a task of `tool`, which required `scopes` when it began.
    /// A task outlives the removal or hiding of its tool.
    pub(crate) fn authorize_task(
        &self,
        tool: &str,
        scopes: &[String],
        access: &Access,
    ) -> Result<(), Denial> {
        let entry = self.registry().get(Kind::Tool, tool).cloned();
        if entry.is_some_and(|entry| !self.passes_filters(&entry, access)) {
            return Err(Denial::Hidden);
        }
        check_scopes(Kind::Tool, scopes, access)
    }

    pub(crate) fn is_visible_to(&self, entry: &Entry, access: &Access) -> bool {
        !entry.is_hidden() && self.passes_filters(entry, access)
    }

    fn passes_filters(&self, entry: &Entry, access: &Access) -> bool {
        let mut filters = self.config().filters.iter().chain(&entry.item.filters);
        filters.all(|filter| filter(access.identity(), &ItemSummary::new(entry)))
    }

    /// Whether no item matches `key`, as opposed to one that is hidden or a URI that is too long.
    pub(super) fn is_unregistered(&self, kind: Kind, key: &str) -> bool {
        let registry = self.registry();
        registry.get(kind, key).is_none()
            && (kind != Kind::Resource
                || key.len() <= MAX_URI_BYTES && registry.resolve_resource(key).is_none())
    }

    /// Whether a scope or a filter decides who can use `entry`.
    pub(crate) fn is_restricted(&self, entry: &Entry) -> bool {
        let item = &entry.item;
        !(self.config().filters.is_empty() && item.filters.is_empty() && item.scopes.is_empty())
    }

    /// Up to `max_count` listed entries that `access` can see, from after the key `last_key`.
    pub(crate) fn list_visible(
        &self,
        listing: Listing,
        last_key: Option<&str>,
        max_count: usize,
        access: &Access,
    ) -> Vec<Arc<Entry>> {
        let mut visible = Vec::new();
        let mut last_examined: Option<Arc<Entry>> = None;
        while visible.len() < max_count {
            let last_key = last_examined.as_ref().map(|entry| entry.key()).or(last_key);
            let registry = self.registry();
            let candidates = registry.collection(listing).iter_after(last_key);
            let mut chunk: Vec<_> = candidates.take(max_count - visible.len()).cloned().collect();
            drop(registry);
            let Some(last_entry) = chunk.last() else { break };
            last_examined = Some(Arc::clone(last_entry));
            chunk.retain(|entry| entry.item.is_listed && self.is_visible_to(entry, access));
            visible.append(&mut chunk);
        }
        visible
    }
}

fn check_scopes(kind: Kind, scopes: &[String], access: &Access) -> Result<(), Denial> {
    let is_granted =
        |scope: &String| access.identity().is_some_and(|identity| identity.has_scope(scope));
    if matches!(access, Access::Local) || scopes.iter().all(is_granted) {
        return Ok(());
    }
    let message = format!("This {kind} needs a token with the scope {}.", scopes.join(" "));
    let error = RpcError::new(RpcError::INSUFFICIENT_SCOPE, message);
    Err(Denial::InsufficientScope(error.with_data(json!({ "scopes": scopes }))))
}

impl Call {
    /// The item with this name or URI template, if the caller may use it.
    pub(crate) fn find_item(&self, kind: Kind, key: &str) -> Result<Arc<Entry>, RpcError> {
        let create_not_found_error = || self.create_unknown_item_error(kind, key);
        let entry = self.server().registry().get(kind, key).cloned();
        let entry = entry.ok_or_else(create_not_found_error)?;
        let authorized = self.server().authorize(std::iter::once(&entry), &self.source().access);
        authorized.map_err(|denial| denial.into_error(create_not_found_error))?;
        Ok(entry)
    }

    /// The resource at `uri`, if the caller may read it. A hidden one does not fall through to a
    /// less specific template, which might serve the same data.
    pub(crate) fn find_resource<'u>(
        &self,
        uri: &'u str,
    ) -> Result<(Arc<Entry>, Variables<'u>), RpcError> {
        if uri.len() > MAX_URI_BYTES {
            let message = format!("The URI is over {MAX_URI_BYTES} bytes long.");
            return Err(RpcError::invalid_params(message));
        }
        let create_not_found_error = || self.create_unknown_resource_error(uri);
        let resource_match = self.server().registry().resolve_resource(uri);
        let resource_match = resource_match.ok_or_else(create_not_found_error)?;
        let authorized = self.server().authorize(resource_match.entries(), &self.source().access);
        authorized.map_err(|denial| denial.into_error(create_not_found_error))?;
        Ok((resource_match.entry, resource_match.variables))
    }

    pub(crate) fn create_unknown_resource_error(&self, uri: &str) -> RpcError {
        let message = format!("Resource not found: {}", truncate_for_error(uri));
        RpcError::new(self.revision().resource_not_found_code(), message)
            .with_data(json!({ "uri": uri }))
    }

    fn create_unknown_item_error(&self, kind: Kind, key: &str) -> RpcError {
        if kind == Kind::Method {
            return RpcError::method_not_found(key);
        }
        let server = self.server();
        let registry = server.registry();
        let collection = registry.collection(kind.get_listing(key));
        let mut neighbors: Vec<_> =
            collection.iter_around(key, SUGGESTION_RADIUS).cloned().collect();
        drop(registry);
        neighbors.retain(|entry| {
            entry.item.is_listed && server.is_visible_to(entry, &self.source().access)
        });
        let suggestion = nearest(key, neighbors.iter().map(|entry| entry.key()));
        let hint = suggestion.map(|name| format!(" Did you mean `{name}`?")).unwrap_or_default();
        RpcError::invalid_params(format!("Unknown {kind} `{}`.{hint}", truncate_for_error(key)))
    }
}
