//! The searchable text of a tool.

use mcp_fn_core::protocol::ToolInfo;
use serde_json::Value;

/// Properties that are nested deeper say little about what a tool does. Two levels reach the
/// fields of a request body.
const MAX_PROPERTY_DEPTH: usize = 2;

/// The text of one tool, as a [`Ranker`](crate::Ranker) gets it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolDocument {
    /// The tool's name.
    pub name: String,
    /// Its title and its description.
    pub description: String,
    /// The name, description and allowed values of each parameter, one on each line.
    pub parameters: String,
}

impl From<ToolInfo> for ToolDocument {
    fn from(tool: ToolInfo) -> Self {
        let mut lines = Vec::new();
        collect_schema_text(&tool.input_schema, 0, &mut lines);
        let description: Vec<_> = tool.title.into_iter().chain(tool.description).collect();
        Self { name: tool.name, description: description.join("\n"), parameters: lines.join("\n") }
    }
}

fn collect_schema_text<'a>(schema: &'a Value, depth: usize, lines: &mut Vec<&'a str>) {
    let get_array = |keyword| schema[keyword].as_array().into_iter().flatten();
    lines.extend(schema["description"].as_str());
    lines.extend(get_array("enum").filter_map(Value::as_str));
    let branches = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(get_array);
    for subschema in branches.chain(schema.get("items")) {
        collect_schema_text(subschema, depth, lines);
    }
    if depth < MAX_PROPERTY_DEPTH {
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            lines.push(name);
            collect_schema_text(property, depth + 1, lines);
        }
    }
}
