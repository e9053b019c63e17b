//! Writes the advertised schema of an [`InputSchema`](super::InputSchema), within the size that
//! hosts accept.

use serde_json::Value;

use crate::protocol::JsonObject;
use crate::schema::advertise::{
    add_length_bounds, create_object_schema, create_typed_schema, create_union,
    describe_truncated_type, get_type_name, set_keyword,
};
use crate::schema::shape::{Branch, Kind, List, Node, NodeId, Record, Shape};

/// Claude Desktop's connectors drop a tool whose input schema is larger.
const MAX_SCHEMA_BYTES: usize = 16_384;
/// An attempt is aborted at this estimated size. It exceeds the limit because duplicate branches
/// are removed afterwards.
const MAX_ESTIMATED_BYTES: usize = 3 * MAX_SCHEMA_BYTES;
/// The size of `{"type":"string"},`.
const BYTES_PER_NODE: usize = 18;
/// The deepest nesting of arrays and objects. Each level adds up to four levels of JSON, and
/// clients commonly reject a message that is over 128 deep.
const MAX_NESTING: usize = 16;

const OMISSION_NOTE: &str = "Its properties are omitted here. An error lists them.";

/// How much of a schema is written. The arguments are at depth 1, and each object adds a level.
#[derive(Clone, Copy)]
struct Detail {
    /// Objects at this depth are written without their properties.
    max_depth: usize,
    /// Deeper nodes have no description and no default.
    described_depth: usize,
    description_length: usize,
    /// A longer `enum` is omitted.
    choice_count: usize,
    /// The properties of one object, the required ones first.
    field_count: usize,
}

const ALL: usize = usize::MAX;

const fn define_detail(
    [max_depth, described_depth, description_length, choice_count, field_count]: [usize; 5],
) -> Detail {
    Detail { max_depth, described_depth, description_length, choice_count, field_count }
}

/// From the most to the least detailed.
const DETAIL_LEVELS: [Detail; 16] = [
    define_detail([ALL, ALL, ALL, ALL, ALL]),
    define_detail([ALL, ALL, 300, 300, ALL]),
    define_detail([ALL, 3, 200, 300, ALL]),
    define_detail([8, 2, 200, 100, ALL]),
    define_detail([5, 2, 200, 100, ALL]),
    define_detail([4, 2, 200, 100, ALL]),
    define_detail([3, 2, 200, 50, ALL]),
    define_detail([3, 2, 80, 50, ALL]),
    define_detail([2, 2, 80, 50, ALL]),
    define_detail([2, 1, 80, 30, ALL]),
    define_detail([2, 1, 30, 10, ALL]),
    define_detail([2, 0, 0, 10, ALL]),
    define_detail([2, 0, 0, 0, 256]),
    define_detail([1, 0, 0, 0, 256]),
    define_detail([1, 0, 0, 0, 64]),
    define_detail([1, 0, 0, 0, 8]),
];

/// The most detailed schema of the record at `root` that fits.
pub(super) fn advertise_pruned(shape: &Shape, root: NodeId) -> JsonObject {
    let write = |detail| {
        let mut writer = PruningWriter { shape, detail, ancestors: Vec::new(), estimated_bytes: 0 };
        let mut schema = writer.write_branch(shape.get_node(root).branches.first()?, 0)?;
        schema.entry("properties").or_insert_with(|| JsonObject::new().into());
        let byte_count = serde_json::to_vec(&schema).ok()?.len();
        (byte_count <= MAX_SCHEMA_BYTES).then_some(schema)
    };
    // A binary search that starts at the first level, which fits for most schemas.
    let mut levels = &DETAIL_LEVELS[..];
    let mut index = 0;
    let mut best = None;
    while let Some(&detail) = levels.get(index) {
        match write(detail) {
            Some(schema) => {
                best = Some(schema);
                levels = &levels[..index];
            }
            None => levels = &levels[index + 1..],
        }
        index = levels.len() / 2;
    }
    best.unwrap_or_else(|| create_object_schema(JsonObject::new(), Vec::new()))
}

/// Each method returns `None` once the schema is certain to be too large.
struct PruningWriter<'a> {
    shape: &'a Shape,
    detail: Detail,
    /// The arrays and objects that are being written.
    ancestors: Vec<&'a Branch>,
    estimated_bytes: usize,
}

impl<'a> PruningWriter<'a> {
    fn charge(&mut self, byte_count: usize) -> Option<()> {
        self.estimated_bytes += byte_count;
        (self.estimated_bytes <= MAX_ESTIMATED_BYTES).then_some(())
    }

    fn write_node(&mut self, node_id: NodeId, depth: usize) -> Option<JsonObject> {
        let node = self.shape.get_node(node_id);
        let is_null = |branch: &&Branch| matches!(branch.kind, Kind::Null);
        let mut schemas = Vec::new();
        for branch in node.branches.iter().filter(|branch| !is_null(branch)) {
            if !matches!(branch.kind, Kind::Choice(_)) {
                let mut schema = self.write_branch(branch, depth)?;
                self.prepend_description(&mut schema, branch.description.as_deref(), depth)?;
                schemas.push(schema);
            }
        }
        self.write_choices(node, depth, &mut schemas)?;
        let is_nullable = node.branches.iter().any(|branch| is_null(&branch));
        let mut schema = if schemas.is_empty() {
            // Hosts reject the type `null`, and coercion reads this string as null.
            create_string_enum(vec!["null".into()])
        } else {
            create_union(schemas)
        };
        // At depth 1, null means an absent argument, which is no information for the model.
        let null_note = (is_nullable && depth > 1).then_some("May be null.");
        self.prepend_description(&mut schema, null_note, depth)?;
        let description = node.annotations.get("description").and_then(Value::as_str);
        self.prepend_description(&mut schema, description, depth)?;
        for (keyword, value) in &node.annotations {
            if keyword != "description" && depth <= self.detail.described_depth {
                let byte_count = value.to_string().len();
                if byte_count <= self.detail.description_length {
                    self.charge(byte_count)?;
                    schema.insert(keyword.clone(), value.clone());
                }
            }
        }
        Some(schema)
    }

    fn prepend_description(
        &mut self,
        schema: &mut JsonObject,
        text: Option<&str>,
        depth: usize,
    ) -> Option<()> {
        let Some(text) = text.filter(|_| depth <= self.detail.described_depth) else {
            return Some(());
        };
        let mut text = match text.char_indices().nth(self.detail.description_length) {
            Some((end, _)) => format!("{}…", text[..end].trim_end()),
            None => text.to_owned(),
        };
        self.charge(text.len())?;
        if let Some(Value::String(detail)) = schema.get("description") {
            text.extend(["\n", detail]);
        }
        schema.insert("description".into(), text.into());
        Some(())
    }

    /// Adds one schema to `schemas` for each JSON type among the `enum` values of `node`. Gemini
    /// accepts only strings in an `enum`, so other values are listed in the description.
    fn write_choices(
        &mut self,
        node: &Node,
        depth: usize,
        schemas: &mut Vec<JsonObject>,
    ) -> Option<()> {
        let mut groups = Vec::<(&str, Vec<&Value>, Vec<String>)>::new();
        for branch in &node.branches {
            let Kind::Choice(values) = &branch.kind else { continue };
            for value in values.iter().take(self.detail.choice_count.saturating_add(1)) {
                let type_name = get_type_name(value);
                let index = groups.iter().position(|group| group.0 == type_name);
                let index = index.unwrap_or_else(|| {
                    groups.push((type_name, Vec::new(), Vec::new()));
                    groups.len() - 1
                });
                let (_, choices, notes) = &mut groups[index];
                if choices.len() <= self.detail.choice_count && !choices.contains(&value) {
                    self.charge(value.as_str().map_or(2, str::len) + 3)?;
                    choices.push(value);
                    let note = branch.description.as_ref().filter(|_| values.len() == 1);
                    notes.extend(note.map(|note| format!("{value}: {note}")));
                }
            }
        }
        for (type_name, choices, notes) in groups {
            let is_complete = choices.len() <= self.detail.choice_count;
            let mut schema = match type_name {
                "string" if is_complete => {
                    create_string_enum(choices.iter().copied().cloned().collect())
                }
                "array" => self.shape.advertise_any_list(),
                _ => create_typed_schema(type_name),
            };
            if is_complete && type_name != "string" {
                let choices: Vec<_> = choices.iter().map(|choice| choice.to_string()).collect();
                let prefix = if choices.len() == 1 { "Always" } else { "One of" };
                schema.insert(
                    "description".into(),
                    format!("{prefix} {}.", choices.join(", ")).into(),
                );
            }
            let notes = (!notes.is_empty()).then(|| notes.join("\n"));
            self.prepend_description(&mut schema, notes.as_deref(), depth)?;
            schemas.push(schema);
        }
        Some(())
    }

    fn write_branch(&mut self, branch: &'a Branch, depth: usize) -> Option<JsonObject> {
        self.charge(BYTES_PER_NODE)?;
        let mut truncated_schema = match &branch.kind {
            Kind::Record(_) => create_typed_schema("object"),
            Kind::List(_) => JsonObject::new(),
            Kind::Any => {
                self.charge(10 * BYTES_PER_NODE)?;
                return Some(self.shape.advertise_scalar(&branch.kind));
            }
            scalar => return Some(self.shape.advertise_scalar(scalar)),
        };
        let is_cycle = self.ancestors.iter().any(|ancestor| is_same_record(ancestor, branch));
        let is_record = matches!(branch.kind, Kind::Record(_));
        let is_too_deep = self.ancestors.len() >= MAX_NESTING
            || depth >= self.detail.max_depth
                && matches!(&branch.kind, Kind::Record(record) if !record.fields.is_empty());
        if is_cycle {
            let name = branch.definitions.first().map_or("object", String::as_str);
            return Some(describe_truncated_type(truncated_schema, name));
        }
        if is_too_deep && is_record {
            self.prepend_description(&mut truncated_schema, Some(OMISSION_NOTE), depth)?;
            return Some(truncated_schema);
        }
        if is_too_deep {
            return Some(self.shape.advertise_any_list());
        }
        self.ancestors.push(branch);
        let schema = match &branch.kind {
            Kind::List(list) => self.write_list(list, depth),
            Kind::Record(record) => self.write_record(record, depth),
            _ => None,
        };
        self.ancestors.pop();
        schema
    }

    fn write_list(&mut self, list: &List, depth: usize) -> Option<JsonObject> {
        let items = list.iter_item_nodes().filter(|&item| self.has_valid_value(item));
        let items: Vec<_> = items.collect();
        let items = items.into_iter().map(|item| self.write_node(item, depth));
        let items = items.collect::<Option<Vec<_>>>()?;
        let mut schema = create_typed_schema("array");
        let items =
            if items.is_empty() { create_typed_schema("string") } else { create_union(items) };
        schema.insert("items".into(), items.into());
        set_keyword(&mut schema, "uniqueItems", list.unique.then_some(true));
        Some(add_length_bounds(schema, list.length, "minItems", "maxItems"))
    }

    fn write_record(&mut self, record: &Record, depth: usize) -> Option<JsonObject> {
        let mut properties = JsonObject::new();
        let mut required = Vec::new();
        for field in record.fields.iter().take(self.detail.field_count) {
            if self.has_valid_value(field.node) {
                let key = field.get_advertised_key();
                self.charge(key.len() + 3)?;
                properties.insert(key.into(), self.write_node(field.node, depth + 1)?.into());
                required.extend(field.required.then_some(key));
            }
        }
        let mut schema = create_object_schema(properties, required);
        // An object with no `additionalProperties` already allows any value.
        let is_typed = |&rest: &NodeId| {
            self.has_valid_value(rest)
                && !self.shape.get_node(rest).iter_kinds().any(|kind| matches!(kind, Kind::Any))
        };
        if let Some(rest) = record.rest.filter(is_typed) {
            schema.insert("additionalProperties".into(), self.write_node(rest, depth + 1)?.into());
        }
        if record.fields.is_empty() && record.rest.is_some() {
            schema.remove("properties");
        }
        Some(add_length_bounds(schema, record.length, "minProperties", "maxProperties"))
    }

    /// False for the schema `false`.
    fn has_valid_value(&self, node_id: NodeId) -> bool {
        !self.shape.get_node(node_id).branches.is_empty()
    }
}

/// Whether both branches are the same object schema. Each use of a definition with keywords of its
/// own has a separate record, whose children are shared.
fn is_same_record(left: &Branch, right: &Branch) -> bool {
    let (Kind::Record(left), Kind::Record(right)) = (&left.kind, &right.kind) else { return false };
    left.rest == right.rest
        && left.fields.len() == right.fields.len()
        && (left.fields.iter().zip(&right.fields))
            .all(|(left, right)| left.node == right.node && left.name == right.name)
}

fn create_string_enum(values: Vec<Value>) -> JsonObject {
    let mut schema = create_typed_schema("string");
    schema.insert("enum".into(), values.into());
    schema
}
