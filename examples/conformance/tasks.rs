//! Tools whose calls become tasks.

use std::time::Duration;

use mcp_fn::prelude::*;
use mcp_fn::tokio::time::sleep;
use mcp_fn::tokio::try_join;

use crate::input_requests::Person;

/// Greets at once, and is never a task.
#[mcp_tool]
fn greet(name: &str) -> String {
    format!("Hello, {name}!")
}

/// Sleeps for `seconds`.
#[mcp_tool(task)]
async fn slow_compute(#[arg(max = 600)] seconds: u64, label: Option<String>) -> String {
    sleep(Duration::from_secs(seconds)).await;
    format!("Finished {} in {seconds} s.", label.as_deref().unwrap_or("the work"))
}

/// Ends in a tool error, which completes its task.
#[mcp_tool(task = "required")]
async fn failing_job() -> Result<(), ToolError> {
    sleep(Duration::from_secs(1)).await;
    Err(ToolError::new("The job failed, as it always does."))
}

/// Panics, which fails its task.
#[mcp_tool(task)]
fn protocol_error_job() {
    panic!("this job always panics");
}

/// Elicits confirmation from inside its task. It deletes nothing.
#[mcp_tool(task)]
async fn confirm_delete(filename: String, ctx: Context) -> Result<String, ToolError> {
    let Confirm = ctx.elicit("confirm", format!("Delete {filename}?")).await?;
    Ok(format!("Confirmed for {filename}."))
}

#[mcp_type]
struct Signature {
    name: String,
    confirm: bool,
}

/// Sends two elicitation requests concurrently.
#[mcp_tool(task)]
async fn multi_input(ctx: Context) -> Result<Vec<Signature>, ToolError> {
    let (first, second) = try_join!(
        ctx.elicit("first", "Who signs first?"),
        ctx.elicit("second", "Who signs next?")
    )?;
    Ok(vec![first, second])
}

/// Elicits input before its task is created.
#[mcp_tool(task = "required")]
fn test_tool_with_task(#[ask("What is your name?")] user_name: Person) -> String {
    greet(&user_name.name)
}
