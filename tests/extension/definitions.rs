//! Items that are made at run time.

use std::collections::BTreeMap;

use mcp_fn::prelude::*;
use mcp_fn::serde_json::Value;
use mcp_fn::serde_json::value::RawValue;
use mcp_fn::{
    Item, Json, Kind, Next, PromptArgument, Reply, ResourceInfo, Revision, Server, ServerBuilder,
};

use crate::support::{Peer, assert_contains};

fn create_builder(item: Item) -> ServerBuilder {
    ServerBuilder::new("test", "1").item(item)
}

fn build_server(item: Item) -> Server {
    create_builder(item).build().unwrap()
}

/// An item with `definition` that always returns `result`.
fn create_item(kind: Kind, definition: Value, result: Value) -> Item {
    let handler = move |_| std::future::ready(Reply::from_json(&result).map_err(ToolError::from));
    Item::from_definition(kind, &definition, handler).unwrap()
}

fn create_tool_definition() -> Value {
    json!({
        "name": "lookup",
        "inputSchema": { "$schema": "x", "type": "object", "$defs": { "a": true } },
        "outputSchema": { "type": "object" },
        "annotations": { "readOnlyHint": true, "title": "Lookup", "vendorHint": 1 },
        "vendorField": [1, { "a": null }],
    })
}

#[test]
fn a_definition_is_listed_unchanged_apart_from_its_prefix_and_later_options() {
    let item = create_item(Kind::Tool, create_tool_definition(), json!({}));
    let server = ServerBuilder::new("test", "1")
        .item(item.clone())
        .mount_as(
            "db",
            create_builder(item.description("Finds a row.").advertise_output_schema(false)),
        )
        .filter(|_, item| item.hints.read_only == Some(true))
        .build()
        .unwrap();
    let mut peer = Peer::new(&server, Revision::LATEST);
    assert_eq!(peer.get_tool("lookup"), create_tool_definition());
    let mut expected = create_tool_definition();
    expected["name"] = json!("db_lookup");
    expected["description"] = json!("Finds a row.");
    expected.as_object_mut().unwrap().remove("outputSchema");
    assert_eq!(peer.get_tool("db_lookup"), expected);
}

#[test]
fn a_definition_with_no_name_is_rejected() {
    let handler = async |_| Ok(ToolResult::new());
    let error = Item::from_definition(Kind::Tool, &json!({ "title": "a" }), handler).unwrap_err();
    assert_eq!(error.to_string(), "cannot serve a listed tool: its definition has no `name`");
}

#[test]
fn a_listed_template_is_served_as_a_template() {
    let info = ResourceInfo::new("rows://{id}", "row");
    let item = Item::from_definition(Kind::Resource, &info, async |ctx: Context| {
        Ok(Reply::from_json(&json!({ "contents": [{ "uri": ctx.target(), "text": "a" }] }))?)
    });
    let mut peer = Peer::new(&build_server(item.unwrap()), Revision::LATEST);
    let list = peer.request_result("resources/templates/list", json!({}));
    assert_eq!(list["resourceTemplates"], json!([{ "name": "row", "uriTemplate": "rows://{id}" }]));
    let result = peer.request_result("resources/read", json!({ "uri": "rows://7" }));
    assert_eq!(result["contents"], json!([{ "uri": "rows://7", "text": "a" }]));
    assert_eq!(result["cacheScope"], "private");
}

#[test]
fn arguments_and_results_keep_every_digit() {
    let item =
        Item::from_definition(Kind::Tool, &create_tool_definition(), async |ctx: Context| {
            let result =
                format!(r#"{{"content":[],"structuredContent":{}}}"#, ctx.arguments_json());
            Ok(Reply::from_json(&RawValue::from_string(result)?)?)
        });
    let arguments = r#"{"id":123456789012345678901234567890,"price":1.10}"#;
    let server = build_server(item.unwrap());
    let call = server.call_tool("lookup", RawValue::from_string(arguments.into()).unwrap());
    let runtime = mcp_fn::tokio::runtime::Runtime::new().unwrap();
    assert_eq!(runtime.block_on(call).unwrap().structured_json(), Some(arguments));
}

#[test]
fn a_raw_result_gets_the_envelope_and_the_content_types_of_its_revision() {
    let link = json!({ "type": "resource_link", "uri": "rows://7", "name": "row", "vendor": 1 });
    let meta = json!({ "io.modelcontextprotocol/serverInfo": { "name": "upstream" }, "trace": 1 });
    let result = json!({ "content": [link], "vendor": 2, "resultType": "complete", "_meta": meta });
    let server = build_server(create_item(Kind::Tool, create_tool_definition(), result));
    let call = |revision| Peer::new(&server, revision).call("lookup", "{}");

    let expected = json!({ "content": [link], "vendor": 2, "_meta": { "trace": 1 } });
    assert_eq!(call(Revision::V2025_11_25), expected);
    let stateless = call(Revision::V2026_07_28);
    assert_eq!(stateless["vendor"], 2);
    assert_eq!(stateless["resultType"], "complete");
    assert_eq!(stateless["_meta"]["trace"], 1);
    assert_eq!(stateless["_meta"]["io.modelcontextprotocol/serverInfo"]["name"], "test");
    let oldest = call(Revision::V2024_11_05);
    assert_eq!(oldest["content"], json!([{ "type": "text", "text": "row: rows://7" }]));
}

#[test]
fn a_raw_result_of_a_scoped_item_is_never_public() {
    let result = json!({ "contents": [], "ttlMs": 500, "cacheScope": "public" });
    let item = create_item(Kind::Resource, json!({ "uri": "rows://all", "name": "all" }), result);
    for (item, expected_scope) in [(item.clone(), "public"), (item.scope("rows"), "private")] {
        let mut peer = Peer::new(&build_server(item), Revision::LATEST);
        let result = peer.request_result("resources/read", json!({ "uri": "rows://all" }));
        assert_eq!(result["ttlMs"], 500);
        assert_eq!(result["cacheScope"], expected_scope);
    }
}

#[test]
fn middleware_redacts_a_raw_result() {
    let result = json!({ "content": [{ "type": "text", "text": "key=1" }], "isError": true });
    let item = create_item(Kind::Tool, create_tool_definition(), result).middleware(
        async |_, next: Next| {
            let mut reply = next.run().await?;
            assert!(reply.is_error());
            let result = reply.as_tool_mut().unwrap();
            result.content = vec![result.text().replace('1', "*").into()];
            Ok(reply)
        },
    );
    assert_eq!(
        Peer::new(&build_server(item), Revision::LATEST).call_error("lookup", "{}"),
        "key=*"
    );
}

#[test]
fn an_output_schema_is_set_or_omitted() {
    let item = Item::tool("count", async |(), _| Ok(Json(vec![1_u8])));
    let mut peer =
        Peer::new(&build_server(item.clone().advertise_output_schema(false)), Revision::LATEST);
    assert_eq!(peer.get_tool("count").get("outputSchema"), None);
    assert_eq!(peer.call("count", "{}")["structuredContent"], json!({ "result": [1] }));

    let schema = json!({ "type": "object", "required": ["result"] });
    let mut peer =
        Peer::new(&build_server(item.clone().output_schema(schema.clone())), Revision::LATEST);
    assert_eq!(peer.get_tool("count")["outputSchema"], schema);

    let error = create_builder(item.output_schema(json!({ "type": "array" }))).build().unwrap_err();
    assert_contains(&error.to_string(), &["`count`", r#""type": "object""#]);
}

#[test]
fn run_time_prompt_arguments_are_listed_in_order_and_enforced() {
    let handler = async |arguments: BTreeMap<String, String>, _| Ok(format!("{arguments:?}"));
    let item = Item::prompt("review", handler)
        .argument(PromptArgument::new("path").description("The file.").required(true))
        .argument(PromptArgument::new("focus"));
    let mut peer = Peer::new(&build_server(item), Revision::LATEST);
    assert_eq!(
        peer.request_result("prompts/list", json!({}))["prompts"][0]["arguments"],
        json!([
            { "name": "path", "description": "The file.", "required": true },
            { "name": "focus", "required": false },
        ])
    );
    let create_params = |arguments| json!({ "name": "review", "arguments": arguments });
    let result = peer.request_result("prompts/get", create_params(json!({ "path": "a.rs" })));
    assert_eq!(result["messages"][0]["content"]["text"], r#"{"path": "a.rs"}"#);
    let error = peer.request_error("prompts/get", create_params(json!({ "focsu": "speed" })));
    assert_contains(error["message"].as_str().unwrap(), &["path", "focsu", "focus"]);
}

#[test]
fn a_prompt_argument_needs_a_closure_that_takes_arguments() {
    let item = Item::prompt("review", async |(), _| Ok("")).argument(PromptArgument::new("path"));
    assert_contains(&create_builder(item).build().unwrap_err().to_string(), &["map of strings"]);
}

#[test]
fn a_mounted_server_reports_its_warnings_and_errors() {
    let item = Item::tool("ping", async |(), _| Ok(()));
    let mount = |builder: ServerBuilder| ServerBuilder::new("outer", "1").mount(builder).build();
    let server = mount(create_builder(item.clone()).warning("skipped one")).unwrap();
    assert_eq!(server.warnings(), ["skipped one"]);
    assert_eq!(mount(create_builder(item).error("bad URL")).unwrap_err().to_string(), "bad URL");
}
