//! The four paginated list methods.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;

use super::invoke;
use crate::executor::with_coop_budget;
use crate::protocol::lenient::Fields;
use crate::protocol::{CacheHint, CacheScope, Listing, ResourceInfo, RpcError};
use crate::server::handler::Context;
use crate::server::middleware::{Chain, run_chain};
use crate::server::registry::Entry;
use crate::server::reply::{ListPage, ListRow, ReplyBody};
use crate::server::{Outcome, Reply, Server};
use crate::util::BoxFuture;

pub(super) async fn list_items(ctx: &Context, listing: Listing) -> Outcome {
    #[derive(Deserialize)]
    struct Params {
        cursor: Option<String>,
    }
    let Params { cursor } = ctx.call().request().params()?;
    let cursor = cursor.filter(|cursor| !cursor.is_empty());
    let last_key = cursor.map(|cursor| listing.decode_cursor(&cursor)).transpose()?;
    let server = ctx.call().server();
    let access = &ctx.call().source().access;
    let page_size = server.limits().page_size;

    let mut entries = select_tools(ctx, listing, last_key.as_deref());
    if entries.is_none() && server.has_providers() {
        entries = ctx.list_provided_entries(listing, last_key.as_deref()).await;
    }
    let entries = entries.unwrap_or_else(|| {
        server.list_visible(listing, last_key.as_deref(), page_size.saturating_add(1), access)
    });
    let mut rows: Vec<_> = entries.into_iter().map(ListRow::Entry).collect();
    let listers = get_listers(server, listing);
    for entry in &listers {
        if server.authorize(std::iter::once(entry), access).is_ok() {
            let mut resources = list_template_resources(ctx, entry).await?;
            resources.retain(|info| Some(&info.uri) > last_key.as_ref());
            rows.extend(resources.into_iter().map(|info| ListRow::Listed(info.into())));
            rows.sort_by(|left, right| get_key(left).cmp(get_key(right)));
            rows.dedup_by(|left, right| get_key(left) == get_key(right));
        }
    }
    let has_more = rows.len() > page_size;
    rows.truncate(page_size);
    let next_cursor =
        rows.last().filter(|_| has_more).map(|row| listing.encode_cursor(get_key(row)));
    let cache = get_list_cache_hint(server, listing, &listers);
    Ok(Reply(ReplyBody::ListPage(ListPage { listing, rows, next_cursor, cache })))
}

/// The tools after `last_key` that the server's selector names, unless it keeps the ordinary list.
fn select_tools(
    ctx: &Context,
    listing: Listing,
    last_key: Option<&str>,
) -> Option<Vec<Arc<Entry>>> {
    let selector = ctx.call().server().config().tool_list.as_ref();
    let names = selector.filter(|_| listing == Listing::Tools)?(ctx.server())?;
    let names: BTreeSet<_> = names.into_iter().filter(|name| Some(&**name) > last_key).collect();
    Some(names.iter().filter_map(|name| ctx.server().find_visible_tool(name)).collect())
}

fn get_key(row: &ListRow) -> &str {
    match row {
        ListRow::Entry(entry) => entry.key(),
        ListRow::Listed(info) => &info.uri,
    }
}

/// The templates that add their own resources to `listing`.
fn get_listers(server: &Server, listing: Listing) -> Vec<Arc<Entry>> {
    let registry = server.registry();
    if listing != Listing::Resources || registry.feature_counts.listers == 0 {
        return Vec::new();
    }
    let templates = registry.collection(Listing::Templates).iter_after(None);
    templates.filter(|entry| entry.item.lister.is_some()).cloned().collect()
}

/// The strictest hint of the whole list, since every page must have the same scope.
fn get_list_cache_hint(server: &Server, listing: Listing, listers: &[Arc<Entry>]) -> CacheHint {
    let registry = server.registry();
    let entries = registry.collection(listing).iter_after(None).chain(listers);
    let mut hints = entries.map(|entry| get_cache_hint(server, entry));
    // Nothing is stricter than the default, so the scan stops there.
    let combine = |combined: CacheHint, hint| {
        Some(combined.intersect(hint)).filter(|&hint| hint != CacheHint::default())
    };
    hints.next().and_then(|first| hints.try_fold(first, combine)).unwrap_or_default()
}

/// An item's hint, made private if a scope or a filter applies to it.
pub(super) fn get_cache_hint(server: &Server, entry: &Entry) -> CacheHint {
    let hint = entry.item.cache;
    if server.is_restricted(entry) {
        CacheHint { scope: CacheScope::Private, ..hint }
    } else {
        hint
    }
}

/// The resources that a template lists. None if its middleware rejects the caller.
async fn list_template_resources(
    ctx: &Context,
    entry: &Arc<Entry>,
) -> Result<Vec<ResourceInfo>, RpcError> {
    let outcome = run_chain(ctx.for_item(entry), Chain::Item, run_lister).await;
    let mut resources = match outcome {
        Ok(Reply(ReplyBody::Listed(listed))) => listed?,
        Ok(Reply(ReplyBody::Raw(raw))) => {
            Fields::parse(&raw.payload).unwrap_or_default().read_list("resources")
        }
        _ => {
            ctx.call().mark_caller_specific();
            return Ok(Vec::new());
        }
    };
    // A URI may belong to a more specific item, which the caller may not be able to see.
    let server = ctx.call().server();
    resources.retain(|info| {
        let resource_match = server.registry().resolve_resource(&info.uri);
        resource_match.is_none_or(|resource_match| {
            if resource_match.entries().any(|owner| server.is_restricted(owner)) {
                ctx.call().mark_caller_specific();
            }
            resource_match
                .entries()
                .all(|owner| server.is_visible_to(owner, &ctx.call().source().access))
        })
    });
    for info in &mut resources {
        info.mime_type = info.mime_type.take().or_else(|| entry.item.mime_type.clone());
    }
    Ok(resources)
}

fn run_lister(ctx: Context) -> BoxFuture<'static, Outcome> {
    Box::pin(async move {
        let entry = ctx.get_entry().ok_or_else(|| RpcError::method_not_found(ctx.method()))?;
        let Some(lister) = &entry.item.lister else { return Ok(Reply::empty()) };
        let listed = with_coop_budget(ctx.call().peer().runtime(), lister(ctx.clone())).await;
        Ok(Reply(ReplyBody::Listed(
            listed.map_err(|error| invoke::to_protocol_error(entry, error)),
        )))
    })
}
