//! Bounded requests to the URLs that a server supplies, and the check of those URLs.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Method, Request, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::{Error, sanitize_text};
use crate::http_client::{self, format_http_error, is_loopback};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESPONSE_BYTES: usize = 256 * 1024;
const MAX_REDIRECTS: usize = 3;
const JSON: HeaderValue = HeaderValue::from_static("application/json");

/// Parses a URL that the MCP server at `server_url` supplied, directly or through its authorization
/// server, as the metadata field `field`.
pub(super) fn parse_supplied_url(text: &str, field: &str, server_url: &Url) -> Result<Url, Error> {
    let build_error = |reason: &str| {
        Error::InvalidResponse(format!("the server's `{field}` was not used, because {reason}"))
    };
    let url = Url::parse(text).map_err(|_| build_error("it is not an absolute URL"))?;
    if !is_secure(&url) {
        return Err(build_error("it is neither an HTTPS URL nor an HTTP URL on loopback"));
    }
    if !url.username().is_empty() || url.password().is_some() || url.fragment().is_some() {
        return Err(build_error("it has a user name, a password or a fragment"));
    }
    if is_local(&url) && !is_local(server_url) {
        return Err(build_error("a remote server may not name a loopback or link-local host"));
    }
    Ok(url)
}

/// Whether a secret may be sent to `url`.
pub(super) fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

fn is_local(url: &Url) -> bool {
    match http_client::parse_host_address(url) {
        Some(address) if address.is_loopback() || address.is_unspecified() => true,
        Some(IpAddr::V4(address)) => address.is_link_local(),
        Some(IpAddr::V6(address)) => address.is_unicast_link_local(),
        None => {
            let host = url.host_str().unwrap_or_default().trim_end_matches('.');
            host.rsplit('.').next() == Some("localhost")
        }
    }
}

/// Formats `url` without its user information and query, which may contain a secret.
pub(super) fn format_url(url: &Url) -> String {
    sanitize_text(&format!("{}{}", url.origin().ascii_serialization(), url.path()))
}

/// A failed request.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub(super) struct RequestFailure {
    pub error: Error,
    /// Whether the server may have processed the request successfully.
    pub may_have_succeeded: bool,
}

impl From<Error> for RequestFailure {
    fn from(error: Error) -> Self {
        Self { error, may_have_succeeded: false }
    }
}

impl From<RequestFailure> for Error {
    fn from(failure: RequestFailure) -> Self {
        failure.error
    }
}

pub(super) struct BufferedResponse {
    pub status: StatusCode,
    pub body: Vec<u8>,
    url: Url,
    headers: HeaderMap,
}

impl BufferedResponse {
    /// Whether the status indicates a temporary failure.
    pub(super) fn is_unavailable(&self) -> bool {
        self.status.is_server_error() || self.status == StatusCode::TOO_MANY_REQUESTS
    }

    pub(super) fn build_status_error(&self) -> Error {
        let message = format!("{} responded with HTTP {}", format_url(&self.url), self.status);
        if self.is_unavailable() {
            Error::Unavailable(message)
        } else {
            Error::InvalidResponse(message)
        }
    }

    /// Fails unless this response to the OAuth `request` is a success. The error omits `secrets`.
    pub(super) fn check_success(
        &self,
        request: &'static str,
        secrets: &[&str],
    ) -> Result<(), Error> {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let redact = |text: &str| {
            let redact_next =
                |text: String, secret: &&str| http_client::redact_secret(&text, secret);
            secrets.iter().fold(text.into(), redact_next)
        };
        match body["error"].as_str() {
            // Some servers send an error with the status 200.
            Some(code) if !code.is_empty() && !self.is_unavailable() => {
                let description = body["error_description"].as_str().unwrap_or_default();
                Err(Error::from_rejection(request, &redact(code), &redact(description)))
            }
            _ if self.status.is_success() => Ok(()),
            _ => Err(self.build_status_error()),
        }
    }
}

/// Sends `request`, and returns its response with the body unread. It follows no redirect.
///
/// Each request has its own connection: a request on a pooled connection that the server is closing
/// fails in a way that cannot be distinguished from a lost response.
pub(super) async fn send_request(
    mut request: Request,
) -> Result<reqwest::Response, RequestFailure> {
    let url = request.url().clone();
    request.headers_mut().insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    let builder = http_client::create_builder(&url)
        .redirect(Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(REQUEST_TIMEOUT);
    let response = async { builder.build()?.execute(request).await };
    response.await.map_err(|error| convert_http_error(&url, error))
}

/// Sends `request`, and reads its response.
pub(super) async fn fetch_response(request: Request) -> Result<BufferedResponse, RequestFailure> {
    let response = send_request(request).await?;
    let url = response.url().clone();
    let status = response.status();
    let headers = response.headers().clone();
    match http_client::read_body(response, MAX_RESPONSE_BYTES).await {
        Ok(Some(body)) => Ok(BufferedResponse { status, body, url, headers }),
        Ok(None) if !status.is_success() => {
            Ok(BufferedResponse { status, body: Vec::new(), url, headers })
        }
        Ok(None) => {
            let url = format_url(&url);
            let message = format!("the response of {url} exceeds {MAX_RESPONSE_BYTES} bytes");
            Err(RequestFailure { error: Error::InvalidResponse(message), may_have_succeeded: true })
        }
        Err(error) => Err(convert_http_error(&url, error)),
    }
}

fn convert_http_error(url: &Url, error: reqwest::Error) -> RequestFailure {
    let may_have_succeeded = !http_client::is_unsent(&error);
    let message =
        format!("the request to {} failed: {}", format_url(url), format_http_error(error));
    RequestFailure { error: Error::Unavailable(message), may_have_succeeded }
}

pub(super) fn build_json_request(url: Url, body: &Value) -> Request {
    let mut request = Request::new(Method::POST, url);
    request.headers_mut().extend([(header::CONTENT_TYPE, JSON), (header::ACCEPT, JSON)]);
    *request.body_mut() = Some(body.to_string().into());
    request
}

/// Fetches a metadata document. Returns `None` if `url` has none.
pub(super) async fn fetch_metadata<T: DeserializeOwned>(
    mut url: Url,
    server_url: &Url,
) -> Result<Option<T>, Error> {
    for _ in 0..=MAX_REDIRECTS {
        let mut request = Request::new(Method::GET, url.clone());
        request.headers_mut().insert(header::ACCEPT, JSON);
        let response = fetch_response(request).await?;
        if response.is_unavailable() {
            return Err(response.build_status_error());
        }
        let location = response.headers.get(header::LOCATION).and_then(|value| value.to_str().ok());
        if let Some(location) = location.filter(|_| response.status.is_redirection()) {
            let Ok(target) = url.join(location) else { return Ok(None) };
            url = parse_supplied_url(target.as_str(), "Location", server_url)?;
            continue;
        }
        // A single-page application responds to an unknown path with its HTML and the status 200.
        let document = serde_json::from_slice(&response.body).unwrap_or(Value::Null);
        if !response.status.is_success() || !document.is_object() {
            return Ok(None);
        }
        return serde_json::from_value(document).map(Some).map_err(|error| {
            let error = sanitize_text(&error.to_string());
            Error::InvalidResponse(format!(
                "the metadata at {} is invalid: {error}",
                format_url(&url)
            ))
        });
    }
    let url = format_url(&url);
    Err(Error::InvalidResponse(format!("more than {MAX_REDIRECTS} redirects lead to {url}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_server_may_name_only_remote_https_urls() {
        let server_url = Url::parse("https://mcp.example.com/mcp").unwrap();
        let is_accepted = |url: &str| parse_supplied_url(url, "field", &server_url).is_ok();
        assert!(is_accepted("https://login.example.com/tenant?a=b"));
        assert!(!is_accepted("http://login.example.com"));
        assert!(!is_accepted("/relative"));
        let local_hosts = [
            "localhost",
            "a.localhost.",
            "127.1",
            "[::1]",
            "[::ffff:7f00:1]",
            "0.0.0.0",
            "[fe80::1]",
        ];
        for host in local_hosts {
            assert!(!is_accepted(&format!("https://{host}")), "{host}");
            assert!(!is_accepted(&format!("http://{host}")), "{host}");
        }
    }
}
