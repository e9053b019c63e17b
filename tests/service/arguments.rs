//! `#[arg(flatten)]` beside other arguments, and `#[arg(alias)]`.

use std::collections::BTreeMap;

use mcp_fn::prelude::*;
use serde_json::Value;

use crate::support::interaction::collect_field;
use crate::support::{Peer, assert_contains, get_text};
use crate::{connect, get_build_error};

#[mcp_type]
#[derive(Debug)]
#[serde(deny_unknown_fields)]
struct Patch {
    /// The new title.
    #[serde(alias = "summary")]
    #[schemars(length(min = 1))]
    title: Option<String>,
    assignee: Option<Option<String>>,
}

#[mcp_type]
#[derive(Debug)]
struct Paging {
    #[schemars(range(max = 50))]
    limit: u8,
}

#[mcp_type]
#[derive(Debug)]
#[serde(tag = "action", rename_all = "lowercase")]
enum Action {
    Close { reason: String },
    Reopen,
}

#[mcp_tool]
fn update(
    #[arg(alias = "issue_id", alias = ["issue", "number"], min = 1)] id: u64,
    #[arg(flatten)] patch: Patch,
    #[arg(default = true, alias = "mail")] notify: bool,
) -> String {
    format!("{id} {:?} {:?} {notify}", patch.title, patch.assignee)
}

#[mcp_tool]
#[mcp_prompt]
fn apply(#[arg(flatten)] paging: &Paging, id: u64, #[arg(flatten)] action: Action) -> String {
    format!("{} {id} {action:?}", paging.limit)
}

#[mcp_tool]
fn label(
    #[arg(alias = "issue_id")] id: u64,
    #[arg(flatten)] labels: BTreeMap<String, u64>,
    #[arg(flatten)] Paging { limit }: Paging,
) -> String {
    format!("{id} {labels:?} {limit}")
}

#[mcp_type]
struct Location {
    path: String,
}

#[mcp_resource(uri = "file://{root}{?path}")]
fn read_file(#[arg(flatten, any_path)] location: Location, root: &str) -> String {
    format!("{root} {}", location.path)
}

fn connect_peer() -> Peer {
    connect(mcp_fn::server!())
}

#[test]
fn flattened_fields_and_named_arguments_are_one_object() {
    let expected = json!({
        "type": "object",
        "properties": {
            "id": { "type": "integer", "minimum": 1 },
            "title": { "type": "string", "minLength": 1, "description": "The new title." },
            "assignee": { "anyOf": [{ "type": "string" }, { "type": "null" }] },
            "notify": { "type": "boolean", "default": true },
        },
        "required": ["id"],
    });
    assert_eq!(connect_peer().get_tool("update")["inputSchema"], expected);
}

#[test]
fn each_parameter_receives_its_own_keys() {
    let mut peer = connect_peer();
    for (name, arguments, expected) in [
        ("update", r#"{"id":7}"#, "7 None None true"),
        ("update", r#"{"title":"A","id":7,"notify":false}"#, r#"7 Some("A") None false"#),
        ("update", r#"{"id":7,"assignee":null}"#, "7 None Some(None) true"),
        ("update", r#"{"id":"7","title":12}"#, r#"7 Some("12") None true"#),
        ("update", r#"{"\u0069d":7,"t\u0069tle":"A"}"#, r#"7 Some("A") None true"#),
        ("update", r#""{\"id\":7,\"title\":\"A\"}""#, r#"7 Some("A") None true"#),
        ("apply", r#"{"id":7,"limit":5,"action":"reopen"}"#, "5 7 Reopen"),
        (
            "apply",
            r#"{"reason":"x","id":7,"action":"CLOSE","limit":5}"#,
            r#"5 7 Close { reason: "x" }"#,
        ),
        ("label", r#"{"id":7,"bug":1,"limit":5}"#, r#"7 {"bug": 1} 5"#),
        ("label", r#"{"issue_id":7,"bug":"1","limit":5}"#, r#"7 {"bug": 1} 5"#),
    ] {
        assert_eq!(peer.call_text(name, arguments), expected, "{arguments}");
    }
}

#[test]
fn one_error_lists_the_invalid_values_of_all_parameters() {
    let mut peer = connect_peer();
    let error = peer.call_error("update", r#"{"id":0,"title":[],"asignee":"x"}"#);
    assert_contains(&error, &["- id: ", "- title: ", "did you mean `assignee`?"]);
    assert_eq!(error.lines().count(), 4, "{error}");
    let error = peer.call_error("apply", r#"{"id":7,"limit":51,"action":"close"}"#);
    assert_contains(&error, &["- limit: ", "- reason: missing"]);
    assert_eq!(peer.call_error("update", "4").lines().count(), 2);
}

#[test]
fn an_alias_is_validated_as_its_argument() {
    let mut peer = connect_peer();
    for alias in ["issue_id", "issue", "number"] {
        let arguments = json!({ alias: 7, "summary": "A", "mail": false });
        assert_eq!(peer.call_text("update", arguments), r#"7 Some("A") None false"#);
    }
    assert_contains(&peer.call_error("update", json!({ "issue": 0 })), &["id: expected"]);
    assert_contains(&peer.call_error("update", json!({ "id": 1, "issue": 2 })), &["given twice"]);
}

/// A key that needs unescaping disables the fast path, and changes nothing else.
#[test]
fn the_fast_path_and_the_slow_path_agree() {
    let keys = "id id id issue_id title summary assignee notify mail limit limit action reason bug";
    let keys: Vec<_> = keys.split(' ').collect();
    let values = ["7", "7", "7", "0", "51", "null", "true", r#""""#, r#""7""#, r#""reopen""#];
    let mut peer = connect_peer();
    let mut random = fastrand::Rng::with_seed(15);
    let mut accepted_count = 0;
    for _ in 0..2000 {
        let name = random.choice(["update", "apply", "label"]).unwrap();
        let members: Vec<_> = (0..random.usize(1..5))
            .map(|_| (*random.choice(&keys).unwrap(), random.choice(values).unwrap()))
            .collect();
        let mut call = |format_key: fn(&str) -> String| -> Value {
            let members =
                members.iter().map(|(key, value)| format!("\"{}\":{value}", format_key(key)));
            peer.call(name, format!("{{{}}}", members.collect::<Vec<_>>().join(",")))
        };
        let fast = call(str::to_owned);
        let slow = call(|key| format!("\\u{:04x}{}", key.as_bytes()[0], &key[1..]));
        assert_eq!(get_text(&fast), get_text(&slow), "{name} {members:?}");
        accepted_count += usize::from(fast["isError"] != true);
    }
    assert!(accepted_count > 50, "only {accepted_count} calls were valid");
}

#[test]
fn a_prompt_lists_flattened_arguments_in_the_order_of_its_parameters() {
    let prompts = connect_peer().request_result("prompts/list", json!({}));
    let names = collect_field(&prompts["prompts"][0]["arguments"], "name");
    assert_eq!(names, ["limit", "id", "action", "reason"]);
}

#[test]
fn any_path_applies_only_to_the_fields_of_its_parameter() {
    let mut peer = connect_peer();
    let result = peer.request_result("resources/read", json!({ "uri": "file://a?path=../b" }));
    assert_eq!(result["contents"][0]["text"], "a ../b");
    let error = peer.request_error("resources/read", json!({ "uri": "file://..%2Fa?path=b" }));
    assert_contains(error["message"].as_str().unwrap(), &["`root` must not hold"]);
}

macro_rules! test_startup_errors {
    ($($name:ident($($parameters:tt)*) => $expected:literal;)*) => {$(
        mod $name {
            use super::*;

            #[mcp_tool]
            fn invalid($($parameters)*) {}

            #[test]
            fn is_a_startup_error() {
                assert_contains(&get_build_error(mcp_fn::server!()), &[$expected]);
            }
        }
    )*};
}

test_startup_errors! {
    a_field_with_the_name_of_a_parameter(_title: u8, #[arg(flatten)] _patch: Patch)
        => "`title` and `patch` both accept the argument `title`";
    a_field_alias_with_the_name_of_a_parameter(#[arg(flatten)] _patch: Patch, _summary: u8)
        => "`patch` and `summary` both accept the argument `summary`";
    an_alias_with_the_name_of_a_field(#[arg(alias = "reason")] _why: u8, #[arg(flatten)] _action: Action)
        => "`why` and `action` both accept the argument `reason`";
    a_field_in_two_structs(#[arg(flatten)] _first: Paging, #[arg(flatten)] _second: Paging)
        => "`first` and `second` both accept the argument `limit`";
    a_second_flattened_map(
        #[arg(flatten)] _first: BTreeMap<String, u8>,
        #[arg(flatten)] _second: BTreeMap<String, u8>
    ) => "`first` and `second` both accept any key";
    a_flattened_option(_id: u8, #[arg(flatten)] _patch: Option<Patch>) => "must be a struct";
}
