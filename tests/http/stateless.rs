//! Requests that stand alone, and the types that they are answered in.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use mcp_fn::Kind;
use mcp_fn::http::Http;
use serde_json::json;

use crate::client::{STATELESS_REVISION, build_call_params, build_cancellation};
use crate::server::{create_builder, start_server, start_server_with};

const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream; charset=utf-8";
const MISMATCH: (u16, i64) = (400, -32020);

#[test]
fn the_answer_is_in_a_type_that_the_caller_takes() {
    let running = start_server(Http::new());
    running.blocked_calls.release();
    for (accept, alone, after_progress) in [
        (Some("application/json, text/event-stream"), JSON, EVENTS),
        (Some("Application/JSON; q=0.5"), JSON, JSON),
        (Some("text/event-stream"), EVENTS, EVENTS),
        (Some("*/*"), JSON, EVENTS),
        (Some("*/*, text/event-stream;q=0"), JSON, JSON),
        (None, JSON, EVENTS),
    ] {
        let silent = running.client.without_header("accept");
        let client = accept.map_or(silent.clone(), |accept| silent.with_header("accept", accept));
        let (added, held) = (client.call_add(), client.call_stateless("block", json!({})));
        assert_eq!(added.get_header("content-type"), alone, "{accept:?}");
        assert_eq!(held.get_header("content-type"), after_progress, "{accept:?}");
        assert!(!added.headers.contains_key("mcp-session-id"));
        assert_eq!([added.read_text(), held.read_text()], ["5", "released"]);
    }
    assert_eq!(running.client.with_header("accept", "text/html").call_add().status, 406);
}

#[test]
fn the_path_is_served_with_and_without_its_slash() {
    let running = start_server(Http::new().path("team/mcp/"));
    let at = |path| running.client.with_url(&format!("http://{}{path}", running.get_address()));
    assert_eq!(
        [at("/team/mcp").call_add().read_text(), at("/team/mcp/").call_add().read_text()],
        ["5", "5"]
    );
    assert_eq!(at("/mcp").call_add().status, 404);
}

#[test]
fn a_notification_gets_an_empty_202() {
    let running = start_server(Http::new());
    let stateless = running.client.with_header("mcp-protocol-version", STATELESS_REVISION);
    for client in [stateless, running.client.open_session("2025-06-18")] {
        let answer = client.post(&build_cancellation(9));
        assert_eq!((answer.status, answer.read_body()), (202, String::new()));
    }
}

#[test]
fn progress_arrives_while_a_handler_blocks_and_leaving_cancels_it() {
    let running = start_server(Http::new());
    let mut stream = running.client.call_stateless("block", json!({}));
    assert_eq!(stream.get_header("x-accel-buffering"), "no");
    stream.expect_method("notifications/progress");
    drop(stream);
    running.blocked_calls.wait_until_cancelled();
}

#[test]
fn leaving_before_any_answer_cancels_too() {
    let running = start_server(Http::new());
    let (_, request) = running
        .client
        .build_stateless("tools/call", build_call_params("block", json!({ "silent": true })));
    let (mut socket, body) =
        (TcpStream::connect(running.get_address()).unwrap(), request.to_string());
    let head = format!(
        "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: {JSON}\r\nmcp-name: block\r\n\
         mcp-method: tools/call\r\nmcp-protocol-version: {STATELESS_REVISION}\r\ncontent-length: {}",
        body.len()
    );
    write!(socket, "{head}\r\n\r\n{body}").unwrap();
    running.blocked_calls.wait_until_started(1);
    drop(socket);
    running.blocked_calls.wait_until_cancelled();
}

#[test]
fn blocking_calls_hold_up_no_other() {
    let running = start_server(Http::new());
    let held: Vec<_> = (0..40).map(|_| running.client.call_stateless("block", json!({}))).collect();
    running.blocked_calls.wait_until_started(40);
    assert_eq!(running.client.call_add().read_text(), "5");
    running.blocked_calls.release();
    held.into_iter().for_each(|answer| assert_eq!(answer.read_text(), "released"));
}

#[test]
fn a_silent_call_turns_into_a_stream_of_comments() {
    let running =
        start_server(Http::new().limits(|limits| limits.keep_alive = Duration::from_millis(20)));
    let mut stream = running.client.call_stateless("block", json!({ "silent": true }));
    for _ in 0..3 {
        assert_eq!([stream.read_line().unwrap(), stream.read_line().unwrap()], [":", ""]);
    }
    running.blocked_calls.release();
    assert_eq!(stream.read_text(), "released");
}

#[test]
fn a_listener_hears_of_changes() {
    let running = start_server(Http::new());
    let wanted = json!({ "notifications": { "toolsListChanged": true } });
    let mut stream = running.client.request_stateless("subscriptions/listen", wanted.clone());
    stream.expect_method("notifications/subscriptions/acknowledged");
    running.server.list_changed(Kind::Tool);
    stream.expect_method("notifications/tools/list_changed");
    let only_json = running.client.with_header("accept", JSON);
    assert_eq!(only_json.request_stateless("subscriptions/listen", wanted).status, 406);
}

#[test]
fn standard_headers_must_agree_with_the_body() {
    let running = start_server(Http::new());
    let (client, request) = running
        .client
        .build_stateless("tools/call", build_call_params("add", json!({ "a": 1, "b": 1 })));
    for (name, wrong) in [
        ("mcp-protocol-version", "2025-11-25"),
        ("mcp-method", "tools/list"),
        ("mcp-name", "delete_all"),
    ] {
        assert_eq!(client.without_header(name).post(&request).read_error(), MISMATCH, "{name}");
        assert_eq!(client.with_header(name, wrong).post(&request).read_error(), MISMATCH, "{name}");
        assert_eq!(
            client.clone().append_header(name, wrong).post(&request).read_error(),
            MISMATCH,
            "{name}"
        );
    }
    assert_eq!(client.with_header("mcp-name", "=?base64?YWRk?=").post(&request).read_text(), "2");
    assert_eq!(client.with_header("mcp-name", "=?base64?!?=").post(&request).read_reply()["id"], 1);
}

#[test]
fn a_handler_gets_no_value_but_the_one_in_its_header() {
    let running = start_server(Http::new());
    let send = |header: Option<(&str, &str)>, arguments| {
        let add = |(name, value)| running.client.with_header(&format!("mcp-param-{name}"), value);
        header.map_or(running.client.clone(), add).call_stateless("route", arguments)
    };
    for (header, arguments, seen) in [
        (None, json!({ "region": null }), "None None"),
        (Some(("region", "eu")), json!({ "region": "eu" }), "Some(\"eu\") None"),
        (Some(("region", "=?base64?w6k=?=")), json!({ "region": "é" }), "Some(\"é\") None"),
        (Some(("shard", "7")), json!({ "shard": 7.0 }), "None Some(7)"),
        (Some(("shard", "7.0")), json!({ "shard": "7" }), "None Some(7)"),
    ] {
        assert_eq!(send(header, arguments).read_text(), seen);
    }
    for (header, arguments) in [
        (None, json!({ "region": "eu" })),
        (Some(("region", "eu")), json!({})),
        (Some(("region", "us")), json!({ "region": "eu" })),
        (Some(("region", "7")), json!({ "region": "7.0" })),
        (None, json!("{\"region\":\"eu\"}")),
        (Some(("shard", "1e1")), json!({ "shard": "1e1" })),
        (Some(("shard", "null")), json!({ "shard": "null" })),
    ] {
        assert_eq!(send(header, arguments.clone()).read_error(), MISMATCH, "{arguments}");
    }
}

#[test]
fn errors_have_the_statuses_of_the_specification() {
    let running = start_server(Http::new());
    let client = &running.client;
    assert_eq!(client.request_stateless("ping", json!({})).read_error(), (404, -32601));
    assert_eq!(client.request_stateless("no/such", json!({})).read_error(), (404, -32601));
    assert_eq!(client.call_stateless("greet", json!({})).read_error(), (400, -32021));
    assert_eq!(client.call_stateless("nothing", json!({})).read_error(), (200, -32602));
    assert_eq!(client.call_stateless("delete_all", json!({})).read_error(), (403, -31002));
    assert_eq!(client.send("POST", "{").read_error(), (400, -32700));
    assert_eq!([client.get().status, client.send("PUT", "").status], [405, 405]);
    assert_eq!(client.with_header("content-type", "text/plain").call_add().status, 415);

    let (client, mut request) = client.build_stateless("tools/list", json!({}));
    assert_eq!(client.post(&json!([request])).read_error(), (400, -32600));
    assert_eq!(client.request("tools/list", json!({})).read_error(), (400, -32602));
    request["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = "1999".into();
    assert_eq!(
        client.with_header("mcp-protocol-version", "1999").post(&request).read_error(),
        (400, -32022)
    );
}

#[test]
fn a_server_at_its_limit_of_calls_says_503() {
    let small =
        create_builder().limits(|limits| (limits.running_calls, limits.waiting_calls) = (1, 0));
    let running = start_server_with(small, Http::new());
    // Each connection is a caller, so the second one gets the reserve.
    let _held = [(); 2].map(|()| running.client.call_stateless("block", json!({})));
    let refused = running.client.call_add();
    assert_eq!(refused.get_header("retry-after"), "1");
    assert_eq!(refused.read_error(), (503, -31000));
}

#[test]
fn a_large_message_is_served() {
    let running = start_server(Http::new());
    let params =
        json!({ "name": "add", "arguments": { "a": 1, "b": 2 }, "pad": "x".repeat(2 << 20) });
    assert_eq!(running.client.request_stateless("tools/call", params).read_text(), "3");
}
