//! The command line, against a child process: this test binary, run as the server.

#[path = "../support/harness.rs"]
mod harness;
#[path = "../support/mod.rs"]
mod support;

#[cfg(feature = "http")]
mod auth;
mod call;
mod files;
mod home;
mod inspect;
mod install;
mod round_trip;
mod serve;
mod server;
mod terminal;

use std::process::ExitCode;

fn main() -> ExitCode {
    if let Ok(role) = std::env::var(server::ROLE_VARIABLE) {
        return server::run_role(&role);
    }
    harness::run_tests([
        #[cfg(feature = "http")]
        auth::list_tests(),
        call::list_tests(),
        files::list_tests(),
        inspect::list_tests(),
        install::list_tests(),
        round_trip::list_tests(),
        serve::list_tests(),
        terminal::list_tests(),
    ])
}
