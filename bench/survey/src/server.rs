//! The server under test, written as a user would.

use std::collections::BTreeMap;
use std::time::Duration;

use mcp_fn::prelude::*;
use mcp_fn::{Identity, Item, Next, Reply, RpcError, ServerBuilder};

use crate::usage::Usage;

pub const NEWS: &str = "news://latest";

/// What a case adds to the functions below, given its size.
pub type Setup = fn(ServerBuilder, usize) -> ServerBuilder;

pub fn build(setup: Setup, size: usize) -> ServerBuilder {
    setup(mcp_fn::server!(), size)
}

#[mcp_tool]
fn usage() -> anyhow::Result<Usage> {
    Usage::of_this_process()
}

#[mcp_tool]
fn add(a: i64, b: i64) -> i64 {
    a + b
}

#[mcp_tool]
async fn add_later(a: i64, b: i64) -> i64 {
    tokio::time::sleep(Duration::from_millis(1)).await;
    a + b
}

#[mcp_tool(timeout = "30s")]
fn add_in_time(a: i64, b: i64) -> i64 {
    a + b
}

#[mcp_tool(timeout = "1ms")]
async fn hang() {
    std::future::pending().await
}

#[mcp_tool]
fn count_to(steps: u32, ctx: Context) -> u32 {
    (1..=steps).for_each(|step| ctx.progress(step, steps));
    steps
}

#[mcp_tool]
fn greet(#[ask("Who are you?")] name: String) -> String {
    format!("Hello, {name}!")
}

#[mcp_tool]
async fn greet_midway(ctx: Context) -> Result<String, ToolError> {
    Ok(greet(ctx.elicit("name", "Who are you?").await?))
}

#[mcp_tool(scopes = ["profile"])]
fn whoami(caller: Identity) -> String {
    caller.subject.clone()
}

#[mcp_type]
struct Line {
    sku: String,
    #[schemars(range(min = 1))]
    quantity: u32,
    gift: Option<bool>,
}

#[mcp_tool]
fn order(lines: Vec<Line>) -> u32 {
    lines.iter().map(|line| line.quantity).sum()
}

#[mcp_type]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Shape {
    Square { side: u64 },
    Rectangle { width: u64, height: u64 },
    Label { text: String },
}

#[mcp_tool]
fn area(shapes: Vec<Shape>) -> u64 {
    let area = |shape: &Shape| match shape {
        Shape::Square { side } => side * side,
        Shape::Rectangle { width, height } => width * height,
        Shape::Label { .. } => 0,
    };
    shapes.iter().map(area).sum()
}

#[mcp_type]
struct Tree {
    label: String,
    weight: u32,
    child: Option<Box<Tree>>,
}

#[mcp_tool]
fn weigh(tree: Tree) -> u32 {
    std::iter::successors(Some(&tree), |tree| tree.child.as_deref()).map(|tree| tree.weight).sum()
}

#[mcp_tool]
fn feature_counts(counts: BTreeMap<String, u32>) -> u32 {
    counts.values().sum()
}

#[mcp_tool]
fn echo(text: String) -> String {
    text
}

pub fn noise(bytes: usize) -> Vec<u8> {
    (0..bytes).map(|index| (index ^ (index >> 8)) as u8).collect()
}

#[mcp_resource(uri = "blob://{bytes}")]
fn blob(bytes: usize) -> Vec<u8> {
    noise(bytes)
}

#[mcp_resource(uri = "news://latest")]
fn news() -> &'static str {
    "Nothing new."
}

#[mcp_tool]
fn publish(ctx: Context) -> bool {
    ctx.server().resource_updated(NEWS);
    true
}

pub fn with_middleware(builder: ServerBuilder, layers: usize) -> ServerBuilder {
    async fn count(ctx: Context, next: Next) -> Result<Reply, RpcError> {
        ctx.insert(ctx.get::<usize>().map_or(1, |outer| *outer + 1));
        next.run().await
    }
    (0..layers).fold(builder, |builder, _| builder.middleware(count))
}

#[mcp_tool]
fn layers(ctx: Context) -> usize {
    ctx.get::<usize>().map_or(0, |layers| *layers)
}

pub fn with_tools(builder: ServerBuilder, count: usize) -> ServerBuilder {
    (0..count).fold(builder, |builder, number| {
        let handler = move |line: Line, _| async move { Ok(number + line.quantity as usize) };
        builder.item(Item::tool(format!("stock_{number}"), handler).description("Orders stock."))
    })
}

/// The number is a path segment in some templates, and runs into the variable in the others.
pub fn template(number: usize) -> String {
    match number % 2 {
        0 => format!("shop://shelves/{number}/items/{{id}}"),
        _ => format!("shop://bins/{number}x{{id}}"),
    }
}

pub fn with_templates(builder: ServerBuilder, count: usize) -> ServerBuilder {
    #[mcp_type]
    struct Key {
        id: String,
    }
    (0..count).fold(builder, |builder, number| {
        let handler = move |Key { id }, _| async move { Ok(format!("{id} in {number}")) };
        builder.item(Item::resource(template(number), handler))
    })
}
