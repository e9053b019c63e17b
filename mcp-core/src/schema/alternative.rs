//! A conjunction of schemas, and the constraints that result from merging their keywords.

use std::collections::HashSet;

use serde_json::Value;

use super::extension;
use super::number::{Number, Range};
use super::shape::Length;
use crate::protocol::JsonObject;

/// schemars's pattern for decimal types, which lacks the sign of an exponent.
const SCHEMARS_DECIMAL_PATTERN: &str = r"^-?\d+(\.\d+)?([eE]\d+)?$";
const DECIMAL_PATTERN: &str = r"^-?\d+(\.\d+)?([eE][+-]?\d+)?$";

const IMPLIED_TYPES: [(&str, &[&str]); 4] = [
    ("object", &["properties", "required", "additionalProperties"]),
    ("array", &["items", "prefixItems"]),
    ("string", &["pattern", "minLength", "maxLength"]),
    ("number", &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]),
];

/// Schemas that all apply to one value.
#[derive(Clone, Default)]
pub(super) struct Alternative<'a> {
    pub schemas: Vec<&'a JsonObject>,
    pub definitions: Vec<&'a str>,
}

impl<'a> Alternative<'a> {
    pub(super) fn iter_keyword(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.schemas.iter().filter_map(move |schema| schema.get(keyword))
    }

    pub(super) fn get_length(&self, min_keyword: &str, max_keyword: &str) -> Length {
        let iter_counts = |keyword| self.iter_keyword(keyword).filter_map(Value::as_u64);
        Length { min: iter_counts(min_keyword).max(), max: iter_counts(max_keyword).min() }
    }

    /// The types that every schema allows, or `None` if none names a type.
    pub(super) fn intersect_types(&self) -> Option<Vec<&'a str>> {
        let names = |value: &'a Value| -> Vec<&'a str> {
            let type_names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            type_names.iter().filter_map(Value::as_str).collect()
        };
        self.iter_keyword("type").map(names).reduce(|left, right| {
            let shared = |name: &'a str| match name {
                _ if right.contains(&name) => Some(name),
                "number" if right.contains(&"integer") => Some("integer"),
                "integer" if right.contains(&"number") => Some("integer"),
                _ => None,
            };
            left.into_iter().filter_map(shared).collect()
        })
    }

    pub(super) fn intersect_choices(&self) -> Option<Vec<Value>> {
        let constants = self.iter_keyword("const").map(|value| vec![value.clone()]);
        let sets =
            constants.chain(self.iter_keyword("enum").filter_map(|set| set.as_array().cloned()));
        sets.reduce(|left, right| {
            let right: HashSet<_> = right.iter().collect();
            left.into_iter().filter(|candidate| right.contains(candidate)).collect()
        })
    }

    pub(super) fn get_range(&self, integer: bool) -> Range {
        let iter_numbers = |keyword| self.iter_keyword(keyword).filter_map(Number::from_json);
        let find_max = |keyword| {
            iter_numbers(keyword).reduce(|left, right| if left > right { left } else { right })
        };
        let find_min = |keyword| {
            iter_numbers(keyword).reduce(|left, right| if left < right { left } else { right })
        };
        Range {
            integer,
            min: find_max("minimum"),
            max: find_min("maximum"),
            exclusive_min: find_max("exclusiveMinimum"),
            exclusive_max: find_min("exclusiveMaximum"),
            multiple_of: find_max("multipleOf"),
            capacity: self
                .iter_keyword("format")
                .filter_map(Value::as_str)
                .find_map(Range::get_capacity),
            is_f32: self.iter_keyword("format").any(|format| format == "float"),
            is_decimal: self.is_decimal(),
        }
    }

    pub(super) fn is_decimal(&self) -> bool {
        self.iter_keyword("pattern").any(|pattern| pattern == SCHEMARS_DECIMAL_PATTERN)
    }

    pub(super) fn list_value_aliases(&self) -> impl Iterator<Item = (String, String)> {
        let choice = self.iter_keyword("const").find_map(Value::as_str);
        let aliases = self.iter_keyword(extension::VALUE_ALIASES).flat_map(extension::list_aliases);
        aliases.filter_map(move |alias| Some((alias, choice?.to_owned())))
    }

    /// The sources of the patterns that a string must match.
    pub(super) fn iter_patterns(&self) -> impl Iterator<Item = &'a str> {
        let sources = self.iter_keyword("pattern").filter_map(Value::as_str);
        sources
            .map(|source| if source == SCHEMARS_DECIMAL_PATTERN { DECIMAL_PATTERN } else { source })
    }

    /// Whether `schema` itself, not an equal one, is among the schemas.
    pub(super) fn contains(&self, schema: &Value) -> bool {
        let is_same =
            |keywords: &JsonObject| self.schemas.iter().any(|&other| std::ptr::eq(other, keywords));
        schema.as_object().is_some_and(is_same)
    }

    /// The number of properties, items and enum values that compiling this alternative copies.
    pub(super) fn count_entries(&self) -> usize {
        let values = ["properties", "required", "enum", "prefixItems"].into_iter();
        let counts =
            values.flat_map(|keyword| self.iter_keyword(keyword)).map(|value| match value {
                Value::Object(members) => members.len(),
                Value::Array(items) => items.len(),
                _ => 0,
            });
        counts.sum::<usize>() + 1
    }

    /// The type that the keywords imply, for schemas with no `type`.
    pub(super) fn infer_type(&self) -> Option<&'static str> {
        let is_implied = |keywords: &[&str]| {
            keywords.iter().any(|keyword| self.iter_keyword(keyword).any(|value| value != true))
        };
        IMPLIED_TYPES.iter().find(|(_, keywords)| is_implied(keywords)).map(|&(name, _)| name)
    }
}
