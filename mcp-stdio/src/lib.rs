//! The stdio transport of mcp-fn: newline-delimited JSON on the standard streams.

mod input;
#[doc(hidden)]
pub mod launch;
#[doc(hidden)]
pub mod lines;
#[doc(hidden)]
pub mod logging;
mod output;
mod shutdown;
#[doc(hidden)]
pub mod stderr;
mod streams;

use std::future::pending;
use std::io::{self, IsTerminal, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use mcp_fn_core::Server;
use mcp_fn_core::executor::start_executor;
use mcp_fn_core::telemetry::{Failure, Network, record_server_session};
use mcp_fn_core::transport::TransportLease;
use mcp_fn_core::util::race;
use tokio::sync::oneshot;

use crate::input::Input;
use crate::output::{Output, OutputSink};
use crate::shutdown::{Shutdown, log_warning};
#[doc(hidden)]
pub use crate::streams::{listen_for_signals, take_streams};

/// Serves on the standard streams until input ends, output closes or a termination signal arrives.
/// Running calls and tasks then get the server's `grace_period`, and their replies are flushed.
///
/// It [starts](Server::start) the server before it reads a request, and
/// [shuts it down](Server::shutdown) at the end, unless another transport is still serving it.
///
/// SIGTERM and SIGINT, or Ctrl-C on Windows, are handled for the rest of the process's life: the
/// first starts that shutdown, and the second exits at once.
///
/// It takes exclusive, permanent ownership of the streams: afterwards `println!`, C libraries and
/// child processes write to stderr, and read an empty stdin.
pub async fn serve(server: &Server) -> io::Result<()> {
    start(server)?.await
}

/// Starts to [`serve`] immediately, without a tokio runtime. The returned future resolves after
/// shutdown.
#[doc(hidden)]
pub fn start(server: &Server) -> io::Result<impl Future<Output = io::Result<()>> + use<>> {
    // `take_streams` succeeds only once, so no signal is counted by two handlers.
    let (stdin, mut stdout) = streams::take_streams()?;
    let signal_received = streams::listen_for_signals()?;
    stderr::install_panic_hook();
    if stdin.is_terminal() {
        let eof_key = if cfg!(windows) { "Ctrl-Z, Enter" } else { "Ctrl-D" };
        stderr::write_line(&format!(
            "{} is an MCP server, and is waiting for JSON-RPC messages on stdin, one a line.\n\
             A host such as Claude Desktop normally starts it. Press {eof_key} to quit.",
            server.info().name
        ));
    }
    // A blank line is a parse error in some clients, so it follows only known earlier output.
    if streams::has_unread_bytes(&stdout) {
        stderr::write_line("warning: stdout was written to before serving began. Use `eprintln!`");
        // If stdout is closed, the hang-up below ends the connection.
        let _ = stdout.write_all(b"\n");
    }
    let stdin_closed = streams::watch_for_hangup(&stdin)?;
    let stdout_closed = streams::watch_for_hangup(&stdout)?;
    let stop_requested = race(signal_received, async {
        stdout_closed.await;
        Ok(())
    });
    let lease = Some(server.attach_transport());
    start_connection(server, lease, Box::new(stdin), Box::new(stdout), stdin_closed, stop_requested)
}

/// Serves on any pair of blocking streams, such as a Unix socket's, until input ends or output
/// closes. Calls and tasks that are still running then get the server's grace period.
///
/// It starts the server. A server can have many such connections, so call [`Server::shutdown`]
/// after the last.
pub async fn serve_streams(
    server: &Server,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
) -> io::Result<()> {
    start_connection(server, None, Box::new(input), Box::new(output), pending(), pending())?.await
}

/// `input_closed` reports the end of input even when back-pressure has stopped the reading.
fn start_connection<C: Future<Output = ()>, S: Future<Output = io::Result<()>>>(
    server: &Server,
    lease: Option<TransportLease>,
    input: Box<dyn Read + Send>,
    output: Box<dyn Write + Send>,
    input_closed: C,
    stop_requested: S,
) -> io::Result<impl Future<Output = io::Result<()>> + use<C, S>> {
    let connection = server.connect();
    let start_time = Instant::now();
    let stall_timeout = server.limits().grace_period.max(Duration::from_secs(1));
    let output = Arc::new(Output::new(output, server.limits().queued_output_bytes));
    let shutdown = Arc::new(Shutdown::default());
    let (end_sender, input_ended) = oneshot::channel();
    let change_forwarder =
        connection.forward_changes(Arc::new(OutputSink { output: Arc::clone(&output) }));
    let input = Input::new(input, &connection, &output, &shutdown, end_sender);
    // A server with no hooks reads at once, before any runtime exists.
    let deferred_input = if server.is_started() {
        start_reading(input)?;
        None
    } else {
        Some(input)
    };
    Ok(async move {
        let mut drain_start = None;
        let serving = async {
            let input_ended = async {
                connection.server().start().await.map_err(io::Error::other)?;
                deferred_input.map(start_reading).transpose()?;
                input_ended.await.unwrap_or(Ok(()))
            };
            let output_ended = async {
                race(change_forwarder, output.wait_until_closed()).await;
                Ok(())
            };
            let outcome = race(input_ended, race(stop_requested, output_ended)).await;
            drain_start = Some(Instant::now());
            shutdown.run(&connection, &output).await;
            outcome.and(output.take_result())
        };
        let close_abandoned_output = async {
            input_closed.await;
            output.wait_until_stalled(stall_timeout).await;
            log_warning("input was closed, and the client has stopped reading".into()).await;
            output.close(None);
            pending().await
        };
        let outcome = race(serving, close_abandoned_output).await;
        connection.cancel_all();
        if let Some(handshake) = connection.handshake() {
            let failure = outcome.is_err().then_some(Failure::Other("io_error"));
            record_server_session(Network::Pipe, handshake.revision, start_time.elapsed(), failure);
        }
        let Some(lease) = lease else { return outcome };
        let released = lease.release(drain_start.unwrap_or_else(Instant::now)).await;
        outcome.and(released.map_err(io::Error::other))
    })
}

fn start_reading(input: Input) -> io::Result<()> {
    start_executor(input).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot start a thread to read input: {error}"))
    })
}
