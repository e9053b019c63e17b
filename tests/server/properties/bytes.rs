use std::collections::BTreeMap;
use std::io::{Cursor, Read};

use fastrand::Rng;
use mcp_fn::prelude::*;
use mcp_fn_core::protocol::meta_key;
use serde_json::Value;

use super::{choose_one, generate_edge_case_text, run_with_seeds};
use crate::types::{Flattened, Untagged};

#[mcp_tool]
async fn work(job: Option<Flattened>, extra: Option<Untagged>) -> String {
    tokio::task::yield_now().await;
    format!("{job:?} {extra:?}")
}

#[mcp_resource(uri = "r://{a}/{+b}{?c}")]
fn page(a: u8, b: String, c: Option<bool>) -> String {
    format!("{a} {b} {c:?}")
}

fn request(rng: &mut Rng, id: Value) -> Value {
    let job = json!({ "id": "1", "kind": "scale", "factor": 0.5, "from": rng.i8(-12..12) });
    let arguments =
        json!({ "job": job, "extra": [[generate_edge_case_text(rng)], { "times": 1.0 }] });
    let requests = [
        ("tools/call", json!({ "name": "work", "arguments": arguments })),
        (
            "resources/read",
            json!({ "uri": format!("r://1/{}?c=true", generate_edge_case_text(rng)) }),
        ),
        ("tools/list", json!({ "cursor": generate_edge_case_text(rng) })),
        ("initialize", json!({ "protocolVersion": choose_one(rng, &mcp_fn::Revision::ALL) })),
        ("ping", json!({})),
    ];
    let (method, mut params) = choose_one(rng, &requests);
    if rng.bool() {
        params["_meta"] = json!({ meta_key::REVISION: "2026-07-28", meta_key::CAPABILITIES: {} });
    }
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

/// A request or a batch, with a few bytes changed.
fn mangled(rng: &mut Rng, id: usize) -> Vec<u8> {
    let message = request(rng, json!(format!("mangled {id}")));
    let message = if rng.u8(..8) == 0 { json!([message, 1]) } else { message };
    let mut bytes = message.to_string().into_bytes();
    let tokens =
        ["\"", "\\", "[", "}", ",", "\n", "\r", "null", "1e999", "\\ud800", "\u{feff}", ""];
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let end = bytes.len().min(start + choose_one(rng, &[0, 0, 1, 1, 5, 1000]));
        let insert = match rng.u8(..16) {
            0 => vec![b'['; 200],
            1 => vec![b'a'; 3000],
            2..6 => vec![rng.u8(..)],
            _ => choose_one(rng, &tokens).into(),
        };
        bytes.splice(start..end, insert);
    }
    bytes
}

/// Gives its bytes in pieces of random size.
struct Trickle(Cursor<Vec<u8>>, Rng);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let size = self.1.usize(1..2000).min(buffer.len());
        self.0.read(&mut buffer[..size])
    }
}

fn assert_is_reply(reply: &Value) {
    let error = &reply["error"];
    let is_error = error["code"].is_i64() && error["message"].is_string();
    let has_id = reply["id"].is_string() || reply["id"].is_number();
    assert_eq!(reply["jsonrpc"], "2.0", "{reply}");
    assert_ne!(error["code"], mcp_fn::RpcError::INTERNAL_ERROR, "{reply}");
    assert!(!reply.to_string().contains("Internal error"), "{reply}");
    match reply.get("result") {
        Some(result) => assert!(result.is_object() && has_id && error.is_null(), "{reply}"),
        None => assert!(is_error && (has_id || reply["id"].is_null()), "{reply}"),
    }
}

#[test]
fn any_bytes_give_only_protocol_and_each_request_gets_one_reply() {
    let server = mcp_fn::server!().limits(|limits| limits.message_bytes = 2048).build().unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    run_with_seeds(100, |rng| {
        let (mut lines, mut is_cancelled) = (Vec::new(), Vec::new());
        for id in 0..100 {
            lines.extend([mangled(rng, id), request(rng, json!(id)).to_string().into()]);
            is_cancelled.push(rng.u8(..8) == 0);
            let (method, params) = ("notifications/cancelled", json!({ "requestId": id }));
            let cancel = json!({ "jsonrpc": "2.0", "method": method, "params": params });
            lines.extend(is_cancelled[id].then(|| cancel.to_string().into()));
        }
        let input = Trickle(Cursor::new(lines.join(&b'\n')), rng.fork());
        let (reader, writer) = std::io::pipe().unwrap();
        let output = std::thread::spawn(|| std::io::read_to_string(reader).unwrap());
        runtime.block_on(mcp_fn::stdio::serve_streams(&server, input, writer)).unwrap();

        let mut counts = BTreeMap::<u64, usize>::new();
        for line in output.join().unwrap().split_terminator('\n') {
            let message: Value = line.parse().unwrap();
            for reply in message.as_array().map_or(std::slice::from_ref(&message), Vec::as_slice) {
                assert_is_reply(reply);
                reply["id"].as_u64().inspect(|&id| *counts.entry(id).or_default() += 1);
            }
        }
        for (id, is_cancelled) in (0..).zip(is_cancelled) {
            let count = counts.get(&id).copied().unwrap_or(0);
            assert!(count == 1 || count == 0 && is_cancelled, "{count} replies to {id}");
        }
    });
}
