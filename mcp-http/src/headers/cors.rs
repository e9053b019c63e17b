//! Cross-origin resource sharing (CORS).

use http::header::*;
use http::request::Parts;
use http::{Method, StatusCode};

use crate::body::{self, Response};

/// Returns the response to a CORS preflight, or `None` for any other request.
pub(crate) fn respond_to_preflight(parts: &Parts) -> Option<Response> {
    if parts.method != Method::OPTIONS {
        return None;
    }
    let mut response = body::create_empty_response(StatusCode::NO_CONTENT);
    let headers = response.headers_mut();
    headers.insert(ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
    headers.insert(ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("600"));
    // Tools declare their own `Mcp-Param-*` headers, so the list cannot be static.
    for requested_headers in parts.headers.get_all(ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.append(ACCESS_CONTROL_ALLOW_HEADERS, requested_headers.clone());
    }
    Some(response)
}

/// Adds the headers that allow a page at `origin` to read `response`.
pub(crate) fn add_response_headers(response: &mut Response, origin: HeaderValue) {
    let exposed_headers = HeaderValue::from_static("Mcp-Session-Id, WWW-Authenticate, Retry-After");
    let headers = response.headers_mut();
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, exposed_headers);
    headers.append(VARY, HeaderValue::from_static("Origin"));
}
