//! A server for the checks of replicas. Each body adds its tag to the file that `RUNS` names.

use std::fs::OpenOptions;
use std::io::Write;
use std::time::Duration;

use mcp_fn::http::Session;
use mcp_fn::prelude::*;
use mcp_fn::tokio::time::sleep;

fn record(tag: &str) -> Result<String, ToolError> {
    let mut file = OpenOptions::new().create(true).append(true).open(std::env::var("RUNS")?)?;
    file.write_all(format!("{tag}\n").as_bytes())?;
    Ok(tag.into())
}

/// Answers at once.
#[mcp_tool]
fn plain(tag: &str) -> Result<String, ToolError> {
    record(tag)
}

/// Asks before its body starts.
#[mcp_tool]
fn confirmed(tag: &str, #[ask("Sure?")] _sure: Confirm) -> Result<String, ToolError> {
    record(tag)
}

/// Asks after its body has started.
#[mcp_tool]
async fn midway(tag: String, ctx: Context) -> Result<String, ToolError> {
    record(&tag)?;
    let Confirm = ctx.elicit("sure", "Sure?").await?;
    Ok(tag)
}

/// Requests input, and then returns `byte_count` bytes.
#[mcp_tool]
async fn produce_midway(byte_count: usize, ctx: Context) -> Result<String, ToolError> {
    let Confirm = ctx.elicit("sure", "Sure?").await?;
    Ok("x".repeat(byte_count))
}

/// Takes its time, as a task.
#[mcp_tool(task)]
async fn slow(tag: String, milliseconds: u64) -> Result<String, ToolError> {
    record(&tag)?;
    sleep(Duration::from_millis(milliseconds)).await;
    Ok(tag)
}

/// Counts its calls in the session.
#[mcp_tool]
async fn visit(tag: String, session: Session) -> Result<u32, ToolError> {
    record(&tag)?;
    session.update("visits", |visits: Option<u32>| visits.unwrap_or(0) + 1).await
}

/// A resource to subscribe to.
#[mcp_resource(uri = "notes://{name}")]
fn note(name: String) -> String {
    name
}

fn main() -> std::process::ExitCode {
    mcp_fn::server!().run()
}
