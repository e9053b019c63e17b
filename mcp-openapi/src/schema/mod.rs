//! Converts the schemas of all three OpenAPI versions to JSON Schema 2020-12.
//!
//! The target of each reference is converted once, into a table of definitions that all operations
//! share. Keywords that the core does not enforce are omitted, and so are left to the API.

mod constraints;
mod pattern;

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value, json};

use crate::document::{Document, as_slice, get_flag, get_prose, get_text, list_members};

/// Keywords that may declare more properties than `properties` does.
const OPEN_KEYWORDS: [&str; 5] =
    ["patternProperties", "then", "else", "dependentSchemas", "dependencies"];

pub(crate) const BASE64_NOTE: &str = "The content, in base64.";

/// How the value of a schema is sent.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Usage {
    Value,
    /// In a multipart body, where a binary string is a file.
    Multipart,
}

pub(crate) struct Definitions {
    /// The targets of the references in converted schemas.
    pub schemas: Value,
    /// Whether any schema allows null. If none does, the document does not say where it is valid.
    pub has_nullable_schema: bool,
    /// One for each reference that could not be followed.
    pub warnings: Vec<String>,
}

pub(crate) struct Converter<'a> {
    document: &'a Document,
    /// The key in `definitions` of each source schema.
    keys: HashMap<(*const Value, Usage), String>,
    pending_definitions: Vec<(String, &'a Value, Usage)>,
    definitions: Map<String, Value>,
    patterns: HashMap<&'a str, Option<String>>,
    /// The causes of references that could not be followed.
    broken_references: BTreeSet<String>,
    has_nullable_schema: bool,
}

impl<'a> Converter<'a> {
    pub(crate) fn new(document: &'a Document) -> Self {
        Self {
            document,
            keys: HashMap::new(),
            pending_definitions: Vec::new(),
            definitions: Map::new(),
            patterns: HashMap::new(),
            broken_references: BTreeSet::new(),
            has_nullable_schema: false,
        }
    }

    /// Converts the targets of all references so far.
    pub(crate) fn finish(mut self) -> Definitions {
        // A queue, since a chain of references can be longer than the stack allows.
        while let Some((key, schema, usage)) = self.pending_definitions.pop() {
            let converted = self.convert(schema, usage);
            self.definitions.insert(key, converted);
        }
        let describe = |cause| format!("{cause}. Its schema is left to the API");
        Definitions {
            schemas: self.definitions.into(),
            has_nullable_schema: self.has_nullable_schema,
            warnings: self.broken_references.into_iter().map(describe).collect(),
        }
    }

    /// A reference to the schema of the parameter or the request body `source`, which several
    /// operations may use. `convert` runs on the first use only.
    pub(crate) fn share(
        &mut self,
        source: &Value,
        convert: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let key = format!("@{source:p}");
        if !self.definitions.contains_key(&key) {
            let schema = convert(self);
            self.definitions.insert(key.clone(), schema);
        }
        json!({ "$ref": format!("#/{key}") })
    }

    /// A reference to the converted `schema`, which is the target of a `$ref`.
    fn define(&mut self, schema: &'a Value, name: &str, usage: Usage) -> Value {
        let definition_count = self.keys.len();
        let key = self.keys.entry((schema, usage)).or_insert_with(|| {
            let is_allowed =
                |character: &char| character.is_alphanumeric() || "_.-".contains(*character);
            let mut key: String = name.chars().filter(is_allowed).take(64).collect();
            if key.is_empty() || self.definitions.contains_key(&key) {
                key = format!("{key}({definition_count})");
            }
            self.definitions.insert(key.clone(), Value::Null);
            self.pending_definitions.push((key.clone(), schema, usage));
            key
        });
        json!({ "$ref": format!("#/{key}") })
    }

    pub(crate) fn convert(&mut self, schema: &'a Value, usage: Usage) -> Value {
        if !schema.is_object() {
            return if schema == false { false.into() } else { json!({}) };
        }
        let description = get_prose(&schema["description"]);
        if usage == Usage::Multipart && is_binary(schema) {
            return describe(create_file_schema(), description);
        }
        let mut output = Map::new();
        if let Some(reference) = schema["$ref"].as_str() {
            output = self.convert_reference(reference, usage);
        }
        let mut types = constraints::list_types(schema);
        let is_nullable = is_nullable(schema);
        self.has_nullable_schema |= is_nullable || types.contains(&"null");
        let is_composed =
            ["$ref", "allOf", "anyOf", "oneOf"].iter().any(|key| schema.get(key).is_some());
        let needs_null_branch = is_nullable && (is_composed || types.is_empty());
        if is_nullable && !needs_null_branch && !types.contains(&"null") {
            types.push("null");
        }
        constraints::convert_constraints(schema, &types, &mut output);
        match types[..] {
            [] => {}
            [name] => drop(output.insert("type".into(), name.into())),
            _ => drop(output.insert("type".into(), types.into())),
        }
        if let Some(source) = schema["pattern"].as_str() {
            let pattern =
                self.patterns.entry(source).or_insert_with(|| pattern::make_portable(source));
            output.extend(pattern.clone().map(|pattern| ("pattern".to_owned(), pattern.into())));
        }
        self.convert_subschemas(schema, usage, &mut output);
        self.convert_discriminator(schema, &mut output);
        let mut output = Value::Object(output);
        if needs_null_branch {
            output = create_object([("anyOf", vec![output, json!({ "type": "null" })].into())]);
        }
        // The title of a constant is the name of an enum's variant.
        let get_title = || schema.get("const").and_then(|_| get_prose(&schema["title"]));
        describe(output, description.or_else(get_title))
    }

    fn convert_reference(&mut self, reference: &'a str, usage: Usage) -> Map<String, Value> {
        let schema = match self.document.find_target(reference) {
            Ok(target) => self.define(target, self.document.get_reference_name(reference), usage),
            Err(cause) => {
                self.broken_references.insert(cause);
                // Under `allOf`, the target may have declared more properties.
                json!({ "additionalProperties": true })
            }
        };
        if let Value::Object(keywords) = schema { keywords } else { Map::new() }
    }

    /// OpenAPI 3.0 has no null type, so generators write that branch as `{"nullable": true}`.
    fn convert_branch(&mut self, branch: &'a Value, usage: Usage) -> Value {
        let converted = self.convert(branch, usage);
        let has_one_keyword = branch.as_object().is_some_and(|keywords| keywords.len() == 1);
        if has_one_keyword && is_nullable(branch) { json!({ "type": "null" }) } else { converted }
    }

    fn convert_subschemas(
        &mut self,
        schema: &'a Value,
        usage: Usage,
        output: &mut Map<String, Value>,
    ) {
        let required: Vec<_> = as_slice(&schema["required"]).iter().filter_map(get_text).collect();
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let (keyword, converted) = match (keyword.as_str(), value) {
                ("anyOf" | "oneOf", Value::Array(parts)) => (
                    keyword.as_str(),
                    parts.iter().map(|part| self.convert_branch(part, usage)).collect(),
                ),
                ("allOf" | "prefixItems", Value::Array(parts)) => {
                    (keyword.as_str(), parts.iter().map(|part| self.convert(part, usage)).collect())
                }
                ("items", Value::Array(parts)) => {
                    ("prefixItems", parts.iter().map(|part| self.convert(part, usage)).collect())
                }
                ("additionalProperties" | "unevaluatedProperties", _) => match get_flag(value) {
                    Some(is_allowed) => ("additionalProperties", is_allowed.into()),
                    None => ("additionalProperties", self.convert(value, usage)),
                },
                ("items", _) => ("items", self.convert(value, usage)),
                ("properties", Value::Object(_)) => {
                    let properties = list_members(value).into_iter();
                    let converted =
                        properties.map(|(name, property)| (name, self.convert(property, usage)));
                    ("properties", converted.collect())
                }
                _ => continue,
            };
            output.insert(keyword.into(), converted);
        }
        if !required.is_empty() {
            output.insert("required".into(), required.into());
        }
        if OPEN_KEYWORDS.iter().any(|keyword| schema.get(keyword).is_some()) {
            output.insert("additionalProperties".into(), true.into());
        }
    }

    /// Declares the discriminator's property, with the values that its mapping has for each branch.
    fn convert_discriminator(&self, schema: &Value, output: &mut Map<String, Value>) {
        let discriminator = &schema["discriminator"];
        let Some(name) = discriminator["propertyName"].as_str().or(discriminator.as_str()) else {
            return;
        };
        let Some(keyword) = ["oneOf", "anyOf"].into_iter().find(|&key| schema[key].is_array())
        else {
            // A value has the properties of a subtype, which this schema does not list.
            output.insert("additionalProperties".into(), true.into());
            return;
        };
        let mut tags = HashMap::<_, Vec<_>>::new();
        for (tag, target) in list_members(&discriminator["mapping"]) {
            tags.entry(target.as_str().and_then(|target| target.rsplit('/').next()))
                .or_default()
                .push(tag);
        }
        let branches = output.get_mut(keyword).and_then(Value::as_array_mut).into_iter().flatten();
        for (branch, source) in branches.zip(as_slice(&schema[keyword])) {
            let Some(reference) = source["$ref"].as_str() else { continue };
            let tag_schema = match tags.get(&Some(self.document.get_reference_name(reference))) {
                Some(tags) if !self.declares_choices(source, name) => json!({ "enum": tags }),
                _ => json!({}),
            };
            if self
                .document
                .resolve(source)
                .is_ok_and(|target| target.get("properties").or(target.get("allOf")).is_some())
            {
                let tagged = json!({ "properties": { name: tag_schema } });
                *branch = create_object([("allOf", vec![branch.take(), tagged].into())]);
            }
        }
    }

    /// Whether the property `name` of `schema` has its own `enum` or `const`, or is not a string.
    fn declares_choices(&self, schema: &Value, name: &str) -> bool {
        let property = self.document.resolve(schema).map(|schema| &schema["properties"][name]);
        property.and_then(|property| self.document.resolve(property)).is_ok_and(|property| {
            property.get("enum").or(property.get("const")).is_some()
                || property.get("type").is_some_and(|name| name != "string")
        })
    }
}

fn is_nullable(schema: &Value) -> bool {
    ["nullable", "x-nullable"].iter().any(|key| get_flag(&schema[key]) == Some(true))
}

/// Whether `schema` describes raw bytes.
pub(crate) fn is_binary(schema: &Value) -> bool {
    let has_raw_content = match schema["contentEncoding"].as_str() {
        Some(encoding) => encoding == "binary",
        None => schema["contentMediaType"].as_str().is_some_and(|name| !name.contains("json")),
    };
    let is_container = schema["type"] == "array" || schema["type"] == "object";
    schema["type"] == "file"
        || !is_container
            && (schema["format"] == "binary" || schema["format"] == "file" || has_raw_content)
}

/// The schema of a file in a multipart body.
pub(crate) fn create_file_schema() -> Value {
    json!({ "anyOf": [
        { "type": "string", "description": "The file's content, in base64." },
        {
            "type": "object",
            "properties": {
                "base64": { "type": "string" },
                "filename": { "type": "string" },
                "content_type": { "type": "string" },
            },
            "required": ["base64"],
            "additionalProperties": false,
        },
    ] })
}

/// Sets the description of `schema`, if there is one.
pub(crate) fn describe(mut schema: Value, description: Option<String>) -> Value {
    if let (Value::Object(keywords), Some(description)) = (&mut schema, description) {
        keywords.insert("description".into(), description.into());
    }
    schema
}

/// Unlike `json!`, this moves the values and does not copy them.
pub(crate) fn create_object<const N: usize>(members: [(&str, Value); N]) -> Value {
    members.into_iter().collect()
}
