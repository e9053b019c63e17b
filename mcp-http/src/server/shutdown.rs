//! Signals, and the grace period that follows them.

use std::io;
use std::time::Duration;

use mcp_fn_core::executor::run_blocking;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::endpoint::Endpoint;

/// The time for storing and writing the errors of the calls that the grace period did not cover.
const ABORT_TIMEOUT: Duration = Duration::from_secs(1);
/// The time for the log line about those calls. It blocks if stderr is a full pipe.
const LOG_TIMEOUT: Duration = Duration::from_millis(200);
const SIGINT_EXIT_CODE: i32 = 130;

/// The signals that stop the server.
#[cfg(unix)]
pub(super) struct Signals {
    terminate: tokio::signal::unix::Signal,
    interrupt: tokio::signal::unix::Signal,
}

#[cfg(unix)]
impl Signals {
    pub(super) fn register() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        let terminate = signal(SignalKind::terminate())?;
        Ok(Self { terminate, interrupt: signal(SignalKind::interrupt())? })
    }

    /// Waits for a signal, and returns the conventional exit code of a process that it kills.
    pub(super) async fn receive(&mut self) -> i32 {
        const SIGTERM_EXIT_CODE: i32 = 143;
        let terminate = async {
            self.terminate.recv().await;
            SIGTERM_EXIT_CODE
        };
        let interrupt = async {
            self.interrupt.recv().await;
            SIGINT_EXIT_CODE
        };
        mcp_fn_core::util::race(terminate, interrupt).await
    }
}

#[cfg(not(unix))]
pub(super) struct Signals;

#[cfg(not(unix))]
impl Signals {
    pub(super) fn register() -> io::Result<Self> {
        Ok(Self)
    }

    pub(super) async fn receive(&mut self) -> i32 {
        if tokio::signal::ctrl_c().await.is_err() {
            std::future::pending::<()>().await;
        }
        SIGINT_EXIT_CODE
    }
}

/// Closes the notification streams, and waits up to the grace period for calls and tasks. Each open
/// connection holds a receiver of `open_connections`.
pub(super) async fn drain(endpoint: &Endpoint, open_connections: &watch::Sender<()>) {
    endpoint.begin_shutdown();
    let wait_for_calls = async || {
        open_connections.closed().await;
        if let Some(sessions) = &endpoint.sessions {
            sessions.wait_until_idle().await;
        }
    };
    let wait_for_all_work = async {
        wait_for_calls().await;
        endpoint.server.wait_for_tasks().await;
    };
    let grace_period = endpoint.server.limits().grace_period;
    if timeout(grace_period, wait_for_all_work).await.is_ok() {
        return;
    }
    let log_warning = run_blocking(move || {
        tracing::warn!("the server stopped with calls still running after {grace_period:?}");
    });
    let _ = timeout(LOG_TIMEOUT, log_warning).await;
    if let Some(sessions) = &endpoint.sessions {
        sessions.abort_calls();
        let _ = timeout(ABORT_TIMEOUT, wait_for_calls()).await;
    }
}
