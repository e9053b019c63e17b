//! The `Bearer` challenge of a `WWW-Authenticate` header (RFC 6750 and RFC 9728).

use std::collections::{BTreeSet, HashMap};

use reqwest::header::WWW_AUTHENTICATE;
use reqwest::{Response, StatusCode};

pub(super) type Scopes = BTreeSet<String>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Challenge {
    pub(super) resource_metadata_url: Option<String>,
    pub(super) scopes: Scopes,
    /// Whether the token is valid, but lacks one of `scopes`.
    pub(super) is_step_up: bool,
}

impl Challenge {
    /// Returns the challenge of `response`, if another access token could resolve it.
    pub(crate) fn from_response(response: &Response) -> Option<Self> {
        let status = response.status();
        if !matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return None;
        }
        let headers = response.headers().get_all(WWW_AUTHENTICATE);
        let mut params = match headers.iter().next() {
            // Revision 2025-03-26 does not require the header.
            None => HashMap::new(),
            Some(_) => headers.iter().find_map(|header| {
                parse_bearer_params(&String::from_utf8_lossy(header.as_bytes()))
            })?,
        };
        let is_step_up = params.get("error").is_some_and(|error| error == "insufficient_scope");
        (is_step_up || status == StatusCode::UNAUTHORIZED).then(|| Self {
            resource_metadata_url: params.remove("resource_metadata"),
            scopes: parse_scopes(params.get("scope")),
            is_step_up,
        })
    }
}

/// Collects the scopes in `lists`, each of which is delimited by spaces.
pub(super) fn parse_scopes(lists: impl IntoIterator<Item = impl AsRef<str>>) -> Scopes {
    let mut scopes = Scopes::new();
    for list in lists {
        scopes.extend(list.as_ref().split_whitespace().map(String::from));
    }
    scopes
}

fn is_separator(character: char) -> bool {
    matches!(character, ',' | ' ' | '\t')
}

/// Returns the parameters of the first `Bearer` challenge in `header`, by lowercase name.
///
/// Unlike RFC 9110, it accepts unquoted URLs and parameters without commas, which servers send.
fn parse_bearer_params(header: &str) -> Option<HashMap<String, String>> {
    let mut params: Option<HashMap<_, _>> = None;
    let mut rest = header.trim_start_matches(is_separator);
    while !rest.is_empty() {
        let name_end = rest.find(|character| character == '=' || is_separator(character));
        let (name, after_name) = rest.split_at(name_end.unwrap_or(rest.len()));
        if let Some(after_equals) = after_name.trim_start().strip_prefix('=') {
            let (value, after_value) = split_value(after_equals.trim_start());
            if let Some(params) = &mut params {
                params.entry(name.to_ascii_lowercase()).or_insert(value);
            }
            rest = after_value;
        } else if params.is_some() {
            // `name` is the scheme of the next challenge.
            break;
        } else {
            params = name.eq_ignore_ascii_case("bearer").then(HashMap::new);
            rest = after_name;
        }
        rest = rest.trim_start_matches(is_separator);
    }
    params
}

/// Splits `text` into its leading token or quoted string, and the remainder.
fn split_value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_at(text.find(is_separator).unwrap_or(text.len()));
        return (value.into(), rest);
    };
    let mut value = String::new();
    let mut characters = quoted.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' => value.extend(characters.next()),
            _ => value.push(character),
        }
    }
    (value, characters.as_str())
}
