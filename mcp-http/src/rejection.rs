//! Error responses to requests that are not served.

use http::header::{HeaderName, RETRY_AFTER};
use http::{HeaderValue, StatusCode};
use mcp_fn_core::accounting::Exhausted;
use mcp_fn_core::backend::Unavailable;
use mcp_fn_core::protocol::{RequestId, Revision, RpcError, encode};

use crate::body::{self, Response};

/// An HTTP error, whose body is a JSON-RPC error.
#[derive(Debug)]
pub struct Rejection(Box<RejectionInner>);

#[derive(Debug)]
struct RejectionInner {
    status: StatusCode,
    error: RpcError,
    id: Option<RequestId>,
    headers: Vec<(HeaderName, HeaderValue)>,
}

impl Rejection {
    /// Creates a rejection with the HTTP `status` and the JSON-RPC error `message`.
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let code = match status {
            StatusCode::SERVICE_UNAVAILABLE => RpcError::UNAVAILABLE,
            _ => RpcError::INVALID_REQUEST,
        };
        Self::with_error(status, RpcError::new(code, message))
    }

    /// Adds a header, such as a challenge.
    pub fn header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.0.headers.push((name, value));
        self
    }

    pub(crate) fn with_error(status: StatusCode, error: RpcError) -> Self {
        Self(Box::new(RejectionInner { status, error, id: None, headers: Vec::new() }))
    }

    pub(crate) fn bad_request(error: RpcError) -> Self {
        Self::with_error(StatusCode::BAD_REQUEST, error)
    }

    pub(crate) fn limit_reached(limit: &str) -> Self {
        let message = format!("The server is busy: its limit of {limit} is reached. Retry later.");
        Self::with_error(StatusCode::SERVICE_UNAVAILABLE, RpcError::new(RpcError::BUSY, message))
    }

    pub(crate) fn with_request_id(mut self, id: Option<RequestId>) -> Self {
        self.0.id = id;
        self
    }

    pub(crate) fn into_error(self) -> RpcError {
        self.0.error
    }

    pub(crate) fn into_response(self) -> Response {
        let RejectionInner { status, error, id, headers } = *self.0;
        let mut response = create_error_response(
            status,
            encode::encode_error(id.as_ref(), &error, Revision::LATEST),
        );
        response.headers_mut().extend(headers);
        response
    }
}

impl From<Exhausted> for Rejection {
    fn from(cause: Exhausted) -> Self {
        Self::with_error(StatusCode::SERVICE_UNAVAILABLE, cause.into())
    }
}

impl From<Unavailable> for Rejection {
    fn from(cause: Unavailable) -> Self {
        Self::with_error(StatusCode::SERVICE_UNAVAILABLE, cause.into())
    }
}

/// A response with an error status and a JSON body.
pub(crate) fn create_error_response(status: StatusCode, json: Vec<u8>) -> Response {
    let mut response = body::create_json_response(json);
    *response.status_mut() = status;
    if status == StatusCode::SERVICE_UNAVAILABLE {
        response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}
