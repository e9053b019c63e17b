//! Input schemas: what is advertised, and how arguments are validated and coerced.

use mcp_fn::{InputSchema, Item, ToolError};

use super::support::assert_contains;
use super::*;

fn import_schema(schema: Value, components: Value) -> Fixture {
    let mut document = describe_body("application/json", json!({ "schema": schema }));
    document["components"] = json!({ "schemas": components });
    Fixture::new(&document)
}

fn create_reference(name: impl std::fmt::Display) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

fn get_body_schema(fixture: &Fixture) -> Value {
    fixture.get_schema()["properties"]["body"].take()
}

#[track_caller]
fn assert_sent_unchanged(fixture: &Fixture, body: Value) {
    assert_eq!(parse_json(fixture.send(json!({ "body": body })).get_text()), body);
}

#[test]
fn all_of_is_merged_also_through_a_shared_base() {
    let fixture = import_schema(
        json!({ "allOf": [create_reference("Named"), create_reference("Aged")] }),
        json!({
            "Base": { "properties": { "id": { "type": "integer", "readOnly": true } }, "required": ["id"] },
            "Named": { "allOf": [create_reference("Base"), { "properties": { "name": { "type": "string" } }, "required": ["name"] }] },
            "Aged": { "allOf": [create_reference("Base"), { "properties": { "age": { "type": "integer", "format": "int32", "minimum": 0, "exclusiveMinimum": true } } }] },
        }),
    );
    assert_eq!(
        get_body_schema(&fixture),
        json!({
            "type": "object",
            "properties": { "id": { "type": "integer" }, "name": { "type": "string" }, "age": { "type": "integer", "exclusiveMinimum": 0 } },
            "required": ["name"],
        })
    );
    assert_sent_unchanged(&fixture, json!({ "name": "a", "age": 1 }));
    assert_contains(
        &fixture.reject(json!({ "body": { "age": 0 } })),
        &["body.age: expected", "body.name: missing"],
    );
}

#[test]
fn the_advertised_schema_is_in_the_portable_dialect() {
    let fixture = import_schema(
        json!({ "type": "object", "title": "Item", "x-mcp-header": "A", "properties": {
        "constant": { "const": "a" },
        "level": { "type": "integer", "enum": [1, 2] },
        "pair": { "type": "array", "prefixItems": [{ "type": "string" }, { "type": "boolean" }], "maxItems": 2 },
        "optional": { "type": ["string", "null"], "format": "password", "pattern": "^a\\_b$" },
        "free": { "type": "object" },
        "forbidden": false,
    } }),
        json!({}),
    );
    assert_eq!(
        get_body_schema(&fixture),
        json!({ "type": "object", "properties": {
        "constant": { "type": "string", "enum": ["a"] },
        "level": { "type": "integer", "description": "One of 1, 2." },
        "pair": { "type": "array", "items": { "anyOf": [{ "type": "string" }, { "type": "boolean" }] }, "maxItems": 2 },
        "optional": { "type": "string", "pattern": "^a\\x5Fb$", "description": "May be null." },
        "free": { "type": "object" },
    } })
    );
    assert_sent_unchanged(&fixture, json!({ "optional": "a_b", "free": { "any": [null] } }));
    assert_contains(
        &fixture.reject(json!({ "body": { "level": 3, "optional": "ab" } })),
        &["body.level: expected one of 1, 2", "body.optional"],
    );
}

#[test]
fn null_and_the_empty_string_are_values_in_a_body() {
    let fixture = import_schema(
        json!({ "properties": {
        "v3": { "type": "integer", "nullable": true },
        "v2": { "type": "string", "enum": ["a"], "x-nullable": true },
        "v31": { "anyOf": [{ "type": "boolean" }, { "type": "null" }] },
        "reference": { "allOf": [create_reference("Owner")], "nullable": true },
        "text": { "type": "string" },
        "count": { "type": "integer" },
    } }),
        json!({ "Owner": { "type": "object", "properties": { "id": { "type": "integer" } } } }),
    );
    assert_sent_unchanged(
        &fixture,
        json!({ "v3": null, "v2": null, "v31": null, "reference": null, "text": "" }),
    );
    let error = fixture.reject(json!({ "body": { "text": null, "count": "" } }));
    assert_contains(
        &error,
        &["body.text: expected a string, got null", "body.count: expected an integer"],
    );
}

#[test]
fn a_nullable_branch_is_only_null() {
    let schema = json!({ "anyOf": [{ "type": "integer" }, { "nullable": true }] });
    let fixture = import_schema(json!({ "properties": { "count": schema } }), json!({}));
    assert_sent_unchanged(&fixture, json!({ "count": null }));
    assert_contains(&fixture.reject(json!({ "body": { "count": "x" } })), &["body.count"]);
}

#[test]
fn an_update_clears_optional_fields_if_the_document_marks_nothing_as_nullable() {
    let properties =
        json!({ "id": { "type": "integer" }, "due": { "type": "string", "format": "date" } });
    let schema = json!({ "properties": properties, "required": ["id"] });
    let parameters = json!([{ "name": "issue", "in": "body", "schema": schema }]);
    let document = describe_operation("patch", "/a", json!({ "parameters": parameters }));
    let fixture = Fixture::new(&convert_to_swagger(document));
    assert_sent_unchanged(&fixture, json!({ "id": 1, "due": null }));
    assert_sent_unchanged(&fixture, json!({ "id": 1, "due": "" }));
    assert_contains(
        &fixture.reject(json!({ "body": { "id": null, "due": "x" } })),
        &["body.id", "body.due"],
    );
}

#[test]
fn null_is_valid_for_every_optional_property_of_a_merge_patch() {
    let schema = json!({ "properties": { "text": { "type": "string" } } });
    let fixture =
        Fixture::new(&describe_body("application/merge-patch+json", json!({ "schema": schema })));
    assert_sent_unchanged(&fixture, json!({ "text": null }));
}

#[test]
fn arguments_are_coerced_as_for_a_function_and_defaults_are_not_sent() {
    let parameter = |name, schema| json!({ "name": name, "in": "query", "schema": schema });
    let fixture = Fixture::new(&describe_operation(
        "post",
        "/a",
        json!({
            "parameters": [
                parameter("limit", json!({ "type": "integer", "default": 10 })),
                parameter("dry_run", json!({ "type": "boolean" })),
                parameter("state", json!({ "type": "string", "enum": ["open"] })),
                parameter("tags", json!({ "type": "array", "items": { "type": "string" } })),
            ],
            "requestBody": { "content": { "application/json": { "schema": { "properties": { "id": { "type": "integer" }, "kind": { "type": "string", "default": "a" } } } } } },
        }),
    ));
    assert_eq!(fixture.get_schema()["properties"]["limit"]["default"], 10);
    let request = fixture.send(r#"{"limit":5.0,"dry_run":"True","state":"OPEN","tags":7,"body":"{\"id\":\"9007199254740993\"}","toolCallId":"x"}"#);
    assert_eq!(request.target, "/a?limit=5&dry_run=true&state=open&tags=7");
    assert_eq!(request.get_text(), r#"{"id":9007199254740993}"#);

    let request = fixture.send(json!({ "limit": null, "dry_run": "", "body": null }));
    assert_eq!((&*request.target, request.get_text()), ("/a", ""));
    assert_contains(
        &fixture.reject(json!({ "dryRun": true, "limit": 5.5, "body": { "knd": "a" } })),
        &[
            "Invalid arguments for `run`:",
            "did you mean `dry_run`?",
            "limit: expected an integer, got 5.5",
            "body.knd: unknown key; did you mean `kind`?",
        ],
    );
}

#[test]
fn an_operation_with_no_parameters_ignores_any_key() {
    let fixture = Fixture::new(&describe_operation("get", "/a", json!({})));
    let mut peer = support::Peer::new(fixture.client.server(), mcp_fn::Revision::ALL[0]);
    for arguments in ["{\"anything\":1}", "[]", "null"] {
        assert_eq!(support::get_text(&peer.call("run", arguments)), "{}");
        assert_eq!(fixture.upstream.take_request().target, "/a");
    }
}

#[test]
fn a_cycle_is_cut_in_the_schema_and_validated_to_any_depth() {
    let node = json!({ "properties": { "value": { "type": "integer" }, "children": { "type": "array", "items": create_reference("Node") } } });
    let fixture = import_schema(create_reference("Node"), json!({ "Node": node }));
    let nested = &get_body_schema(&fixture)["properties"]["children"]["items"];
    assert_eq!(
        *nested,
        json!({ "type": "object", "description": "A nested Node, of the same form as the one that holds it." })
    );
    let error =
        fixture.reject(json!({ "body": { "children": [{ "children": [{ "value": "x" }] }] } }));
    assert_contains(&error, &["body.children[0].children[0].value: expected an integer"]);
}

#[test]
fn a_large_schema_is_pruned_to_16_kib_and_still_validated_in_full() {
    // Inlined, the last level has 10^12 copies.
    let mut components = json!({ "L12": { "type": "integer", "maximum": 9 } });
    for level in 0..12 {
        let properties: Value = (0..10)
            .map(|index| (format!("p{index}"), create_reference(format!("L{}", level + 1))))
            .collect();
        components[format!("L{level}")] =
            json!({ "description": "Text. ".repeat(100), "properties": properties });
    }
    let fixture = import_schema(create_reference("L0"), components);
    assert!(fixture.get_schema().to_string().len() <= 16_384);
    assert_eq!(get_body_schema(&fixture)["properties"]["p9"]["type"], "object");
    let nest = |leaf: Value| (0..12).fold(leaf, |value, _| json!({ "p3": value }));
    assert_sent_unchanged(&fixture, nest(json!(9)));
    assert_contains(&fixture.reject(json!({ "body": nest(json!(10)) })), &["at most 9, got 10"]);
}

#[test]
fn a_wide_schema_and_a_long_enum_are_pruned_and_still_validated() {
    let mut properties: Value =
        (0..3000).map(|index| (format!("field_{index}"), json!({ "type": "boolean" }))).collect();
    properties["zone"] =
        json!({ "enum": (0..5000).map(|index| format!("zone-{index}")).collect::<Value>() });
    let fixture =
        import_schema(json!({ "properties": properties, "required": ["zone"] }), json!({}));
    assert!(fixture.get_schema().to_string().len() <= 16_384);
    assert_eq!(get_body_schema(&fixture)["properties"]["zone"], json!({ "type": "string" }));
    assert_sent_unchanged(&fixture, json!({ "zone": "zone-4999", "field_2999": true }));
    assert_contains(
        &fixture.reject(json!({ "body": { "zone": "none" } })),
        &["body.zone: expected one of"],
    );
}

#[test]
fn a_constraint_that_cannot_be_checked_is_left_to_the_api() {
    let fixture = import_schema(
        json!({ "allOf": [create_reference("Missing")], "properties": {
        "lookahead": { "type": "string", "pattern": "^(?!a)", "maxLength": 3 },
        "invalid": { "type": "string", "pattern": "([" },
        "literal": { "type": "string", "pattern": "/^b$/i" },
        "format": { "type": "string", "format": "isbn" },
        "unknown_type": { "type": "decimal" },
        "dangling": create_reference("Missing"),
        "self": create_reference("Loop"),
        "contradiction": { "allOf": [{ "type": "string" }, { "type": "integer" }] },
    } }),
        json!({ "Loop": create_reference("Loop") }),
    );
    assert_sent_unchanged(
        &fixture,
        json!({
            "lookahead": "a", "invalid": "a", "literal": "a", "format": "a", "unknown_type": 1, "dangling": [1], "self": 1, "contradiction": 1, "inherited": 1,
        }),
    );
    assert_contains(
        &fixture.reject(json!({ "body": { "lookahead": "abcd" } })),
        &["at most 3 characters"],
    );
    assert_contains(&fixture.list_warnings(), &["`#/components/schemas/Missing` has no target"]);
}

#[test]
fn a_discriminator_selects_the_variant() {
    let subtype = |key: &str| json!({ "allOf": [create_reference("Pet"), { "properties": { key: { "type": "integer" } } }] });
    let fixture = import_schema(
        create_reference("Pet"),
        json!({
            "Pet": {
                "oneOf": [create_reference("Cat"), create_reference("Dog")],
                "discriminator": { "propertyName": "@kind", "mapping": { "cat": "#/components/schemas/Cat", "dog": "Dog" } },
                "required": ["@kind"],
            },
            "Cat": subtype("lives"),
            "Dog": subtype("tricks"),
        }),
    );
    assert_eq!(
        fixture.send(r#"{"body":{"kind":"dog","tricks":"2"}}"#).get_text(),
        r#"{"@kind":"dog","tricks":2}"#
    );
    assert_contains(
        &fixture.reject(json!({ "body": { "kind": "dog", "lives": 9 } })),
        &["body.lives: unknown key"],
    );
}

#[test]
fn a_value_may_have_the_keys_of_several_any_of_branches_or_of_a_subtype() {
    let variant =
        |key: &str| json!({ "properties": { key: { "type": "integer" } }, "required": [key] });
    let fixture = import_schema(json!({ "anyOf": [variant("a"), variant("b")] }), json!({}));
    assert_sent_unchanged(&fixture, json!({ "a": 1, "b": 2 }));
    assert_contains(
        &fixture.reject(json!({ "body": { "a": 1, "c": 2 } })),
        &["body.c: unknown key"],
    );

    let fixture = import_schema(
        json!({ "discriminator": "kind", "properties": { "kind": { "type": "string" } } }),
        json!({}),
    );
    assert_sent_unchanged(&fixture, json!({ "kind": "Cat", "lives": 9 }));
}

#[test]
fn a_large_multiple_of_a_fraction_is_valid() {
    let fixture = import_schema(json!({ "type": "number", "multipleOf": 0.01 }), json!({}));
    assert_sent_unchanged(&fixture, json!(1234567890.13));
    assert_contains(&fixture.reject(json!({ "body": 0.015 })), &["in steps of 0.01"]);
}

#[test]
fn long_chains_and_exponential_combinators_are_bounded() {
    let mut components = json!({});
    let choice = json!({ "anyOf": [{ "required": ["a"] }, { "required": ["b"] }] });
    for index in 0..5000 {
        let next = |prefix| create_reference(format!("{prefix}{}", index + 1));
        components[format!("P{index}")] = json!({ "properties": { "next": next("P") } });
        components[format!("A{index}")] = json!({ "allOf": [next("A"), next("A")] });
    }
    let fixture = import_schema(
        json!({ "properties": {
        "chain": create_reference("P0"), "inherited": create_reference("A0"), "product": { "allOf": vec![choice; 60] }, "id": { "type": "integer" },
    } }),
        components,
    );
    assert_sent_unchanged(
        &fixture,
        json!({ "chain": { "next": {} }, "inherited": 1, "product": { "a": 1 } }),
    );
    assert_contains(&fixture.reject(json!({ "body": { "id": "x" } })), &["body.id"]);
}

#[test]
fn a_run_time_item_receives_the_coerced_text() {
    let schema = json!({
        "type": "object",
        "properties": { "id": { "$ref": "#/$defs/Id" } },
        "$defs": { "Id": { "type": "integer" } },
    });
    let echo = async |arguments: Box<RawValue>, _| Ok::<_, ToolError>(arguments.to_string());
    let item = Item::tool_with_input("echo", InputSchema::compile(&schema).unwrap(), echo);
    let client = TestClient::new(ServerBuilder::new("test", "1").item(item));
    let result =
        client.call_tool("echo", json!({ "id": "123456789012345678901234567890" })).unwrap();
    assert_eq!(result.text(), r#"{"id":123456789012345678901234567890}"#);

    let get_error = |schema| InputSchema::compile(&schema).unwrap_err().to_string();
    assert_contains(&get_error(json!({ "type": "string" })), &["must have `\"type\": \"object\"`"]);
    assert_contains(&get_error(json!({ "$ref": "#/none" })), &["`#/none` is unknown"]);
}
