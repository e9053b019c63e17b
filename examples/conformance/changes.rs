//! Tools that change the server's lists. Each undoes its change, so that replicas stay consistent.

use mcp_fn::Kind;
use mcp_fn::prelude::*;

/// Hides a tool and then restores it.
#[mcp_tool]
fn test_trigger_tool_change(ctx: Context) {
    toggle_visibility(&ctx, Kind::Tool, "blinking_tool");
}

/// Hides a prompt and then restores it.
#[mcp_tool]
fn test_trigger_prompt_change(ctx: Context) {
    toggle_visibility(&ctx, Kind::Prompt, "blinking_prompt");
}

fn toggle_visibility(ctx: &Context, kind: Kind, name: &str) {
    ctx.server().set_hidden(kind, name, true);
    ctx.server().set_hidden(kind, name, false);
}

/// A tool whose visibility is toggled.
#[mcp_tool]
fn blinking_tool() {}

/// A prompt whose visibility is toggled.
#[mcp_prompt]
fn blinking_prompt() -> &'static str {
    "Are you still there?"
}
