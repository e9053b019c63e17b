//! The errors of authorization.

use std::time::Duration;

/// Why no access token could be obtained. No variant contains a token or a secret.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server requires a login, and this client was not configured to start one. Call
    /// [`OAuth::login`](super::OAuth::login).
    #[error("the server requires a login{}", format_scopes_suffix(.scopes))]
    #[non_exhaustive]
    LoginRequired {
        /// The scopes that the server's challenge names.
        scopes: Vec<String>,
    },
    /// A recent login did not produce a usable token, so no other was started.
    /// [`OAuth::login`](super::OAuth::login) is not throttled.
    #[error(
        "the server requires a login, but the last one did not produce a usable token; log in \
         explicitly, or retry in {} seconds",
        .retry_after.as_secs() + 1
    )]
    #[non_exhaustive]
    LoginThrottled {
        /// The delay after which a request may start a login again.
        retry_after: Duration,
    },
    /// The user did not complete the login within this `login_timeout`.
    #[error("the login was not completed within {0:?}; log in again")]
    LoginTimeout(Duration),
    /// The login could not be started, or was interrupted.
    #[error("the login failed: {0}")]
    Login(String),
    /// The authorization server returned an OAuth error.
    #[error("the authorization server rejected the {request} request with `{code}`{}", format_description_suffix(.description))]
    #[non_exhaustive]
    Rejected {
        /// The kind of request: `authorization`, `registration` or `token`.
        request: &'static str,
        /// The `error` parameter, such as `access_denied`.
        code: String,
        /// The `error_description` parameter, which may be empty.
        description: String,
    },
    /// A request failed or timed out. A retry may succeed.
    #[error("{0}; retry later")]
    Unavailable(String),
    /// A server's metadata or response is invalid, unsafe to use, or lacks a required feature.
    #[error("{0}")]
    InvalidResponse(String),
    /// A setting of [`OAuth`](super::OAuth) is invalid or missing.
    #[error("invalid OAuth configuration: {0}")]
    Configuration(String),
    /// The token store could not be read, written or locked.
    #[error("{0}")]
    Store(String),
    /// The stored record is damaged, or has a newer format. It is left unchanged.
    #[error("{0}")]
    UnreadableRecord(String),
}

impl Error {
    pub(super) fn from_rejection(request: &'static str, code: &str, description: &str) -> Self {
        let code = sanitize_text(code);
        Self::Rejected { request, code, description: sanitize_text(description) }
    }
}

/// Truncates a server's `text` and removes its control characters, for quoting in an error.
pub(super) fn sanitize_text(text: &str) -> String {
    text.chars().filter(|character| !character.is_control()).take(300).collect()
}

fn format_scopes_suffix(scopes: &[String]) -> String {
    if scopes.is_empty() {
        return String::new();
    }
    format!(" with the scope `{}`", sanitize_text(&scopes.join(" ")))
}

fn format_description_suffix(description: &str) -> String {
    if description.is_empty() { String::new() } else { format!(": {description}") }
}
