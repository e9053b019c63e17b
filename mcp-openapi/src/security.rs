//! The security schemes of a document.

use serde_json::Value;

use crate::document::{Document, as_slice, get_text, list_members};

/// A named way to send a secret.
#[derive(Debug)]
pub(crate) struct Scheme {
    pub name: String,
    /// `None` for a type that needs more than a secret, such as mutual TLS.
    pub placement: Option<Placement>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Placement {
    /// `Authorization: Basic`, for a secret of the form `user:password`.
    Basic,
    /// `Authorization`, with this scheme before the secret.
    Authorization(String),
    Header(String),
    Query(String),
    Cookie(String),
}

/// Alternative sets of schemes, each scheme as an index into the document's list.
pub(crate) type Requirements = Vec<Vec<usize>>;

/// The document's schemes, sorted by name.
pub(crate) fn parse_schemes(document: &Document) -> Vec<Scheme> {
    let root = document.get_root();
    let schemes = if document.is_swagger {
        &root["securityDefinitions"]
    } else {
        &root["components"]["securitySchemes"]
    };
    let parse = |(name, scheme): (&str, _)| Scheme {
        name: name.into(),
        placement: document.resolve(scheme).ok().and_then(parse_placement),
    };
    list_members(document.resolve(schemes).unwrap_or(schemes)).into_iter().map(parse).collect()
}

fn parse_placement(scheme: &Value) -> Option<Placement> {
    let get_lowercase = |key: &str| scheme[key].as_str().map(str::to_ascii_lowercase);
    let bearer = || Placement::Authorization("Bearer".into());
    Some(match &*get_lowercase("type")? {
        "basic" => Placement::Basic,
        "oauth2" | "openidconnect" => bearer(),
        "http" => match &*get_lowercase("scheme")? {
            "basic" => Placement::Basic,
            "bearer" => bearer(),
            "digest" | "negotiate" | "ntlm" => return None,
            _ => Placement::Authorization(get_text(&scheme["scheme"])?),
        },
        "apikey" => match (&*get_lowercase("in")?, get_text(&scheme["name"])?) {
            ("header", name) => Placement::Header(name),
            ("query", name) => Placement::Query(name),
            ("cookie", name) => Placement::Cookie(name),
            _ => return None,
        },
        _ => return None,
    })
}

/// Parses a `security` field. Returns `None` if it is absent.
pub(crate) fn parse_requirements(security: &Value, schemes: &[Scheme]) -> Option<Requirements> {
    let find_index = |name| schemes.binary_search_by_key(&name, |scheme| &*scheme.name).ok();
    let parse =
        |set| list_members(set).into_iter().filter_map(|(name, _)| find_index(name)).collect();
    security.is_array().then(|| as_slice(security).iter().map(parse).collect())
}
