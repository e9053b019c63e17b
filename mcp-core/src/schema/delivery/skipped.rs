//! Verifies that serde rejected each variant before the predicted one.
//!
//! The schema cannot decide two cases. A pattern, a format or a fixed length is enforced by some
//! types and not by others. And some structs can be read from an array, one item for each field.
//! Each such value is tested, by counting the errors that serde creates while it reads that value.

use std::collections::HashMap;
use std::ops::Range;
use std::ptr;

use serde_json::value::RawValue;

use super::{VARIANT_ORDER_NOTE, Verifier};
use crate::json;
use crate::schema::compatibility::{Compatibility, Parsed};
use crate::schema::error_log::ErrorLog;
use crate::schema::experiment::Child;
use crate::schema::explain::{Path, ValidationErrors};
use crate::schema::shape::{Kind, Node, NodeId, Record};

/// For the range of a value, how many variants must reject it. An enum's own variants are not
/// enough, since the other variants of an enclosing enum read the same value.
#[derive(Default)]
pub(super) struct ExpectedErrors {
    value_counts: HashMap<Range<usize>, usize>,
    struct_counts: HashMap<Range<usize>, usize>,
}

fn record_max(
    counts: &mut HashMap<Range<usize>, usize>,
    range: Range<usize>,
    count: usize,
) -> usize {
    *counts.entry(range).and_modify(|max_count| *max_count = count.max(*max_count)).or_insert(count)
}

/// What serde does with a value, when it reads it as one kind or node.
enum Verdict {
    Rejected,
    Accepted,
    /// serde may accept it despite this violation.
    Violation(ValidationErrors),
}

impl Verdict {
    fn is_rejected(&self) -> bool {
        matches!(self, Self::Rejected)
    }

    /// Adds the verdict on a part of the same value.
    fn add_part(&mut self, part: Self) {
        if part.is_rejected() || matches!(self, Self::Accepted) {
            *self = part;
        }
    }

    /// Adds the verdict of another branch of the same node.
    fn add_branch(&mut self, branch: Self) {
        if self.is_rejected() || matches!(branch, Self::Accepted) {
            *self = branch;
        }
    }
}

/// The kinds that serde tries in order: those of one node, or one variant of the enum under test.
struct Reader<'a> {
    kinds: Vec<&'a Kind>,
    /// Whether it is part of a variant before the predicted one.
    is_skipped: bool,
}

/// One kind of a [`Reader`].
struct Branch<'a> {
    reader_index: usize,
    is_skipped: bool,
    kind: &'a Kind,
    verdict: Verdict,
}

impl<'a> Verifier<'a> {
    /// Fails unless serde rejects `raw` as each kind of `node` before `predicted`.
    pub(super) fn verify_skipped(
        &mut self,
        node: &'a Node,
        predicted: &'a Kind,
        parsed: &Parsed<'a>,
        raw: &'a str,
        path: Path,
    ) -> Result<(), ValidationErrors> {
        let skipped_count = node.iter_kinds().take_while(|&kind| !ptr::eq(kind, predicted)).count();
        let mut readers: Vec<_> = (node.iter_kinds().take(skipped_count))
            .map(|kind| Reader { kinds: vec![kind], is_skipped: true })
            .collect();
        let kinds = node.iter_kinds().skip(skipped_count).collect();
        readers.push(Reader { kinds, is_skipped: false });
        for verdict in self.compute_verdicts(&readers, parsed, raw, path)?.drain(..skipped_count) {
            if let Verdict::Violation(mut errors) = verdict {
                errors.add(path, VARIANT_ORDER_NOTE);
                return Err(errors);
            }
        }
        Ok(())
    }

    /// The verdict on `raw` of each of `readers`.
    ///
    /// They are traversed together, because an experiment counts the errors of all of them: it
    /// makes each variant fail after the value under test, so serde tries the later ones too.
    fn compute_verdicts(
        &mut self,
        readers: &[Reader<'a>],
        parsed: &Parsed<'a>,
        raw: &'a str,
        path: Path,
    ) -> Result<Vec<Verdict>, ValidationErrors> {
        let mut branches = Vec::new();
        for (reader_index, Reader { kinds, is_skipped }) in readers.iter().enumerate() {
            for &kind in kinds {
                let verdict = self.predict_top_level(kind, parsed, raw, path)?;
                branches.push(Branch { reader_index, is_skipped: *is_skipped, kind, verdict });
            }
        }
        match parsed {
            Parsed::Scalar(_) => {
                remove_untried(&mut branches);
                self.test_constraints(&mut branches, |_| true, raw)?;
            }
            Parsed::Array(items) => self.read_items(&mut branches, items, raw, path)?,
            Parsed::Object(members) => {
                for &(raw_key, value) in &members.0 {
                    let key = json::unquote(raw_key).unwrap_or_default();
                    let find_node = |kind: &Kind| match kind {
                        Kind::Record(record) => record.find_node(&key),
                        _ => None,
                    };
                    self.read_child(
                        &mut branches,
                        find_node,
                        Some(raw_key),
                        value,
                        path.key(&key),
                    )?;
                }
                // serde finds a missing field only after it has read the others.
                for branch in &mut branches {
                    let classifier = &mut self.experiment.classifier;
                    if classifier.classify_kind(branch.kind, parsed, 0)?
                        == Compatibility::Unreadable
                    {
                        branch.verdict = Verdict::Rejected;
                    }
                }
            }
        }
        let mut verdicts: Vec<_> = readers.iter().map(|_| Verdict::Rejected).collect();
        for branch in branches {
            verdicts[branch.reader_index].add_branch(branch.verdict);
        }
        Ok(verdicts)
    }

    /// The verdict before any experiment, and before the contents of a container are read.
    fn predict_top_level(
        &mut self,
        kind: &Kind,
        parsed: &Parsed,
        raw: &str,
        path: Path,
    ) -> Result<Verdict, ValidationErrors> {
        let classifier = &mut self.experiment.classifier;
        let is_accepted = match (kind, parsed) {
            (_, Parsed::Scalar(_)) => match classifier.classify_kind(kind, parsed, 0)? {
                Compatibility::Uncertain => {
                    let errors = ValidationErrors::from_kind_mismatch(path, kind, raw);
                    return Ok(Verdict::Violation(errors));
                }
                compatibility => compatibility != Compatibility::Unreadable,
            },
            (Kind::Record(record), Parsed::Array(items))
                if self.may_be_fields(record, items)? =>
            {
                let message = "this array matches an earlier struct variant; send an object";
                return Ok(Verdict::Violation(ValidationErrors::new(path, message)));
            }
            (Kind::Record(record), Parsed::Object(members)) => {
                let shape = self.experiment.classifier.shape;
                record.fields.iter().all(|field| {
                    let node = shape.get_node(field.node);
                    node.get_tag().and(members.get(&field.name)).is_none_or(|tag| node.accepts(tag))
                })
            }
            (Kind::Any, _) | (Kind::List(_), Parsed::Array(_)) => true,
            _ => false,
        };
        if !is_accepted {
            return Ok(Verdict::Rejected);
        }
        self.experiment.classifier.budget.charge(raw, path)?;
        Ok(Verdict::Accepted)
    }

    /// Whether `items` have the count and the types of the first fields of `record`.
    fn may_be_fields(
        &mut self,
        record: &Record,
        items: &[&RawValue],
    ) -> Result<bool, ValidationErrors> {
        let classifier = &mut self.experiment.classifier;
        let fields = &record.fields;
        let required_count = fields.iter().filter(|field| field.required).count();
        if fields.is_empty() || !(required_count..=fields.len()).contains(&items.len()) {
            return Ok(false);
        }
        let is_tag = |node_id| classifier.shape.get_node(node_id).get_tag().is_some();
        // The schema has the order of declaration only for the required fields of a plain struct.
        let is_ordered = fields.iter().all(|field| field.required && !is_tag(field.node));
        for (index, item) in items.iter().enumerate() {
            let mut has_field = false;
            for field in if is_ordered { &fields[index..=index] } else { fields } {
                has_field |= classifier.classify_node(field.node, item.get(), 0)?
                    != Compatibility::Unreadable;
            }
            if !has_field {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn read_items(
        &mut self,
        branches: &mut Vec<Branch<'a>>,
        items: &[&'a RawValue],
        raw: &'a str,
        path: Path,
    ) -> Result<(), ValidationErrors> {
        for (index, item) in items.iter().enumerate() {
            let find_node = |kind: &Kind| match kind {
                Kind::List(list) => Some(list.get_item_node(index)),
                _ => None,
            };
            self.read_child(branches, find_node, None, item.get(), path.index(index))?;
        }
        let has_wrong_length = |kind: &Kind| {
            matches!(kind, Kind::List(list)
                if list.length.min == list.length.max && !list.length.accepts(items.len()))
        };
        for branch in branches.iter_mut().filter(|branch| has_wrong_length(branch.kind)) {
            let errors = ValidationErrors::from_kind_mismatch(path, branch.kind, raw);
            branch.verdict.add_part(Verdict::Violation(errors));
        }
        remove_untried(branches);
        self.test_constraints(branches, has_wrong_length, raw)?;
        self.test_structs(branches, items, raw)
    }

    /// Reads the member or item `value` with each branch that has not failed yet.
    fn read_child(
        &mut self,
        branches: &mut [Branch<'a>],
        find_node: impl Fn(&Kind) -> Option<NodeId>,
        raw_key: Option<&'a str>,
        value: &'a str,
        path: Path,
    ) -> Result<(), ValidationErrors> {
        let shape = self.experiment.classifier.shape;
        let remaining = branches.iter_mut().filter(|branch| !branch.verdict.is_rejected());
        let (node_ids, parents): (Vec<_>, Vec<_>) =
            remaining.filter_map(|branch| Some((find_node(branch.kind)?, branch))).unzip();
        // The predicted variant alone is verified when the verifier reaches `value`.
        if let [] | [Branch { is_skipped: false, .. }] = parents[..] {
            return Ok(());
        }
        let create_reader = |(&node_id, parent): (&NodeId, &&mut Branch)| Reader {
            kinds: shape.get_node(node_id).iter_kinds().collect(),
            is_skipped: parent.is_skipped,
        };
        let readers: Vec<_> = node_ids.iter().zip(&parents).map(create_reader).collect();
        self.experiment.ancestors.push(Child { raw_key, value, node: node_ids[0] });
        let verdicts = self.compute_verdicts(&readers, &Parsed::new(value), value, path);
        self.experiment.ancestors.pop();
        for (parent, verdict) in parents.into_iter().zip(verdicts?) {
            parent.verdict.add_part(verdict);
        }
        Ok(())
    }

    /// Rejects the selected branches that `raw` violates, if each of them causes a value error.
    fn test_constraints(
        &mut self,
        branches: &mut [Branch],
        is_selected: impl Fn(&Kind) -> bool,
        raw: &'a str,
    ) -> Result<(), ValidationErrors> {
        let violation_count =
            branches.iter().filter(|branch| is_violated(branch, &is_selected)).count();
        if violation_count == 0 {
            return Ok(());
        }
        let range = self.experiment.get_range(raw);
        let expected_count =
            record_max(&mut self.expected_errors.value_counts, range, violation_count);
        let get_count = |log: &ErrorLog| log.value_error_count;
        reject_if_proven(branches, is_selected, || {
            self.experiment.has_own_errors(raw, get_count, expected_count)
        })
    }

    /// Rejects the struct branches, if none of them reads the array `raw`.
    fn test_structs(
        &mut self,
        branches: &mut [Branch],
        items: &[&RawValue],
        raw: &'a str,
    ) -> Result<(), ValidationErrors> {
        let count_fields = |kind: &Kind| match kind {
            Kind::Record(record) => record.fields.len(),
            _ => 0,
        };
        let field_counts = branches.iter().map(|branch| count_fields(branch.kind));
        let struct_count = field_counts.clone().filter(|&count| count > 0).count();
        let Some(max_field_count @ 1..) = field_counts.max() else { return Ok(()) };
        let range = self.experiment.get_range(raw);
        let struct_count = record_max(&mut self.expected_errors.struct_counts, range, struct_count);
        let get_count = |log: &ErrorLog| log.struct_from_array_error_count;
        reject_if_proven(
            branches,
            |kind| count_fields(kind) > 0,
            || {
                Ok(self.experiment.has_own_errors(raw, get_count, struct_count)?
                    || self.experiment.is_read_as_list(items, max_field_count)?)
            },
        )
    }
}

/// Removes the branches of each reader that follow one that accepts the value.
fn remove_untried(branches: &mut Vec<Branch>) {
    let mut accepting_reader = None;
    branches.retain(|branch| {
        let is_tried = accepting_reader != Some(branch.reader_index);
        if matches!(branch.verdict, Verdict::Accepted) {
            accepting_reader = Some(branch.reader_index);
        }
        is_tried
    });
}

fn is_violated(branch: &Branch, is_selected: impl Fn(&Kind) -> bool) -> bool {
    matches!(branch.verdict, Verdict::Violation(_)) && is_selected(branch.kind)
}

/// Rejects each selected branch that has a violation, if `run_experiment` returns true. It is not
/// called if each of their readers accepts the value through another branch.
fn reject_if_proven(
    branches: &mut [Branch],
    is_selected: impl Fn(&Kind) -> bool,
    run_experiment: impl FnOnce() -> Result<bool, ValidationErrors>,
) -> Result<(), ValidationErrors> {
    let is_undecided = |reader: &[Branch]| {
        reader.iter().any(|branch| is_violated(branch, &is_selected))
            && !reader.iter().any(|branch| matches!(branch.verdict, Verdict::Accepted))
    };
    let mut readers = branches.chunk_by(|left, right| left.reader_index == right.reader_index);
    if readers.any(is_undecided) && run_experiment()? {
        for branch in branches.iter_mut().filter(|branch| is_violated(branch, &is_selected)) {
            branch.verdict = Verdict::Rejected;
        }
    }
    Ok(())
}
