//! Discovery and download of an issuer's JSON Web Key Set.

use std::error::Error;
use std::time::Duration;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use mcp_fn_core::util::format_sources;
use reqwest::{Body, Client, Url, redirect};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::key::Key;
use crate::auth::urls;

/// The timeout for discovery and download together, and so the maximum that a request waits.
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RESPONSE_BYTES: usize = 512 * 1024;
/// A token with no `kid` is verified against every key.
const MAX_KEY_COUNT: usize = 64;

type BoxError = Box<dyn Error + Send + Sync>;

#[derive(Clone)]
pub(super) struct Issuer {
    /// The exact value that tokens and metadata must have as their issuer.
    pub name: String,
    pub url: Url,
    /// The JWKS URL, if it is configured instead of discovered.
    pub keys_url: Option<Url>,
}

impl Issuer {
    pub async fn fetch_keys(&self) -> Result<Vec<Key>, String> {
        let result = tokio::time::timeout(FETCH_TIMEOUT, self.download_keys()).await;
        let result =
            result.unwrap_or_else(|_| Err(format!("timed out after {FETCH_TIMEOUT:?}").into()));
        result.map_err(|error| {
            format!("cannot get the keys of {}: {}", self.name, format_sources(&*error))
        })
    }

    async fn download_keys(&self) -> Result<Vec<Key>, BoxError> {
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Value>,
        }
        let url = match &self.keys_url {
            Some(url) => url.clone(),
            None => self.discover_keys_url().await?,
        };
        let KeySet { keys } = fetch_json(&url).await?;
        // Keys are parsed individually, so that an unsupported key does not invalidate the others.
        let supported_keys =
            keys.into_iter().filter_map(|jwk| Key::new(&serde_json::from_value(jwk).ok()?));
        let supported_keys: Vec<_> = supported_keys.take(MAX_KEY_COUNT).collect();
        if supported_keys.is_empty() {
            tracing::warn!("{url} has no RSA, P-256, P-384 or Ed25519 key for signatures");
        }
        Ok(supported_keys)
    }

    /// Requests the metadata URLs in the order that the specification defines for clients.
    async fn discover_keys_url(&self) -> Result<Url, BoxError> {
        let issuer_path = self.url.path().trim_end_matches('/');
        let mut metadata_urls = vec![
            urls::build_well_known_url(&self.url, "oauth-authorization-server"),
            urls::build_well_known_url(&self.url, "openid-configuration"),
            urls::replace_path(
                &self.url,
                &format!("{issuer_path}/.well-known/openid-configuration"),
            ),
        ];
        metadata_urls.dedup();
        let mut errors = Vec::new();
        for metadata_url in metadata_urls {
            match self.fetch_keys_url(&metadata_url).await {
                Ok(url) => return Ok(url),
                Err(error) => errors.push(format!("{metadata_url}: {}", format_sources(&*error))),
            }
        }
        Err(errors.join("; ").into())
    }

    async fn fetch_keys_url(&self, metadata_url: &Url) -> Result<Url, BoxError> {
        #[derive(Deserialize)]
        struct Metadata {
            issuer: String,
            jwks_uri: String,
        }
        let Metadata { issuer, jwks_uri } = fetch_json(metadata_url).await?;
        if issuer != self.name {
            return Err(
                format!("it is for the issuer {issuer:?}, and the two must match exactly").into()
            );
        }
        let url = urls::parse_secure_url("its `jwks_uri`", &jwks_uri)?;
        if urls::is_loopback(&url) && !urls::is_loopback(&self.url) {
            return Err("its `jwks_uri` has a loopback host".into());
        }
        Ok(url)
    }
}

async fn fetch_json<T: DeserializeOwned>(url: &Url) -> Result<T, BoxError> {
    let request = create_client(url)?.get(url.clone()).header("accept", "application/json");
    let response = request.send().await?;
    if !response.status().is_success() {
        return Err(format!("the response status was {}", response.status()).into());
    }
    match Limited::new(Body::from(response), MAX_RESPONSE_BYTES).collect().await {
        Ok(body) => Ok(serde_json::from_slice(&body.to_bytes())?),
        Err(error) if error.is::<LengthLimitError>() => {
            Err(format!("the response is over {MAX_RESPONSE_BYTES} bytes long").into())
        }
        Err(error) => Err(error),
    }
}

/// Fetches are minutes apart, so each has a client of its own.
fn create_client(url: &Url) -> Result<Client, BoxError> {
    // A redirect could lead to a URL that was never checked.
    let mut builder = Client::builder()
        .tls_backend_rustls()
        .redirect(redirect::Policy::none())
        .user_agent(concat!("mcp-fn/", env!("CARGO_PKG_VERSION")));
    if url.scheme() == "http" {
        // Plain HTTP on loopback must work on a system that has no certificates.
        builder = builder.tls_certs_only([]);
    }
    Ok(if urls::is_loopback(url) { builder.no_proxy() } else { builder }.build()?)
}
