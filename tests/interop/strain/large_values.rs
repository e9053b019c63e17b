//! One destination of each kind for a large value, to measure the memory that it takes.

use std::collections::BTreeMap;

use mcp_fn::prelude::*;
use mcp_fn::{Item, ServerBuilder};
use serde_json::Value;

/// Takes about 400 bytes, even when it is sent as `{}`.
#[mcp_type]
struct Row {
    text: Option<String>,
    number: Option<u32>,
    columns: Option<[String; 15]>,
}

#[mcp_tool]
fn take_value(_data: Value) {}

#[mcp_tool]
fn take_rows(_data: Vec<Row>) {}

#[mcp_tool]
fn take_map(_data: BTreeMap<String, Value>) {}

/// Adds the destinations that have no attribute.
pub fn add_items(builder: ServerBuilder) -> ServerBuilder {
    #[cfg(feature = "json-schema")]
    let builder = {
        let data = json!({ "items": { "type": ["string", "object", "array"] } });
        let schema = json!({ "type": "object", "properties": { "data": data } });
        builder.item(Item::tool_with_schema("take_validated", schema, async |_, _| Ok(())))
    };
    builder.item(Item::method("test/take", async |_: Value, _| Ok(())))
}
