//! Classifies the media types of request and response bodies.

use mime::Mime;

/// The variants are in the order of preference for a request body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum MediaKind {
    Json,
    Form,
    Multipart,
    Text,
    /// A range such as `*/*`.
    Wildcard,
    Binary,
}

/// Subtypes and suffixes that are text, although their type is not `text`.
const TEXT_SUBTYPES: [&str; 16] = [
    "csv",
    "graphql",
    "javascript",
    "json-seq",
    "jsonl",
    "jsonlines",
    "jwt",
    "ndjson",
    "sql",
    "toml",
    "x-javascript",
    "x-ndjson",
    "x-pem-file",
    "x-yaml",
    "xml",
    "yaml",
];

impl MediaKind {
    pub(crate) fn classify(media_type: &Mime) -> Self {
        let subtype = media_type.suffix().unwrap_or(media_type.subtype());
        match (media_type.type_().as_str(), subtype.as_str()) {
            (_, "json") => Self::Json,
            ("application", "x-www-form-urlencoded") => Self::Form,
            ("multipart", _) => Self::Multipart,
            ("text", _) => Self::Text,
            (_, subtype) if TEXT_SUBTYPES.contains(&subtype) => Self::Text,
            ("*" | "application", "*") => Self::Wildcard,
            _ => Self::Binary,
        }
    }
}

/// Parses the first media type of a comma-separated list.
pub(crate) fn parse_media_type(text: &str) -> Option<Mime> {
    text.split(',').next()?.trim().trim_end_matches(';').parse().ok()
}

pub(crate) fn is_json(media_type: &Mime) -> bool {
    MediaKind::classify(media_type) == MediaKind::Json
}

pub(crate) fn is_range(media_type: &Mime) -> bool {
    media_type.essence_str().contains('*')
}
