//! The HTTP plumbing that the transport and OAuth share.

use std::net::IpAddr;

use mcp_fn_core::util::format_sources;
use reqwest::{ClientBuilder, Response, Url};

/// Parses the URL of an MCP endpoint. The error omits `url`, which may contain a secret.
pub(crate) fn parse_endpoint_url(url: &str) -> Result<Url, String> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "the URL must be one such as https://example.com/mcp".into())
}

/// Creates the builder of a client for requests to the origin of `url`.
pub(crate) fn create_builder(url: &Url) -> ClientBuilder {
    let builder = reqwest::Client::builder()
        .tls_backend_rustls()
        .user_agent(concat!("mcp-fn/", env!("CARGO_PKG_VERSION")))
        .referer(false);
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    // Plain HTTP must work on a system that has no certificates.
    if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }
}

/// Returns the host of `url`, if it is an IP address.
pub(crate) fn parse_host_address(url: &Url) -> Option<IpAddr> {
    let address: IpAddr = url.host_str()?.trim_matches(['[', ']']).parse().ok()?;
    Some(address.to_canonical())
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    url.host_str() == Some("localhost")
        || parse_host_address(url).is_some_and(|address| address.is_loopback())
}

/// Reads the body of `response`. Returns `None` if it is longer than `max_bytes`.
pub(crate) async fn read_body(
    mut response: Response,
    max_bytes: usize,
) -> reqwest::Result<Option<Vec<u8>>> {
    let content_length =
        usize::try_from(response.content_length().unwrap_or(0)).unwrap_or(usize::MAX);
    let mut body = Vec::with_capacity(content_length.min(max_bytes));
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > max_bytes {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// Whether the request that failed with `error` cannot have reached the server.
pub(crate) fn is_unsent(error: &reqwest::Error) -> bool {
    error.is_connect() || error.is_builder()
}

/// Formats an error with its sources. The URL is omitted, since it may contain a secret.
pub(crate) fn format_http_error(error: reqwest::Error) -> String {
    format_sources(&error.without_url())
}

/// Replaces each occurrence of `secret` in `text`, which a server may have echoed it in.
pub(crate) fn redact_secret(text: &str, secret: &str) -> String {
    if secret.is_empty() { text.into() } else { text.replace(secret, "[redacted]") }
}
