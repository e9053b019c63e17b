//! The path, query, header and cookie parameters of an operation.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::{Argument, BODY_KEY};
use crate::document::{get_flag, get_prose, get_text, list_members};
use crate::media_type::{is_json, parse_media_type};
use crate::schema::{Converter, Usage, describe};
use crate::security::Placement;

/// Headers that frame the message or carry credentials. A parameter with such a name is ignored.
const RESERVED_HEADERS: [&str; 16] = [
    "accept",
    "accept-encoding",
    "authorization",
    "connection",
    "content-length",
    "content-type",
    "cookie",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

const LOCATIONS: [&str; 6] = ["path", "query", "header", "cookie", "body", "formData"];

/// A Parameter Object, with its reference resolved.
pub(super) struct ParameterSource<'a> {
    pub name: String,
    /// One of `LOCATIONS`.
    pub location: &'static str,
    pub value: &'a Value,
}

impl<'a> ParameterSource<'a> {
    pub(super) fn parse(value: &'a Value) -> Result<Self, String> {
        let name = get_text(&value["name"]).unwrap_or_default();
        let declared = value["in"].as_str().unwrap_or_default().trim();
        match LOCATIONS.into_iter().find(|location| location.eq_ignore_ascii_case(declared)) {
            None => Err(format!("the parameter `{name}` has the unknown location `{declared}`")),
            Some(location) if name.is_empty() && location != "body" => {
                Err("a parameter has no `name`".into())
            }
            Some(location) => Ok(Self { name, location, value }),
        }
    }
}

/// Whether a parameter or a request body is required.
pub(super) fn is_required(source: &Value) -> bool {
    get_flag(&source["required"]) == Some(true)
}

pub(crate) struct Parameter {
    /// The name in the request.
    pub name: String,
    pub location: Location,
    pub serialization: Serialization,
    pub argument: Argument,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Location {
    Path,
    Query,
    Header,
    Cookie,
}

#[derive(Clone, Copy)]
pub(crate) struct Serialization {
    pub style: Style,
    pub explode: bool,
    pub allows_reserved: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    /// `simple`, `form`, `spaceDelimited`, `pipeDelimited` or a `collectionFormat`, which differ
    /// in the character between items.
    Delimited(char),
    Label,
    Matrix,
    DeepObject,
    /// The value's JSON text.
    Json,
}

impl Location {
    pub(super) fn parse(name: &str) -> Option<Self> {
        [Self::Path, Self::Query, Self::Header, Self::Cookie]
            .into_iter()
            .find(|location| location.as_str() == name)
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Header => "header",
            Self::Cookie => "cookie",
        }
    }
}

impl Serialization {
    /// Parses the fields of a Parameter Object or an Encoding Object.
    pub(super) fn parse(source: &Value, location: Location, is_swagger: bool) -> Self {
        let has_name = matches!(location, Location::Query | Location::Cookie);
        let name = source[if is_swagger { "collectionFormat" } else { "style" }].as_str();
        let style = match name.unwrap_or_default() {
            "ssv" | "spaceDelimited" => Style::Delimited(' '),
            "tsv" => Style::Delimited('\t'),
            "pipes" | "pipeDelimited" => Style::Delimited('|'),
            "label" if location == Location::Path => Style::Label,
            "matrix" if location == Location::Path => Style::Matrix,
            "deepObject" if has_name => Style::DeepObject,
            _ => Style::Delimited(','),
        };
        let is_exploded_by_default = has_name
            && if is_swagger {
                name == Some("multi")
            } else {
                matches!(name, None | Some("form" | "cookie"))
            };
        Self {
            style,
            explode: get_flag(&source["explode"]).unwrap_or(is_exploded_by_default),
            allows_reserved: location == Location::Query
                && get_flag(&source["allowReserved"]) == Some(true),
        }
    }
}

impl Parameter {
    pub(super) fn parse<'a>(
        name: String,
        location: Location,
        source: &'a Value,
        is_swagger: bool,
        converter: &mut Converter<'a>,
    ) -> Self {
        let mut serialization = Serialization::parse(source, location, is_swagger);
        // Swagger 2.0 has the schema's keywords in the parameter itself.
        let mut schema = source.get("schema").unwrap_or(source);
        if let Some((media_type, content)) = list_members(&source["content"]).first() {
            schema = &content["schema"];
            if parse_media_type(media_type).is_some_and(|media_type| is_json(&media_type)) {
                serialization.style = Style::Json;
            }
        }
        let schema = converter.share(source, |converter| {
            describe(converter.convert(schema, Usage::Value), get_prose(&source["description"]))
        });
        let is_required = location == Location::Path || is_required(source);
        Self {
            argument: Argument::new(name.clone(), schema, is_required),
            name,
            location,
            serialization,
        }
    }

    /// The parameter for a variable of the path that the document does not declare.
    pub(super) fn from_variable(name: &str) -> Self {
        Self {
            name: name.into(),
            location: Location::Path,
            serialization: Serialization::parse(&Value::Null, Location::Path, false),
            argument: Argument::new(name.into(), json!({ "type": "string" }), true),
        }
    }

    pub(super) fn is_reserved_header(&self) -> bool {
        RESERVED_HEADERS.iter().any(|name| self.is_header(name))
    }

    pub(crate) fn is_header(&self, name: &str) -> bool {
        self.location == Location::Header && self.name.eq_ignore_ascii_case(name)
    }

    /// Whether a credential with `placement` is sent in this parameter.
    pub(super) fn has_placement(&self, placement: &Placement) -> bool {
        match placement {
            Placement::Header(name) => self.is_header(name),
            Placement::Query(name) => self.location == Location::Query && self.name == *name,
            Placement::Cookie(name) => self.location == Location::Cookie && self.name == *name,
            Placement::Basic | Placement::Authorization(_) => self.is_header("authorization"),
        }
    }
}

/// Appends the location to the key of each parameter whose name is also another argument's.
pub(super) fn make_keys_unique(parameters: &mut [Parameter], has_body: bool) {
    let mut counts = HashMap::from([(BODY_KEY.to_owned(), usize::from(has_body))]);
    for parameter in parameters.iter() {
        *counts.entry(parameter.name.clone()).or_default() += 1;
    }
    let mut used_keys: HashSet<_> = counts.keys().cloned().collect();
    for parameter in parameters.iter_mut().filter(|parameter| counts[&parameter.name] > 1) {
        let key = &mut parameter.argument.key;
        while !used_keys.insert(key.clone()) {
            key.extend(["_", parameter.location.as_str()]);
        }
    }
}
