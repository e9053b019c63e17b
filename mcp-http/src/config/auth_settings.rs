//! Authorization that flags or environment variables configure. A build without the `auth` feature
//! reads them too, so that it fails instead of serving unauthenticated.

use std::path::PathBuf;

use super::Http;
use crate::error::ServeError;

/// The authorization flags of `serve --http`, or the values of their variables.
#[derive(Default, PartialEq)]
pub struct AuthSettings {
    /// `--oauth-issuer`.
    pub oauth_issuer: Option<String>,
    /// `--public-url`.
    pub public_url: Option<String>,
    /// `--require-scope`.
    pub required_scopes: Option<String>,
    /// `--first-scope`.
    pub first_scopes: Option<String>,
    /// `--token-file`.
    pub token_file: Option<PathBuf>,
    /// `--token-scope`.
    pub token_scopes: Option<String>,
    /// `MCP_STATIC_TOKEN`. It has no flag, because a flag's value shows in the process list.
    pub static_token: Option<String>,
}

impl AuthSettings {
    /// Reads the variables. An empty one counts as set, so that a secret which failed to load does
    /// not disable authorization.
    pub fn from_environment() -> Self {
        let read_variable =
            |name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        Self {
            oauth_issuer: read_variable("MCP_OAUTH_ISSUER"),
            public_url: read_variable("MCP_PUBLIC_URL"),
            required_scopes: read_variable("MCP_REQUIRE_SCOPE"),
            first_scopes: read_variable("MCP_FIRST_SCOPE"),
            token_file: std::env::var_os("MCP_TOKEN_FILE").map(PathBuf::from),
            token_scopes: read_variable("MCP_TOKEN_SCOPE"),
            static_token: read_variable("MCP_STATIC_TOKEN"),
        }
    }

    /// Adds the configured authorization, if there is any, to `http`.
    pub fn apply(&self, http: Http) -> Result<Http, ServeError> {
        if *self == Self::default() {
            return Ok(http);
        }
        if http.has_authorizer() {
            return Err(ServeError::Authorization(
                "this server's code sets up its authorization, so set no issuer or token".into(),
            ));
        }
        #[cfg(feature = "auth")]
        return Ok(http.auth(super::auth_factory::create_auth(self)?));
        #[cfg(not(feature = "auth"))]
        Err(ServeError::Authorization(
            "an issuer or a token is set, but this server was built without authorization. Add \
             `features = [\"auth\"]` to mcp-fn in Cargo.toml, and build it again"
                .into(),
        ))
    }
}
