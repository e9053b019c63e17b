//! Which sessions and events the memory store evicts at its limits.

use std::sync::Arc;

use mcp_fn::http::{Event, Http, MemorySessions, SessionLimits, SessionStore};
use serde_json::json;

use crate::client::{Client, HANDSHAKE_REVISION, build_call_params, build_request};
use crate::server::start_server;
use crate::support::assert_contains;

fn ping(client: &Client) -> u16 {
    client.request("ping", json!({})).status
}

fn build_record(owner: &str) -> String {
    json!({ "owner": owner }).to_string()
}

async fn append_reply(store: &MemorySessions, id: &str, bytes: usize, limits: &SessionLimits) {
    let event = Event { stream: "s".into(), number: 1, message: "x".repeat(bytes), is_last: true };
    store.append(id, &event, limits).await.unwrap();
}

async fn count_events(store: &MemorySessions, id: &str) -> usize {
    store.events(id, "s", 0).await.unwrap().len()
}

#[test]
fn ordinary_traffic_evicts_the_least_recently_used_session() {
    let running = start_server(Http::new().limits(|limits| limits.sessions.count = 3));
    let first = running.client.open_session(HANDSHAKE_REVISION);
    let mut others = Vec::new();
    for _ in 0..20 {
        assert_eq!(ping(&first), 200);
        let session = running.client.open_session(HANDSHAKE_REVISION);
        assert_eq!(ping(&session), 200);
        others.push(session);
    }
    assert_eq!([ping(&others[0]), ping(&others[19]), ping(&first)], [404, 200, 200]);
}

#[test]
fn a_session_with_a_running_call_or_an_open_stream_is_not_evicted() {
    let running = start_server(Http::new().limits(|limits| limits.sessions.count = 3));
    let calling = running.client.open_session(HANDSHAKE_REVISION);
    let reply = calling.call("block", json!({}));
    let listening = running.client.open_session(HANDSHAKE_REVISION);
    let _stream = listening.get();
    for _ in 0..20 {
        assert_eq!(ping(&running.client.open_session(HANDSHAKE_REVISION)), 200);
    }
    running.blocked_calls.release();
    assert_eq!(reply.read_text(), "released");
    assert_eq!([ping(&calling), ping(&listening)], [200, 200]);
}

#[test]
fn active_sessions_fill_the_limit_and_the_reserve_and_then_initialize_is_rejected() {
    let running = start_server(Http::new().limits(|limits| limits.sessions.count = 2));
    let streams: Vec<_> =
        (0..4).map(|_| running.client.open_session(HANDSHAKE_REVISION).get()).collect();
    assert_eq!(running.client.initialize(HANDSHAKE_REVISION).read_error(), (503, -31000));
    assert!(streams.iter().all(|stream| stream.status == 200));
}

#[test]
fn a_result_too_large_to_retain_is_an_error_for_a_client_that_resumes() {
    let running = start_server(Http::new().limits(|limits| {
        limits.sessions.event_bytes = 2_000;
        limits.sessions.memory_bytes = 100_000;
    }));
    let session = running.client.open_session(HANDSHAKE_REVISION);
    let resume_greeting = |name_bytes: usize| {
        let mut stream =
            session.post(&build_request(7, "tools/call", build_call_params("greet", json!({}))));
        let question = stream.expect_method("elicitation/create");
        let resumed = session.resume_stream(&stream);
        let result = json!({ "action": "accept", "content": { "name": "x".repeat(name_bytes) } });
        session.post(&json!({ "jsonrpc": "2.0", "id": question["id"], "result": result }));
        resumed
    };
    assert_eq!(resume_greeting(50_000).read_text().len(), "Hello, ".len() + 50_000);
    let reply = resume_greeting(200_000).read_reply();
    assert_eq!(reply["id"], 7);
    assert_contains(&reply["error"].to_string(), &["may have run"]);
}

#[test]
fn concurrent_subscriptions_in_one_session_are_all_stored() {
    let store = Arc::new(MemorySessions::new());
    let running = start_server(Http::new().session_store(store.clone()));
    let session = running.client.open_session("2025-03-26");
    let subscribe = |index| {
        build_request(index, "resources/subscribe", json!({ "uri": format!("notes://{index}") }))
    };
    let replies = session.post(&(0..50).map(subscribe).collect()).read_reply();
    assert!(replies.as_array().unwrap().iter().all(|reply| reply["result"].is_object()));
    let record = crate::server::RUNTIME.block_on(async {
        store.get(&store.list().await.unwrap()[0]).await.unwrap().unwrap().record
    });
    assert_eq!(record.matches("notes://").count(), 50);
}

#[tokio::test]
async fn large_replies_displace_only_their_own_callers_events() {
    let store = MemorySessions::new();
    let limits = SessionLimits::default();
    store.create("small", &build_record("b"), &limits).await.unwrap();
    append_reply(&store, "small", 100, &limits).await;
    for (index, megabytes) in [3; 15].into_iter().chain([20, 20, 40]).enumerate() {
        let id = index.to_string();
        store.create(&id, &build_record("a"), &limits).await.unwrap();
        append_reply(&store, &id, megabytes * 1_000_000, &limits).await;
        assert_eq!(count_events(&store, &id).await, usize::from(megabytes < 40));
    }
    assert_eq!(count_events(&store, "small").await, 1);
    assert_eq!(count_events(&store, "0").await, 0);
}
