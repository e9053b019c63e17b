//! Verifies that a deserialized argument holds every value that was sent, within its own bounds.
//!
//! serde can succeed and still lose values: a flattened option becomes `None` on any error, and an
//! untagged enum takes an earlier variant than the one that was validated. The schema does not show
//! which keys form a flattened option, so each key is tested. A key was delivered if making it
//! invalid causes a failure that was not there before.

mod keys;
mod skipped;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use serde_json::value::RawValue;

pub(super) use self::keys::may_alter_key;
use self::skipped::ExpectedErrors;
use super::compatibility::{Compatibility, Parsed};
use super::error_log::ErrorLog;
use super::experiment::{Attempt, Child, Experiment, Rejection};
use super::explain::{Path, ValidationErrors};
use super::number::MAX_DECIMAL_SCALE;
use super::shape::{Kind, List, NodeId, Record};
use crate::json::{self, Members};

/// serde implements tuples and arrays up to this length, so a longer array can be shortened.
const MAX_FIXED_LENGTH: usize = 32;

const VARIANT_ORDER_NOTE: &str = "is read as the first variant whose types match";

/// Verifies the argument of `experiment`, whose deserialization succeeded with the errors in `log`.
pub(super) fn verify_delivery(
    experiment: Experiment,
    log: &ErrorLog,
    node_id: NodeId,
    path: Path,
) -> Result<(), Rejection> {
    let text = experiment.text;
    let mut verifier = Verifier {
        experiment,
        log,
        tested_layouts: HashSet::new(),
        unbounded_decimal_nodes: HashSet::new(),
        precision_tested_maps: HashSet::new(),
        key_type_tested_maps: HashSet::new(),
        expected_errors: ExpectedErrors::default(),
        skipped_variant_count: 0,
        skipped_variant_errors: None,
        later_variant_errors: BTreeMap::new(),
    };
    verifier.verify_value(node_id, text, path)?;
    // Each variant that was predicted to reject a value does so with one value error.
    let errors = match log.value_error_count.checked_sub(verifier.skipped_variant_count) {
        None => verifier.skipped_variant_errors,
        Some(surplus_count) => {
            let nearest = verifier.later_variant_errors.pop_first();
            nearest.filter(|&(distance, _)| distance <= surplus_count).map(|(_, errors)| errors)
        }
    };
    errors.map_or(Ok(()), |errors| Err(errors.into()))
}

/// The error for `raw`, a number with more digits than a `rust_decimal::Decimal` holds.
fn create_precision_error(path: Path, raw: &str) -> ValidationErrors {
    let actual = json::truncate_for_error(raw);
    ValidationErrors::new(
        path,
        format_args!("expected at most {MAX_DECIMAL_SCALE} digits, got {actual}"),
    )
}

/// The field whose absence made serde drop a key. `duplicate_log` is the log with that key repeated,
/// an error that preempts the one for a missing field of the same struct.
fn find_missing_field(
    baseline: &ErrorLog,
    duplicate_log: &ErrorLog,
    members: &Members,
) -> Option<&'static str> {
    let count = |log: &ErrorLog, name| {
        log.missing_fields.iter().filter(|&&field_name| field_name == name).count()
    };
    let mut absent =
        baseline.missing_fields.iter().copied().filter(|name| members.get(name).is_none());
    let preempted = absent.clone().find(|&name| count(duplicate_log, name) < count(baseline, name));
    preempted.or(absent.next().filter(|_| baseline.value_error_count == 0))
}

/// The record of an object, and each key that it has with whether its value is empty.
type Layout<'a> = (*const Record, Vec<(&'a str, bool)>);

struct Verifier<'a> {
    experiment: Experiment<'a>,
    log: &'a ErrorLog,
    /// Without value errors, objects with the same layout have the same outcome.
    tested_layouts: HashSet<Layout<'a>>,
    /// The decimal nodes whose type has been found to have arbitrary precision.
    unbounded_decimal_nodes: HashSet<NodeId>,
    /// The maps whose key type has been found to round no number.
    precision_tested_maps: HashSet<*const Record>,
    /// The maps whose key type has been found to be no decimal.
    key_type_tested_maps: HashSet<*const Record>,
    expected_errors: ExpectedErrors,
    skipped_variant_count: usize,
    /// The errors to report if serde did not skip a variant that was predicted to reject its value.
    skipped_variant_errors: Option<ValidationErrors>,
    /// The errors to report if serde skipped a variant that was predicted to accept its value, by
    /// the number of skips that lead to a variant that the value violates.
    later_variant_errors: BTreeMap<usize, ValidationErrors>,
}

impl<'a> Verifier<'a> {
    fn verify_value(&mut self, node_id: NodeId, raw: &'a str, path: Path) -> Result<(), Rejection> {
        let node = self.experiment.classifier.shape.get_node(node_id);
        if node.may_round(raw) {
            self.verify_precision(node_id, raw, path)?;
        }
        if node.get_single_kind().is_some_and(|kind| kind.accepts(raw)) {
            return Ok(());
        }
        self.experiment.classifier.budget.charge(raw, path)?;
        let parsed = Parsed::new(raw);
        let candidates = self.experiment.classifier.list_candidates(node_id, &parsed)?;
        let Some(kind) = self.predict_variant(&candidates, raw, path)? else {
            return Err(ValidationErrors::from_mismatch(path, node, raw).into());
        };
        if node.get_single_kind().is_none() {
            self.verify_skipped(node, kind, &parsed, raw, path)?;
        }
        let mut result = match (kind, &parsed) {
            (Kind::List(list), Parsed::Array(items)) => self.verify_list(list, items, raw, path),
            (Kind::Record(record), Parsed::Object(members)) => self
                .verify_members(record, members, raw, path)
                .and_then(|()| self.verify_keys_delivered(node_id, record, members, raw, path)),
            _ if kind.accepts(raw) => Ok(()),
            _ => Err(ValidationErrors::from_kind_mismatch(path, kind, raw).into()),
        };
        if let Err(rejection) = &mut result
            && candidates.len() > 1
        {
            rejection.errors.add(path, VARIANT_ORDER_NOTE);
        }
        result
    }

    /// Rejects `raw`, a number too precise for `rust_decimal::Decimal`, if that is the node's type.
    fn verify_precision(
        &mut self,
        node_id: NodeId,
        raw: &str,
        path: Path,
    ) -> Result<(), ValidationErrors> {
        if self.unbounded_decimal_nodes.contains(&node_id)
            || !self.experiment.has_fixed_precision(raw)?
        {
            self.unbounded_decimal_nodes.insert(node_id);
            return Ok(());
        }
        Err(create_precision_error(path, raw))
    }

    fn predict_variant(
        &mut self,
        candidates: &[(&'a Kind, Compatibility)],
        raw: &str,
        path: Path,
    ) -> Result<Option<&'a Kind>, ValidationErrors> {
        let index = candidates
            .iter()
            .position(|&(_, compatibility)| compatibility != Compatibility::Uncertain)
            .unwrap_or(0);
        let describe = |kind| {
            let mut errors = ValidationErrors::from_kind_mismatch(path, kind, raw);
            errors.add(path, VARIANT_ORDER_NOTE);
            errors
        };
        if index > 0 {
            self.skipped_variant_count += index;
            self.skipped_variant_errors.get_or_insert_with(|| describe(candidates[0].0));
        }
        let mut later_candidates = candidates.iter().skip(index).enumerate().skip(1);
        if let Some((distance, &(later, _))) =
            later_candidates.find(|(_, (_, compatibility))| *compatibility != Compatibility::Valid)
            && raw.contains('"')
            && self.log.value_error_count >= self.skipped_variant_count + distance
            && !self.later_variant_errors.contains_key(&distance)
            && self.experiment.has_own_errors(raw, |log| log.value_error_count, index + distance)?
        {
            self.later_variant_errors.insert(distance, describe(later));
        }
        Ok(candidates.get(index).map(|&(kind, _)| kind))
    }

    fn verify_list(
        &mut self,
        list: &List,
        items: &[&'a RawValue],
        raw: &str,
        path: Path,
    ) -> Result<(), Rejection> {
        if !list.length.accepts(items.len()) {
            let mut errors = ValidationErrors::default();
            errors.add_length_error(path, list.length, "item", items.len());
            return Err(errors.into());
        }
        let can_shorten = list.prefix.is_empty() && list.length.min.is_none_or(|min| min <= 1);
        for (index, item) in items.iter().map(|item| item.get()).enumerate() {
            let siblings = can_shorten.then(|| self.get_sibling_ranges(raw, item, item));
            let omitted = siblings.into_iter().flatten();
            let child = Child { raw_key: None, value: item, node: list.get_item_node(index) };
            self.verify_child(child, omitted, path.index(index))?;
        }
        Ok(())
    }

    fn verify_members(
        &mut self,
        record: &Record,
        members: &Members<'a>,
        raw: &str,
        path: Path,
    ) -> Result<(), Rejection> {
        let mut errors = ValidationErrors::default();
        if !record.length.accepts(members.0.len()) {
            errors.add_length_error(path, record.length, "key", members.0.len());
        }
        self.verify_decimal_keys(record, members, raw, path)?;
        let is_map = record.fields.is_empty();
        let tails = if is_map { Vec::new() } else { self.find_long_array_tails(members) };
        for &(raw_key, value) in &members.0 {
            let key = json::unquote(raw_key).unwrap_or_default();
            match record.find_node(&key).map(|node| Child { raw_key: Some(raw_key), value, node }) {
                Some(child) if is_map => {
                    let siblings = self.get_sibling_ranges(raw, raw_key, value);
                    self.verify_child(child, siblings, path.key(&key))?;
                }
                Some(child) => {
                    let value_range = self.experiment.get_range(value);
                    let others =
                        tails.iter().filter(|tail| !value_range.contains(&tail.start)).cloned();
                    self.verify_child(child, others, path.key(&key))?;
                }
                None if value == "null" => {}
                None => errors.add_unknown_key(path, &key, record),
            }
        }
        Ok(errors.into_result(())?)
    }

    /// The ranges inside the brackets of `container` that precede `first` and follow `last`.
    fn get_sibling_ranges(&self, container: &str, first: &str, last: &str) -> [Range<usize>; 2] {
        let [container, first, last] =
            [container, first, last].map(|part| self.experiment.get_range(part));
        [container.start + 1..first.start, last.end..container.end - 1]
    }

    /// The range after the first item of each long array among `members`.
    fn find_long_array_tails(&self, members: &Members) -> Vec<Range<usize>> {
        let may_be_long = |value: &&str| value.starts_with('[') && value.len() > MAX_FIXED_LENGTH;
        let arrays = members.0.iter().map(|&(_, value)| value).filter(may_be_long);
        let tails = arrays.filter_map(|array| {
            let items: Vec<&RawValue> = json::parse(array).ok()?;
            let first = items.first().filter(|_| items.len() > MAX_FIXED_LENGTH)?.get();
            let [_, tail] = self.get_sibling_ranges(array, first, first);
            Some(tail)
        });
        tails.take(MAX_FIXED_LENGTH).collect()
    }

    /// Verifies `child`, with the ranges `omitted` absent from each experiment.
    fn verify_child(
        &mut self,
        child: Child<'a>,
        omitted: impl IntoIterator<Item = Range<usize>>,
        path: Path,
    ) -> Result<(), Rejection> {
        let previous_count = self.experiment.omitted.len();
        self.experiment.omitted.extend(omitted);
        self.experiment.ancestors.push(child);
        let result = self.verify_value(child.node, child.value, path);
        self.experiment.ancestors.pop();
        self.experiment.omitted.truncate(previous_count);
        result
    }

    fn verify_keys_delivered(
        &mut self,
        node_id: NodeId,
        record: &Record,
        members: &Members<'a>,
        raw: &'a str,
        path: Path,
    ) -> Result<(), Rejection> {
        if self.log.error_count == 0 {
            return Ok(());
        }
        let children = self.list_droppable_members(node_id, record, members);
        let Some(&(_, last_value)) = members.0.last().filter(|_| !children.is_empty()) else {
            return Ok(());
        };
        if self.log.value_error_count == 0 {
            let is_empty = |value: &str| value.trim_matches(['[', ']', '{', '}', ' ']).is_empty();
            let keys = children
                .iter()
                .map(|child| (child.raw_key.unwrap_or_default(), is_empty(child.value)));
            let is_map = record.fields.is_empty();
            let keys = keys.map(|(key, is_empty)| (if is_map { "" } else { key }, is_empty));
            if !self.tested_layouts.insert((record, keys.collect())) {
                return Ok(());
            }
        }
        let mut baseline = self.experiment.run(None)?;
        let mut suspended_omissions = Vec::new();
        if baseline.error.is_some() {
            // A type rejects the shortened text, so this object is tested in the whole text.
            suspended_omissions = std::mem::take(&mut self.experiment.omitted);
            baseline = self.experiment.run(None)?;
        }
        for child in children.into_iter().filter(|_| baseline.log.error_count > 0) {
            let is_delivered = |attempt: &Attempt| {
                attempt.error.is_some() || attempt.log.has_more_failures_than(&baseline.log)
            };
            if is_delivered(&self.experiment.run_with_duplicate(child, last_value)?) {
                continue;
            }
            if is_delivered(&self.experiment.run_with_invalid(child)?) {
                continue;
            }
            let key = child.raw_key.and_then(json::unquote).unwrap_or_default();
            let duplicate_attempt = self.experiment.run_with_duplicate(child, child.value)?;
            let cause = baseline.describe_cause();
            let missing = find_missing_field(&baseline.log, &duplicate_attempt.log, members);
            return Err(match (missing, cause) {
                (Some(name), _) => {
                    let message = format!("missing; required with `{key}`");
                    ValidationErrors::new(path.key(name), message).into()
                }
                (None, Some(cause)) => {
                    self.experiment.locate_cause(node_id, raw, path, &cause, None)
                }
                (None, None) => ValidationErrors::new(
                    path.key(&key),
                    "would be ignored with the keys beside it",
                )
                .into(),
            });
        }
        self.experiment.omitted.append(&mut suspended_omissions);
        Ok(())
    }

    /// The members that serde could drop without failing. One entry represents all of a map's.
    fn list_droppable_members(
        &self,
        node_id: NodeId,
        record: &Record,
        members: &Members<'a>,
    ) -> Vec<Child<'a>> {
        let shape = self.experiment.classifier.shape;
        let has_variants = shape.get_node(node_id).get_single_kind().is_none();
        let mut children = Vec::new();
        let mut entry = None;
        for &(raw_key, value) in members.0.iter().filter(|&&(_, value)| value != "null") {
            let key = json::unquote(raw_key).unwrap_or_default();
            let create_child = |node| Child { raw_key: Some(raw_key), value, node };
            match record.find_field(&key) {
                Some(field) if field.required && !has_variants => {}
                Some(field) => children.push(create_child(field.node)),
                None => entry = entry.or(record.find_entry_node(&key).map(create_child)),
            }
        }
        // An entry that accepts any value cannot be made invalid, so it cannot be tested.
        children.extend(entry.filter(|entry| !shape.get_node(entry.node).accepts("[[]]")));
        children
    }
}
