//! Tool names: portable, unique, and the same in every run.

use std::collections::{HashMap, HashSet};

use super::Operation;

const HASH_LENGTH: usize = 4;
pub(crate) const MIN_NAME_LENGTH: usize = 16;

/// Joins the runs of `[A-Za-z0-9_-]` in `text` with `_`.
pub(super) fn clean_name(text: &str) -> String {
    let is_separator =
        |character: char| !character.is_ascii_alphanumeric() && !"_-".contains(character);
    text.split(is_separator).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// Appends a hash to each name that several operations have. None keeps the plain name, so adding
/// an operation to the document never makes an existing name denote another endpoint.
pub(super) fn make_names_unique(operations: &mut [Operation]) {
    let mut counts = HashMap::<_, usize>::new();
    for operation in operations.iter() {
        *counts.entry(operation.name.clone()).or_default() += 1;
    }
    rename_with_hash(operations, usize::MAX, |operation| counts[&operation.name] > 1);
}

/// Truncates each generated name that is over `max_length`, and appends a hash.
pub(crate) fn shorten_names(operations: &mut [Operation], max_length: usize) {
    let is_long =
        |operation: &Operation| !operation.has_custom_name && operation.name.len() > max_length;
    rename_with_hash(operations, max_length, is_long);
}

fn rename_with_hash(
    operations: &mut [Operation],
    max_length: usize,
    is_selected: impl Fn(&Operation) -> bool,
) {
    let mut used_names: HashSet<_> =
        operations.iter().map(|operation| operation.name.clone()).collect();
    for operation in operations.iter_mut().filter(|operation| is_selected(operation)) {
        let digest =
            format!("{:016x}", hash_text(&format!("{} {}", operation.method(), operation.path())));
        // A longer hash resolves a collision.
        let mut candidates = (HASH_LENGTH..=digest.len().min(max_length - 2)).map(|hash_length| {
            let stem = &operation.name[..operation.name.len().min(max_length - hash_length - 1)];
            format!("{}_{}", stem.trim_end_matches(['_', '-']), &digest[..hash_length])
        });
        if let Some(name) = candidates.find(|name| !used_names.contains(name)) {
            used_names.insert(name.clone());
            operation.name = name;
        }
    }
}

/// FNV-1a, with the low bits first. The standard library's hash may differ between releases.
fn hash_text(text: &str) -> u64 {
    let add_byte = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    text.bytes().fold(0xcbf2_9ce4_8422_2325, add_byte).reverse_bits()
}
