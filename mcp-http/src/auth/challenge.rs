//! Rejections and `WWW-Authenticate` challenges, as RFC 6750 defines them.

use std::collections::BTreeSet;

use http::header::WWW_AUTHENTICATE;
use http::{HeaderValue, StatusCode};
use mcp_fn_core::Server;

use super::Auth;
use crate::rejection::Rejection;

/// Proxies reject long headers.
const MAX_DESCRIPTION_CHARS: usize = 300;

/// Why a request is rejected before its body is read.
pub(super) enum AuthFailure {
    Missing,
    Malformed,
    Invalid(String),
    /// The token lacks a scope that every request needs. The challenge also lists these scopes.
    InsufficientScope(Vec<String>),
    Unavailable,
}

impl Auth {
    pub(super) fn create_rejection(&self, server: &Server, failure: &AuthFailure) -> Rejection {
        let (status, message, challenge) = match failure {
            AuthFailure::Missing => (
                StatusCode::UNAUTHORIZED,
                "This server needs the header `Authorization: Bearer TOKEN`.",
                Some(self.format_challenge("", self.get_initial_scopes(server), "")),
            ),
            AuthFailure::Malformed => (
                StatusCode::BAD_REQUEST,
                "Send one Authorization header, as `Bearer TOKEN`.",
                Some(self.format_challenge("invalid_request", BTreeSet::new(), "")),
            ),
            AuthFailure::Invalid(reason) => (
                StatusCode::UNAUTHORIZED,
                &**reason,
                Some(self.format_challenge(
                    "invalid_token",
                    self.get_initial_scopes(server),
                    reason,
                )),
            ),
            AuthFailure::InsufficientScope(scopes) => (
                StatusCode::FORBIDDEN,
                "The token lacks a scope that this server requires.",
                Some(self.format_step_up_challenge(scopes)),
            ),
            // A challenge would make the client discard a token that may be valid.
            AuthFailure::Unavailable => (
                StatusCode::SERVICE_UNAVAILABLE,
                "The token cannot be verified now. Retry later.",
                None,
            ),
        };
        let rejection = Rejection::new(status, message);
        match challenge {
            Some(challenge) => rejection.header(WWW_AUTHENTICATE, challenge),
            None => rejection,
        }
    }

    /// Lists every scope that the request needs, so that one more authorization request suffices.
    pub(super) fn format_step_up_challenge(&self, call_scopes: &[String]) -> HeaderValue {
        let scopes = call_scopes.iter().chain(&self.required_scopes).cloned().collect();
        self.format_challenge("insufficient_scope", scopes, "")
    }

    /// Parameters with an empty value are omitted.
    fn format_challenge(
        &self,
        error: &str,
        scopes: BTreeSet<String>,
        description: &str,
    ) -> HeaderValue {
        let parameters = [
            ("error", error.into()),
            ("scope", Vec::from_iter(scopes).join(" ")),
            match &self.resource {
                Some(resource) => ("resource_metadata", resource.metadata_url.to_string()),
                None => ("realm", "mcp".into()),
            },
            ("error_description", description.chars().take(MAX_DESCRIPTION_CHARS).collect()),
        ];
        let attributes = parameters.iter().filter(|(_, value)| !value.is_empty());
        let attributes: Vec<_> = attributes
            .map(|(name, value)| format!("{name}=\"{}\"", sanitize_value(value)))
            .collect();
        format!("Bearer {}", attributes.join(", "))
            .try_into()
            .expect("every part is printable ASCII")
    }
}

/// RFC 6750 has no escapes, so characters that could terminate the value or the header are
/// replaced.
fn sanitize_value(text: &str) -> String {
    text.replace(
        |character| !matches!(character, ' '..='~') || matches!(character, '"' | '\\'),
        "?",
    )
}
