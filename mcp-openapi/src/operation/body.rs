//! The request body of an operation: its media type, its schema and the encoding of its fields.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use mime::Mime;
use serde_json::{Map, Value, json};

use super::parameter::{Location, Serialization, is_required};
use super::{Argument, BODY_KEY};
use crate::document::{Document, as_slice, get_prose, get_text, list_members};
use crate::media_type::{MediaKind, is_json, is_range, parse_media_type};
use crate::schema::{
    BASE64_NOTE, Converter, Usage, create_file_schema, create_object, describe, is_binary,
};

/// How many subschemas are searched for the properties of one body, or for the type of one property.
const MAX_VISITED_SCHEMAS: usize = 256;

pub(crate) struct Body {
    pub format: Arc<BodyFormat>,
    pub argument: Argument,
}

pub(crate) struct BodyFormat {
    /// Never `Wildcard`.
    pub kind: MediaKind,
    pub media_type: Mime,
    /// The fields of a form or a multipart body that do not have the default encoding.
    pub encodings: HashMap<String, Encoding>,
}

#[derive(Default)]
pub(crate) struct Encoding {
    pub serialization: Option<Serialization>,
    pub media_type: Option<Mime>,
    pub is_file: bool,
}

impl BodyFormat {
    pub(crate) fn is_merge_patch(&self) -> bool {
        self.media_type.subtype() == "merge-patch"
    }
}

pub(super) struct BodyParser<'a> {
    document: &'a Document,
    /// The format and the schema of each Request Body Object, which operations may share.
    parsed_bodies: HashMap<*const Value, (Arc<BodyFormat>, Value)>,
}

impl<'a> BodyParser<'a> {
    pub(super) fn new(document: &'a Document) -> Self {
        Self { document, parsed_bodies: HashMap::new() }
    }

    /// Parses a Request Body Object. Returns `None` if it has no content.
    pub(super) fn parse_request_body(
        &mut self,
        source: &'a Value,
        converter: &mut Converter<'a>,
    ) -> Option<Body> {
        let is_required = is_required(source);
        if let Some((format, schema)) = self.parsed_bodies.get(&std::ptr::from_ref(source)) {
            return Some(create_body(Arc::clone(format), schema.clone(), is_required));
        }
        let contents = list_members(&source["content"]).into_iter();
        let candidates =
            contents.map(|(name, content)| (self.classify(name, &content["schema"]), content));
        let (mut format, content) = candidates.min_by_key(|(format, _)| rank_format(format))?;
        let schema = converter.share(source, |converter| {
            let mut schema = self.convert_schema(&format, &content["schema"], converter);
            if matches!(format.kind, MediaKind::Form | MediaKind::Multipart) {
                schema = self.parse_encodings(&mut format, content, schema);
            }
            describe_body(schema, &format, source)
        });
        let format = Arc::new(format);
        self.parsed_bodies.insert(source, (Arc::clone(&format), schema.clone()));
        Some(create_body(format, schema, is_required))
    }

    /// Parses the `body` parameter of Swagger 2.0.
    pub(super) fn parse_body_parameter(
        &self,
        source: &'a Value,
        consumes: &[&str],
        converter: &mut Converter<'a>,
    ) -> Body {
        let schema = &source["schema"];
        let candidates = consumes.iter().map(|name| self.classify(name, schema));
        let format =
            candidates.min_by_key(rank_format).unwrap_or_else(|| self.classify("*/*", schema));
        let schema = match format.kind {
            MediaKind::Json => converter.share(source, |converter| {
                describe_body(converter.convert(schema, Usage::Value), &format, source)
            }),
            _ => describe_body(self.convert_schema(&format, schema, converter), &format, source),
        };
        create_body(Arc::new(format), schema, is_required(source))
    }

    /// A body that the document describes with a reference that cannot be followed.
    pub(super) fn create_unknown_body(&self) -> Body {
        create_body(Arc::new(self.classify("*/*", &Value::Null)), json!({}), false)
    }

    /// Selects how a value of `schema` is sent as the media type `name`.
    fn classify(&self, name: &str, schema: &'a Value) -> BodyFormat {
        let schema = self.document.resolve(schema).unwrap_or(schema);
        let media_type = parse_media_type(name).unwrap_or(mime::STAR_STAR);
        let is_structured = !is_binary(schema)
            && (matches!(schema["type"].as_str(), Some("object" | "array"))
                || ["properties", "allOf"].iter().any(|key| schema.get(key).is_some()));
        let is_string = schema["type"] == "string";
        let (kind, default_type) = match MediaKind::classify(&media_type) {
            MediaKind::Json => (MediaKind::Json, mime::APPLICATION_JSON),
            _ if is_binary(schema) && media_type.type_() != "multipart" => {
                (MediaKind::Binary, mime::APPLICATION_OCTET_STREAM)
            }
            MediaKind::Wildcard => (MediaKind::Json, mime::APPLICATION_JSON),
            MediaKind::Form if is_string => (MediaKind::Text, mime::TEXT_PLAIN_UTF_8),
            // A vendor type such as `application/vnd.example.v1`.
            MediaKind::Binary
                if is_structured && media_type.subtype().as_str().starts_with("vnd") =>
            {
                (MediaKind::Json, mime::APPLICATION_JSON)
            }
            MediaKind::Binary => (MediaKind::Binary, mime::APPLICATION_OCTET_STREAM),
            MediaKind::Multipart => (MediaKind::Multipart, mime::MULTIPART_FORM_DATA),
            kind => (kind, mime::TEXT_PLAIN_UTF_8),
        };
        let media_type = if is_range(&media_type) { default_type } else { media_type };
        BodyFormat { kind, media_type, encodings: HashMap::new() }
    }

    fn convert_schema(
        &self,
        format: &BodyFormat,
        schema: &'a Value,
        converter: &mut Converter<'a>,
    ) -> Value {
        let target = self.document.resolve(schema).unwrap_or(schema);
        match format.kind {
            MediaKind::Json => converter.convert(schema, Usage::Value),
            MediaKind::Text if target["type"] == "string" => {
                converter.convert(schema, Usage::Value)
            }
            // A multipart body has named parts, whatever its schema says.
            MediaKind::Multipart if is_binary(target) => json!({ "type": "object" }),
            MediaKind::Form | MediaKind::Multipart => {
                let is_multipart = format.kind == MediaKind::Multipart;
                let usage = if is_multipart { Usage::Multipart } else { Usage::Value };
                let parts = vec![converter.convert(schema, usage)];
                create_object([("type", "object".into()), ("allOf", parts.into())])
            }
            _ => json!({ "type": "string" }),
        }
    }

    /// Fills `format.encodings`. Returns `schema`, with a file's schema for each untyped property
    /// that has a binary encoding.
    fn parse_encodings(
        &self,
        format: &mut BodyFormat,
        content: &'a Value,
        mut schema: Value,
    ) -> Value {
        for (name, source) in list_members(&content["encoding"]) {
            let has_style =
                ["style", "explode", "allowReserved"].iter().any(|key| source.get(key).is_some());
            let encoding = Encoding {
                serialization: has_style
                    .then(|| Serialization::parse(source, Location::Query, false)),
                media_type: source["contentType"].as_str().and_then(parse_media_type),
                is_file: false,
            };
            format.encodings.insert(name.into(), encoding);
        }
        if format.kind != MediaKind::Multipart {
            return schema;
        }
        for part in self.list_applicable_schemas(&content["schema"], &[]) {
            for (name, property) in list_members(&part["properties"]) {
                let media_type =
                    format.encodings.get(name).and_then(|encoding| encoding.media_type.as_ref());
                let is_untyped_file = property.as_object().is_some_and(|keywords| {
                    keywords.keys().all(|keyword| keyword == "description" || keyword == "title")
                }) && media_type
                    .is_some_and(|media_type| !is_json(media_type));
                if is_untyped_file {
                    schema["properties"][name] = create_file_schema();
                }
                let parts = self.list_applicable_schemas(property, &["items"]);
                let file = parts.into_iter().find(|part| is_binary(part));
                if is_untyped_file || file.is_some() {
                    let encoding = format.encodings.entry(name.into()).or_default();
                    let declared_type = file.and_then(|file| file["contentMediaType"].as_str());
                    encoding.media_type =
                        encoding.media_type.take().or(declared_type.and_then(parse_media_type));
                    encoding.is_file = true;
                }
            }
        }
        schema
    }

    /// `schema` and the schemas that it includes through references, combinators and `keywords`.
    fn list_applicable_schemas(&self, schema: &'a Value, keywords: &[&str]) -> Vec<&'a Value> {
        let mut schemas = vec![schema];
        let mut visited = HashSet::from([std::ptr::from_ref(schema)]);
        let mut index = 0;
        while let Some(&schema) = schemas.get(index) {
            let target =
                schema["$ref"].as_str().and_then(|name| self.document.find_target(name).ok());
            let parts =
                ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|key| as_slice(&schema[key]));
            let children =
                parts.chain(target).chain(keywords.iter().filter_map(|key| schema.get(key)));
            let children = children.take(MAX_VISITED_SCHEMAS - schemas.len());
            schemas.extend(children.filter(|&child| visited.insert(child)));
            index += 1;
        }
        schemas
    }
}

/// Combines the `formData` parameters of Swagger 2.0 into one body.
pub(super) fn parse_form_parameters<'a>(
    sources: &[&'a Value],
    consumes: &[&str],
    converter: &mut Converter<'a>,
) -> Body {
    let is_consumed = |kind| {
        let mut media_types = consumes.iter().copied().filter_map(parse_media_type);
        media_types.any(|media_type| MediaKind::classify(&media_type) == kind)
    };
    let is_file = |source: &Value| is_binary(source) || is_binary(&source["items"]);
    let is_multipart = sources.iter().any(|source| is_file(source))
        || is_consumed(MediaKind::Multipart) && !is_consumed(MediaKind::Form);
    let mut properties = Map::new();
    let mut required = Vec::new();
    let mut encodings = HashMap::new();
    for &source in sources {
        let name = get_text(&source["name"]).unwrap_or_default();
        let schema =
            converter.share(source, |converter| converter.convert(source, Usage::Multipart));
        properties.insert(name.clone(), schema);
        required.extend(is_required(source).then(|| name.clone()));
        let serialization = Some(Serialization::parse(source, Location::Query, true));
        encodings
            .insert(name, Encoding { serialization, media_type: None, is_file: is_file(source) });
    }
    let (kind, media_type) = if is_multipart {
        (MediaKind::Multipart, mime::MULTIPART_FORM_DATA)
    } else {
        (MediaKind::Form, mime::APPLICATION_WWW_FORM_URLENCODED)
    };
    let is_required = !required.is_empty();
    let schema = create_object([
        ("description", "The fields of the form.".into()),
        ("properties", properties.into()),
        ("required", required.into()),
    ]);
    create_body(Arc::new(BodyFormat { kind, media_type, encodings }), schema, is_required)
}

fn create_body(format: Arc<BodyFormat>, schema: Value, is_required: bool) -> Body {
    Body { format, argument: Argument::new(BODY_KEY.into(), schema, is_required) }
}

/// The lowest rank is preferred. Plain JSON precedes the other JSON types.
fn rank_format(format: &BodyFormat) -> (MediaKind, bool) {
    (format.kind, format.media_type.essence_str() != "application/json")
}

fn describe_body(schema: Value, format: &BodyFormat, source: &Value) -> Value {
    let note = match format.kind {
        MediaKind::Binary => Some(BASE64_NOTE.to_owned()),
        MediaKind::Text => Some(format!("Text of type {}.", format.media_type.essence_str())),
        _ => None,
    };
    let parts: Vec<_> = get_prose(&source["description"]).into_iter().chain(note).collect();
    describe(schema, (!parts.is_empty()).then(|| parts.join("\n")))
}
