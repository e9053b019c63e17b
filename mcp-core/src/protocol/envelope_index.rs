//! Indexes the byte offsets of a message's fields in one pass.
//!
//! serde_json scans a `RawValue` twice, so values are only skipped. Each key is borrowed from the
//! text, and its address determines the offset of its value. The end of a value is found when the
//! value is read.

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroUsize;

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::meta_key;
use super::raw_arguments::{ArgumentIndex, RawArguments};
use crate::json;

/// Replaces serde's message, which quotes the whole string at up to six times its size.
const UNEXPECTED_STRING: &str = "invalid type: string, expected an object";

/// The frequently read fields of a message. Other fields are searched for on demand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    Version,
    Method,
    Name,
    Uri,
    Revision,
    Id,
    Params,
    Result,
    Error,
    Arguments,
    RequestState,
    Meta,
    Capabilities,
    ClientInfo,
    LogLevel,
    ProgressToken,
    Message,
}

impl Field {
    /// The first variants are string fields, whose content is indexed too.
    const STRING_FIELD_COUNT: usize = Self::Revision as usize + 1;

    /// The field nested in this one under `key`.
    #[inline]
    pub(super) fn find_member(self, key: &str) -> Option<Self> {
        Some(match (self, key) {
            (Self::Message, "jsonrpc") => Self::Version,
            (Self::Message, "id") => Self::Id,
            (Self::Message, "method") => Self::Method,
            (Self::Message, "params") => Self::Params,
            (Self::Message, "result") => Self::Result,
            (Self::Message, "error") => Self::Error,
            (Self::Params, "name") => Self::Name,
            (Self::Params, "uri") => Self::Uri,
            (Self::Params, "arguments") => Self::Arguments,
            (Self::Params, "requestState") => Self::RequestState,
            (Self::Params, "_meta") => Self::Meta,
            (Self::Meta, meta_key::REVISION) => Self::Revision,
            (Self::Meta, meta_key::CAPABILITIES) => Self::Capabilities,
            (Self::Meta, meta_key::CLIENT_INFO) => Self::ClientInfo,
            (Self::Meta, meta_key::LOG_LEVEL) => Self::LogLevel,
            (Self::Meta, meta_key::PROGRESS_TOKEN) => Self::ProgressToken,
            _ => return None,
        })
    }
}

/// The content of a string field: a range of the text, or a copy if it contains escapes.
#[derive(Debug)]
enum StringValue {
    Span { start: usize, end: usize },
    Unescaped(Box<str>),
}

/// The field offsets of one message. Each method's `text` must be the text that was indexed.
#[derive(Debug, Default)]
pub(super) struct EnvelopeIndex {
    value_offsets: [Option<NonZeroUsize>; Field::Message as usize],
    strings: [Option<StringValue>; Field::STRING_FIELD_COUNT],
    arguments: ArgumentIndex,
}

impl EnvelopeIndex {
    pub(super) fn build(text: &str) -> serde_json::Result<Self> {
        if text.trim_start().starts_with('"') {
            return Err(Error::custom(UNEXPECTED_STRING));
        }
        let mut index = Self::default();
        let mut deserializer = serde_json::Deserializer::from_str(text);
        deserializer.deserialize_map(ObjectVisitor {
            index: &mut index,
            text,
            object: Field::Message,
        })?;
        deserializer.end().map(|()| index)
    }

    /// The suffix of `text` that starts at the value of `field`.
    #[inline]
    pub(super) fn get<'a>(&self, text: &'a str, field: Field) -> Option<&'a str> {
        self.value_offsets[field as usize].map(|start| &text[start.get()..])
    }

    /// [`get`](Self::get), where `null` counts as missing.
    #[inline]
    pub(super) fn get_non_null<'a>(&self, text: &'a str, field: Field) -> Option<&'a str> {
        self.get(text, field).filter(|rest| !rest.starts_with("null"))
    }

    /// The content of a string field, or `None` if it is missing or has another type.
    #[inline]
    pub(super) fn get_string<'a>(&'a self, text: &'a str, field: Field) -> Option<&'a str> {
        Some(match self.strings[field as usize].as_ref()? {
            StringValue::Span { start, end } => &text[*start..*end],
            StringValue::Unescaped(content) => content,
        })
    }

    pub(super) fn get_arguments<'a>(&'a self, text: &'a str) -> RawArguments<'a> {
        RawArguments::new(
            text,
            self.get_non_null(text, Field::Arguments).unwrap_or("{}"),
            &self.arguments,
        )
    }
}

#[derive(Deserialize)]
#[serde(transparent)]
struct BorrowedStr<'a>(#[serde(borrow)] Cow<'a, str>);

/// Indexes the members of one object.
struct ObjectVisitor<'w, 'a> {
    index: &'w mut EnvelopeIndex,
    text: &'a str,
    object: Field,
}

impl ObjectVisitor<'_, '_> {
    fn get_offset(&self, substring: &str) -> usize {
        substring.as_ptr().addr() - self.text.as_ptr().addr()
    }

    /// The offset of the value whose key has its closing quote at `key_end`.
    fn find_value_start(&self, key_end: usize) -> usize {
        let mut start = key_end + 2;
        while let Some(b':' | 0..=b' ') = self.text.as_bytes().get(start) {
            start += 1;
        }
        start
    }
}

impl<'a> Visitor<'a> for ObjectVisitor<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some(BorrowedStr(key)) = map.next_key()? {
            let Cow::Borrowed(key) = key else {
                // A key with escapes is a copy, so the offset comes from the raw value's address.
                let value = map.next_value::<&RawValue>()?.get();
                if self.object == Field::Arguments {
                    self.index.arguments.mark_partial();
                }
                let member =
                    MemberSeed { start: self.get_offset(value), key: &key, visitor: &mut self };
                let mut deserializer = serde_json::Deserializer::from_str(value);
                member.deserialize(&mut deserializer).map_err(Error::custom)?;
                continue;
            };
            let key_end = self.get_offset(key) + key.len();
            let start = self.find_value_start(key_end);
            if self.object == Field::Arguments {
                self.index.arguments.record_member(self.get_offset(key)..key_end, start);
            }
            map.next_value_seed(MemberSeed { visitor: &mut self, key, start })?;
        }
        Ok(())
    }
}

/// Indexes the value of one member.
struct MemberSeed<'m, 'w, 'a> {
    visitor: &'m mut ObjectVisitor<'w, 'a>,
    key: &'m str,
    start: usize,
}

impl<'a> DeserializeSeed<'a> for MemberSeed<'_, '_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, value: D) -> Result<(), D::Error> {
        let Self { visitor, key, start } = self;
        let Some(field) = visitor.object.find_member(key) else {
            return IgnoredAny::deserialize(value).map(drop);
        };
        let recorded_start = &mut visitor.index.value_offsets[field as usize];
        if std::mem::replace(recorded_start, NonZeroUsize::new(start)).is_some() {
            return Err(Error::custom(format_args!("duplicate field `{key}`")));
        }
        // Only `params` and `_meta` are type-checked: a custom method may use the other keys with
        // any type.
        match (field, visitor.text.as_bytes().get(start)) {
            (Field::Params | Field::Meta, Some(b'n')) => IgnoredAny::deserialize(value).map(drop),
            (Field::Params | Field::Meta, Some(b'"')) => Err(Error::custom(UNEXPECTED_STRING)),
            // PHP writes an empty map as `[]`.
            (Field::Params | Field::Meta, Some(b'['))
                if json::is_empty_array(&visitor.text[start..]) =>
            {
                *recorded_start = None;
                IgnoredAny::deserialize(value).map(drop)
            }
            (Field::Params | Field::Meta, _) | (Field::Arguments, Some(b'{')) => value
                .deserialize_map(ObjectVisitor {
                    index: visitor.index,
                    text: visitor.text,
                    object: field,
                }),
            (_, Some(b'"')) if (field as usize) < Field::STRING_FIELD_COUNT => {
                let content = match BorrowedStr::deserialize(value)?.0 {
                    Cow::Borrowed(content) => {
                        StringValue::Span { start: start + 1, end: start + 1 + content.len() }
                    }
                    Cow::Owned(content) => StringValue::Unescaped(content.into()),
                };
                visitor.index.strings[field as usize] = Some(content);
                Ok(())
            }
            _ => IgnoredAny::deserialize(value).map(drop),
        }
    }
}
