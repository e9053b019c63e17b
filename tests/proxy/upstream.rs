//! The server behind the proxy.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use mcp_fn::prelude::*;
use mcp_fn::{Item, Kind, Reply, RpcError, Sampling, ServerBuilder};
use serde_json::value::RawValue;

/// Has fields that no revision defines, and a number that a double cannot hold.
pub const RAW_TOOL: &str = r#"{"name":"raw","inputSchema":{"type":"object","$defs":{}},"x-vendor":[1.50,12345678901234567890123]}"#;
pub const RAW_CONTENT: &str =
    r#""content":[{"type":"hologram","depth":1.50}],"x-vendor":12345678901234567890123"#;

#[derive(Default)]
struct Counters {
    value: AtomicU32,
    hanging_calls: AtomicU32,
    roots_changes: AtomicU32,
}

#[mcp_type]
struct Person {
    name: String,
}

pub fn create_builder() -> ServerBuilder {
    let echo_params = async |ctx: Context| {
        let result = format!(r#"{{{RAW_CONTENT},"received":{}}}"#, ctx.params_json());
        Ok(Reply::from_json(&RawValue::from_string(result)?)?)
    };
    let raw_tool = RawValue::from_string(RAW_TOOL.into()).unwrap();
    // This SDK cannot match the listed template, so an unlisted one serves its URIs.
    let listed_template = json!({ "uriTemplate": "tree://root{/path*}", "name": "tree" });
    let read_tree = async |variables: BTreeMap<String, String>, _| Ok(variables["path"].clone());
    let count_roots_change = async |(), ctx: Context| {
        ctx.state::<Counters>().unwrap().roots_changes.fetch_add(1, SeqCst);
        Ok(())
    };
    let mut builder = mcp_fn::server!()
        .instructions("Use the upstream with care.")
        .state(Counters::default())
        .item(Item::method("notifications/roots/list_changed", count_roots_change))
        .item(Item::from_definition(Kind::Tool, &raw_tool, echo_params).unwrap())
        .item(Item::from_definition(Kind::Resource, &listed_template, echo_params).unwrap())
        .item(Item::resource("tree://root/{+path}", read_tree).unlisted())
        .item(Item::resource("link://unlisted", async |(), _| Ok("linked")).unlisted());
    if let Some(name) = std::env::var_os("TOOL_NAME_FILE").map(std::fs::read_to_string) {
        builder = builder.item(Item::tool(name.unwrap(), async |(), _| Ok(0)));
    }
    builder
}

#[mcp_tool]
fn increment(counters: State<Counters>) -> u32 {
    counters.value.fetch_add(1, SeqCst) + 1
}

#[mcp_tool]
fn get_pid() -> u32 {
    std::process::id()
}

#[mcp_tool]
fn list_variables() -> Vec<String> {
    std::env::vars().map(|(name, _)| name).collect()
}

#[mcp_tool]
fn crash() {
    eprintln!("secret in stderr");
    std::process::exit(7);
}

#[mcp_tool]
fn spawn_grandchild() -> Result<u32, ToolError> {
    Ok(std::process::Command::new("sleep").arg("600").spawn()?.id())
}

#[mcp_tool]
async fn ask(topic: String, ctx: Context, counters: State<Counters>) -> Result<String, ToolError> {
    counters.value.fetch_add(1, SeqCst);
    ctx.log(LogLevel::Debug, "too detailed");
    ctx.log(LogLevel::Info, format!("log {topic}"));
    let person: Person = ctx.elicit("person", format!("form {topic}")).await?;
    Ok(format!("{topic}: {}", person.name))
}

#[mcp_tool]
async fn sample_and_list_roots(ctx: Context) -> Result<String, ToolError> {
    let sampling = ctx.sample("sample", Sampling::new("Hi").max_tokens(5));
    let (sampled, roots) = tokio::try_join!(sampling, ctx.roots("roots"))?;
    Ok(format!("{} {}", sampled.text(), roots[0].uri))
}

#[mcp_tool]
fn count_roots_changes(counters: State<Counters>) -> u32 {
    counters.roots_changes.load(SeqCst)
}

/// Logs outside any call, once the file at `path` no longer exists.
#[mcp_tool]
fn log_after_removal(path: String, ctx: Context) {
    let (server, caller) = (ctx.server().clone(), ctx.caller());
    tokio::spawn(async move {
        while std::path::Path::new(&path).exists() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        for (level, data) in [("debug", "too detailed"), ("info", "removed")] {
            let params = serde_json::value::to_raw_value(&json!({ "level": level, "data": data }));
            server.notify_session(&caller, "notifications/message", &params.unwrap());
        }
    });
}

#[mcp_tool]
fn report_progress(ctx: Context) {
    ctx.progress_message(1, 2, "half");
}

#[mcp_tool]
async fn hang(ctx: Context, counters: State<Counters>) {
    counters.hanging_calls.fetch_add(1, SeqCst);
    ctx.cancelled().await;
    counters.hanging_calls.fetch_sub(1, SeqCst);
}

#[mcp_tool(task = "required")]
async fn hang_in_task(ctx: Context, counters: State<Counters>) {
    hang(ctx, counters).await;
}

#[mcp_tool]
fn count_hanging_calls(counters: State<Counters>) -> u32 {
    counters.hanging_calls.load(SeqCst)
}

#[mcp_tool(task = "required")]
async fn ask_before_and_in_task(
    #[ask("form before")] first: Person,
    ctx: Context,
) -> Result<String, ToolError> {
    let second: Person = ctx.elicit("second", "form inside").await?;
    Ok(format!("{} {}", first.name, second.name))
}

#[mcp_tool]
fn fail() -> Result<(), RpcError> {
    Err(RpcError::new(4242, "custom").with_data(json!({ "detail": 1 })))
}

#[mcp_tool]
fn add_tool(name: String, ctx: Context) -> Result<(), ToolError> {
    Ok(ctx.server().add(Item::tool(name, async |(), _| Ok(7)))?)
}

#[mcp_tool]
fn update_note(ctx: Context) {
    ctx.server().resource_updated("note://today");
}

#[mcp_resource(uri = "note://{day}")]
fn note(day: &str) -> Option<String> {
    (day != "missing").then(|| format!("Note for {day}"))
}

#[mcp_prompt]
fn plan(is_urgent: bool) -> String {
    format!("Urgent: {is_urgent}")
}
