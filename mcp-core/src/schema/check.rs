//! The fast check: a single pass, without a JSON tree, for the constraints that serde does not
//! enforce.
//!
//! It detects unknown keys, duplicate keys and violated bounds. A wrong type makes serde create an
//! error, which the error log records even if serde discards it. The check may reject a valid value
//! that it cannot analyze, such as an untagged enum; the slow path then validates it.

use std::collections::HashSet;
use std::fmt;

use serde::de::value::MapDeserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::delivery::may_alter_key;
use super::shape::{Kind, List, Node, NodeId, Record, Shape};
use crate::json::unquote;

impl Shape {
    /// Whether the value at the start of `raw` satisfies the constraints that serde does not
    /// enforce.
    pub(crate) fn passes_fast_check(&self, node_id: NodeId, raw: &str) -> bool {
        if !self.get_node(node_id).needs_check {
            return true;
        }
        let mut deserializer = serde_json::Deserializer::from_str(raw);
        deserializer.disable_recursion_limit();
        NodeCheck { shape: self, node_id }.deserialize(&mut deserializer).is_ok()
    }
}

#[derive(Clone, Copy)]
struct NodeCheck<'a> {
    shape: &'a Shape,
    node_id: NodeId,
}

fn require<E: Error>(condition: bool) -> Result<(), E> {
    if condition { Ok(()) } else { Err(E::custom("")) }
}

impl<'de> DeserializeSeed<'de> for NodeCheck<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        let node = self.shape.get_node(self.node_id);
        if !node.needs_check {
            return IgnoredAny::deserialize(deserializer).map(drop);
        }
        match node.get_single_kind() {
            Some(kind @ (Kind::List(_) | Kind::Record(_))) => {
                let is_nullable = node.branches.len() > 1;
                deserializer.deserialize_any(ContainerVisitor {
                    shape: self.shape,
                    kind,
                    is_nullable,
                })
            }
            None if is_enum_with_data(node) => {
                deserializer.deserialize_any(VariantVisitor { shape: self.shape, node })
            }
            _ => {
                let raw = <&RawValue>::deserialize(deserializer)?.get();
                require(node.first_branch_accepts(raw) && !node.may_round(raw))
            }
        }
    }
}

fn is_enum_with_data(node: &Node) -> bool {
    node.iter_records().next().is_some()
        && node
            .iter_kinds()
            .all(|kind| matches!(kind, Kind::Record(_) | Kind::Choice(_) | Kind::Null))
}

struct VariantVisitor<'a> {
    shape: &'a Shape,
    node: &'a Node,
}

impl VariantVisitor<'_> {
    /// False if a tag or a wrapper key prevents serde from reading `members` as this variant.
    fn may_match_variant(&self, record: &Record, members: &[(&RawValue, &RawValue)]) -> bool {
        record.fields.iter().filter(|field| field.required).all(|field| {
            let node = self.shape.get_node(field.node);
            let is_named = |key: &RawValue| unquote(key.get()).is_some_and(|key| key == field.name);
            let mut matching_members = members.iter().filter(|(key, _)| is_named(key));
            match node.get_tag() {
                Some(tag) if tag.is_string() => {
                    matching_members.any(|(_, value)| node.accepts(value.get()))
                }
                _ => record.fields.len() > 1 || matching_members.next().is_some(),
            }
        })
    }
}

impl<'de> Visitor<'de> for VariantVisitor<'_> {
    type Value = ();

    fn expecting(&self, _: &mut fmt::Formatter) -> fmt::Result {
        Ok(())
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        require(self.node.accepts("null"))
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<(), E> {
        require(self.node.iter_choices().any(|choice| choice == name))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        // The tag may come last.
        let members = std::iter::from_fn(|| map.next_entry().transpose());
        let members = members.collect::<Result<Vec<(&RawValue, &RawValue)>, _>>()?;
        let mut candidates = (self.node.iter_kinds()).filter(
            |kind| matches!(kind, Kind::Record(record) if self.may_match_variant(record, &members)),
        );
        // Only serde checks types, so exactly one variant may match.
        let (Some(kind), None) = (candidates.next(), candidates.next()) else {
            return require(false);
        };
        let variant = ContainerVisitor { shape: self.shape, kind, is_nullable: false };
        let members = MapDeserializer::<_, serde_json::Error>::new(members.iter().copied());
        require(variant.visit_map(members).is_ok())
    }
}

struct ContainerVisitor<'a> {
    shape: &'a Shape,
    kind: &'a Kind,
    is_nullable: bool,
}

impl<'de> Visitor<'de> for ContainerVisitor<'_> {
    type Value = ();

    fn expecting(&self, _: &mut fmt::Formatter) -> fmt::Result {
        Ok(())
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        require(self.is_nullable)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Kind::List(list @ List { unique: false, .. }) = self.kind else {
            return require(false);
        };
        let mut count = 0;
        while items
            .next_element_seed(NodeCheck { shape: self.shape, node_id: list.get_item_node(count) })?
            .is_some()
        {
            count += 1;
        }
        require(list.length.accepts(count))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let Kind::Record(record) = self.kind else { return require(false) };
        let mut count = 0;
        let mut required_count = 0;
        // serde keeps only the last value of a repeated key in a map.
        let mut seen_fields = 0u128;
        let mut seen_entries = None;
        while let Some(member) = members.next_key_seed(KeySeed { record, expected_index: count })? {
            let node_id = match member {
                Member::Field(index) => {
                    let bit = 1u128.checked_shl(index as u32).unwrap_or(0);
                    require(!seen_fields & bit != 0)?;
                    seen_fields |= bit;
                    required_count += usize::from(record.fields[index].required);
                    record.fields[index].node
                }
                Member::Entry(node_id, key) => {
                    require(seen_entries.get_or_insert_with(HashSet::new).insert(key))?;
                    node_id
                }
            };
            members.next_value_seed(NodeCheck { shape: self.shape, node_id })?;
            count += 1;
        }
        // Required fields come first, so all were seen if the next one is not required.
        let is_complete = record.fields.get(required_count).is_none_or(|field| !field.required);
        require(is_complete && record.length.accepts(count))
    }
}

/// What a key denotes in its record.
enum Member {
    /// The index of a field.
    Field(usize),
    /// The node of a map's values, and the key.
    Entry(NodeId, Box<str>),
}

struct KeySeed<'a> {
    record: &'a Record,
    expected_index: usize,
}

impl<'de> DeserializeSeed<'de> for KeySeed<'_> {
    type Value = Member;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Member, D::Error> {
        deserializer.deserialize_bytes(self)
    }
}

impl Visitor<'_> for KeySeed<'_> {
    type Value = Member;

    fn expecting(&self, _: &mut fmt::Formatter) -> fmt::Result {
        Ok(())
    }

    #[inline]
    fn visit_bytes<E: Error>(self, key: &[u8]) -> Result<Member, E> {
        let fields = &self.record.fields;
        // Keys usually arrive in declaration order.
        if fields.get(self.expected_index).is_some_and(|field| field.name.as_bytes() == key) {
            return Ok(Member::Field(self.expected_index));
        }
        if let Some(index) = fields.iter().position(|field| field.name.as_bytes() == key) {
            return Ok(Member::Field(index));
        }
        let key = str::from_utf8(key).map_err(E::custom)?;
        // The slow path validates an alias as its field, and finds the type of a decimal key.
        let entry = self
            .record
            .find_entry_node(key)
            .filter(|_| self.record.find_aliased_field(key).is_none() && !may_alter_key(key));
        entry.map(|node_id| Member::Entry(node_id, key.into())).ok_or_else(|| E::custom(""))
    }
}
