//! The request fields that HTTP mirrors in headers. The client and the server share this code.

use std::borrow::Cow;

use base64::Engine;
use serde_json::Value;

use super::Request;
use crate::json;

/// The header with the revision.
pub const PROTOCOL_VERSION: &str = "mcp-protocol-version";
/// The header with a stateless request's method.
pub const METHOD: &str = "mcp-method";
/// The header with a stateless request's target.
pub const NAME: &str = "mcp-name";
/// The start of each header that repeats an argument.
pub const PARAM_PREFIX: &str = "mcp-param-";
/// The header with the id of a session.
pub const SESSION_ID: &str = "mcp-session-id";
/// The header with which a client resumes a stream.
pub const LAST_EVENT_ID: &str = "last-event-id";

const KEYWORD: &str = "x-mcp-header";

/// A tool's parameter that is repeated in the header `Mcp-Param-{name}`.
#[derive(Clone, Debug, PartialEq)]
pub struct HeaderParam {
    /// The suffix of the header's name.
    pub name: String,
    /// The path of keys from `arguments` to the value.
    pub path: Vec<String>,
    /// Whether the parameter accepts a string. Otherwise a string argument is parsed as JSON.
    accepts_string: bool,
}

impl HeaderParam {
    /// Collects the header parameters of a tool's input `schema`. Fails on an invalid declaration.
    pub fn collect_from_schema(schema: &Value) -> Result<Vec<Self>, String> {
        let mut params = Vec::new();
        collect_header_params(schema, Some(Vec::new()), &mut params)?;
        Ok(params)
    }

    /// The unencoded header value for `request`, or `None` if the header must be omitted.
    pub fn get_value<'a>(&self, request: &'a Request) -> Option<Cow<'a, str>> {
        let arguments = request.raw_arguments().as_json();
        let raw = self.path.iter().try_fold(arguments, |raw, key| json::find_member(raw, key))?;
        (raw != "null").then(|| json::unquote(raw).unwrap_or(raw.into()))
    }

    /// Whether the argument that a handler would receive from `request` equals the decoded
    /// `header`.
    ///
    /// Arguments are coerced, so JSON nested in a string could otherwise bypass the comparison.
    pub fn matches_header(&self, request: &Request, header: Option<&str>) -> bool {
        let mut raw = request.raw_arguments().as_json();
        for key in &self.path {
            if !raw.starts_with('{') {
                return false;
            }
            match json::find_member(raw, key) {
                None | Some("null") => return header.is_none(),
                Some(member) => raw = member,
            }
        }
        let Some(header) = header else { return false };
        match json::unquote(raw) {
            Some(text) if self.accepts_string || text.is_empty() => text == header,
            text => normalize_scalar(text.as_deref().unwrap_or(raw))
                .is_some_and(|value| normalize_scalar(header) == Some(value)),
        }
    }
}

/// Returns a boolean unchanged, an integer without its zero fraction, and otherwise `None`.
fn normalize_scalar(text: &str) -> Option<&str> {
    let (integer, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_integer = integer.parse::<i128>().is_ok() && fraction.bytes().all(|digit| digit == b'0');
    (is_integer || matches!(text, "true" | "false")).then_some(integer)
}

/// `path` is `None` below any keyword but `properties`.
fn collect_header_params(
    schema: &Value,
    path: Option<Vec<String>>,
    params: &mut Vec<HeaderParam>,
) -> Result<(), String> {
    if let Value::Array(schemas) = schema {
        return schemas.iter().try_for_each(|schema| collect_header_params(schema, None, params));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match &**keyword {
            KEYWORD => params.push(parse_header_param(schema, value, path.clone(), params)?),
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                for (key, schema) in value.as_object().into_iter().flatten() {
                    let path = path.clone().filter(|_| keyword == "properties");
                    collect_header_params(
                        schema,
                        path.map(|path| [path, vec![key.clone()]].concat()),
                        params,
                    )?;
                }
            }
            "default" | "examples" | "const" | "enum" => {}
            _ => collect_header_params(value, None, params)?,
        }
    }
    Ok(())
}

fn parse_header_param(
    schema: &Value,
    name: &Value,
    path: Option<Vec<String>>,
    existing_params: &[HeaderParam],
) -> Result<HeaderParam, String> {
    let is_token_character = |character: char| {
        character.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(character)
    };
    let is_supported_type =
        |name: &Value| matches!(name.as_str(), Some("string" | "integer" | "boolean" | "null"));
    let types =
        schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let reason = match (name.as_str(), path.filter(|path| !path.is_empty())) {
        (Some(name), Some(path)) if !name.is_empty() && name.chars().all(is_token_character) => {
            if existing_params.iter().any(|other| other.name.eq_ignore_ascii_case(name)) {
                "is used twice"
            } else if !types.iter().all(is_supported_type)
                || types.iter().all(|name| name == "null")
            {
                "must be on a string, an integer or a boolean"
            } else {
                let accepts_string = types.iter().any(|name| name == "string");
                return Ok(HeaderParam { name: name.into(), path, accepts_string });
            }
        }
        (_, Some(_)) => "is not a valid header name",
        (_, None) => "must be on a parameter, or on a field of a struct",
    };
    Err(format!("the header {name} {reason}"))
}

/// The value of the `Mcp-Name` header for `request`, if its method requires one.
pub fn get_name_value(request: &Request) -> Option<Cow<'_, str>> {
    match get_name_key(request.method())? {
        "name" | "uri" => request.target().map(Into::into),
        key => json::unquote(json::find_member(request.get_params_untrimmed(), key)?),
    }
}

/// The parameter of `method` that the header `Mcp-Name` repeats.
pub fn get_name_key(method: &str) -> Option<&'static str> {
    match method {
        "tools/call" | "prompts/get" => Some("name"),
        "resources/read" => Some("uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => Some("taskId"),
        _ => None,
    }
}

fn strip_base64_wrapper(header: &str) -> Option<&str> {
    header.strip_prefix("=?base64?")?.strip_suffix("?=")
}

/// Encodes `value` for a header: unchanged if that is safe, and otherwise in base64.
pub fn encode(value: &str) -> Cow<'_, str> {
    let is_printable_ascii = value.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if is_printable_ascii && value.trim() == value && strip_base64_wrapper(value).is_none() {
        return value.into();
    }
    format!("=?base64?{}?=", json::get_base64_engine().encode(value)).into()
}

/// Decodes a header value. Returns `None` if its base64 is invalid.
pub fn decode(header: &str) -> Option<Cow<'_, str>> {
    let Some(encoded) = strip_base64_wrapper(header) else { return Some(header.into()) };
    String::from_utf8(json::get_base64_engine().decode(encoded).ok()?).ok().map(Cow::Owned)
}
