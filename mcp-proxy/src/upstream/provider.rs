//! Serves what differs between callers, or what only the upstream can resolve.

use std::sync::atomic::Ordering;

use mcp_fn_core::protocol::{JsonObject, Revision};
use mcp_fn_core::{
    Caller, Context, Item, ItemList, ItemMatch, ItemProvider, Kind, Reply, ToolError,
};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{RESPONSE_DEADLINE, Upstream};
use crate::catalog::{Catalog, Definition, fetch_list, get_lists};
use crate::connection::{Exchange, Lease};
use crate::forward::{Target, forward_request};
use crate::sync::{BoxFuture, lock};

const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";
/// The extensions that need nothing of a proxy beyond what this one forwards.
const FORWARDED_EXTENSIONS: [&str; 2] = [TASKS_EXTENSION, "io.modelcontextprotocol/ui"];

impl Upstream {
    /// Fetches `list` through the caller's connection, and returns that connection's catalog.
    async fn fetch_own_list(
        &self,
        lease: &Lease,
        ctx: &Context,
        list: ItemList,
    ) -> Option<Catalog> {
        // A server requests the roots as its session starts, and a host's first request is a list.
        if !ctx.revision().is_stateless() && lease.needs_roots(ctx) {
            let exchange = Exchange::begin(lease, ctx);
            exchange.synchronize_roots().await;
            exchange.finish().await;
        }
        let log_failure = |error: &_| {
            tracing::warn!(upstream = self.pool.settings.name, "cannot fetch a list: {error}");
        };
        let definitions = fetch_list(&lease.client, list).await.inspect_err(log_failure).ok()?;
        let mut catalog = lock(&lease.catalog);
        catalog.set(list, definitions);
        Some(catalog.clone())
    }

    fn find_resource(&self, ctx: &Context, uri: &str) -> Option<ItemMatch> {
        if !self.has_capability("resources") {
            return None;
        }
        let own_catalog = self.pool.try_acquire(ctx).map(|lease| lock(&lease.catalog).clone());
        let catalog = own_catalog.unwrap_or_default().or(&lock(&self.shared_catalog));
        let create_item = |definition| self.create_items(Kind::Resource, [definition]).pop();
        if let Some(resource) = catalog
            .find(ItemList::Resources, uri)
            .or_else(|| catalog.find(ItemList::ResourceTemplates, uri))
        {
            return create_item(resource).map(ItemMatch::Exact);
        }
        let unlisted = Definition::from_uri(uri);
        let (template, rank) = catalog.match_uri(uri);
        Some(ItemMatch::Partial { item: create_item(template.unwrap_or(&unlisted))?, rank })
    }
}

impl ItemProvider for Upstream {
    /// If the upstream fails or is slow, the caller gets the lists that the server has registered.
    fn list_items<'a>(
        &'a self,
        ctx: &'a Context,
        list: ItemList,
    ) -> BoxFuture<'a, Option<Vec<Item>>> {
        Box::pin(async move {
            lock(&self.info).as_ref()?;
            let fetch =
                async { self.fetch_own_list(&self.pool.acquire(ctx).await.ok()?, ctx, list).await };
            let catalog = timeout(RESPONSE_DEADLINE, fetch).await.ok()??;
            let differs = !self.is_same_as_shared(list, &catalog);
            differs.then(|| self.create_items(list.kind(), catalog.iter(list)))
        })
    }

    fn find_item<'a>(
        &'a self,
        ctx: &'a Context,
        kind: Kind,
        key: &'a str,
    ) -> BoxFuture<'a, Option<ItemMatch>> {
        Box::pin(async move {
            if kind == Kind::Resource {
                return self.find_resource(ctx, key);
            }
            let &list = get_lists(kind).first()?;
            let fetch = async {
                // A caller's new connection could list the item only if the upstream was updated.
                let lease = self.pool.try_acquire(ctx)?;
                self.fetch_own_list(&lease, ctx, list).await
            };
            let catalog = timeout(RESPONSE_DEADLINE, fetch).await.ok()??;
            self.create_items(kind, catalog.find(list, key)).pop().map(ItemMatch::Exact)
        })
    }

    fn complete<'a>(
        &'a self,
        ctx: &'a Context,
        kind: Kind,
        key: &'a str,
    ) -> BoxFuture<'a, Result<Option<Reply>, ToolError>> {
        Box::pin(async move {
            let reference = match kind {
                Kind::Prompt => json!({ "type": "ref/prompt", "name": key }),
                _ => json!({ "type": "ref/resource", "uri": key }),
            };
            let target = Target {
                member: "ref",
                json: reference.to_string(),
                name: None,
                requires_task: false,
            };
            // Revision 2024-11-05 has completion, and no capability for it.
            let is_oldest =
                |info: &mcp_fn_client::ServerInfo| info.revision == Revision::V2024_11_05;
            if !self.has_capability("completions")
                && !lock(&self.info).as_ref().is_some_and(is_oldest)
            {
                return Ok(None);
            }
            forward_request(&self.pool, ctx, &target).await.map(Some)
        })
    }

    fn subscribe<'a>(
        &'a self,
        ctx: &'a Context,
        uri: &'a str,
    ) -> BoxFuture<'a, Result<(), ToolError>> {
        Box::pin(self.subscriptions.subscribe(&self.pool, ctx, uri))
    }

    fn unsubscribe(&self, caller: &Caller, uri: &str) {
        self.subscriptions.unsubscribe(caller, uri);
    }

    fn handle_roots_change(&self, caller: &Caller) {
        for connection in self.pool.list_connections(caller) {
            connection.router.has_stale_roots.store(true, Ordering::Relaxed);
        }
    }

    fn handle_session_end(&self, caller: &Caller) {
        self.subscriptions.remove_caller(caller);
        self.pool.release_caller(caller);
    }

    fn get_instructions(&self) -> Option<String> {
        lock(&self.info).as_ref()?.instructions.clone()
    }

    fn get_extensions(&self) -> JsonObject {
        let declared =
            lock(&self.info).as_ref().and_then(|info| info.capabilities.get("extensions").cloned());
        let mut extensions = match declared {
            Some(Value::Object(extensions)) => extensions,
            _ => JsonObject::new(),
        };
        extensions.retain(|name, _| FORWARDED_EXTENSIONS.contains(&&**name));
        // This is how revision 2025-11-25 declares tasks.
        if self.has_capability("tasks") {
            extensions.insert(TASKS_EXTENSION.into(), json!({}));
        }
        extensions
    }
}
