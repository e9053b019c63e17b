//! Deserializes JSON text, and reads raw tokens from it without building a tree.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Write};

use serde::de::{DeserializeOwned, Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Number, Value};

use super::scan::exceeds_value_count;

/// The maximum number of values that [`parse_tree`] accepts.
pub(crate) const MAX_TREE_VALUES: usize = 65_536;

/// Whether trailing text is allowed after the first value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    /// Only whitespace may follow the value.
    Whole,
    /// Trailing text is ignored.
    First,
}

fn deserialize_extent<'a, T: Deserialize<'a>>(
    text: &'a str,
    extent: Extent,
) -> serde_json::Result<T> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    deserializer.disable_recursion_limit();
    let value = T::deserialize(&mut deserializer);
    if extent == Extent::Whole && value.is_ok() {
        deserializer.end()?;
    }
    value
}

/// Deserializes text whose nesting has already been checked against the server's own limit.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<T> {
    deserialize_extent(text, Extent::Whole)
}

/// [`parse`] for the value that `text` starts with.
pub fn parse_first<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<T> {
    deserialize_extent(text, Extent::First)
}

/// Returns the first JSON value of `text`, or all of `text` if that value is invalid.
pub fn slice_first_value(text: &str) -> &str {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Ok(_)) => &text[..values.byte_offset()],
        _ => text,
    }
}

/// [`parse`] for a type that contains a `Value` tree, which can take 100 times the memory of its
/// text.
pub(crate) fn parse_tree<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    if exceeds_value_count(text, MAX_TREE_VALUES) {
        return Err(Error::custom(format_args!("the JSON contains over {MAX_TREE_VALUES} values")));
    }
    parse(text)
}

/// [`parse`] for a user-defined type. The result does not depend on which serde_json features other
/// crates enable.
pub fn parse_owned<T: DeserializeOwned>(text: &str, extent: Extent) -> serde_json::Result<T> {
    // With `arbitrary_precision` a number is stored as a string, and a tagged enum or a flattened
    // struct receives a float as a map, unless it comes from a `Value` in its shortest
    // representation.
    if const { std::mem::needs_drop::<Number>() } {
        return deserialize_extent(text, extent).or_else(|error| {
            // A `Value` would mask two errors: a number out of range, and a duplicate field.
            if !error.is_data() || format_error(&error).starts_with("duplicate field") {
                return Err(error);
            }
            let mut value = deserialize_extent(text, extent)?;
            normalize_floats(&mut value);
            T::deserialize(value).map_err(|_| error)
        });
    }
    deserialize_extent(text, extent)
}

fn normalize_floats(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => *value = number.as_f64().into(),
        Value::Array(items) => items.iter_mut().for_each(normalize_floats),
        Value::Object(members) => members.values_mut().for_each(normalize_floats),
        _ => {}
    }
}

/// Returns the byte offset in `text` at which `error` occurred.
pub fn get_error_offset(text: &str, error: &serde_json::Error) -> usize {
    let preceding_lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    preceding_lines.map(str::len).sum::<usize>() + error.column()
}

/// The content of a raw JSON token, if it is a string.
pub fn unquote(raw: &str) -> Option<Cow<'_, str>> {
    let content = raw.strip_prefix('"')?.strip_suffix('"')?;
    if content.contains('\\') {
        serde_json::from_str(raw).ok().map(Cow::Owned)
    } else {
        Some(Cow::Borrowed(content))
    }
}

/// Truncates `text` to 60 characters, for quoting in an error message.
pub fn truncate_for_error(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Formats `error` without its line and column, which are relative to a fragment of the request.
pub fn format_error(error: &serde_json::Error) -> String {
    // The message can quote a whole string of the request. The write stops when the buffer is full.
    let mut buffer = [0; 2048];
    let mut cursor = io::Cursor::new(&mut buffer[..]);
    let _ = write!(cursor, "{error}");
    let length = cursor.position() as usize;
    let text = String::from_utf8_lossy(&buffer[..length]);
    let message = text.rsplit_once(" at line ").map_or(&*text, |(message, _)| message);
    match message.char_indices().nth(300) {
        Some((end, _)) => format!("{}…", &message[..end]),
        None => message.to_owned(),
    }
}

/// Whether `text` starts with an empty array.
pub(crate) fn is_empty_array(text: &str) -> bool {
    text.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(']'))
}

/// The raw value of the first member `name` of the object that `text` starts with.
///
/// Unlike [`Members`], it allocates nothing for the other members.
pub fn find_member<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    struct MemberFinder<'n> {
        name: &'n str,
    }
    impl<'de> Visitor<'de> for MemberFinder<'_> {
        type Value = Option<&'de str>;
        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }
        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut member = None;
            while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                if member.is_none() && unquote(key.get()).is_some_and(|key| key == self.name) {
                    member = Some(value.get());
                }
            }
            Ok(member)
        }
    }
    if !text.starts_with('{') {
        return None;
    }
    serde_json::Deserializer::from_str(text).deserialize_map(MemberFinder { name }).ok()?
}

/// An object's keys and values as raw tokens, in order and with any duplicates.
#[derive(Debug, Default)]
pub struct Members<'a>(pub Vec<(&'a str, &'a str)>);

impl<'a> Members<'a> {
    /// The raw value of the key `name`.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        let member = self.0.iter().find(|(key, _)| unquote(key).is_some_and(|key| key == name));
        member.map(|&(_, value)| value)
    }

    /// Removes the key `name`.
    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(key, _)| unquote(key).is_none_or(|key| key != name));
    }

    /// Sets the raw value of `key`, which is a JSON string token. An existing key keeps its position.
    pub fn set(&mut self, key: &'a str, value: &'a str) {
        let mut matches =
            self.0.iter_mut().filter(|member| unquote(member.0) == unquote(key)).peekable();
        if matches.peek().is_some() {
            matches.for_each(|member| member.1 = value);
        } else {
            self.0.push((key, value));
        }
    }

    /// The object's JSON text.
    pub fn to_json(&self) -> String {
        let length = self.0.iter().map(|(key, value)| key.len() + value.len() + 2).sum::<usize>();
        let mut text = String::with_capacity(length + 2) + "{";
        for (key, value) in &self.0 {
            text.extend([if text.len() > 1 { "," } else { "" }, key, ":", value]);
        }
        text + "}"
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Members<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct MembersVisitor;
        impl<'de> Visitor<'de> for MembersVisitor {
            type Value = Members<'de>;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::new();
                while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                    members.push((key.get(), value.get()));
                }
                Ok(Members(members))
            }
        }
        deserializer.deserialize_map(MembersVisitor)
    }
}
