//! No URI passes a path traversal to a handler, and an expanded template round-trips.

#![no_main]

use std::path::{Component, Path};
use std::sync::LazyLock;

use mcp_fn::prelude::*;
use mcp_fn::serde_json::Value;
use mcp_fn_fuzz::{get_result_text, send_request};

static SERVER: LazyLock<mcp_fn::Server> = LazyLock::new(|| mcp_fn::server!().build().unwrap());

/// Whether `value` escapes its base directory, with `/` or `\` as the separator.
fn is_path_traversal(value: &str) -> bool {
    let is_relative_component = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    value.contains('\0')
        || !Path::new(&value.replace('\\', "/")).components().all(is_relative_component)
}

fn check_values(values: &[&str]) -> String {
    assert!(!values.iter().any(|value| is_path_traversal(value)), "the handler got {values:?}");
    json!(values).to_string()
}

#[mcp_resource(uri = "doc://{team}/{+page}{?view}")]
fn read_page(team: &str, page: &str, view: Option<String>) -> String {
    check_values(&[team, page, &view.unwrap_or_default()])
}

#[mcp_resource(uri = "doc://{team}/é {name}.{version}.md")]
fn read_version(team: &str, name: &str, version: u8) -> String {
    check_values(&[team, name, &version.to_string()])
}

#[mcp_resource(uri = "diff://{+from}-{+to}-{+base}/end")]
fn read_diff(from: &str, to: &str, base: &str) -> String {
    check_values(&[from, to, base])
}

fn read_resource(uri: &str) -> Value {
    send_request(&SERVER, "resources/read", &format!(r#""uri":{}"#, json!(uri)))
}

fn percent_encode(value: &str) -> String {
    let encode_byte = |byte: u8| {
        if byte.is_ascii_alphanumeric() {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    value.bytes().map(encode_byte).collect()
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    read_resource(text);

    let [team, page, view] = text.splitn(3, '|').collect::<Vec<_>>()[..] else { return };
    let has_drive = |value: &str| value.as_bytes().get(1) == Some(&b':');
    let is_served =
        |value: &str| !value.is_empty() && !is_path_traversal(value) && !has_drive(value);
    if [team, page, view].into_iter().all(is_served) {
        let uri = format!(
            "doc://{}/{}?view={}",
            percent_encode(team),
            percent_encode(page),
            percent_encode(view)
        );
        assert_eq!(
            get_result_text(&read_resource(&uri)),
            Some(&*check_values(&[team, page, view])),
            "{uri}"
        );
    }
});
