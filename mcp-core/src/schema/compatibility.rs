//! Predicts which branch of a node serde reads a value as.
//!
//! serde selects the first variant of an untagged enum that deserializes. Bounds and unknown keys
//! do not affect the selection.

use serde_json::value::RawValue;

use super::budget::ReadBudget;
use super::explain::{Path, ValidationErrors};
use super::shape::{Kind, List, Node, NodeId, Record, Shape};
use crate::json::{self, Members};

/// How a value relates to one branch. A container has the minimum of its contents.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Compatibility {
    /// serde rejects it.
    Unreadable,
    /// It violates a constraint that the Rust type may enforce, as a date does its format.
    Uncertain,
    /// serde reads it, and it violates a bound.
    OutOfBounds,
    /// serde reads it, unless the type has a constraint that its schema lacks.
    Valid,
}

/// A JSON value with its top level split.
pub(super) enum Parsed<'a> {
    Scalar(&'a str),
    Array(Vec<&'a RawValue>),
    Object(Members<'a>),
}

impl<'a> Parsed<'a> {
    pub(super) fn new(raw: &'a str) -> Self {
        let container = match raw.as_bytes().first() {
            Some(b'[') => json::parse(raw).map(Self::Array).ok(),
            Some(b'{') => json::parse(raw).map(Self::Object).ok(),
            _ => None,
        };
        container.unwrap_or(Self::Scalar(raw))
    }
}

pub(super) fn is_container(raw: &str) -> bool {
    raw.starts_with(['[', '{'])
}

impl Kind {
    fn classify_scalar(&self, raw: &str) -> Compatibility {
        match self {
            _ if self.accepts(raw) => Compatibility::Valid,
            // A `NonZero` type rejects it.
            Self::Number(_) if raw == "0" => Compatibility::Uncertain,
            Self::Number(range) if range.is_representable(raw) => Compatibility::OutOfBounds,
            Self::Text(text) if raw.starts_with('"') && text.may_be_validated_by_type() => {
                Compatibility::Uncertain
            }
            Self::Text(_) if raw.starts_with('"') => Compatibility::OutOfBounds,
            _ => Compatibility::Unreadable,
        }
    }
}

impl Node {
    /// Whether `raw` is valid for the first branch that serde could read it as. False for an array
    /// or an object, unless the node accepts any value.
    pub(super) fn first_branch_accepts(&self, raw: &str) -> bool {
        if let [branch] = &self.branches[..] {
            return branch.kind.accepts(raw);
        }
        let mut compatibilities = self.iter_kinds().map(|kind| kind.classify_scalar(raw));
        let first =
            compatibilities.find(|&compatibility| compatibility != Compatibility::Unreadable);
        !is_container(raw) && first == Some(Compatibility::Valid)
    }
}

pub(super) struct Classifier<'s> {
    pub shape: &'s Shape,
    pub budget: ReadBudget,
}

/// Containers below this depth are assumed to be valid, which bounds the stack.
const MAX_DEPTH: usize = 256;

impl<'s> Classifier<'s> {
    /// The branches of node `node_id` that serde may read `raw` as, in the order in which it tries them.
    pub(super) fn list_candidates(
        &mut self,
        node_id: NodeId,
        parsed: &Parsed,
    ) -> Result<Vec<(&'s Kind, Compatibility)>, ValidationErrors> {
        let mut candidates: Vec<_> = self
            .shape
            .get_node(node_id)
            .iter_kinds()
            .map(|kind| (kind, Compatibility::Valid))
            .collect();
        // The top level usually decides, and then nothing below it is read.
        for depth in [0, MAX_DEPTH] {
            if candidates.len() > 1 {
                for (kind, compatibility) in &mut candidates {
                    *compatibility = self.classify_kind(kind, parsed, depth)?;
                }
                candidates.retain(|&(_, compatibility)| compatibility != Compatibility::Unreadable);
            }
        }
        Ok(candidates)
    }

    pub(super) fn classify_node(
        &mut self,
        node_id: NodeId,
        raw: &str,
        depth: usize,
    ) -> Result<Compatibility, ValidationErrors> {
        let node = self.shape.get_node(node_id);
        if node.accepts(raw) || depth == 0 && is_container(raw) {
            return Ok(Compatibility::Valid);
        }
        self.budget.charge(raw, Path::ROOT)?;
        let parsed = Parsed::new(raw);
        let mut best = Compatibility::Unreadable;
        for kind in node.iter_kinds() {
            if best < Compatibility::Valid {
                best = best.max(self.classify_kind(kind, &parsed, depth.saturating_sub(1))?);
            }
        }
        Ok(best)
    }

    pub(super) fn classify_kind(
        &mut self,
        kind: &Kind,
        parsed: &Parsed,
        depth: usize,
    ) -> Result<Compatibility, ValidationErrors> {
        match (kind, parsed) {
            (Kind::Any, _) => Ok(Compatibility::Valid),
            (_, Parsed::Scalar(raw)) => Ok(kind.classify_scalar(raw)),
            (Kind::List(list), Parsed::Array(items)) => self.classify_list(list, items, depth),
            (Kind::Record(record), Parsed::Object(members)) => {
                // A wrong tag or a missing key is found before any nested value is read.
                match self.classify_record(record, members, 0)? {
                    compatibility if compatibility == Compatibility::Unreadable || depth == 0 => {
                        Ok(compatibility)
                    }
                    _ => self.classify_record(record, members, depth),
                }
            }
            _ => Ok(Compatibility::Unreadable),
        }
    }

    fn classify_list(
        &mut self,
        list: &List,
        items: &[&RawValue],
        depth: usize,
    ) -> Result<Compatibility, ValidationErrors> {
        let mut compatibility = if list.length.accepts(items.len()) {
            Compatibility::Valid
        } else if list.length.min == list.length.max {
            Compatibility::Uncertain
        } else {
            Compatibility::OutOfBounds
        };
        for (index, item) in items.iter().enumerate() {
            if compatibility > Compatibility::Unreadable {
                compatibility = compatibility.min(self.classify_node(
                    list.get_item_node(index),
                    item.get(),
                    depth,
                )?);
            }
        }
        Ok(compatibility)
    }

    fn classify_record(
        &mut self,
        record: &Record,
        members: &Members,
        depth: usize,
    ) -> Result<Compatibility, ValidationErrors> {
        if record.fields.iter().any(|field| field.required && members.get(&field.name).is_none()) {
            return Ok(Compatibility::Unreadable);
        }
        let mut compatibility = if record.length.accepts(members.0.len()) {
            Compatibility::Valid
        } else {
            Compatibility::OutOfBounds
        };
        for &(raw_key, value) in &members.0 {
            compatibility = match record.find_node(&json::unquote(raw_key).unwrap_or_default()) {
                _ if compatibility == Compatibility::Unreadable => break,
                Some(node_id) => compatibility.min(self.classify_node(node_id, value, depth)?),
                None if record.is_closed => Compatibility::Unreadable,
                None => compatibility,
            };
        }
        Ok(compatibility)
    }
}
