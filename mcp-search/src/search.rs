//! The tool `search_tools`.

use std::sync::Arc;

use mcp_fn_core::protocol::ToolResult;
use mcp_fn_core::{Context, Item, Server, ToolError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::Mutex;

use crate::call::is_visible_to_model;
use crate::document::ToolDocument;
use crate::ranker::Ranker;

pub(crate) const SEARCH_TOOLS: &str = "search_tools";

#[derive(Deserialize, JsonSchema)]
struct SearchArguments {
    /// What the tool should do, in a few keywords, such as `close an issue`.
    #[schemars(length(max = 4096))]
    query: String,
    /// The maximum number of tools to return.
    #[serde(default = "get_default_limit")]
    #[schemars(range(min = 1, max = 100))]
    limit: usize,
}

fn get_default_limit() -> usize {
    5
}

#[derive(Serialize)]
struct SearchResult {
    tools: Vec<Box<RawValue>>,
}

/// The index of one version of the tool list.
struct Snapshot<R: Ranker> {
    tools_version: u64,
    names: Vec<String>,
    index: R::Index,
}

struct Searcher<R: Ranker> {
    ranker: R,
    /// Locked during a rebuild, so that concurrent searches share it.
    snapshot: Mutex<Option<Arc<Snapshot<R>>>>,
}

pub(crate) fn create_search_tool<R: Ranker>(ranker: R) -> Item {
    let searcher = Arc::new(Searcher { ranker, snapshot: Mutex::new(None) });
    let handler = move |arguments, ctx| {
        let searcher = Arc::clone(&searcher);
        async move { searcher.search_tools(arguments, &ctx).await }
    };
    Item::tool(SEARCH_TOOLS, handler)
        .description(
            "Finds this server's tools by keyword, and returns their definitions, the best match \
             first. Most tools are not listed, so search before concluding that one is missing. \
             Then call one with `call_read_only_tool` or `call_tool`.",
        )
        .read_only(true)
        .open_world(false)
}

impl<R: Ranker> Searcher<R> {
    async fn search_tools(
        &self,
        arguments: SearchArguments,
        ctx: &Context,
    ) -> Result<ToolResult, ToolError> {
        let server = ctx.server();
        let snapshot = self.get_snapshot(server).await?;
        let matches = self.ranker.rank_tools(&snapshot.index, &arguments.query).await?;
        let tools = matches
            .filter_map(|tool_index| snapshot.names.get(tool_index))
            .filter(|name| server.inspect_tool(name, is_visible_to_model) == Some(true))
            .filter_map(|name| server.tool_definition(name, ctx.revision()))
            .take(arguments.limit);
        ToolResult::new().with_structured(&SearchResult { tools: tools.collect() })
    }

    async fn get_snapshot(&self, server: &Server) -> Result<Arc<Snapshot<R>>, ToolError> {
        let mut cached = self.snapshot.lock().await;
        // Read before the tools, so that a concurrent change causes another rebuild.
        let tools_version = server.tools_version();
        if let Some(snapshot) = cached.as_ref().filter(|old| old.tools_version == tools_version) {
            return Ok(Arc::clone(snapshot));
        }
        let tools: Vec<_> = server.iter_unfiltered_tools().map(ToolDocument::from).collect();
        let names = tools.iter().map(|tool| tool.name.clone()).collect();
        let index = self.ranker.build_index(tools).await?;
        Ok(Arc::clone(cached.insert(Arc::new(Snapshot { tools_version, names, index }))))
    }
}
