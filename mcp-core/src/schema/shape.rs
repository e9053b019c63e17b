//! The graph that a schema compiles to.

use regex_lite::Regex;
use serde_json::Value;

use super::format::Format;
use super::number::{MAX_DECIMAL_SCALE, Range, exceeds_decimal_precision};
use crate::json;
use crate::protocol::JsonObject;

pub(crate) type NodeId = usize;

/// The compiled schema of one type. A recursive type is a cycle.
#[derive(Debug)]
pub(crate) struct Shape {
    pub(super) nodes: Vec<Node>,
    /// Whether any node has several branches besides null.
    pub(super) has_variants: bool,
    /// Whether any node is a decimal type.
    pub(super) has_decimals: bool,
    /// Whether it was compiled from an `InputSchema`, which has no deserializer.
    pub(super) is_external: bool,
}

/// One position in a value, which must match one of the branches.
#[derive(Debug, Default)]
pub(crate) struct Node {
    pub branches: Vec<Branch>,
    /// Annotation keywords, such as `description` and `default`.
    pub annotations: JsonObject,
    /// Whether this node or a descendant has a constraint that serde does not enforce.
    pub needs_check: bool,
    /// Whether null differs from an absent value, as for `Option<Option<T>>`.
    pub has_explicit_null: bool,
    /// Pairs of an alias and the enum value that it denotes.
    pub value_aliases: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Branch {
    pub kind: Kind,
    /// The docs of an enum's variant.
    pub description: Option<String>,
    /// The `$ref` targets that this branch was expanded from, used to detect cycles.
    pub definitions: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Any,
    Null,
    Boolean,
    Number(Box<Range>),
    Text(Text),
    /// One of a fixed set of values.
    Choice(Vec<Value>),
    List(List),
    Record(Record),
}

/// Bounds on a count of characters, items or keys.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Length {
    pub min: Option<u64>,
    pub max: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Text {
    pub length: Length,
    pub patterns: Vec<Regex>,
    pub format: Option<Format>,
    /// The bounds of the number that the string represents, as for a decimal.
    pub numeric_range: Option<Box<Range>>,
    /// Whether the Rust type is `rust_decimal::Decimal` or `BigDecimal`, which have the same schema.
    pub is_decimal: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct List {
    pub length: Length,
    /// The first items of a tuple.
    pub prefix: Vec<NodeId>,
    pub rest: NodeId,
    pub unique: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub length: Length,
    pub fields: Vec<Field>,
    /// The node of a map's values. `None` for a struct, which rejects unknown keys.
    pub rest: Option<NodeId>,
    pub key_pattern: Option<Regex>,
    /// Whether serde itself rejects other keys.
    pub is_closed: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    pub node: NodeId,
    pub required: bool,
    pub aliases: Vec<String>,
    /// The key that is advertised, if model APIs reject `name`. It is coerced to `name`.
    pub portable_key: Option<Box<str>>,
}

impl Shape {
    pub(crate) const ROOT: NodeId = 0;

    pub(crate) fn get_node(&self, node_id: NodeId) -> &Node {
        &self.nodes[node_id]
    }

    /// The branches of the root that are objects.
    pub(crate) fn iter_records(&self) -> impl Iterator<Item = &Record> {
        self.get_node(Self::ROOT).iter_records()
    }

    /// Whether any node has the annotation `keyword`.
    pub(crate) fn has_annotation(&self, keyword: &str) -> bool {
        self.nodes.iter().any(|node| node.annotations.contains_key(keyword))
    }

    /// The first field of the root with this name.
    pub(crate) fn find_field(&self, name: &str) -> Option<&Field> {
        self.iter_records().find_map(|record| record.find_field(name))
    }
}

impl Branch {
    pub(super) fn new(kind: Kind) -> Self {
        Self { kind, description: None, definitions: Vec::new() }
    }
}

impl Node {
    /// The choice that `text` is an alias of, or else those that differ from it only in case.
    pub(super) fn find_similar_choices(&self, text: &str) -> Vec<&str> {
        if let Some((_, choice)) = self.value_aliases.iter().find(|(alias, _)| alias == text) {
            return vec![choice];
        }
        let fold_case = |text| str::chars(text).flat_map(char::to_lowercase);
        let choices = self.iter_choices().filter_map(Value::as_str);
        choices.filter(|&choice| fold_case(choice).eq(fold_case(text))).collect()
    }

    pub(crate) fn iter_kinds(&self) -> impl Iterator<Item = &Kind> {
        self.branches.iter().map(|branch| &branch.kind)
    }

    pub(crate) fn iter_records(&self) -> impl Iterator<Item = &Record> {
        self.iter_kinds().filter_map(|kind| match kind {
            Kind::Record(record) => Some(record),
            _ => None,
        })
    }

    /// The values of its `enum` and `const` branches.
    pub(super) fn iter_choices(&self) -> impl Iterator<Item = &Value> {
        self.iter_kinds().flat_map(|kind| match kind {
            Kind::Choice(values) => values.as_slice(),
            _ => &[],
        })
    }

    /// Its only non-null kind, if there is exactly one.
    pub(crate) fn get_single_kind(&self) -> Option<&Kind> {
        let mut kinds = self.iter_kinds().filter(|kind| !matches!(kind, Kind::Null));
        kinds.next().filter(|_| kinds.next().is_none())
    }

    pub(super) fn is_decimal(&self) -> bool {
        self.iter_kinds().any(|kind| matches!(kind, Kind::Text(text) if text.is_decimal))
    }

    /// Whether this is a decimal node and `rust_decimal::Decimal` would round the string `raw`.
    pub(super) fn may_round(&self, raw: &str) -> bool {
        self.is_decimal()
            && (raw.len() > MAX_DECIMAL_SCALE || raw.contains(['e', 'E']))
            && json::unquote(raw).is_some_and(|content| exceeds_decimal_precision(&content))
    }

    /// Its only valid value, if it is a constant such as an enum's tag.
    pub(crate) fn get_tag(&self) -> Option<&Value> {
        match self.get_single_kind() {
            Some(Kind::Choice(values)) if values.len() == 1 => values.first(),
            _ => None,
        }
    }

    /// Whether the token `raw` matches a branch. Arrays and objects are not traversed.
    pub(crate) fn accepts(&self, raw: &str) -> bool {
        self.iter_kinds().any(|kind| kind.accepts(raw))
    }
}

impl Kind {
    /// Whether the token `raw` is of this kind and within its bounds. False for lists and records,
    /// which the caller traverses.
    pub(super) fn accepts(&self, raw: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Null => raw == "null",
            Self::Boolean => raw == "true" || raw == "false",
            Self::Number(range) => range.accepts(raw),
            Self::Text(text) if !text.is_bounded() => raw.starts_with('"'),
            Self::Text(text) => json::unquote(raw).is_some_and(|content| text.accepts(&content)),
            Self::Choice(values) => match json::unquote(raw) {
                Some(content) => values.iter().any(|value| value.as_str() == Some(&content)),
                None if values.iter().all(Value::is_string) => false,
                None => json::parse_tree(raw).is_ok_and(|actual: Value| values.contains(&actual)),
            },
            Self::List(_) | Self::Record(_) => false,
        }
    }

    pub(super) fn is_bounded(&self) -> bool {
        match self {
            Self::Number(range) => range.is_bounded(),
            Self::Text(text) => text.is_bounded(),
            Self::List(list) => list.length.is_bounded() || list.unique,
            Self::Record(record) => record.length.is_bounded(),
            Self::Any | Self::Null | Self::Boolean | Self::Choice(_) => false,
        }
    }

    /// Whether serde may accept a value that the schema rejects, even without bounds.
    pub(super) fn is_stricter_than_serde(&self) -> bool {
        match self {
            Self::Number(range) => range.is_f32 || range.is_decimal,
            other => matches!(other, Self::Record(_) | Self::Choice(_)),
        }
    }

    pub(super) fn list_children(&self) -> Vec<NodeId> {
        match self {
            Self::List(list) => list.prefix.iter().copied().chain([list.rest]).collect(),
            Self::Record(record) => {
                record.fields.iter().map(|field| field.node).chain(record.rest).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Length {
    pub(super) fn is_bounded(self) -> bool {
        self.min.is_some() || self.max.is_some()
    }

    pub(super) fn accepts(self, count: usize) -> bool {
        (self.min.unwrap_or(0)..=self.max.unwrap_or(u64::MAX)).contains(&(count as u64))
    }
}

impl Text {
    fn is_bounded(&self) -> bool {
        self.length.is_bounded() || self.may_be_validated_by_type() || self.numeric_range.is_some()
    }

    /// Whether the Rust type may enforce these rules itself, as a date or a `char` does.
    pub(super) fn may_be_validated_by_type(&self) -> bool {
        let is_char = self.length.min == Some(1) && self.length.max == Some(1);
        is_char || !self.patterns.is_empty() || self.format.is_some()
    }

    fn accepts(&self, content: &str) -> bool {
        (!self.length.is_bounded() || self.length.accepts(content.chars().count()))
            && self.patterns.iter().all(|pattern| pattern.is_match(content))
            && self.format.as_ref().is_none_or(|format| format.accepts(content))
            && self.numeric_range.as_ref().is_none_or(|range| range.contains(content))
    }
}

impl Field {
    pub(super) fn get_advertised_key(&self) -> &str {
        self.portable_key.as_deref().unwrap_or(&self.name)
    }
}

impl List {
    /// The nodes that an item can have.
    pub(super) fn iter_item_nodes(&self) -> impl Iterator<Item = NodeId> {
        let is_tuple = !self.prefix.is_empty() && !self.length.accepts(self.prefix.len() + 1);
        self.prefix.iter().copied().chain((!is_tuple).then_some(self.rest))
    }

    pub(super) fn get_item_node(&self, index: usize) -> NodeId {
        self.prefix.get(index).copied().unwrap_or(self.rest)
    }
}

impl Record {
    pub(crate) fn find_field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub(super) fn find_aliased_field(&self, alias: &str) -> Option<&Field> {
        self.fields.iter().find(|field| {
            field.aliases.iter().any(|name| name == alias)
                || field.portable_key.as_deref() == Some(alias)
        })
    }

    /// The node of the value of `key`, as a field or as an entry.
    pub(super) fn find_node(&self, key: &str) -> Option<NodeId> {
        self.find_field(key).map(|field| field.node).or_else(|| self.find_entry_node(key))
    }

    /// The node for the value of `key`, if this record is a map whose key pattern matches it.
    pub(super) fn find_entry_node(&self, key: &str) -> Option<NodeId> {
        self.rest.filter(|_| self.key_pattern.as_ref().is_none_or(|keys| keys.is_match(key)))
    }
}
