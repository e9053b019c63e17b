//! Nesting in an app, and how the stand-alone server is probed and stopped.

use std::net::TcpStream;

use axum::routing::get;
use axum::{Extension, Router};
use mcp_fn::http::Http;
use serde_json::json;
use tokio::net::TcpListener;

use crate::client::{Client, HANDSHAKE_REVISION};
use crate::server::{BlockedCalls, RUNTIME, Tenant, create_builder, start_server};
use crate::support::{assert_contains, wait_until};

#[test]
fn the_service_nests_beside_an_apps_routes_and_sees_its_layers() {
    let server = create_builder().build().unwrap();
    let service = Http::new().service(&server);
    let app = Router::new()
        .route("/download", get(async || "a file"))
        .nest_service("/team/mcp", service.clone())
        .layer(Extension(Tenant("acme")));
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    RUNTIME.spawn(axum::serve(listener, app).into_future());

    let client = Client::new(&format!("{base}/team/mcp"));
    assert_eq!(client.with_url(&format!("{base}/download")).get().read_body(), "a file");
    assert_eq!(client.with_url(&format!("{base}/team/mcp/")).call_add().read_text(), "5");
    assert_eq!(
        client.with_header("x-trace", "7").call_stateless("get_tenant", json!({})).read_text(),
        "acme 7"
    );
    assert_eq!(client.with_header("host", "other.example").call_add().status, 403);
    client.call_stateless("block", json!({})).expect_method("notifications/progress");
    server.state::<BlockedCalls>().unwrap().wait_until_cancelled();

    let mut changes = client.open_session(HANDSHAKE_REVISION).get();
    service.close_streams();
    assert_eq!(changes.read_message(), None);
}

#[test]
fn a_missing_extension_fails_the_call_and_keeps_its_type_from_the_client() {
    let running = start_server(Http::new());
    let reply = running.client.call_stateless("get_tenant", json!({})).read_reply();
    assert_eq!(reply["result"]["isError"], true);
    assert!(!reply.to_string().contains("Tenant"));
}

#[test]
fn the_health_route_answers_any_host() {
    let running = start_server(Http::new());
    let probe = running.client.with_url(&format!("http://{}/health", running.get_address()));
    assert_contains(&probe.with_header("host", "pod.example").get().read_body(), &["ok"]);
}

#[test]
fn stopping_ends_listeners_and_lets_calls_finish() {
    let mut running = start_server(Http::new());
    let session = running.client.open_session(HANDSHAKE_REVISION);
    let wanted = json!({ "notifications": { "toolsListChanged": true } });
    let listener = running.client.request_stateless("subscriptions/listen", wanted);
    let mut changes = session.get();
    let held =
        [session.call("block", json!({})), running.client.call_stateless("block", json!({}))];
    running.start_shutdown();
    assert_eq!(listener.read_reply()["result"]["resultType"], "complete");
    assert_eq!(changes.read_message(), None);
    wait_until("it takes no connections", || TcpStream::connect(running.get_address()).is_err());
    running.blocked_calls.release();
    assert_eq!(held.map(|answer| answer.read_text()), ["released"; 2]);
    running.wait_until_stopped();
}
