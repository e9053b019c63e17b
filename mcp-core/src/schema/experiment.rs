//! Deserializes edited copies of an argument, to learn how serde treats one part of it.
//!
//! An error in a value that serde has buffered has no position, so its location is found this way.

use std::ops::Range;

use serde_json::value::RawValue;

use super::compatibility::{Classifier, Parsed, is_container};
use super::error_log::{ErrorLog, is_variant_mismatch};
use super::explain::{Path, ValidationErrors};
use super::shape::{Kind, NodeId, Record};
use crate::json::{self, Members};

/// The outcome of one deserialization.
pub(super) struct Attempt {
    pub error: Option<serde_json::Error>,
    pub log: Box<ErrorLog>,
}

impl Attempt {
    /// Takes the log of the deserialization that has just ended with `error`.
    pub(super) fn capture(error: Option<serde_json::Error>) -> Self {
        Self { error, log: ErrorLog::take().unwrap_or_default() }
    }

    /// The most specific message for what failed last.
    pub(super) fn describe_cause(&self) -> Option<String> {
        match self.error.as_ref().map(json::format_error) {
            Some(message) if !is_variant_mismatch(&message) => Some(message),
            message => self.log.last_value_error.clone().or(message),
        }
    }
}

/// Replaces a byte range of the argument's text.
pub(super) struct Edit {
    pub range: Range<usize>,
    pub replacement: String,
}

/// Why an argument cannot be delivered.
pub(super) struct Rejection {
    pub errors: ValidationErrors,
    /// Set if the cause is `""` for an optional field. The edit removes that field.
    pub blank_removal: Option<Edit>,
}

impl From<ValidationErrors> for Rejection {
    fn from(errors: ValidationErrors) -> Self {
        Self { errors, blank_removal: None }
    }
}

/// A member of an object, or an item of an array, which has no key.
#[derive(Clone, Copy)]
pub(super) struct Child<'a> {
    pub raw_key: Option<&'a str>,
    pub value: &'a str,
    pub node: NodeId,
}

pub(super) struct Experiment<'a> {
    pub classifier: Classifier<'a>,
    /// The whole argument. Every value that the methods take is a slice of it.
    pub text: &'a str,
    pub deserialize: &'a dyn Fn(&str) -> Attempt,
    /// Ranges of `text` that every copy omits, so that a long list is not read once per item.
    pub omitted: Vec<Range<usize>>,
    /// The value under test and the values that contain it, outermost first, without the root.
    pub ancestors: Vec<Child<'a>>,
}

impl<'a> Experiment<'a> {
    pub(super) fn get_range(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }

    pub(super) fn run(
        &mut self,
        edits: impl IntoIterator<Item = Edit>,
    ) -> Result<Attempt, ValidationErrors> {
        let edits: Vec<_> = edits.into_iter().collect();
        let mut splices: Vec<_> = self.omitted.iter().map(|range| (range, "")).collect();
        splices.extend(edits.iter().map(|edit| (&edit.range, &*edit.replacement)));
        splices.sort_by_key(|(range, _)| (range.start, range.end));
        let mut copy = String::new();
        let mut position = 0;
        for (range, replacement) in splices {
            copy.extend([&self.text[position..range.start], replacement]);
            position = range.end;
        }
        copy.push_str(&self.text[position..]);
        self.classifier.budget.charge(&copy, Path::ROOT)?;
        Ok((self.deserialize)(&copy))
    }

    fn choose_invalid_value(&self, child: Child) -> &'static str {
        if self.classifier.shape.get_node(child.node).accepts("false") { "[[]]" } else { "false" }
    }

    fn create_replacement(&self, raw: &str, replacement: &str) -> Edit {
        Edit { range: self.get_range(raw), replacement: replacement.into() }
    }

    fn create_insertion(&self, predecessor: &str, text: String) -> Edit {
        let end = self.get_range(predecessor).end;
        Edit { range: end..end, replacement: text }
    }

    fn create_duplicate(&self, child: Child, predecessor: &str) -> Edit {
        let value = self.choose_invalid_value(child);
        let text = match child.raw_key {
            Some(raw_key) => format!(",{raw_key}:{value}"),
            None => format!(",{value}"),
        };
        self.create_insertion(predecessor, text)
    }

    /// Replaces `child` with a value of the wrong type.
    pub(super) fn run_with_invalid(&mut self, child: Child) -> Result<Attempt, ValidationErrors> {
        self.run([self.create_replacement(child.value, self.choose_invalid_value(child))])
    }

    /// Inserts an invalid duplicate of `child` after `predecessor`, a value in the same container.
    pub(super) fn run_with_duplicate(
        &mut self,
        child: Child,
        predecessor: &str,
    ) -> Result<Attempt, ValidationErrors> {
        self.run([self.create_duplicate(child, predecessor)])
    }

    /// Whether the type that reads `raw` accepts the decimal `"1e1"` and rejects `other`.
    fn accepts_decimal_but_not(
        &mut self,
        raw: &str,
        other: &str,
    ) -> Result<bool, ValidationErrors> {
        let baseline = self.run([self.create_replacement(raw, r#""1e1""#)])?;
        let attempt = self.run([self.create_replacement(raw, other)])?;
        Ok(attempt.log.has_more_failures_than(&baseline.log))
    }

    /// Whether the type that reads `raw` rejects a number that `BigDecimal` accepts.
    pub(super) fn has_fixed_precision(&mut self, raw: &str) -> Result<bool, ValidationErrors> {
        self.accepts_decimal_but_not(raw, r#""1e99""#)
    }

    /// Whether the type that reads the string `raw` is a decimal.
    pub(super) fn is_read_as_number(&mut self, raw: &str) -> Result<bool, ValidationErrors> {
        self.accepts_decimal_but_not(raw, r#""e1e""#)
    }

    /// Whether reading `raw`, the last of `ancestors`, adds at least `min_count` to `get_count`.
    pub(super) fn has_own_errors(
        &mut self,
        raw: &str,
        get_count: fn(&ErrorLog) -> usize,
        min_count: usize,
    ) -> Result<bool, ValidationErrors> {
        if let Some(count) = self.count_own_errors(raw, get_count)? {
            return Ok(count >= min_count);
        }
        // A type may reject the shortened text before it reads `raw`.
        let omitted = std::mem::take(&mut self.omitted);
        let count = self.count_own_errors(raw, get_count);
        self.omitted = omitted;
        Ok(count?.is_some_and(|count| count >= min_count))
    }

    /// Compares the text with a copy that has `true` in place of `raw`. `None` if `raw` is not read.
    ///
    /// An invalid duplicate stops both after `raw`, so that later values add no errors. The wrapper
    /// of a tagged enum rejects a duplicate before it reads its content, so an outer one is tried.
    fn count_own_errors(
        &mut self,
        raw: &str,
        get_count: fn(&ErrorLog) -> usize,
    ) -> Result<Option<usize>, ValidationErrors> {
        for ancestor in self.ancestors.clone().into_iter().rev().map(Some).chain([None]) {
            let create_stop = || ancestor.map(|child| self.create_duplicate(child, child.value));
            let (original_stop, marked_stop) = (create_stop(), create_stop());
            let original = self.run(original_stop)?;
            let marked =
                self.run(marked_stop.into_iter().chain([self.create_replacement(raw, "true")]))?;
            let is_complete = ancestor.is_none() && marked.error.is_none();
            if is_complete || marked.log.unexpected_true_count > original.log.unexpected_true_count
            {
                return Ok(Some(get_count(&original.log).saturating_sub(get_count(&marked.log))));
            }
        }
        Ok(None)
    }

    /// Whether `items` are read by a type that accepts more of them, and so by no struct with up to
    /// `max_field_count` fields.
    ///
    /// The array is extended twice with copies of one item. Each copy adds the same number of
    /// errors, and a struct that accepted the original array adds one more.
    pub(super) fn is_read_as_list(
        &mut self,
        items: &[&RawValue],
        max_field_count: usize,
    ) -> Result<bool, ValidationErrors> {
        let Some(last_item) = items.last().map(|item| item.get()) else { return Ok(false) };
        let padding = format!(",{last_item}").repeat(max_field_count);
        let mut error_counts = [0; 3];
        for (repeat_count, error_count) in error_counts.iter_mut().enumerate() {
            let attempt =
                self.run([self.create_insertion(last_item, padding.repeat(repeat_count))])?;
            if attempt.error.is_some() {
                return Ok(false);
            }
            *error_count = attempt.log.error_count;
        }
        let [original, once, twice] = error_counts;
        Ok(original + twice == 2 * once)
    }

    /// Reports `cause` at the innermost value in `raw` that produces it. `offset` is serde_json's
    /// position for the error, if it has one.
    pub(super) fn locate_cause(
        &mut self,
        node_id: NodeId,
        raw: &'a str,
        path: Path,
        cause: &str,
        offset: Option<usize>,
    ) -> Rejection {
        let parsed = Parsed::new(raw);
        let candidates = self.classifier.list_candidates(node_id, &parsed).unwrap_or_default();
        let nested = candidates.iter().find_map(|&(kind, _)| match (kind, &parsed) {
            (Kind::Record(record), Parsed::Object(members)) => {
                self.locate_in_object(record, members, raw, path, cause, offset)
            }
            (Kind::List(list), Parsed::Array(items)) => {
                let get_child = |index: usize| Child {
                    raw_key: None,
                    value: items[index].get(),
                    node: list.get_item_node(index),
                };
                let index = self.find_failing_item(items.len(), get_child, cause, offset)?;
                let Child { node, value, .. } = get_child(index);
                Some(self.locate_cause(node, value, path.index(index), cause, offset))
            }
            _ => None,
        });
        let node = self.classifier.shape.get_node(node_id);
        nested.unwrap_or_else(|| ValidationErrors::from_serde(path, node, raw, cause).into())
    }

    fn locate_in_object(
        &mut self,
        record: &Record,
        members: &Members<'a>,
        raw: &str,
        path: Path,
        cause: &str,
        offset: Option<usize>,
    ) -> Option<Rejection> {
        let mut children = members.0.iter().filter_map(|&(raw_key, value)| {
            let key = json::unquote(raw_key)?;
            let child = Child { raw_key: Some(raw_key), value, node: record.find_node(&key)? };
            Some((key, child))
        });
        let child_at_offset =
            children.clone().find(|(_, child)| self.contains(child.value, offset));
        let (key, child) = child_at_offset.or_else(|| {
            children.find(|&(_, child)| {
                // An externally tagged enum rejects a second key before it reads its content.
                let is_wrapper = members.0.len() == 1 && is_container(child.value);
                (is_wrapper || self.fails_at_or_before(child, cause))
                    && self.fails_at_or_after(child, cause)
            })
        })?;
        let mut rejection =
            self.locate_cause(child.node, child.value, path.key(&key), cause, offset);
        if child.value == "\"\"" && record.find_field(&key).is_some_and(|field| !field.required) {
            let others = members.0.iter().filter(|member| Some(member.0) != child.raw_key);
            let replacement = Members(others.copied().collect()).to_json();
            rejection.blank_removal = Some(Edit { range: self.get_range(raw), replacement });
        }
        Some(rejection)
    }

    fn find_failing_item(
        &mut self,
        item_count: usize,
        get_child: impl Fn(usize) -> Child<'a>,
        cause: &str,
        offset: Option<usize>,
    ) -> Option<usize> {
        let indices: Vec<_> = (0..item_count).collect();
        let child_at_offset =
            indices.iter().find(|&&index| self.contains(get_child(index).value, offset));
        child_at_offset.copied().or_else(|| {
            let index =
                indices.partition_point(|&index| !self.fails_at_or_before(get_child(index), cause));
            (index < item_count && self.fails_at_or_after(get_child(index), cause)).then_some(index)
        })
    }

    fn contains(&self, value: &str, offset: Option<usize>) -> bool {
        let range = self.get_range(value);
        offset.is_some_and(|offset| range.start < offset && offset <= range.end)
    }

    /// Whether `cause` arises no later than in `child`: an error right after it does not preempt it.
    fn fails_at_or_before(&mut self, child: Child, cause: &str) -> bool {
        let attempt = self.run_with_duplicate(child, child.value);
        attempt.is_ok_and(|attempt| attempt.describe_cause().as_deref() == Some(cause))
    }

    /// Whether `cause` arises no earlier than in `child`: an error in its place preempts it.
    fn fails_at_or_after(&mut self, child: Child, cause: &str) -> bool {
        let attempt = self.run_with_invalid(child);
        attempt.is_ok_and(|attempt| attempt.describe_cause().as_deref() != Some(cause))
    }
}
