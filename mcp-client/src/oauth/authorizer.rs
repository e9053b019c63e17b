//! The access token of one connection, which its concurrent requests share and renew together.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use mcp_fn_core::util::{Latch, lock, race};
use reqwest::header::HeaderValue;
use tokio::sync::OwnedMutexGuard;

use super::account::{Account, Renewal, TokenDemand};
use super::challenge::Challenge;
use super::error::Error;
use super::fetch::is_secure;
use super::login::LoginTrigger;
use super::record::Grant;
use super::settings::OAuth;

pub(crate) struct AccessToken {
    /// The value of the `Authorization` header.
    pub header: HeaderValue,
    grant: Grant,
    /// When this connection received the token from the authorization server, if it did.
    received_at: Option<Instant>,
    /// Whether an early renewal has failed, so that only a challenge triggers another.
    is_final: bool,
}

impl AccessToken {
    pub(crate) fn needs_renewal(&self) -> bool {
        !self.is_final && self.grant.is_renewal_due()
    }

    pub(crate) fn get_secret(&self) -> &str {
        &self.grant.access_token
    }
}

/// The end time and the error of the last run of an operation, if it failed.
type LastFailure = Option<(Instant, Error)>;

/// Runs one operation at a time. The callers that waited for a run share its failure.
#[derive(Default)]
struct SingleFlight(Arc<tokio::sync::Mutex<LastFailure>>);

impl SingleFlight {
    /// Runs `operation` in a task, which completes even if the returned future is dropped.
    async fn run_operation<T: Send + 'static>(
        &self,
        operation: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let started_at = Instant::now();
        let mut last_failure = self.wait_until_idle().await;
        if let Some((_, error)) =
            last_failure.as_ref().filter(|(ended_at, _)| *ended_at > started_at)
        {
            return Err(error.clone());
        }
        let task = tokio::spawn(async move {
            let outcome = operation.await;
            *last_failure = outcome.as_ref().err().map(|error| (Instant::now(), error.clone()));
            outcome
        });
        task.await.unwrap_or_else(|_| {
            Err(Error::Login("the `on_login` handler or the token store panicked".into()))
        })
    }

    async fn wait_until_idle(&self) -> OwnedMutexGuard<LastFailure> {
        Arc::clone(&self.0).lock_owned().await
    }
}

pub(crate) struct Authorizer {
    account: Account,
    /// Once it is set, it is only replaced.
    token: Mutex<Option<Arc<AccessToken>>>,
    renewal: SingleFlight,
    login: SingleFlight,
    closed: Latch,
}

impl Authorizer {
    /// Creates the authorizer for the MCP server at `url`, with its stored token.
    pub(crate) async fn load(settings: OAuth, url: &str) -> Result<Arc<Self>, Error> {
        settings.validate_settings()?;
        let authorizer = Arc::new(Self {
            account: Account::new(settings, url)?,
            token: Mutex::default(),
            renewal: SingleFlight::default(),
            login: SingleFlight::default(),
            closed: Latch::default(),
        });
        let account = &authorizer.account;
        match account.load_record().await {
            Ok(record) => {
                if let Some(grant) =
                    account.get_grant(&record).filter(|_| is_secure(&account.server_url))
                {
                    authorizer.cache_token(grant.clone(), None)?;
                }
            }
            // The server may need no token. If it does, its challenge reports this error.
            Err(Error::Store(message)) => tracing::warn!("{message}"),
            Err(error) => return Err(error),
        }
        Ok(authorizer)
    }

    pub(crate) fn get_token(&self) -> Option<Arc<AccessToken>> {
        lock(&self.token).clone()
    }

    fn cache_token(&self, grant: Grant, received_at: Option<Instant>) -> Result<(), Error> {
        let header = HeaderValue::try_from(format!("Bearer {}", grant.access_token));
        let mut header = header.map_err(|_| {
            let location = self.account.settings.store.describe_location(&self.account.key);
            Error::UnreadableRecord(format!("{location} has an invalid `access_token`; log out"))
        })?;
        header.set_sensitive(true);
        let token = AccessToken { header, grant, received_at, is_final: false };
        *lock(&self.token) = Some(Arc::new(token));
        Ok(())
    }

    /// Caches the token of `renewal`, if it has one.
    fn apply_renewal(&self, renewal: Renewal) -> Result<Renewal, Error> {
        match &renewal {
            Renewal::Found(grant) => self.cache_token(grant.clone(), None)?,
            Renewal::Issued(grant) => self.cache_token(grant.clone(), Some(Instant::now()))?,
            Renewal::LoginRequired | Renewal::ScopesDenied => {}
        }
        Ok(renewal)
    }

    /// Returns the cached grant, if a concurrent request has obtained one that satisfies `demand`.
    fn find_cached_grant(&self, demand: &TokenDemand) -> Option<Renewal> {
        let token = self.get_token().filter(|token| demand.is_satisfied_by(&token.grant))?;
        Some(Renewal::Found(token.grant.clone()))
    }

    async fn renew_token(self: &Arc<Self>, demand: TokenDemand) -> Result<Renewal, Error> {
        let authorizer = Arc::clone(self);
        let operation = async move {
            match authorizer.find_cached_grant(&demand) {
                Some(renewal) => Ok(renewal),
                None => authorizer.apply_renewal(authorizer.account.renew_token(&demand).await?),
            }
        };
        self.renewal.run_operation(operation).await
    }

    async fn log_in(self: &Arc<Self>, demand: TokenDemand) -> Result<Renewal, Error> {
        let authorizer = Arc::clone(self);
        let operation = async move {
            if let Some(renewal) = authorizer.find_cached_grant(&demand) {
                return Ok(renewal);
            }
            let cancellation = async {
                authorizer.closed.wait().await;
                Err(Error::Login("the client is closed".into()))
            };
            let login = authorizer.account.log_in(&demand, LoginTrigger::Request);
            authorizer.apply_renewal(race(cancellation, login).await?)
        };
        self.login.run_operation(operation).await
    }

    /// Renews `token`, which expires soon or has expired. If that takes a login, it remains in use,
    /// so that the server responds with a challenge and does not serve an anonymous caller.
    pub(crate) async fn renew_expiring_token(
        self: &Arc<Self>,
        token: &Arc<AccessToken>,
    ) -> Result<(), Error> {
        let grant = token.grant.clone();
        let demand = TokenDemand { stale_grant: Some(grant.clone()), ..TokenDemand::default() };
        match self.renew_token(demand).await {
            Ok(Renewal::Found(_) | Renewal::Issued(_)) => return Ok(()),
            Err(error) if grant.is_expired() => return Err(error),
            Err(error) => tracing::debug!("cannot renew the access token: {error}"),
            Ok(Renewal::LoginRequired | Renewal::ScopesDenied) => {}
        }
        if let Some(cached) = lock(&self.token).as_mut().filter(|cached| Arc::ptr_eq(cached, token))
        {
            let header = token.header.clone();
            *cached = Arc::new(AccessToken { header, grant, is_final: true, ..**token });
        }
        Ok(())
    }

    /// Replaces the token that the server rejected with `challenge`, in a request that began at
    /// `started_at`. Returns `false` if a retry would be rejected too.
    pub(crate) async fn resolve_challenge(
        self: &Arc<Self>,
        challenge: Challenge,
        rejected_token: Option<&AccessToken>,
        started_at: Instant,
        may_log_in: bool,
    ) -> Result<bool, Error> {
        let received_at = rejected_token.and_then(|token| token.received_at);
        if !challenge.is_step_up && received_at.is_some_and(|received_at| received_at > started_at)
        {
            return Ok(false);
        }
        let stale_grant = rejected_token.map(|token| token.grant.clone());
        let demand = TokenDemand { stale_grant, challenge };
        let renewal = match self.renew_token(demand.clone()).await? {
            Renewal::LoginRequired
                if may_log_in && self.account.settings.login_handler.is_some() =>
            {
                self.log_in(demand).await?
            }
            Renewal::LoginRequired => {
                return Err(Error::LoginRequired {
                    scopes: Vec::from_iter(demand.challenge.scopes),
                });
            }
            renewal => renewal,
        };
        Ok(matches!(renewal, Renewal::Found(_) | Renewal::Issued(_)))
    }

    /// Cancels a login, and waits until a refresh in progress has stored its tokens.
    pub(crate) async fn close(&self) {
        self.closed.set();
        self.renewal.wait_until_idle().await;
    }
}
