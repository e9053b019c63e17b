//! Selects the name for a "did you mean" hint.

/// The minimum similarity of a suggestion, on a scale from 0 to 1.
const MIN_SIMILARITY: f64 = 0.6;
/// Input is truncated to this many characters, which bounds the cost of the edit distance.
const MAX_INPUT_LENGTH: usize = 60;

/// Returns the element of `names` that `input` is most likely a misspelling of.
pub fn find_nearest<'a>(input: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let input = normalize_name(&input.chars().take(MAX_INPUT_LENGTH).collect::<String>());
    names
        .into_iter()
        .map(|name| (compute_similarity(&input, &normalize_name(name)), name))
        .filter(|&(similarity, _)| similarity >= MIN_SIMILARITY)
        .max_by(|(left, _), (right, _)| left.total_cmp(right))
        .map(|(_, name)| name)
}

fn normalize_name(name: &str) -> String {
    name.to_lowercase().replace(['_', '-', ' '], "")
}

fn compute_similarity(input: &str, name: &str) -> f64 {
    let max_length = input.chars().count().max(name.chars().count()).max(1);
    let similarity = 1.0 - strsim::osa_distance(input, name) as f64 / max_length as f64;
    let is_substring =
        input.len().min(name.len()) > 2 && (name.contains(input) || input.contains(name));
    if is_substring { similarity.max(MIN_SIMILARITY) } else { similarity }
}
