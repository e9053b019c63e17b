//! The conversion of responses to results.

use mcp_fn::{Content, ResourceContents};

use super::support::{assert_contains, wait_until};
use super::*;

fn describe_list() -> Value {
    let responses = json!({ "200": { "content": { "application/xml": {}, "application/json": { "schema": { "type": "integer" } } } } });
    let parameters =
        json!([{ "name": "per_page", "in": "query", "schema": { "type": "integer" } }]);
    describe_operation("get", "/items", json!({ "parameters": parameters, "responses": responses }))
}

fn receive(status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> ToolResult {
    let fixture = Fixture::new(&describe_list());
    fixture.upstream.respond(status, headers, body);
    let mut result = fixture.call("{}");
    result.meta = None;
    result
}

#[test]
fn json_is_passed_through_as_text_whatever_the_document_says() {
    const BODY: &str = r#"{"z": 123456789012345678901234567890, "a": 1.10}"#;
    let result = receive(200, &[("Content-Type", "application/json")], BODY);
    assert_eq!(result, ToolResult::new().with(BODY));
    assert_eq!(
        Fixture::new(&describe_list()).send("{}").get_header("accept"),
        Some("application/json")
    );
}

#[test]
fn text_is_decoded_from_its_charset() {
    for (media_type, body, expected) in [
        ("text/plain; charset=ISO-8859-1", &b"caf\xE9"[..], "café"),
        ("text/plain", b"caf\xE9", "café"),
        ("text/csv; charset=\"Shift_JIS\"", b"\x93\xFA\x96\x7B", "日本"),
        ("application/xml; charset=utf-16", b"\xFE\xFF\x00a", "a"),
        ("application/problem+json", b"\xEF\xBB\xBF{}", "{}"),
        ("", b"plain", "plain"),
    ] {
        assert_eq!(receive(200, &[("Content-Type", media_type)], body).text(), expected);
    }
}

#[test]
fn binary_content_becomes_an_image_audio_or_a_resource() {
    const BYTES: [u8; 3] = [0x89, 0, 0xFF];
    let fixture = Fixture::new(&describe_list());
    let uri = fixture.upstream.get_url() + "/items";
    let create_resource =
        |media_type| Content::resource(&uri, ResourceContents::bytes(BYTES).mime_type(media_type));
    for (media_type, expected) in [
        ("image/png; charset=utf-8", Content::image(BYTES, "image/png")),
        ("audio/wav", Content::audio(BYTES, "audio/wav")),
        ("application/pdf", create_resource("application/pdf")),
        ("", create_resource("application/octet-stream")),
    ] {
        fixture.upstream.respond(200, &[("Content-Type", media_type)], BYTES);
        assert_eq!(fixture.call(json!({ "per_page": 1 })).content, [expected]);
    }
}

#[test]
fn an_empty_response_is_a_success_with_its_status() {
    assert_eq!(receive(204, &[], ""), ToolResult::new().with("HTTP 204 No Content"));
    assert_eq!(
        receive(201, &[("Location", "/items/7")], "").text(),
        "HTTP 201 Created\nLocation: /items/7"
    );
}

#[test]
fn an_error_has_the_status_a_bounded_excerpt_and_retry_after() {
    let result = receive(429, &[("Retry-After", "30")], r#"{"message":"slow down"}"#);
    assert_eq!(
        result,
        ToolResult::error(
            "HTTP 429 Too Many Requests\nRetry-After: 30\n{\"message\":\"slow down\"}"
        )
    );
    let result = receive(500, &[], "é".repeat(2_000_000));
    assert!(result.is_error && result.text().starts_with("HTTP 500") && result.text().len() < 5000);
}

#[test]
fn paging_headers_follow_the_body() {
    let headers = [
        ("Link", "</items?page=2>; rel=\"next\""),
        ("X-Total-Count", "57"),
        ("Set-Cookie", "a=b"),
        ("X-Request-Id", "1"),
    ];
    let expected =
        ToolResult::new().with("[]").with("Link: </items?page=2>; rel=\"next\"\nX-Total-Count: 57");
    assert_eq!(receive(200, &headers, "[]"), expected);
}

#[test]
fn an_endless_response_is_aborted_and_the_error_says_how_to_narrow_the_call() {
    let fixture = Fixture::new(&describe_list());
    fixture.upstream.stream_endlessly();
    let result = fixture.call("{}");
    assert!(result.is_error);
    assert_contains(&result.text(), &["limit of 1048576 bytes", "`response_fields`", "`per_page`"]);
    wait_until("the connection closes", || fixture.upstream.get_abort_count() == 1);
}

#[test]
fn selected_fields_bring_a_large_response_within_the_limit() {
    let fixture = Fixture::configure(&describe_list(), |api| api.max_response_bytes(200));
    let body = format!(
        r#"{{"@odata.count":2,"items":[{{"id":18446744073709551617,"text":"{}","owner":{{"name":"a","age":1}}}},{{"id":2,"owner":null}}]}}"#,
        "x".repeat(1000)
    );
    let select = |fields: Value| {
        fixture.upstream.respond_with_json(&body);
        fixture.call(json!({ "response_fields": fields })).text()
    };
    assert_eq!(
        select(json!(["items.id", "items[].owner.name", "@odata.count"])),
        r#"{"@odata.count":2,"items":[{"id":18446744073709551617,"owner":{"name":"a"}},{"id":2,"owner":null}]}"#
    );
    assert_eq!(fixture.upstream.take_request().target, "/items");
    assert_contains(&select(json!(["id"])), &["No field matches [\"id\"]", "\"items\""]);
    assert_contains(&select(json!(["items"])), &["limit of 200 bytes", "Select fewer fields"]);
}
