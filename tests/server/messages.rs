//! Envelopes, batches and cancellation.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use mcp_fn::prelude::*;
use mcp_fn::{Revision, RpcError};
use serde_json::Value;

use crate::support::{Peer, assert_contains, wait_until};

#[derive(Default)]
struct Flags {
    started: AtomicBool,
    ended: AtomicBool,
}

struct EndOnDrop(Arc<Flags>);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.ended.store(true, SeqCst);
    }
}

#[mcp_tool]
async fn forever(flags: State<Arc<Flags>>) {
    let _guard = EndOnDrop(Arc::clone(&flags));
    flags.started.store(true, SeqCst);
    std::future::pending().await
}

#[mcp_tool]
fn until_cancelled(flags: State<Arc<Flags>>, ctx: Context) {
    let _guard = EndOnDrop(Arc::clone(&flags));
    flags.started.store(true, SeqCst);
    wait_until("the call is cancelled", || ctx.is_cancelled());
}

fn open(revision: Revision) -> (Peer, Arc<Flags>) {
    let flags = Arc::<Flags>::default();
    (Peer::new(&mcp_fn::server!().state(flags.clone()).build().unwrap(), revision), flags)
}

fn ping(id: impl Into<Value>) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": "ping" })
}

#[test]
fn a_bad_message_gets_its_error_and_the_next_is_served() {
    let (mut peer, _) = open(Revision::V2025_06_18);
    let cases: [(&[u8], _, _); 12] = [
        (b"{nope", -32700, None),
        (br#"{"jsonrpc":"2.0","id":7,"method":"ping"} x"#, -32700, None),
        (b"{\"id\":7,\"method\":\"\xff\"}", -32700, Some(7)),
        (b"42", -32600, None),
        (b"[]", -32600, None),
        (br#"{"id":7,"method":"ping"}"#, -32600, Some(7)),
        (br#"{"jsonrpc":"2.0","id":7}"#, -32600, Some(7)),
        (br#"{"jsonrpc":"2.0","id":7,"method":1}"#, -32600, Some(7)),
        (br#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#, -32600, None),
        (br#"{"jsonrpc":"2.0","id":1.5,"method":"ping"}"#, -32600, None),
        (br#"{"jsonrpc":"2.0","id":7,"method":"ping","params":3}"#, -32602, Some(7)),
        (br#"{"jsonrpc":"2.0","id":7,"method":"tools/call"}"#, -32602, Some(7)),
    ];
    for (message, code, id) in cases {
        peer.send_raw(message);
        let reply = peer.receive();
        let got = (&reply["error"]["code"], reply.get("id"));
        assert_eq!(got, (&json!(code), Some(&json!(id))), "{}", message.escape_ascii());
        assert_eq!(peer.drain_unread(), [] as [Value; 0]);
    }
}

#[test]
fn an_id_that_could_not_be_read_is_left_out_where_the_revision_allows() {
    let (mut peer, _) = open(Revision::V2025_11_25);
    peer.send_raw("{nope");
    assert_eq!(peer.receive().get("id"), None);
}

#[test]
fn responses_and_notifications_are_never_answered() {
    let deep = format!(r#"{{"id":1,"result":{}}}"#, "[".repeat(200) + &"]".repeat(200));
    let messages: [&[u8]; 12] = [
        br#"{"jsonrpc":"2.0","id":99,"result":{}}"#,
        br#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"x"}}"#,
        br#"{"id":[],"error":"x"}"#,
        br#"{"id":1,"error":null}"#,
        br#"{"id":1,"result":{"cut"#,
        b"{\"id\":1,\"result\":\"\xff\"}",
        br#"[{"jsonrpc":"2.0","id":1,"result":{}}]"#,
        br#"[{"jsonrpc":"2.0","id":1,"result":{}},{"cut"#,
        b"[{\"id\":1,\"result\":\"\xff\"}]",
        deep.as_bytes(),
        br#"{"jsonrpc":"2.0","method":"no/such"}"#,
        br#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":3}"#,
    ];
    let (mut peer, _) = open(Revision::V2025_06_18);
    for message in messages {
        peer.send_raw(message);
        assert_eq!(peer.drain_unread(), [] as [Value; 0], "{}", message.escape_ascii());
    }
}

#[test]
fn ids_come_back_as_they_were_sent() {
    let (mut peer, _) = open(Revision::LATEST_HANDSHAKE);
    for id in [json!(0), json!(-1), json!(u64::MAX), json!(""), json!("7"), json!("é\n\"")] {
        peer.send(ping(id.clone()));
        assert_eq!(peer.receive()["id"], id);
    }
}

#[test]
fn a_batch_is_answered_as_one_array_on_its_revision_only() {
    let batch = json!([ping("a"), { "jsonrpc": "2.0", "method": "x" }, 5, ping("b")]);
    let (mut peer, _) = open(Revision::V2025_03_26);
    peer.send(batch.clone());
    let replies = peer.receive();
    let mut ids: Vec<_> = replies.as_array().unwrap().iter().map(|r| r["id"].as_str()).collect();
    ids.sort();
    assert_eq!(ids, [None, Some("a"), Some("b")]);

    let (mut peer, _) = open(Revision::V2025_06_18);
    peer.send(batch);
    assert_eq!(peer.receive()["error"]["code"], RpcError::INVALID_REQUEST);
}

#[test]
fn a_batch_whose_replies_pass_the_size_limit_still_answers_each_request() {
    let server = mcp_fn::server!()
        .state(Arc::new(Flags::default()))
        .limits(|limits| limits.message_bytes = 100);
    let mut peer = Peer::new(&server.build().unwrap(), Revision::V2025_03_26);
    let batch: Vec<_> = (0..3).map(|_| peer.build_request("tools/list", json!({}))).collect();
    peer.send(batch.into());
    let replies = peer.receive();
    let errors: Vec<_> =
        replies.as_array().unwrap().iter().filter(|r| r["error"].is_object()).collect();
    assert_eq!((errors.len(), replies.as_array().unwrap().len()), (2, 3));
    assert!(
        errors.iter().all(|error| error["id"].is_u64() && error.to_string().contains("100 bytes"))
    );
}

#[test]
fn a_cancelled_call_is_left_out_of_its_batch() {
    let (mut peer, _) = open(Revision::V2025_03_26);
    let call = peer.build_request("tools/call", json!({ "name": "forever" }));
    peer.send(json!([call, ping("a")]));
    peer.cancel(call["id"].as_u64().unwrap());
    assert_eq!(peer.receive(), json!([{ "jsonrpc": "2.0", "id": "a", "result": {} }]));
}

#[test]
fn a_cancelled_call_ends_and_nothing_more_is_sent_for_it() {
    for revision in Revision::ALL {
        for tool in ["forever", "until_cancelled"] {
            let (mut peer, flags) = open(revision);
            let id = peer.start_call(tool, "{}");
            wait_until("it starts", || flags.started.load(SeqCst));
            peer.cancel(id);
            wait_until("it ends", || flags.ended.load(SeqCst));
            peer.cancel(id);
            assert_eq!(peer.drain_unread(), [] as [Value; 0]);
        }
    }
}

#[test]
fn an_id_is_refused_while_it_is_in_use_and_free_afterwards() {
    let (mut peer, _) = open(Revision::LATEST_HANDSHAKE);
    let id = peer.start_call("forever", "{}");
    peer.send(ping(id));
    assert_eq!(peer.receive_reply(id)["error"]["code"], RpcError::INVALID_REQUEST);
    peer.cancel(id);
    peer.send(ping(id));
    assert_eq!(peer.receive_reply(id)["result"], json!({}));
}

/// A stateless `tools/list`, with `more` at the end of its `_meta`.
fn stateless_list(more: &str) -> String {
    let meta = r#""io.modelcontextprotocol/protocolVersion":"2026-07-28",
        "io.modelcontextprotocol/clientCapabilities":{}"#;
    format!(
        r#"{{"jsonrpc":"2.0","id":7,"method":"tools/list","params":{{"_meta":{{{meta}{more}}}}}}}"#
    )
}

#[test]
fn an_encoder_that_escapes_slashes_gets_the_same_reply() {
    let (mut peer, _) = open(Revision::LATEST);
    peer.send_raw(stateless_list(""));
    let plain = peer.receive();
    assert_eq!(plain["result"]["resultType"], "complete");
    peer.send_raw(stateless_list("").replace('/', r"\/"));
    assert_eq!(peer.receive(), plain);
}

#[test]
fn a_revision_that_is_stated_twice_is_refused() {
    let (mut peer, _) = open(Revision::LATEST);
    peer.send_raw(stateless_list(r#","io.modelcontextprotocol\/protocolVersion":"2025-11-25""#));
    assert_contains(&peer.receive()["error"].to_string(), &["duplicate", "protocolVersion"]);
}
