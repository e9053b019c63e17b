//! The server URL of an operation.

use super::support::assert_contains;
use super::*;

/// Serves `document` at `/docs/api.json`, and returns the target of a call of `run`.
fn get_target(create_document: impl FnOnce(&str) -> Value) -> String {
    let upstream = Recorder::start();
    upstream.respond_with_json(create_document(&upstream.get_url()));
    let api =
        OpenApi::from_url(&format!("{}/docs/api.json?token=secret", upstream.get_url())).unwrap();
    assert_eq!(upstream.take_request().target, "/docs/api.json?token=secret");
    Fixture { client: TestClient::new(create_builder(api)), upstream }.send("{}").target
}

fn describe_with_fields(fields: Value) -> Value {
    let mut document = describe_operation("get", "/pets", json!({}));
    document.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    document
}

#[test]
fn the_base_url_replaces_the_whole_server_url() {
    let mut document =
        describe_with_fields(json!({ "servers": [{ "url": "https://example.invalid/v1" }] }));
    document["paths"]["/pets"]["servers"] = json!([{ "url": "https://example.invalid/v3" }]);
    for (suffix, expected) in [
        ("", "/pets"),
        ("/", "/pets"),
        ("/v2", "/v2/pets"),
        ("/v2/", "/v2/pets"),
        ("/v2?a=b", "/v2/pets?a=b"),
    ] {
        let upstream = Recorder::start();
        let api = OpenApi::from_value(&document).unwrap().base_url(upstream.get_url() + suffix);
        assert_eq!(
            Fixture { client: TestClient::new(create_builder(api)), upstream }.send("{}").target,
            expected
        );
    }
}

#[test]
fn the_first_server_is_used_with_its_variables() {
    let target = get_target(|origin| {
        let variables = json!({ "origin": { "default": origin }, "version": { "default": 2 } });
        describe_with_fields(
            json!({ "servers": [{ "url": "{origin}/v{version}/", "variables": variables }, { "url": "/other" }] }),
        )
    });
    assert_eq!(target, "/v2/pets");
}

#[test]
fn a_relative_server_is_resolved_against_the_document() {
    for (servers, expected) in [
        (json!([{ "url": "/v1" }]), "/v1/pets"),
        (json!([{ "url": "v1" }]), "/docs/v1/pets"),
        (json!([{ "url": "" }]), "/pets"),
        (json!([]), "/pets"),
    ] {
        assert_eq!(get_target(|_| describe_with_fields(json!({ "servers": servers }))), expected);
    }
}

#[test]
fn an_operation_may_have_its_own_server() {
    assert_eq!(
        get_target(|_| describe_operation(
            "get",
            "/pets",
            json!({ "servers": [{ "url": "/own" }] })
        )),
        "/own/pets"
    );
}

#[test]
fn swagger_uses_its_host_or_else_the_origin_and_scheme_of_the_document() {
    let with_host = |origin: &str| json!({ "host": origin.strip_prefix("http://"), "basePath": "/v1", "schemes": ["https", "http"] });
    assert_eq!(
        get_target(|origin| convert_to_swagger(describe_with_fields(with_host(origin)))),
        "/v1/pets"
    );
    let without_host = json!({ "basePath": "/api/v1", "schemes": ["https"] });
    assert_eq!(
        get_target(|_| convert_to_swagger(describe_with_fields(without_host))),
        "/api/v1/pets"
    );
}

#[test]
fn a_missing_or_invalid_server_url_names_the_setting() {
    let import = || {
        OpenApi::from_value(describe_with_fields(json!({ "servers": [{ "url": "/v1" }] }))).unwrap()
    };
    let fixture =
        Fixture { client: TestClient::new(create_builder(import())), upstream: Recorder::start() };
    assert_contains(&fixture.reject("{}"), &["not sent", "--base-url"]);
    assert_contains(&fixture.list_warnings(), &["--base-url"]);
    assert_contains(&get_build_error(import().base_url("localhost:80")), &["invalid base URL"]);
}
