//! Each default limit, just under and just over.

use std::io::Write;

use mcp_fn::{Limits, RpcError};
use serde_json::json;

use crate::start_server;
use crate::support::{assert_contains, get_text, wait_until};

/// A call of exactly `size` bytes. Its id is last, where the TypeScript SDK puts it.
fn call_of_size(tool: &str, id: u64, size: usize) -> String {
    let head = format!(r#"{{"method":"tools/call","params":{{"name":"{tool}"}},"#);
    let tail = format!(r#""jsonrpc":"2.0","id":{id}}}"#);
    let padding = " ".repeat(size - head.len() - tail.len());
    [head, padding, tail].concat()
}

crate::tests!(
    fn a_message_may_be_64_mib_and_no_more() {
        let mut server = start_server("default");
        server.send_raw(call_of_size("unblock", 100, 64 << 20) + "\r");
        assert_eq!(get_text(&server.receive_reply(100)["result"]), "true");
        server.send_raw(call_of_size("unblock", 101, (64 << 20) + 1));
        assert_contains(
            &server.receive_reply(101)["error"].to_string(),
            &["limit of 67108864 bytes"],
        );
        server.request_result("ping", json!({}));
    }

    fn a_message_may_nest_128_deep_and_no_more() {
        let mut server = start_server("default");
        // The envelope, its params and the arguments are three levels.
        let nested = |depth: usize| {
            format!(r#"{{"value":{}{}}}"#, "[".repeat(depth - 3), "]".repeat(depth - 3))
        };
        assert_eq!(server.call_text("accept_value", nested(128)), "true");
        for depth in [129, 1_000_000] {
            let id = server.start_call("accept_value", nested(depth));
            assert_contains(
                &server.receive_reply(id)["error"].to_string(),
                &["limit of 128 levels"],
            );
        }
        assert_eq!(server.call_text("accept_value", json!({ "value": "[".repeat(200) })), "true");
    }

    fn calls_past_the_running_limit_wait_and_past_the_queue_are_refused() {
        let Limits { running_calls, waiting_calls, .. } = Limits::default();
        let mut server = start_server("default");
        let sent = running_calls + waiting_calls + 1;
        let ids: Vec<_> = (0..sent).map(|_| server.start_call("wait", "{}")).collect();
        assert_eq!(server.receive()["error"]["code"], RpcError::BUSY);
        wait_until("all run", || server.stderr().matches("waiting").count() >= 1024);
        assert!(server.drain_unread().is_empty());
        assert_eq!(server.stderr().matches("waiting").count(), 1024);

        ids.into_iter().for_each(|id| server.cancel(id));
        wait_until("there is room", || {
            server.request("tools/call", json!({ "name": "unblock" })).get("result").is_some()
        });
    }

    fn requests_may_hold_256_mib_together_and_no_more() {
        let mut server = start_server("default");
        for id in 100..104 {
            server.send_raw(call_of_size("wait", id, 64 << 20));
        }
        wait_until("all run", || server.stderr().matches("waiting").count() == 4);
        // A request of up to 1 KiB is not charged for memory.
        let params = json!({ "name": "unblock", "padding": "x".repeat(1024) });
        let error = server.request_error("tools/call", params);
        assert_eq!(error["code"], RpcError::BUSY);
        server.request_result("ping", json!({}));
    }

    fn a_client_that_falls_behind_its_queued_output_loses_nothing() {
        let mut server = start_server("small queue");
        let params = json!({ "name": "repeat", "arguments": { "count": 10_000 } });
        let calls: String = (0..1000)
            .map(|_| format!("{}\n", server.build_request("tools/call", params.clone())))
            .collect();
        let mut stdin = server.take_stdin();
        let writer = std::thread::spawn(move || stdin.write_all(calls.as_bytes()));
        let replies = server.shut_down();
        writer.join().unwrap().unwrap();
        assert_eq!(replies.len(), 1000);
        assert!(replies.iter().all(|reply| get_text(&reply["result"]).len() == 10_000));
    }
);
