//! A server to put under strain, for the soak and the check of limits.

mod large_values;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mcp_fn::Item;
use mcp_fn::prelude::*;
use serde_json::Value;

#[mcp_tool]
fn echo(text: String) -> String {
    text
}

#[mcp_tool]
fn produce(bytes: usize) -> String {
    "x".repeat(bytes)
}

#[mcp_tool]
async fn sleep(ms: u64, text: String, ctx: Context) -> String {
    ctx.progress(0, 1);
    tokio::time::sleep(Duration::from_millis(ms)).await;
    ctx.progress(1, 1);
    text
}

#[mcp_tool]
fn block(ms: u64, text: String) -> String {
    std::thread::sleep(Duration::from_millis(ms));
    text
}

#[mcp_tool]
async fn panic(ms: u64) -> String {
    if ms > 0 {
        tokio::time::sleep(Duration::from_millis(ms)).await;
    }
    panic!("on purpose")
}

#[mcp_tool(task)]
async fn job(ms: u64, text: String) -> String {
    tokio::time::sleep(Duration::from_millis(ms)).await;
    text
}

#[mcp_tool]
fn ask_first(text: String, #[ask("{text}")] who: String) -> String {
    text + &who
}

#[mcp_tool(task)]
async fn ask_in_task(text: String, ctx: Context) -> Result<String, ToolError> {
    ask(text, ctx).await
}

#[mcp_tool]
async fn ask(text: String, ctx: Context) -> Result<String, ToolError> {
    let who: String = ctx.elicit("who", &text).await?;
    Ok(text + &who)
}

#[mcp_tool]
fn ask_blocking(text: String, ctx: Context) -> Result<String, ToolError> {
    ctx.wait(ask(text, ctx.clone()))
}

/// Reaches `sleep` through `depth` nested calls, which alternate between async and synchronous.
#[mcp_tool]
async fn nest(depth: u8, ms: u64, text: String, ctx: Context) -> Result<String, ToolError> {
    ctx.progress(0, 1);
    let (tool, arguments) = match depth.checked_sub(1) {
        Some(depth) => ("nest_blocking", json!({ "depth": depth, "ms": ms, "text": text })),
        None => ("sleep", json!({ "ms": ms, "text": text })),
    };
    Ok(ctx.server().call_tool(tool, arguments).await?.text())
}

#[mcp_tool]
fn nest_blocking(depth: u8, ms: u64, text: String, ctx: Context) -> Result<String, ToolError> {
    let arguments = json!({ "depth": depth, "ms": ms, "text": text });
    Ok(ctx.wait(ctx.server().call_tool("nest", arguments))?.text())
}

#[mcp_tool]
fn touch(uri: &str, ctx: Context) {
    ctx.server().resource_updated(uri);
}

#[mcp_resource(uri = "page://{+path}{?view}")]
fn page(path: String, view: Option<String>) -> String {
    format!("{} {view:?}", path.len())
}

#[mcp_type]
struct Tree {
    size: Option<u8>,
    leaves: Option<Vec<u8>>,
    child: Option<Box<Tree>>,
}

/// Its variants can be told apart only after their children are read.
#[mcp_type]
#[serde(untagged)]
enum Tangle {
    Left { child: Option<Box<Tangle>>, left: Vec<u8> },
    Right { child: Option<Box<Tangle>>, right: Vec<u8> },
}

#[mcp_type]
#[serde(tag = "kind")]
enum Chain {
    Link { child: Box<Chain> },
    End { leaves: Vec<u8> },
}

/// Takes a value of each shape that costs work to check.
#[mcp_tool]
fn take(
    _list: Option<Vec<u8>>,
    _set: Option<BTreeSet<u32>>,
    _map: Option<BTreeMap<String, u8>>,
    _tree: Option<Tree>,
    _tangle: Option<Tangle>,
    _chain: Option<Chain>,
    _any: Option<Value>,
) -> &'static str {
    "taken"
}

#[mcp_tool]
fn add_tools(count: usize, ctx: Context) -> Result<(), ToolError> {
    for number in 0..count {
        let name = format!("a_tool_with_a_name_as_long_as_hosts_allow_{number:05}");
        ctx.server().add(Item::tool(name, async |(), _| Ok("added")))?;
    }
    Ok(())
}

fn main() -> std::process::ExitCode {
    large_values::add_items(mcp_fn::server!()).run()
}
