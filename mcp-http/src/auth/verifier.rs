//! The trait that maps a bearer token to an identity.

use mcp_fn_core::Identity;
use mcp_fn_core::util::BoxFuture;

/// Checks bearer tokens. Implement it for opaque tokens, API keys or several issuers.
pub trait Verifier: Send + Sync + 'static {
    /// Returns the identity that `token` represents. Implement it as an `async fn` that does not
    /// block.
    ///
    /// It must reject a token that has expired or was issued for another server.
    fn verify(&self, token: &str) -> impl Future<Output = Result<Identity, TokenError>> + Send;
}

/// Why a token was not accepted.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TokenError {
    /// The token is invalid. The client gets 401 with this text.
    #[error("{0}")]
    Invalid(String),
    /// The token could not be checked. The client gets 503, and this text is logged.
    #[error("{0}")]
    Unavailable(String),
}

impl TokenError {
    pub(super) fn invalid(reason: &str) -> Self {
        Self::Invalid(reason.into())
    }
}

/// The dyn-compatible form of [`Verifier`].
pub(super) trait DynVerifier: Send + Sync {
    fn verify_boxed<'a>(&'a self, token: &'a str) -> BoxFuture<'a, Result<Identity, TokenError>>;
}

impl<V: Verifier> DynVerifier for V {
    fn verify_boxed<'a>(&'a self, token: &'a str) -> BoxFuture<'a, Result<Identity, TokenError>> {
        Box::pin(self.verify(token))
    }
}

/// The SHA-256 digest that is stored instead of a token.
pub(super) type TokenDigest = [u8; 32];

pub(super) fn hash_token(token: &str) -> TokenDigest {
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, token.as_bytes());
    digest.as_ref().try_into().expect("a SHA-256 digest has 32 bytes")
}
