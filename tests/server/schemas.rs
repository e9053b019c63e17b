//! The schemas that tools advertise. `echo` holds each one to the portable dialect.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU16;

use mcp_fn::Revision;
use mcp_fn::prelude::*;
use serde_json::Value;

use crate::echo::{assert_portable, create_echo};
use crate::support::Peer;
use crate::types::*;

#[mcp_tool]
fn nothing() {}

#[mcp_tool]
fn keywords(format: u32, properties: Option<String>, r#type: bool, required: bool) -> String {
    format!("{format} {properties:?} {type} {required}")
}

#[mcp_tool]
fn act(#[arg(flatten)] action: Internal) -> Internal {
    action
}

#[mcp_tool]
fn maybe(some: bool) -> Option<Window> {
    some.then_some(Window { from: 1 })
}

fn peer() -> Peer {
    Peer::new(&mcp_fn::server!().build().unwrap(), Revision::LATEST)
}

#[test]
fn a_tool_with_no_parameters_has_an_object_with_properties() {
    let expected = json!({ "type": "object", "properties": {} });
    assert_eq!(peer().get_tool("nothing")["inputSchema"], expected);
}

#[test]
fn an_enum_that_stands_for_all_arguments_is_one_object() {
    let schema = &peer().get_tool("act")["inputSchema"];
    assert_portable(schema);
    assert_eq!(schema["properties"]["kind"]["enum"], json!(["stop", "scale", "again"]));
    assert_eq!(schema["properties"]["factor"]["maximum"], 2);
    assert_eq!(schema["required"], json!(["kind"]));
    assert!(peer().call_error("act", r#"{"kind":"stop","factor":1}"#).contains("factor"));
}

#[test]
fn parameters_and_fields_may_be_named_as_keywords_are() {
    let expected = json!({
        "type": "object",
        "properties": {
            "format": { "type": "integer", "minimum": 0 },
            "properties": { "type": "string" },
            "type": { "type": "boolean" },
            "required": { "type": "boolean" },
        },
        "required": ["format", "type", "required"],
    });
    assert_eq!(peer().get_tool("keywords")["inputSchema"], expected);
    let nested = create_echo::<Keywords>().get_input_schema();
    assert_eq!(nested["required"], json!(["format", "properties", "default", "$ref", "type"]));
    assert_eq!(nested["properties"]["$ref"], json!({ "type": "string" }));
}

#[test]
fn nested_generic_and_renamed_structs_are_inlined() {
    let schema = create_echo::<Page<Page<Window>>>().get_input_schema();
    let window = &schema["properties"]["firstItem"]["properties"]["firstItem"];
    let from = json!({ "type": "integer", "minimum": -10, "maximum": 10 });
    assert_eq!(window["properties"]["from"], from);
}

#[test]
fn a_type_that_is_used_twice_is_not_taken_for_a_cycle() {
    assert_eq!(
        create_echo::<(Window, Window)>().get_input_schema()["items"],
        create_echo::<Window>().get_input_schema()
    );
}

#[test]
fn a_cycle_is_cut_with_a_described_object_and_read_to_full_depth() {
    let mut folders = create_echo::<Folder>();
    let cut = &folders.get_input_schema()["properties"]["files"]["items"]["properties"]["archive"];
    assert_eq!(cut["type"], "object");
    assert!(cut["description"].as_str().unwrap().contains("Folder"));
    assert!(cut.get("properties").is_none());

    let nest = |size| {
        let wrap = |inner, _| json!({ "files": [{ "size": 1, "archive": inner }] });
        (0..30).fold(json!({ "files": [{ "size": size, "archive": null }] }), wrap)
    };
    assert_eq!(json!(folders.send_value(nest(100))), nest(100));
    folders.assert_rejects(nest(101), &["archive.files[0].size", "100"]);
}

#[test]
fn an_option_is_its_plain_type_and_not_required() {
    let option = create_echo::<Option<Window>>();
    assert_eq!(option.get_input_schema(), create_echo::<Window>().get_input_schema());
    assert!(option.tool["inputSchema"].get("required").is_none());
    assert_eq!(
        create_echo::<Option<Level>>().get_input_schema(),
        create_echo::<Level>().get_input_schema()
    );
}

#[test]
fn any_value_is_typed_branches() {
    let schema = create_echo::<Value>().get_input_schema();
    let types: Vec<_> = schema["anyOf"].as_array().unwrap().iter().map(|b| &b["type"]).collect();
    assert_eq!(types, ["string", "number", "boolean", "object", "array"]);
    assert!(schema["anyOf"][4]["items"].is_object());
    assert_eq!(create_echo::<Vec<Value>>().get_input_schema()["items"], schema);
}

#[test]
fn numbers_keep_their_bounds_and_have_no_format() {
    assert_eq!(
        create_echo::<u8>().get_input_schema(),
        json!({ "type": "integer", "minimum": 0, "maximum": 255 })
    );
    assert_eq!(create_echo::<NonZeroU16>().get_input_schema()["minimum"], 1);
    assert_eq!(
        create_echo::<u128>().get_input_schema(),
        json!({ "type": "integer", "minimum": 0 })
    );
    assert_eq!(create_echo::<f32>().get_input_schema(), json!({ "type": "number" }));
}

#[test]
fn a_unit_enum_is_strings_with_its_variants_docs_in_the_description() {
    let mut schema = create_echo::<Level>().get_input_schema();
    schema["enum"].as_array_mut().unwrap().sort_by_key(Value::to_string);
    let description = "\"quiet\": Barely audible.\n\"loud\": Wakes the house.";
    let names = ["loud", "normal", "quiet"];
    assert_eq!(schema, json!({ "type": "string", "enum": names, "description": description }));
}

#[test]
fn an_enum_with_data_is_branches_with_one_value_tags() {
    let tag = |name| json!({ "type": "string", "enum": [name] });
    assert_eq!(
        create_echo::<Internal>().get_input_schema()["anyOf"][2]["properties"]["kind"],
        tag("again")
    );
    assert_eq!(
        create_echo::<Adjacent>().get_input_schema()["anyOf"][1]["properties"]["t"],
        tag("Name")
    );
    let external = create_echo::<External>().get_input_schema();
    assert_eq!(external["anyOf"][0], tag("Stop"));
    assert_eq!(external["anyOf"][1]["properties"]["Wait"]["maximum"], 60);
    assert_eq!(create_echo::<Untagged>().get_input_schema()["anyOf"].as_array().unwrap().len(), 4);
}

#[test]
fn flattened_parts_are_merged_into_each_branch() {
    let scale = &create_echo::<Flattened>().get_input_schema()["anyOf"][1]["properties"];
    let names: BTreeSet<_> = scale.as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(names, ["factor", "from", "id", "kind"].into());
    assert_eq!(
        create_echo::<Open>().get_input_schema()["additionalProperties"],
        json!({ "type": "integer" })
    );
}

#[test]
fn a_map_has_additional_properties_and_its_keys_are_still_checked() {
    let expected = json!({ "type": "object", "additionalProperties": { "type": "boolean" } });
    assert_eq!(create_echo::<BTreeMap<String, bool>>().get_input_schema(), expected);
    let mut numbered = create_echo::<BTreeMap<u8, bool>>();
    assert_eq!(numbered.get_input_schema(), expected);
    numbered.assert_rejects(r#"{"one":true}"#, &["v.one"]);
    numbered.assert_rejects(r#"{"256":true}"#, &["256"]);
    create_echo::<BTreeMap<Level, bool>>().assert_rejects(r#"{"lout":true}"#, &["loud"]);
}

#[test]
fn tuples_and_arrays_have_one_items_schema_and_a_length() {
    let list = |items| json!({ "type": "array", "items": items, "minItems": 2, "maxItems": 2 });
    assert_eq!(create_echo::<[bool; 2]>().get_input_schema(), list(json!({ "type": "boolean" })));
    let mut pair = create_echo::<(bool, String)>();
    assert_eq!(
        pair.get_input_schema(),
        list(json!({ "anyOf": [{ "type": "boolean" }, { "type": "string" }] }))
    );
    pair.assert_rejects("[true,true]", &["v[1]", "a string"]);
    pair.assert_rejects("[true]", &["exactly 2 items"]);
}

#[test]
fn an_output_follows_the_serialize_contract_and_keeps_null() {
    data! {
        struct Account {
            #[serde(skip_serializing, default)]
            password: String,
            #[serde(rename(serialize = "shown"))]
            name: Option<String>,
        }
    }
    let name = json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] });
    let expected =
        json!({ "type": "object", "properties": { "shown": name }, "required": ["shown"] });
    assert_eq!(create_echo::<Account>().get_output_schema(), expected);
}

#[test]
fn an_output_that_is_not_always_an_object_is_wrapped_with_its_schema() {
    let mut peer = peer();
    for (tool, arguments, value) in [
        ("maybe", json!({ "some": true }), json!({ "from": 1 })),
        ("maybe", json!({ "some": false }), json!(null)),
        ("act", json!({ "kind": "stop" }), json!({ "kind": "stop" })),
    ] {
        let schema = &peer.get_tool(tool)["outputSchema"];
        assert_portable(schema);
        let result = &peer.call(tool, arguments)["structuredContent"];
        assert_eq!(*result, json!({ "result": value }));
        jsonschema::validate(schema, result).unwrap();
    }
}
