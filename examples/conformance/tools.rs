//! Tools that return each kind of content, report while they run, or have unusual schemas.

use std::time::Duration;

use mcp_fn::FromContext;
use mcp_fn::http::Session;
use mcp_fn::prelude::*;
use mcp_fn::tokio::time::sleep;
use mcp_fn::{Item, ResourceContents};

use crate::media::{PNG, WAV};

const STEP_DELAY: Duration = Duration::from_millis(50);

/// Returns text.
#[mcp_tool]
fn test_simple_text() -> &'static str {
    "This is a simple text response for testing."
}

/// Returns an image.
#[mcp_tool]
fn test_image_content() -> Content {
    Content::image(PNG, "image/png")
}

/// Returns audio.
#[mcp_tool]
fn test_audio_content() -> Content {
    Content::audio(WAV, "audio/wav")
}

/// Returns a resource.
#[mcp_tool]
fn test_embedded_resource() -> Content {
    let text = ResourceContents::text("This is an embedded resource content.");
    Content::resource("test://embedded-resource", text.mime_type("text/plain"))
}

/// Returns text, an image and a resource.
#[mcp_tool]
fn test_multiple_content_types() -> [Content; 3] {
    let data = ResourceContents::text(json!({ "test": "data", "value": 123 }).to_string());
    [
        Content::text("Multiple content types test:"),
        Content::image(PNG, "image/png"),
        Content::resource("test://mixed-content-resource", data.mime_type("application/json")),
    ]
}

/// Always fails.
#[mcp_tool]
fn test_error_handling() -> Result<(), ToolError> {
    Err(ToolError::new("This tool intentionally returns an error for testing"))
}

/// Logs three messages while it runs.
#[mcp_tool]
async fn test_tool_with_logging(ctx: Context) -> &'static str {
    for message in ["Tool execution started", "Tool processing data", "Tool execution completed"] {
        ctx.log(LogLevel::Info, message);
        sleep(STEP_DELAY).await;
    }
    "Logged three messages."
}

/// Logs an error, which a client receives only if it has set a log level.
#[mcp_tool]
fn test_logging_tool(ctx: Context) -> &'static str {
    ctx.log(LogLevel::Error, "Something to report");
    "Logged one message."
}

/// Reports its progress three times.
#[mcp_tool]
async fn test_tool_with_progress(ctx: Context) -> &'static str {
    for done in [0, 50, 100] {
        ctx.progress(done, 100);
        sleep(STEP_DELAY).await;
    }
    "Finished."
}

/// Responds on an event stream that a client can resume.
#[mcp_tool]
async fn test_reconnection(ctx: Context) -> &'static str {
    ctx.log(LogLevel::Info, "The result follows");
    if let Ok(session) = Session::from_context(&ctx).await {
        session.disconnect();
    }
    sleep(STEP_DELAY).await;
    "Finished."
}

/// Takes an argument that clients repeat in a header, for a gateway to route by.
#[mcp_tool]
fn test_custom_headers(#[arg(header = "Region")] region: &str) -> String {
    format!("Served in {region}.")
}

/// A tool whose schema uses keywords that no Rust type generates.
pub fn create_json_schema_tool() -> Item {
    let text = json!({ "type": "string" });
    let address = json!({
        "$anchor": "addressDef", "type": "object", "properties": { "street": text, "city": text }
    });
    let has_phone = json!({ "required": ["phone"] });
    let has_email = json!({ "required": ["email"] });
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": { "address": address },
        "type": "object",
        "properties": {
            "name": text,
            "phone": text,
            "email": text,
            "address": { "$ref": "#/$defs/address" },
            "contactMethod": { "type": "string", "enum": ["phone", "email"] },
        },
        "additionalProperties": false,
        "allOf": [{ "anyOf": [has_phone, has_email] }],
        "if": { "required": ["contactMethod"], "properties": { "contactMethod": { "const": "phone" } } },
        "then": has_phone,
        "else": has_email,
    });
    Item::tool_with_schema("json_schema_2020_12_tool", schema, |contact, _| async move {
        Ok(format!("Received {}", json!(contact)))
    })
    .description("Tool with JSON Schema 2020-12 features")
}
