//! Turns the upstream's definitions into items that forward their requests.

use std::sync::Arc;

use mcp_fn_core::{BuildError, Context, Item, Kind};

use super::Upstream;
use crate::catalog::Definition;
use crate::forward::{Target, forward_request};
use crate::params::quote;

impl Upstream {
    pub(super) fn create_items<'a>(
        &self,
        kind: Kind,
        definitions: impl IntoIterator<Item = &'a Definition>,
    ) -> Vec<Item> {
        let log_failure = |error: &BuildError| {
            tracing::warn!(upstream = self.pool.settings.name, "skipped an item: {error}");
        };
        let items = definitions.into_iter().map(|definition| {
            let editors = self.pool.settings.item_editors.iter();
            let item = self.create_item(kind, definition)?;
            Ok(editors.fold(item, |item, edit| edit(kind, &definition.key, item)))
        });
        items.filter_map(|item| item.inspect_err(log_failure).ok()).collect()
    }

    fn create_item(&self, kind: Kind, definition: &Definition) -> Result<Item, BuildError> {
        let pool = Arc::clone(&self.pool);
        if kind == Kind::Resource {
            return Item::from_definition(kind, &definition.json, move |ctx: Context| {
                let pool = Arc::clone(&pool);
                let target = create_target("uri", ctx.target().unwrap_or_default(), false);
                async move { forward_request(&pool, &ctx, &target).await }
            });
        }
        let route =
            Arc::new((pool, create_target("name", &definition.key, definition.requires_task)));
        Item::from_definition(kind, &definition.json, move |ctx| {
            let route = Arc::clone(&route);
            async move {
                let (pool, target) = &*route;
                forward_request(pool, &ctx, target).await
            }
        })
    }
}

fn create_target(member: &'static str, name: &str, requires_task: bool) -> Target {
    Target { member, json: quote(name), name: Some(name.into()), requires_task }
}
