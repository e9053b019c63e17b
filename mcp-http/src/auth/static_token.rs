//! Verification of a single shared bearer token.

use std::fmt;

use mcp_fn_core::Identity;
use subtle::ConstantTimeEq;

use super::verifier::{TokenDigest, hash_token};
use super::{AuthError, TokenError, Verifier};

/// A shorter token could be guessed by brute force.
const MIN_TOKEN_LENGTH: usize = 16;

/// Accepts one fixed token. All clients that present it have the same identity.
pub struct StaticToken {
    expected_digest: TokenDigest,
    identity: Identity,
}

impl StaticToken {
    /// Takes a secret of 16 characters or more. Surrounding whitespace, such as a file's trailing
    /// newline, is trimmed.
    pub fn new(token: &str) -> Result<Self, AuthError> {
        let token = token.trim();
        if token.len() < MIN_TOKEN_LENGTH || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(AuthError::WeakToken);
        }
        Ok(Self { expected_digest: hash_token(token), identity: Identity::new("static", "team") })
    }

    /// Sets the scopes of the token's identity. By default it has none.
    pub fn with_scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { identity: self.identity.with_scopes(scopes), ..self }
    }
}

impl Verifier for StaticToken {
    async fn verify(&self, token: &str) -> Result<Identity, TokenError> {
        // Digests have a fixed length, so the comparison time does not reveal the secret's length.
        if hash_token(token).ct_eq(&self.expected_digest).into() {
            Ok(self.identity.clone())
        } else {
            Err(TokenError::invalid("The token is wrong."))
        }
    }
}

impl fmt::Debug for StaticToken {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("StaticToken").finish_non_exhaustive()
    }
}
