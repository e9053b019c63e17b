//! How the process ends.

use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_fn::{Item, ServerBuilder};
use serde_json::{Value, json};

use crate::start_server;
use crate::support::get_text;
#[cfg(unix)]
use crate::{pipes::PipedServer, support::assert_contains};

/// Takes 16 KiB each 10 ms.
#[derive(Clone, Default)]
struct SlowReader(Arc<Mutex<Vec<u8>>>);

impl Write for SlowReader {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        std::thread::sleep(Duration::from_millis(10));
        self.0.lock().unwrap().write(&bytes[..bytes.len().min(16 * 1024)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reports the end of input once output has begun, so that the grace period starts after the call.
impl Read for SlowReader {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        crate::support::wait_until("output begins", || !self.0.lock().unwrap().is_empty());
        Ok(0)
    }
}

crate::tests!(
    fn at_the_end_of_input_running_calls_finish_and_are_flushed() {
        for role in ["default", "own runtime"] {
            let mut server = start_server(role);
            server.start_call("sleep_briefly", "{}");
            server.start_call("repeat", r#"{"count":3000000}"#);
            let replies = server.shut_down();
            let mut lengths: Vec<_> =
                replies.iter().map(|r| get_text(&r["result"]).len()).collect();
            lengths.sort();
            assert_eq!(lengths, ["true".len(), 3_000_000]);
            assert_eq!(server.stderr(), "");
        }
    }

    fn at_the_end_of_input_a_listener_gets_its_result_and_is_then_cancelled() {
        let mut server = start_server("default");
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let id = server
            .start_request("subscriptions/listen", json!({ "notifications": {}, "_meta": meta }));
        server.receive_method("notifications/subscriptions/acknowledged");
        let [result, notice] = &server.shut_down()[..] else { panic!("not two messages") };
        assert_eq!(result["result"]["resultType"], "complete");
        assert_eq!(notice["method"], "notifications/cancelled");
        assert_eq!([&result["id"], &notice["params"]["requestId"]], [id; 2]);
    }

    fn calls_that_outlast_the_grace_period_are_given_up() {
        let mut server = start_server("short grace period");
        server.start_call("block", "{}");
        server.start_call("wait", "{}");
        assert_eq!(server.shut_down(), [] as [Value; 0]);
        assert!(server.stderr().contains("still running"));
    }

    fn a_client_that_never_reads_does_not_keep_the_process_alive() {
        let mut server = start_server("short grace period");
        for _ in 0..4 {
            server.start_call("repeat", r#"{"count":2000000}"#);
        }
        drop(server.take_stdin());
        assert!(server.wait().success());
    }

    #[cfg(unix)]
    fn a_client_that_never_reads_and_fills_the_queue_does_not_keep_it_alive_either() {
        let mut server =
            PipedServer::spawn(crate::create_command("short grace period and small queue"));
        server.start_call("repeat", json!({ "count": 4_000_000 }));
        // The first byte shows that the reply is queued. It exceeds the pipe and the queue's limit,
        // so the server stops reading after the next message, and never reads the end of input.
        server.read_first_byte();
        server.send("ping", json!({}));
        server.close_stdin();
        assert!(server.wait().success());
        assert_contains(&server.read_stderr(), &["the client has stopped reading"]);
    }

    fn a_client_that_reads_slowly_gets_a_large_last_reply_whole() {
        const SIZE: usize = 8 << 20;
        let server = ServerBuilder::new("large", "1")
            .limits(|limits| limits.grace_period = Duration::from_secs(2))
            .item(Item::tool("large", |(), _| async { Ok("x".repeat(SIZE)) }));
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "large" } });
        let (server, client) = (server.build().unwrap(), SlowReader::default());
        let serving = mcp_fn::stdio::serve_streams(
            &server,
            io::Cursor::new(format!("{call}\n")).chain(client.clone()),
            client.clone(),
        );
        tokio::runtime::Runtime::new().unwrap().block_on(serving).unwrap();
        let reply: Value = serde_json::from_slice(&client.0.lock().unwrap()).unwrap();
        assert_eq!(get_text(&reply["result"]).len(), SIZE);
    }

    fn a_closed_stdout_ends_it_quietly_while_stdin_is_open() {
        use std::process::Stdio;
        let mut command = crate::create_command("default");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        if cfg!(windows) {
            // There a closed pipe shows only at the next write.
            writeln!(child.stdin.as_mut().unwrap(), "refuse this").unwrap();
        }
        drop(child.stdout.take());
        crate::support::wait_until("it exits", || child.try_wait().unwrap().is_some());
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), &*String::from_utf8_lossy(&output.stderr)),
            (Some(0), "")
        );
    }
);
