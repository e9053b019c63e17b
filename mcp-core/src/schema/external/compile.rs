//! What compilation does differently for a schema that schemars did not generate.
//!
//! Such a schema may inherit from one definition twice, omit `type`, contradict itself, or expand
//! exponentially. Nodes are compiled from a queue, since a chain of references can have any length.

use std::collections::{HashMap, HashSet};

use regex_lite::{Regex, RegexBuilder};
use serde_json::Value;

use crate::schema::alternative::Alternative;
use crate::schema::compile::Compiler;
use crate::schema::shape::{Field, Kind, Node, NodeId, Shape};

/// Past any of these three limits, a node accepts every value.
const MAX_EXPANSION_DEPTH: usize = 64;
const MAX_ALTERNATIVE_COUNT: usize = 1024;
const MAX_NODE_STEPS: usize = 200_000;

/// The budget of a whole compilation is this, plus `STEPS_PER_VALUE` for each JSON value of input.
const BASE_STEPS: usize = 10_000_000;
const STEPS_PER_VALUE: usize = 100;
/// The cost of a node, a field or an enum value, which are retained.
const STEPS_PER_ALLOCATION: usize = 10;

const MAX_COMPILED_PATTERN_BYTES: usize = 256 * 1024;
/// The longest property name that Anthropic's API accepts.
const MAX_KEY_LENGTH: usize = 64;

pub(in crate::schema) struct ExternalState<'a> {
    pending_nodes: Vec<(NodeId, Vec<&'a Value>)>,
    patterns: HashMap<&'a str, Option<Regex>>,
    remaining_steps: usize,
}

impl<'a> ExternalState<'a> {
    pub(in crate::schema) fn defer_node(&mut self, node_id: NodeId, schemas: Vec<&'a Value>) {
        self.pending_nodes.push((node_id, schemas));
    }

    /// Returns `None` for a pattern with unsupported syntax, such as a lookahead.
    pub(in crate::schema) fn compile_pattern(&mut self, source: &'a str) -> Option<Regex> {
        let compile =
            || RegexBuilder::new(source).size_limit(MAX_COMPILED_PATTERN_BYTES).build().ok();
        self.patterns.entry(source).or_insert_with(compile).clone()
    }

    fn charge(&mut self, step_count: usize) -> Result<(), String> {
        self.remaining_steps = self.remaining_steps.checked_sub(step_count).ok_or_else(|| {
            format!(
                "the schemas' references expand past the limit of {BASE_STEPS} steps and \
                 {STEPS_PER_VALUE} for each value. Reduce the nesting of `allOf`, `anyOf` and `oneOf`"
            )
        })?;
        Ok(())
    }
}

impl Shape {
    /// Compiles `roots`. The node id of each is its index.
    pub(super) fn compile_external(roots: &[Value], definitions: &Value) -> Result<Self, String> {
        let value_count = roots.iter().chain([definitions]).map(count_values).sum::<usize>();
        let state = ExternalState {
            pending_nodes: Vec::new(),
            patterns: HashMap::new(),
            remaining_steps: BASE_STEPS.saturating_add(value_count.saturating_mul(STEPS_PER_VALUE)),
        };
        let mut compiler = Compiler::new(definitions);
        compiler.external = Some(state);
        compiler.nodes.resize_with(roots.len(), Node::default);
        for (node_id, root) in roots.iter().enumerate() {
            compiler.compile_pending_node(node_id, &[root])?;
        }
        while let Some((node_id, schemas)) =
            compiler.external.as_mut().and_then(|state| state.pending_nodes.pop())
        {
            compiler.compile_pending_node(node_id, &schemas)?;
        }
        let mut nodes = compiler.nodes;
        finish_fields(&mut nodes, roots.len());
        nodes.shrink_to_fit();
        Ok(Self { nodes, has_variants: true, has_decimals: false, is_external: true })
    }
}

impl<'a> Compiler<'a> {
    fn compile_pending_node(
        &mut self,
        node_id: NodeId,
        schemas: &[&'a Value],
    ) -> Result<(), String> {
        let mut expansion = Expansion { compiler: self, step_count: 0 };
        let expanded = expansion.expand_all(schemas.iter().copied(), Alternative::default(), 0);
        let step_count = expansion.step_count;
        let alternatives = match expanded {
            Ok(alternatives) => alternatives,
            Err(ExpansionError::TooComplex) => Vec::new(),
            Err(ExpansionError::UnknownReference(message)) => return Err(message),
        };
        let input_count = alternatives.iter().map(Alternative::count_entries).sum::<usize>();
        if let Some(state) = &mut self.external {
            state.charge(step_count + (input_count + 1) * STEPS_PER_ALLOCATION)?;
        }
        self.fill_node(node_id, &alternatives)?;
        // A contradiction is an error of the schema's author, so it does not reject every value.
        if self.nodes[node_id].branches.is_empty() && !schemas.contains(&&Value::Bool(false)) {
            self.fill_node(node_id, &[Alternative::default()])?;
            let description = schemas.iter().find_map(|schema| schema.get("description"));
            let description = description.map(|text| ("description".to_owned(), text.clone()));
            self.nodes[node_id].annotations.extend(description);
        }
        Ok(())
    }
}

enum ExpansionError {
    TooComplex,
    UnknownReference(String),
}

type Expanded<'a> = Result<Vec<Alternative<'a>>, ExpansionError>;

/// Expands the schemas of one node into alternatives.
struct Expansion<'c, 'a> {
    compiler: &'c Compiler<'a>,
    step_count: usize,
}

impl<'a> Expansion<'_, 'a> {
    fn expand_all(
        &mut self,
        schemas: impl Iterator<Item = &'a Value>,
        alternative: Alternative<'a>,
        depth: usize,
    ) -> Expanded<'a> {
        let mut alternatives = vec![alternative];
        for schema in schemas {
            let expand = |alternative| self.expand_schema(schema, alternative, depth);
            alternatives = concat_alternatives(alternatives.into_iter().map(expand))?;
        }
        Ok(alternatives)
    }

    fn expand_schema(
        &mut self,
        schema: &'a Value,
        mut alternative: Alternative<'a>,
        depth: usize,
    ) -> Expanded<'a> {
        self.step_count += alternative.schemas.len() + 1;
        if depth > MAX_EXPANSION_DEPTH || self.step_count > MAX_NODE_STEPS {
            return Err(ExpansionError::TooComplex);
        }
        let Some(keywords) = schema.as_object().filter(|_| !alternative.contains(schema)) else {
            return Ok(if schema == false { Vec::new() } else { vec![alternative] });
        };
        alternative.schemas.push(keywords);
        if alternative.schemas.len() > 1
            && keywords.contains_key("type")
            && alternative.intersect_types().is_some_and(|types| types.is_empty())
        {
            return Ok(Vec::new());
        }
        let reference = keywords.get("$ref").and_then(Value::as_str);
        let target = reference.map(|reference| self.compiler.resolve_reference(reference));
        let target = target.transpose().map_err(ExpansionError::UnknownReference)?;
        if alternative.definitions.is_empty() {
            alternative.definitions.extend(reference);
        }
        let get_subschemas = |keyword| keywords.get(keyword).and_then(Value::as_array);
        let parts = target.into_iter().chain(get_subschemas("allOf").into_iter().flatten());
        let mut alternatives = self.expand_all(parts, alternative, depth + 1)?;
        for branches in [get_subschemas("anyOf"), get_subschemas("oneOf")].into_iter().flatten() {
            let expand = |alternative| self.expand_union(branches, alternative, depth + 1);
            alternatives = concat_alternatives(alternatives.into_iter().map(expand))?;
        }
        Ok(alternatives)
    }

    fn expand_union(
        &mut self,
        branches: &'a [Value],
        alternative: Alternative<'a>,
        depth: usize,
    ) -> Expanded<'a> {
        // A subtype may inherit from the union that lists it, which selects its own branch.
        let is_applied = |branch: &Value| {
            let reference = branch.get("$ref").and_then(Value::as_str);
            let target = reference.and_then(|name| self.compiler.resolve_reference(name).ok());
            target.is_some_and(|target| alternative.contains(target))
        };
        self.step_count += branches.len();
        if branches.is_empty() || branches.iter().any(is_applied) {
            return Ok(vec![alternative]);
        }
        let expand = |branch| self.expand_schema(branch, alternative.clone(), depth);
        concat_alternatives(branches.iter().map(expand))
    }
}

fn concat_alternatives<'a>(parts: impl Iterator<Item = Expanded<'a>>) -> Expanded<'a> {
    let mut alternatives = Vec::new();
    for part in parts {
        alternatives.append(&mut part?);
        if alternatives.len() > MAX_ALTERNATIVE_COUNT {
            return Err(ExpansionError::TooComplex);
        }
    }
    Ok(alternatives)
}

fn count_values(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(count_values).sum::<usize>(),
        Value::Object(members) => 1 + members.values().map(count_values).sum::<usize>(),
        _ => 1,
    }
}

/// Makes `readOnly` fields optional, and assigns portable keys. The fields of the first
/// `root_count` nodes are arguments, which stay required.
fn finish_fields(nodes: &mut [Node], root_count: usize) {
    let take_read_only =
        |node: &mut Node| node.annotations.remove("readOnly").is_some_and(|value| value == true);
    let is_read_only: Vec<_> = nodes.iter_mut().map(take_read_only).collect();
    for (node_id, node) in nodes.iter_mut().enumerate() {
        for branch in &mut node.branches {
            let Kind::Record(record) = &mut branch.kind else { continue };
            for field in record.fields.iter_mut().filter(|_| node_id >= root_count) {
                field.required &= !is_read_only[field.node];
            }
            assign_portable_keys(&mut record.fields);
        }
    }
}

fn assign_portable_keys(fields: &mut [Field]) {
    if fields.iter().all(|field| is_portable_key(&field.name)) {
        return;
    }
    let mut used_keys: HashSet<_> = fields.iter().map(|field| field.name.clone()).collect();
    let mut last_suffixes = HashMap::new();
    for field in fields.iter_mut().filter(|field| !is_portable_key(&field.name)) {
        let stem = make_portable_key(&field.name);
        let suffix = last_suffixes.entry(stem.clone()).or_insert(1usize);
        let mut key = stem.clone();
        while !used_keys.insert(key.clone()) {
            *suffix += 1;
            let suffix = format!("_{suffix}");
            key = [&stem[..stem.len().min(MAX_KEY_LENGTH - suffix.len())], &suffix].concat();
        }
        field.portable_key = Some(key.into());
    }
}

fn is_portable_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.-".contains(character)
}

fn is_portable_key(name: &str) -> bool {
    (1..=MAX_KEY_LENGTH).contains(&name.len()) && name.chars().all(is_portable_character)
}

/// Converts `name` to a property name that model APIs accept: `page[size]` becomes `page_size`.
fn make_portable_key(name: &str) -> String {
    let words = name.split(|character| !is_portable_character(character));
    let mut key = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    key.truncate(MAX_KEY_LENGTH);
    if key.is_empty() { "property".into() } else { key }
}
