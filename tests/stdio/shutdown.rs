//! Graceful shutdown: what running calls and tasks get after a signal or a closed stream.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use mcp_fn::{Revision, RpcError};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::pipes::PipedServer;
use crate::support::{Process, assert_contains, get_text, wait_until};
use crate::{create_command, send_signal, start_server};

/// The file that the `wait_for_file` tools wait for.
struct ReleaseFile {
    directory: TempDir,
}

impl ReleaseFile {
    fn new() -> Self {
        Self { directory: TempDir::new().unwrap() }
    }

    fn path(&self) -> PathBuf {
        self.directory.path().join("release")
    }

    fn to_arguments(&self) -> Value {
        json!({ "path": self.path() })
    }

    fn create(&self) {
        std::fs::write(self.path(), "").unwrap();
    }

    /// For a shutdown that has no observable start. A server that does not wait exits meanwhile.
    fn create_after_delay(&self) {
        std::thread::sleep(std::time::Duration::from_millis(500));
        self.create();
    }
}

fn wait_until_calls_are_rejected(server: &mut Process) {
    wait_until("a new call is rejected", || {
        let params = json!({ "name": "repeat", "arguments": { "count": 1 } });
        server.request("tools/call", params)["error"]["code"] == RpcError::BUSY
    });
}

crate::tests!(
    fn after_a_signal_a_running_call_is_answered_and_the_code_after_run_async_runs() {
        for (role, signal) in [("default", "TERM"), ("cleanup", "TERM"), ("cleanup", "INT")] {
            let file = ReleaseFile::new();
            let mut server = start_server(role);
            let id = server.start_call("wait_for_file", file.to_arguments());
            server.wait_for_stderr("waiting for the file");
            send_signal(server.id(), signal);
            wait_until_calls_are_rejected(&mut server);
            server.request_result("ping", json!({}));
            file.create();
            assert_eq!(get_text(&server.receive_reply(id)["result"]), "true");
            assert!(server.wait().success());
            assert_eq!(server.stderr().contains("cleanup ran"), role == "cleanup");
        }
    }

    fn a_running_task_finishes_after_a_signal_or_the_end_of_input() {
        for signal in [Some("TERM"), Some("INT"), None] {
            let file = ReleaseFile::new();
            let mut server = Process::spawn(&mut create_command("default"));
            let capabilities = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
            server.open(Revision::LATEST, capabilities);
            let task = server.call("wait_for_file_in_task", file.to_arguments());
            assert_eq!(task["resultType"], "task");
            server.wait_for_stderr("waiting for the file");
            if let Some(signal) = signal {
                send_signal(server.id(), signal);
                wait_until_calls_are_rejected(&mut server);
                let state = server.request_result("tasks/get", json!({ "taskId": task["taskId"] }));
                assert_eq!(state["status"], "working");
                file.create();
            } else {
                drop(server.take_stdin());
                file.create_after_delay();
            }
            assert!(server.wait().success());
            assert_contains(&server.stderr(), &["found the file"]);
        }
    }

    fn a_running_call_finishes_after_the_client_closes_both_streams() {
        let file = ReleaseFile::new();
        let mut server = PipedServer::spawn(create_command("default"));
        let mut stderr = BufReader::new(server.take_stderr()).lines().map(Result::unwrap);
        server.start_call("wait_for_file", file.to_arguments());
        assert_eq!(stderr.next().unwrap(), "waiting for the file");
        server.close_stdout();
        server.close_stdin();
        file.create_after_delay();
        assert!(server.wait().success());
        assert_eq!(stderr.next().as_deref(), Some("found the file"));
    }

    fn after_a_signal_a_blocked_call_gets_only_the_grace_period() {
        let mut server = start_server("short grace period");
        server.start_call("block", "{}");
        server.wait_for_stderr("blocked");
        send_signal(server.id(), "TERM");
        assert!(server.wait().success());
        assert_contains(&server.stderr(), &["still running"]);
    }

    fn a_second_signal_exits_at_once() {
        for (first, second, status) in [("TERM", "TERM", 143), ("TERM", "INT", 130)] {
            let mut server = start_server("default");
            server.start_call("block", "{}");
            server.wait_for_stderr("blocked");
            send_signal(server.id(), first);
            wait_until_calls_are_rejected(&mut server);
            send_signal(server.id(), second);
            assert_eq!(server.wait().code(), Some(status));
        }
    }
);
