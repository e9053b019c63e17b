//! State, lifecycle hooks and domain errors: in this process, and in a child process that is this
//! test binary run as the server.

#[path = "../support/harness.rs"]
mod harness;
/// The launcher of a build without the `cli` feature.
#[path = "../../src/launcher.rs"]
mod plain_launcher;
#[path = "../support/mod.rs"]
mod support;

mod commands;
mod embedded;
mod errors;
mod hooks;
mod mounts;
mod server;
#[cfg(unix)]
mod signals;
mod state;

use std::future::{Ready, ready};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use mcp_fn::{Item, ServerBuilder};

/// The names of the events that have occurred, in order.
#[derive(Clone, Default)]
struct EventLog(Arc<Mutex<Vec<&'static str>>>);

impl EventLog {
    fn record(&self, event: &'static str) {
        self.0.lock().unwrap().push(event);
    }

    /// A hook that records `event`.
    fn create_hook<A>(&self, event: &'static str) -> impl FnOnce(A) -> Ready<()> + use<A> {
        let log = self.clone();
        move |_| {
            log.record(event);
            ready(())
        }
    }

    fn list_events(&self) -> Vec<&'static str> {
        self.0.lock().unwrap().clone()
    }
}

fn create_empty_builder() -> ServerBuilder {
    ServerBuilder::new("test", "1.0.0")
}

/// A builder with one tool, `ping`.
fn create_builder() -> ServerBuilder {
    create_empty_builder().item(create_tool("ping", "pong"))
}

fn create_tool(name: &str, text: &'static str) -> Item {
    Item::tool(name, move |(), _| ready(Ok(text)))
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let future = async { tokio::time::timeout(support::TEST_TIMEOUT, future).await };
    mcp_fn_core::executor::get_shared_runtime().block_on(future).expect("the future timed out")
}

fn main() -> ExitCode {
    // libtest would write to stdout, which the server needs for the protocol.
    if let Ok(options) = std::env::var(server::OPTIONS_VARIABLE) {
        return server::run_server(&options);
    }
    harness::run_tests([
        state::list_tests(),
        hooks::list_tests(),
        mounts::list_tests(),
        errors::list_tests(),
        embedded::list_tests(),
        commands::list_tests(),
        #[cfg(unix)]
        signals::list_tests(),
    ])
}
