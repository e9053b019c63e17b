//! The loopback listener that receives the authorization response (RFC 8252), and its validation.

use std::convert::Infallible;
use std::future::ready;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use mcp_fn_core::util::race;
use oauth2::url::form_urlencoded;
use oauth2::{AuthorizationCode, CsrfToken};
use reqwest::Url;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::error::{Error, sanitize_text};
use crate::http_client::{is_loopback, parse_host_address};

pub(super) const DEFAULT_REDIRECT_URI: &str = "http://127.0.0.1:0/callback";
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CONNECTIONS: usize = 64;
const MAX_REQUEST_BYTES: usize = 64 * 1024;

type Outcome = Result<AuthorizationCode, Error>;

/// What the response to one authorization request must contain.
pub(super) struct ExpectedResponse {
    pub state: CsrfToken,
    pub issuer: String,
    /// Whether the authorization server advertises the `iss` parameter.
    pub requires_issuer: bool,
}

impl ExpectedResponse {
    /// Returns `None` if `query` is not the response to this authorization request.
    fn parse_query(&self, query: &str) -> Option<Outcome> {
        let get_values = |name: &'static str| {
            let params = form_urlencoded::parse(query.as_bytes());
            params.filter(move |(key, _)| key == name).map(|(_, value)| value)
        };
        let get_value = |name| get_values(name).next();
        let state = get_value("state")?;
        let expected_state = self.state.secret().as_bytes();
        aws_lc_rs::constant_time::verify_slices_are_equal(state.as_bytes(), expected_state).ok()?;

        // RFC 9207. Neither the code nor the error of another issuer may be used.
        let build_error = |problem: &str| {
            let issuer = sanitize_text(&self.issuer);
            let message = format!("the authorization response from `{issuer}` {problem}");
            Some(Err(Error::InvalidResponse(message)))
        };
        if get_values("iss").any(|issuer| issuer != self.issuer) {
            return build_error("names a different issuer in `iss`");
        }
        if self.requires_issuer && get_value("iss").is_none() {
            return build_error("lacks the `iss` parameter that its metadata advertises");
        }
        if let Some(code) = get_value("error") {
            let description = get_value("error_description").unwrap_or_default();
            return Some(Err(Error::from_rejection("authorization", &code, &description)));
        }
        match get_value("code") {
            Some(code) => Some(Ok(AuthorizationCode::new(code.into()))),
            None => build_error("has neither `code` nor `error`"),
        }
    }
}

/// Parses a configured redirect URI.
pub(super) fn parse_redirect_uri(text: &str) -> Result<Url, Error> {
    let url = Url::parse(text).ok();
    let url =
        url.filter(|url| url.scheme() == "http" && is_loopback(url) && url.fragment().is_none());
    url.ok_or_else(|| {
        Error::Configuration(format!(
            "`redirect_uri` is {text:?}; expected a loopback URL such as \
             http://127.0.0.1:3000/callback"
        ))
    })
}

pub(super) struct CallbackListener {
    listener: TcpListener,
    /// The redirect URI, with the port that is bound.
    pub redirect_uri: String,
    path: Arc<str>,
}

impl CallbackListener {
    /// Listens on the address of `redirect_uri`. For port 0 the system selects a port.
    pub(super) async fn bind(redirect_uri: &str) -> Result<Self, Error> {
        let mut url = parse_redirect_uri(redirect_uri)?;
        let address = parse_host_address(&url).unwrap_or(IpAddr::V4(Ipv4Addr::LOCALHOST));
        let port = url.port().unwrap_or(80);
        let convert_error = |error| {
            Error::Login(format!("cannot listen on {redirect_uri} (`redirect_uri`): {error}"))
        };
        let listener = TcpListener::bind((address, port)).await.map_err(convert_error)?;
        let path = url.path().into();
        // A registered URI is compared as a string, so it must not be normalized.
        let mut redirect_uri = String::from(redirect_uri);
        if port == 0 {
            let _ = url.set_port(Some(listener.local_addr().map_err(convert_error)?.port()));
            redirect_uri = url.into();
        }
        Ok(Self { listener, redirect_uri, path })
    }

    /// Serves connections until one delivers the `expected` response. They are served concurrently,
    /// because browsers open connections that they never use.
    pub(super) async fn receive_code(self, expected: ExpectedResponse) -> Outcome {
        let expected = Arc::new(expected);
        let mut connections = JoinSet::new();
        loop {
            let has_capacity = connections.len() < MAX_CONNECTIONS;
            let join_connection = async {
                match connections.join_next().await {
                    Some(outcome) => Event::Closed(outcome.ok().flatten()),
                    None => std::future::pending().await,
                }
            };
            let event = if has_capacity {
                let accept = async { Event::Accepted(self.listener.accept().await) };
                race(join_connection, accept).await
            } else {
                join_connection.await
            };
            match event {
                Event::Closed(Some(outcome)) => return outcome,
                Event::Closed(None) => {}
                Event::Accepted(Ok((stream, _))) => {
                    let path = Arc::clone(&self.path);
                    connections.spawn(serve_connection(stream, path, Arc::clone(&expected)));
                }
                Event::Accepted(Err(error)) => {
                    return Err(Error::Login(format!("cannot accept a connection: {error}")));
                }
            }
        }
    }
}

enum Event {
    Accepted(std::io::Result<(TcpStream, std::net::SocketAddr)>),
    Closed(Option<Outcome>),
}

async fn serve_connection(
    stream: TcpStream,
    path: Arc<str>,
    expected: Arc<ExpectedResponse>,
) -> Option<Outcome> {
    let received = OnceLock::new();
    let respond = |uri: &Uri| {
        let query = uri.query().filter(|_| uri.path() == &*path);
        let outcome = query.and_then(|query| expected.parse_query(query));
        build_page(outcome.map(|outcome| received.get_or_init(|| outcome)))
    };
    let service = service_fn(|request| ready(Ok::<_, Infallible>(respond(request.uri()))));
    let connection = http1::Builder::new()
        .keep_alive(false)
        .max_buf_size(MAX_REQUEST_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    // A response that was received is valid even if the browser does not read the page.
    let _ = tokio::time::timeout(CONNECTION_TIMEOUT, connection).await;
    received.into_inner()
}

/// Builds a page that contains nothing from the request.
fn build_page(outcome: Option<&Outcome>) -> Response<String> {
    let (status, text) = match outcome {
        Some(Ok(_)) => (StatusCode::OK, "Authorization received. You can close this tab."),
        Some(Err(_)) => (StatusCode::BAD_REQUEST, "The login failed. The application has details."),
        None => (StatusCode::NOT_FOUND, "This is not the response to the current login."),
    };
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response.headers_mut().extend([
        (header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ]);
    response
}
