//! The settings of an endpoint.

#[cfg(feature = "auth")]
mod auth_factory;
mod auth_settings;
mod authorization;

use std::fmt;
use std::sync::Arc;

pub use auth_settings::AuthSettings;

use crate::authorizer::Authorizer;
use crate::limits::HttpLimits;
use crate::store::SessionStore;

/// The settings of a Streamable HTTP endpoint.
///
/// Pass it to the builder's `state` for `run()` to use, or call [`bind`](Self::bind) or
/// [`service`](Self::service).
#[derive(Clone)]
#[must_use]
#[doc(alias = "StreamableHttp", alias = "HttpConfig")]
pub struct Http {
    pub(crate) path: String,
    pub(crate) allowed_hosts: Vec<String>,
    pub(crate) allowed_origins: Vec<String>,
    pub(crate) allows_unauthenticated: bool,
    pub(crate) authorizer: Option<Arc<dyn Authorizer>>,
    pub(crate) has_sessions: bool,
    pub(crate) store: Option<Arc<dyn SessionStore>>,
    pub(crate) limits: HttpLimits,
}

impl Http {
    /// The defaults: `/mcp`, loopback names only, sessions in memory.
    pub fn new() -> Self {
        Self {
            path: "/mcp".into(),
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            allows_unauthenticated: false,
            authorizer: None,
            has_sessions: true,
            store: None,
            limits: HttpLimits::default(),
        }
    }

    /// Sets the stand-alone server's path, such as `/team/mcp`.
    pub fn path(mut self, path: impl AsRef<str>) -> Self {
        self.path = format!("/{}", path.as_ref().trim_matches('/'));
        self
    }

    /// Accepts a `Host`: a name on any port, a `name:port`, or `*` for all.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.allowed_hosts.push(host.into());
        self
    }

    /// Accepts web pages from an origin such as `https://app.example.com`, or `*` for all.
    pub fn allow_origin(mut self, origin: impl AsRef<str>) -> Self {
        self.allowed_origins.push(origin.as_ref().trim_end_matches('/').into());
        self
    }

    /// Allows a non-loopback address or a public host name with no authorization. Any client that
    /// can connect can then call its tools. Configured authorization still applies.
    pub fn allow_unauthenticated(mut self) -> Self {
        self.allows_unauthenticated = true;
        self
    }

    /// Serves only the requests that `authorizer` accepts.
    pub fn authorizer(mut self, authorizer: impl Authorizer) -> Self {
        self.authorizer = Some(Arc::new(authorizer));
        self
    }

    /// Requires a bearer token that `auth` accepts, and allows the host of its public URL.
    #[cfg(feature = "auth")]
    pub fn auth(mut self, auth: crate::auth::Auth) -> Self {
        self.allowed_hosts.extend(auth.get_public_host().map(Into::into));
        self.authorizer(auth)
    }

    /// Whether authorization is configured.
    pub fn has_authorizer(&self) -> bool {
        self.authorizer.is_some()
    }

    /// Stores no state between requests, for serverless hosts. On the session-based revisions,
    /// input requests, subscriptions and log levels then fail with an explanatory error.
    pub fn without_sessions(mut self) -> Self {
        self.has_sessions = false;
        self
    }

    /// Stores sessions in `store`, which replicas can share.
    pub fn session_store(mut self, store: Arc<dyn SessionStore>) -> Self {
        self.store = Some(store);
        self
    }

    /// Changes the limits, as in `.limits(|limits| limits.sessions.count = 100)`. Durations are clamped
    /// to between 10 ms and a year.
    pub fn limits(mut self, configure: impl FnOnce(&mut HttpLimits)) -> Self {
        configure(&mut self.limits);
        self.limits.clamp_durations();
        self
    }
}

impl Default for Http {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Http");
        fields.field("path", &self.path).field("limits", &self.limits).finish_non_exhaustive()
    }
}
