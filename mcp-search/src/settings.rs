//! The settings of tool search, and the tool list that they select.

use mcp_fn_core::{Item, ItemSummary, Server, ServerBuilder};

use crate::bm25::Bm25;
use crate::call::{CALL_READ_ONLY_TOOL, CALL_TOOL, create_call_tools};
use crate::ranker::Ranker;
use crate::search::{SEARCH_TOOLS, create_search_tool};

/// The [tag](Item::tag) of the three tools of tool search, for a filter that must let them pass.
pub const TAG: &str = "mcp-fn/tool-search";

const OWN_TOOLS: [&str; 3] = [SEARCH_TOOLS, CALL_READ_ONLY_TOOL, CALL_TOOL];

/// The settings of tool search. Pass them to [`ToolSearchExt::tool_search`].
#[derive(Debug)]
#[must_use]
pub struct ToolSearch {
    search_tool: Item,
    pinned_names: Vec<String>,
    threshold: Option<usize>,
}

impl Default for ToolSearch {
    fn default() -> Self {
        Self::new()
    }
}

impl ToolSearch {
    /// Search with [`Bm25`], for any number of tools.
    pub fn new() -> Self {
        Self { search_tool: create_search_tool(Bm25), pinned_names: Vec::new(), threshold: None }
    }

    /// Keeps the tool `name` in the list.
    pub fn pin(mut self, name: impl Into<String>) -> Self {
        self.pinned_names.push(name.into());
        self
    }

    /// Replaces the list only for a caller who can see more than `tool_count` tools.
    pub fn above(self, tool_count: usize) -> Self {
        Self { threshold: Some(tool_count), ..self }
    }

    /// Ranks tools with `ranker`.
    pub fn ranker(self, ranker: impl Ranker) -> Self {
        Self { search_tool: create_search_tool(ranker), ..self }
    }
}

/// Adds [`tool_search`](Self::tool_search) to a server's builder.
pub trait ToolSearchExt {
    /// Lists `search_tools`, `call_read_only_tool`, `call_tool` and the pinned tools in place of
    /// all tools. Every tool can still be called by its own name.
    fn tool_search(self, settings: ToolSearch) -> Self;
}

impl<L> ToolSearchExt for ServerBuilder<L> {
    fn tool_search(self, settings: ToolSearch) -> Self {
        let ToolSearch { search_tool, pinned_names, threshold } = settings;
        let tools = create_call_tools().into_iter().chain([search_tool]);
        tools
            .fold(self, |builder, tool| builder.item(tool.tag(TAG).unlisted()))
            .tool_list(move |server| select_tools(server, &pinned_names, threshold))
    }
}

fn select_tools(
    server: &Server,
    pinned_names: &[String],
    threshold: Option<usize>,
) -> Option<Vec<String>> {
    let mut names = server.tool_names();
    if threshold.is_some_and(|threshold| names.len() <= threshold) {
        return None;
    }
    if let Some(name) = names.iter().find(|name| OWN_TOOLS.contains(&name.as_str())) {
        tracing::warn!("tool search is off, because the server has its own tool `{name}`");
        return None;
    }
    // Without `search_tools`, the caller could discover no tool.
    server.inspect_tool(SEARCH_TOOLS, |_| ())?;
    names.retain(|name| {
        pinned_names.contains(name) || server.inspect_tool(name, belongs_to_app) == Some(true)
    });
    names.extend(OWN_TOOLS.map(String::from));
    Some(names)
}

/// A host finds the view and the callable tools of an MCP App only in the list.
fn belongs_to_app(tool: &ItemSummary) -> bool {
    tool.meta.is_some_and(|meta| meta.contains_key("ui"))
}
