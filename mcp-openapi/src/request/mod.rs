//! Creates the HTTP request of an operation from validated arguments.

mod body;
mod credentials;
mod style;

use http::header::{ACCEPT, CONTENT_TYPE, COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use serde_json::value::RawValue;
use url::Url;

pub(crate) use credentials::{Redactor, add_credential};
use style::Escaping;

use crate::operation::{Argument, ArgumentSource, Endpoint, Location, PathTemplate, Token};
use crate::raw_json::{Members, find_member, format_as_text, is_null};
use crate::upstream::Request;

/// The value that is sent for `argument`. Null means that an optional argument is absent.
fn find_value<'a>(argument: &'a Argument, arguments: &Members<'a>) -> Option<&'a RawValue> {
    let value = match &argument.source {
        ArgumentSource::Caller => find_member(arguments, &argument.key),
        ArgumentSource::Fixed(value) => Some(&**value),
        ArgumentSource::Hidden => None,
    };
    value.filter(|value| argument.is_required || !is_null(value))
}

/// Creates the request, without credentials. `reserved_names` are the query parameters and cookies
/// that the operator sets. An error names the argument and the cause.
pub(crate) fn create_request(
    endpoint: &Endpoint,
    server_url: &Url,
    arguments: &Members,
    reserved_names: &[String],
) -> Result<Request, String> {
    let mut path = server_url.path().trim_end_matches('/').to_owned();
    path += &expand_tokens(&endpoint.path.path, endpoint, arguments)?;
    if PathTemplate::has_dot_segment(&path) {
        return Err("the path values form a `.` or `..` segment".into());
    }
    let mut query = expand_tokens(&endpoint.path.query, endpoint, arguments)?;
    let mut cookies = String::new();
    let mut headers = HeaderMap::new();
    headers.insert(ACCEPT, endpoint.accept.clone());
    for parameter in &endpoint.parameters {
        let Some(value) = find_value(&parameter.argument, arguments) else { continue };
        let key = &parameter.argument.key;
        let (output, separator) = match parameter.location {
            Location::Path => continue,
            Location::Query => (&mut query, "&"),
            Location::Cookie => (&mut cookies, "; "),
            Location::Header => {
                let text =
                    parameter.serialization.format_value(&parameter.name, value, Escaping::Text);
                let header = HeaderName::try_from(&parameter.name).ok();
                let header = header.zip(HeaderValue::try_from(text.unwrap_or_default()).ok());
                let (name, value) = header
                    .ok_or_else(|| format!("{key}: a header cannot hold a control character"))?;
                headers.insert(name, value);
                continue;
            }
        };
        // The keys of an exploded object become parameters, which could replace a fixed one.
        let mut conflict = None;
        parameter.serialization.write_pairs(
            &parameter.name,
            value,
            Escaping::Url,
            &mut |name, text| {
                if value.get().starts_with('{')
                    && is_reserved(name, endpoint, reserved_names)
                    && name != parameter.name
                {
                    conflict = Some(name.to_owned());
                }
                append_pair(output, separator, name, text);
            },
        );
        if let Some(name) = conflict {
            return Err(format!("{key}: the key `{name}` is set by the server"));
        }
    }
    if let Some(server_query) = server_url.query().filter(|query| !query.is_empty()) {
        query.extend([if query.is_empty() { "" } else { "&" }, server_query]);
    }
    if !cookies.is_empty() {
        headers.extend(HeaderValue::try_from(cookies).ok().map(|cookies| (COOKIE, cookies)));
    }
    let mut url = server_url.clone();
    url.set_path(&path);
    url.set_query(Some(&*query).filter(|query| !query.is_empty()));
    url.set_fragment(None);

    let body = endpoint.body.as_ref();
    let body = body.and_then(|body| Some((&body.format, find_value(&body.argument, arguments)?)));
    let body = match body.map(|(format, value)| body::encode_body(format, value)).transpose()? {
        Some((media_type, bytes)) => {
            headers
                .extend(HeaderValue::try_from(media_type).ok().map(|value| (CONTENT_TYPE, value)));
            Some(bytes.into())
        }
        // Some servers respond with 411 to these methods if there is no `Content-Length`.
        None if matches!(endpoint.method, Method::POST | Method::PUT | Method::PATCH) => {
            headers.insert(http::header::CONTENT_LENGTH, 0.into());
            None
        }
        None => None,
    };
    Ok(Request { method: endpoint.method.clone(), url, headers, body })
}

/// Whether the encoded `name` is that of a credential, or of a fixed or hidden parameter.
fn is_reserved(name: &str, endpoint: &Endpoint, reserved_names: &[String]) -> bool {
    let parameters =
        endpoint.parameters.iter().filter(|parameter| !parameter.argument.is_from_caller());
    let mut names = parameters.map(|parameter| &parameter.name).chain(reserved_names);
    names.any(|reserved| style::encode_component(reserved).eq_ignore_ascii_case(name))
}

fn expand_tokens(
    tokens: &[Token],
    endpoint: &Endpoint,
    arguments: &Members,
) -> Result<String, String> {
    let mut output = String::new();
    for token in tokens {
        let name = match token {
            Token::Literal(text) => {
                output += text;
                continue;
            }
            Token::Variable(name) => name,
        };
        let mut parameters = endpoint.parameters.iter();
        let parameter = parameters
            .find(|parameter| parameter.location == Location::Path && parameter.name == *name);
        let text = parameter.and_then(|parameter| {
            let value = find_value(&parameter.argument, arguments)?;
            let value =
                Some(value).filter(|value| !matches!(&*format_as_text(value), "." | ".."))?;
            let text = parameter.serialization.format_value(name, value, Escaping::Url);
            text.filter(|text| !PathTemplate::has_dot_segment(text))
        });
        output += &text.ok_or_else(|| {
            let key = parameter.map_or(name, |parameter| &parameter.argument.key);
            format!("{key}: a path value must not be empty, `.` or `..`")
        })?;
    }
    Ok(output)
}

/// Appends `name=text`, after `separator` unless `output` is empty.
fn append_pair(output: &mut String, separator: &str, name: &str, text: &str) {
    output.extend([if output.is_empty() { "" } else { separator }, name, "=", text]);
}
