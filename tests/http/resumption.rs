//! Streams that are taken up again with `Last-Event-ID`.

use mcp_fn::http::Http;
use serde_json::json;

use crate::client::{HANDSHAKE_REVISION, build_call_params, build_request};
use crate::server::start_server;
use crate::support::assert_contains;

#[test]
fn a_call_outlives_its_connection_and_only_its_own_events_are_replayed() {
    let running = start_server(Http::new());
    let session = running.client.open_session(HANDSHAKE_REVISION);
    let mut first =
        session.post(&build_request("ünï\n", "tools/call", build_call_params("block", json!({}))));
    first.expect_method("notifications/progress");
    let last_id = first.last_event_id.clone().unwrap();
    drop(first);
    session.call("log_lines", json!({ "count": 3 })).read_body();
    running.blocked_calls.release();
    let mut rest = session.with_header("last-event-id", &last_id).get();
    let reply = rest.read_message().unwrap();
    assert_eq!([&reply["id"], &reply["result"]["content"][0]["text"]], ["ünï\n", "released"]);
    assert_eq!(rest.read_message(), None);
}

#[test]
fn a_handler_can_have_the_client_come_back_for_the_rest() {
    let running = start_server(Http::new());
    let session = running.client.open_session(HANDSHAKE_REVISION);
    let mut first = session.call("log_lines", json!({ "count": 100 }));
    let lines: Vec<_> = std::iter::from_fn(|| first.read_line()).collect();
    assert_eq!(lines[3..], ["retry: 500", "data: ", ""]);
    let mut rest = session.resume_stream(&first);
    for line in 0..100 {
        assert_eq!(rest.expect_method("notifications/message")["params"]["data"], line);
    }
    assert_eq!(rest.read_text(), "logged");
}

#[test]
fn older_clients_get_no_empty_event_and_are_not_disconnected() {
    let running = start_server(Http::new());
    let body = running
        .client
        .open_session("2025-06-18")
        .call("log_lines", json!({ "count": 1 }))
        .read_body();
    assert!(!body.contains("data: \n"), "{body}");
    assert_contains(&body, &["id: ", "logged"]);
}

#[test]
fn resuming_closes_the_connection_that_had_the_stream() {
    let running = start_server(Http::new());
    let session = running.client.open_session(HANDSHAKE_REVISION);
    let mut first = session.call("block", json!({}));
    first.expect_method("notifications/progress");
    let rest = session.resume_stream(&first);
    assert_eq!(first.read_message(), None);
    running.blocked_calls.release();
    assert_eq!(rest.read_text(), "released");
}

#[test]
fn a_stream_that_has_left_the_buffer_ends_with_an_error_for_its_request() {
    let running = start_server(Http::new().limits(|limits| limits.sessions.event_bytes = 1));
    let session = running.client.open_session("2025-06-18");
    let mut first = session.post(&build_request(
        7,
        "tools/call",
        build_call_params("log_lines", json!({ "count": 1 })),
    ));
    first.expect_method("notifications/message");
    while first.read_message().is_some() {}
    session.call("log_lines", json!({ "count": 1 })).read_body();
    let reply = session.resume_stream(&first).read_reply();
    assert_eq!(reply["id"], 7);
    assert_contains(&reply["error"].to_string(), &["no longer kept"]);
}

#[test]
fn an_event_id_is_good_only_in_its_own_session() {
    let running = start_server(Http::new());
    let (session, other) = (
        running.client.open_session(HANDSHAKE_REVISION),
        running.client.open_session(HANDSHAKE_REVISION),
    );
    let mut first = session.call("log_lines", json!({ "count": 1 }));
    assert_eq!(first.read_message(), None);
    assert_eq!(session.resume_stream(&first).read_text(), "logged");
    assert_eq!(other.resume_stream(&first).read_error(), (200, -32603));
    assert_eq!(session.with_header("last-event-id", "nonsense").get().status, 400);
}

#[test]
fn a_client_that_was_away_is_told_that_all_it_follows_may_have_changed() {
    let running = start_server(Http::new());
    let session = running.client.open_session(HANDSHAKE_REVISION);
    session.request("resources/subscribe", json!({ "uri": "notes://a" }));
    let mut first = session.get();
    running.server.resource_updated("notes://a");
    first.expect_method("notifications/resources/updated");
    let mut second = session.resume_stream(&first);
    for list in ["tools", "resources", "prompts"] {
        second.expect_method(&format!("notifications/{list}/list_changed"));
    }
    assert_eq!(
        second.expect_method("notifications/resources/updated")["params"]["uri"],
        "notes://a"
    );
}
