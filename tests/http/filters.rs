//! Filters are the application's code, so they run with the handlers and not with the I/O.

use std::sync::{Arc, Barrier};

use mcp_fn::RpcError;
use mcp_fn::http::Http;
use serde_json::json;

use crate::server::{create_builder, start_server_with};

#[test]
fn a_blocked_filter_does_not_stop_other_connections() {
    let barrier = Arc::new(Barrier::new(2));
    let filter_barrier = Arc::clone(&barrier);
    let builder = create_builder().filter(move |_, item| {
        if item.key == "route" {
            filter_barrier.wait();
            filter_barrier.wait();
        }
        true
    });
    let running = start_server_with(builder, Http::new());
    let client = running.client.clone();
    let blocked = std::thread::spawn(move || client.call_stateless("route", json!({})).read_text());
    barrier.wait();
    // Connections are spread over the I/O threads, of which there are fewer than cores.
    for _ in 0..std::thread::available_parallelism().unwrap().get() {
        assert_eq!(
            running.client.call_stateless("add", json!({ "a": 1, "b": 2 })).read_text(),
            "3"
        );
    }
    barrier.wait();
    assert_eq!(blocked.join().unwrap(), "None None");
}

#[test]
fn a_missing_header_does_not_reveal_a_hidden_tool() {
    let running =
        start_server_with(create_builder().filter(|_, item| item.key != "route"), Http::new());
    let response = running.client.call_stateless("route", json!({ "region": "eu" }));
    assert_eq!(response.read_error(), (200, RpcError::INVALID_PARAMS.into()));
}

#[test]
fn a_panic_in_a_filter_gets_a_reply() {
    let running = start_server_with(create_builder().filter(|_, _| panic!("secret")), Http::new());
    let response = running.client.call_stateless("route", json!({}));
    assert_eq!(response.read_error(), (200, RpcError::INTERNAL_ERROR.into()));
}
