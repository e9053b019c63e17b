//! The settings of an HTTP connection.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{StatusCode, Url};

use super::HttpTransport;
use crate::builder::ClientBuilder;
use crate::client::Client;
use crate::error::Error;
use crate::http_client::{self, format_http_error};
use crate::session::Session;

const MAX_REDIRECTS: usize = 5;

impl Client {
    /// Connects to a Streamable HTTP endpoint, with the default settings.
    pub async fn http(url: &str) -> Result<Self, Error> {
        Self::builder().http(url).await
    }
}

impl ClientBuilder {
    /// Sends a bearer token with every HTTP request.
    pub fn bearer(self, token: impl AsRef<str>) -> Self {
        self.header("authorization", format!("Bearer {}", token.as_ref()))
    }

    /// Sends a header with every HTTP request, replacing an earlier one with the same `name`.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Connects to a Streamable HTTP endpoint. Redirects are followed only within its origin.
    pub async fn http(self, url: &str) -> Result<Client, Error> {
        let url = http_client::parse_endpoint_url(url).map_err(Error::NotSent)?;
        #[cfg(feature = "oauth")]
        let authorizer = super::authorization::load_authorizer(&self, &url).await?;
        #[cfg(feature = "oauth")]
        let has_token = {
            let authorizer = authorizer.clone();
            move || authorizer.as_ref().is_some_and(|authorizer| authorizer.get_token().is_some())
        };
        #[cfg(not(feature = "oauth"))]
        let has_token = || false;
        let http_client = http_client::create_builder(&url)
            .default_headers(build_header_map(&self.headers)?)
            .redirect(Policy::custom(move |attempt| apply_redirect_policy(attempt, has_token())))
            .connect_timeout(self.timeout.min(Duration::from_secs(30)))
            // Below Node's 5-second keep-alive timeout: a call that is sent while the server closes
            // the connection cannot be retried.
            .pool_idle_timeout(Duration::from_secs(4))
            .build()
            .map_err(|error| Error::NotSent(format_http_error(error)))?;
        let transport = HttpTransport::new(http_client, url);
        #[cfg(feature = "oauth")]
        let transport = HttpTransport { authorizer, ..transport };
        Client::open(Session::new(self, Arc::new(transport)), true).await
    }
}

fn build_header_map(entries: &[(String, String)]) -> Result<HeaderMap, Error> {
    let mut headers = HeaderMap::new();
    for (name, value) in entries {
        let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, mut value) = parsed.ok_or_else(|| {
            Error::NotSent(format!("the header {name:?} has a character that HTTP does not allow"))
        })?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

/// Follows only same-origin redirects, because tokens, headers and arguments are meant for one
/// origin. Statuses other than 307 and 308 change a POST to a GET.
///
/// An OAuth token is meant for one resource, so with `has_token` only a trailing slash may differ.
fn apply_redirect_policy(attempt: Attempt, has_token: bool) -> reqwest::redirect::Action {
    let preserves_method =
        matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let target = attempt.url();
    let is_same_resource = |url: &Url| {
        url.path().trim_end_matches('/') == target.path().trim_end_matches('/')
            && url.query() == target.query()
    };
    let is_allowed =
        |url: &Url| url.origin() == target.origin() && (!has_token || is_same_resource(url));
    if preserves_method
        && attempt.previous().iter().all(is_allowed)
        && attempt.previous().len() <= MAX_REDIRECTS
    {
        attempt.follow()
    } else {
        attempt.stop()
    }
}
