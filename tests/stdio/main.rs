//! The stdio transport, against a child process: this test binary, run as the server.

#[path = "../support/harness.rs"]
mod harness;
#[path = "../support/mod.rs"]
mod support;

mod concurrency;
mod limits;
mod pipes;
mod runtimes;
mod server;
#[cfg(unix)]
mod shutdown;
mod stderr;
mod streams;
mod termination;
#[cfg(target_os = "linux")]
mod threads;

use std::process::{Command, ExitCode};

use mcp_fn::Revision;
use serde_json::json;

use crate::harness::tests;
use crate::support::Process;

/// Returns a command that runs this binary in a role of [`server::run_role`].
fn create_command(role: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env(server::ROLE_VARIABLE, role).env_remove("RUST_LOG");
    command
}

/// Spawns a server in `role`, and completes the handshake.
fn start_server(role: &str) -> Process {
    let mut process = Process::spawn(&mut create_command(role));
    process.open(Revision::LATEST_HANDSHAKE, json!({}));
    process
}

/// Sends the signal `name`, such as `TERM`, to a child process.
#[cfg(unix)]
fn send_signal(process_id: u32, name: &str) {
    let script = format!("kill -{name} {process_id}");
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

fn main() -> ExitCode {
    // libtest would write to stdout, which the server needs for the protocol.
    if let Ok(role) = std::env::var(server::ROLE_VARIABLE) {
        return server::run_role(&role);
    }
    harness::run_tests([
        streams::list_tests(),
        concurrency::list_tests(),
        termination::list_tests(),
        limits::list_tests(),
        runtimes::list_tests(),
        #[cfg(unix)]
        shutdown::list_tests(),
        stderr::list_tests(),
        #[cfg(target_os = "linux")]
        threads::list_tests(),
    ])
}
