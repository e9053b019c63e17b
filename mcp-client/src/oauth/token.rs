//! Requests to the token endpoint.

use std::time::Duration;

use mcp_fn_core::util::BoxFuture;
use oauth2::basic::{BasicErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType};
use oauth2::{
    AccessToken, AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, PkceCodeVerifier, RefreshToken,
    RequestTokenError, Scope, StandardRevocableToken, TokenUrl,
};
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::assertion::ASSERTION_TYPE;
use super::challenge::Scopes;
use super::discovery::{Discovery, is_listed};
use super::error::Error;
use super::fetch::{RequestFailure, fetch_response};
use super::record::{Grant, Registration, get_unix_time_ms};
use super::settings::OAuth;

type Client<HasTokenUrl> = oauth2::Client<
    BasicErrorResponse,
    TokenResponse,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicErrorResponse,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    HasTokenUrl,
>;

/// A token response. Unlike the `oauth2` crate's, it accepts the variations that servers send:
/// `expires_in` as a string or a fraction, `scope` as an array, and no `token_type`.
#[derive(Debug, Serialize, Deserialize)]
struct TokenResponse {
    access_token: AccessToken,
    token_type: Option<String>,
    #[serde(default)]
    expires_in: Value,
    refresh_token: Option<RefreshToken>,
}

impl oauth2::TokenResponse for TokenResponse {
    type TokenType = BasicTokenType;

    fn access_token(&self) -> &AccessToken {
        &self.access_token
    }

    fn token_type(&self) -> &BasicTokenType {
        &BasicTokenType::Bearer
    }

    fn expires_in(&self) -> Option<Duration> {
        let seconds = self.expires_in.as_f64().or_else(|| self.expires_in.as_str()?.parse().ok());
        // Some servers send 0 for a token that does not expire.
        Duration::try_from_secs_f64(seconds?).ok().filter(|lifetime| !lifetime.is_zero())
    }

    fn refresh_token(&self) -> Option<&RefreshToken> {
        self.refresh_token.as_ref().filter(|token| !token.secret().is_empty())
    }

    fn scopes(&self) -> Option<&Vec<Scope>> {
        None
    }
}

/// What is exchanged for an access token.
pub(super) enum TokenRequest<'a> {
    Code { code: AuthorizationCode, verifier: PkceCodeVerifier, redirect_uri: &'a str },
    Refresh(&'a str),
    ClientCredentials,
}

/// Sends the requests of the `oauth2` crate, and converts error responses.
struct TokenHttpClient {
    /// The secrets in the request, which must not appear in an error.
    secrets: Vec<String>,
}

impl<'a> AsyncHttpClient<'a> for TokenHttpClient {
    type Error = RequestFailure;
    type Future = BoxFuture<'a, Result<HttpResponse, RequestFailure>>;

    fn call(&'a self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let request = reqwest::Request::try_from(request).map_err(|_| {
                Error::InvalidResponse("the server's `token_endpoint` is not a valid URL".into())
            })?;
            let response = fetch_response(request).await?;
            let secrets: Vec<_> = self.secrets.iter().map(String::as_str).collect();
            // A gateway returns these statuses when it has forwarded a request and got no response.
            let may_have_succeeded =
                matches!(response.status, StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT);
            response
                .check_success("token", &secrets)
                .map_err(|error| RequestFailure { error, may_have_succeeded })?;
            Ok(HttpResponse::new(response.body))
        })
    }
}

/// A client that is ready to send one token request.
pub(super) struct TokenClient<'a> {
    client: Client<EndpointSet>,
    params: Vec<(&'static str, String)>,
    http_client: TokenHttpClient,
    discovery: &'a Discovery,
    registration: &'a Registration,
}

impl<'a> TokenClient<'a> {
    /// Selects how the client authenticates.
    pub(super) fn new(
        settings: &OAuth,
        discovery: &'a Discovery,
        registration: &'a Registration,
    ) -> Result<Self, Error> {
        let client_id = &registration.client_id;
        let mut client = Client::<EndpointNotSet>::new(ClientId::new(client_id.clone()))
            .set_token_uri(TokenUrl::from_url(discovery.token_endpoint.clone()));
        let mut params = vec![("resource", discovery.resource.clone())];
        let mut secrets = Vec::new();

        let is_configured = [&settings.client_id, &settings.client_metadata_url]
            .iter()
            .any(|configured_id| configured_id.as_ref() == Some(client_id));
        let configured_secret = settings.client_secret.as_ref().filter(|_| is_configured);
        let methods = &discovery.metadata.token_endpoint_auth_methods_supported;
        let is_post_only =
            is_listed(methods, "client_secret_post") && !is_listed(methods, "client_secret_basic");
        let auth_type = match registration.token_endpoint_auth_method.as_deref() {
            Some("none") => None,
            Some("client_secret_post") => Some(AuthType::RequestBody),
            None if is_post_only => Some(AuthType::RequestBody),
            _ => Some(AuthType::BasicAuth),
        };
        if let Some(key) = settings.get_signing_key()?.filter(|_| is_configured) {
            let key_id = settings.key_id.as_deref();
            let assertion = key.create_assertion(client_id, key_id, &discovery.metadata)?;
            secrets.push(assertion.clone());
            params.push(("client_assertion_type", ASSERTION_TYPE.into()));
            params.push(("client_assertion", assertion));
        } else if let Some(secret) = registration.client_secret.as_ref().or(configured_secret)
            && let Some(auth_type) = auth_type
        {
            secrets.push(secret.clone());
            let secret = ClientSecret::new(secret.clone());
            client = client.set_client_secret(secret).set_auth_type(auth_type);
        }
        let http_client = TokenHttpClient { secrets };
        Ok(Self { client, params, http_client, discovery, registration })
    }

    /// Sends `request`, whose grant is for `scopes`.
    pub(super) async fn request_grant(
        self,
        request: TokenRequest<'_>,
        scopes: Scopes,
    ) -> Result<Grant, RequestFailure> {
        let Self { client, params, mut http_client, discovery, registration } = self;
        // The three request builders of the `oauth2` crate have no common trait.
        macro_rules! send {
            ($request:expr) => {{
                let mut request = $request;
                for (name, value) in params {
                    request = request.add_extra_param(name, value);
                }
                request.request_async(&http_client).await
            }};
        }
        // The lifetime counts from before the request, so that latency cannot extend it.
        let issued_at_ms = get_unix_time_ms();
        let outcome = match request {
            TokenRequest::Code { code, verifier, redirect_uri } => {
                http_client.secrets.extend([code.secret().clone(), verifier.secret().clone()]);
                let request = client.exchange_code(code).set_pkce_verifier(verifier);
                send!(request.add_extra_param("redirect_uri", redirect_uri))
            }
            TokenRequest::Refresh(token) => {
                http_client.secrets.push(token.into());
                let token = RefreshToken::new(token.into());
                send!(client.exchange_refresh_token(&token))
            }
            TokenRequest::ClientCredentials => {
                let scopes = scopes.iter().cloned().map(Scope::new);
                send!(client.exchange_client_credentials().add_scopes(scopes))
            }
        };
        let response = match outcome {
            Ok(response) if is_bearer_token(&response) => response,
            Err(RequestTokenError::Request(failure)) => return Err(failure),
            // The parser's error is omitted, since it contains the response.
            _ => {
                let message = "the token response has no valid `access_token` of the type `Bearer`";
                let error = Error::InvalidResponse(message.into());
                return Err(RequestFailure { error, may_have_succeeded: true });
            }
        };
        let lifetime_ms = oauth2::TokenResponse::expires_in(&response)
            .and_then(|lifetime| u64::try_from(lifetime.as_millis()).ok());
        let refresh_token = oauth2::TokenResponse::refresh_token(&response);
        Ok(Grant {
            issuer: discovery.metadata.issuer.clone(),
            resource: discovery.resource.clone(),
            resource_metadata_url: discovery.resource_metadata_url.clone(),
            client: registration.clone(),
            scopes,
            access_token: response.access_token.secret().clone(),
            issued_at_ms,
            expires_at_ms: lifetime_ms.and_then(|lifetime| issued_at_ms.checked_add(lifetime)),
            refresh_token: refresh_token.map(|token| token.secret().clone()),
            is_refresh_token_reusable: false,
        })
    }
}

fn is_bearer_token(response: &TokenResponse) -> bool {
    let token = response.access_token.secret();
    response.token_type.as_ref().is_none_or(|token_type| token_type.eq_ignore_ascii_case("bearer"))
        && !token.is_empty()
        && token.bytes().all(|byte| byte.is_ascii_graphic())
}
