//! What is refused before a message is read.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::pin::Pin;
use std::time::Duration;

use mcp_fn::http::{Authorizer, Head, HeaderValue, Http, Rejection, ServeError, StatusCode};
use mcp_fn::transport::Access;
use mcp_fn::{Identity, Server};
use serde_json::json;

use crate::client::HANDSHAKE_REVISION;
use crate::server::{RUNTIME, RunningServer, create_builder, start_server, start_server_with};
use crate::support::{TEST_TIMEOUT, assert_contains, wait_until};

/// Takes the caller's word for who they are.
struct ByName;

impl Authorizer for ByName {
    fn authorize<'a>(
        &'a self,
        server: &'a Server,
        head: &'a Head,
    ) -> Pin<Box<dyn Future<Output = Result<Access, Rejection>> + Send + 'a>> {
        let name = head.headers.get("x-user").map(|name| name.to_str().unwrap());
        let access = name.map(|name| server.resolve_access(Identity::new("tests", name)));
        Box::pin(async { access.ok_or_else(|| Rejection::new(StatusCode::UNAUTHORIZED, "Who?")) })
    }

    fn scope_challenge(&self, scopes: &[String]) -> Option<HeaderValue> {
        scopes.join(" ").try_into().ok()
    }
}

/// Sends `bytes`, and reads until the server closes.
fn exchange(running: &RunningServer, bytes: &str) -> String {
    let mut socket = TcpStream::connect(running.get_address()).unwrap();
    socket.set_read_timeout(Some(TEST_TIMEOUT)).unwrap();
    socket.write_all(bytes.as_bytes()).unwrap();
    let mut answer = String::new();
    socket.read_to_string(&mut answer).unwrap();
    answer
}

const POST: &str = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n";

#[test]
fn a_foreign_host_is_refused_with_the_setting_that_allows_it() {
    let http = Http::new().allow_host("mcp.example").allow_host("pinned.example:81");
    let running = start_server(http.allow_unauthenticated());
    let send = |host| running.client.with_header("host", host).call_add();
    for host in ["localhost", "LOCALHOST:1", "127.0.0.1:9", "[::1]", "[::1]:9", "mcp.example:443"] {
        assert_eq!(send(host).status, 200, "{host}");
    }
    assert_eq!(send("pinned.example:81").status, 200);
    for host in ["other.example", "localhost.example", "127.0.0.1.example", "pinned.example:82"] {
        let answer = send(host);
        assert_eq!(answer.status, 403, "{host}");
        assert_contains(&answer.read_body(), &[host, "--allow-host"]);
    }
}

#[test]
fn a_foreign_origin_is_refused_with_the_setting_that_allows_it() {
    let running = start_server(Http::new().allow_origin("https://app.example/"));
    let send = |origin| running.client.with_header("origin", origin).call_add();
    for origin in ["http://localhost:6274", "https://[::1]", "https://app.example"] {
        assert_eq!(send(origin).get_header("access-control-allow-origin"), origin);
    }
    for origin in ["null", "http://app.example", "http://localhost.example", "http://localhost:1@a"]
    {
        let answer = send(origin);
        assert_eq!(answer.status, 403, "{origin}");
        assert!(!answer.headers.contains_key("access-control-allow-origin"));
        assert_contains(&answer.read_body(), &[origin, "--allow-origin"]);
    }
}

#[test]
fn a_preflight_is_answered_before_authorization() {
    let running = start_server(Http::new().authorizer(ByName));
    let page = running.client.with_header("origin", "http://localhost:3000");
    let wanted = "authorization, mcp-session-id, mcp-param-region";
    let answer = page.with_header("access-control-request-headers", wanted).send("OPTIONS", "");
    assert_eq!((answer.status, answer.get_header("access-control-allow-headers")), (204, wanted));
    assert_contains(answer.get_header("access-control-allow-methods"), &["POST", "GET", "DELETE"]);
    let refused = page.call_add();
    assert_eq!(refused.status, 401);
    let exposed = refused.get_header("access-control-expose-headers");
    assert_contains(exposed, &["Mcp-Session-Id", "WWW-Authenticate"]);
}

#[test]
fn authorization_comes_before_the_body_and_names_missing_scopes() {
    let running = start_server(Http::new().authorizer(ByName));
    let unsent = format!("{POST}connection: close\r\ncontent-length: 100\r\n\r\n");
    assert!(exchange(&running, &unsent).starts_with("HTTP/1.1 401"));
    let short = running.client.with_header("x-user", "ada").call_stateless("delete_all", json!({}));
    assert_eq!((short.status, short.get_header("www-authenticate")), (403, "admin"));
}

#[test]
fn a_session_is_unknown_to_another_user() {
    let running = start_server(Http::new().authorizer(ByName));
    let owner = running.client.with_header("x-user", "ada").open_session(HANDSHAKE_REVISION);
    let other = owner.with_header("x-user", "bob");
    let answers = [other.call("increment", json!({})), other.get(), other.send("DELETE", "")];
    assert_eq!(answers.map(|answer| answer.status), [404; 3]);
    assert_eq!(owner.call("increment", json!({})).read_text(), "tester 1");
}

#[test]
fn a_public_address_with_no_authorization_is_refused_at_start() {
    let error = RUNTIME.block_on(Http::new().bind(&create_builder().build().unwrap(), "0.0.0.0:0"));
    let error = error.unwrap_err();
    assert!(matches!(error, ServeError::Unprotected(_)));
    assert_contains(&error.to_string(), &["0.0.0.0", "--allow-unauthenticated"]);
}

#[test]
fn a_public_host_name_with_no_authorization_is_refused_at_start() {
    let http = Http::new().allow_host("mcp.example");
    let error = RUNTIME.block_on(http.bind(&create_builder().build().unwrap(), "0")).unwrap_err();
    assert_contains(&error.to_string(), &["mcp.example", "--allow-unauthenticated"]);
}

#[test]
fn a_body_is_bounded_whether_or_not_its_size_is_announced() {
    let running = start_server_with(
        create_builder().limits(|limits| limits.message_bytes = 512),
        Http::new(),
    );
    let chunk = format!("200\r\n{}\r\n", "x".repeat(512));
    for rest in [
        "content-length: 513\r\n\r\n".into(),
        format!("transfer-encoding: chunked\r\n\r\n{chunk}{chunk}"),
    ] {
        let answer = exchange(&running, &format!("{POST}connection: close\r\n{rest}"));
        assert_contains(&answer, &["HTTP/1.1 413", "512 bytes"]);
    }
    assert_eq!(running.client.call_add().read_text(), "5");
}

#[test]
fn a_slow_head_or_body_is_given_up() {
    let brief = Duration::from_millis(100);
    let running = start_server(Http::new().limits(|limits| limits.header_timeout = brief));
    assert_eq!(exchange(&running, POST), "");
    let running = start_server(Http::new().limits(|limits| limits.body_timeout = brief));
    let answer = exchange(&running, &format!("{POST}content-length: 100\r\n\r\n{{"));
    assert!(answer.starts_with("HTTP/1.1 408"), "{answer}");
}

#[test]
fn a_connection_past_the_limit_gets_503() {
    let running = start_server(Http::new().limits(|limits| limits.connections = 1));
    let held = running.client.call_stateless("block", json!({}));
    let rejected = running.client.call_add();
    assert_eq!(rejected.status, 503);
    assert_contains(&rejected.read_body(), &["`connections` = 1"]);
    drop(held);
    wait_until("a call is admitted again", || running.client.call_add().status == 200);
}
