//! The sessions of the handshake revisions.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use mcp_fn::Kind;
use mcp_fn::http::{Http, MemorySessions, SessionStore};
use serde_json::json;

use crate::client::{
    Client, HANDSHAKE_REVISION, build_call_params, build_cancellation, build_name_response,
    build_request,
};
use crate::server::{RUNTIME, start_server};
use crate::support::{assert_contains, wait_until};

fn ping(client: &Client) -> u16 {
    client.request("ping", json!({})).status
}

#[test]
fn each_handshake_revision_gets_a_random_uuid() {
    let running = start_server(Http::new());
    let mut ids = std::collections::HashSet::new();
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", HANDSHAKE_REVISION] {
        let opened = running.client.initialize(revision);
        let id = opened.get_header("mcp-session-id").to_owned();
        assert_eq!((id.len(), &id[14..15]), (36, "4"));
        assert_eq!(opened.read_reply()["result"]["protocolVersion"], revision);
        let session = running.client.with_header("mcp-session-id", &id);
        assert_eq!(session.call("increment", json!({})).read_text(), "tester 1");
        assert!(ids.insert(id));
    }
    let failed = running.client.request("initialize", json!({}));
    assert!(!failed.headers.contains_key("mcp-session-id"));
}

#[test]
fn only_a_session_that_is_gone_gets_404() {
    let running = start_server(Http::new());
    let session = running.client.open_session(HANDSHAKE_REVISION);
    assert_eq!(session.request("no/such", json!({})).read_error(), (200, -32601));
    assert_eq!(
        session.without_header("mcp-session-id").request("tools/list", json!({})).status,
        400
    );
    assert_eq!(ping(&session.with_header("mcp-protocol-version", "1999-01-01")), 400);
    assert_eq!(ping(&session.with_header("mcp-session-id", "made-up")), 404);
    assert_eq!(session.send("DELETE", "").status, 204);
    assert_eq!([ping(&session), session.get().status, session.send("DELETE", "").status], [404; 3]);
}

#[test]
fn values_belong_to_one_session_and_change_atomically() {
    let running = start_server(Http::new().limits(|limits| limits.sessions.record_bytes = 2000));
    let (session, other) = (
        running.client.open_session(HANDSHAKE_REVISION),
        running.client.open_session(HANDSHAKE_REVISION),
    );
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                (0..10).for_each(|_| drop(session.call("increment", json!({})).read_text()))
            });
        }
    });
    assert_eq!(session.call("increment", json!({})).read_text(), "tester 81");
    assert_eq!(other.call("increment", json!({})).read_text(), "tester 1");
    assert_eq!(session.call("replace_note", json!({ "note": "a" })).read_text(), "nothing");
    assert_contains(
        &session.call("replace_note", json!({ "note": "x".repeat(2000) })).read_body(),
        &["2000 bytes"],
    );
    assert_eq!(session.call("replace_note", json!({})).read_text(), "a");
    assert_eq!(session.call("replace_note", json!({})).read_text(), "nothing");
    assert_contains(
        &running.client.call_stateless("increment", json!({})).read_text(),
        &["session"],
    );
}

#[test]
fn a_session_expires_when_idle_but_never_during_a_call() {
    let store = Arc::new(MemorySessions::new());
    let http = Http::new().limits(|limits| limits.sessions.idle_timeout = Duration::from_secs(3));
    let running = start_server(http.session_store(store.clone()));
    let sessions = || RUNTIME.block_on(store.count()).unwrap();
    let busy = running.client.open_session(HANDSHAKE_REVISION);
    drop(busy.call("block", json!({})));
    let idle = running.client.open_session(HANDSHAKE_REVISION);
    wait_until("the idle session has expired", || sessions() < 2);
    assert_eq!([ping(&idle), ping(&busy)], [404, 200]);
    running.blocked_calls.release();
    wait_until("the other has too", || sessions() == 0);
}

#[test]
fn a_flood_pushes_out_only_sessions_that_made_no_call() {
    let running = start_server(Http::new().limits(|limits| limits.sessions.count = 2));
    let (used, unused) = (
        running.client.open_session(HANDSHAKE_REVISION),
        running.client.open_session(HANDSHAKE_REVISION),
    );
    assert_eq!(ping(&used), 200);
    unused.post(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
    let newest = (0..20)
        .map(|_| running.client.open_session(HANDSHAKE_REVISION))
        .collect::<Vec<_>>()
        .pop()
        .unwrap();
    assert_eq!([ping(&used), ping(&unused), ping(&newest)], [200, 404, 200]);
}

#[test]
fn a_question_goes_down_the_stream_and_its_answer_comes_by_post() {
    let running = start_server(Http::new());
    let session = running.client.open_session(HANDSHAKE_REVISION);
    let mut stream = session.call("greet", json!({}));
    assert_eq!(
        session.post(&build_name_response(&stream.expect_method("elicitation/create"))).status,
        202
    );
    assert_eq!(stream.read_text(), "Hello, Ada");
    let only_json = session.with_header("accept", "application/json");
    assert_contains(&only_json.call("greet", json!({})).read_text(), &["event stream"]);
}

#[test]
fn a_cancellation_reaches_only_its_own_session() {
    let running = start_server(Http::new());
    let sessions = [
        running.client.open_session(HANDSHAKE_REVISION),
        running.client.open_session(HANDSHAKE_REVISION),
    ];
    let hold = build_request(1, "tools/call", build_call_params("block", json!({})));
    let [mut cancelled, spared] = sessions.each_ref().map(|session| session.post(&hold));
    cancelled.expect_method("notifications/progress");
    sessions[0].post(&build_cancellation(1));
    running.blocked_calls.wait_until_cancelled();
    assert_eq!(cancelled.read_message(), None);
    assert_eq!(sessions[0].resume_stream(&cancelled).status, 204);
    running.blocked_calls.release();
    assert_eq!(spared.read_text(), "released");
}

#[test]
fn changes_go_to_the_newest_get_stream_alone() {
    let running = start_server(Http::new());
    let session = running.client.open_session(HANDSHAKE_REVISION);
    let (mut old, mut new) = (session.get(), session.get());
    assert_eq!(old.read_message(), None);
    running.server.list_changed(Kind::Prompt);
    new.expect_method("notifications/prompts/list_changed");
}

#[test]
fn a_batch_is_answered_on_the_revision_that_has_them() {
    let running = start_server(Http::new());
    let batch =
        json!([build_request(1, "ping", json!({})), build_request(2, "tools/list", json!({}))]);
    assert_eq!(
        running
            .client
            .open_session("2025-03-26")
            .post(&batch)
            .read_reply()
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(
        running.client.open_session(HANDSHAKE_REVISION).post(&batch).read_error(),
        (400, -32600)
    );
}

#[test]
fn with_no_sessions_calls_work_and_the_rest_says_why_not() {
    let running = start_server(Http::new().without_sessions());
    assert!(!running.client.initialize(HANDSHAKE_REVISION).headers.contains_key("mcp-session-id"));
    let client = running.client.with_header("mcp-protocol-version", HANDSHAKE_REVISION);
    assert_eq!(client.call("add", json!({ "a": 1, "b": 2 })).read_text(), "3");
    assert_contains(&client.call("greet", json!({})).read_text(), &["no session"]);
    let subscribed = client.request("resources/subscribe", json!({ "uri": "notes://a" }));
    assert_contains(&subscribed.read_body(), &["error", "no sessions"]);
    assert_eq!(client.with_header("mcp-session-id", "any").get().status, 405);
}
