//! Messages within the limits of size and nesting that would still cost far too much.

use mcp_fn::prelude::*;
use mcp_fn::{Revision, Sampling};
use mcp_fn_core::protocol::meta_key;
use serde_json::Value;

use crate::support::{Peer, assert_contains, get_text};

#[mcp_type]
struct Tree {
    size: Option<u8>,
    note: Option<String>,
    child: Option<Box<Tree>>,
}

#[mcp_tool]
fn take(_tree: Tree) -> &'static str {
    "taken"
}

#[mcp_tool]
async fn sample(ctx: Context) -> String {
    let sampled = ctx.sample("model", Sampling::new("Hi")).await;
    sampled.map_or_else(|error| error.to_string(), |sampled| sampled.text())
}

fn peer(revision: Revision) -> Peer {
    Peer::new(&mcp_fn::server!().build().unwrap(), revision)
}

/// Arguments with `leaf` at the bottom of a tree.
fn tree(depth: usize, leaf: &Value) -> String {
    format!(r#"{{"tree":{}{leaf}{}}}"#, r#"{"child":"#.repeat(depth), "}".repeat(depth))
}

fn with_values(count: usize) -> Value {
    json!({ "name": "a", "version": "1", "extra": vec![0; count] })
}

#[test]
fn a_value_at_the_highest_nesting_that_can_be_set_is_mended() {
    let build = |nesting| mcp_fn::server!().limits(|limits| limits.nesting = nesting).build();
    let highest = (128..).take_while(|&nesting| build(nesting).is_ok()).last().unwrap();
    let mut peer = Peer::new(&build(highest).unwrap(), Revision::LATEST);
    assert_eq!(peer.call_text("take", tree(highest - 4, &json!({ "size": "1" }))), "taken");
}

#[test]
fn a_large_value_is_not_read_again_at_each_of_many_levels() {
    let leaf = json!({ "size": "1", "note": "x".repeat(1 << 20) });
    let mut peer = peer(Revision::LATEST);
    assert_eq!(peer.call_text("take", tree(20, &leaf)), "taken");
    assert_contains(&peer.call_error("take", tree(120, &leaf)), &["read budget"]);
}

#[test]
fn a_client_that_describes_itself_with_too_many_values_is_refused() {
    let (mut old, mut new) = (peer(Revision::LATEST_HANDSHAKE), peer(Revision::LATEST));
    let places = [("capabilities", meta_key::CAPABILITIES), ("clientInfo", meta_key::CLIENT_INFO)];
    for (field, key) in places {
        let opening = |count| json!({ "protocolVersion": "2025-11-25", field: with_values(count) });
        let stated = |count| json!({ "_meta": { key: with_values(count) } });
        old.request_result("initialize", opening(1000));
        new.request_result("tools/list", stated(1000));
        for error in [
            old.request_error("initialize", opening(1025)),
            new.request_error("tools/list", stated(1025)),
        ] {
            assert_contains(&error.to_string(), &["over 1024 values"]);
        }
    }
}

#[test]
fn punctuation_in_a_string_counts_as_no_values() {
    let info = json!({ "name": "a", "version": "1", "icons": [{ "src": "\",[{".repeat(5000) }] });
    peer(Revision::LATEST)
        .request_result("tools/list", json!({ "_meta": { meta_key::CLIENT_INFO: info } }));
}

#[test]
fn a_response_with_too_many_values_fails_its_question() {
    let mut peer = peer(Revision::LATEST_HANDSHAKE);
    peer.open(Revision::LATEST_HANDSHAKE, json!({ "sampling": {} }));
    let mut outcome = |field: &str, value: Value| {
        let call = peer.start_call("sample", "{}");
        let question = peer.receive_where(|message| message["method"] == "sampling/createMessage");
        peer.send(json!({ "jsonrpc": "2.0", "id": question["id"], field: value }));
        get_text(&peer.receive_reply(call)["result"]).to_owned()
    };
    let error = |count| json!({ "code": 1, "message": "Hello", "data": with_values(count) });
    let result = |count| {
        let content = json!({ "type": "text", "text": "Hello", "_meta": with_values(count) });
        json!({ "role": "assistant", "model": "m", "content": content })
    };
    assert_contains(&outcome("error", error(65_000)), &["Hello"]);
    assert_contains(&outcome("error", error(66_000)), &["huge"]);
    assert_eq!(outcome("result", result(65_000)), "Hello");
    assert_contains(&outcome("result", result(66_000)), &["over 65536 values"]);
}
