//! Authorization, as an OAuth 2.1 resource server or with a shared token.

mod challenge;
mod jwt;
mod static_token;
mod urls;
mod verifier;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{HeaderMap, HeaderValue};
use mcp_fn_core::Server;
use mcp_fn_core::protocol::Revision;
use mcp_fn_core::transport::Access;
use mcp_fn_core::util::BoxFuture;
use serde_json::json;
use url::Url;

use self::challenge::AuthFailure;
pub use self::jwt::Jwt;
pub use self::static_token::StaticToken;
use self::verifier::DynVerifier;
pub use self::verifier::{TokenError, Verifier};
use crate::authorizer::{self, Authorizer};
use crate::headers::validation;
use crate::rejection::Rejection;

const MAX_TOKEN_BYTES: usize = 16 * 1024;
const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

/// Why authorization could not be set up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AuthError {
    /// A URL is malformed, or not safe to trust.
    #[error("{name} must {requirement}")]
    Url {
        /// The setting that has the URL.
        name: &'static str,
        /// The requirement that the URL violates.
        requirement: &'static str,
    },
    /// A static token is too short, or cannot be sent in a header.
    #[error(
        "the token must be 16 or more visible ASCII characters. Generate one with `openssl rand -hex 32`"
    )]
    WeakToken,
}

/// The authorization of an endpoint. Every request then needs a bearer token.
#[derive(Clone)]
#[must_use]
pub struct Auth {
    verifier: Arc<dyn DynVerifier>,
    resource: Option<Resource>,
    required_scopes: BTreeSet<String>,
    first_scopes: BTreeSet<String>,
}

/// The protected resource metadata, which a client needs to obtain a token.
#[derive(Clone, Debug)]
struct Resource {
    url: Url,
    metadata_url: Url,
    issuers: Vec<String>,
}

/// The canonical resource URL, which clients request and tokens have as their audience.
fn to_canonical_url(url: &Url) -> &str {
    url.as_str().trim_end_matches('/')
}

impl Auth {
    /// Accepts JWTs from `issuer` for `public_url`, the endpoint as clients reach it.
    pub fn oauth(issuer: &str, public_url: &str) -> Result<Self, AuthError> {
        let url = urls::parse_identifier_url("the public URL", public_url)?;
        Self::new(Jwt::new(issuer, to_canonical_url(&url))?).discoverable([issuer], public_url)
    }

    /// Accepts the tokens that `verifier` accepts.
    pub fn new(verifier: impl Verifier) -> Self {
        Self {
            verifier: Arc::new(verifier),
            resource: None,
            required_scopes: BTreeSet::new(),
            first_scopes: BTreeSet::new(),
        }
    }

    /// Advertises the `issuers` of tokens for `public_url`, in the metadata and in each challenge.
    pub fn discoverable<'a>(
        self,
        issuers: impl IntoIterator<Item = &'a str>,
        public_url: &str,
    ) -> Result<Self, AuthError> {
        let validate_issuer =
            |issuer| urls::parse_identifier_url("the issuer", issuer).map(|_| issuer.to_owned());
        let issuers: Vec<_> = issuers.into_iter().map(validate_issuer).collect::<Result<_, _>>()?;
        if issuers.is_empty() {
            return Err(AuthError::Url { name: "an issuer", requirement: "be specified" });
        }
        let url = urls::parse_identifier_url("the public URL", public_url)?;
        let metadata_url = urls::build_well_known_url(&url, "oauth-protected-resource");
        Ok(Self { resource: Some(Resource { url, metadata_url, issuers }), ..self })
    }

    /// Requires scopes of every request, beside those that an item requires.
    pub fn require_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.required_scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Sets the scopes that clients request initially. They request others when an item needs them.
    ///
    /// By default they request every scope that any item requires, since not every client can step
    /// up.
    pub fn first_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.first_scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    pub(crate) fn get_public_host(&self) -> Option<&str> {
        self.resource.as_ref()?.url.host_str()
    }

    /// Verifies the token in a request's headers.
    async fn verify_request(
        &self,
        server: &Server,
        headers: &HeaderMap,
    ) -> Result<Access, AuthFailure> {
        let token = parse_bearer_token(headers)?;
        // A verifier's error text is written to a log or a header, which must not contain the
        // token.
        let redact_token = |reason: String| reason.replace(token, "[token]");
        let identity = self.verifier.verify_boxed(token).await.map_err(|error| match error {
            TokenError::Invalid(reason) => AuthFailure::Invalid(redact_token(reason)),
            TokenError::Unavailable(reason) => {
                tracing::warn!("a token could not be checked: {}", redact_token(reason));
                AuthFailure::Unavailable
            }
        })?;
        let access = server.resolve_access(identity);
        let is_granted =
            |scope: &String| access.identity().is_some_and(|identity| identity.has_scope(scope));
        if self.required_scopes.iter().all(is_granted) {
            return Ok(access);
        }
        let revision = validation::parse_revision(headers, None).ok().flatten();
        let is_stateless = revision.is_some_and(Revision::is_stateless);
        Err(AuthFailure::InsufficientScope(authorizer::list_step_up_scopes(
            Vec::new(),
            &access,
            is_stateless,
        )))
    }

    fn get_initial_scopes(&self, server: &Server) -> BTreeSet<String> {
        if self.first_scopes.is_empty() {
            &server.list_required_scopes() | &self.required_scopes
        } else {
            &self.first_scopes | &self.required_scopes
        }
    }
}

impl Authorizer for Auth {
    fn authorize<'a>(
        &'a self,
        server: &'a Server,
        parts: &'a Parts,
    ) -> BoxFuture<'a, Result<Access, Rejection>> {
        Box::pin(async {
            self.verify_request(server, &parts.headers)
                .await
                .map_err(|failure| self.create_rejection(server, &failure))
        })
    }

    fn scope_challenge(&self, scopes: &[String]) -> Option<HeaderValue> {
        Some(self.format_step_up_challenge(scopes))
    }

    fn metadata(&self, server: &Server, path: &str) -> Option<String> {
        let Resource { url, metadata_url, issuers } = self.resource.as_ref()?;
        if ![metadata_url.path(), METADATA_PATH].contains(&path.trim_end_matches('/')) {
            return None;
        }
        let mut metadata = json!({
            "resource": to_canonical_url(url),
            "resource_name": server.info().title.as_ref().unwrap_or(&server.info().name),
            "authorization_servers": issuers,
            "bearer_methods_supported": ["header"],
        });
        let scopes = self.get_initial_scopes(server);
        if !scopes.is_empty() {
            metadata["scopes_supported"] = json!(scopes);
        }
        Some(metadata.to_string())
    }
}

impl fmt::Debug for Auth {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Auth").field("resource", &self.resource).finish_non_exhaustive()
    }
}

fn parse_bearer_token(headers: &HeaderMap) -> Result<&str, AuthFailure> {
    let mut values = headers.get_all(AUTHORIZATION).iter();
    let (value, None) = (values.next().ok_or(AuthFailure::Missing)?, values.next()) else {
        return Err(AuthFailure::Malformed);
    };
    let value = value.to_str().map_err(|_| AuthFailure::Malformed)?;
    let (scheme, token) = value.split_once(' ').unwrap_or((value, ""));
    match token.trim() {
        _ if !scheme.eq_ignore_ascii_case("bearer") => Err(AuthFailure::Missing),
        "" => Err(AuthFailure::Malformed),
        token if token.len() > MAX_TOKEN_BYTES => {
            Err(AuthFailure::Invalid(format!("The token is over {MAX_TOKEN_BYTES} bytes long.")))
        }
        token => Ok(token),
    }
}
