//! What a query finds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use mcp_fn::prelude::*;
use mcp_fn::search::{Ranker, ToolDocument, ToolSearch};
use mcp_fn::{Item, Kind, Revision};

use crate::support::{Peer, assert_contains, get_text};
use crate::{create_builder, create_tool, search_names};

#[mcp_type]
struct Payment {
    /// The recipient's IBAN.
    account: String,
}

fn connect() -> Peer {
    let tools = [
        create_tool("issueCreateIssue", "Opens a new ticket in a repository."),
        create_tool("list_issues", "Lists the tickets of a repository."),
        create_tool("list-issue-comments", "Lists the comments on an issue."),
        create_tool("sync", "Pulls from GitHub."),
        create_tool("turn_on", "Switches the light."),
        create_tool("turn_off", "Switches the light."),
        create_tool("forecast", "查询城市天气"),
        Item::tool("pay", async |_: Payment, _| Ok(())).description("Sends money."),
    ];
    let server = create_builder(tools).tool_search(ToolSearch::new()).build().unwrap();
    Peer::new(&server, Revision::LATEST)
}

#[test]
fn the_best_match_comes_first() {
    let mut peer = connect();
    for (query, expected) in [
        ("creating issues", "issueCreateIssue"),
        ("list_issues", "list_issues"),
        ("listIssues", "list_issues"),
        ("COMMENT", "list-issue-comments"),
        ("github", "sync"),
        ("turn on the light", "turn_on"),
        ("turn off the light", "turn_off"),
        ("天气", "forecast"),
        ("iban", "pay"),
        ("accounts", "pay"),
    ] {
        assert_eq!(search_names(&mut peer, query).first().unwrap(), expected, "{query}");
    }
}

#[test]
fn a_query_with_no_significant_match_finds_nothing() {
    let mut peer = connect();
    for query in ["", "the of a", "?!", "zebra", "search_tools"] {
        assert_eq!(search_names(&mut peer, query), [""; 0], "{query}");
    }
}

#[test]
fn results_are_full_definitions_up_to_the_limit() {
    let tools =
        || (0..8).map(|index| create_tool(&format!("row{index}"), "Reads.").read_only(true));
    let plain = create_builder(tools()).build().unwrap();
    let server = create_builder(tools()).tool_search(ToolSearch::new()).build().unwrap();
    for revision in Revision::ALL {
        let mut peer = Peer::new(&server, revision);
        let result = peer.call("search_tools", json!({ "query": "read", "limit": 1 }));
        let expected = json!({ "tools": [Peer::new(&plain, revision).get_tool("row0")] });
        assert_eq!(get_text(&result).parse::<mcp_fn::serde_json::Value>().unwrap(), expected);
    }
    let mut peer = Peer::new(&server, Revision::LATEST);
    assert_eq!(search_names(&mut peer, "read").len(), 5);
    let error = peer.call_error("search_tools", json!({ "query": "a ".repeat(3000), "limit": 0 }));
    assert_contains(&error, &["query", "4096", "limit"]);
}

#[test]
fn search_follows_changes_to_the_list() {
    let builder = create_builder([create_tool("backup", "Saves the database.")]);
    let server = builder.tool_search(ToolSearch::new()).build().unwrap();
    let mut peer = Peer::new(&server, Revision::LATEST);
    assert_eq!(search_names(&mut peer, "database"), ["backup"]);
    server.add(create_tool("restore", "Loads the database.")).unwrap();
    assert_eq!(search_names(&mut peer, "database"), ["backup", "restore"]);
    server.set_hidden(Kind::Tool, "backup", true);
    assert_eq!(search_names(&mut peer, "database"), ["restore"]);
    server.remove(Kind::Tool, "restore");
    server.add(create_tool("restore", "Loads a file.")).unwrap();
    assert_eq!(search_names(&mut peer, "database"), [""; 0]);
}

/// Ranks all tools in reverse order, and counts its index builds.
struct ReverseRanker(Arc<AtomicUsize>);

impl Ranker for ReverseRanker {
    type Index = usize;

    async fn build_index(&self, tools: Vec<ToolDocument>) -> Result<usize, ToolError> {
        self.0.fetch_add(1, Ordering::SeqCst);
        Ok(tools.len())
    }

    async fn rank_tools(
        &self,
        tool_count: &usize,
        _: &str,
    ) -> Result<impl Iterator<Item = usize>, ToolError> {
        Ok((0..*tool_count).rev())
    }
}

#[test]
fn another_ranker_is_indexed_once_and_cannot_reveal_a_filtered_tool() {
    let build_count = Arc::new(AtomicUsize::new(0));
    let server = create_builder(["a", "b", "c"].map(|name| create_tool(name, "")))
        .filter(|_, item| item.key != "b")
        .tool_search(ToolSearch::new().ranker(ReverseRanker(Arc::clone(&build_count))))
        .build()
        .unwrap();
    let mut peer = Peer::new(&server, Revision::LATEST);
    for query in ["x", "y"] {
        assert_eq!(search_names(&mut peer, query), ["c", "a"]);
    }
    assert_eq!(build_count.load(Ordering::SeqCst), 1);
}
