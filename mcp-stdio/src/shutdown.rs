//! Graceful shutdown: running work gets the grace period, and new work is rejected.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mcp_fn_core::protocol::{Incoming, Malformed, RpcError};
use mcp_fn_core::transport::Connection;
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::output::Output;
use crate::stderr;

/// The minimum timeout for the client to read more output, however short `grace_period` is.
const MIN_READ_TIMEOUT: Duration = Duration::from_millis(500);

/// Shared by the reader of requests and the future that ends the connection.
#[derive(Default)]
pub(crate) struct Shutdown {
    has_started: AtomicBool,
}

impl Shutdown {
    /// Once shutdown has started, replaces each request that would start work with its rejection.
    pub(crate) fn filter_message(&self, message: Incoming) -> Incoming {
        if !self.has_started.load(Ordering::Relaxed) {
            return message;
        }
        match message {
            Incoming::Request(id, request) if !is_served_during_shutdown(request.method()) => {
                Incoming::Malformed(Malformed { id: Some(id), error: RpcError::shutting_down() })
            }
            Incoming::Batch(messages) => Incoming::Batch(
                messages.into_iter().map(|message| self.filter_message(message)).collect(),
            ),
            other => other,
        }
    }

    /// Waits up to `grace_period` for running calls and tasks, and then flushes the output.
    pub(crate) async fn run(&self, connection: &Connection, output: &Output) {
        self.has_started.store(true, Ordering::SeqCst);
        let server = connection.server();
        let grace_period = server.limits().grace_period;
        let work_finished = async {
            connection.drained().await;
            server.wait_for_tasks().await;
            // Requests about those tasks may have arrived meanwhile.
            connection.drained().await;
        };
        if timeout(grace_period, work_finished).await.is_err() {
            connection.cancel_all();
            log_warning(format!(
                "calls or tasks were still running after `grace_period` ({grace_period:?})"
            ))
            .await;
        }
        let unwritten_bytes = output.wait_until_flushed(grace_period.max(MIN_READ_TIMEOUT)).await;
        if unwritten_bytes > 0 {
            log_warning(format!("the client did not read its last {unwritten_bytes} bytes")).await;
        }
    }
}

fn is_served_during_shutdown(method: &str) -> bool {
    method == "ping" || method.starts_with("tasks/")
}

/// Logs on another thread, because the application's subscriber may block on a full stderr.
pub(crate) async fn log_warning(message: String) {
    let dispatcher = tracing::dispatcher::get_default(Clone::clone);
    let (sender, logged) = oneshot::channel::<()>();
    let event_message = message.clone();
    let logger = std::thread::Builder::new().name("mcp-fn-warning".into()).spawn(move || {
        tracing::dispatcher::with_default(&dispatcher, || tracing::warn!("{event_message}"));
        drop(sender);
    });
    if logger.is_ok() {
        // Shutdown continues whether or not the subscriber has returned.
        let _ = timeout(stderr::STALL_TIMEOUT, logged).await;
    } else {
        stderr::write_line(&format!("warning: {message}"));
    }
}
