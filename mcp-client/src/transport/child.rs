//! A server in a child process.

use std::io;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use mcp_fn_core::executor;
use mcp_fn_core::telemetry::Network;
use mcp_fn_core::util::{BoxFuture, lock, race};
use mcp_fn_stdio::lines::Lines;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use super::process_group::{EXIT_GRACE_PERIOD, ProcessGroup};
use crate::builder::ClientBuilder;
use crate::client::Client;
use crate::error::Error;
use crate::session::inbox::invoke_listener;
use crate::session::transport::{OutboundEnvelope, SendFuture, Transport};
use crate::session::{MAX_NESTING_DEPTH, Session};

/// The maximum number of bytes queued for a child that does not read its stdin.
const MAX_QUEUED_BYTES: usize = 256 * 1024 * 1024;
/// The number of trailing stderr bytes that are retained.
const STDERR_TAIL_BYTES: usize = 4096;

#[derive(Default)]
struct ChildTransport {
    /// Lines that have yet to be written.
    queue: Mutex<Vec<u8>>,
    write_requested: Notify,
    stderr: Mutex<Vec<u8>>,
    /// The supervisor holds the receiver until the child has exited.
    liveness: watch::Sender<()>,
}

impl Transport for Arc<ChildTransport> {
    fn send(&self, _: &Arc<Session>, message: OutboundEnvelope) -> Option<SendFuture> {
        let mut queue = lock(&self.queue);
        if queue.len() > MAX_QUEUED_BYTES {
            let error = Error::NotSent("the server is not reading its input".into());
            return Some(Box::pin(async { Err(error) }));
        }
        let was_empty = queue.is_empty();
        queue.extend_from_slice(&message.json);
        queue.push(b'\n');
        drop(queue);
        if was_empty {
            self.write_requested.notify_one();
        }
        None
    }

    fn get_network(&self) -> Network {
        Network::Pipe
    }

    fn close(&self, _: &Arc<Session>) -> BoxFuture<'static, ()> {
        self.write_requested.notify_one();
        let liveness = self.liveness.clone();
        Box::pin(async move { liveness.closed().await })
    }
}

impl Client {
    /// Starts a server as a child process, with the default settings.
    pub async fn spawn(command: impl Into<Command>) -> Result<Self, Error> {
        Self::builder().spawn(command).await
    }
}

impl ClientBuilder {
    /// Receives what a child process writes to stderr, in chunks as they are read. By default they go
    /// to `tracing`, at the debug level.
    pub fn on_stderr(mut self, handler: impl Fn(String) + Send + Sync + 'static) -> Self {
        self.stderr_listener = Some(Arc::new(handler));
        self
    }

    /// Starts a server as a child process, from a command of `std` or of tokio.
    ///
    /// The child ends with the client. On Unix so does its process group, even if this process is
    /// killed.
    pub async fn spawn(self, command: impl Into<Command>) -> Result<Client, Error> {
        let mut command = command.into();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(unix)]
        command.process_group(0);
        match Client::open(spawn_session(self.clone(), &mut command)?, true).await {
            // Some older servers exit when the first message is not `initialize`.
            Err(Error::Exited { .. }) if self.revision.is_none() => {
                Client::open(spawn_session(self, &mut command)?, false).await
            }
            outcome => outcome,
        }
    }
}

fn spawn_session(settings: ClientBuilder, command: &mut Command) -> Result<Arc<Session>, Error> {
    let runtime = executor::get_current_runtime();
    let _runtime_guard = runtime.enter();
    let mut child = command.kill_on_drop(true).spawn().map_err(|error| {
        let program = command.as_std().get_program().display();
        Error::NotSent(format!("cannot start {program}: {error}"))
    })?;
    let stdin = child.stdin.take().expect("stdin is piped");
    let stdout = child.stdout.take().expect("stdout is piped");
    let stderr = child.stderr.take().expect("stderr is piped");
    let process_group = ProcessGroup::new(child);
    let transport = Arc::new(ChildTransport::default());
    let session = Session::new(settings, Arc::clone(&transport));
    let liveness = transport.liveness.subscribe();
    let supervisor =
        supervise_child(Arc::clone(&session), transport, process_group, stdin, stdout, stderr);
    runtime.spawn(async move {
        supervisor.await;
        drop(liveness);
    });
    Ok(session)
}

/// Transfers messages until the child or the session ends, and then terminates the child.
async fn supervise_child(
    session: Arc<Session>,
    transport: Arc<ChildTransport>,
    mut process_group: ProcessGroup,
    stdin: ChildStdin,
    stdout: ChildStdout,
    stderr: ChildStderr,
) {
    let writer_task =
        tokio::spawn(write_stdin(Arc::clone(&session), Arc::clone(&transport), stdin));
    let mut reader_task = tokio::spawn(read_stdout(Arc::clone(&session), stdout));
    let mut stderr_task =
        tokio::spawn(capture_stderr(Arc::clone(&session), Arc::clone(&transport), stderr));
    let exited = async { drop(process_group.wait_for_exit().await) };
    let stdout_closed = async {
        drop((&mut reader_task).await);
        writer_task.abort();
    };
    race(race(exited, stdout_closed), session.wait_until_ended()).await;
    let status = process_group.terminate().await;
    // The pipes may still hold the child's final responses and stderr output.
    for task in [&mut reader_task, &mut stderr_task].into_iter().filter(|task| !task.is_finished())
    {
        let _ = timeout(EXIT_GRACE_PERIOD, &mut *task).await;
        task.abort();
    }
    writer_task.abort();
    let stderr = String::from_utf8_lossy(&lock(&transport.stderr)).trim().to_owned();
    session.end(match status {
        Ok(status) => Error::Exited { status, stderr },
        Err(error) => Error::Interrupted(format!("cannot wait for the server's process: {error}")),
    });
}

async fn write_stdin(
    session: Arc<Session>,
    transport: Arc<ChildTransport>,
    mut stdin: ChildStdin,
) -> io::Result<()> {
    let mut batch = Vec::new();
    loop {
        transport.write_requested.notified().await;
        if lock(&session.inbox).count_pending() > 1 {
            // Other callers are likely to send soon, so yielding batches their messages into one
            // write.
            tokio::task::yield_now().await;
        }
        let is_final_write = session.has_ended();
        std::mem::swap(&mut batch, &mut lock(&transport.queue));
        stdin.write_all(&batch).await?;
        if is_final_write {
            return stdin.flush().await;
        }
        batch.clear();
        batch.shrink_to(1024 * 1024);
    }
}

async fn read_stdout(session: Arc<Session>, mut stdout: ChildStdout) {
    let mut lines = Lines::new((), session.settings.message_bytes, MAX_NESTING_DEPTH);
    loop {
        let byte_count = stdout.read(lines.buffer_mut()).await.unwrap_or(0);
        lines.set_filled(byte_count);
        while let Some(message) = lines.next_buffered() {
            session.receive_message(message, None);
        }
        if byte_count == 0 {
            return;
        }
    }
}

async fn capture_stderr(
    session: Arc<Session>,
    transport: Arc<ChildTransport>,
    mut stderr: ChildStderr,
) {
    let mut chunk = vec![0; STDERR_TAIL_BYTES];
    while let Ok(byte_count @ 1..) = stderr.read(&mut chunk).await {
        let text = String::from_utf8_lossy(&chunk[..byte_count]);
        match &session.settings.stderr_listener {
            Some(listener) => invoke_listener(listener, text.into_owned()),
            None => tracing::debug!("server stderr: {}", text.trim_end()),
        }
        let mut stderr_tail = lock(&transport.stderr);
        stderr_tail.extend_from_slice(&chunk[..byte_count]);
        if let Some(excess_bytes @ 1..) = stderr_tail.len().checked_sub(STDERR_TAIL_BYTES) {
            let next_line =
                memchr::memchr(b'\n', &stderr_tail[excess_bytes..stderr_tail.len() - 1]);
            stderr_tail.drain(..excess_bytes + next_line.map_or(0, |index| index + 1));
        }
    }
}
