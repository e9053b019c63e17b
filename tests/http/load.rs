//! Clients that stall, and callers that exhaust a limit of the transport.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, SystemTime};

use axum::Router;
use axum::middleware::map_response;
use axum::response::Response;
use mcp_fn::http::{Authorizer, Head, Http, Rejection};
use mcp_fn::transport::Access;
use mcp_fn::{Identity, Server, ServerBuilder};
use mcp_fn_core::accounting::CallerId;
use mcp_fn_core::util::BoxFuture;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::client::{Client, HANDSHAKE_REVISION, build_call_params, build_request};
use crate::server::{RUNTIME, create_builder, start_server, start_server_with};
use crate::support::{TEST_TIMEOUT, wait_until};

const MIB: usize = 1024 * 1024;
/// More than the socket buffers of a client that does not read can hold.
const RESULT_BYTES: usize = 16 * MIB;

/// Takes the subject from `x-subject`, and the `exp` claim from `x-expires-at`.
struct HeaderAuthorizer;

impl Authorizer for HeaderAuthorizer {
    fn authorize<'a>(
        &'a self,
        server: &'a Server,
        head: &'a Head,
    ) -> BoxFuture<'a, Result<Access, Rejection>> {
        let get_header = |name| head.headers.get(name).map(|value| value.to_str().unwrap());
        let mut identity = Identity::new("test", get_header("x-subject").unwrap_or("default"));
        if let Some(seconds) = get_header("x-expires-at") {
            identity.claims.insert("exp".into(), seconds.parse().unwrap());
        }
        Box::pin(async move { Ok(server.resolve_access(identity)) })
    }
}

fn limit_output() -> ServerBuilder {
    create_builder().limits(|limits| limits.output_bytes = RESULT_BYTES)
}

fn create_router(server: &Server) -> Router {
    Router::new().nest_service("/mcp", Http::new().service(server))
}

fn serve_router(router: Router) -> Client {
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let client = Client::new(&format!("http://{}/mcp", listener.local_addr().unwrap()));
    RUNTIME.spawn(axum::serve(listener, router).into_future());
    client
}

fn get_listen_params() -> Value {
    json!({ "notifications": { "toolsListChanged": true } })
}

/// Sends a call of `generate_text` on a new socket, and reads nothing.
fn request_large_result(client: &Client, has_progress: bool) -> TcpStream {
    let arguments = json!({ "byte_count": RESULT_BYTES, "has_progress": has_progress });
    let (client, request) =
        client.build_stateless("tools/call", build_call_params("generate_text", arguments));
    let body = request.to_string();
    let mut socket = client.with_header("connection", "close").send_headers(body.len());
    socket.write_all(body.as_bytes()).unwrap();
    socket
}

/// Reads the rest of a response, of which `response` has been read.
fn assert_result_is_complete(mut socket: TcpStream, mut response: Vec<u8>) {
    socket.read_to_end(&mut response).unwrap();
    let body_index = response.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    let reply: Value = serde_json::from_slice(&response[body_index..]).unwrap();
    assert_eq!(reply["result"]["content"][0]["text"].as_str().unwrap().len(), RESULT_BYTES);
}

fn assert_unread_result_is_evicted(server: &Server, client: &Client) {
    let budget = server.output_budget();
    for has_progress in [false, true] {
        let mut socket = request_large_result(client, has_progress);
        wait_until("the result is charged", || budget.total() >= RESULT_BYTES);
        wait_until("the result is evicted", || {
            budget.has_capacity(CallerId::unique()) && budget.total() == 0
        });
        // A write to a socket that the server has closed fails, with no byte read here.
        wait_until("the connection is closed", || socket.write_all(b"\r\n").is_err());
    }
}

fn open_idle_connection(address: &str) -> TcpStream {
    let mut socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(TEST_TIMEOUT)).unwrap();
    socket.write_all(b"GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n").unwrap();
    assert_eq!(read_status(&socket), 200);
    socket
}

/// Reads one response whose body is a JSON object, and returns its status code.
fn read_status(socket: &TcpStream) -> u16 {
    let mut reader = BufReader::new(socket);
    let mut lines = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let status = lines.next().expect("the connection is closed")[9..12].parse().unwrap();
    let lengths =
        lines.filter_map(|line| line.strip_prefix("content-length: ")?.parse::<usize>().ok());
    let mut body = vec![0; lengths.sum()];
    reader.read_exact(&mut body).unwrap();
    status
}

#[test]
fn an_unread_result_is_evicted_and_its_connection_closed() {
    let running = start_server_with(limit_output(), Http::new());
    assert_unread_result_is_evicted(&running.server, &running.client);
}

#[test]
fn an_unread_result_is_evicted_and_its_connection_closed_in_axum() {
    let server = limit_output().build().unwrap();
    assert_unread_result_is_evicted(&server, &serve_router(create_router(&server)));
}

#[test]
fn a_slow_reader_gets_its_whole_result_while_the_budget_is_exhausted() {
    let running = start_server_with(limit_output(), Http::new());
    let budget = running.server.output_budget();
    let socket = request_large_result(&running.client, false);
    wait_until("the result is charged", || budget.total() >= RESULT_BYTES);
    let mut response = Vec::new();
    for _ in 0..100 {
        (&socket).take(32 * 1024).read_to_end(&mut response).unwrap();
        budget.has_capacity(CallerId::unique());
        std::thread::sleep(Duration::from_millis(25));
    }
    assert_result_is_complete(socket, response);
    wait_until("the charge is released", || budget.total() == 0);
}

#[test]
fn a_result_above_twice_the_output_budget_is_not_evicted_while_it_is_read() {
    let builder = create_builder().limits(|limits| limits.output_bytes = RESULT_BYTES / 4);
    let running = start_server_with(builder, Http::new());
    let socket = request_large_result(&running.client, false);
    let mut response = Vec::new();
    for _ in 0..4 {
        (&socket).take(MIB as u64).read_to_end(&mut response).unwrap();
        // What the reply of another call does.
        drop(running.server.output_budget().charge(CallerId::unique(), 10_000));
    }
    assert_result_is_complete(socket, response);
}

#[test]
fn large_partial_heads_are_evicted_oldest_first() {
    let http = Http::new().limits(|limits| limits.header_timeout = 10 * TEST_TIMEOUT);
    let running = start_server(http);
    let send_partial_head = |padding_bytes| {
        let mut socket = open_idle_connection(running.get_address());
        let padding = "x".repeat(padding_bytes);
        let head = format!("GET /health HTTP/1.1\r\nhost: localhost\r\nx-padding: {padding}");
        socket.write_all(head.as_bytes()).unwrap();
        socket
    };
    let small = send_partial_head(10_000);
    // 36 MB, and the limit is 32 MiB.
    let large: Vec<_> = (0..300).map(|_| send_partial_head(120_000)).collect();
    assert_eq!((&large[0]).read(&mut [0]).unwrap(), 0);
    for mut socket in [&small, &large[50], &large[299]] {
        socket.write_all(b"\r\n\r\n").unwrap();
        assert_eq!(read_status(socket), 200);
    }
}

#[test]
fn a_layer_can_collect_a_large_response_body() {
    let collect_body = async |response: Response| {
        let (head, body) = response.into_parts();
        let bytes = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        Response::from_parts(head, axum::body::Body::from(bytes))
    };
    let router =
        create_router(&create_builder().build().unwrap()).layer(map_response(collect_body));
    let client = serve_router(router);
    for has_progress in [false, true] {
        let arguments = json!({ "byte_count": 2 * MIB, "has_progress": has_progress });
        assert_eq!(client.call_stateless("generate_text", arguments).read_text().len(), 2 * MIB);
    }
}

#[test]
fn stalled_uploads_lock_out_neither_a_ping_nor_another_caller() {
    let small = create_builder().limits(|limits| {
        limits.message_bytes = MIB;
        limits.held_bytes = 4 * MIB;
    });
    let running = start_server_with(small, Http::new().authorizer(HeaderAuthorizer));
    let uploader = running.client.with_header("x-subject", "uploader");
    let session = uploader.open_session(HANDSHAKE_REVISION);
    let start_upload = |_| {
        let mut socket = uploader.send_headers(MIB);
        socket.write_all(&vec![b' '; MIB - 1]).unwrap();
        socket
    };
    let uploads: Vec<_> = (0..4).map(start_upload).collect();
    let budget = running.server.request_budget();
    wait_until("the uploads are charged", || budget.total() >= 4 * (MIB - 1));

    assert_eq!(session.post(&build_request(1, "ping", json!({}))).status, 200);
    let params =
        json!({ "name": "add", "arguments": { "a": 1, "b": 2 }, "pad": "x".repeat(MIB / 2) });
    assert_eq!(running.client.request_stateless("tools/call", params).read_text(), "3");
    drop(uploads);
    wait_until("the charges are released", || budget.total() == 0);
}

#[test]
fn idle_connections_are_evicted_before_listeners_and_running_calls() {
    let running = start_server(Http::new().limits(|limits| limits.connections = 8));
    let held = running.client.call_stateless("block", json!({}));
    let mut listener =
        running.client.request_stateless("subscriptions/listen", get_listen_params());
    listener.expect_method("notifications/subscriptions/acknowledged");
    let idle: Vec<_> = (0..40).map(|_| open_idle_connection(running.get_address())).collect();
    assert_eq!((&idle[0]).read(&mut [0]).unwrap(), 0);

    running.server.list_changed(mcp_fn::Kind::Tool);
    listener.expect_method("notifications/tools/list_changed");
    running.blocked_calls.release();
    assert_eq!(held.read_text(), "released");
}

#[test]
fn one_callers_listeners_do_not_lock_out_another_caller() {
    let http = Http::new().authorizer(HeaderAuthorizer).limits(|limits| limits.connections = 16);
    let running = start_server(http);
    let flooder = running.client.with_header("x-subject", "flooder");
    let held = flooder.call_stateless("block", json!({}));
    let listen = |_| flooder.request_stateless("subscriptions/listen", get_listen_params());
    let listeners: Vec<_> = (0..20).map(listen).collect();
    assert_eq!(listeners.iter().filter(|listener| listener.status == 200).count(), 15);

    let calls: Vec<_> = (0..6).map(|_| running.client.call_stateless("block", json!({}))).collect();
    open_idle_connection(running.get_address());
    running.blocked_calls.release();
    for call in calls.into_iter().chain([held]) {
        assert_eq!(call.read_text(), "released");
    }
}

#[test]
fn anonymous_listeners_do_not_lock_out_a_call() {
    let running = start_server(Http::new().limits(|limits| limits.connections = 8));
    let listen = |_| running.client.request_stateless("subscriptions/listen", get_listen_params());
    let _listeners: Vec<_> = (0..30).map(listen).collect();
    assert_eq!(running.client.call_add().read_text(), "5");
}

#[test]
fn a_connection_serves_pipelined_requests_after_a_large_one() {
    let running = start_server(Http::new());
    let body = build_request(1, "ping", json!({ "pad": "x".repeat(100_000) })).to_string();
    let mut socket = running.client.send_headers(body.len());
    // The server releases its buffers after the reply, with half of the next head in them.
    socket.write_all(format!("{body}GET /health HTTP/1.1\r\nho").as_bytes()).unwrap();
    assert_eq!(read_status(&socket), 200);
    socket.write_all(b"st: localhost\r\n\r\n").unwrap();
    assert_eq!(read_status(&socket), 200);
}

#[test]
fn event_streams_declare_their_charset() {
    let running = start_server(Http::new());
    let stream = running.client.open_session(HANDSHAKE_REVISION).get();
    assert_eq!(stream.get_header("content-type"), "text/event-stream; charset=utf-8");
}

#[test]
fn session_streams_close_when_the_token_expires() {
    let running = start_server(Http::new().authorizer(HeaderAuthorizer));
    let session = running.client.open_session(HANDSHAKE_REVISION);
    let mut call_stream = session.call("block", json!({}));
    call_stream.expect_method("notifications/progress");
    let expires_at = SystemTime::now() + Duration::from_millis(500);
    let seconds = expires_at.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs_f64();
    let expiring = session.with_header("x-expires-at", &seconds.to_string());
    for mut stream in [expiring.get(), expiring.resume_stream(&call_stream)] {
        assert_eq!((stream.status, stream.read_message()), (200, None));
        assert!(SystemTime::now() >= expires_at);
    }
    running.blocked_calls.release();
    assert_eq!(session.resume_stream(&call_stream).read_text(), "released");
}

#[test]
fn shutdown_waits_for_a_running_task() {
    let mut running = start_server(Http::new());
    let (client, mut request) =
        running.client.build_stateless("tools/call", build_call_params("block_in_task", json!({})));
    request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
        json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    assert!(client.post(&request).read_reply()["result"]["taskId"].is_string());
    running.blocked_calls.wait_until_started(1);
    running.start_shutdown();
    wait_until("the listener is closed", || TcpStream::connect(running.get_address()).is_err());
    std::thread::sleep(Duration::from_millis(300));
    assert!(!running.has_stopped());
    running.blocked_calls.release();
    running.wait_until_stopped();
}
