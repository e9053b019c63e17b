//! URI normalization, and the looser forms that a handler or a file system treats as equivalent.
//!
//! Every form keeps a literal `%` as `%25`, so that a variable is still decoded exactly once.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use percent_encoding::percent_decode_str;

/// The reserved characters of RFC 3986, whose encoded and plain forms are distinct.
const RESERVED: &str = ":/?#[]@!$&'()*+,;=";

/// The form in which equivalent URIs are equal: the scheme is in lower case, and only reserved
/// characters, `%` and invalid UTF-8 stay percent-encoded, with upper-case hex digits.
pub(crate) fn normalize_uri(uri: &str) -> Cow<'_, str> {
    lowercase_scheme(normalize_encoding(uri))
}

/// Normalizes the percent-encoding of a part of a URI.
pub(crate) fn normalize_encoding(text: &str) -> Cow<'_, str> {
    if !text.contains('%') {
        return text.into();
    }
    let mut normalized = String::with_capacity(text.len());
    let is_reserved = |character| RESERVED.contains(character);
    for segment in text.split_inclusive(is_reserved) {
        let encoded = segment.strip_suffix(is_reserved).unwrap_or(segment);
        push_escaped(&mut normalized, &Cow::from(percent_decode_str(encoded)), RESERVED);
        normalized.push_str(&segment[encoded.len()..]);
    }
    normalized.into()
}

/// Appends `bytes`, and percent-encodes `%`, invalid UTF-8 and the characters in `escaped`.
fn push_escaped(output: &mut String, bytes: &[u8], escaped: &str) {
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character == '%' || escaped.contains(character) {
                let _ = write!(output, "%{:02X}", u32::from(character));
            } else {
                output.push(character);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(output, "%{byte:02X}");
        }
    }
}

fn lowercase_scheme(mut uri: Cow<'_, str>) -> Cow<'_, str> {
    let scheme_length = uri.find([':', '%']).unwrap_or(0);
    if uri[..scheme_length].bytes().any(|byte| byte.is_ascii_uppercase()) {
        uri.to_mut()[..scheme_length].make_ascii_lowercase();
    }
    uri
}

/// Decodes reserved characters too, which gives the text that a handler receives.
pub(crate) fn decode_once(uri: &str) -> String {
    let mut decoded = String::with_capacity(uri.len());
    push_escaped(&mut decoded, &Cow::from(percent_decode_str(uri)), "");
    lowercase_scheme(decoded.into()).into_owned()
}

/// Decodes until no escape remains, in linear time.
fn decode_repeatedly(uri: &str) -> String {
    let mut bytes = Vec::with_capacity(uri.len());
    for byte in uri.bytes() {
        bytes.push(byte);
        while let [.., b'%', high, low] = bytes[..]
            && let Some(high) = char::from(high).to_digit(16)
            && let Some(low) = char::from(low).to_digit(16)
        {
            bytes.truncate(bytes.len() - 3);
            bytes.push((high * 16 + low) as u8);
        }
    }
    let mut decoded = String::with_capacity(bytes.len());
    push_escaped(&mut decoded, &bytes, "");
    decoded
}

/// Splits `uri` before its query or fragment.
fn split_suffix(uri: &str) -> (&str, &str) {
    uri.split_at(uri.find(['?', '#']).unwrap_or(uri.len()))
}

/// Splits `uri` into its scheme with the `:`, the slashes after that, and the rest.
fn split_scheme(uri: &str) -> (&str, &str, &str) {
    let (scheme, rest) = uri.split_at(uri.find(':').map_or(0, |index| index + 1));
    let path = rest.trim_start_matches('/');
    (scheme, &rest[..rest.len() - path.len()], path)
}

/// Resolves `.`, `..` and empty segments, with `\` as a separator too.
fn resolve_segments(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." => {
                segments.pop();
            }
            name => segments.push(name),
        }
    }
    segments.join("/")
}

/// Resolves the segments of a decoded URI that has no query or fragment.
fn resolve_path(decoded_path: &str) -> String {
    let (scheme, slashes, segments) = split_scheme(decoded_path);
    let trailing_slash = if segments.ends_with('/') { "/" } else { "" };
    [scheme, slashes, &resolve_segments(segments), trailing_slash].concat()
}

/// The form in which the spellings of one resource are equal: decoded, with resolved segments.
pub(crate) fn unify_spelling(uri: &str) -> String {
    let decoded = decode_once(uri);
    let (path, suffix) = split_suffix(&decoded);
    resolve_path(path) + suffix
}

/// The URIs of a set that [`unify_spelling`] changes, by their unified form.
#[derive(Default)]
pub(crate) struct SpellingIndex(BTreeMap<String, Vec<String>>);

impl SpellingIndex {
    pub(crate) fn new(uris: &BTreeSet<String>) -> Self {
        let mut index = Self::default();
        for uri in uris {
            let unified = unify_spelling(uri);
            if unified != *uri {
                index.0.entry(unified).or_default().push(uri.clone());
            }
        }
        index
    }

    /// The spellings of `unified` in `uris`, the set that this index was created from.
    pub(crate) fn find_spellings<'a>(
        &'a self,
        uris: &'a BTreeSet<String>,
        unified: &str,
    ) -> impl Iterator<Item = &'a str> + use<'a> {
        self.0.get(unified).into_iter().flatten().chain(uris.get(unified)).map(String::as_str)
    }
}

/// The other spellings by which the normalized `uri` can be served, from the closest to the
/// loosest: with reserved characters decoded, and then with its segments resolved.
pub(crate) fn list_respellings(uri: &str) -> Vec<String> {
    let (path, suffix) = split_suffix(uri);
    let decoded_path = decode_once(path);
    let mut spellings = vec![
        [&decoded_path, suffix].concat(),
        decode_once(uri),
        resolve_path(&decoded_path) + suffix,
    ];
    spellings.retain(|spelling| spelling != uri);
    spellings.dedup();
    spellings
}

/// The loosest form of a decoded URI: segments are resolved, and ASCII letters are in lower case,
/// as host names and the default file systems of macOS and Windows ignore case.
pub(crate) fn fold_uri(decoded: &str) -> String {
    let (scheme, slashes, path) = split_scheme(decoded);
    let slashes = if slashes.is_empty() { "" } else { "//" };
    let mut folded = [scheme, slashes, &resolve_segments(path)].concat();
    folded.make_ascii_lowercase();
    folded
}

/// The folded forms of `uri`, decoded once and repeatedly. With `strips_suffix`, each is also
/// listed without its query and fragment.
pub(crate) fn list_folded_forms(uri: &str, strips_suffix: bool) -> Vec<String> {
    let mut forms = Vec::new();
    for decoded in [decode_once(uri), decode_repeatedly(uri)] {
        forms.push(fold_uri(&decoded));
        if strips_suffix {
            forms.push(fold_uri(split_suffix(&decoded).0));
        }
    }
    forms.sort_unstable();
    forms.dedup();
    forms
}

/// Whether every form in this module is `uri` itself.
pub(crate) fn is_canonical(uri: &str) -> bool {
    let is_canonical_byte = |byte| !matches!(byte, b'%' | b'\\' | b'?' | b'#' | b'A'..=b'Z');
    let (_, slashes, path) = split_scheme(uri);
    let mut segments = path.as_bytes().split(|&byte| byte == b'/');
    uri.bytes().all(is_canonical_byte)
        && matches!(slashes.len(), 0 | 2)
        && segments.all(|segment| !matches!(segment, b"" | b"." | b".."))
}
