//! Validation of a signed token's claims.

use std::time::{SystemTime, UNIX_EPOCH};

use mcp_fn_core::Identity;
use mcp_fn_core::protocol::JsonObject;
use serde_json::Value;
use url::Url;

use crate::auth::TokenError;

/// The seconds by which the issuer's clock may be ahead. It applies to `nbf`, and not to `exp`.
const MAX_CLOCK_SKEW_SECONDS: f64 = 60.0;

/// An identity, with the validity period of its token in Unix seconds.
pub(super) struct VerifiedToken {
    identity: Identity,
    not_before: f64,
    expires_at: f64,
}

impl VerifiedToken {
    /// Validates the claims that do not depend on the current time.
    pub fn new(claims: JsonObject, issuer: &str, audience: &str) -> Result<Self, TokenError> {
        let get_claim = |name| claims.get(name).unwrap_or(&Value::Null);
        if get_claim("iss") != issuer {
            return Err(TokenError::Invalid(format!("The token's issuer is not {issuer}.")));
        }
        let expected_audience = normalize_audience(audience);
        if !iter_strings(get_claim("aud"))
            .any(|candidate| normalize_audience(candidate) == expected_audience)
        {
            return Err(TokenError::Invalid(format!("The token's audience is not {audience}.")));
        }
        if !is_access_token(&claims) {
            return Err(TokenError::invalid("The token is not an access token."));
        }
        if !get_claim("cnf").is_null() {
            return Err(TokenError::invalid(
                "The token is bound to a key, so it is not a bearer token.",
            ));
        }
        let create_claim_error =
            |name| TokenError::Invalid(format!("The token has no valid `{name}` claim."));
        let subject = get_claim("sub")
            .as_str()
            .filter(|subject| !subject.is_empty())
            .ok_or_else(|| create_claim_error("sub"))?;
        let expires_at = get_claim("exp").as_f64().ok_or_else(|| create_claim_error("exp"))?;
        let not_before = claims
            .get("nbf")
            .map_or(Some(0.0), Value::as_f64)
            .ok_or_else(|| create_claim_error("nbf"))?;
        // Entra ID and Okta call it `scp`.
        let scopes = iter_strings(claims.get("scope").unwrap_or(get_claim("scp")));
        let mut identity = Identity::new(issuer, subject)
            .with_scopes(scopes.flat_map(str::split_ascii_whitespace));
        identity.claims = claims;
        Ok(Self { identity, not_before, expires_at })
    }

    /// Returns the identity if the token is currently valid.
    pub fn get_valid_identity(&self) -> Result<Identity, TokenError> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        if now >= self.expires_at {
            return Err(TokenError::invalid("The token has expired."));
        }
        if now + MAX_CLOCK_SKEW_SECONDS < self.not_before {
            return Err(TokenError::invalid("The token is not valid yet."));
        }
        Ok(self.identity.clone())
    }
}

/// Removes the trailing slash, and from an HTTP URL its default port and the case of its scheme and
/// host. Any other audience is an opaque string.
fn normalize_audience(audience: &str) -> String {
    let url = Url::parse(audience).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.as_ref().map_or(audience, Url::as_str).trim_end_matches('/').into()
}

/// Whether nothing marks the token as an ID, refresh or logout token, which the same keys sign.
fn is_access_token(claims: &JsonObject) -> bool {
    const TYPE_CLAIMS: [&str; 4] = ["token_use", "typ", "token_type", "tokenName"];
    const NON_ACCESS_TYPES: [&str; 4] = ["id", "refresh", "offline", "logout"];
    const NON_ACCESS_CLAIMS: [&str; 4] = ["at_hash", "c_hash", "s_hash", "events"];

    let mut types = TYPE_CLAIMS.iter().filter_map(|&name| claims.get(name)?.as_str()).peekable();
    let has_type = types.peek().is_some();
    let is_non_access_type = |name: &str| {
        let name = name.to_ascii_lowercase();
        NON_ACCESS_TYPES.contains(&name.trim_end_matches("token").trim_end_matches(['_', '-']))
    };
    let has_claim = |name: &str| claims.contains_key(name);
    // Some issuers copy `nonce` into access tokens, but those also have a type or scopes.
    let has_only_nonce =
        has_claim("nonce") && !(has_type || has_claim("scope") || has_claim("scp"));
    !(types.any(is_non_access_type)
        || NON_ACCESS_CLAIMS.into_iter().any(has_claim)
        || has_only_nonce)
}

/// Iterates over a claim that is a string or an array of strings.
fn iter_strings(value: &Value) -> impl Iterator<Item = &str> {
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    values.iter().filter_map(Value::as_str)
}
