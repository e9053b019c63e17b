//! The authorization code flow, and the commands `login` and `logout`.

use std::future::pending;
use std::time::Duration;

use mcp_fn_core::util::race;
use oauth2::basic::BasicClient;
use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, Scope};
use reqwest::Url;
use reqwest::header::{ACCEPT, HeaderValue};
use serde_json::json;

use super::account::{Account, RECORD_LOCK_TIMEOUT, Renewal, TokenDemand};
use super::callback::{CallbackListener, ExpectedResponse};
use super::challenge::{Challenge, Scopes};
use super::discovery::{Discovery, check_server_url, is_listed};
use super::error::{Error, sanitize_text};
use super::fetch::{build_json_request, format_url, parse_supplied_url, send_request};
use super::record::{Grant, LoginHistory, Record, Registration};
use super::registration::obtain_registration;
use super::settings::OAuth;
use super::token::{TokenClient, TokenRequest};

const OFFLINE_ACCESS: &str = "offline_access";
/// How long a login waits for a concurrent one before it logs the reason.
const LOCK_WARNING_DELAY: Duration = Duration::from_secs(1);

impl OAuth {
    /// Logs in to the MCP server at `url`, and stores the tokens.
    ///
    /// It calls the [`on_login`](Self::on_login) handler, or else opens the browser. If another
    /// login to `url` is in progress, in any process, it shares the outcome of that one. With
    /// [`client_credentials`](Self::client_credentials) it requests a token.
    pub async fn login(&self, url: &str) -> Result<(), Error> {
        self.validate_settings()?;
        let has_handler = self.login_handler.is_some();
        let settings = if has_handler { self.clone() } else { self.clone().login_in_browser() };
        let account = Account::new(settings, url)?;
        check_server_url(&account.server_url)?;
        let record = account.load_record().await?;
        let challenge = account.request_challenge().await?;
        let demand = TokenDemand { stale_grant: record.grant, challenge };
        if self.uses_client_credentials {
            return account.renew_token(&demand).await.map(drop);
        }
        account.log_in(&demand, LoginTrigger::Command(record.login)).await.map(drop)
    }

    /// Removes what is stored for the MCP server at `url`, even if it is damaged. Returns whether
    /// there were tokens.
    ///
    /// The tokens are not revoked, so a connected client keeps its access token until it expires.
    pub async fn logout(&self, url: &str) -> Result<bool, Error> {
        let account = Account::new(self.clone(), url)?;
        if account.load_bytes().await?.is_none() {
            return Ok(false);
        }
        let _lock = account.acquire_lock(&account.key, RECORD_LOCK_TIMEOUT).await?;
        let had_tokens = !matches!(account.load_record().await, Ok(Record { grant: None, .. }));
        let outcome = self.store.remove(&account.key).await;
        outcome.map_err(|error| account.convert_store_error("remove", error))?;
        Ok(had_tokens)
    }
}

#[derive(Clone, Copy)]
pub(super) enum LoginTrigger {
    /// A request that the server rejected.
    Request,
    /// A call of [`OAuth::login`], and the history at that time.
    Command(LoginHistory),
}

/// A login that is ready to be shown to the user.
struct PreparedLogin {
    discovery: Discovery,
    authorization_endpoint: Url,
    registration: Registration,
    listener: CallbackListener,
    scopes: Scopes,
}

impl Account {
    /// Sends a read-only request without a token, and returns the server's challenge.
    async fn request_challenge(&self) -> Result<Challenge, Error> {
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" });
        let mut request = build_json_request(self.server_url.clone(), &body);
        let accept = HeaderValue::from_static("application/json, text/event-stream");
        request.headers_mut().insert(ACCEPT, accept);
        if let Some(challenge) = Challenge::from_response(&send_request(request).await?) {
            return Ok(challenge);
        }
        // The server may require a token only for some requests.
        let challenge = Challenge::default();
        let discovery = self.discover_server(&challenge, None).await?;
        if discovery.has_metadata {
            return Ok(challenge);
        }
        Err(Error::Login(format!(
            "{} neither requests a bearer token nor publishes OAuth metadata",
            format_url(&self.server_url)
        )))
    }

    /// Runs a login, unless a concurrent one satisfies `demand`.
    ///
    /// The login lock is separate from the record's, so that a refresh does not wait for the user.
    pub(super) async fn log_in(
        &self,
        demand: &TokenDemand,
        trigger: LoginTrigger,
    ) -> Result<Renewal, Error> {
        let lock_timeout = self.settings.login_timeout.saturating_add(RECORD_LOCK_TIMEOUT);
        let report_waiting = async {
            tokio::time::sleep(LOCK_WARNING_DELAY).await;
            tracing::warn!("waiting for another login to {}", format_url(&self.server_url));
            pending().await
        };
        let lock_key = format!("{}-login", self.key);
        let _lock = race(self.acquire_lock(&lock_key, lock_timeout), report_waiting).await?;
        let record = self.load_record().await?;
        let grant = self.get_grant(&record);
        let may_share_grant = match trigger {
            LoginTrigger::Request => true,
            LoginTrigger::Command(history) if history == record.login => false,
            LoginTrigger::Command(_) if record.login.failure_count == 0 => true,
            LoginTrigger::Command(_) => {
                return Err(Error::Login(
                    "a concurrent login did not succeed; log in again".into(),
                ));
            }
        };
        if let Some(grant) = grant.filter(|grant| may_share_grant && demand.is_satisfied_by(grant))
        {
            return Ok(Renewal::Found(grant.clone()));
        }

        let discovery = self.discover_server(&demand.challenge, grant).await?;
        let is_automatic = matches!(trigger, LoginTrigger::Request);
        let is_repetition = is_automatic
            && grant.is_some_and(|grant| {
                discovery.is_source_of(grant)
                    && !grant.is_renewal_due()
                    && !demand.needs_more_scopes(grant)
            });
        if is_automatic && let Some(retry_after) = record.login.get_remaining_delay(is_repetition) {
            return Err(Error::LoginThrottled { retry_after });
        }
        let mut scopes = self.select_scopes(&demand.challenge, &discovery, grant);
        scopes.extend(record.pending_scopes.iter().cloned());
        // The pending scopes are requested once, so an invalid one cannot fail every later login.
        self.update_record(|record| record.pending_scopes.clear()).await?;
        let login = self.prepare_login(discovery, scopes).await?;

        self.update_record(|record| record.login.record_start(is_repetition)).await?;
        let outcome = self.run_login(login).await;
        self.update_record(|record| {
            record.login.record_end(outcome.is_ok());
            if let Ok(grant) = &outcome {
                record.grant = Some(grant.clone());
                record.pending_scopes.retain(|scope| !grant.scopes.contains(scope));
            }
        })
        .await?;
        outcome.map(Renewal::Issued)
    }

    async fn prepare_login(
        &self,
        discovery: Discovery,
        mut scopes: Scopes,
    ) -> Result<PreparedLogin, Error> {
        let Self { settings, server_url, .. } = self;
        let metadata = &discovery.metadata;
        if !is_listed(&metadata.code_challenge_methods_supported, "S256") {
            return Err(Error::InvalidResponse(format!(
                "the authorization server {} does not list `S256` in \
                 `code_challenge_methods_supported`, and a login requires PKCE",
                sanitize_text(&metadata.issuer)
            )));
        }
        let endpoint = metadata.authorization_endpoint.as_deref().unwrap_or_default();
        let authorization_endpoint =
            parse_supplied_url(endpoint, "authorization_endpoint", server_url)?;
        // As the only scope, it would replace the server's default scopes.
        if !scopes.is_empty() && is_listed(&metadata.scopes_supported, OFFLINE_ACCESS) {
            scopes.insert(OFFLINE_ACCESS.into());
        }
        let listener = CallbackListener::bind(&settings.redirect_uri).await?;
        let registration =
            obtain_registration(settings, server_url, metadata, &listener.redirect_uri, &scopes)
                .await?;
        Ok(PreparedLogin { discovery, authorization_endpoint, registration, listener, scopes })
    }

    async fn run_login(&self, login: PreparedLogin) -> Result<Grant, Error> {
        let PreparedLogin { discovery, authorization_endpoint, registration, listener, scopes } =
            login;
        let redirect_uri = listener.redirect_uri.clone();
        let (pkce_challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let client = BasicClient::new(ClientId::new(registration.client_id.clone()))
            .set_auth_uri(AuthUrl::from_url(authorization_endpoint));
        let (mut url, state) = client
            .authorize_url(CsrfToken::new_random)
            .set_pkce_challenge(pkce_challenge)
            .add_scopes(scopes.iter().cloned().map(Scope::new))
            .add_extra_param("redirect_uri", &redirect_uri)
            .add_extra_param("resource", &discovery.resource)
            .url();
        if scopes.contains(OFFLINE_ACCESS) {
            // Without it, an OpenID Connect provider ignores that scope.
            url.query_pairs_mut().append_pair("prompt", "consent");
        }

        let metadata = &discovery.metadata;
        let expected = ExpectedResponse {
            state,
            issuer: metadata.issuer.clone(),
            requires_issuer: metadata.authorization_response_iss_parameter_supported == Some(true),
        };
        let handler_failure = async {
            if let Some(handler) = &self.settings.login_handler
                && let Err(error) = handler(url.into()).await
            {
                return Err(Error::Login(format!("the `on_login` handler failed: {error}")));
            }
            pending().await
        };
        let timeout = self.settings.login_timeout;
        let code =
            tokio::time::timeout(timeout, race(listener.receive_code(expected), handler_failure))
                .await
                .map_err(|_| Error::LoginTimeout(timeout))??;

        let client = TokenClient::new(&self.settings, &discovery, &registration)?;
        let request = TokenRequest::Code { code, verifier, redirect_uri: &redirect_uri };
        Ok(client.request_grant(request, scopes).await?)
    }
}
