//! The limit on the number of JSON values in a message.

use mcp_fn::prelude::*;
use mcp_fn::{Limits, Revision, RpcError};
use mcp_fn_core::json::count_values;
use mcp_fn_core::protocol::Incoming;
use serde_json::Value;

use crate::support::{Peer, assert_contains};

#[mcp_tool]
fn count_items(items: Vec<Value>) -> String {
    items.len().to_string()
}

fn connect(max_values: usize) -> Peer {
    let builder = mcp_fn::server!().limits(|limits| limits.message_values = max_values);
    Peer::new(&builder.build().unwrap(), Revision::V2025_03_26)
}

fn create_call(id: u32, item: &str, item_count: usize) -> String {
    let items = vec![item; item_count].join(",");
    let params = format!(r#"{{"name":"count_items","arguments":{{"items":[{items}]}}}}"#);
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#)
}

fn estimate_with_defaults(message: String) -> Result<usize, RpcError> {
    let limits = Limits::default();
    match Incoming::parse(message.into(), limits.nesting) {
        Incoming::Request(_, request) => request.estimate_memory(limits.message_values),
        other => panic!("not a request: {other:?}"),
    }
}

#[test]
fn an_object_counts_as_four_values_and_any_other_value_as_one() {
    let cases = [
        ("0", 1),
        ("[ ]", 1),
        ("{ }", 4),
        (r#"[0, "[{,\",", null, []]"#, 5),
        (r#"{"a": {"b": [1, 2]}, "c": {}}"#, 15),
    ];
    for (text, expected) in cases {
        assert_eq!(count_values(text), expected, "{text}");
    }
}

#[test]
fn the_limit_is_exact_for_small_and_large_messages() {
    for item_count in [20, 5000] {
        let mut peer = connect(count_values(&create_call(1, "{}", item_count)));
        peer.send_raw(create_call(1, "{}", item_count).replace("[{}", "[0,{}"));
        assert_contains(&peer.receive()["error"].to_string(), &["message_values"]);
        peer.send_raw(create_call(2, "{}", item_count));
        assert_eq!(peer.receive()["result"]["content"][0]["text"], item_count.to_string());
    }
}

#[test]
fn a_batch_counts_as_one_message() {
    let mut peer = connect(1000);
    peer.send_raw(format!("[{},{}]", create_call(1, "0", 600), create_call(2, "0", 600)));
    let replies = peer.receive();
    for index in 0..2 {
        assert_contains(&replies[index]["error"].to_string(), &["message_values"]);
    }
}

#[test]
fn the_default_admits_ordinary_rows_and_rejects_as_many_bytes_of_tiny_objects() {
    let fields: Vec<_> = (0..15).map(|index| format!(r#""{index}":0"#)).collect();
    let rows = create_call(1, &format!("{{{}}}", fields.join(",")), 50_000);
    let byte_count = rows.len();
    let estimate = estimate_with_defaults(rows).unwrap();
    assert!((10 * byte_count..Limits::default().held_bytes).contains(&estimate), "{estimate}");
    assert!(estimate_with_defaults(create_call(1, r#"{"":0}"#, byte_count / 7)).is_err());
}

#[test]
fn a_string_is_charged_for_its_text_and_for_its_decoded_copy() {
    let string = format!("\"{}\"", "x".repeat(100_000));
    let estimate = estimate_with_defaults(create_call(1, &string, 1)).unwrap();
    assert!((195_000..205_000).contains(&estimate), "{estimate}");
}
