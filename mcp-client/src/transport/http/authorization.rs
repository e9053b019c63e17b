//! Attaches the OAuth access token to a request, and resends the request after a challenge.

use std::sync::Arc;
use std::time::Instant;

use mcp_fn_core::util::lock;
use reqwest::header::AUTHORIZATION;
use reqwest::{RequestBuilder, Response, Url};

use super::RequestContext;
use super::response::{check_status, execute_request};
use crate::builder::ClientBuilder;
use crate::error::Error;
use crate::oauth::{self, Authorizer, Challenge, OAuth};

/// The maximum number of times that one request is resent with a new token.
const MAX_RETRIES: u32 = 3;

impl ClientBuilder {
    /// Obtains access tokens with OAuth when an HTTP server requires them.
    ///
    /// It has no effect if the request has other credentials: a [`bearer`](Self::bearer) token, an
    /// `Authorization` header, or a user name in the URL.
    pub fn oauth(mut self, oauth: OAuth) -> Self {
        self.oauth = Some(oauth);
        self
    }
}

/// Loads the authorizer for `url`, if `settings` enable OAuth for it.
pub(super) async fn load_authorizer(
    settings: &ClientBuilder,
    url: &Url,
) -> Result<Option<Arc<Authorizer>>, Error> {
    let has_credentials = !url.username().is_empty()
        || url.password().is_some()
        || settings
            .headers
            .iter()
            .any(|(name, _)| name.eq_ignore_ascii_case(AUTHORIZATION.as_str()));
    let Some(oauth) = settings.oauth.clone().filter(|_| !has_credentials) else { return Ok(None) };
    Authorizer::load(oauth, url.as_str()).await.map(Some).map_err(Error::OAuth)
}

/// Sends a request with the access token, and returns its response if the status is 2xx.
///
/// Resending is safe, because a server does not run a request that it challenges.
pub(super) async fn send_authorized_request(
    authorizer: &Arc<Authorizer>,
    request: RequestBuilder,
    context: RequestContext<'_>,
) -> Result<Response, Error> {
    let started_at = Instant::now();
    let mut token = authorizer.get_token();
    if let Some(expiring_token) = token.as_ref().filter(|token| token.needs_renewal()) {
        suspend_timeout(context, Box::pin(authorizer.renew_expiring_token(expiring_token))).await?;
        token = authorizer.get_token();
    }
    let mut retry_count = 0;
    loop {
        // The body is reference-counted. Only a request that cannot be sent has no clone.
        let Some(mut attempt) = request.try_clone() else { return execute_request(request).await };
        if let Some(token) = &token {
            attempt = attempt.header(AUTHORIZATION, token.header.clone());
        }
        let response = execute_request(attempt).await?;
        if let Some(challenge) = Challenge::from_response(&response)
            && retry_count < MAX_RETRIES
        {
            let resolution = authorizer.resolve_challenge(
                challenge,
                token.as_deref(),
                started_at,
                context.may_log_in,
            );
            if suspend_timeout(context, Box::pin(resolution)).await? {
                retry_count += 1;
                token = authorizer.get_token();
                continue;
            }
        }
        let secret = token.as_ref().map(|token| token.get_secret());
        return check_status(response, context.in_session, secret).await;
    }
}

/// Runs `operation`, which has timeouts of its own, with the timeout of the request suspended.
async fn suspend_timeout<T>(
    context: RequestContext<'_>,
    operation: impl Future<Output = Result<T, oauth::Error>>,
) -> Result<T, Error> {
    let set_suspended = |is_suspended| {
        if let Some(id) = context.request_id {
            lock(&context.session.inbox).set_timeout_suspended(id, is_suspended);
        }
    };
    set_suspended(true);
    let outcome = operation.await;
    set_suspended(false);
    outcome.map_err(Error::OAuth)
}
