//! The servers under test, which run in a child process.

use std::process::ExitCode;

use mcp_fn::cli::Commands;
use mcp_fn::cli::clap::{Arg, Command, FromArgMatches, Subcommand};
use mcp_fn::prelude::*;
use mcp_fn::{Item, ServerBuilder};
use serde_json::Value;

pub const ROLE_VARIABLE: &str = "CLI_TEST_ROLE";
pub const ESCAPE_SEQUENCES: &str = "a\x1b]0;title\x07\x1b[2J\u{9b}\rb";

/// Runs the server in the configuration named `role`.
pub fn run_role(role: &str) -> ExitCode {
    let server = mcp_fn::server!().name("demo").limits(|limits| limits.page_size = 77);
    match role {
        "default" => server.instructions("Be brief.").run(),
        "async" => tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(server.run_async()),
        "no-parser" => Commands::default().run(server),
        "custom-flags" => run_with_custom_flags(server),
        "incompatible" => add_incompatible_tools(server).run(),
        "duplicate-state" => server.state(1).state(2).run(),
        _ => panic!("unknown role `{role}`"),
    }
}

fn run_with_custom_flags(server: ServerBuilder) -> ExitCode {
    let parser = Command::new("demo").arg(Arg::new("words").long("words").required(true));
    let parser = parser.arg(Arg::new("db").long("db").global(true));
    let matches = Commands::augment_subcommands(parser).get_matches();
    let instructions = matches.get_one::<String>("words").unwrap();
    Commands::from_arg_matches(&matches).unwrap().run(server.instructions(instructions))
}

fn add_incompatible_tools(server: ServerBuilder) -> ServerBuilder {
    let create_tool = |name: &str| Item::tool(name, |(): (), _| async { Ok("") });
    let server = server.item(create_tool("bare")).item(create_tool("a.b").description("Dotted."));
    #[cfg(feature = "json-schema")]
    let server = {
        let properties =
            json!({ "const": { "type": "string" }, "any": true, "mode": { "const": 1 } });
        let schema = json!({ "type": "object", "properties": properties });
        let rejected = json!({ "type": "object", "properties": {
            "level": { "type": "integer", "enum": [1, 2] },
            "filter[id]": { "type": "string" },
            "rows": { "type": "array", "items": { "type": "object", "properties": {
                "größe": { "type": "string", "pattern": r"^\d{3}\-\d{4}$" },
                "flags": { "type": "string", "pattern": "(?i)abc" },
            } } },
            "large": { "type": "string", "description": "x".repeat(16_384) },
        } });
        let accepted = json!({ "type": "object", "properties": {
            "pattern": { "type": "string", "pattern": r"^[\w\-]+\.\p{L}$" },
            "a.b-c_1": { "type": "string", "enum": ["1"] },
        } });
        let tools = [("written", schema), ("rejected", rejected), ("accepted", accepted)];
        tools.into_iter().fold(server, |server, (name, schema)| {
            let tool = Item::tool_with_schema(name, schema, |_, _| async { Ok("") });
            server.item(tool.description("Has a hand-written schema."))
        })
    };
    server
        .item(create_tool(&"x".repeat(54)).description("Long."))
        .item(create_tool(&"y".repeat(53)).description("Fits."))
}

/// Returns its arguments.
#[mcp_tool(read_only)]
fn show(
    /// A postal code.
    zip: String,
    #[arg(default = 10, min = 1)] count: u64,
    tags: Option<Vec<String>>,
    flag: Option<bool>,
    any: Option<Value>,
) -> String {
    json!([zip, count, tags, flag, any]).to_string()
}

/// Prints, logs and reports progress.
#[mcp_tool]
fn print_output(ctx: Context) -> &'static str {
    println!("printed");
    ctx.progress_message(1, 2, ESCAPE_SEQUENCES);
    "result"
}

/// Returns terminal escape sequences.
#[mcp_tool]
fn get_escapes(fail: bool) -> Result<&'static str, ToolError> {
    if fail { Err(ToolError::new(ESCAPE_SEQUENCES)) } else { Ok(ESCAPE_SEQUENCES) }
}

/// Never returns.
#[mcp_tool]
async fn never_return() {
    std::future::pending().await
}

/// Runs as a task.
#[mcp_tool(task)]
async fn run_task() -> &'static str {
    "done"
}

/// Returns an image.
#[mcp_tool]
fn get_image() -> Content {
    Content::image(*b"\x89PNG", "image/png")
}

/// Requires a confirmation.
#[mcp_tool(destructive)]
fn wipe(#[ask("Really wipe?")] _answer: Confirm) -> &'static str {
    "wiped"
}

#[mcp_type]
struct Guest {
    name: String,
    age: u8,
}

/// Elicits a form from inside the handler.
#[mcp_tool]
async fn book(ctx: Context) -> Result<String, ToolError> {
    let guest: Guest = ctx.elicit("guest", "Who is it for?").await?;
    Ok(format!("booked {} aged {}", guest.name, guest.age))
}

/// Returns the effective limits.
#[mcp_tool]
fn get_limits(ctx: Context) -> String {
    format!("{:?}", ctx.server().limits())
}

/// A greeting.
#[mcp_resource(uri = "greeting://{name}")]
fn greeting(name: &str) -> String {
    format!("Hello, {name}!")
}

/// Bytes.
#[mcp_resource(uri = "blob://logo")]
fn logo() -> Vec<u8> {
    vec![0, 1, 27]
}

/// Drafts notes.
#[mcp_prompt]
fn notes(version: String, days: Option<u32>) -> String {
    format!("{version} in {days:?}")
}
