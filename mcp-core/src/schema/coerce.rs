//! The slow path: traverses a value together with its shape, coerces the type errors that models
//! commonly make, and collects the remaining errors.
//!
//! It works on raw text, so numbers keep their digits, and a valid value is never changed.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use serde_json::value::RawValue;

use super::budget::ReadBudget;
use super::compatibility::Parsed;
use super::explain::{Path, ValidationErrors};
use super::number::normalize_integer;
use super::shape::{Field, Kind, List, Node, NodeId, Record, Shape};
use crate::json::{self, Members};

/// Keys that hosts add to the arguments of any tool.
const HOST_KEYS: [&str; 3] = ["toolCallId", "wait_for_previous", "random_string"];

/// Keys that n8n adds, always beside `toolCallId`.
const N8N_KEYS: [&str; 3] = ["sessionId", "action", "chatInput"];

/// The limit on values in JSON inside strings, which `message_values` does not count.
const MAX_EMBEDDED_VALUES: usize = 100_000;

/// Borrowed if the value was valid as it was sent.
type Coerced<'a> = Result<Cow<'a, str>, ValidationErrors>;

/// What null and `""` mean for a property whose schema rejects them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Blanks {
    /// An optional property is absent.
    Absent,
    /// They are values. `""` is exempt from the `format` of an optional property.
    Literal,
    /// Like `Literal`, and null is valid for an optional property.
    Patch,
}

impl Blanks {
    /// Whether `raw` is passed on to clear an optional property, even if `node` rejects it.
    fn clears(self, node: &Node, raw: &str) -> bool {
        let allows_empty = |kind: &Kind| matches!(kind, Kind::Text(text) if text.patterns.is_empty() && text.length.accepts(0));
        match self {
            Self::Absent => false,
            Self::Patch if raw == "null" => true,
            Self::Literal | Self::Patch => raw == "\"\"" && node.iter_kinds().any(allows_empty),
        }
    }
}

impl Shape {
    /// Coerces `raw`, which may nest `nesting_limit` levels deep, to node `node_id`.
    pub(crate) fn coerce<'a>(
        &self,
        node_id: NodeId,
        raw: &'a str,
        nesting_limit: usize,
    ) -> Coerced<'a> {
        self.coerce_arguments(node_id, raw, nesting_limit, None)
    }

    /// [`coerce`](Self::coerce), with other [`Blanks`] inside the member `literal_argument`.
    pub(super) fn coerce_arguments<'a>(
        &self,
        node_id: NodeId,
        raw: &'a str,
        nesting_limit: usize,
        literal_argument: Option<(&str, Blanks)>,
    ) -> Coerced<'a> {
        let mut coercer = Coercer {
            shape: self,
            nesting_limit,
            budget: ReadBudget::for_value(raw),
            embedded_value_count: 0,
            literal_argument,
            blanks: Blanks::Absent,
        };
        coercer.coerce_member(node_id, raw, Path::ROOT)
    }
}

struct Coercer<'s> {
    shape: &'s Shape,
    nesting_limit: usize,
    budget: ReadBudget,
    embedded_value_count: usize,
    literal_argument: Option<(&'s str, Blanks)>,
    /// The mode of the argument that is being traversed.
    blanks: Blanks,
}

impl<'s> Coercer<'s> {
    /// Like `coerce_value`, and also wraps one value in a list. The items of a list are not
    /// wrapped, since `[1, 2]` for a list of lists is ambiguous.
    fn coerce_member<'a>(&mut self, node_id: NodeId, raw: &'a str, path: Path) -> Coerced<'a> {
        let errors = match self.coerce_value(node_id, raw, path) {
            Ok(json) => return Ok(json),
            Err(errors) => errors,
        };
        let node = self.shape.get_node(node_id);
        let is_ambiguous = match json::unquote(raw) {
            Some(text) => {
                text.contains(',') || matches!(text.trim().as_bytes(), [] | [b'[', ..] | b"null")
            }
            None => raw == "null" || raw.starts_with('['),
        };
        let list = match node.get_single_kind() {
            Some(Kind::List(list)) if !is_ambiguous && list.length.accepts(1) => list,
            _ => return Err(errors),
        };
        if path.depth() + 1 >= self.nesting_limit {
            return Err(errors);
        }
        match self.coerce_value(list.get_item_node(0), raw, path.index(0)) {
            Ok(item) => Ok(format!("[{item}]").into()),
            Err(item_errors) if raw.starts_with('{') => Err(item_errors),
            Err(_) => Err(errors),
        }
    }

    fn coerce_value<'a>(&mut self, node_id: NodeId, raw: &'a str, path: Path) -> Coerced<'a> {
        let node = self.shape.get_node(node_id);
        if node.accepts(raw) {
            return Ok(raw.into());
        }
        self.budget.charge(raw, path)?;
        let result = match Parsed::new(raw) {
            Parsed::Array(items) => {
                select_best_attempt(node.iter_kinds().filter_map(|kind| match kind {
                    Kind::List(list) => Some(self.coerce_list(list, &items, raw, path)),
                    _ => None,
                }))
            }
            Parsed::Object(members) => {
                let variants = self.select_variants(node, &members, path)?;
                let coerce = |record| self.coerce_record(node, record, &members, raw, path);
                select_best_attempt(variants.into_iter().map(coerce))
            }
            Parsed::Scalar(_) => match json::unquote(raw) {
                Some(content) => self.coerce_string(node_id, &content, path),
                None => coerce_number(node, raw).map(|json| Ok(json.into())),
            },
        };
        result.unwrap_or_else(|| Err(ValidationErrors::from_mismatch(path, node, raw)))
    }

    /// Coerces a string that the node does not accept. `None` means that no coercion applies.
    fn coerce_string(
        &mut self,
        node_id: NodeId,
        content: &str,
        path: Path,
    ) -> Option<Coerced<'static>> {
        let node = self.shape.get_node(node_id);
        if let [choice] = node.find_similar_choices(content)[..] {
            return Some(Ok(json::quote(choice).into()));
        }
        let content = content.trim();
        let accepts_text =
            node.iter_kinds().any(|kind| matches!(kind, Kind::Text(_) | Kind::Choice(_)));
        if content.starts_with('"') || accepts_text && content == "null" {
            return None;
        }
        let is_json =
            !json::exceeds_depth(content, self.nesting_limit.saturating_sub(path.depth()))
                && json::parse::<&RawValue>(content).is_ok();
        if is_json && node.iter_kinds().any(|kind| is_container_of_kind(kind, content)) {
            self.embedded_value_count += json::count_values(content);
            if self.embedded_value_count > MAX_EMBEDDED_VALUES {
                return None;
            }
            return Some(
                self.coerce_value(node_id, content, path).map(|json| json.into_owned().into()),
            );
        }
        let boolean = ["true", "false"].into_iter().find(|name| name.eq_ignore_ascii_case(content));
        let json = boolean.or(is_json.then_some(content)).filter(|json| node.accepts(json));
        let json = json
            .map(String::from)
            .or_else(|| normalize_integer(content).filter(|digits| node.accepts(digits)));
        json.map(|json| Ok(json.into()))
    }

    /// The object branches of `node` whose enum tags match `members`.
    fn select_variants(
        &self,
        node: &'s Node,
        members: &Members,
        path: Path,
    ) -> Result<Vec<&'s Record>, ValidationErrors> {
        if node.iter_records().nth(1).is_none() {
            return Ok(node.iter_records().collect());
        }
        let matches_tag = |field: &Field, raw_tag: &str| {
            let tag_node = self.shape.get_node(field.node);
            if tag_node.accepts(raw_tag) {
                return true;
            }
            // An alias or a different case matches only if it denotes no other variant's tag.
            let text = json::unquote(raw_tag).unwrap_or_default();
            let sibling_tags =
                node.iter_records().filter_map(|record| record.find_field(&field.name));
            let mut similar = sibling_tags.flat_map(|sibling_tag| {
                self.shape.get_node(sibling_tag.node).find_similar_choices(&text)
            });
            !tag_node.find_similar_choices(&text).is_empty()
                && similar.all(|choice| tag_node.iter_choices().any(|tag| tag == choice))
        };
        let find_mismatched_tag = |record: &'s Record| {
            record.fields.iter().find_map(|field| {
                let tag =
                    self.shape.get_node(field.node).get_tag().filter(|tag| tag.is_string())?;
                let raw_tag = members
                    .get(&field.name)
                    .or_else(|| members.get(field.portable_key.as_deref()?));
                let matches =
                    raw_tag.map_or(!field.required, |raw_tag| matches_tag(field, raw_tag));
                (!matches).then_some((field, tag))
            })
        };
        let matching: Vec<_> =
            node.iter_records().filter(|record| find_mismatched_tag(record).is_none()).collect();
        if !matching.is_empty() {
            return Ok(matching);
        }
        let mismatches: Vec<_> = node.iter_records().filter_map(find_mismatched_tag).collect();
        // With two tag fields, report the one that fewer variants fail on: those variants matched
        // the other.
        let count_mismatches =
            |name: &str| mismatches.iter().filter(|(field, _)| field.name == name).count();
        let names = mismatches.iter().map(|(field, _)| field.name.as_str());
        let name = names.min_by_key(|name| count_mismatches(name)).unwrap_or_default();
        let tags = mismatches.iter().filter(|(field, _)| field.name == name).map(|&(_, tag)| tag);
        Err(ValidationErrors::from_invalid_tag(path.key(name), tags.collect(), members.get(name)))
    }

    fn coerce_list<'a>(
        &mut self,
        list: &List,
        items: &[&'a RawValue],
        raw: &'a str,
        path: Path,
    ) -> Coerced<'a> {
        let mut errors = ValidationErrors::default();
        if !list.length.accepts(items.len()) {
            errors.add_length_error(path, list.length, "item", items.len());
        }
        let mut rewriter = Rewriter::new(raw);
        let mut seen_items = HashSet::new();
        for (index, item) in items.iter().map(|item| item.get()).enumerate() {
            let result = match list.prefix.get(index) {
                Some(&node_id) => self.coerce_member(node_id, item, path.index(index)),
                None => self.coerce_value(list.rest, item, path.index(index)),
            };
            match result {
                Ok(json) if list.unique && !seen_items.insert(json::canonicalize(&json)) => {
                    errors.add(path.index(index), "repeats an earlier item; items must be unique");
                }
                Ok(json) => rewriter.replace(item, json),
                Err(nested_errors) => errors.merge(nested_errors),
            }
            if errors.is_full() {
                break;
            }
        }
        errors.into_result(rewriter.finish())
    }

    /// Whether `key`, which is not a field of `record`, may be dropped if `record` rejects it.
    fn is_droppable(&self, node: &Node, record: &Record, key: &str, value: &str) -> bool {
        let Some(other_variant_field) =
            node.iter_records().find_map(|variant| variant.find_field(key))
        else {
            return false;
        };
        // A unit variant of a flattened enum is a key with null, so two of them are ambiguous.
        let is_unit = |field: &Field| {
            field.required
                && self
                    .shape
                    .get_node(field.node)
                    .iter_kinds()
                    .all(|kind| matches!(kind, Kind::Null))
        };
        value == "null" && !(is_unit(other_variant_field) && record.fields.iter().any(is_unit))
    }

    /// The field `key` of another variant. The untagged variants of an external schema overlap, so
    /// an object may have the keys of several.
    fn find_sibling_field(&self, node: &'s Node, record: &Record, key: &str) -> Option<&'s Field> {
        let is_tag = |field: &Field| self.shape.get_node(field.node).get_tag().is_some();
        if !self.shape.is_external || record.is_closed || record.fields.iter().any(is_tag) {
            return None;
        }
        let find_field =
            |variant: &'s Record| variant.find_field(key).or(variant.find_aliased_field(key));
        node.iter_records().find_map(find_field)
    }

    fn coerce_record<'a>(
        &mut self,
        node: &'s Node,
        record: &Record,
        members: &Members<'a>,
        raw: &'a str,
        path: Path,
    ) -> Coerced<'a> {
        let mut errors = ValidationErrors::default();
        let mut retained_members = Vec::with_capacity(members.0.len());
        // Most objects have so few keys that a B-tree is faster than hashing.
        let mut seen_keys = BTreeSet::new();
        let is_host_key = |key: &str| {
            path.depth() == 0
                && (HOST_KEYS.contains(&key)
                    || N8N_KEYS.contains(&key) && members.get("toolCallId").is_some())
                && node.iter_records().all(|variant| variant.find_field(key).is_none())
        };
        for &(raw_key, value) in &members.0 {
            if errors.is_full() {
                break;
            }
            let mut key = json::unquote(raw_key).unwrap_or(raw_key.into());
            let mut raw_key = Cow::Borrowed(raw_key);
            let mut field = record.find_field(&key);
            let mut is_own_field = true;
            if field.is_none() {
                field = record.find_aliased_field(&key);
                if field.is_none() && record.rest.is_none() {
                    field = self.find_sibling_field(node, record, &key);
                    is_own_field = false;
                }
                if let Some(field) = field.filter(|field| field.name != key) {
                    key = Cow::Borrowed(&field.name);
                    raw_key = json::quote(&key).into();
                }
            }
            let blanks = if path.depth() == 0 { Blanks::Absent } else { self.blanks };
            if path.depth() == 0 {
                let literal_argument = self.literal_argument.filter(|&(name, _)| name == key);
                self.blanks = literal_argument.map_or(Blanks::Absent, |(_, blanks)| blanks);
            }
            let label = field.map_or(&*key, Field::get_advertised_key);
            let can_drop = match field {
                Some(field) => {
                    blanks == Blanks::Absent
                        && !(field.required && is_own_field)
                        && (value == "null" || value == "\"\"")
                }
                None => is_host_key(&key) || self.is_droppable(node, record, &key, value),
            };
            match field.map(|field| field.node).or_else(|| record.find_entry_node(&key)) {
                _ if seen_keys.contains(&key) => errors.add(path.key(label), "given twice"),
                Some(node_id)
                    if field.is_none_or(|field| !field.required)
                        && blanks.clears(self.shape.get_node(node_id), value) =>
                {
                    retained_members.push((raw_key, value.into()));
                }
                Some(node_id) => match self.coerce_member(node_id, value, path.key(label)) {
                    Ok(json) => retained_members.push((raw_key, json)),
                    Err(_) if can_drop => {}
                    Err(nested_errors) => errors.merge(nested_errors),
                },
                None if can_drop => {}
                None => errors.add_unknown_key(path, &key, record),
            }
            seen_keys.insert(key);
        }
        for field in
            record.fields.iter().filter(|field| field.required && !seen_keys.contains(&*field.name))
        {
            errors.add_missing_field(
                path.key(field.get_advertised_key()),
                self.shape.get_node(field.node),
            );
        }
        if errors.is_empty() && !record.length.accepts(retained_members.len()) {
            errors.add_length_error(path, record.length, "key", retained_members.len());
        }
        drop(seen_keys);
        let is_unchanged = retained_members.len() == members.0.len()
            && retained_members
                .iter()
                .all(|member| matches!(member, (Cow::Borrowed(_), Cow::Borrowed(_))));
        if is_unchanged || !errors.is_empty() {
            return errors.into_result(raw.into());
        }
        Ok(Members(retained_members.iter().map(|(key, json)| (&**key, &**json)).collect())
            .to_json()
            .into())
    }
}

/// Coerces a number that the node does not accept: to an integer, or to a string of its digits.
fn coerce_number(node: &Node, raw: &str) -> Option<String> {
    if !raw.starts_with(|character: char| character == '-' || character.is_ascii_digit()) {
        return None;
    }
    let quoted = json::quote(raw);
    let is_decimal =
        node.iter_kinds().any(|kind| matches!(kind, Kind::Number(range) if range.is_decimal));
    if is_decimal && node.accepts(&quoted) {
        return Some(quoted);
    }
    let integer = normalize_integer(raw).filter(|digits| node.accepts(digits));
    // A host may have rewritten a fraction such as `1.10`, so only an integer becomes a string.
    integer.or_else(|| (!raw.contains(['.', 'e', 'E']) && node.accepts(&quoted)).then_some(quoted))
}

/// Whether `json` starts with the opening bracket of the container type `kind`.
fn is_container_of_kind(kind: &Kind, json: &str) -> bool {
    matches!(
        (kind, json.as_bytes().first()),
        (Kind::List(_), Some(b'[')) | (Kind::Record(_), Some(b'{'))
    )
}

/// The first attempt that needed no coercion, or else the first that was coerced, or else the
/// closest failure.
fn select_best_attempt<'a>(attempts: impl Iterator<Item = Coerced<'a>>) -> Option<Coerced<'a>> {
    let mut best: Option<Coerced> = None;
    for attempt in attempts {
        match (&attempt, &best) {
            (Ok(Cow::Borrowed(_)), _) => return Some(attempt),
            (_, None) | (Ok(_), Some(Err(_))) => best = Some(attempt),
            (Err(new), Some(Err(old))) if new.is_closer_than(old) => best = Some(attempt),
            _ => {}
        }
    }
    best
}

/// A copy-on-write editor that replaces slices of `original` in order.
struct Rewriter<'a> {
    original: &'a str,
    copy: String,
    copied_length: usize,
}

impl<'a> Rewriter<'a> {
    fn new(original: &'a str) -> Self {
        Self { original, copy: String::new(), copied_length: 0 }
    }

    fn replace(&mut self, part: &'a str, replacement: Cow<str>) {
        if let Cow::Owned(replacement) = replacement {
            let start = part.as_ptr().addr() - self.original.as_ptr().addr();
            self.copy.extend([&self.original[self.copied_length..start], &replacement]);
            self.copied_length = start + part.len();
        }
    }

    fn finish(self) -> Cow<'a, str> {
        match self.copied_length {
            0 => self.original.into(),
            copied_length => (self.copy + &self.original[copied_length..]).into(),
        }
    }
}
