//! Byte-level scans of JSON text. They allocate nothing, and accept text that is not valid JSON.

/// The weight of an object in a value count. As a `Value` it takes about four times the memory of
/// any other member, and as a struct it takes the size of all its fields.
const OBJECT_WEIGHT: usize = 4;

/// The index of the quote that closes the string at `opening_index`, or else `bytes.len()`.
pub(crate) fn find_closing_quote(bytes: &[u8], opening_index: usize) -> usize {
    let rest = &bytes[opening_index + 1..];
    let is_escaped = |index: usize| {
        rest[..index].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
    };
    let closing_index = memchr::memchr_iter(b'"', rest).find(|&index| !is_escaped(index));
    closing_index.map_or(bytes.len(), |index| opening_index + 1 + index)
}

/// The index of the comma or closing bracket that follows the value at the start of `bytes`.
pub(crate) fn find_delimiter(bytes: &[u8]) -> Option<usize> {
    let mut depth = 0usize;
    let mut index = 0;
    loop {
        match bytes.get(index)? {
            b',' | b']' | b'}' if depth == 0 => return Some(index),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            b'"' => index = find_closing_quote(bytes, index),
            _ => {}
        }
        index += 1;
    }
}

/// The quantities that determine how much memory deserializing a text allocates.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub value_count: usize,
    pub string_bytes: usize,
}

/// Counts the values in `text` at every depth, each object as four.
///
/// Returns `None` if arrays and objects nest more than `max_depth` deep.
pub(crate) fn count_values_within(text: &str, max_depth: usize) -> Option<Counts> {
    let bytes = text.as_bytes();
    let mut string_bytes = 0;
    let mut count = 1usize;
    let mut depth = 0usize;
    let mut index = 0;
    // An opening bracket counts the container's first value, and a comma each further one.
    while let Some(&byte) = bytes.get(index) {
        match byte {
            b'"' => {
                let closing_index = find_closing_quote(bytes, index);
                string_bytes += closing_index - index;
                index = closing_index;
            }
            b',' => count += 1,
            b'[' | b'{' if depth == max_depth => return None,
            b'[' | b'{' => {
                depth += 1;
                count += if byte == b'{' { OBJECT_WEIGHT } else { 1 };
                let next_byte = bytes[index + 1..].trim_ascii_start().first();
                count -= usize::from(matches!(next_byte, Some(b']' | b'}')));
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        index += 1;
    }
    Some(Counts { value_count: count, string_bytes })
}

/// Counts the values in `text` as the limit `message_values` does: each object as four.
pub fn count_values(text: &str) -> usize {
    count_values_within(text, usize::MAX).map_or(usize::MAX, |counts| counts.value_count)
}

/// Whether arrays and objects in `text` nest more than `limit` deep.
pub fn exceeds_depth(text: &str, limit: usize) -> bool {
    let bytes = text.as_bytes();
    let count_bytes = |bracket| memchr::memchr_iter(bracket, bytes).count();
    bytes.len() > limit
        && count_bytes(b'[') + count_bytes(b'{') > limit
        && count_values_within(text, limit).is_none()
}

/// Whether the array or object that `text` starts with holds over `limit` values, at any depth.
/// An empty one counts as one.
pub(crate) fn exceeds_value_count(text: &str, limit: usize) -> bool {
    let bytes = if text.len() > limit { super::slice_first_value(text) } else { text }.as_bytes();
    let mut count = 0;
    let mut index = 0;
    while bytes.len() > limit && count <= limit && index < bytes.len() {
        match bytes[index] {
            b'[' | b'{' | b',' => count += 1,
            b'"' => index = find_closing_quote(bytes, index),
            _ => {}
        }
        index += 1;
    }
    count > limit
}
