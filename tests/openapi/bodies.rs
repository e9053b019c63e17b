//! The encoding of request bodies.

use super::support::assert_contains;
use super::*;

#[test]
fn json_of_any_shape_is_sent_with_its_exact_text() {
    for media_type in
        ["application/json", "application/vnd.api+json", "application/json; charset=utf-8"]
    {
        let fixture = Fixture::new(&describe_body(media_type, json!({})));
        for body in
            [r#"{"b":18446744073709551617,"a":1.10}"#, "[1,{}]", r#""text""#, "7", "false", "null"]
        {
            let request = fixture.send(format!(r#"{{"body":{body}}}"#));
            assert_eq!(
                (request.get_header("content-type"), request.get_text()),
                (Some(media_type), body)
            );
        }
    }
}

#[test]
fn json_is_preferred_among_several_media_types() {
    let content = json!({ "application/xml": {}, "application/*+json": {}, "application/hal+json": {}, "multipart/form-data": {} });
    let fixture = Fixture::new(&describe_operation(
        "put",
        "/a",
        json!({ "requestBody": { "content": content } }),
    ));
    assert_eq!(
        fixture.send(json!({ "body": {} })).get_header("content-type"),
        Some("application/json")
    );
    let request = fixture.send("{}");
    assert_eq!(
        (request.get_header("content-type"), request.get_header("content-length")),
        (None, Some("0"))
    );
}

#[test]
fn a_form_nests_with_brackets_and_follows_its_encodings() {
    let encoding = json!({
        "expand": { "style": "deepObject", "explode": true },
        "csv": { "style": "form", "explode": false },
        "json": { "contentType": "application/json" },
    });
    let fixture = Fixture::new(&describe_body(
        "application/x-www-form-urlencoded",
        json!({ "encoding": encoding }),
    ));
    let request = fixture.send(concat!(
        r#"{"body":{"name":"a&b c","tags":["x","y"],"items":[{"price":{"id":9007199254740993}}],"#,
        r#""expand":["e"],"csv":[1,2],"json":{"a":1},"cleared":null}}"#
    ));
    assert_eq!(request.get_header("content-type"), Some("application/x-www-form-urlencoded"));
    assert_eq!(
        request.get_text().replace("%5B", "[").replace("%5D", "]"),
        "name=a%26b%20c&tags=x&tags=y&items[0][price][id]=9007199254740993&expand[0]=e&csv=1,2&json=%7B%22a%22%3A1%7D&cleared="
    );
}

/// The headers and the content of each part, without the common start of the first header.
fn list_parts(request: &RecordedRequest) -> Vec<String> {
    let content_type = request.get_header("content-type").unwrap();
    let boundary = content_type.strip_prefix("multipart/form-data; boundary=").unwrap();
    let body = request.get_text().strip_suffix(&format!("--{boundary}--\r\n")).unwrap();
    let parts = body
        .split(&format!("--{boundary}\r\nContent-Disposition: form-data; "))
        .skip(1)
        .map(String::from)
        .collect::<Vec<_>>();
    parts.iter().map(|part| part.strip_suffix("\r\n").unwrap().replace("\r\n", "|")).collect()
}

#[test]
fn a_multipart_body_has_files_fields_and_json_parts() {
    let mut document = describe_body(
        "multipart/form-data",
        json!({
            "schema": { "allOf": [{ "properties": {
                "file": { "$ref": "#/components/schemas/File" },
                "more": { "type": "array", "items": { "type": "string", "contentMediaType": "text/csv" } },
                "untyped": {},
                "tags": { "type": "array", "items": { "type": "string" } },
                "meta": { "type": "object" },
            } }] },
            "encoding": { "untyped": { "contentType": "image/png, image/jpeg" } },
        }),
    );
    document["components"] =
        json!({ "schemas": { "File": { "type": "string", "format": "binary" } } });
    let request = Fixture::new(&document).send(concat!(
        r#"{"body":{"file":{"base64":"aGk=","filename":"a\"\r\n.txt","content_type":"text/plain"},"#,
        r#""more":["YQ","Yg=="],"untyped":"Yw==","tags":["x","y"],"meta":{"a":1}}}"#
    ));
    assert_eq!(
        list_parts(&request),
        [
            r#"name="file"; filename="a%22%0D%0A.txt"|Content-Type: text/plain||hi"#,
            r#"name="more"; filename="more"|Content-Type: text/csv||a"#,
            r#"name="more"; filename="more"|Content-Type: text/csv||b"#,
            r#"name="untyped"; filename="untyped"|Content-Type: image/png||c"#,
            r#"name="tags"||x"#,
            r#"name="tags"||y"#,
            r#"name="meta"|Content-Type: application/json||{"a":1}"#,
        ]
    );
}

#[test]
fn swagger_body_and_form_parameters_become_the_body() {
    let import =
        |operation| Fixture::new(&convert_to_swagger(describe_operation("post", "/a", operation)));
    let fixture = import(
        json!({ "parameters": [{ "name": "pet", "in": "body", "schema": { "type": "object" } }] }),
    );
    assert_eq!(fixture.list_keys(), ["body"]);
    assert_eq!(
        fixture.send(json!({ "body": { "a": 1 } })).get_header("content-type"),
        Some("application/json")
    );

    let ids = json!({ "name": "ids", "in": "formData", "type": "array", "items": { "type": "integer" }, "required": true });
    let fixture = import(json!({ "parameters": [ids] }));
    assert_eq!(fixture.send(json!({ "body": { "ids": [1, 2] } })).get_text(), "ids=1,2");
    assert_contains(&fixture.reject("{}"), &["body: missing"]);

    let fixture = import(
        json!({ "parameters": [ids, { "name": "file", "in": "formData", "type": "file" }] }),
    );
    assert_eq!(
        list_parts(&fixture.send(r#"{"body":{"ids":[1,2],"file":"aGk="}}"#)),
        [
            r#"name="ids"||1,2"#,
            r#"name="file"; filename="file"|Content-Type: application/octet-stream||hi"#,
        ]
    );
}

#[test]
fn text_is_sent_as_text_in_its_charset() {
    for (media_type, expected_type, expected_body) in [
        ("text/plain", "text/plain; charset=utf-8", "é".as_bytes()),
        ("application/xml", "application/xml", "é".as_bytes()),
        ("text/csv; charset=iso-8859-1", "text/csv; charset=iso-8859-1", b"\xE9"),
    ] {
        let request =
            Fixture::new(&describe_body(media_type, json!({}))).send(json!({ "body": "é" }));
        assert_eq!(
            (request.get_header("content-type"), &*request.body),
            (Some(expected_type), expected_body)
        );
    }
}

#[test]
fn bytes_are_base64_and_never_the_name_of_a_local_file() {
    let content = json!({ "schema": { "type": "string", "format": "binary" } });
    let fixture = Fixture::new(&describe_body("*/*", content));
    for encoded in ["AP/+", "AP_-", "AP\n/+"] {
        let request = fixture.send(json!({ "body": encoded }));
        assert_eq!(
            (request.get_header("content-type"), &*request.body),
            (Some("application/octet-stream"), &[0, 255, 254][..])
        );
    }
    let file = tempfile::Builder::new().suffix(".txt").tempfile().unwrap();
    for prefix in ["", "@", "file://"] {
        let error = fixture.reject(json!({ "body": format!("{prefix}{}", file.path().display()) }));
        assert_contains(&error, &["body: expected the content in base64"]);
    }
}
