//! Validates the `Mcp-*` headers against the request body, since proxies route by them.

use std::borrow::Cow;

use http::{HeaderMap, HeaderName};
use mcp_fn_core::Server;
use mcp_fn_core::json::truncate_for_error;
use mcp_fn_core::protocol::{Request, Revision, RpcError, headers};

static PROTOCOL_VERSION: HeaderName = HeaderName::from_static(headers::PROTOCOL_VERSION);
static METHOD: HeaderName = HeaderName::from_static(headers::METHOD);
static NAME: HeaderName = HeaderName::from_static(headers::NAME);

fn create_mismatch_error(name: &HeaderName, reason: &str) -> RpcError {
    RpcError::new(RpcError::HEADER_MISMATCH, format!("The header `{name}` {reason}."))
}

fn get_single_value<'a>(
    header_map: &'a HeaderMap,
    name: &HeaderName,
) -> Result<Option<&'a str>, RpcError> {
    let mut values = header_map.get_all(name).iter();
    match (values.next().map(|value| value.to_str()), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(text)), None) => Ok(Some(text.trim())),
        (Some(Err(_)), _) => {
            Err(create_mismatch_error(name, "must be ASCII; send other text in base64"))
        }
        (_, Some(_)) => Err(create_mismatch_error(name, "must be sent only once")),
    }
}

fn get_decoded_value<'a>(
    header_map: &'a HeaderMap,
    name: &HeaderName,
) -> Result<Option<Cow<'a, str>>, RpcError> {
    let decode = |text| {
        headers::decode(text).ok_or_else(|| create_mismatch_error(name, "has invalid base64"))
    };
    get_single_value(header_map, name)?.map(decode).transpose()
}

fn check_value(name: &HeaderName, actual: Option<&str>, expected: &str) -> Result<(), RpcError> {
    let reason = match actual {
        Some(actual) if actual == expected => return Ok(()),
        Some(actual) => {
            format!(
                "is `{}`, but the body has `{}`",
                truncate_for_error(actual),
                truncate_for_error(expected)
            )
        }
        None => format!("is missing; it must be `{}`", truncate_for_error(expected)),
    };
    Err(create_mismatch_error(name, &reason))
}

/// Parses `MCP-Protocol-Version`. If `request` also states a revision, the two must be equal.
pub(crate) fn parse_revision(
    header_map: &HeaderMap,
    request: Option<&Request>,
) -> Result<Option<Revision>, RpcError> {
    let actual = get_single_value(header_map, &PROTOCOL_VERSION)?;
    match request.and_then(Request::declared_revision) {
        Some(body_revision) => check_value(&PROTOCOL_VERSION, actual, body_revision)?,
        // `initialize` negotiates the revision, so an unsupported value is not an error.
        None if request.is_some_and(|request| request.method() == "initialize") => return Ok(None),
        None => {}
    }
    actual.map(str::parse).transpose()
}

/// Checks a stateless request's method and name.
pub(crate) fn check_method_and_name(
    header_map: &HeaderMap,
    request: &Request,
) -> Result<(), RpcError> {
    check_value(&METHOD, get_single_value(header_map, &METHOD)?, request.method())?;
    let Some(name) = headers::get_name_value(request) else { return Ok(()) };
    check_value(&NAME, get_decoded_value(header_map, &NAME)?.as_deref(), &name)
}

/// Checks the arguments that a stateless tool call must repeat in headers.
pub(crate) fn check_params(
    header_map: &HeaderMap,
    request: &Request,
    server: &Server,
) -> Result<(), RpcError> {
    let Some(name) = request.target().filter(|_| request.method() == "tools/call") else {
        return Ok(());
    };
    for param in server.header_params(name) {
        let header = HeaderName::try_from(format!("{}{}", headers::PARAM_PREFIX, param.name))
            .map_err(|_| {
                RpcError::internal("The tool declares a header name that is invalid in HTTP.")
            })?;
        if !param.matches_header(request, get_decoded_value(header_map, &header)?.as_deref()) {
            let reason = format!(
                "must repeat the argument `{}`, sent as a scalar of its declared type, and be \
                 omitted when the argument is",
                param.path.join(".")
            );
            return Err(create_mismatch_error(&header, &reason));
        }
    }
    Ok(())
}
