//! Access tokens that are JWTs.

mod cache;
mod claims;
mod fetch;
mod key;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::{AlgorithmFamily, Header};
use mcp_fn_core::Identity;
use mcp_fn_core::protocol::JsonObject;

use self::cache::{KeyCache, KeySet, KeySnapshot};
use self::claims::VerifiedToken;
use self::fetch::Issuer;
use self::key::Key;
use super::verifier::hash_token;
use super::{AuthError, TokenError, Verifier, urls};

/// Accepts JWTs that one issuer has signed for one audience.
///
/// The issuer's keys are discovered through its metadata when the first token arrives.
pub struct Jwt {
    audience: String,
    key_cache: KeyCache,
}

impl Jwt {
    /// `issuer` must equal the tokens' `iss` exactly. `audience` must be in their `aud`.
    pub fn new(issuer: &str, audience: &str) -> Result<Self, AuthError> {
        let url = urls::parse_identifier_url("the issuer", issuer)?;
        let key_cache = KeyCache::new(Issuer { name: issuer.into(), url, keys_url: None });
        Ok(Self { audience: audience.into(), key_cache })
    }

    /// Takes the keys from this JWKS URL, for an issuer that publishes no metadata.
    pub fn keys_url(mut self, url: &str) -> Result<Self, AuthError> {
        self.key_cache.issuer.keys_url = Some(urls::parse_secure_url("the keys' URL", url)?);
        Ok(self)
    }

    /// Fetches the keys again when they are this old, 5 minutes by default. A key that the issuer
    /// has revoked is accepted until then.
    pub fn keys_max_age(mut self, age: Duration) -> Self {
        self.key_cache.max_age = age;
        self
    }

    /// Stops trusting the keys when they are this old and cannot be fetched again, one hour by
    /// default. Every token then gets 503 until the issuer responds.
    pub fn keys_lifetime(mut self, lifetime: Duration) -> Self {
        self.key_cache.lifetime = lifetime;
        self
    }

    /// Sets the minimum interval between two fetches, 5 seconds by default.
    pub fn min_fetch_interval(mut self, interval: Duration) -> Self {
        self.key_cache.min_fetch_interval = interval;
        self
    }

    /// Returns the key set that verifies `token`. If no cached key does, the keys may have been
    /// rotated, so they are refreshed.
    async fn find_signing_key_set(
        &self,
        token: &UnverifiedToken<'_>,
        snapshot: KeySnapshot,
    ) -> Result<Arc<KeySet>, TokenError> {
        let has_signing_key =
            |key_set: &Arc<KeySet>| key_set.keys.iter().any(|key| token.is_signed_by(key));
        if let Some(key_set) = snapshot.key_set.clone().filter(has_signing_key) {
            return Ok(key_set);
        }
        let KeySnapshot { key_set, error } = self.key_cache.refresh_keys().await;
        let is_new =
            key_set.as_ref().map(Arc::as_ptr) != snapshot.key_set.as_ref().map(Arc::as_ptr);
        let has_matching_id = |key: &Key| key.id.is_some() && key.id == token.header.kid;
        match (key_set, error) {
            (Some(key_set), _) if is_new && has_signing_key(&key_set) => Ok(key_set),
            (key_set, Some(error))
                if !key_set.iter().flat_map(|key_set| &key_set.keys).any(has_matching_id) =>
            {
                Err(TokenError::Unavailable(error.to_string()))
            }
            _ => Err(TokenError::invalid("The token is not signed with a key of the issuer.")),
        }
    }
}

impl Verifier for Jwt {
    async fn verify(&self, text: &str) -> Result<Identity, TokenError> {
        let snapshot = self.key_cache.get_keys().await;
        let digest = hash_token(text);
        if let Some(verified_token) =
            snapshot.key_set.as_ref().and_then(|key_set| key_set.get_cached_token(&digest))
        {
            return verified_token.get_valid_identity();
        }
        let token = UnverifiedToken::parse(text)?;
        let key_set = self.find_signing_key_set(&token, snapshot).await?;
        let verified_token =
            VerifiedToken::new(token.claims, &self.key_cache.issuer.name, &self.audience)?;
        let identity = verified_token.get_valid_identity()?;
        key_set.cache_token(digest, text.len(), Arc::new(verified_token));
        Ok(identity)
    }
}

impl fmt::Debug for Jwt {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Jwt")
            .field("issuer", &self.key_cache.issuer.name)
            .field("audience", &self.audience)
            .finish_non_exhaustive()
    }
}

/// A token whose signature has not been checked.
struct UnverifiedToken<'a> {
    header: Header,
    claims: JsonObject,
    signing_input: &'a str,
    signature: Vec<u8>,
}

impl<'a> UnverifiedToken<'a> {
    fn parse(text: &'a str) -> Result<Self, TokenError> {
        let decode = || {
            let (signing_input, signature) = text.rsplit_once('.')?;
            let jsonwebtoken::TokenData { header, claims } =
                jsonwebtoken::dangerous::insecure_decode(text).ok()?;
            Some(Self {
                header,
                claims,
                signing_input,
                signature: URL_SAFE_NO_PAD.decode(signature).ok()?,
            })
        };
        let token =
            decode().ok_or_else(|| TokenError::invalid("The token is not a signed JWT."))?;
        if token.header.alg.family() == AlgorithmFamily::Hmac || token.header.crit.is_some() {
            return Err(TokenError::invalid(
                "The token is signed with an `alg` or `crit` header that is not accepted.",
            ));
        }
        // The same keys sign logout tokens, grants and other JWTs, which `typ` distinguishes.
        let token_type = token.header.typ.as_deref().unwrap_or("jwt").to_ascii_lowercase();
        match token_type.trim_start_matches("application/") {
            "jwt" | "at+jwt" => Ok(token),
            _ => Err(TokenError::invalid("The token is not an access token.")),
        }
    }

    fn is_signed_by(&self, key: &Key) -> bool {
        (self.header.kid.is_none() || self.header.kid == key.id)
            && key.verify_signature(self.header.alg, self.signing_input.as_bytes(), &self.signature)
    }
}
