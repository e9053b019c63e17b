//! Validation of the `Host` and `Origin` headers.

use std::net::IpAddr;

use http::StatusCode;
use http::header::*;
use http::request::Parts;
use http::uri::Authority;
use mcp_fn_core::json::truncate_for_error;

use crate::rejection::Rejection;

/// Rejects a `Host` that is neither loopback nor in `allowed_hosts`, to prevent DNS rebinding.
pub(crate) fn check_host(allowed_hosts: &[String], parts: &Parts) -> Result<(), Rejection> {
    let get_uri_authority = || parts.uri.authority().map(|authority| authority.as_str().as_bytes());
    // Browsers always send `Host`, so a request without it cannot come from DNS rebinding.
    let Some(host) = parts.headers.get(HOST).map(HeaderValue::as_bytes).or_else(get_uri_authority)
    else {
        return Ok(());
    };
    let host = String::from_utf8_lossy(host);
    let name = strip_port(&host);
    if is_loopback_name(name) || is_allowed(allowed_hosts, name) || is_allowed(allowed_hosts, &host)
    {
        return Ok(());
    }
    Err(create_rejection("Host", &host, "`--allow-host` or `Http::allow_host`"))
}

/// Returns the request's `Origin`, if any. Rejects one that is neither loopback nor in
/// `allowed_origins`.
pub(crate) fn check_origin(
    allowed_origins: &[String],
    parts: &Parts,
) -> Result<Option<HeaderValue>, Rejection> {
    let Some(value) = parts.headers.get(ORIGIN) else { return Ok(None) };
    let origin = String::from_utf8_lossy(value.as_bytes());
    let authority = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
    let is_loopback_authority =
        |text: &str| text.parse::<Authority>().is_ok() && is_loopback_host(text);
    if authority.is_some_and(is_loopback_authority) || is_allowed(allowed_origins, &origin) {
        return Ok(Some(value.clone()));
    }
    Err(create_rejection("Origin", &origin, "`--allow-origin` or `Http::allow_origin`"))
}

fn create_rejection(header: &str, value: &str, setting: &str) -> Rejection {
    let message = format!(
        "The {header} `{}` is not allowed. The server's {setting} allows it.",
        truncate_for_error(value)
    );
    Rejection::new(StatusCode::FORBIDDEN, message)
}

fn is_allowed(allowlist: &[String], value: &str) -> bool {
    allowlist.iter().any(|entry| entry == "*" || entry.eq_ignore_ascii_case(value))
}

fn strip_port(host: &str) -> &str {
    let name_and_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    name_and_port.map_or(host, |(name, _)| name)
}

pub(crate) fn is_loopback_host(host: &str) -> bool {
    is_loopback_name(strip_port(host))
}

fn is_loopback_name(name: &str) -> bool {
    let address = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name);
    name == "127.0.0.1"
        || name.eq_ignore_ascii_case("localhost")
        || address.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback())
}
