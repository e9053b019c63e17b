//! Executes an HTTP request, and converts its failure or error status to an [`Error`].

use mcp_fn_core::json;
use mcp_fn_core::protocol::{Incoming, RpcError};
use reqwest::{RequestBuilder, Response, StatusCode, header};

use crate::error::Error;
use crate::http_client::{self, format_http_error, redact_secret};
use crate::session::MAX_NESTING_DEPTH;

pub(super) async fn execute_request(request: RequestBuilder) -> Result<Response, Error> {
    request.send().await.map_err(|error| {
        if http_client::is_unsent(&error) {
            Error::NotSent(format_http_error(error))
        } else {
            Error::Interrupted(format_http_error(error))
        }
    })
}

/// Returns `response` if its status is 2xx. The error omits `secret`, the request's access token.
pub(super) async fn check_status(
    response: Response,
    in_session: bool,
    secret: Option<&str>,
) -> Result<Response, Error> {
    if response.status().is_success() {
        return Ok(response);
    }
    Err(Box::pin(read_error_response(response, in_session, secret.unwrap_or_default())).await)
}

async fn read_error_response(response: Response, in_session: bool, secret: &str) -> Error {
    const MAX_ERROR_BODY_BYTES: usize = 64 * 1024;
    let get_header =
        |name| Some(redact_secret(response.headers().get(name)?.to_str().ok()?, secret));
    let status = response.status();
    let challenge = get_header(header::WWW_AUTHENTICATE);
    let location = get_header(header::LOCATION).filter(|_| status.is_redirection());
    let body = match check_encoding(&response) {
        Ok(()) => read_body(response, MAX_ERROR_BODY_BYTES).await.unwrap_or_default(),
        Err(error) => error.to_string().into_bytes(),
    };
    let body = redact_secret(&String::from_utf8_lossy(&body), secret);
    let text: String = body.trim().chars().take(300).collect();
    let mut message = Incoming::parse(body.into_bytes(), MAX_NESTING_DEPTH);
    message.replace_lone_surrogates();
    let error = match message {
        // A body such as `{"error":"Not found"}` is a web framework's, and not a JSON-RPC error.
        Incoming::Response(reply) if has_error_code(reply.text()) => reply.result().err().cloned(),
        _ => None,
    };
    let is_method_not_found =
        error.as_ref().is_some_and(|error| error.code() == RpcError::METHOD_NOT_FOUND);
    let message = match (status, error, location) {
        (StatusCode::NOT_FOUND, ..) if in_session && !is_method_not_found => {
            return Error::SessionLost;
        }
        (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, Some(error), _) => error.to_string(),
        (_, Some(error), _) => return Error::Rpc(error),
        (_, _, Some(location)) => {
            format!("a redirect to {location} was not followed; use that URL if you trust it")
        }
        _ if text.is_empty() => status.canonical_reason().unwrap_or_default().into(),
        _ => text,
    };
    Error::Http { status: status.as_u16(), message, challenge }
}

fn has_error_code(response: &str) -> bool {
    let error = json::find_member(response.trim_start(), "error");
    let code = error.and_then(|error| json::find_member(error, "code"));
    code.is_some_and(|code| code.parse::<i32>().is_ok())
}

/// Fails if the body of `response` is compressed, although the request accepts only `identity`.
pub(super) fn check_encoding(response: &Response) -> Result<(), Error> {
    let encodings = response.headers().get_all(header::CONTENT_ENCODING).iter();
    let mut names = encodings.map(|encoding| String::from_utf8_lossy(encoding.as_bytes()));
    // Some servers put the character set in this header.
    let is_uncompressed =
        |name: &str| ["", "identity", "utf-8"].contains(&&*name.to_ascii_lowercase());
    match names.find(|name| !is_uncompressed(name)) {
        None => Ok(()),
        Some(name) => Err(Error::Unexpected(format!(
            "the server's reply has the unsupported content encoding `{}`",
            json::truncate_for_error(&name)
        ))),
    }
}

pub(super) async fn read_body(response: Response, max_bytes: usize) -> Result<Vec<u8>, Error> {
    let body = http_client::read_body(response, max_bytes).await;
    let body = body.map_err(|error| Error::Interrupted(format_http_error(error)))?;
    body.ok_or_else(Error::from_invalid_response)
}
