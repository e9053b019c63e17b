//! Tools and forms whose schemas are written by hand.

use mcp_fn::prelude::*;
use mcp_fn::{Item, Revision, Server};
use serde_json::Value;

use crate::support::assert_contains;
use crate::support::interaction::{FORM_REVISIONS, Interaction, accept_form, connect_client};

fn form() -> Value {
    let size = json!({ "type": "integer", "minimum": 1, "title": "Size" });
    json!({ "type": "object", "properties": { "size": size }, "required": ["size"] })
}

#[mcp_tool]
async fn measure(ctx: Context) -> Result<String, ToolError> {
    Ok(ctx.elicit_with_schema("size", "How large?", form()).await?.to_string())
}

fn server() -> Server {
    mcp_fn::server!().build().unwrap()
}

fn echo(schema: Value) -> Item {
    Item::tool_with_schema("echo", schema, async |arguments, _| Ok(json!(arguments).to_string()))
}

#[test]
fn a_schema_goes_out_as_written_and_is_enforced() {
    let schema = json!({
        "type": "object",
        "$defs": { "even": { "type": "integer", "multipleOf": 2 } },
        "properties": { "n": { "$ref": "#/$defs/even" }, "unit": { "const": "m" } },
        "dependentRequired": { "n": ["unit"] },
        "additionalProperties": false,
    });
    let server = server();
    server.add(echo(schema.clone())).unwrap();
    for revision in Revision::ALL {
        let mut peer = connect_client(&server, revision);
        assert_eq!(peer.get_tool("echo")["inputSchema"], schema);
        assert_eq!(peer.call_text("echo", r#"{"n":2,"unit":"m"}"#), r#"{"n":2,"unit":"m"}"#);
        assert_eq!(peer.call_text("echo", "null"), "{}");
        let refusal = peer.call_error("echo", r#"{"n":3,"extra":1}"#);
        assert_contains(&refusal, &["multiple of 2", "unit", "extra"]);
        assert_eq!(peer.call_text("echo", "[]"), "{}");
        peer.call_error("echo", "[1]");
        peer.call_error("echo", r#""{\"n\":3}""#);
    }
}

#[test]
fn a_schema_that_cannot_be_enforced_is_refused() {
    for schema in [
        json!({ "type": "string" }),
        json!({ "type": "object", "required": 1 }),
        json!({ "type": "object", "properties": { "a": { "$ref": "urn:example:elsewhere" } } }),
    ] {
        assert_contains(&server().add(echo(schema)).unwrap_err().to_string(), &["echo", "schema"]);
    }
}

#[test]
fn an_answer_is_checked_against_a_written_form() {
    for revision in FORM_REVISIONS {
        let start = || Interaction::call(connect_client(&server(), revision), "measure", json!({}));
        let mut talk = start();
        assert_eq!(talk.receive_input_request()["params"]["requestedSchema"], form());
        talk.send_input_response(accept_form(json!({ "size": 2 })));
        assert_eq!(talk.receive_text(), r#"{"size":2}"#);
        assert_contains(
            &start().respond_with(accept_form(json!({ "size": 0 }))).receive_tool_error(),
            &["size", "minimum"],
        );
    }
}
