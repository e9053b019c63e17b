//! Tool search, tested on the wire.

#![cfg(feature = "tool-search")]

#[path = "../support/mod.rs"]
mod support;

mod calls;
mod listing;
mod ranking;

use mcp_fn::serde_json::json;
use mcp_fn::{Item, ServerBuilder};

use crate::support::Peer;
use crate::support::interaction::collect_field;

/// A tool that returns its name.
fn create_tool(name: &str, description: &str) -> Item {
    let text = name.to_owned();
    Item::tool(name, move |(), _| std::future::ready(Ok(text.clone()))).description(description)
}

fn create_builder(tools: impl IntoIterator<Item = Item>) -> ServerBuilder {
    tools.into_iter().fold(ServerBuilder::new("test", "1"), ServerBuilder::item)
}

fn search_names(peer: &mut Peer, query: &str) -> Vec<String> {
    let result = peer.call("search_tools", json!({ "query": query }));
    collect_field(&result["structuredContent"]["tools"], "name")
        .into_iter()
        .map(Into::into)
        .collect()
}

fn list_names(peer: &mut Peer) -> Vec<String> {
    let result = peer.request_result("tools/list", json!({}));
    collect_field(&result["tools"], "name").into_iter().map(Into::into).collect()
}
