//! Reads messages from the input stream, and converts them to jobs.

use std::io::{self, Read};
use std::sync::Arc;

use mcp_fn_core::executor::{Job, Source};
use mcp_fn_core::telemetry::Network;
use mcp_fn_core::transport::{Access, Connection, RequestSource};
use tokio::sync::oneshot;

use crate::lines::Lines;
use crate::output::{Output, OutputSink};
use crate::shutdown::Shutdown;

/// The default of `result_bytes` on stdio. The TypeScript SDK closes the connection when its buffer
/// passes 10 MiB, and that buffer also holds the envelope and the start of the next message.
const DEFAULT_RESULT_BYTES: usize = 10 * 1024 * 1024 - 128 * 1024;

pub(crate) struct Input {
    lines: Lines<Box<dyn Read + Send>>,
    connection: Connection,
    source: RequestSource,
    output: Arc<Output>,
    shutdown: Arc<Shutdown>,
    end_sender: Option<oneshot::Sender<io::Result<()>>>,
}

impl Input {
    pub(crate) fn new(
        stream: Box<dyn Read + Send>,
        connection: &Connection,
        output: &Arc<Output>,
        shutdown: &Arc<Shutdown>,
        end_sender: oneshot::Sender<io::Result<()>>,
    ) -> Self {
        let limits = connection.server().limits();
        let mut source =
            RequestSource::new(Arc::new(OutputSink { output: Arc::clone(output) }), Access::Local);
        source.network = Network::Pipe;
        source.default_result_bytes = DEFAULT_RESULT_BYTES;
        Self {
            lines: Lines::new(stream, limits.message_bytes, limits.nesting),
            connection: connection.clone(),
            source,
            output: Arc::clone(output),
            shutdown: Arc::clone(shutdown),
            end_sender: Some(end_sender),
        }
    }
}

impl Source for Input {
    /// Flushing is also a job, because it blocks when the client does not read, and reading must
    /// continue.
    fn next_job(&mut self) -> Option<Job> {
        loop {
            if let Some(flush) = self.output.flush_if_due() {
                return Some(flush);
            }
            if let Some(message) = self.lines.next_buffered() {
                match self.connection.receive(self.shutdown.filter_message(message), &self.source) {
                    Some(job) => return Some(job),
                    None => continue,
                }
            }
            if let Some(flush) = self.output.uncork() {
                return Some(flush);
            }
            match self.lines.fill_buffer() {
                Ok(true) if self.output.cork() => {}
                outcome => {
                    // The receiver is already dropped if the server has stopped for another reason.
                    let _ = self.end_sender.take()?.send(outcome.map(drop));
                    return None;
                }
            }
        }
    }
}
