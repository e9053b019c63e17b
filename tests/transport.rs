//! A line-delimited transport over a Unix socket, written with the facade's public API alone.
#![cfg(unix)]

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use mcp_fn::prelude::*;
use mcp_fn::serde_json::Value;
use mcp_fn::tokio::runtime::{Handle, Runtime};
use mcp_fn::transport::{Access, Incoming, MessageSink, OutboundMessage, RequestSource};
use mcp_fn::{Kind, RpcError, Server};

const TEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_MESSAGE_BYTES: usize = 4096;

/// Queues messages for the writer thread, because `send` must not block.
struct SocketSink(mpsc::Sender<Vec<u8>>);

impl MessageSink for SocketSink {
    fn send(&self, message: OutboundMessage) {
        if let OutboundMessage::Reply { json, .. } | OutboundMessage::ServerInitiated(json) =
            message
        {
            // This fails only after the client has disconnected.
            let _ = self.0.send(json);
        }
    }
}

/// Serves one client until it disconnects.
fn serve_socket(server: &Server, socket: UnixStream, runtime: &Handle) -> io::Result<()> {
    let (sender, outbound_lines) = mpsc::channel::<Vec<u8>>();
    let mut writer = socket.try_clone()?;
    thread::spawn(move || {
        outbound_lines.into_iter().try_for_each(|mut line| {
            line.push(b'\n');
            writer.write_all(&line)
        })
    });

    let sink = Arc::new(SocketSink(sender));
    let connection = server.connect_in(runtime.clone());
    let change_forwarder = runtime.spawn(connection.forward_changes(sink.clone()));
    let source = RequestSource::new(sink, Access::Local);
    let limits = server.limits();
    let mut reader = BufReader::new(socket);
    while let Ok(Some(line)) = read_line(&mut reader, limits.message_bytes) {
        let message = Incoming::parse_with_size_limit(line, limits.message_bytes, limits.nesting);
        if let Some(job) = connection.receive(message, &source) {
            job.spawn();
        }
    }
    connection.cancel_all();
    change_forwarder.abort();
    Ok(())
}

/// Keeps `max_bytes + 1` bytes of a longer line, which is enough for the parser to reject it.
fn read_line(reader: &mut impl BufRead, max_bytes: usize) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    if reader.by_ref().take(max_bytes as u64 + 1).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    if line.pop_if(|byte| *byte == b'\n').is_none() {
        reader.skip_until(b'\n')?;
    }
    Ok(Some(line))
}

/// Adds two integers.
#[mcp_tool]
fn add(left: i64, right: i64) -> i64 {
    left + right
}

/// Asks for confirmation.
#[mcp_tool]
async fn confirm_deletion(ctx: Context) -> Result<&'static str, ToolError> {
    let Confirm = ctx.elicit("confirm", "Delete?").await?;
    Ok("Deleted.")
}

/// Reports progress, and then runs until its future is dropped.
#[mcp_tool]
async fn wait_forever(ctx: Context, drop_sender: State<mpsc::Sender<()>>) {
    struct DropNotifier(State<mpsc::Sender<()>>);

    impl Drop for DropNotifier {
        fn drop(&mut self) {
            let _ = self.0.send(());
        }
    }

    let _notifier = DropNotifier(drop_sender);
    ctx.progress(1, 2);
    std::future::pending::<()>().await;
}

struct TestClient {
    socket: BufReader<UnixStream>,
    server: Server,
    handler_dropped: mpsc::Receiver<()>,
    initialize_result: Value,
    _runtime: Runtime,
}

impl TestClient {
    /// Starts a server, connects to it and completes the handshake.
    fn connect() -> Self {
        let (drop_sender, handler_dropped) = mpsc::channel::<()>();
        let builder = mcp_fn::server!().limits(|limits| limits.message_bytes = MAX_MESSAGE_BYTES);
        let server = builder.state(drop_sender).build().unwrap();
        let runtime = Runtime::new().unwrap();
        let (client_socket, server_socket) = UnixStream::pair().unwrap();
        client_socket.set_read_timeout(Some(TEST_TIMEOUT)).unwrap();
        thread::spawn({
            let server = server.clone();
            let runtime = runtime.handle().clone();
            move || serve_socket(&server, server_socket, &runtime)
        });

        let mut client = Self {
            socket: BufReader::new(client_socket),
            server,
            handler_dropped,
            initialize_result: Value::Null,
            _runtime: runtime,
        };
        let params = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": { "elicitation": {} },
            "clientInfo": { "name": "test", "version": "1" },
        });
        client.send_message(json!({ "id": 0, "method": "initialize", "params": params }));
        client.initialize_result = client.receive_message()["result"].take();
        client.send_message(json!({ "method": "notifications/initialized" }));
        client
    }

    fn send_line(&mut self, line: &str) {
        writeln!(self.socket.get_mut(), "{line}").unwrap();
    }

    fn send_message(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.send_line(&message.to_string());
    }

    fn receive_message(&mut self) -> Value {
        let mut line = String::new();
        self.socket.read_line(&mut line).unwrap();
        line.parse().unwrap()
    }

    fn start_call(&mut self, id: u32, name: &str, arguments: Value) {
        let params =
            json!({ "name": name, "arguments": arguments, "_meta": { "progressToken": id } });
        self.send_message(json!({ "id": id, "method": "tools/call", "params": params }));
    }

    /// Asserts that the next message is the response to call `id`, with this text.
    fn assert_result(&mut self, id: u32, expected_text: &str) {
        let response = self.receive_message();
        assert_eq!(response["id"], id, "{response}");
        assert_eq!(response["result"]["content"][0]["text"], expected_text, "{response}");
    }

    fn assert_call_succeeds(&mut self) {
        self.start_call(100, "add", json!({ "left": 2, "right": 3 }));
        self.assert_result(100, "5");
    }
}

#[test]
fn the_handshake_negotiates_a_revision() {
    let result = TestClient::connect().initialize_result;
    assert_eq!(result["protocolVersion"], "2025-11-25");
    assert!(result["capabilities"]["tools"].is_object(), "{result}");
}

#[test]
fn a_call_returns_its_result() {
    TestClient::connect().assert_call_succeeds();
}

#[test]
fn progress_is_delivered_while_the_call_runs() {
    let mut client = TestClient::connect();
    client.start_call(1, "wait_forever", json!({}));
    let notification = client.receive_message();
    assert_eq!(notification["method"], "notifications/progress");
    assert_eq!(notification["params"]["progressToken"], 1);
    assert_eq!(notification["params"]["progress"].as_f64(), Some(1.0));
    assert_eq!(notification["params"]["total"].as_f64(), Some(2.0));
}

#[test]
fn an_elicitation_response_resumes_the_call() {
    let mut client = TestClient::connect();
    client.start_call(1, "confirm_deletion", json!({}));
    let request = client.receive_message();
    assert_eq!(request["method"], "elicitation/create");
    assert_eq!(request["params"]["message"], "Delete?");
    let result = json!({ "action": "accept", "content": { "confirm": true } });
    client.send_message(json!({ "id": request["id"], "result": result }));
    client.assert_result(1, "Deleted.");
}

#[test]
fn cancellation_drops_the_handler_and_sends_no_response() {
    let mut client = TestClient::connect();
    client.start_call(1, "wait_forever", json!({}));
    assert_eq!(client.receive_message()["method"], "notifications/progress");
    assert!(client.handler_dropped.try_recv().is_err());
    client
        .send_message(json!({ "method": "notifications/cancelled", "params": { "requestId": 1 } }));
    client.handler_dropped.recv_timeout(TEST_TIMEOUT).unwrap();
    client.assert_call_succeeds();
}

#[test]
fn a_list_change_is_forwarded() {
    let mut client = TestClient::connect();
    client.assert_call_succeeds();
    assert!(client.server.remove(Kind::Tool, "add"));
    assert_eq!(client.receive_message()["method"], "notifications/tools/list_changed");
}

#[test]
fn a_malformed_line_is_rejected_and_the_connection_stays_open() {
    let mut client = TestClient::connect();
    client.send_line("{not json");
    assert_eq!(client.receive_message()["error"]["code"], RpcError::PARSE_ERROR);
    client.assert_call_succeeds();
}

#[test]
fn an_oversized_line_is_rejected_and_the_connection_stays_open() {
    let mut client = TestClient::connect();
    client.start_call(1, "add", json!({ "padding": "x".repeat(2 * MAX_MESSAGE_BYTES) }));
    assert_eq!(client.receive_message()["error"]["code"], RpcError::INVALID_REQUEST);
    client.assert_call_succeeds();
}
