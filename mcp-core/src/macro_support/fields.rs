//! What `#[mcp_type]` attaches to fields and variants, where serde or schemars alone loses information.

use std::cell::RefCell;

use schemars::Schema;
use serde::de::value::{Error as ValueError, SeqAccessDeserializer};
use serde::de::{DeserializeSeed, Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::schema::{ErrorLog, extension};

/// Reads a present value, null included, as `Some`.
pub fn deserialize_present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// Reads a flattened option as serde does, and records which one became `None`.
pub fn deserialize_flattened_option<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let group = Option::<T>::deserialize(deserializer)?;
    if group.is_none() {
        ErrorLog::record_failed_group(std::any::type_name::<T>());
    }
    Ok(group)
}

pub fn mark_explicit_null(schema: &mut Schema) {
    schema.insert(extension::EXPLICIT_NULL.into(), true.into());
}

pub fn mark_custom_serializer(schema: &mut Schema) {
    schema.insert(extension::CUSTOM_SERIALIZER.into(), true.into());
}

pub fn add_key_aliases(schema: &mut Schema, aliases: &[&str]) {
    schema.insert(extension::KEY_ALIASES.into(), aliases.into());
}

/// `tag` is the key that holds the variant's name, unless the enum is externally tagged.
pub fn add_variant_aliases(schema: &mut Schema, tag: Option<&str>, aliases: &[&str]) {
    let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) else {
        schema.insert(extension::VALUE_ALIASES.into(), aliases.into());
        return;
    };
    let (property, keyword) = match tag {
        Some(tag) => (properties.get_mut(tag), extension::VALUE_ALIASES),
        None => (properties.values_mut().next(), extension::KEY_ALIASES),
    };
    if let Some(Ok(property)) = property.map(<&mut Schema>::try_from) {
        property.insert(keyword.into(), aliases.into());
    }
}

/// Records the JSON type that `deserialize` requests from its deserializer.
pub fn record_requested_type(schema: &mut Schema, deserialize: impl FnOnce(TypeRecorder)) {
    let requested = RefCell::new(json!(true));
    deserialize(TypeRecorder { requested: &requested, depth: 0 });
    schema.insert(extension::DESERIALIZED_AS.into(), requested.take());
}

/// A deserializer with no data, which stores the schema of the first type that is requested.
#[derive(Clone, Copy)]
pub struct TypeRecorder<'a> {
    requested: &'a RefCell<Value>,
    depth: usize,
}

impl TypeRecorder<'_> {
    /// Ends the descent into a recursive type.
    const MAX_DEPTH: usize = 8;

    fn descend(self) -> Result<Self, ValueError> {
        if self.depth == Self::MAX_DEPTH {
            return self.record(json!(true));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }

    fn record<T>(self, schema: Value) -> Result<T, ValueError> {
        self.requested.replace(schema);
        Err(ValueError::custom("only the requested type is recorded"))
    }
}

macro_rules! record_types {
    ($($schema:tt: $($method:ident($($type:ty),*))*;)*) => {$($(
        fn $method<V: Visitor<'de>>(self, $(_: $type,)* _: V) -> Result<V::Value, ValueError> {
            self.record(json!($schema))
        }
    )*)*};
}

impl<'de> Deserializer<'de> for TypeRecorder<'_> {
    type Error = ValueError;

    record_types! {
        { "type": "boolean" }: deserialize_bool();
        { "type": "integer" }:
            deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
            deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128();
        { "type": "number" }: deserialize_f32() deserialize_f64();
        { "type": "string" }:
            deserialize_char() deserialize_str() deserialize_string() deserialize_identifier();
        { "type": "array" }: deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize);
        { "type": "object" }:
            deserialize_map() deserialize_struct(&'static str, &'static [&'static str]);
        true:
            deserialize_any() deserialize_ignored_any() deserialize_bytes() deserialize_byte_buf()
            deserialize_unit() deserialize_unit_struct(&'static str)
            deserialize_enum(&'static str, &'static [&'static str]);
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        visitor.visit_some(self.descend()?)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        visitor.visit_newtype_struct(self.descend()?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        // It fails at the first item, whose type is then recorded.
        drop(SeqAccessDeserializer::new(self.descend()?).deserialize_any(visitor));
        self.record(json!({ "type": "array", "items": self.requested.take() }))
    }
}

impl<'de> SeqAccess<'de> for TypeRecorder<'_> {
    type Error = ValueError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ValueError> {
        // Ends the sequence after one item, in case the item's type ignores the error.
        seed.deserialize(*self).map(|_| None)
    }
}
