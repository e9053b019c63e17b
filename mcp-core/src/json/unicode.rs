//! Characters that JSON allows and that other software mishandles.

use std::ops::Range;

use memchr::memmem;

/// The line terminators that JSON allows unescaped in a string, each with its escape.
const LINE_SEPARATORS: [(&str, &str); 3] =
    [("\u{85}", "\\u0085"), ("\u{2028}", "\\u2028"), ("\u{2029}", "\\u2029")];

/// The length of `\uXXXX`.
const ESCAPE_LENGTH: usize = 6;

/// Escapes U+0085, U+2028 and U+2029 in the JSON text `json`. Some hosts split lines at them.
pub(crate) fn escape_line_separators(mut json: Vec<u8>) -> Vec<u8> {
    // These are the first bytes of the three in UTF-8, so ASCII text takes only this one search.
    let Some(start) = memchr::memchr2(0xC2, 0xE2, &json) else { return json };
    for (separator, escape) in LINE_SEPARATORS {
        let mut escaped = Vec::new();
        let mut copied_length = 0;
        for offset in memmem::find_iter(&json[start..], separator) {
            escaped.extend_from_slice(&json[copied_length..start + offset]);
            escaped.extend_from_slice(escape.as_bytes());
            copied_length = start + offset + separator.len();
        }
        if copied_length > 0 {
            escaped.extend_from_slice(&json[copied_length..]);
            json = escaped;
        }
    }
    json
}

/// The UTF-16 code unit of the `\uXXXX` escape at `index`.
fn read_code_unit(json: &str, index: usize) -> Option<u16> {
    u16::from_str_radix(json.get(index..index + ESCAPE_LENGTH)?.strip_prefix("\\u")?, 16).ok()
}

/// The range of each `\uXXXX` escape in `json` that is half of a surrogate pair on its own.
pub(crate) fn find_lone_surrogates(json: &str) -> impl Iterator<Item = Range<usize>> {
    let mut pair_end = 0;
    let is_escape = |&index: &usize| {
        json.as_bytes()[..index].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0
    };
    memmem::find_iter(json.as_bytes(), "\\u").filter(is_escape).filter_map(move |index| {
        let end = index + ESCAPE_LENGTH;
        match read_code_unit(json, index)? {
            0xD800..=0xDBFF if matches!(read_code_unit(json, end), Some(0xDC00..=0xDFFF)) => {
                pair_end = end + ESCAPE_LENGTH;
                None
            }
            0xD800..=0xDFFF if end != pair_end => Some(index..end),
            _ => None,
        }
    })
}

/// Replaces each lone surrogate in `json` with the escape of U+FFFD. No index in it changes.
pub(crate) fn replace_lone_surrogates(json: &mut String) {
    if memchr::memchr(b'\\', json.as_bytes()).is_none() {
        return;
    }
    let mut replaced = None;
    for range in find_lone_surrogates(json) {
        replaced.get_or_insert_with(|| json.clone()).replace_range(range, "\\ufffd");
    }
    if let Some(replaced) = replaced {
        *json = replaced;
    }
}
