//! Names, descriptions, annotations and arguments of the tools.

use super::support::assert_contains;
use super::*;

fn import_paths(paths: Value) -> Server {
    build_server(OpenApi::from_value(create_document(paths)).unwrap().base_url("http://127.0.0.1"))
}

#[test]
fn a_name_is_the_cleaned_operation_id_or_else_the_method_and_path() {
    let server = import_paths(json!({
        "/a": { "get": { "operationId": "repos/list-for org.v2" }, "put": { "operationId": "検索" } },
        "/pets/{id}/photos": { "delete": {} },
        "/b": { "get": { "operationId": 42 } },
    }));
    assert_eq!(
        list_tool_names(&server),
        ["42", "delete_pets_id_photos", "put_a", "repos_list-for_org_v2"]
    );
}

#[test]
fn duplicate_and_long_names_become_unique_short_and_stable() {
    let long_id = "x".repeat(200);
    let mut paths = json!({
        "/a": { "get": { "operationId": "list/all" }, "post": { "operationId": "list.all" } },
        "/b": { "get": { "operationId": format!("{long_id}1") } },
        "/c": { "get": { "operationId": format!("{long_id}2") } },
    });
    let names = list_tool_names(&import_paths(paths.clone()));
    assert_eq!(names.len(), 4);
    assert!(names.iter().all(|name| name.len() <= 40), "{names:?}");
    assert_eq!(names[..2], ["list_all_b20b", "list_all_bf92"]);

    paths["/0"] = json!({ "get": { "operationId": "list all" } });
    let later_names = list_tool_names(&import_paths(paths));
    assert!(names.iter().all(|name| later_names.contains(name)), "{later_names:?}");
}

#[test]
fn a_mount_prefix_is_joined_to_each_name() {
    let api = OpenApi::from_value(describe_operation("get", "/a", json!({}))).unwrap();
    let server = mcp_fn::server!().mount_as("git", api).build().unwrap();
    assert_eq!(list_tool_names(&server), ["git_run"]);
}

#[test]
fn the_description_has_the_summary_and_the_description() {
    let get_description = |operation| {
        let server = import_paths(json!({ "/a": { "get": operation } }));
        server.tools().remove(0).description.unwrap()
    };
    assert_eq!(
        get_description(json!({ "summary": "List", "description": "All of them. " })),
        "List\n\nAll of them."
    );
    assert_eq!(
        get_description(json!({ "summary": "List", "description": "List all." })),
        "List all."
    );
    assert_eq!(
        get_description(json!({ "summary": "List", "deprecated": true })),
        "Deprecated. List"
    );
    assert_eq!(get_description(json!({})), "GET /a");
}

#[test]
fn annotations_follow_the_method_and_there_is_no_output_schema() {
    let write = |is_idempotent| json!({ "readOnlyHint": false, "destructiveHint": true, "idempotentHint": is_idempotent });
    let read = json!({ "readOnlyHint": true });
    let responses =
        json!({ "200": { "content": { "application/json": { "schema": { "type": "object" } } } } });
    for (method, expected) in [
        ("get", read.clone()),
        ("head", read),
        ("put", write(true)),
        ("delete", write(true)),
        ("post", write(false)),
        ("patch", write(false)),
        ("options", write(false)),
        ("trace", write(false)),
    ] {
        let tool =
            import_paths(json!({ "/a": { method: { "responses": responses } } })).tools().remove(0);
        assert_eq!(json!(tool)["annotations"], expected, "{method}");
        assert_eq!(tool.output_schema, None);
    }
}

#[test]
fn clashing_arguments_get_their_location_as_a_suffix() {
    let parameter =
        |name, location| json!({ "name": name, "in": location, "schema": { "type": "string" } });
    let fixture = Fixture::new(&describe_operation(
        "post",
        "/a/{id}",
        json!({
            "parameters": [parameter("id", "path"), parameter("id", "query"), parameter("body", "header"), parameter("q", "query")],
            "requestBody": { "content": { "application/json": {} } },
        }),
    ));
    assert_eq!(fixture.list_keys(), ["body", "body_header", "id_path", "id_query", "q"]);
    let request = fixture
        .send(json!({ "id_path": "p", "id_query": "q", "body_header": "h", "body": { "id": 1 } }));
    assert_eq!(request.target, "/a/p?id=q");
    assert_eq!(request.get_header("body"), Some("h"));
    assert_eq!(request.get_text(), r#"{"id":1}"#);
}

#[test]
fn a_name_that_hosts_reject_gets_a_portable_key_and_is_sent_unchanged() {
    let parameter = |name| json!({ "name": name, "in": "query", "schema": { "type": "integer" } });
    let nested = json!({ "properties": { "@type": { "type": "string" }, "first name": { "type": "string" } }, "required": ["@type"] });
    let fixture = Fixture::new(&describe_operation(
        "post",
        "/a",
        json!({
            "parameters": [parameter("uids[]"), parameter("$top"), parameter("top"), parameter("page[size]")],
            "requestBody": { "content": { "application/json": { "schema": { "type": "array", "items": nested } } } },
        }),
    ));
    assert_eq!(fixture.list_keys(), ["body", "page_size", "top", "top_2", "uids"]);
    assert_eq!(fixture.get_schema()["properties"]["body"]["items"]["required"], json!(["type"]));
    let request = fixture.send(
        r#"{"uids":1,"top_2":2,"top":3,"page_size":4,"body":[{"type":"a","first_name":"b"}]}"#,
    );
    assert_eq!(request.target, "/a?uids%5B%5D=1&%24top=2&top=3&page%5Bsize%5D=4");
    assert_eq!(request.get_text(), r#"[{"@type":"a","first name":"b"}]"#);
    assert_contains(
        &fixture.reject(json!({ "page_size": "x" })),
        &["page_size: expected an integer"],
    );
}

#[test]
fn an_operation_inherits_and_overrides_the_parameters_of_its_path() {
    let mut document = describe_operation(
        "get",
        "/a/{id}/{undeclared}",
        json!({
            "parameters": [{ "name": "limit", "in": "query", "schema": { "type": "integer", "maximum": 5 } }],
        }),
    );
    document["paths"]["/a/{id}/{undeclared}"]["parameters"] = json!([
        { "$ref": "#/components/parameters/id" },
        { "name": "limit", "in": "query", "required": true, "schema": { "type": "string" } },
    ]);
    document["components"] = json!({ "parameters": { "id": { "name": "id", "in": "path", "description": "The id.", "schema": { "type": "integer" } } } });
    let fixture = Fixture::new(&document);
    let schema = fixture.get_schema();
    assert_eq!(schema["required"], json!(["id", "undeclared"]));
    assert_eq!(schema["properties"]["id"], json!({ "type": "integer", "description": "The id." }));
    assert_eq!(
        fixture.send(json!({ "id": 1, "undeclared": "x", "limit": 5 })).target,
        "/a/1/x?limit=5"
    );
}

#[test]
fn a_bad_operation_is_skipped_with_its_cause_and_the_rest_are_served() {
    let server = import_paths(json!({
        "/good": { "get": { "operationId": "good", "parameters": [{ "$ref": "#/missing" }, { "name": "", "in": "header" }] } },
        "/unclosed/{id": { "get": { "operationId": "unclosed" } },
        "/a/../b": { "get": {} },
        "/text": { "get": "text" },
        "/list": { "get": { "parameters": 5 } },
        "/location": { "get": { "parameters": [{ "name": "a", "in": "nowhere", "required": true }] } },
        "/reference": { "$ref": "#/absent" },
        "x-extension": 1,
    }));
    assert_eq!(list_tool_names(&server), ["good"]);
    assert_contains(
        &server.warnings().join("\n"),
        &[
            "GET /good: a parameter is omitted: the reference `#/missing` has no target",
            "GET /good: a parameter is omitted: a parameter has no `name`",
            "skipped GET /unclosed/{id (unclosed): its path has an unclosed `{`",
            "skipped GET /a/../b: its path has a `.` or `..` segment",
            "skipped GET /text: it is not an object",
            "skipped GET /list: `parameters` is not an array",
            "skipped GET /location: the parameter `a` has the unknown location `nowhere`",
            "skipped /reference: the reference `#/absent` has no target",
        ],
    );
}
