//! Sends requests to the API, over HTTP or to a tower service, and reads bounded responses.

use std::error::Error;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::{Buf, Bytes};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST, LOCATION};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, Full};
use tower_service::Service;
use url::{Host, Position, Url};

const MAX_REDIRECT_COUNT: usize = 5;

pub(crate) type BoxError = Box<dyn Error + Send + Sync>;
pub(crate) type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

#[derive(Clone)]
pub(crate) struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
}

pub(crate) struct Response {
    /// The URL after redirects.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// At most the limit that was passed to `send`.
    pub body: Vec<u8>,
    pub is_truncated: bool,
}

/// The messages contain no URL, since its query may hold a credential.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SendError {
    #[error("{0}")]
    NotSent(String),
    /// The upstream may have received the request.
    #[error("{0}")]
    Interrupted(String),
}

type ServiceFn = dyn Fn(Request, usize) -> BoxFuture<Result<Response, SendError>> + Send + Sync;

pub(crate) enum Upstream {
    /// Indexed by whether the URL is HTTPS and whether it is loopback. Each is created on first use,
    /// since loading the system's certificates is slow and may fail.
    Http([[OnceLock<Result<reqwest::Client, String>>; 2]; 2]),
    Service(Arc<ServiceFn>),
}

impl Upstream {
    pub(crate) fn new_http() -> Self {
        Self::Http(Default::default())
    }

    pub(crate) fn from_service<S, B>(service: S) -> Self
    where
        S: Service<http::Request<Full<Bytes>>, Response = http::Response<B>>,
        S: Clone + Send + Sync + 'static,
        S::Future: Send,
        S::Error: Into<BoxError>,
        B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
    {
        Self::Service(Arc::new(move |request, max_bytes| {
            let mut service = service.clone();
            Box::pin(async move {
                let url = request.url.clone();
                let request = create_service_request(request)?;
                let readiness = poll_fn(|cx| service.poll_ready(cx).map_err(Into::into)).await;
                readiness.map_err(|error: BoxError| SendError::NotSent(format_causes(&*error)))?;
                let response = service.call(request).await.map_err(create_interrupted_error)?;
                read_response(url, response, max_bytes).await
            })
        }))
    }

    /// Sends `request`, and follows redirects within its origin, since its credentials are meant
    /// for that origin only.
    pub(crate) async fn send(
        &self,
        mut request: Request,
        max_bytes: usize,
    ) -> Result<Response, SendError> {
        let mut response = self.send_once(request.clone(), max_bytes).await?;
        for _ in 0..MAX_REDIRECT_COUNT {
            let Some(redirected) = follow_redirect(request, &response) else { return Ok(response) };
            request = redirected;
            // The first request was received, whatever happens to this one.
            let result = self.send_once(request.clone(), max_bytes).await;
            response = result.map_err(|error| SendError::Interrupted(error.to_string()))?;
        }
        if follow_redirect(request, &response).is_some() {
            return Err(SendError::Interrupted(format!(
                "more than {MAX_REDIRECT_COUNT} redirects"
            )));
        }
        Ok(response)
    }

    async fn send_once(&self, request: Request, max_bytes: usize) -> Result<Response, SendError> {
        let clients = match self {
            Self::Service(call) => return call(request, max_bytes).await,
            Self::Http(clients) => clients,
        };
        let is_https = request.url.scheme() == "https";
        let is_loopback = is_loopback(&request.url);
        let client = clients[usize::from(is_https)][usize::from(is_loopback)]
            .get_or_init(|| create_client(is_https, is_loopback));
        let client = client.as_ref().map_err(|cause| SendError::NotSent(cause.clone()))?;
        let mut outgoing = reqwest::Request::new(request.method, request.url.clone());
        *outgoing.headers_mut() = request.headers;
        *outgoing.body_mut() = request.body.map(Into::into);
        let response = client.execute(outgoing).await.map_err(|error| {
            let is_unsent = error.is_connect() || error.is_builder();
            let cause = format_causes(&error.without_url());
            if is_unsent { SendError::NotSent(cause) } else { SendError::Interrupted(cause) }
        })?;
        read_response(request.url, http::Response::from(response), max_bytes).await
    }
}

fn create_client(is_https: bool, is_loopback: bool) -> Result<reqwest::Client, String> {
    let mut builder = reqwest::Client::builder()
        .tls_backend_rustls()
        .user_agent(concat!("mcp-fn/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        // Below the 2 seconds of Gunicorn and the 5 of Node and Uvicorn: a request that is sent
        // while the server closes the connection cannot be retried.
        .pool_idle_timeout(Duration::from_millis(1500));
    if is_loopback {
        builder = builder.no_proxy();
    }
    if !is_https {
        // Plain HTTP must work on a system that has no certificates.
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(|error| format_causes(&error))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(domain)) => domain == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

fn create_service_request(request: Request) -> Result<http::Request<Full<Bytes>>, SendError> {
    let Request { method, url, headers, body } = request;
    let mut builder = http::Request::builder().method(method);
    builder = builder.uri(&url[Position::BeforePath..Position::AfterQuery]);
    if let Some(request_headers) = builder.headers_mut() {
        *request_headers = headers;
        let host = HeaderValue::try_from(&url[Position::BeforeHost..Position::AfterPort]);
        if let Ok(host) = host {
            request_headers.entry(HOST).or_insert(host);
        }
        request_headers.extend(body.as_ref().map(|body| (CONTENT_LENGTH, body.len().into())));
    }
    let request = builder.body(Full::new(body.unwrap_or_default()));
    request.map_err(|error| SendError::NotSent(error.to_string()))
}

/// The request that follows the redirect `response`, if it is one that can be followed safely.
fn follow_redirect(mut request: Request, response: &Response) -> Option<Request> {
    let is_read = matches!(request.method, Method::GET | Method::HEAD);
    match response.status.as_u16() {
        307 | 308 => {}
        301..=303 if is_read => {}
        // The operation has run, and its result is elsewhere.
        303 => {
            request.method = Method::GET;
            request.body = None;
            request.headers.remove(CONTENT_TYPE);
        }
        _ => return None,
    }
    let url = request.url.join(response.headers.get(LOCATION)?.to_str().ok()?).ok()?;
    (url.origin() == request.url.origin()).then_some(Request { url, ..request })
}

async fn read_response<B: Body<Error: Into<BoxError>>>(
    url: Url,
    response: http::Response<B>,
    max_bytes: usize,
) -> Result<Response, SendError> {
    let (parts, stream) = response.into_parts();
    let mut stream = pin!(stream.map_err(create_interrupted_error));
    let mut body = Vec::new();
    let mut is_truncated = false;
    while !is_truncated && let Some(frame) = stream.frame().await {
        let Ok(mut data) = frame?.into_data() else { continue };
        let byte_count = data.remaining().min(max_bytes - body.len());
        is_truncated = byte_count < data.remaining();
        body.extend_from_slice(&data.copy_to_bytes(byte_count));
    }
    Ok(Response { url, status: parts.status, headers: parts.headers, body, is_truncated })
}

fn create_interrupted_error(error: impl Into<BoxError>) -> SendError {
    SendError::Interrupted(format_causes(&*error.into()))
}

fn format_causes(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// Parses an absolute HTTP or HTTPS URL.
pub(crate) fn parse_http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(is_http_url)
}

pub(crate) fn is_http_url(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// `url` without its credentials, query and fragment.
pub(crate) fn format_public_url(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// The error does not contain `value`, which may be a secret.
pub(crate) fn parse_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let name = HeaderName::try_from(name.trim())
        .map_err(|_| "a header name has a character that HTTP does not allow".to_owned())?;
    let mut value = HeaderValue::try_from(value.trim())
        .map_err(|_| format!("the value of the header `{name}` has a control character"))?;
    value.set_sensitive(true);
    Ok((name, value))
}

/// Removes the user and the password from `url`, and returns them as `user:password`.
pub(crate) fn take_user_info(url: &mut Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let encoded = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    url.set_username("").and_then(|()| url.set_password(None)).ok()?;
    Some(percent_encoding::percent_decode_str(&encoded).decode_utf8_lossy().into_owned())
}

/// The value of an `Authorization` header for `user:password`.
pub(crate) fn format_basic_authorization(user_info: &str) -> String {
    use base64::Engine;
    format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(user_info))
}
