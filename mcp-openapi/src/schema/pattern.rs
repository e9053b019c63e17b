//! Selects the patterns that can be advertised.

use std::fmt::Write;

/// Longer patterns are left to the API. Hosts compile every pattern that is advertised.
const MAX_PATTERN_BYTES: usize = 1024;

/// Rewrites `source` so that hosts can compile it, which they do as ECMA-262 with the `u` flag.
/// Returns `None` if it needs another dialect.
pub(super) fn make_portable(source: &str) -> Option<String> {
    // As a pattern, a literal such as `/^a+$/i` would reject the values that it is meant to accept.
    let literal_end = source.trim_end_matches(['g', 'i', 'm', 's', 'u']);
    let is_literal = source.starts_with('/') && literal_end.len() > 1 && literal_end.ends_with('/');
    if is_literal || source.len() > MAX_PATTERN_BYTES {
        return None;
    }
    let mut pattern = String::with_capacity(source.len());
    let mut characters = source.chars();
    while let Some(character) = characters.next() {
        pattern.push(character);
        if character != '\\' {
            continue;
        }
        match characters.next()? {
            escaped if escaped.is_alphanumeric() || r"^$\.*+?()[]{}|/".contains(escaped) => {
                pattern.push(escaped);
            }
            // The `u` flag rejects a needless escape such as `\_`.
            escaped if escaped.is_ascii() => write!(pattern, "x{:02X}", escaped as u8).ok()?,
            _ => return None,
        }
    }
    regress::Regex::with_flags(&pattern, "u").is_ok().then_some(pattern)
}
