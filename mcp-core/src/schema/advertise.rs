//! Writes a [`Shape`] in the subset of JSON Schema that every host accepts.
//!
//! A host that rejects one schema may drop all of a server's tools, so the output has no
//! references, no `const`, no type arrays, no `prefixItems` and no bare `true`. See
//! `docs/schemas.md`.

use serde_json::{Value, json};

use super::shape::{Branch, Kind, Length, List, NodeId, Record, Shape};
use crate::protocol::JsonObject;

/// After this many nodes, named types are truncated like cycles, because inlining can grow
/// exponentially.
const NODE_BUDGET: usize = 5000;

/// Whether a schema describes arguments or results.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    Input,
    /// Hosts validate a result after the tool has run, so the schema has types only, null included.
    Output,
}

impl Shape {
    /// The schema of one node.
    pub(crate) fn advertise(&self, node_id: NodeId, direction: Direction) -> JsonObject {
        SchemaWriter::new(self, direction).write_node(node_id)
    }

    /// The input schema of a kind that has no child nodes.
    pub(super) fn advertise_scalar(&self, kind: &Kind) -> JsonObject {
        SchemaWriter::new(self, Direction::Input).write_kind(kind)
    }

    /// The input schema of an array with items of any type.
    pub(super) fn advertise_any_list(&self) -> JsonObject {
        SchemaWriter::new(self, Direction::Input).write_any_list()
    }

    /// The schema of a tool's arguments. The root must be one object, so variants are merged.
    pub(crate) fn advertise_arguments(&self) -> JsonObject {
        let mut writer = SchemaWriter::new(self, Direction::Input);
        let records: Vec<_> = self.iter_records().collect();
        if let [_] = records[..] {
            let branches = &self.get_node(Self::ROOT).branches;
            let mut root = writer.write_branch(&branches[0]);
            root.remove("description");
            return root;
        }
        let mut properties = JsonObject::new();
        let mut required = Vec::new();
        for field in records.iter().flat_map(|record| &record.fields) {
            if properties.contains_key(&field.name) {
                continue;
            }
            let variants: Vec<_> =
                records.iter().filter_map(|record| record.find_field(&field.name)).collect();
            if variants.len() == records.len() && variants.iter().all(|field| field.required) {
                required.push(field.name.as_str());
            }
            let schemas = variants.iter().map(|field| writer.write_node(field.node)).collect();
            properties.insert(field.name.clone(), create_union(schemas).into());
        }
        create_object_schema(properties, required)
    }
}

struct SchemaWriter<'a> {
    shape: &'a Shape,
    direction: Direction,
    /// The named types that are being written.
    active_definitions: Vec<&'a str>,
    written_node_count: usize,
}

impl<'a> SchemaWriter<'a> {
    fn new(shape: &'a Shape, direction: Direction) -> Self {
        Self { shape, direction, active_definitions: Vec::new(), written_node_count: 0 }
    }

    fn write_node(&mut self, node_id: NodeId) -> JsonObject {
        self.written_node_count += 1;
        let node = self.shape.get_node(node_id);
        let has_non_null_kind = node.iter_kinds().any(|kind| !matches!(kind, Kind::Null));
        let drops_null =
            self.direction == Direction::Input && has_non_null_kind && !node.has_explicit_null;
        let advertised_branches = node
            .branches
            .iter()
            .filter(|branch| !(drops_null && matches!(branch.kind, Kind::Null)));
        let mut schema =
            create_union(advertised_branches.map(|branch| self.write_branch(branch)).collect());
        for (key, annotation) in &node.annotations {
            match (schema.get_mut(key), annotation) {
                (Some(Value::String(detail)), Value::String(text)) if key == "description" => {
                    *detail = format!("{text}\n{detail}");
                }
                _ => {
                    schema.insert(key.clone(), annotation.clone());
                }
            }
        }
        schema
    }

    fn write_branch(&mut self, branch: &'a Branch) -> JsonObject {
        let names = || branch.definitions.iter().map(String::as_str);
        let recursive_name = names().find(|name| {
            self.written_node_count > NODE_BUDGET || self.active_definitions.contains(name)
        });
        let depth = self.active_definitions.len();
        self.active_definitions.extend(names());
        let mut schema = match (&branch.kind, recursive_name) {
            (Kind::Record(_), Some(name)) => {
                describe_truncated_type(create_typed_schema("object"), name)
            }
            (Kind::List(_), Some(name)) => describe_truncated_type(self.write_any_list(), name),
            (kind, _) => {
                let mut schema = self.write_kind(kind);
                set_keyword(&mut schema, "description", branch.description.clone());
                schema
            }
        };
        self.active_definitions.truncate(depth);
        // The descriptions of a unit enum's variants are concatenated, so each is prefixed with its
        // value.
        if let (Kind::Choice(values), Some(text)) = (&branch.kind, &branch.description) {
            let names = values.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
            schema.insert("description".into(), format!("{names}: {text}").into());
        }
        schema
    }

    fn write_kind(&mut self, kind: &'a Kind) -> JsonObject {
        match kind {
            Kind::Any => {
                let mut branches = list_non_array_schemas();
                branches.push(self.write_any_list());
                branches.extend(
                    (self.direction == Direction::Output).then(|| create_typed_schema("null")),
                );
                create_union(branches)
            }
            Kind::Null => create_typed_schema("null"),
            Kind::Boolean => create_typed_schema("boolean"),
            Kind::Number(range) if self.direction == Direction::Output => {
                create_typed_schema(if range.integer { "integer" } else { "number" })
            }
            Kind::Number(range) => {
                let mut schema =
                    create_typed_schema(if range.integer { "integer" } else { "number" });
                for (keyword, bound) in [
                    ("minimum", range.min),
                    ("maximum", range.max),
                    ("exclusiveMinimum", range.exclusive_min),
                    ("exclusiveMaximum", range.exclusive_max),
                    ("multipleOf", range.multiple_of),
                ] {
                    set_keyword(&mut schema, keyword, bound.map(|bound| bound.to_json()));
                }
                schema
            }
            Kind::Text(text) => {
                let mut schema = add_length_bounds(
                    create_typed_schema("string"),
                    text.length,
                    "minLength",
                    "maxLength",
                );
                set_keyword(
                    &mut schema,
                    "pattern",
                    text.patterns.first().map(|regex| regex.as_str()),
                );
                let format = text.format.as_ref().filter(|format| format.is_advertised());
                set_keyword(&mut schema, "format", format.map(|format| &*format.name));
                schema
            }
            Kind::Choice(values) => create_union(values.iter().map(create_enum_schema).collect()),
            Kind::List(list) => self.write_list(list),
            Kind::Record(record) => self.write_record(record),
        }
    }

    /// An array with items of any type. Model APIs reject an array schema without `items`.
    fn write_any_list(&self) -> JsonObject {
        let mut schema = create_typed_schema("array");
        let items =
            (self.direction == Direction::Input).then(|| create_union(list_non_array_schemas()));
        set_keyword(&mut schema, "items", items);
        schema
    }

    fn write_list(&mut self, list: &List) -> JsonObject {
        let items =
            create_union(list.iter_item_nodes().map(|item| self.write_node(item)).collect());
        let mut schema = create_typed_schema("array");
        schema.insert("items".into(), items.into());
        if self.direction == Direction::Output {
            return schema;
        }
        set_keyword(&mut schema, "uniqueItems", list.unique.then_some(true));
        add_length_bounds(schema, list.length, "minItems", "maxItems")
    }

    fn write_record(&mut self, record: &Record) -> JsonObject {
        let fields = record.fields.iter();
        let properties =
            fields.clone().map(|field| (field.name.clone(), self.write_node(field.node).into()));
        let required = fields.filter(|field| field.required).map(|field| field.name.as_str());
        let mut schema = create_object_schema(properties.collect(), required.collect());
        set_keyword(
            &mut schema,
            "additionalProperties",
            record.rest.map(|values| self.write_node(values)),
        );
        if record.fields.is_empty() && record.rest.is_some() {
            schema.remove("properties");
        }
        if self.direction == Direction::Output {
            return schema;
        }
        add_length_bounds(schema, record.length, "minProperties", "maxProperties")
    }
}

pub(super) fn set_keyword(schema: &mut JsonObject, keyword: &str, value: Option<impl Into<Value>>) {
    schema.extend(value.map(|value| (keyword.to_owned(), value.into())));
}

pub(super) fn create_typed_schema(name: &str) -> JsonObject {
    JsonObject::from_iter([("type".to_owned(), name.into())])
}

fn list_non_array_schemas() -> Vec<JsonObject> {
    ["string", "number", "boolean", "object"].map(create_typed_schema).into()
}

pub(super) fn add_length_bounds(
    mut schema: JsonObject,
    length: Length,
    min_keyword: &str,
    max_keyword: &str,
) -> JsonObject {
    set_keyword(&mut schema, min_keyword, length.min);
    set_keyword(&mut schema, max_keyword, length.max);
    schema
}

pub(super) fn create_object_schema(properties: JsonObject, required: Vec<&str>) -> JsonObject {
    let mut schema = create_typed_schema("object");
    schema.insert("properties".into(), properties.into());
    set_keyword(&mut schema, "required", (!required.is_empty()).then_some(required));
    schema
}

pub(super) fn describe_truncated_type(mut schema: JsonObject, reference: &str) -> JsonObject {
    let name = reference.rsplit('/').next().unwrap_or(reference);
    let text = format!("A nested {name}, of the same form as the one that holds it.");
    schema.insert("description".into(), text.into());
    schema
}

pub(super) fn get_type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn create_enum_schema(value: &Value) -> JsonObject {
    let mut schema = create_typed_schema(get_type_name(value));
    schema.insert("enum".into(), json!([value]));
    schema
}

/// The union of `schemas`, with duplicates removed and enums of the same type merged.
pub(super) fn create_union(schemas: Vec<JsonObject>) -> JsonObject {
    let flatten_union = |schema: JsonObject| match schema.get("anyOf") {
        Some(Value::Array(branches)) if schema.len() == 1 => {
            branches.iter().filter_map(Value::as_object).cloned().collect()
        }
        _ => vec![schema],
    };
    let mut branches = Vec::<JsonObject>::new();
    for schema in schemas.into_iter().flat_map(flatten_union) {
        let is_mergeable = |other: &&mut JsonObject| {
            [&schema, other].iter().all(|candidate| candidate.contains_key("enum"))
                && other.get("type") == schema.get("type")
        };
        if branches.contains(&schema) {
            continue;
        }
        match branches.iter_mut().find(is_mergeable) {
            Some(other) => merge_enums(other, schema),
            None => branches.push(schema),
        }
    }
    match branches.len() {
        // A type with no variants has no valid value, and validation rejects every input.
        0 => create_typed_schema("null"),
        1 => branches.remove(0),
        _ => JsonObject::from_iter([("anyOf".to_owned(), branches.into())]),
    }
}

fn merge_enums(merged: &mut JsonObject, other: JsonObject) {
    for (keyword, addition) in other {
        match (merged.get_mut(&keyword), addition) {
            (Some(Value::Array(values)), Value::Array(mut additional)) => {
                additional.retain(|value| !values.contains(value));
                values.append(&mut additional);
            }
            (Some(Value::String(text)), Value::String(additional)) if keyword == "description" => {
                text.extend(["\n", &additional]);
            }
            (None, addition) => {
                merged.insert(keyword, addition);
            }
            (Some(_), _) => {}
        }
    }
}
