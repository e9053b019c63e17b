//! The flags that select tools, and tool search.

use std::process::Command;

use mcp_fn::serde_json::{self, json};

use crate::harness::{
    Api, Home, collect_tool_names, request_over_stdio, run_failing, run_successfully,
};

const SEARCH_LIST: [&str; 3] = ["call_read_only_tool", "call_tool", "search_tools"];

fn create_command(home: &Home, api: &Api, flags: &[&str]) -> Command {
    let mut command = home.create_command(&["--openapi", "api.json", "--base-url", &api.url]);
    command.args(flags);
    command
}

fn list_tools(home: &Home, flags: &[&str]) -> Vec<String> {
    let mut command = create_command(home, &Api::start(), flags);
    collect_tool_names(&request_over_stdio(&mut command, "tools/list", json!({})))
}

#[test]
fn tools_are_selected_by_name_tag_and_annotation() {
    let home = Home::new(0);
    for (flags, expected) in [
        (&["--include", "note*"][..], &["noteCreate", "noteList"][..]),
        (&["--include", "noteList,userPurge"], &["noteList", "userPurge"]),
        (&["--include", "admin"], &["userList", "userPurge"]),
        (&["--include", "*List", "--exclude", "tag:ad*"], &["noteList"]),
        (&["--exclude", "annotation:destructive"], &["noteList", "userList"]),
        (&["--read-only", "--include", "user*"], &["userList"]),
    ] {
        assert_eq!(list_tools(&home, flags), expected, "{flags:?}");
    }
}

#[test]
fn an_excluded_tool_cannot_be_called_in_any_way() {
    let api = Api::start();
    let home = Home::new(0);
    let flags = ["--exclude", "userPurge", "--tool-search", "on"];
    run_failing(create_command(&home, &api, &flags).args(["call", "userPurge"]), 2);
    let params = json!({ "name": "call_tool", "arguments": { "name": "userPurge" } });
    let result = request_over_stdio(&mut create_command(&home, &api, &flags), "tools/call", params);
    assert_eq!(result["isError"], true);
    assert_eq!(api.list_header_values("host"), [""; 0]);
}

#[test]
fn a_pattern_that_matches_no_tool_is_reported() {
    let flags = ["--include", "user*", "--exclude", "userPurg,noteList", "call", "userList"];
    let output = create_command(&Home::new(0), &Api::start(), &flags).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{stderr}");
    assert_eq!(stderr.lines().count(), 1, "{stderr}");
    assert!(stderr.contains("--exclude userPurg matches no tool"), "{stderr}");
}

#[test]
fn search_is_on_above_a_hundred_selected_tools() {
    assert_eq!(list_tools(&Home::new(96), &[]).len(), 100);
    let home = Home::new(97);
    assert_eq!(list_tools(&home, &[]), SEARCH_LIST);
    assert_eq!(list_tools(&home, &["--tool-search", "off"]).len(), 101);
    assert_eq!(list_tools(&home, &["--exclude", "userPurge"]).len(), 100);
    assert_eq!(list_tools(&home, &["--tool-search", "on", "--include", "note*"]), SEARCH_LIST);
    assert_eq!(
        list_tools(&home, &["--tool-search", "on", "--read-only", "--pin", "noteList"]),
        ["call_read_only_tool", "noteList", "search_tools"]
    );
}

#[test]
fn the_command_line_sees_every_tool_with_search_on() {
    let api = Api::start();
    let home = Home::new(97);
    let run = |arguments: &[&str]| run_successfully(&mut create_command(&home, &api, arguments));
    let list = serde_json::from_str(&run(&["list", "--json"])).unwrap();
    assert_eq!(collect_tool_names(&list).len(), 101);
    assert_eq!(run(&["call", "userList"]), "/users\n");
    assert!(run(&["call", "search_tools", "query=purge users", "limit=1"]).contains("userPurge"));
}
