//! Reading documents: formats, errors, limits and external references.

use std::fs;
use std::path::Path;

use super::support::assert_contains;
use super::*;

const YAML: &str = "\
swagger: 2.0
info: {title: Test, version: 1.10}
x-common: &common
  in: query
  type: string
paths:
  /a:
    get:
      operationId: run
      description: |
        First line.
        Second line.
      parameters:
        - <<: *common
          name: version
          enum: [1.10, 1.0, 2, 2024-01-31, 007, true, no]
          default: 1.10
        - {<<: *common, name: ratio, type: number, minimum: 0.50, maximum: 1e1}
      responses:
        200:
          description: OK
";

fn load_bytes(bytes: impl AsRef<[u8]>) -> Result<OpenApi, mcp_fn::openapi::Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    OpenApi::from_path(&file)
}

fn get_load_error(bytes: impl AsRef<[u8]>) -> String {
    load_bytes(bytes).unwrap_err().to_string()
}

#[test]
fn unquoted_yaml_scalars_keep_their_text() {
    let fixture = Fixture::from_api(load_bytes(YAML).unwrap(), |api| api);
    let properties = &fixture.get_schema()["properties"];
    let choices = ["1.10", "1.0", "2", "2024-01-31", "007", "true", "no"];
    assert_eq!(
        properties["version"],
        json!({ "type": "string", "enum": choices, "default": "1.10" })
    );
    assert_eq!(properties["ratio"], json!({ "type": "number", "minimum": 0.5, "maximum": 10 }));
    assert_eq!(fixture.send(json!({ "version": "1.10" })).target, "/a?version=1.10");
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let json = format!("{:#}", describe_operation("get", "/é", json!({})));
    for text in [YAML, &json] {
        let list_tools = |bytes: &[u8]| build_server(load_bytes(bytes).unwrap()).tools();
        let windows_text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<_> = windows_text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(list_tools(windows_text.as_bytes()), list_tools(text.as_bytes()));
        assert_eq!(list_tools(&utf16), list_tools(text.as_bytes()));
    }
}

#[test]
fn an_unreadable_document_gives_the_line_and_the_cause() {
    for (bytes, expected) in [
        (
            &b"{\n \"openapi\": \"3.0.0\",\n \"paths\": {,}\n}"[..],
            "line 3, column 12: invalid JSON: key must be a string",
        ),
        (
            b"openapi: 3.0.0\npaths:\n  /a: b: c\n",
            "line 3, column 8: mapping values are not allowed",
        ),
        (b"openapi: 3.0.0\npaths: *missing\n", "line 2"),
        (
            b"openapi: 3.0.0\npaths:\n  /a: {get: {}}\n  /a: {put: {}}\n",
            "line 4, column 3: the key `/a` is repeated",
        ),
        (b"openapi: 3.0.0\n---\nopenapi: 3.0.0\n", "line 3, column 1: expected one YAML document"),
        (b"openapi: 3.0.0\ninfo: caf\xE9\n", "line 2, column 10: invalid UTF-8"),
        (b"\n<!DOCTYPE html>", "line 2, column 1: expected JSON or YAML, found HTML"),
        (b"// note\n{}", "line 1, column 1: invalid JSON: comments are not allowed"),
        (b"", "no top-level `openapi` or `swagger` field"),
        (b"swagger: 1.2", "the version is `1.2`"),
        (b"openapi: 3.1.0\nwebhooks: {}", "`paths` has no usable operation"),
    ] {
        assert_contains(&get_load_error(bytes), &[expected]);
    }
    assert_contains(
        &OpenApi::from_path("absent.yaml").unwrap_err().to_string(),
        &["cannot read absent.yaml"],
    );
}

#[test]
fn a_document_past_a_limit_is_rejected() {
    let brackets = "[".repeat(1_000_000);
    for text in [format!("{{\"a\":{brackets}"), format!("a: {brackets}"), "- ".repeat(1_000_000)] {
        assert_contains(&get_load_error(text), &["line 1", "limit of 127 levels"]);
    }
    let mut aliases = format!("a0: &a0 {}\n", "x".repeat(1000));
    let mut nested_aliases = "a0: &a0 x\n".to_owned();
    for level in 1..200 {
        let previous = format!("*a{}", level - 1);
        aliases += &format!("a{level}: &a{level} [{}]\n", [&*previous; 9].join(", "));
        nested_aliases += &format!("a{level}: &a{level} [{previous}]\n");
    }
    assert_contains(&get_load_error(aliases), &["aliases expand past the limit of 128 MiB"]);
    assert_contains(&get_load_error(nested_aliases), &["limit of 127 levels"]);

    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(129 << 20).unwrap();
    assert_contains(
        &OpenApi::from_path(&file).unwrap_err().to_string(),
        &["exceeds the limit of 128 MiB"],
    );
}

#[test]
fn references_that_expand_past_a_limit_are_rejected() {
    let paths = (0..300).map(|index| (format!("/{index}"), json!({ "$ref": "#/x-item" })));
    let mut document = create_document(paths.collect());
    document["x-item"] = json!({ "get": { "x-padding": "x".repeat(1 << 20) } });
    assert_contains(&get_load_error(document.to_string()), &["256 MiB of expanded references"]);

    // Each subset of the 30 schemas applies to some path of the body.
    let reference = |index| json!({ "$ref": format!("#/x-schemas/{index}") });
    let mut schemas: Value = (1..=31)
        .map(|index| json!({ "properties": { "a": reference(index), "b": reference(index) } }))
        .collect();
    schemas[0]["properties"] =
        json!({ "a": { "allOf": [reference(0), reference(1)] }, "b": reference(0) });
    schemas[30] = json!({});
    let mut document = describe_body("application/json", json!({ "schema": reference(0) }));
    document["x-schemas"] = schemas;
    let error = get_build_error(OpenApi::from_value(document).unwrap());
    assert_contains(&error, &["expand past the limit of 10000000 steps"]);
}

#[test]
fn a_control_character_in_a_yaml_description_is_replaced() {
    let server = build_server(load_bytes(YAML.replace("First", "First\u{80}")).unwrap());
    assert_contains(server.tools()[0].description.as_ref().unwrap(), &["First\u{fffd} line"]);
}

fn describe_references(references: &[&str]) -> Value {
    let properties = references.iter().enumerate();
    let properties: Value = properties
        .map(|(index, reference)| (format!("p{index}"), json!({ "$ref": reference })))
        .collect();
    describe_body("application/json", json!({ "schema": { "properties": properties } }))
}

fn write_file(path: &Path, content: impl ToString) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content.to_string()).unwrap();
}

#[test]
fn a_file_reference_is_followed_within_the_directory_only() {
    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join("api");
    let outside_path = root.path().join("api-private.yaml");
    write_file(&outside_path, "{type: integer, description: private}");
    write_file(
        &directory.join("my schemas/pet.yaml"),
        "Pet: {$ref: '#/Alias'}\nAlias: {$ref: '../id.json'}",
    );
    write_file(&directory.join("id.json"), json!({ "$ref": "api.json#/x-id" }));
    #[cfg(unix)]
    std::os::unix::fs::symlink(&outside_path, directory.join("link.yaml")).unwrap();
    let remote = Recorder::start();
    let mut document = describe_references(&[
        "./my%20schemas/pet.yaml#/Pet",
        "../api-private.yaml",
        "%2e%2e/api-private.yaml",
        "..%2Fapi-private.yaml",
        outside_path.to_str().unwrap(),
        "link.yaml",
        &remote.get_url(),
    ]);
    document["x-id"] = json!({ "type": "integer" });
    write_file(&directory.join("api.json"), document);

    let fixture =
        Fixture::from_api(OpenApi::from_path(directory.join("api.json")).unwrap(), |api| api);
    let schema = fixture.get_schema();
    assert_eq!(schema["properties"]["body"]["properties"]["p0"], json!({ "type": "integer" }));
    assert!(!schema.to_string().contains("private"));
    assert_contains(
        &fixture.list_warnings(),
        &["`../api-private.yaml` is not followed: it is outside the document's directory"],
    );
    assert_eq!(remote.get_request_count(), 0);
}

#[tokio::test]
async fn a_url_reference_is_followed_within_the_origin_only() {
    let [origin, other] = [Recorder::start(), Recorder::start()];
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "description: private").unwrap();
    let file_url = url::Url::from_file_path(&file).unwrap();
    origin.respond_with_json(describe_references(&[
        "id.yaml",
        &other.get_url(),
        file_url.as_str(),
        "moved.yaml",
    ]));
    origin.respond(200, &[], "type: integer");
    origin.respond(302, &[("Location", &other.get_url())], "");

    let url = origin.get_url() + "/docs/api.json";
    let server = build_server(OpenApi::from_url_with_headers(&url, [("X-Key", "key")]).unwrap());
    let schema = server.tools().remove(0).input_schema;
    assert_eq!(schema["properties"]["body"]["properties"]["p0"], json!({ "type": "integer" }));
    assert!(!schema.to_string().contains("private"));
    let requests = origin.take_requests();
    assert_eq!(
        (&*requests[1].target, requests[1].get_header("x-key")),
        ("/docs/id.yaml", Some("key"))
    );
    assert_eq!(other.get_request_count(), 0);
}

#[test]
fn a_failed_fetch_names_the_status_and_no_secret() {
    let origin = Recorder::start();
    origin.respond(404, &[], "");
    let url = origin.get_url().replace("://", "://user:secret@") + "/api.json?key=secret";
    let expected = format!(
        "cannot read {}/api.json: the server responded with HTTP 404 Not Found",
        origin.get_url()
    );
    assert_eq!(OpenApi::from_url(&url).unwrap_err().to_string(), expected);
    origin.respond(401, &[], "");
    let error = OpenApi::from_url(&url).unwrap_err();
    assert!(matches!(error, mcp_fn::openapi::Error::Unauthorized { status: 401, .. }), "{error}");
}
