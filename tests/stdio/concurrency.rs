//! No call holds up another.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::start_server;
use crate::support::{get_text, wait_until};

/// While `tool` blocks more threads than a runtime has, everything else is still served.
fn delays_nothing(tool: &str) {
    let count = 8 + std::thread::available_parallelism().unwrap().get();
    for role in ["default", "own runtime"] {
        let mut server = start_server(role);
        for _ in 0..100 {
            server.call_text(tool, r#"{"quick":true}"#);
        }
        let blocked: Vec<_> = (0..count).map(|_| server.start_call(tool, "{}")).collect();
        wait_until("all block", || server.stderr().matches("blocked").count() == count);

        server.request_result("ping", json!({}));
        server.call_text("sleep_briefly", "{}");
        let waiting = server.start_call("wait", "{}");
        server.wait_for_stderr("waiting");
        server.cancel(waiting);
        server.wait_for_stderr("dropped");
        server.cancel(blocked[0]);

        server.call_text("unblock", "{}");
        for &id in &blocked[1..] {
            assert_eq!(get_text(&server.receive_reply(id)["result"]), "true");
        }
        assert_eq!(server.shut_down(), [] as [Value; 0]);
    }
}

crate::tests!(
    fn a_plain_function_that_blocks_delays_nothing() {
        delays_nothing("block");
    }

    fn an_async_function_that_blocks_delays_nothing() {
        delays_nothing("block_async");
    }

    fn an_async_function_that_blocks_after_an_await_delays_nothing() {
        delays_nothing("block_after_await");
    }

    fn a_reply_is_not_held_back_by_a_blocking_call_in_the_same_write() {
        let mut server = start_server("default");
        let ping = server.build_request("ping", json!({}));
        let block = server.build_request("tools/call", json!({ "name": "block" }));
        server.write_stdin(format!("{ping}\n{block}\n"));
        assert_eq!(server.receive()["id"], ping["id"]);
    }

    fn a_client_may_write_thousands_of_requests_before_it_reads() {
        let mut server = start_server("default");
        let call = |_| server.start_call("repeat", r#"{"count":200}"#);
        let sent: BTreeSet<_> = (0..20_000).map(call).collect();
        let replies = server.shut_down();
        assert_eq!(replies.len(), sent.len());
        assert!(replies.iter().all(|reply| get_text(&reply["result"]).len() == 200));
        assert_eq!(sent, replies.iter().map(|reply| reply["id"].as_u64().unwrap()).collect());
    }
);
