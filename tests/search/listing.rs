//! What `tools/list` returns with search on.

use mcp_fn::prelude::*;
use mcp_fn::search::ToolSearch;
use mcp_fn::{Item, Kind, Revision, ServerBuilder};

use crate::support::interaction::connect_authenticated;
use crate::support::{Peer, assert_contains};
use crate::{create_builder, create_tool, list_names, search_names};

const SEARCH_LIST: [&str; 3] = ["call_read_only_tool", "call_tool", "search_tools"];

fn create_two_tools() -> ServerBuilder {
    create_builder([create_tool("backup", "Saves data."), create_tool("wipe", "Deletes data.")])
}

#[test]
fn the_list_has_the_three_tools_and_the_pinned_ones() {
    let server = create_two_tools().tool_search(ToolSearch::new().pin("wipe")).build().unwrap();
    let mut peer = Peer::new(&server, Revision::LATEST);
    assert_eq!(list_names(&mut peer), [&SEARCH_LIST[..], &["wipe"]].concat());
    for (name, is_read_only) in SEARCH_LIST.into_iter().zip([true, false, true]) {
        assert_eq!(peer.get_tool(name)["annotations"]["readOnlyHint"], is_read_only);
    }
    assert_eq!(peer.call_text("backup", "{}"), "backup");
    assert_eq!(server.tool_names(), ["backup", "wipe"]);
}

#[test]
fn the_search_list_is_paged() {
    let builder = create_two_tools().limits(|limits| limits.page_size = 2);
    let server = builder.tool_search(ToolSearch::new()).build().unwrap();
    let mut peer = Peer::new(&server, Revision::LATEST);
    let cursor = peer.request_result("tools/list", json!({}))["nextCursor"].take();
    let last_page = peer.request_result("tools/list", json!({ "cursor": cursor }));
    assert_eq!(last_page["tools"].as_array().unwrap().len(), 1);
    assert_eq!(last_page["tools"][0]["name"], "search_tools");
}

#[test]
fn the_threshold_follows_the_number_of_tools() {
    let server = create_two_tools().tool_search(ToolSearch::new().above(2)).build().unwrap();
    let mut peer = Peer::new(&server, Revision::LATEST);
    assert_eq!(list_names(&mut peer), ["backup", "wipe"]);
    server.add(create_tool("restore", "Loads data.")).unwrap();
    assert_eq!(list_names(&mut peer), SEARCH_LIST);
    server.remove(Kind::Tool, "wipe");
    assert_eq!(list_names(&mut peer), ["backup", "restore"]);
}

#[test]
fn a_filtered_tool_is_neither_found_nor_pinned_nor_called() {
    let server = create_two_tools()
        .filter(|caller, item| {
            item.key != "wipe" || caller.is_some_and(|caller| caller.subject == "admin")
        })
        .tool_search(ToolSearch::new().pin("wipe"))
        .build()
        .unwrap();
    let mut user = connect_authenticated(&server, Revision::LATEST, "user");
    assert_eq!(search_names(&mut user, "delete data"), ["backup"]);
    assert_eq!(list_names(&mut user), SEARCH_LIST);
    for caller in ["call_tool", "call_read_only_tool"] {
        let error = user.call_error(caller, json!({ "name": "wipe" }));
        let unknown_error = user.call_error(caller, json!({ "name": "nope" }));
        assert_eq!(error, unknown_error.replace("nope", "wipe"));
    }
    let mut admin = connect_authenticated(&server, Revision::LATEST, "admin");
    assert_eq!(search_names(&mut admin, "delete data"), ["wipe", "backup"]);
    assert_eq!(admin.call_text("call_tool", json!({ "name": "wipe" })), "wipe");
}

#[test]
fn a_caller_who_cannot_search_gets_the_ordinary_list() {
    let builder = create_two_tools().filter(|_, item| item.key == "backup");
    let server = builder.tool_search(ToolSearch::new()).build().unwrap();
    assert_eq!(list_names(&mut Peer::new(&server, Revision::LATEST)), ["backup"]);
}

#[test]
fn the_servers_own_tool_keeps_its_name() {
    let own_tool = || create_tool("call_tool", "Dials.");
    let early = create_two_tools().item(own_tool()).tool_search(ToolSearch::new()).build().unwrap();
    let late = create_two_tools().tool_search(ToolSearch::new()).build().unwrap();
    late.add(own_tool()).unwrap();
    for server in [early, late] {
        let mut peer = Peer::new(&server, Revision::LATEST);
        assert_eq!(list_names(&mut peer), ["backup", "call_tool", "wipe"]);
        assert_eq!(peer.call_text("call_tool", "{}"), "call_tool");
    }
}

#[test]
fn the_tools_of_an_app_stay_listed_and_the_model_cannot_reach_its_private_ones() {
    let server = create_two_tools()
        .item(Item::resource("ui://chart", async |(), _| Ok("<p>")))
        .item(create_tool("chart", "Plots.").view("ui://chart"))
        .item(create_tool("zoom", "Plots.").visibility("app"))
        .tool_search(ToolSearch::new())
        .build()
        .unwrap();
    let mut peer = Peer::new(&server, Revision::LATEST);
    let expected = ["call_read_only_tool", "call_tool", "chart", "search_tools", "zoom"];
    assert_eq!(list_names(&mut peer), expected);
    assert_eq!(search_names(&mut peer, "plot"), ["chart"]);
    assert_contains(&peer.call_error("call_tool", json!({ "name": "zoom" })), &["Unknown tool"]);
}

#[test]
fn search_on_a_mounted_server_is_an_error() {
    let mounted = create_two_tools().tool_search(ToolSearch::new());
    let error = ServerBuilder::new("outer", "1").mount(mounted).build().unwrap_err();
    assert_contains(&error.to_string(), &["outermost server"]);
}
