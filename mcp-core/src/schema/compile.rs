//! Compiles schemars's JSON Schema into a [`Shape`].
//!
//! Several schemas apply to one position in a value: its own, a `$ref`, each `allOf` part and one
//! branch of each `anyOf`. Expanding them yields a list of alternatives, each a conjunction of
//! schemas. Nodes are memoized by their source schemas, so a recursive type becomes a cycle.

use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;
use regex_lite::Regex;
use schemars::SchemaGenerator;
use serde_json::Value;

use super::alternative::Alternative;
use super::extension;
use super::external::ExternalState;
use super::format::Format;
use super::shape::{Branch, Field, Kind, List, Node, NodeId, Record, Shape, Text};
use crate::protocol::JsonObject;
use crate::util::doc_comment;

impl Shape {
    /// Compiles `schema`, whose references point into the definitions of `generator`.
    pub(crate) fn compile(schema: &Value, generator: &mut SchemaGenerator) -> Result<Self, String> {
        let definitions = Value::from_iter([("$defs", generator.take_definitions(true))]);
        let mut compiler = Compiler::new(&definitions);
        compiler.is_output = generator.contract().is_serialize();
        compiler.compile_node(vec![schema])?;
        let mut nodes = compiler.nodes;
        nodes.shrink_to_fit();
        mark_checked_nodes(&mut nodes);
        let has_variants =
            nodes.iter().any(|node| node.branches.len() > 1 && node.get_single_kind().is_none());
        let has_decimals = nodes.iter().any(Node::is_decimal);
        Ok(Self { nodes, has_variants, has_decimals, is_external: false })
    }
}

/// Sets `needs_check` on each node with a constraint that serde does not enforce, and on its
/// ancestors.
fn mark_checked_nodes(nodes: &mut [Node]) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for node_id in (0..nodes.len()).rev() {
            let needs_check = nodes[node_id].iter_kinds().any(|kind| {
                kind.is_bounded()
                    || kind.is_stricter_than_serde()
                    || kind.list_children().into_iter().any(|child| nodes[child].needs_check)
            });
            changed |= needs_check != nodes[node_id].needs_check;
            nodes[node_id].needs_check = needs_check;
        }
    }
}

pub(super) struct Compiler<'a> {
    definitions: &'a Value,
    is_output: bool,
    /// Set for schemas that schemars did not generate.
    pub external: Option<ExternalState<'a>>,
    pub nodes: Vec<Node>,
    node_cache: HashMap<Vec<*const Value>, NodeId>,
}

/// The formats that are advertised for an external schema. Validators warn about others.
const STANDARD_FORMATS: [&str; 10] =
    ["date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uri", "uuid"];

fn get_description(schema: &JsonObject) -> Option<String> {
    doc_comment::strip_examples(schema.get("description")?.as_str()?)
}

impl<'a> Compiler<'a> {
    pub(super) fn new(definitions: &'a Value) -> Self {
        let node_cache = HashMap::new();
        Self { definitions, is_output: false, external: None, nodes: Vec::new(), node_cache }
    }

    pub(super) fn resolve_reference(&self, reference: &str) -> Result<&'a Value, String> {
        let pointer = percent_decode_str(reference.trim_start_matches('#')).decode_utf8_lossy();
        let target = self.definitions.pointer(&pointer);
        target.ok_or_else(|| format!("the reference `{reference}` is unknown"))
    }

    /// The key of `schema` in the node cache. In an external schema, the bare references to one
    /// definition share a node.
    fn get_cache_key(&self, schema: &'a Value) -> *const Value {
        let is_bare =
            self.external.is_some() && schema.as_object().is_some_and(|keys| keys.len() == 1);
        let reference = schema.get("$ref").filter(|_| is_bare).and_then(Value::as_str);
        reference.and_then(|reference| self.resolve_reference(reference).ok()).unwrap_or(schema)
    }

    fn compile_node(&mut self, schemas: Vec<&'a Value>) -> Result<NodeId, String> {
        let key: Vec<_> = schemas.iter().map(|schema| self.get_cache_key(schema)).collect();
        if let Some(&node_id) = self.node_cache.get(&key) {
            return Ok(node_id);
        }
        let node_id = self.nodes.len();
        self.nodes.push(Node::default());
        self.node_cache.insert(key, node_id);
        if let Some(state) = &mut self.external {
            state.defer_node(node_id, schemas);
        } else {
            let alternatives = self.expand_schemas(schemas, vec![Alternative::default()])?;
            self.fill_node(node_id, &alternatives)?;
        }
        Ok(node_id)
    }

    pub(super) fn fill_node(
        &mut self,
        node_id: NodeId,
        alternatives: &[Alternative<'a>],
    ) -> Result<(), String> {
        let shared = find_shared_schemas(alternatives);
        let is_shared =
            |schema: &JsonObject| shared.iter().any(|&candidate| std::ptr::eq(candidate, schema));
        let mut branches = Vec::new();
        for alternative in alternatives {
            let mut specific_schemas =
                alternative.schemas.iter().filter(|schema| !is_shared(schema));
            let description = specific_schemas.find_map(|schema| get_description(schema));
            let definitions: Vec<_> =
                alternative.definitions.iter().map(|&name| name.into()).collect();
            branches.extend(self.compile_kinds(alternative)?.into_iter().map(|kind| Branch {
                kind,
                description: description.clone(),
                definitions: definitions.clone(),
            }));
        }
        branches.shrink_to_fit();
        let find_keyword = |keyword| {
            alternatives.iter().find_map(|alternative| alternative.iter_keyword(keyword).next())
        };
        self.nodes[node_id] = Node {
            branches,
            annotations: collect_annotations(&shared, self.external.is_some()),
            needs_check: false,
            has_explicit_null: find_keyword(extension::EXPLICIT_NULL).is_some(),
            value_aliases: alternatives.iter().flat_map(Alternative::list_value_aliases).collect(),
        };
        let find_shared = |keyword| shared.iter().find_map(|schema| schema.get(keyword));
        if self.is_output {
            if find_keyword(extension::CUSTOM_SERIALIZER).is_some() {
                self.nodes[node_id].branches = vec![Branch::new(Kind::Any)];
            }
        } else if let Some(requested) = find_shared(extension::DESERIALIZED_AS) {
            self.apply_requested_type(node_id, requested)?;
        }
        Ok(())
    }

    /// Makes node `node_id` describe `requested`, the type that its `deserialize_with` function reads.
    fn apply_requested_type(
        &mut self,
        node_id: NodeId,
        requested: &'a Value,
    ) -> Result<(), String> {
        if requested == true {
            extension::add_string_branch(&mut self.nodes[node_id]);
            return Ok(());
        }
        let requested = self.compile_node(vec![requested])?;
        if !extension::has_requested_type(&self.nodes, node_id, requested) {
            let branches = self.nodes[requested].branches.clone();
            extension::replace_types(&mut self.nodes[node_id], branches);
        }
        Ok(())
    }

    fn expand_schemas(
        &self,
        schemas: impl IntoIterator<Item = &'a Value>,
        alternatives: Vec<Alternative<'a>>,
    ) -> Result<Vec<Alternative<'a>>, String> {
        schemas
            .into_iter()
            .try_fold(alternatives, |alternatives, schema| self.expand_schema(schema, alternatives))
    }

    /// Adds the constraints of `schema` to each of `alternatives`.
    fn expand_schema(
        &self,
        schema: &'a Value,
        mut alternatives: Vec<Alternative<'a>>,
    ) -> Result<Vec<Alternative<'a>>, String> {
        let Some(keywords) = schema.as_object() else {
            return Ok(if schema == &Value::Bool(false) { Vec::new() } else { alternatives });
        };
        for alternative in &mut alternatives {
            alternative.schemas.push(keywords);
        }
        if let Some(reference) = keywords.get("$ref").and_then(Value::as_str) {
            // A type that refers to itself with no array or object in between adds no alternative.
            alternatives.retain(|alternative| !alternative.definitions.contains(&reference));
            if alternatives.is_empty() {
                return Ok(alternatives);
            }
            for alternative in &mut alternatives {
                alternative.definitions.push(reference);
            }
            alternatives = self.expand_schema(self.resolve_reference(reference)?, alternatives)?;
        }
        let get_subschemas = |keyword| keywords.get(keyword).and_then(Value::as_array);
        alternatives =
            self.expand_schemas(get_subschemas("allOf").into_iter().flatten(), alternatives)?;
        for branches in [get_subschemas("anyOf"), get_subschemas("oneOf")].into_iter().flatten() {
            let expanded =
                branches.iter().map(|branch| self.expand_schema(branch, alternatives.clone()));
            alternatives = expanded.collect::<Result<Vec<_>, _>>()?.concat();
        }
        Ok(alternatives)
    }

    fn compile_kinds(&mut self, alternative: &Alternative<'a>) -> Result<Vec<Kind>, String> {
        // An `enum` keyword on a field, not in a named type, is a bound that a result may violate.
        let is_result_bound = self.is_output
            && alternative.definitions.is_empty()
            && alternative.iter_keyword("const").next().is_none();
        if let Some(choices) = alternative.intersect_choices().filter(|_| !is_result_bound) {
            let (nulls, values): (Vec<_>, Vec<_>) = choices.into_iter().partition(Value::is_null);
            let choice = (!values.is_empty()).then_some(Kind::Choice(values));
            return Ok(choice.into_iter().chain(nulls.first().map(|_| Kind::Null)).collect());
        }
        let infer_type = || Some(vec![self.external.as_ref().and(alternative.infer_type())?]);
        let Some(types) = alternative.intersect_types().or_else(infer_type) else {
            return Ok(vec![Kind::Any]);
        };
        let kind = |name| {
            Ok(match name {
                "null" => Kind::Null,
                "boolean" => Kind::Boolean,
                "integer" | "number" => {
                    Kind::Number(alternative.get_range(name == "integer").into())
                }
                // The pattern of a result is never used, so it need not compile.
                "string" if self.is_output => Kind::Text(Text::default()),
                "string" => Kind::Text(self.compile_text(alternative)?),
                "array" => Kind::List(self.compile_list(alternative)?),
                "object" => Kind::Record(self.compile_record(alternative)?),
                other => return Err(format!("`{other}` is not a JSON Schema type")),
            })
        };
        types.into_iter().map(kind).collect()
    }

    /// Returns `None` for a pattern of an external schema that does not compile.
    fn compile_pattern(&mut self, source: &'a str) -> Result<Option<Regex>, String> {
        if let Some(state) = &mut self.external {
            return Ok(state.compile_pattern(source));
        }
        let describe = |error| format!("the pattern `{source}` cannot be used: {error}");
        Regex::new(source).map(Some).map_err(describe)
    }

    fn compile_text(&mut self, alternative: &Alternative<'a>) -> Result<Text, String> {
        let mut patterns = Vec::new();
        for source in alternative.iter_patterns() {
            patterns.extend(self.compile_pattern(source)?);
        }
        let is_decimal = alternative.is_decimal();
        let numeric_range = is_decimal.then(|| Box::new(alternative.get_range(false)));
        let format_name = alternative.iter_keyword("format").find_map(Value::as_str);
        let is_retained = |name: &&str| self.external.is_none() || STANDARD_FORMATS.contains(name);
        Ok(Text {
            is_decimal,
            numeric_range: numeric_range.filter(|range| range.is_bounded()),
            length: alternative.get_length("minLength", "maxLength"),
            patterns,
            format: format_name.filter(is_retained).map(|name| Format { name: name.into() }),
        })
    }

    fn compile_list(&mut self, alternative: &Alternative<'a>) -> Result<List, String> {
        let prefix =
            alternative.iter_keyword("prefixItems").find_map(Value::as_array).into_iter().flatten();
        Ok(List {
            length: alternative.get_length("minItems", "maxItems"),
            prefix: prefix.map(|item| self.compile_node(vec![item])).collect::<Result<_, _>>()?,
            rest: self.compile_node(alternative.iter_keyword("items").collect())?,
            unique: alternative.iter_keyword("uniqueItems").any(|unique| unique == true),
        })
    }

    /// Compiles the properties, the required ones first. `rest` is the node of other keys.
    fn compile_fields(
        &mut self,
        alternative: &Alternative<'a>,
        rest: Option<NodeId>,
    ) -> Result<Vec<Field>, String> {
        let property_sets = alternative.iter_keyword("properties").filter_map(Value::as_object);
        let property_sets: Vec<_> = property_sets.collect();
        let required = alternative.iter_keyword("required").filter_map(Value::as_array).flatten();
        let required = required.filter_map(Value::as_str).map(|name| (name, true));
        let declared = property_sets.iter().copied().flat_map(JsonObject::keys);
        let mut seen_names = HashSet::new();
        let mut fields = Vec::new();
        // `required` is in the order of declaration, which `properties` has lost.
        for (name, required) in required.chain(declared.map(|name| (name.as_str(), false))) {
            if !seen_names.insert(name) {
                continue;
            }
            let schemas: Vec<_> = property_sets.iter().filter_map(|set| set.get(name)).collect();
            let aliases = schemas.iter().filter_map(|schema| schema.get(extension::KEY_ALIASES));
            let aliases = aliases.flat_map(extension::list_aliases).collect();
            let node = match rest {
                _ if schemas.is_empty() && self.external.is_none() => continue,
                Some(rest) if schemas.is_empty() => rest,
                _ => self.compile_node(schemas)?,
            };
            fields.push(Field { name: name.into(), node, required, aliases, portable_key: None });
        }
        fields.shrink_to_fit();
        Ok(fields)
    }

    fn compile_record(&mut self, alternative: &Alternative<'a>) -> Result<Record, String> {
        let iter_objects = |keyword| alternative.iter_keyword(keyword).filter_map(Value::as_object);
        let pattern_property = iter_objects("patternProperties").flatten().next();
        let name_pattern =
            iter_objects("propertyNames").find_map(|names| names.get("pattern")?.as_str());
        let additional_schemas = alternative.iter_keyword("additionalProperties");
        let additional_schemas: Vec<_> =
            additional_schemas.chain(alternative.iter_keyword("unevaluatedProperties")).collect();
        // schemars writes `{}` for a flattened optional enum that is absent, which allows no keys.
        let has_absent_enum = alternative.schemas.iter().any(|schema| schema.is_empty());
        let declares_keys = if self.external.is_some() {
            iter_objects("properties").any(|properties| !properties.is_empty())
        } else {
            iter_objects("properties").next().is_some() || has_absent_enum
        };
        let is_unconstrained = additional_schemas.is_empty() && !declares_keys;
        let is_closed = !self.is_output && additional_schemas.iter().any(|&schema| schema == false);
        let open_schemas: Vec<_> =
            additional_schemas.into_iter().filter(|&schema| schema != false).collect();
        let rest = match pattern_property {
            Some((_, values)) => Some(self.compile_node(vec![values])?),
            None if is_unconstrained || !open_schemas.is_empty() => {
                Some(self.compile_node(open_schemas)?)
            }
            None => None,
        };
        let key_pattern = pattern_property.map(|(keys, _)| keys.as_str()).or(name_pattern);
        let key_pattern = key_pattern.map_or(Ok(None), |source| self.compile_pattern(source))?;
        let fields = self.compile_fields(alternative, rest)?;
        let length = alternative.get_length("minProperties", "maxProperties");
        Ok(Record { length, fields, rest, key_pattern, is_closed })
    }
}

/// The schemas common to all alternatives, except the null alternative of an `Option`.
fn find_shared_schemas<'a>(alternatives: &[Alternative<'a>]) -> Vec<&'a JsonObject> {
    let is_null = |candidate: &&Alternative| {
        candidate.intersect_types().is_some_and(|types| types == ["null"])
    };
    let mut non_null_alternatives = alternatives.iter().filter(|candidate| !is_null(candidate));
    let first = non_null_alternatives.next().or(alternatives.first());
    let mut shared = first.map(|first| first.schemas.clone()).unwrap_or_default();
    for other in non_null_alternatives {
        shared.retain(|&schema| {
            other.schemas.iter().any(|&candidate| std::ptr::eq(candidate, schema))
        });
    }
    shared
}

/// The annotation keywords of `schemas`. The outermost has precedence, so a field's description
/// overrides its type's.
fn collect_annotations(schemas: &[&JsonObject], is_external: bool) -> JsonObject {
    let is_annotation = |key: &str| {
        let is_extension = key.starts_with("x-") && !key.starts_with(extension::PREFIX);
        matches!(key, "title" | "default" | "examples" | "contentEncoding" | "contentMediaType")
            || if is_external { key == "readOnly" } else { is_extension }
    };
    let keywords = schemas.iter().rev().copied().flatten();
    let retained = keywords.filter(|(key, value)| is_annotation(key) && !value.is_null());
    let mut annotations: JsonObject =
        retained.map(|(key, value)| (key.clone(), value.clone())).collect();
    if let Some(text) = schemas.iter().find_map(|schema| get_description(schema)) {
        annotations.insert("description".into(), text.into());
    }
    annotations
}
