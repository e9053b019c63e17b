//! The server that the client is tested against.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use mcp_fn::prelude::*;
use mcp_fn::{Identity, Kind, Sampling, ServerBuilder};

#[mcp_type]
#[derive(Debug, PartialEq)]
pub struct Guest {
    pub name: String,
    pub nights: u32,
}

/// The number of running calls of `hang`.
#[derive(Default)]
struct HangingCalls {
    count: AtomicU32,
}

#[mcp_tool]
fn add(a: i64, b: i64) -> i64 {
    a + b
}

#[mcp_tool]
fn extend(guest: Guest) -> Result<Guest, ToolError> {
    let nights = guest.nights.checked_add(1).ok_or("That is too long a stay.")?;
    Ok(Guest { nights, ..guest })
}

#[mcp_tool]
fn generate_text(bytes: usize) -> String {
    "x".repeat(bytes)
}

#[mcp_tool]
fn route(#[arg(header = "Region")] region: String) -> String {
    region
}

#[mcp_tool]
fn send_notifications(ctx: Context) {
    ctx.log(LogLevel::Debug, "detail");
    ctx.log(LogLevel::Warning, "careful");
    for step in 1..=3 {
        ctx.progress(step, 3);
    }
}

#[mcp_tool]
async fn request_all_inputs(ctx: Context) -> Result<String, ToolError> {
    let Guest { name, .. } = ctx.elicit("guest", "Who?").await?;
    ctx.elicit_url("pay", "Pay here.", "https://pay.example/1").await?;
    let greeting = ctx.sample("greeting", Sampling::new("Greet them.")).await?.text();
    Ok(format!("{greeting} {name} in {}", ctx.roots("roots").await?[0].uri))
}

#[mcp_tool]
fn wipe(#[ask("Sure?")] _sure: Confirm) -> &'static str {
    "wiped"
}

#[mcp_tool(task)]
async fn book(ctx: Context) -> Result<Guest, ToolError> {
    Ok(ctx.elicit("guest", "Who?").await?)
}

#[mcp_tool]
async fn hang(calls: State<HangingCalls>) {
    struct DecrementOnDrop(State<HangingCalls>);
    impl Drop for DecrementOnDrop {
        fn drop(&mut self) {
            let Self(calls) = self;
            calls.count.fetch_sub(1, SeqCst);
        }
    }
    calls.count.fetch_add(1, SeqCst);
    let _guard = DecrementOnDrop(calls);
    tokio::time::sleep(Duration::from_secs(3600)).await;
}

#[mcp_tool(task)]
async fn hang_as_task(calls: State<HangingCalls>) {
    hang(calls).await;
}

#[mcp_tool]
fn count_hanging_calls(calls: State<HangingCalls>) -> u32 {
    calls.count.load(SeqCst)
}

#[mcp_tool]
fn notify_changes(ctx: Context) {
    ctx.server().resource_updated("note://other");
    ctx.server().resource_updated("note://today");
    ctx.server().list_changed(Kind::Prompt);
}

#[mcp_tool]
fn crash() {
    eprintln!("fatal test error");
    std::process::exit(7);
}

#[mcp_tool(scopes = ["admin"])]
fn whoami(caller: Identity) -> String {
    caller.subject
}

#[mcp_resource(uri = "note://{day}")]
fn note(day: &str) -> String {
    format!("Note for {day}")
}

#[mcp_prompt]
fn plan(days: u32, urgent: Option<bool>) -> String {
    format!("{days} days, {urgent:?}")
}

pub fn create_builder() -> ServerBuilder {
    mcp_fn::server!()
        .name("fixture")
        .state(HangingCalls::default())
        .limits(|limits| limits.page_size = 2)
}
