//! Keywords in which `#[mcp_type]` records what schemars omits. They are never advertised.

use serde_json::Value;

use super::shape::{Branch, Kind, Node, NodeId, Text};

pub(crate) const PREFIX: &str = "x-mcp-fn-";
/// On a property: the aliases of its key.
pub(crate) const KEY_ALIASES: &str = "x-mcp-fn-key-aliases";
/// On a schema with `const`: the aliases of that string.
pub(crate) const VALUE_ALIASES: &str = "x-mcp-fn-value-aliases";
/// Null differs from an absent value, so the input schema includes it.
pub(crate) const EXPLICIT_NULL: &str = "x-mcp-fn-explicit-null";
/// The schema of what a field's `deserialize_with` function requests; `true` for any type.
pub(crate) const DESERIALIZED_AS: &str = "x-mcp-fn-deserialized-as";
/// A field has a `serialize_with` function, which may write any type.
pub(crate) const CUSTOM_SERIALIZER: &str = "x-mcp-fn-custom-serializer";

pub(super) fn list_aliases(value: &Value) -> impl Iterator<Item = String> {
    value.as_array().into_iter().flatten().filter_map(Value::as_str).map(String::from)
}

/// Whether node `declared` has the JSON type of node `requested`, at every depth.
pub(super) fn has_requested_type(nodes: &[Node], declared: NodeId, requested: NodeId) -> bool {
    let Some(requested) = nodes[requested].iter_kinds().next() else { return true };
    // A node with no branches is still being compiled.
    nodes[declared].branches.is_empty()
        || nodes[declared].iter_kinds().any(|declared| match (declared, requested) {
            (_, Kind::Any)
            | (Kind::Boolean, Kind::Boolean)
            | (Kind::Number(_), Kind::Number(_)) => true,
            (Kind::Text(_), Kind::Text(_)) | (Kind::Record(_), Kind::Record(_)) => true,
            (Kind::Choice(values), Kind::Text(_)) => values.iter().all(Value::is_string),
            (Kind::Choice(values), Kind::Number(_)) => values.iter().all(Value::is_number),
            (Kind::List(declared), Kind::List(requested)) => {
                has_requested_type(nodes, declared.get_item_node(0), requested.rest)
            }
            _ => false,
        })
}

/// Replaces the types of `node` with `requested`. Numeric bounds still apply to the string form.
pub(super) fn replace_types(node: &mut Node, requested: Vec<Branch>) {
    let declared = std::mem::replace(&mut node.branches, requested);
    for branch in declared {
        match (branch.kind, node.branches.first_mut().map(|first| &mut first.kind)) {
            (Kind::Number(range), Some(Kind::Text(text))) if range.is_bounded() => {
                text.numeric_range = Some(range);
            }
            (Kind::Null, _) => node.branches.push(Branch::new(Kind::Null)),
            _ => {}
        }
    }
}

/// A function that requests any type usually reads a string as well as the field's own type.
pub(super) fn add_string_branch(node: &mut Node) {
    let accepts_strings = |kind: &Kind| matches!(kind, Kind::Any | Kind::Text(_) | Kind::Choice(_));
    // A bounded value is coerced from its string instead, so that the bounds apply.
    if !node.iter_kinds().any(|kind| accepts_strings(kind) || kind.is_bounded()) {
        node.branches.push(Branch::new(Kind::Text(Text::default())));
    }
}
