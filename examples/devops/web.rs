//! URL checks.

use std::time::{Duration, Instant};

use mcp_fn::prelude::*;
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

#[mcp_type]
pub struct UrlCheck {
    /// The URL that was checked.
    pub url: String,
    /// Whether it responded with a status below 400.
    pub up: bool,
    /// The HTTP status, or null if there was no response.
    pub status: Option<u16>,
    /// Milliseconds until the headers arrived or the request failed.
    pub time_ms: u64,
    /// Why there was no response.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// The HTTP client's settings. It trusts the system's certificates, so private CAs work.
pub fn create_agent_config(timeout: Duration) -> ConfigBuilder<AgentScope> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly")]
    let crypto = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(crypto.into());
    Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(timeout))
        .http_status_as_error(false)
        // The user approved this URL, not the target of a redirect.
        .max_redirects(0)
        // A pooled connection would hide a server that accepts no new connections.
        .max_idle_connections(0)
}

/// Sends a GET request and reports whether the URL is up. Redirects are not followed.
#[mcp_tool(read_only, open_world)]
pub fn check_url(
    /// An http or https URL.
    #[arg(format = "uri")]
    url: String,
    agent: State<Agent>,
) -> Result<UrlCheck, ToolError> {
    let is_http_url = |uri: &Uri| {
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri.host().is_some_and(|host| !host.is_empty())
    };
    let uri = url.parse().ok().filter(is_http_url);
    let uri: Uri = uri.ok_or("Give an http or https URL, such as https://example.com/health.")?;
    let started_at = Instant::now();
    let (status, error) = match agent.get(uri).call() {
        Ok(response) => (Some(response.status().as_u16()), None),
        Err(error) => (None, Some(error.to_string())),
    };
    let time_ms = started_at.elapsed().as_millis().try_into()?;
    Ok(UrlCheck { url, up: status.is_some_and(|status| status < 400), status, time_ms, error })
}
