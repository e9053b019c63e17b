//! Selects fields of a JSON response. The selected values keep their text.

use std::collections::BTreeSet;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::raw_json::Shallow;

/// Deeper values are retained whole, which bounds the stack and the number of passes.
const MAX_DEPTH: usize = 32;
const MAX_LISTED_KEYS: usize = 60;

/// Returns the members of `json` that `paths` select, and a note if a path matches nothing. An
/// array is transparent: a path applies to each of its items. Returns `None` if `json` is invalid.
pub(super) fn select_fields(json: &str, paths: &[String]) -> Option<(String, Option<String>)> {
    let root: &RawValue = serde_json::from_str(json).ok()?;
    let mut selector = Selector {
        output: String::new(),
        is_matched: vec![false; paths.len()],
        omitted_keys: BTreeSet::new(),
    };
    // Models also write `items[].id` and `$.items[*].id`.
    let normalized: Vec<_> =
        paths.iter().map(|path| path.replace("[]", "").replace("[*]", "")).collect();
    let normalized =
        normalized.iter().map(|path| path.trim().trim_start_matches("$.").trim_start_matches('.'));
    selector.write_value(root, &normalized.enumerate().collect::<Vec<_>>(), "", 0);
    let unmatched = paths.iter().zip(&selector.is_matched).filter(|(_, is_matched)| !**is_matched);
    let unmatched: Vec<_> = unmatched.take(MAX_LISTED_KEYS).map(|(path, _)| path).collect();
    let note = (!unmatched.is_empty() && !selector.omitted_keys.is_empty()).then(|| {
        format!(
            "No field matches {unmatched:?}. Other fields: {:?}",
            Vec::from_iter(&selector.omitted_keys)
        )
    });
    Some((selector.output, note))
}

struct Selector {
    output: String,
    /// For each path, whether it has selected a value.
    is_matched: Vec<bool>,
    omitted_keys: BTreeSet<String>,
}

impl Selector {
    /// Writes `value`, which is at `prefix`. `paths` has the index and the remainder of each path.
    fn write_value(
        &mut self,
        value: &RawValue,
        paths: &[(usize, &str)],
        prefix: &str,
        depth: usize,
    ) {
        match Shallow::parse(value) {
            Shallow::Array(items) if depth < MAX_DEPTH => {
                self.output.push('[');
                for item in items {
                    self.write_separator();
                    self.write_value(item, paths, prefix, depth + 1);
                }
                self.output.push(']');
            }
            Shallow::Object(members) if depth < MAX_DEPTH => {
                self.output.push('{');
                for (key, member) in members {
                    self.write_member(&key, member, paths, prefix, depth);
                }
                self.output.push('}');
            }
            _ => self.output.push_str(value.get()),
        }
    }

    fn write_member(
        &mut self,
        key: &str,
        value: &RawValue,
        paths: &[(usize, &str)],
        prefix: &str,
        depth: usize,
    ) {
        let mut is_selected = false;
        let mut nested_paths = Vec::new();
        // A key may itself contain a dot, as `@odata.nextLink` does.
        for (index, rest) in
            paths.iter().filter_map(|&(index, path)| Some((index, path.strip_prefix(key)?)))
        {
            is_selected |= rest.is_empty();
            nested_paths.extend(
                rest.strip_prefix('.').or(rest.is_empty().then_some("")).map(|rest| (index, rest)),
            );
        }
        if nested_paths.is_empty() {
            if self.omitted_keys.len() < MAX_LISTED_KEYS {
                self.omitted_keys.insert(prefix.chars().chain(key.chars()).take(100).collect());
            }
            return;
        }
        self.write_separator();
        self.output.extend([&Value::from(key).to_string(), ":"]);
        if is_selected {
            for (index, _) in nested_paths {
                self.is_matched[index] = true;
            }
            self.output.push_str(value.get());
        } else {
            self.write_value(value, &nested_paths, &format!("{prefix}{key}."), depth + 1);
        }
    }

    fn write_separator(&mut self) {
        if !self.output.ends_with(['[', '{']) {
            self.output.push(',');
        }
    }
}
