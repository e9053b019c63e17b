//! SIGTERM and SIGINT during each stage.

use std::process::Command;

use mcp_fn::Revision;
use mcp_fn::client::Client;
use serde_json::json;

use crate::block_on;
use crate::harness::tests;
use crate::server::{ALL_EVENTS, parse_events, spawn_server};
use crate::support::{Process, assert_contains, get_text};

const EVENTS_WITH_CALL: [&str; 7] =
    ["load", "initialize", "start", "call", "return", "shutdown", "unload"];
const SERVE_ARGUMENTS: [&[&str]; 2] = [&[], &["serve", "--http", "0"]];

/// Sends the signal `name` once the process has printed `event`.
fn send_signal_after(process: &Process, event: &str, name: &str) {
    process.wait_for_stderr(&format!("event: {event}"));
    let script = format!("kill -{name} {}", process.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

#[track_caller]
fn assert_exit(process: &mut Process, expected_code: i32, expected_events: &[&str]) {
    let code = process.wait().code();
    let stderr = process.stderr();
    assert_eq!((code, &*parse_events(&stderr)), (Some(expected_code), expected_events), "{stderr}");
}

tests! {
    fn on_stdio_a_signal_runs_the_shutdown_hooks_after_the_calls() {
        for (options, signal) in [("", "TERM"), ("", "INT"), ("no-cli", "TERM"), ("no-cli", "INT")] {
            let mut process = spawn_server(options, &[]);
            process.open(Revision::LATEST_HANDSHAKE, json!({}));
            let request_id = process.start_call("block_briefly", "{}");
            send_signal_after(&process, "call", signal);
            assert_eq!(get_text(&process.receive_reply(request_id)["result"]), "finished");
            assert_exit(&mut process, 0, &EVENTS_WITH_CALL);
        }
    }

    fn on_http_a_signal_runs_the_shutdown_hooks_after_the_calls() {
        for (revision, signal) in [(Revision::LATEST, "TERM"), (Revision::LATEST_HANDSHAKE, "INT")] {
            let mut process = spawn_server("", SERVE_ARGUMENTS[1]);
            process.wait_for_stderr("listening on ");
            let stderr = process.stderr();
            let url = stderr.split_once("listening on ").unwrap().1.lines().next().unwrap();
            let client = block_on(Client::builder().revision(revision).http(url)).unwrap();
            std::thread::scope(|scope| {
                let call = scope.spawn(|| block_on(client.call_tool("block_briefly", ())));
                send_signal_after(&process, "call", signal);
                assert_eq!(call.join().unwrap().unwrap().text(), "finished");
            });
            assert_exit(&mut process, 0, &EVENTS_WITH_CALL);
        }
    }

    fn the_shutdown_hooks_wait_for_the_handler_of_a_cancelled_call() {
        let mut process = spawn_server("", &[]);
        process.open(Revision::LATEST_HANDSHAKE, json!({}));
        let request_id = process.start_call("block_briefly", "{}");
        process.wait_for_stderr("event: call");
        process.cancel(request_id);
        process.shut_down();
        assert_exit(&mut process, 0, &EVENTS_WITH_CALL);
    }

    fn a_signal_ends_a_local_command_after_its_clean_up() {
        let mut process = spawn_server("", &["call", "block_until_cancelled"]);
        send_signal_after(&process, "call", "INT");
        assert_exit(&mut process, 130, &EVENTS_WITH_CALL);

        let mut process = spawn_server("hang-load", &["list"]);
        send_signal_after(&process, "load", "INT");
        assert_exit(&mut process, 130, &["load", "unload"]);
    }

    fn a_signal_interrupts_an_initializer() {
        for arguments in SERVE_ARGUMENTS {
            let mut process = spawn_server("hang-initialize", arguments);
            send_signal_after(&process, "initialize", "TERM");
            assert_exit(&mut process, 0, &["load", "initialize", "unload"]);
        }
    }

    fn a_start_hook_gets_the_grace_period() {
        for arguments in SERVE_ARGUMENTS {
            let mut process = spawn_server("slow-start", arguments);
            send_signal_after(&process, "start", "TERM");
            assert_exit(&mut process, 0, &ALL_EVENTS);
        }
        let mut process = spawn_server("hang-start", &["serve", "--grace-period", "50ms"]);
        send_signal_after(&process, "start", "TERM");
        assert_exit(&mut process, 1, &["load", "initialize", "start", "unload"]);
        assert_contains(&process.stderr(), &["the `on_start` hook", "`grace_period` (50ms)"]);
    }

    fn a_second_signal_ends_a_shutdown_hook() {
        for arguments in SERVE_ARGUMENTS {
            let mut process = spawn_server("hang-shutdown", arguments);
            send_signal_after(&process, "start", "TERM");
            send_signal_after(&process, "shutdown", "INT");
            assert_exit(&mut process, 130, &ALL_EVENTS[..4]);
        }
    }
}
