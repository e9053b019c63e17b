//! Descriptions that come from doc comments.

use mcp_fn::Revision;
use mcp_fn::prelude::*;
use serde_json::Value;

use crate::support::Peer;

/// Copies a file.
///
/// # Arguments
///
/// * `from` - Where it is,
///   over two lines.
/// * `r#to`: Where it goes.
/// - **mode** — Overruled.
/// * `_force` - Whether to overwrite.
///
/// # Errors
///
/// Fails if the disk is full.
#[mcp_tool]
fn listed(from: &str, r#to: &str, #[doc = " Its own."] mode: u8, _force: bool) -> String {
    format!("{from} {to} {mode}")
}

/// Adds.
///
/// ```
/// # hidden();
/// fenced();
/// ```
///
/// Steps:
///
/// 1. One,
///
///    continued.
///
/// Then:
///
///     indented();
///
/// # Examples
///
/// Like so:
///
/// ~~~
/// tilde();
/// ~~~
///
/// # Example queries
///
/// Ask for `a + b`.
#[mcp_tool]
fn with_examples(_shape: Option<Shape>) {}

/// A shape.
///
/// ```
/// Shape::new();
/// ```
#[mcp_type]
struct Shape {
    /// Its sides.
    ///
    /// # Example
    ///
    /// `shape.sides`
    sides: u8,
}

/**
 * A block.
 *
 * * A bullet.
 */
#[mcp_tool]
fn block() {}

#[doc = include_str!("windows.md")]
#[mcp_tool]
fn included(_path: String) {}

#[mcp_tool]
fn undocumented() {}

/// Plans a trip.
///
/// # Arguments
///
/// * `city` - Where to.
#[mcp_prompt]
fn trip(city: String, #[doc = " How long."] days: Option<u8>) -> String {
    format!("{city} {days:?}")
}

fn peer() -> Peer {
    Peer::new(&mcp_fn::server!().build().unwrap(), Revision::LATEST)
}

fn about<'a>(tool: &'a Value, parameter: &str) -> &'a Value {
    &tool["inputSchema"]["properties"][parameter]["description"]
}

#[test]
fn an_arguments_list_describes_the_parameters_and_leaves_the_description() {
    let tool = peer().get_tool("listed");
    assert_eq!(tool["description"], "Copies a file.\n\n# Errors\n\nFails if the disk is full.");
    assert_eq!(about(&tool, "from"), "Where it is, over two lines.");
    assert_eq!(about(&tool, "to"), "Where it goes.");
    assert_eq!(about(&tool, "mode"), "Its own.");
    assert_eq!(about(&tool, "force"), "Whether to overwrite.");
}

#[test]
fn code_examples_are_left_out_and_prose_is_kept() {
    let tool = peer().get_tool("with_examples");
    let expected = "Adds.\n\nSteps:\n\n1. One,\n\n   continued.\n\nThen:\n\n# Example queries\n\nAsk for `a + b`.";
    assert_eq!(tool["description"], expected);
    let shape = &tool["inputSchema"]["properties"]["shape"];
    assert_eq!(shape["description"], "A shape.");
    assert_eq!(shape["properties"]["sides"]["description"], "Its sides.");
}

#[test]
fn a_block_comment_loses_its_margin() {
    assert_eq!(peer().get_tool("block")["description"], "A block.\n\n* A bullet.");
}

#[test]
fn an_included_file_may_have_a_byte_order_mark_and_crlf() {
    let file = include_str!("windows.md");
    assert!(file.starts_with('\u{feff}') && file.contains("\r\n"));
    let tool = peer().get_tool("included");
    assert_eq!(tool["description"], "Reads a file.\nAll of it.");
    assert_eq!(about(&tool, "path"), "Which one.");
}

#[test]
fn no_docs_give_no_description() {
    assert_eq!(peer().get_tool("undocumented").get("description"), None);
}

#[test]
fn a_prompts_arguments_are_described_in_order() {
    let prompt = &peer().request_result("prompts/list", json!({}))["prompts"][0];
    assert_eq!(prompt["description"], "Plans a trip.");
    let city = json!({ "name": "city", "description": "Where to.", "required": true });
    assert_eq!(prompt["arguments"][0], city);
    assert_eq!(prompt["arguments"][1]["description"], "How long.");
    assert_ne!(prompt["arguments"][1]["required"], true);
}
