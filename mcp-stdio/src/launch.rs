//! Runs a server or a command to completion from a synchronous `main`.

use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

pub use mcp_fn_core::executor::start_shared_runtime;
use tokio::runtime::{Builder, Handle};

/// A runtime that starts no task for this long is blocked by the caller of `run()`.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

/// Runs `command` where `block_on` is allowed: on this thread, or on a new one if this thread is
/// inside a runtime. Fails if waiting would block that runtime's only thread.
pub fn run_outside_runtime<E: From<io::Error> + Send>(
    command: impl FnOnce() -> Result<(), E> + Send,
) -> Result<(), E> {
    let Ok(outer_runtime) = Handle::try_current() else { return command() };
    let checked_command = || {
        // Handlers would wait forever on the sockets, timers and tasks of a blocked runtime.
        if is_blocked(&outer_runtime) {
            let message = "`run()` blocks the only thread of the tokio runtime that called it. \
                           Use `run_async().await`";
            return Err(io::Error::other(message).into());
        }
        command()
    };
    thread::scope(|scope| {
        let thread =
            thread::Builder::new().spawn_scoped(scope, checked_command).map_err(|error| {
                io::Error::other(format!("cannot start a thread: {error}. Use `run_async().await`"))
            })?;
        thread.join().unwrap_or_else(|_| Err(io::Error::other("the command panicked").into()))
    })
}

/// The runtime's flavor is not sufficient: under `spawn_blocking`, a `current_thread` runtime
/// keeps running.
fn is_blocked(runtime: &Handle) -> bool {
    if runtime.metrics().num_workers() > 1 {
        return false;
    }
    let (sender, receiver) = mpsc::channel();
    runtime.spawn(async move { sender.send(()) });
    receiver.recv_timeout(PROBE_TIMEOUT).is_err()
}

/// Drives `future` on this thread alone, so that signals and the `grace_period` timer work even
/// if the application blocks every worker of the shared runtime.
pub fn block_on_private_runtime<E: From<io::Error>>(
    future: impl Future<Output = Result<(), E>>,
) -> Result<(), E> {
    // The shared runtime starts during the handshake, so that the first call does not wait for it.
    start_shared_runtime()?;
    Builder::new_current_thread().enable_all().build()?.block_on(future)
}
