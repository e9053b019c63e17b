//! A process that reaches its thread limit.

use std::collections::BTreeSet;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use mcp_fn::RpcError;
use serde_json::json;
use tempfile::TempDir;

use crate::pipes::PipedServer;
use crate::server::ROLE_VARIABLE;
use crate::support::{assert_contains, get_text, wait_until};

/// Starts the server under `RLIMIT_NPROC`, with a copy of the program in `directory`.
///
/// The limit counts all threads of a user and does not apply to root. So root runs the server as an
/// unused user, and any other user runs it in a new user namespace, which has its own count.
fn spawn_with_thread_limit(directory: &TempDir, thread_limit: usize) -> PipedServer {
    static SERVER_COUNT: AtomicU32 = AtomicU32::new(0);
    let program = directory.path().join("server");
    // A copy made by this process could still be open in a forked child, and fail with ETXTBSY.
    let copied = Command::new("cp").arg(std::env::current_exe().unwrap()).arg(&program).status();
    assert!(copied.unwrap().success());
    for path in [directory.path(), &program] {
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let mut command;
    if program.metadata().unwrap().uid() == 0 {
        let index = SERVER_COUNT.fetch_add(1, Ordering::Relaxed);
        command = Command::new("prlimit");
        command.uid(40_000 + (std::process::id() * 16 + index) % 20_000);
    } else {
        command = Command::new("unshare");
        command.args(["--user", "prlimit"]);
    }
    command.arg(format!("--nproc={thread_limit}")).arg(program);
    command.env(ROLE_VARIABLE, "default").env("TOKIO_WORKER_THREADS", "2").env_remove("RUST_LOG");
    PipedServer::spawn(command)
}

crate::tests!(
    fn at_the_thread_limit_pings_are_answered_and_service_resumes() {
        const CALL_COUNT: u64 = 40;
        let directory = TempDir::new().unwrap();
        let release_path = directory.path().join("release");
        let mut server = spawn_with_thread_limit(&directory, 30);
        for _ in 0..CALL_COUNT {
            server.start_call("wait_for_file", json!({ "path": release_path }));
        }
        let threads_path = format!("/proc/{}/task", server.id());
        wait_until("the limit is reached", || {
            std::fs::read_dir(&threads_path).unwrap().count() == 30
        });

        server.send("ping", json!({}));
        let mut unanswered_ids: BTreeSet<_> = (1..=CALL_COUNT + 1).collect();
        while !unanswered_ids.is_empty() {
            let reply = server.receive();
            let id = reply["id"].as_u64().unwrap();
            assert!(unanswered_ids.remove(&id), "{reply}");
            if id > CALL_COUNT {
                assert_eq!(reply["result"], json!({}));
                std::fs::write(&release_path, "").unwrap();
            } else if reply["error"]["code"] != RpcError::BUSY {
                assert_eq!(get_text(&reply["result"]), "true");
            }
        }
        assert_eq!(get_text(&server.call("sleep_briefly", json!({}))), "true");
        server.close_stdin();
        assert!(server.wait().success());
    }

    fn at_the_thread_limit_the_log_is_written_and_never_blocks() {
        let directory = TempDir::new().unwrap();
        let mut server = spawn_with_thread_limit(&directory, 30);
        assert_eq!(get_text(&server.call("sleep_briefly", json!({}))), "true");
        assert_eq!(get_text(&server.call("exhaust_threads", json!({}))), "true");
        assert_eq!(get_text(&server.call("log_lines", json!({ "count": 1000 }))), "true");
        server.close_stdin();
        assert!(server.wait().success());
        assert_contains(&server.read_stderr(), &["line 0 ", "line 10 "]);
    }

    fn with_no_thread_to_spare_the_server_reports_an_error_and_does_not_panic() {
        for thread_limit in 1..=3 {
            let directory = TempDir::new().unwrap();
            let mut server = spawn_with_thread_limit(&directory, thread_limit);
            assert_eq!(server.wait().code(), Some(1));
            let stderr = server.read_stderr();
            assert_contains(&stderr, &["error: ", "thread"]);
            assert!(!stderr.contains("panicked"), "{stderr}");
        }
    }
);
