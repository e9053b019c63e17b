//! The tools `call_tool` and `call_read_only_tool`.

use mcp_fn_core::{Context, Item, ItemSummary, ToolCall, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

pub(crate) const CALL_TOOL: &str = "call_tool";
pub(crate) const CALL_READ_ONLY_TOOL: &str = "call_read_only_tool";

#[derive(Deserialize, JsonSchema)]
struct CallArguments {
    /// The tool's name, as `search_tools` returned it.
    name: String,
    /// The tool's arguments, which must match its `inputSchema`.
    #[schemars(with = "Option<Map<String, Value>>")]
    arguments: Option<IgnoredAny>,
}

/// The same, with the exact text of the arguments.
#[derive(Deserialize)]
struct RawCallArguments {
    arguments: Option<Box<RawValue>>,
}

pub(crate) fn create_call_tools() -> [Item; 2] {
    let call_tool = Item::redirect(CALL_TOOL, |arguments, ctx| resolve_call(arguments, ctx, false))
        .description(
            "Calls a tool that `search_tools` found. The tool may change or delete data. For a tool \
             with `readOnlyHint`, use `call_read_only_tool` instead.",
        )
        .read_only(false)
        .destructive(true);
    let call_read_only_tool =
        Item::redirect(CALL_READ_ONLY_TOOL, |arguments, ctx| resolve_call(arguments, ctx, true))
            .description("Calls a tool with `readOnlyHint` that `search_tools` found.")
            .read_only(true);
    [call_tool, call_read_only_tool]
}

/// False for a tool that only an MCP App may call. The host enforces that for a direct call, and
/// cannot for one through `call_tool`.
pub(crate) fn is_visible_to_model(tool: &ItemSummary) -> bool {
    let callers = tool.meta.and_then(|meta| meta.get("ui")?["visibility"].as_array());
    callers.is_none_or(|callers| callers.iter().any(|caller| caller == "model"))
}

fn resolve_call(
    CallArguments { name, arguments }: CallArguments,
    ctx: &Context,
    requires_read_only: bool,
) -> Result<ToolCall, ToolError> {
    let hints =
        ctx.server().inspect_tool(&name, |tool| is_visible_to_model(tool).then_some(tool.hints));
    let Some(hints) = hints.flatten() else {
        let message = format!("Unknown tool `{name:.128}`. Find its name with `search_tools`.");
        return Err(ToolError::new(message));
    };
    if requires_read_only && hints.read_only != Some(true) {
        return Err(ToolError::new(format!("`{name}` is not read-only. Use `{CALL_TOOL}`.")));
    }
    if arguments.is_none() {
        return ToolCall::new(name, &());
    }
    let RawCallArguments { arguments } = serde_json::from_str(&unquote_json(ctx.arguments_json()))?;
    let arguments = unquote_json(arguments.as_deref().map_or("{}", RawValue::get));
    ToolCall::new(name, &RawValue::from_string(arguments)?)
}

/// Some hosts send an object as a string of JSON, which validation has accepted.
fn unquote_json(json: &str) -> String {
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
}
