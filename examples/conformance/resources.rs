//! Resources.

use mcp_fn::prelude::*;

/// A fixed text.
#[mcp_resource(uri = "test://static-text")]
fn static_text() -> &'static str {
    "This is the content of the static text resource."
}

/// A fixed image.
#[mcp_resource(uri = "test://static-binary", mime_type = "image/png")]
fn static_binary() -> &'static [u8] {
    crate::media::PNG
}

/// A text to subscribe to.
#[mcp_resource(uri = "test://watched-resource")]
fn watched() -> &'static str {
    "Nothing has changed yet."
}

/// The record with this id.
#[mcp_resource(uri = "test://template/{id}/data", mime_type = "application/json")]
fn record(id: &str) -> mcp_fn::serde_json::Value {
    json!({ "id": id, "templateTest": true, "data": format!("Data for ID: {id}") })
}
