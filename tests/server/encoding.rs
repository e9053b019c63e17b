//! The spelling of JSON text: what the server escapes, and which spellings it treats as equal.

use mcp_fn::Revision;
use mcp_fn::prelude::*;
use serde_json::Value;

use crate::support::{Peer, get_text};

const SEPARATORS: [char; 3] = ['\u{2028}', '\u{2029}', '\u{85}'];

#[mcp_type]
struct Note {
    text: String,
}

#[mcp_tool(description = "One\u{2028}line")]
fn wrap(text: String) -> Note {
    Note { text }
}

#[mcp_tool]
fn confirm(_data: Value, #[ask("Sure?")] _sure: Confirm) -> &'static str {
    "confirmed"
}

#[tokio::test]
async fn line_separators_are_escaped_in_every_part_of_a_message() {
    let server = mcp_fn::server!().build().unwrap();
    let send = async |method: &str, params: Value| {
        let request =
            json!({ "jsonrpc": "2.0", "id": "\u{2029}", "method": method, "params": params });
        let reply = server.handle(request.to_string()).await.unwrap();
        assert!(!reply.contains(SEPARATORS), "{reply}");
        serde_json::from_str::<Value>(&reply).unwrap()
    };
    let note = json!({ "text": "\u{2028}a—\\\u{2029}\u{85}\u{2027}\u{202a}°é\u{2028}" });
    let reply = send("tools/call", json!({ "name": "wrap", "arguments": note })).await;
    assert_eq!(reply["id"], "\u{2029}");
    assert_eq!(reply["result"]["structuredContent"], note);
    assert_eq!(serde_json::from_str::<Value>(get_text(&reply["result"])).unwrap(), note);
    send("tools/list", json!({})).await;
    send("unknown\u{2028}", json!({})).await;
}

/// Whether the `requestState` of a call with the raw JSON `first` is accepted with `retry`.
fn is_retry_accepted(first: &str, retry: &str) -> bool {
    let mut peer = Peer::connect(&mcp_fn::server!().build().unwrap());
    peer.open(Revision::LATEST, json!({ "elicitation": {} }));
    let interim = peer.call("confirm", format!(r#"{{"data":{first}}}"#));
    let params = json!({
        "name": "confirm",
        "arguments": { "data": "<>" },
        "requestState": interim["requestState"].as_str().unwrap(),
    });
    let request = peer.build_request("tools/call", params);
    peer.send_raw(request.to_string().replace(r#""<>""#, retry));
    peer.receive().get("result").is_some()
}

#[test]
fn a_retry_may_spell_its_arguments_differently() {
    let large = format!("[{}0]", "0,".repeat(70_000));
    let cases = [
        (
            r#"["é/😀\n",1234567890123456789]"#,
            r#"[ "\u00E9\/\ud83d\ude00\u000a", 1234567890123456789 ]"#,
        ),
        (
            r#"{"b":"1234567890123456789","a":{"y":1,"x":2}}"#,
            r#"{"\u0061":{"x":2,"y":1},"b":"1234567890123456789"}"#,
        ),
        ("[1.0,100,0.015,-0.0,1e30]", "[1,1E+2,1.50e-2,0,1000000000000000000000000000000]"),
        (&large, &large.replace(',', ", ")),
    ];
    for (first, retry) in cases {
        assert!(is_retry_accepted(first, retry), "{retry:.100}");
    }
}

#[test]
fn a_retry_with_different_values_is_rejected() {
    let cases = [
        ("123456789012345678901234567890", "123456789012345678901234567891"),
        ("0.100000000000000001", "0.100000000000000002"),
        ("1e-400", "0"),
        ("[1,2]", "[2,1]"),
        ("-1", "1"),
        ("10", "1"),
        (r#""1""#, "1"),
        (r#""a b""#, r#""ab""#),
        (r#"{"a":1,"a":2}"#, r#"{"a":2,"a":1}"#),
    ];
    for (first, retry) in cases {
        assert!(!is_retry_accepted(first, retry), "{retry}");
    }
}
