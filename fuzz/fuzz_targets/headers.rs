//! A tool runs only for a local `Host` and `Origin`, and only with arguments that match the
//! headers.
//!
//! The input is header lines, a blank line, and the tool's arguments. No socket is opened.

#![no_main]

use std::net::IpAddr;
use std::sync::LazyLock;

use http::{HeaderMap, HeaderName, HeaderValue};
use http_body_util::BodyExt;
use mcp_fn::http::{Headers, Http, HttpService};
use mcp_fn::prelude::*;
use mcp_fn_core::protocol::headers::{decode, encode};
use mcp_fn_fuzz::{RUNTIME, format_request, is_json, parse_reply};
use tower_service::Service;

static SERVICE: LazyLock<HttpService> = LazyLock::new(|| {
    let _runtime_guard = RUNTIME.enter();
    Http::new().service(&mcp_fn::server!().build().unwrap())
});

#[mcp_tool]
fn query(
    #[arg(header = "Region")] region: String,
    #[arg(header = "Shard")] shard: Option<i64>,
    #[arg(header = "Dry")] dry_run: Option<bool>,
    headers: Headers,
) {
    let get_header = |name| {
        assert!(headers.get_all(name).iter().count() <= 1, "{name} is duplicated");
        headers.get(name).map(|value| decode(value.to_str().unwrap().trim()).unwrap().into_owned())
    };
    // An empty string for a number or a boolean counts as absent.
    let get_integer_part = |name| {
        Some(get_header(name)?.split('.').next()?.to_owned()).filter(|text| !text.is_empty())
    };
    assert_eq!(get_header("mcp-name").as_deref(), Some("query"));
    assert_eq!(get_header("mcp-method").as_deref(), Some("tools/call"));
    assert_eq!(get_header("mcp-param-region"), Some(region));
    assert_eq!(get_integer_part("mcp-param-shard").map(|text| text.parse().unwrap()), shard);
    assert_eq!(get_integer_part("mcp-param-dry").map(|text| text.parse().unwrap()), dry_run);
    for name in ["host", "origin"] {
        assert!(headers.get(name).is_none_or(is_local), "{:?}", headers.get(name));
    }
}

fn is_local(value: &HeaderValue) -> bool {
    let uri = http::Uri::try_from(value.as_bytes()).ok();
    // A value that the `http` crate cannot parse, such as a bare `::1`, is treated as the host.
    let host = uri.as_ref().and_then(http::Uri::host).unwrap_or(value.to_str().unwrap());
    let is_loopback = |text: &str| {
        text.trim_matches(['[', ']'])
            .parse()
            .is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
    };
    host.eq_ignore_ascii_case("localhost")
        || is_loopback(host)
        || host.rsplit_once(':').is_some_and(|(name, _port)| is_loopback(name))
}

fn parse_headers(lines: &str) -> HeaderMap {
    let parse_header = |line: &str| {
        let (name, value) = line.split_once(": ")?;
        Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
    };
    lines.lines().filter_map(parse_header).collect()
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let encoded = encode(text);
    assert!(HeaderValue::from_str(&encoded).is_ok() && encoded.trim() == encoded, "{encoded}");
    assert_eq!(decode(&encoded).as_deref(), Some(text));

    let Some((lines, arguments)) = text.split_once("\n\n").filter(|(_, text)| is_json(text)) else {
        return;
    };
    let body = format_request("tools/call", &format!(r#""name":"query","arguments":{arguments}"#));
    let mut post = http::Request::post("/mcp").body(body).unwrap();
    *post.headers_mut() = parse_headers(lines);
    RUNTIME.block_on(async {
        let (parts, body) = SERVICE.clone().call(post).await.unwrap().into_parts();
        assert!(!parts.status.is_server_error(), "{parts:?}");
        let body = body.collect().await.unwrap().to_bytes();
        let events =
            body.split(|&byte| byte == b'\n').filter_map(|text| text.strip_prefix(b"data:"));
        if parts.headers["content-type"] == "text/event-stream; charset=utf-8" {
            assert_eq!(events.map(parse_reply).count(), 1);
        } else {
            parse_reply(&body);
        }
    });
});
