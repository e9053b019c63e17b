//! Serializes a value in one of the specification's styles.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::value::RawValue;

use crate::operation::{Serialization, Style};
use crate::raw_json::{Shallow, format_as_text, is_null};

/// Everything but RFC 3986's unreserved characters.
const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// With `allowReserved`. The characters that would end the value or change its meaning in a query
/// are still encoded.
const RESERVED_COMPONENT: &AsciiSet = &COMPONENT
    .remove(b':')
    .remove(b'/')
    .remove(b'?')
    .remove(b'@')
    .remove(b'!')
    .remove(b'$')
    .remove(b'(')
    .remove(b')')
    .remove(b'*')
    .remove(b',')
    .remove(b';')
    .remove(b'=')
    .remove(b'[')
    .remove(b']');

pub(super) fn encode_component(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, COMPONENT).into()
}

/// Where a serialized value is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Escaping {
    /// A URL, a cookie or a form, in which values are percent-encoded.
    Url,
    /// A header or a part of a multipart body, in which only a delimiter inside an item is encoded.
    Text,
}

/// The text of a value's items, with the key of each if it is an object. Null items are omitted.
struct Items<'a> {
    entries: Vec<(Option<Cow<'a, str>>, Cow<'a, str>)>,
    is_scalar: bool,
}

impl<'a> Items<'a> {
    fn new(value: &'a RawValue, style: Style) -> Self {
        let create_scalar = |text| Self { entries: vec![(None, text)], is_scalar: true };
        let entries: Vec<_> = match Shallow::parse(value) {
            _ if style == Style::Json => return create_scalar(value.get().into()),
            Shallow::Null => return create_scalar("".into()),
            Shallow::Scalar(text) => return create_scalar(text),
            Shallow::Array(items) => items.into_iter().map(|item| (None, item)).collect(),
            Shallow::Object(members) => {
                members.into_iter().map(|(key, item)| (Some(key), item)).collect()
            }
        };
        let entries = entries.into_iter().filter(|(_, item)| !is_null(item));
        Self {
            entries: entries.map(|(key, item)| (key, format_as_text(item))).collect(),
            is_scalar: false,
        }
    }

    /// Joins the items with `delimiter`, and each key with its item by `=` if `is_exploded`.
    fn join(
        &self,
        delimiter: char,
        is_exploded: bool,
        escape: impl Fn(&str) -> Cow<str>,
        escaping: Escaping,
    ) -> String {
        let is_ambiguous = || {
            let mut texts = self.entries.iter().flat_map(|(key, text)| key.iter().chain([text]));
            texts.any(|text| text.contains(delimiter))
        };
        let mut buffer = [0; 4];
        let literal = &*delimiter.encode_utf8(&mut buffer);
        let encoded = format!("%{:02X}", delimiter as u8);
        // The spellings of the delimiter between items and inside an item.
        let (between, inside) = match (delimiter, escaping) {
            (' ', Escaping::Url) => (&*encoded, "+"),
            ('\t', Escaping::Url) => (&*encoded, "%2509"),
            // Some servers reject a literal `|`, so it is used only where it is needed.
            ('|', Escaping::Url) if !is_ambiguous() => (&*encoded, &*encoded),
            _ => (literal, &*encoded),
        };
        let mut output = String::new();
        let write = |output: &mut String, text: &str| {
            if self.is_scalar {
                return output.push_str(&escape(text));
            }
            for (index, part) in text.split(delimiter).enumerate() {
                output.extend([if index > 0 { inside } else { "" }, &escape(part)]);
            }
        };
        for (index, (key, text)) in self.entries.iter().enumerate() {
            output.push_str(if index > 0 { between } else { "" });
            if let Some(key) = key {
                write(&mut output, key);
                output.push_str(if is_exploded { "=" } else { between });
            }
            write(&mut output, text);
        }
        output
    }
}

impl Serialization {
    fn escape<'t>(self, text: &'t str, escaping: Escaping) -> Cow<'t, str> {
        match escaping {
            Escaping::Url if self.allows_reserved => {
                utf8_percent_encode(text, RESERVED_COMPONENT).into()
            }
            Escaping::Url => encode_component(text),
            Escaping::Text => text.into(),
        }
    }

    fn join(self, items: &Items, delimiter: char, escaping: Escaping) -> String {
        items.join(delimiter, self.explode, |text| self.escape(text, escaping), escaping)
    }

    fn get_delimiter(self) -> char {
        if let Style::Delimited(delimiter) = self.style { delimiter } else { ',' }
    }

    /// The value of a header, or of a variable in a path. `None` if a path value is empty.
    pub(super) fn format_value(
        self,
        name: &str,
        value: &RawValue,
        escaping: Escaping,
    ) -> Option<String> {
        let items = Items::new(value, self.style);
        if escaping == Escaping::Url
            && items.entries.iter().all(|(key, text)| key.is_none() && text.is_empty())
        {
            return None;
        }
        Some(match self.style {
            Style::Label => {
                format!(".{}", self.join(&items, if self.explode { '.' } else { ',' }, escaping))
            }
            Style::Matrix => {
                let mut output = String::new();
                self.write_pairs(name, value, escaping, &mut |key, text| {
                    output.extend([";", key, "=", text])
                });
                output
            }
            _ => self.join(&items, self.get_delimiter(), escaping),
        })
    }

    /// Calls `write` with each escaped key and value, for a query, a cookie or a form.
    pub(super) fn write_pairs(
        self,
        name: &str,
        value: &RawValue,
        escaping: Escaping,
        write: &mut dyn FnMut(&str, &str),
    ) {
        let escape_key = |key: &str| match escaping {
            Escaping::Url => encode_component(key).into_owned(),
            Escaping::Text => key.to_owned(),
        };
        if self.style == Style::DeepObject {
            let mut write_leaf =
                |key: &str, text: &str| write(&escape_key(key), &self.escape(text, escaping));
            return write_nested(name, value, &mut write_leaf);
        }
        let items = Items::new(value, self.style);
        if self.explode || items.is_scalar {
            for (key, text) in &items.entries {
                write(&escape_key(key.as_deref().unwrap_or(name)), &self.escape(text, escaping));
            }
        } else if !items.entries.is_empty() {
            write(&escape_key(name), &self.join(&items, self.get_delimiter(), escaping));
        }
    }
}

/// Writes each leaf of `value` under a key such as `items[0][price]`. Null and an empty array or
/// object are an empty value, which clears the field.
fn write_nested(key: &str, value: &RawValue, write: &mut dyn FnMut(&str, &str)) {
    match Shallow::parse(value) {
        Shallow::Scalar(text) => write(key, &text),
        Shallow::Array(items) if !items.is_empty() => {
            for (index, item) in items.into_iter().enumerate() {
                write_nested(&format!("{key}[{index}]"), item, write);
            }
        }
        Shallow::Object(members) if !members.is_empty() => {
            for (name, member) in members {
                write_nested(&format!("{key}[{name}]"), member, write);
            }
        }
        _ => write(key, ""),
    }
}
