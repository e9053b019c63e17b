//! What tools, resources and prompts can return.

use std::borrow::Cow;
use std::collections::BTreeMap;

use mcp_fn::prelude::*;
use mcp_fn::{Annotations, PromptResult, ResourceContents, ResourceInfo, Revision, Role};
use serde_json::Value;

use crate::support::{Peer, assert_contains};
use crate::types::{Internal, Window};

macro_rules! tools {
    ($($name:ident -> $type:ty = $value:expr;)*) => {$(
        #[mcp_tool]
        fn $name() -> $type {
            $value
        }
    )*};
}

tools! {
    owned -> String = "a\n\"b\"\u{0}\u{2028}".into();
    long -> String = "é\"😀".repeat(20_000);
    cow -> Cow<'static, str> = "cow".into();
    integer -> u128 = u128::MAX;
    float -> f32 = 0.1;
    flag -> bool = true;
    unit -> Result<(), ToolError> = Ok(());
    object -> anyhow::Result<Window> = Ok(Window { from: 1 });
    list -> Vec<String> = vec!["a".into()];
    loose_object -> Value = json!({ "a": 1 });
    loose_list -> Value = json!([1]);
    image -> Content = Content::image([1, 2, 3], "image/png")
        .annotate(Annotations::new().audience(Role::User).priority(0.5));
    blocks -> Vec<Content> = vec![
        Content::audio([255], "audio/wav"),
        Content::link(ResourceInfo::new("file:///a", "a")),
        Content::resource("file:///b", "bee"),
    ];
    full -> Result<ToolResult, ToolError> =
        ToolResult::new().with("Done.").with_meta("k", 1).with_structured(&Window { from: 1 });
    nan -> f64 = f64::NAN;
    deep_infinity -> BTreeMap<String, Vec<Option<Internal>>> =
        [("a".into(), vec![None, Some(Internal::Scale { factor: f64::NEG_INFINITY })])].into();
}

#[mcp_resource(uri = "r://bytes")]
fn bytes() -> Vec<u8> {
    vec![1, 2, 3]
}

#[mcp_resource(uri = "r://json/{from}")]
async fn window(from: i32) -> Result<Option<Window>, ToolError> {
    Ok((from > 0).then_some(Window { from }))
}

#[mcp_resource(uri = "r://several")]
fn several() -> Vec<ResourceContents> {
    vec!["a".into(), ResourceContents::text("b").uri("r://b").mime_type("text/csv")]
}

#[mcp_prompt]
fn dialogue() -> PromptResult {
    PromptResult::new([Message::user("Hi"), Message::assistant("Hello")]).description("A chat.")
}

fn peer(revision: Revision) -> Peer {
    Peer::new(&mcp_fn::server!().build().unwrap(), revision)
}

fn call(name: &str) -> Value {
    peer(Revision::LATEST_HANDSHAKE).call(name, "{}")
}

#[test]
fn text_and_numbers_are_one_text_block_with_no_schema() {
    for (name, text) in [
        ("owned", owned()),
        ("long", long()),
        ("cow", "cow".into()),
        ("integer", u128::MAX.to_string()),
        ("float", "0.1".into()),
        ("flag", "true".into()),
    ] {
        assert_eq!(call(name), json!({ "content": [{ "type": "text", "text": text }] }));
        assert_eq!(peer(Revision::LATEST).get_tool(name).get("outputSchema"), None);
    }
    assert_eq!(call("unit"), json!({ "content": [] }));
}

#[test]
fn data_is_structured_content_and_the_same_as_text() {
    for (name, value) in [
        ("object", json!({ "from": 1 })),
        ("list", json!({ "result": ["a"] })),
        ("loose_object", json!({ "a": 1 })),
        ("loose_list", json!({ "result": [1] })),
    ] {
        let content = json!([{ "type": "text", "text": value.to_string() }]);
        assert_eq!(call(name), json!({ "content": content, "structuredContent": value }));
        assert_eq!(peer(Revision::V2025_03_26).call(name, "{}"), json!({ "content": content }));
    }
}

#[test]
fn an_image_keeps_its_annotations_and_gets_no_structured_content() {
    let annotations = json!({ "audience": ["user"], "priority": 0.5 });
    let block = json!({ "type": "image", "data": "AQID", "mimeType": "image/png", "annotations": annotations });
    assert_eq!(call("image"), json!({ "content": [block] }));
}

#[test]
fn blocks_that_a_revision_lacks_become_the_nearest_thing() {
    for (revision, types) in [
        (Revision::V2024_11_05, ["resource", "text", "resource"]),
        (Revision::V2025_03_26, ["audio", "text", "resource"]),
        (Revision::V2025_06_18, ["audio", "resource_link", "resource"]),
    ] {
        let content = &peer(revision).call("blocks", "{}")["content"];
        assert_eq!([0, 1, 2].map(|index| &content[index]["type"]), types);
        assert_contains(&content.to_string(), &["/w==", "audio/wav", "file:///a", "bee"]);
    }
}

#[test]
fn a_full_result_goes_out_as_it_was_made() {
    let content = json!([{ "type": "text", "text": "Done." }]);
    let expected =
        json!({ "content": content, "structuredContent": { "from": 1 }, "_meta": { "k": 1 } });
    assert_eq!(call("full"), expected);
    assert_eq!(peer(Revision::LATEST).call("full", "{}")["_meta"]["k"], 1);
}

#[test]
fn nan_and_infinity_are_errors_that_name_them() {
    let mut peer = peer(Revision::LATEST);
    assert_contains(&peer.call_error("nan", "{}"), &["NaN"]);
    assert_contains(&peer.call_error("deep_infinity", "{}"), &["`result.a[1].factor` is -inf"]);
}

#[test]
fn resources_are_text_bytes_or_json() {
    let mut peer = peer(Revision::LATEST);
    let mut read =
        |uri| peer.request_result("resources/read", json!({ "uri": uri }))["contents"].take();
    let blob =
        json!({ "uri": "r://bytes", "mimeType": "application/octet-stream", "blob": "AQID" });
    assert_eq!(read("r://bytes"), json!([blob]));
    let data =
        json!({ "uri": "r://json/1", "mimeType": "application/json", "text": r#"{"from":1}"# });
    assert_eq!(read("r://json/1"), json!([data]));
    let first = json!({ "uri": "r://several", "mimeType": "text/plain", "text": "a" });
    let second = json!({ "uri": "r://b", "mimeType": "text/csv", "text": "b" });
    assert_eq!(read("r://several"), json!([first, second]));
}

#[test]
fn a_missing_resource_has_the_code_of_its_revision() {
    for (revision, code) in [(Revision::LATEST_HANDSHAKE, -32002), (Revision::LATEST, -32602)] {
        for uri in ["r://json/0", "r://unknown"] {
            let error = peer(revision).request_error("resources/read", json!({ "uri": uri }));
            assert_eq!((&error["code"], &error["data"]["uri"]), (&json!(code), &json!(uri)));
        }
    }
}

#[test]
fn a_prompt_has_messages_of_both_roles() {
    let said = |role, text| json!({ "role": role, "content": { "type": "text", "text": text } });
    let messages = [said("user", "Hi"), said("assistant", "Hello")];
    let result =
        peer(Revision::V2024_11_05).request_result("prompts/get", json!({ "name": "dialogue" }));
    assert_eq!(result, json!({ "description": "A chat.", "messages": messages }));
}
