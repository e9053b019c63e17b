//! What is stored for one server. `docs/client-oauth.md` documents the format, which later versions
//! must still read.
//!
//! A type that contains a secret does not implement `Debug`.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::challenge::Scopes;

const FORMAT_VERSION: u64 = 1;
/// The maximum time before its expiry at which an access token is renewed.
const MAX_RENEWAL_MARGIN_MS: u64 = 30_000;
const MIN_LOGIN_DELAY: Duration = Duration::from_secs(60);
const MAX_LOGIN_DELAY: Duration = Duration::from_secs(24 * 3600);
/// How long after its delay has ended a login still counts as a repetition of the previous one.
const REPETITION_WINDOW: Duration = Duration::from_secs(3600);

pub(super) fn get_unix_time_ms() -> u64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    u64::try_from(elapsed.as_millis()).unwrap_or(u64::MAX)
}

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    version: u64,
    pub grant: Option<Grant>,
    /// The scopes that a request lacked, which the next login requests.
    #[serde(default)]
    pub pending_scopes: Scopes,
    #[serde(default)]
    pub login: LoginHistory,
}

impl Default for Record {
    fn default() -> Self {
        Self {
            version: FORMAT_VERSION,
            grant: None,
            pending_scopes: Scopes::new(),
            login: LoginHistory::default(),
        }
    }
}

impl Record {
    /// Parses a record. The error is a predicate for the record's name, and quotes none of `bytes`.
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        let format_error = |error: serde_json::Error| {
            let position = format!("line {}, column {}", error.line(), error.column());
            format!("is damaged at {position}; log out to remove it, and log in again")
        };
        let Header { version } = serde_json::from_slice(bytes).map_err(format_error)?;
        if version != FORMAT_VERSION {
            return Err(format!(
                "has format version {version}, and this program reads version {FORMAT_VERSION}; \
                 upgrade the program, or log out to remove it"
            ));
        }
        serde_json::from_slice(bytes).map_err(format_error)
    }
}

/// The tokens for one resource, and the issuer and client that they are bound to.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    pub issuer: String,
    pub resource: String,
    pub resource_metadata_url: Option<String>,
    pub client: Registration,
    /// The scopes that were requested. The server may have granted fewer.
    pub scopes: Scopes,
    pub access_token: String,
    pub issued_at_ms: u64,
    pub expires_at_ms: Option<u64>,
    pub refresh_token: Option<String>,
    /// Whether the last refresh showed that the server does not rotate refresh tokens.
    #[serde(default)]
    pub is_refresh_token_reusable: bool,
}

impl Grant {
    pub(super) fn is_expired(&self) -> bool {
        self.expires_at_ms.is_some_and(|expires_at| get_unix_time_ms() >= expires_at)
    }

    /// Whether the access token has expired, or will soon.
    pub(super) fn is_renewal_due(&self) -> bool {
        self.expires_at_ms.is_some_and(|expires_at| {
            let lifetime = expires_at.saturating_sub(self.issued_at_ms);
            get_unix_time_ms() >= expires_at - (lifetime / 10).min(MAX_RENEWAL_MARGIN_MS)
        })
    }

    /// Whether both have the access token of the same token response.
    pub(super) fn has_same_token(&self, other: &Self) -> bool {
        self.issued_at_ms == other.issued_at_ms && self.access_token == other.access_token
    }
}

/// A client's identity at one authorization server.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Registration {
    pub client_id: String,
    /// Set only by dynamic registration. A configured secret is never stored.
    pub client_secret: Option<String>,
    pub token_endpoint_auth_method: Option<String>,
}

/// The state of the backoff between logins, which all processes share.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct LoginHistory {
    /// When the last login started or ended.
    pub updated_at_ms: u64,
    /// The number of consecutive logins that have started and not succeeded.
    pub failure_count: u32,
    /// The number of consecutive logins that replaced a token that the server rejected early.
    pub repetition_count: u32,
}

impl LoginHistory {
    fn get_elapsed_time(&self) -> Duration {
        // The system clock may have been set back.
        Duration::from_millis(get_unix_time_ms().abs_diff(self.updated_at_ms))
    }

    fn get_delay(&self, is_repetition: bool) -> Duration {
        let repetition_count = if is_repetition { self.repetition_count } else { 0 };
        match self.failure_count.saturating_add(repetition_count) {
            0 => Duration::ZERO,
            count => (MIN_LOGIN_DELAY * 4_u32.saturating_pow(count - 1)).min(MAX_LOGIN_DELAY),
        }
    }

    /// Returns the time until a request may start a login, or `None` if it may now.
    pub(super) fn get_remaining_delay(&self, is_repetition: bool) -> Option<Duration> {
        let remaining = self.get_delay(is_repetition).saturating_sub(self.get_elapsed_time());
        Some(remaining).filter(|remaining| !remaining.is_zero())
    }

    /// Records the start of a login, as a failure: its process may be killed before it ends.
    pub(super) fn record_start(&mut self, is_repetition: bool) {
        let is_recent = self.get_elapsed_time() < self.get_delay(true) + REPETITION_WINDOW;
        self.repetition_count =
            if is_repetition && is_recent { self.repetition_count.saturating_add(1) } else { 0 };
        self.failure_count = self.failure_count.saturating_add(1);
        self.updated_at_ms = get_unix_time_ms();
    }

    pub(super) fn record_end(&mut self, has_succeeded: bool) {
        if has_succeeded {
            self.failure_count = 0;
        }
        self.updated_at_ms = get_unix_time_ms();
    }
}
