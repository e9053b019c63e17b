//! Deserializes a structured result, which may be wrapped as `{"result": …}`.
//!
//! The text alone does not distinguish the wrapper from a struct whose only field is `result`, and
//! a wrong guess deserializes without an error when fields are optional. The target type decides.

use std::fmt;

use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::json;

const WRAPPER_KEY: &str = "result";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wrapper<'a> {
    #[serde(borrow)]
    result: &'a RawValue,
}

/// Deserializes `text` as a `T`, without its wrapper if it has one.
pub(super) fn deserialize<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    let parse = |text: &str| json::parse_owned::<T>(text, json::Extent::Whole);
    let Some(Ok(Wrapper { result })) = text.starts_with('{').then(|| serde_json::from_str(text))
    else {
        return parse(text);
    };
    let inner = result.get();
    let parse_either = |first, second| parse(first).or_else(|error| parse(second).or(Err(error)));
    match T::deserialize(Probe { is_optional: false }).err().unwrap_or(Target::Other) {
        Target::Struct { is_optional: true, .. } if inner == "null" => parse(inner),
        Target::Struct { has_result_field: false, .. } if inner.starts_with('{') => parse(inner),
        Target::Struct { has_result_field: true, is_optional }
            if json::find_member(inner, WRAPPER_KEY).is_some() =>
        {
            if is_optional {
                parse_either(inner, text)
            } else {
                parse_either(text, inner)
            }
        }
        Target::Struct { .. } => parse(text),
        Target::Map => parse_either(text, inner),
        Target::Other => parse_either(inner, text),
    }
}

/// The kind of value that a type requests from its deserializer. [`Probe`] returns it as its error.
#[derive(Debug, thiserror::Error)]
#[error("{self:?}")]
enum Target {
    Struct {
        has_result_field: bool,
        is_optional: bool,
    },
    /// A map, or a struct with a flattened field. A server never wraps one.
    Map,
    Other,
}

impl serde::de::Error for Target {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Other
    }
}

/// A deserializer without input, which fails with the [`Target`] of the type that calls it.
struct Probe {
    is_optional: bool,
}

impl<'de> Deserializer<'de> for Probe {
    type Error = Target;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Target> {
        Err(Target::Other)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Target> {
        visitor.visit_some(Self { is_optional: true })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Target> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_map<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Target> {
        Err(if self.is_optional { Target::Other } else { Target::Map })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        _: V,
    ) -> Result<V::Value, Target> {
        let has_result_field = fields.contains(&WRAPPER_KEY);
        Err(Target::Struct { has_result_field, is_optional: self.is_optional })
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct enum identifier ignored_any
    }
}
