//! A stream yields the same messages for any chunk size, and each request gets one valid reply.

#![no_main]

use std::io::Read;
use std::sync::LazyLock;

use mcp_fn::prelude::*;
use mcp_fn::serde_json::{self, Value};
use mcp_fn_core::protocol::Incoming;
use mcp_fn_fuzz::{RUNTIME, RecordingSink};
use mcp_fn_stdio::lines::Lines;

const BYTE_LIMIT: usize = 4500;
/// Expands to a long run of spaces, so that short inputs reach `BYTE_LIMIT`.
const PADDING_MARKER: u8 = b'~';
const NESTING_LIMIT: usize = 16;

static SERVER: LazyLock<mcp_fn::Server> = LazyLock::new(|| mcp_fn::server!().build().unwrap());

#[mcp_tool]
fn echo(text: String, ctx: Context) -> String {
    ctx.progress(1, 2);
    ctx.log(LogLevel::Error, text.as_str());
    text
}

#[mcp_resource(uri = "page://{name}")]
fn page(name: String) -> String {
    name
}

#[mcp_prompt]
fn greet(times: Option<u8>) -> String {
    format!("{times:?}")
}

/// Returns at most `chunk_size` bytes per read.
struct ChunkedReader<'a> {
    bytes: &'a [u8],
    chunk_size: usize,
}

impl Read for ChunkedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.bytes.by_ref().take(self.chunk_size as u64).read(buffer)
    }
}

fn read_messages(stream: &[u8], chunk_size: usize) -> Vec<Incoming> {
    let mut lines =
        Lines::new(ChunkedReader { bytes: stream, chunk_size }, BYTE_LIMIT, NESTING_LIMIT);
    let mut messages = Vec::new();
    while lines.fill_buffer().unwrap() {
        messages.extend(std::iter::from_fn(|| lines.next_buffered()));
    }
    messages
}

/// The id of `line`, if serde_json parses it as a request.
fn parse_request_id(line: &[u8]) -> Option<Value> {
    let mut message: Value = serde_json::from_slice(line).ok()?;
    let is_request = message["jsonrpc"] == "2.0" && message["method"].is_string();
    let id = message.get_mut("id")?.take();
    (is_request && (id.is_string() || id.is_u64())).then_some(id)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let stream = &input
        .splitn(8, |&byte| byte == PADDING_MARKER)
        .collect::<Vec<_>>()
        .join(&[b' '; 1480][..]);
    let messages = read_messages(stream, usize::MAX);
    assert_eq!(
        format!("{messages:?}"),
        format!("{:?}", read_messages(stream, stream.len() % 61 + 1))
    );

    let lines = stream.split(|&byte| byte == b'\n').filter(|line| {
        let content = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line).len() > BYTE_LIMIT
            || !content.trim_ascii().is_empty()
    });
    assert_eq!(lines.clone().count(), messages.len());

    let connection = SERVER.connect_in(RUNTIME.handle().clone());
    let dispatch_message = |message: Incoming| {
        (message.expects_reply(), RecordingSink::dispatch(message, &connection))
    };
    let dispatched: Vec<_> = messages.into_iter().map(dispatch_message).collect();
    RUNTIME.block_on(connection.drained());
    for (line, (expects_reply, sink)) in lines.zip(dispatched) {
        let final_reply = sink.get_final_reply();
        assert_eq!(final_reply.is_some(), expects_reply);
        if let Some(id) = parse_request_id(line) {
            let reply = final_reply.expect("a request is answered");
            assert!(reply.get("result").is_none() || reply["id"] == id, "{reply}");
        }
    }
});
