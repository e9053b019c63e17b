//! A server with default limits for the overload checks. The bearer token is the caller's subject.

use std::time::Duration;

use mcp_fn::http::{Authorizer, Head, Http, Rejection};
use mcp_fn::prelude::*;
use mcp_fn::transport::Access;
use mcp_fn::{Identity, Server};
use mcp_fn_core::util::BoxFuture;

struct SubjectAuthorizer;

impl Authorizer for SubjectAuthorizer {
    fn authorize<'a>(
        &'a self,
        server: &'a Server,
        head: &'a Head,
    ) -> BoxFuture<'a, Result<Access, Rejection>> {
        let header = head.headers.get("authorization").and_then(|value| value.to_str().ok());
        let access = match header.and_then(|header| header.strip_prefix("Bearer ")) {
            Some(subject) => server.resolve_access(Identity::new("interop", subject)),
            None => Access::Anonymous,
        };
        Box::pin(async move { Ok(access) })
    }
}

#[mcp_tool]
fn count_bytes(text: String) -> usize {
    text.len()
}

#[mcp_tool]
fn produce(byte_count: usize) -> String {
    "x".repeat(byte_count)
}

/// The progress notification makes the reply an event stream.
#[mcp_tool]
fn produce_in_stream(byte_count: usize, ctx: Context) -> String {
    ctx.progress(0, 1);
    produce(byte_count)
}

/// Blocks its thread until `path` exists.
#[mcp_tool]
fn wait_for_file(path: &str) {
    while !std::path::Path::new(path).exists() {
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[mcp_tool]
async fn sleep(ms: u64) {
    tokio::time::sleep(Duration::from_millis(ms)).await;
}

#[mcp_tool(task)]
async fn sleep_in_task(ms: u64) {
    sleep(ms).await;
}

/// Occupies or waits for a thread of tokio's blocking pool.
#[mcp_tool]
async fn sleep_in_blocking_pool(ms: u64, ctx: Context) -> Result<(), ToolError> {
    let job = tokio::task::spawn_blocking(move || std::thread::sleep(Duration::from_millis(ms)));
    ctx.progress(0, 1);
    Ok(job.await?)
}

#[mcp_tool]
async fn elicit_name(ctx: Context) -> Result<String, ToolError> {
    Ok(ctx.elicit("name", "What is your name?").await?)
}

/// Publishes `count` updates of `uri`, and lets the subscribers run between them.
#[mcp_tool]
fn publish_updates(uri: &str, count: usize, ctx: Context) {
    for _ in 0..count {
        ctx.server().resource_updated(uri);
        std::thread::sleep(Duration::from_micros(500));
    }
}

#[mcp_resource(uri = "page://{name}")]
fn read_page(name: String) -> String {
    name
}

fn main() -> std::process::ExitCode {
    mcp_fn::server!().state(Http::new().authorizer(SubjectAuthorizer)).run()
}
