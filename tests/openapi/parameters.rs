//! The serialization of path, query, header and cookie parameters.

use super::support::assert_contains;
use super::*;

const VALUES: [&str; 3] = [r#""blue""#, r#"["blue","black"]"#, r#"{"R":100,"G":200}"#];

fn import_parameter(location: &str, mut parameter: Value) -> Fixture {
    let is_swagger = parameter.get("type").is_some();
    parameter["name"] = "color".into();
    parameter["in"] = location.into();
    let path = if location == "path" { "/a/{color}" } else { "/a" };
    let document = describe_operation("get", path, json!({ "parameters": [parameter] }));
    Fixture::new(&if is_swagger { convert_to_swagger(document) } else { document })
}

/// The part of the request that holds the parameter.
fn serialize_value(fixture: &Fixture, location: &str, value: &str) -> String {
    let request = fixture.send(format!(r#"{{"color":{value}}}"#));
    match location {
        "header" => request.get_header("color").unwrap().into(),
        "cookie" => request.get_header("cookie").unwrap().into(),
        _ => request.target.get("/a/".len()..).unwrap_or_default().into(),
    }
}

#[test]
fn every_style_matches_the_specification() {
    for (location, style, explode, expected) in [
        ("path", "simple", false, ["blue", "blue,black", "R,100,G,200"]),
        ("path", "simple", true, ["blue", "blue,black", "R=100,G=200"]),
        ("path", "label", false, [".blue", ".blue,black", ".R,100,G,200"]),
        ("path", "label", true, [".blue", ".blue.black", ".R=100.G=200"]),
        ("path", "matrix", false, [";color=blue", ";color=blue,black", ";color=R,100,G,200"]),
        ("path", "matrix", true, [";color=blue", ";color=blue;color=black", ";R=100;G=200"]),
        ("query", "form", false, ["color=blue", "color=blue,black", "color=R,100,G,200"]),
        ("query", "form", true, ["color=blue", "color=blue&color=black", "R=100&G=200"]),
        (
            "query",
            "spaceDelimited",
            false,
            ["color=blue", "color=blue%20black", "color=R%20100%20G%20200"],
        ),
        (
            "query",
            "pipeDelimited",
            false,
            ["color=blue", "color=blue%7Cblack", "color=R%7C100%7CG%7C200"],
        ),
        ("query", "pipeDelimited", true, ["color=blue", "color=blue&color=black", "R=100&G=200"]),
        (
            "query",
            "deepObject",
            true,
            [
                "color=blue",
                "color%5B0%5D=blue&color%5B1%5D=black",
                "color%5BR%5D=100&color%5BG%5D=200",
            ],
        ),
        ("header", "simple", false, ["blue", "blue,black", "R,100,G,200"]),
        ("header", "simple", true, ["blue", "blue,black", "R=100,G=200"]),
        ("cookie", "form", false, ["color=blue", "color=blue,black", "color=R,100,G,200"]),
        ("cookie", "form", true, ["color=blue", "color=blue; color=black", "R=100; G=200"]),
    ] {
        let fixture =
            import_parameter(location, json!({ "style": style, "explode": explode, "schema": {} }));
        let actual = VALUES.map(|value| serialize_value(&fixture, location, value));
        assert_eq!(actual, expected, "{location}, {style}, explode: {explode}");
    }
}

#[test]
fn each_location_has_its_default_style() {
    for (location, expected) in
        [("path", "blue,black"), ("query", "color=blue&color=black"), ("header", "blue,black")]
    {
        let fixture = import_parameter(location, json!({ "schema": {} }));
        assert_eq!(serialize_value(&fixture, location, VALUES[1]), expected);
    }
}

#[test]
fn every_collection_format_of_swagger_is_supported() {
    for (format, expected) in [
        (json!(null), "color=blue,black"),
        (json!("csv"), "color=blue,black"),
        (json!("ssv"), "color=blue%20black"),
        (json!("tsv"), "color=blue%09black"),
        (json!("pipes"), "color=blue%7Cblack"),
        (json!("multi"), "color=blue&color=black"),
    ] {
        let fixture = import_parameter(
            "query",
            json!({ "type": "array", "items": { "type": "string" }, "collectionFormat": format }),
        );
        assert_eq!(serialize_value(&fixture, "query", VALUES[1]), expected);
    }
}

#[test]
fn delimiters_inside_a_value_are_encoded() {
    for (location, style, explode, value, expected) in [
        ("query", "form", true, r#""a&b=c#d+e é%""#, "color=a%26b%3Dc%23d%2Be%20%C3%A9%25"),
        ("query", "form", false, r#"["a,b","c"]"#, "color=a%2Cb,c"),
        ("query", "form", true, r#"{"a&b":"c"}"#, "a%26b=c"),
        ("query", "pipeDelimited", false, r#"["a|b","c"]"#, "color=a%7Cb|c"),
        ("query", "spaceDelimited", false, r#"["a b","c"]"#, "color=a+b%20c"),
        ("path", "simple", false, r#""../a/b?c#d%2e\\""#, "..%2Fa%2Fb%3Fc%23d%252e%5C"),
        ("path", "label", true, r#"["a.b","c"]"#, ".a%2Eb.c"),
        ("path", "matrix", true, r#"["a;b"]"#, ";color=a%3Bb"),
        ("header", "simple", false, r#"["a,b","c d"]"#, "a%2Cb,c d"),
        ("header", "simple", false, r#""Tue, 15 Nov""#, "Tue, 15 Nov"),
        ("cookie", "form", true, r#""a; admin=1""#, "color=a%3B%20admin%3D1"),
    ] {
        let fixture =
            import_parameter(location, json!({ "style": style, "explode": explode, "schema": {} }));
        assert_eq!(serialize_value(&fixture, location, value), expected);
    }
}

#[test]
fn allow_reserved_and_json_content_are_honoured() {
    let fixture = import_parameter("query", json!({ "allowReserved": true, "schema": {} }));
    assert_eq!(serialize_value(&fixture, "query", r#""a/b:c&d#e""#), "color=a/b:c%26d%23e");
    let fixture = import_parameter(
        "query",
        json!({ "content": { "application/json": { "schema": { "type": "object" } } } }),
    );
    assert_eq!(serialize_value(&fixture, "query", r#"{"a":[1]}"#), "color=%7B%22a%22%3A%5B1%5D%7D");
}

#[test]
fn integers_keep_all_digits() {
    const DIGITS: &str = "123456789012345678901234567890123456789012";
    for location in ["path", "query", "header", "cookie"] {
        let fixture = import_parameter(location, json!({ "schema": { "type": "integer" } }));
        assert!(serialize_value(&fixture, location, DIGITS).ends_with(DIGITS));
    }
}

#[test]
fn a_path_value_cannot_select_another_endpoint() {
    for style in ["simple", "label", "matrix"] {
        let fixture = import_parameter("path", json!({ "style": style, "schema": {} }));
        for value in
            [json!(""), json!("."), json!(".."), json!([]), json!([""]), json!({}), json!(null)]
        {
            assert_contains(
                &fixture.reject(json!({ "color": value })),
                &["color: a path value must not be empty"],
            );
        }
    }
    import_parameter("path", json!({ "schema": {} })).reject(json!({ "color": [".."] }));
    import_parameter("path", json!({ "style": "label", "schema": {} }))
        .reject(json!({ "color": ["."] }));
}

#[test]
fn a_header_value_cannot_add_a_header() {
    let fixture = import_parameter("header", json!({ "schema": { "type": "string" } }));
    assert_contains(&fixture.reject(json!({ "color": "a\r\nX-Admin: 1" })), &["control character"]);
}

#[test]
fn a_query_or_a_fragment_in_a_path_template_is_understood() {
    let parameters = json!([{ "name": "q", "in": "query", "schema": {} }]);
    let fixture = Fixture::new(&describe_operation(
        "get",
        "/{key+}?acl#variant",
        json!({ "parameters": parameters }),
    ));
    assert_eq!(fixture.send(json!({ "key": "a", "q": 1 })).target, "/a?acl&q=1");
}
