//! The stored grant for one server, and its renewal under the lock that processes share.

use std::io;
use std::time::Duration;

use aws_lc_rs::digest;
use reqwest::Url;

use super::challenge::{Challenge, Scopes};
use super::discovery::{Discovery, discover_authorization_server};
use super::error::{Error, sanitize_text};
use super::record::{Grant, Record, Registration};
use super::settings::OAuth;
use super::store::StoreLock;
use super::token::{TokenClient, TokenRequest};
use crate::http_client::parse_endpoint_url;

/// The timeout for the lock of a record, whose holder sends a few requests.
pub(super) const RECORD_LOCK_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_PENDING_SCOPES: usize = 100;

/// Why a new access token is needed.
#[derive(Clone, Default)]
pub(super) struct TokenDemand {
    /// The grant whose access token expired or was rejected.
    pub stale_grant: Option<Grant>,
    pub challenge: Challenge,
}

impl TokenDemand {
    /// Whether a retry with the access token of `grant` could succeed.
    pub(super) fn is_satisfied_by(&self, grant: &Grant) -> bool {
        !self.stale_grant.as_ref().is_some_and(|stale_grant| stale_grant.has_same_token(grant))
            && !grant.is_renewal_due()
            && !self.needs_more_scopes(grant)
    }

    pub(super) fn needs_more_scopes(&self, grant: &Grant) -> bool {
        self.challenge.is_step_up && !self.challenge.scopes.is_subset(&grant.scopes)
    }
}

/// The outcome of an attempt to obtain a token.
pub(super) enum Renewal {
    /// Another request or process had already stored this grant.
    Found(Grant),
    /// The authorization server has just issued this grant.
    Issued(Grant),
    LoginRequired,
    /// The missing scopes were already requested, so another token would lack them too.
    ScopesDenied,
}

/// One client's authorization at one MCP server.
pub(super) struct Account {
    pub settings: OAuth,
    pub server_url: Url,
    /// The key of the record, and of its lock.
    pub key: String,
}

impl Account {
    pub(super) fn new(settings: OAuth, url: &str) -> Result<Self, Error> {
        let mut server_url = parse_endpoint_url(url).map_err(Error::Configuration)?;
        server_url.set_fragment(None);
        // These fail only for URLs that have no host.
        let _ = server_url.set_username("");
        let _ = server_url.set_password(None);
        let grant_type = if settings.uses_client_credentials {
            "client_credentials"
        } else {
            "authorization_code"
        };
        let client_id = settings.client_id.as_deref().unwrap_or_default();
        let identity = format!("{server_url}\n{grant_type}\n{client_id}");
        let digest = digest::digest(&digest::SHA256, identity.as_bytes());
        let key = digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Self { settings, server_url, key })
    }

    pub(super) fn convert_store_error(&self, action: &str, error: io::Error) -> Error {
        let location = self.settings.store.describe_location(&self.key);
        Error::Store(format!("cannot {action} {location}: {error}"))
    }

    pub(super) async fn acquire_lock(
        &self,
        key: &str,
        timeout: Duration,
    ) -> Result<StoreLock, Error> {
        let outcome = tokio::time::timeout(timeout, self.settings.store.lock(key)).await;
        let outcome = outcome.unwrap_or_else(|_| {
            Err(io::Error::other(format!("another client has held the lock for {timeout:?}")))
        });
        outcome.map_err(|error| self.convert_store_error("lock", error))
    }

    pub(super) async fn load_bytes(&self) -> Result<Option<Vec<u8>>, Error> {
        let outcome = self.settings.store.load(&self.key).await;
        outcome.map_err(|error| self.convert_store_error("read", error))
    }

    pub(super) async fn load_record(&self) -> Result<Record, Error> {
        let Some(bytes) = self.load_bytes().await? else { return Ok(Record::default()) };
        Record::parse(&bytes).map_err(|problem| {
            let location = self.settings.store.describe_location(&self.key);
            Error::UnreadableRecord(format!("{location} {problem}"))
        })
    }

    async fn save_record(&self, record: &Record) -> Result<(), Error> {
        let save = async {
            let bytes = serde_json::to_vec_pretty(record)?;
            self.settings.store.save(&self.key, &bytes).await
        };
        save.await.map_err(|error| self.convert_store_error("write", error))
    }

    pub(super) async fn update_record(
        &self,
        update: impl FnOnce(&mut Record),
    ) -> Result<(), Error> {
        let _lock = self.acquire_lock(&self.key, RECORD_LOCK_TIMEOUT).await?;
        let mut record = self.load_record().await?;
        update(&mut record);
        self.save_record(&record).await
    }

    /// Returns the grant in `record`, unless the settings exclude its issuer.
    pub(super) fn get_grant<'a>(&self, record: &'a Record) -> Option<&'a Grant> {
        let required_issuer = self.settings.issuer.as_ref();
        record
            .grant
            .as_ref()
            .filter(|grant| required_issuer.is_none_or(|issuer| *issuer == grant.issuer))
    }

    /// Discovers the authorization server, and fails if the client's credentials are for another.
    pub(super) async fn discover_server(
        &self,
        challenge: &Challenge,
        grant: Option<&Grant>,
    ) -> Result<Discovery, Error> {
        let stored_url = grant.and_then(|grant| grant.resource_metadata_url.as_deref());
        let metadata_url = challenge.resource_metadata_url.as_deref().or(stored_url);
        let settings = &self.settings;
        let known_issuer = settings.issuer.as_deref().or(grant.map(|grant| grant.issuer.as_str()));
        let discovery =
            discover_authorization_server(&self.server_url, metadata_url, known_issuer).await?;
        let is_bound = settings.issuer.is_some() || settings.client_id.is_some();
        match known_issuer {
            Some(issuer) if is_bound && issuer != discovery.metadata.issuer => {
                Err(Error::Configuration(format!(
                    "the client is bound to the authorization server `{}`, but the server names \
                     `{}`; if you trust it, set `issuer` to it and use a client that is registered \
                     there",
                    sanitize_text(issuer),
                    sanitize_text(&discovery.metadata.issuer)
                )))
            }
            _ => Ok(discovery),
        }
    }

    /// Selects the scopes to request: those of `challenge`, and those that were requested before.
    pub(super) fn select_scopes(
        &self,
        challenge: &Challenge,
        discovery: &Discovery,
        grant: Option<&Grant>,
    ) -> Scopes {
        let mut scopes = challenge.scopes.clone();
        match &self.settings.scopes {
            Some(configured_scopes) => scopes.extend(configured_scopes.iter().cloned()),
            None if scopes.is_empty() => scopes.clone_from(&discovery.default_scopes),
            None => {}
        }
        if let Some(grant) = grant.filter(|grant| discovery.is_source_of(grant)) {
            scopes.extend(grant.scopes.iter().cloned());
        }
        scopes
    }

    /// Obtains a token without the user. The future must be run to completion, so that a rotated
    /// refresh token is stored.
    pub(super) async fn renew_token(&self, demand: &TokenDemand) -> Result<Renewal, Error> {
        let _lock = self.acquire_lock(&self.key, RECORD_LOCK_TIMEOUT).await?;
        let mut record = self.load_record().await?;
        let grant = self.get_grant(&record).cloned();
        let challenge = &demand.challenge;
        if let Some(grant) = &grant {
            if demand.is_satisfied_by(grant) {
                return Ok(Renewal::Found(grant.clone()));
            }
            if challenge.is_step_up && !demand.needs_more_scopes(grant) && !grant.is_renewal_due() {
                return Ok(Renewal::ScopesDenied);
            }
        }
        if self.settings.uses_client_credentials {
            let grant = self.request_client_grant(challenge, grant.as_ref()).await?;
            record.grant = Some(grant.clone());
            self.save_record(&record).await?;
            return Ok(Renewal::Issued(grant));
        }
        if let Some(grant) = grant.filter(|grant| !demand.needs_more_scopes(grant)) {
            return self.refresh_grant(record, grant, challenge).await;
        }
        if !challenge.scopes.is_subset(&record.pending_scopes) {
            let scopes = challenge.scopes.iter().chain(&record.pending_scopes);
            record.pending_scopes = scopes.take(MAX_PENDING_SCOPES).cloned().collect();
            self.save_record(&record).await?;
        }
        Ok(Renewal::LoginRequired)
    }

    async fn request_client_grant(
        &self,
        challenge: &Challenge,
        previous_grant: Option<&Grant>,
    ) -> Result<Grant, Error> {
        let discovery = self.discover_server(challenge, previous_grant).await?;
        let scopes = self.select_scopes(challenge, &discovery, previous_grant);
        let client_id = self.settings.client_id.as_deref().unwrap_or_default();
        let registration = Registration::from_client_id(client_id);
        let client = TokenClient::new(&self.settings, &discovery, &registration)?;
        Ok(client.request_grant(TokenRequest::ClientCredentials, scopes).await?)
    }

    /// Refreshes `grant`, which is that of `record`. The caller holds the lock.
    async fn refresh_grant(
        &self,
        mut record: Record,
        grant: Grant,
        challenge: &Challenge,
    ) -> Result<Renewal, Error> {
        let Some(refresh_token) = &grant.refresh_token else { return Ok(Renewal::LoginRequired) };
        let discovery = self.discover_server(challenge, Some(&grant)).await?;
        if !discovery.is_source_of(&grant) {
            return Ok(Renewal::LoginRequired);
        }
        let client = TokenClient::new(&self.settings, &discovery, &grant.client)?;
        let mut save_grant = async |grant: Grant| {
            record.grant = Some(grant);
            self.save_record(&record).await
        };
        // A server treats the reuse of a rotated token as theft. So the token leaves the store
        // before it is sent, and no process can send it again if this one is killed.
        let spent_grant = Grant { refresh_token: None, ..grant.clone() };
        if !grant.is_refresh_token_reusable {
            save_grant(spent_grant.clone()).await?;
        }
        let request = TokenRequest::Refresh(refresh_token);
        let failure = match client.request_grant(request, grant.scopes.clone()).await {
            Ok(mut new_grant) => {
                let new_token =
                    new_grant.refresh_token.get_or_insert_with(|| refresh_token.clone());
                new_grant.is_refresh_token_reusable = new_token == refresh_token;
                save_grant(new_grant.clone()).await?;
                return Ok(Renewal::Issued(new_grant));
            }
            Err(failure) => failure,
        };
        if self.is_grant_revoked(&failure.error) {
            tracing::info!("cannot refresh the access token: {}", failure.error);
            save_grant(spent_grant).await?;
            return Ok(Renewal::LoginRequired);
        }
        if !failure.may_have_succeeded {
            save_grant(grant.clone()).await?;
        }
        Err(failure.error)
    }

    /// Whether the `error` of a refresh is permanent, and a login resolves it.
    fn is_grant_revoked(&self, error: &Error) -> bool {
        let Error::Rejected { code, .. } = error else { return false };
        match code.as_str() {
            "server_error" | "temporarily_unavailable" | "slow_down" => false,
            // A dynamic registration has expired. For a pre-registered client the secret is wrong.
            "invalid_client" => self.settings.client_id.is_none(),
            _ => true,
        }
    }
}

impl Discovery {
    /// Whether `grant` is from this authorization server and for this resource.
    pub(super) fn is_source_of(&self, grant: &Grant) -> bool {
        grant.issuer == self.metadata.issuer && grant.resource == self.resource
    }
}
