//! Timeouts, broken connections, redirects and cancellation.

use std::time::Duration;

use super::support::{assert_contains, wait_until};
use super::*;

fn describe_write() -> Value {
    describe_body("application/json", json!({}))
}

#[test]
fn the_timeout_covers_the_headers_and_the_body() {
    let fixture =
        Fixture::configure(&describe_write(), |api| api.timeout(Duration::from_millis(200)));
    for prefix in ["", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{"] {
        fixture.upstream.stall_after(prefix);
        let result = fixture.call(json!({ "body": 1 }));
        assert!(result.is_error);
        assert_contains(&result.text(), &["timed out after 200ms", "may have run"]);
    }
}

#[test]
fn a_request_that_may_have_run_is_not_retried() {
    let fixture = Fixture::new(&describe_write());
    fixture.upstream.disconnect();
    assert_contains(
        &fixture.call(json!({ "body": 1 })).text(),
        &["The request failed", "may have run"],
    );
    fixture.upstream.take_request();
    fixture.upstream.respond(503, &[("Retry-After", "0")], "");
    assert!(fixture.call(json!({ "body": 1 })).is_error);
    fixture.upstream.take_request();
}

#[test]
fn a_refused_connection_says_that_nothing_was_sent() {
    // A bound socket that does not listen keeps its port from other tests.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let fixture = Fixture::configure(&describe_write(), |api| api.base_url(&url));
    assert_contains(&fixture.reject(json!({ "body": 1 })), &["The request was not sent to", &url]);
}

#[test]
fn cancellation_aborts_the_request() {
    let upstream = Recorder::start();
    upstream.stall_after("");
    let api = OpenApi::from_value(describe_write()).unwrap().base_url(upstream.get_url());
    let server = build_server(api.timeout(Duration::from_secs(3600)));
    let mut peer = support::Peer::new(&server, mcp_fn::Revision::ALL[0]);
    let request_id = peer.start_call("run", json!({ "body": 1 }));
    wait_until("the request arrives", || upstream.get_request_count() == 1);
    peer.cancel(request_id);
    wait_until("the connection closes", || upstream.get_abort_count() == 1);
}

#[test]
fn a_redirect_within_the_origin_never_repeats_a_write_that_has_run() {
    let fixture = Fixture::new(&describe_write());
    let list_requests = |status| {
        fixture.upstream.respond(status, &[("Location", "/next")], "");
        fixture.call(json!({ "body": 1 }));
        let requests = fixture.upstream.take_requests().into_iter();
        requests
            .map(|request| format!("{} {} {}", request.method, request.target, request.get_text()))
            .collect::<Vec<_>>()
    };
    assert_eq!(list_requests(307), ["POST /items 1", "POST /next 1"]);
    assert_eq!(list_requests(303), ["POST /items 1", "GET /next "]);
    assert_eq!(list_requests(302), ["POST /items 1"]);
}

#[test]
fn a_redirect_loop_ends_with_an_error() {
    let fixture = Fixture::new(&describe_operation("get", "/a", json!({})));
    (0..10).for_each(|_| fixture.upstream.respond(302, &[("Location", "/a")], ""));
    let result = fixture.call("{}");
    assert!(result.is_error);
    assert_contains(&result.text(), &["more than 5 redirects"]);
}
