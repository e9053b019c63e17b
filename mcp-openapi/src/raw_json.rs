//! Reads JSON one level at a time, so that numbers keep their digits and objects their order.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

pub(crate) type Members<'a> = Vec<(Cow<'a, str>, &'a RawValue)>;

/// The top level of a JSON value.
pub(crate) enum Shallow<'a> {
    Null,
    /// The content of a string, or the text of a number or a boolean.
    Scalar(Cow<'a, str>),
    Array(Vec<&'a RawValue>),
    Object(Members<'a>),
}

impl<'a> Shallow<'a> {
    pub(crate) fn parse(raw: &'a RawValue) -> Self {
        let text = raw.get();
        let parsed = match text.as_bytes().first() {
            Some(b'n') => Some(Self::Null),
            Some(b'"') => serde_json::from_str(text).ok().map(|Text(text)| Self::Scalar(text)),
            Some(b'[') => serde_json::from_str(text).ok().map(Self::Array),
            Some(b'{') => {
                let mut deserializer = serde_json::Deserializer::from_str(text);
                deserializer.deserialize_map(MembersVisitor).ok().map(Self::Object)
            }
            _ => None,
        };
        parsed.unwrap_or(Self::Scalar(text.into()))
    }
}

/// The content of a string, nothing for null, and the JSON text of any other value.
pub(crate) fn format_as_text(raw: &RawValue) -> Cow<'_, str> {
    if is_container(raw) {
        return raw.get().into();
    }
    match Shallow::parse(raw) {
        Shallow::Scalar(text) => text,
        _ => "".into(),
    }
}

pub(crate) fn is_container(raw: &RawValue) -> bool {
    raw.get().starts_with(['[', '{'])
}

pub(crate) fn is_null(raw: &RawValue) -> bool {
    raw.get() == "null"
}

pub(crate) fn find_member<'a>(members: &Members<'a>, name: &str) -> Option<&'a RawValue> {
    members.iter().find(|(key, _)| key == name).map(|&(_, value)| value)
}

/// A string that is borrowed unless it has an escape.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct MembersVisitor;

impl<'de> Visitor<'de> for MembersVisitor {
    type Value = Members<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.map(|entry| entry.map(|(Text(key), value)| (key, value))).collect()
    }
}
