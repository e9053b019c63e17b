//! Wraps serde_json's deserializer so that every error goes through the [`ErrorLog`].

use std::cell::Cell;
use std::fmt;

use serde::de::{
    DeserializeOwned, DeserializeSeed, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess,
    Visitor,
};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::error_log::{ErrorLog, LoggedError};

/// With serde_json's `arbitrary_precision` feature, a `Number` owns a string.
const HAS_ARBITRARY_PRECISION: bool = std::mem::needs_drop::<serde_json::Number>();

/// Adjustments for values that serde buffers: in flattened structs, and in enums other than
/// externally tagged ones. Each is enabled only after an error that shows the need for it.
#[derive(Clone, Copy, PartialEq)]
struct Adjustments {
    /// A buffered key stays a string, which a map with integer keys rejects.
    integer_keys: bool,
    /// With `arbitrary_precision`, a buffered float is a map, which `f64` rejects.
    plain_floats: bool,
}

impl Adjustments {
    const NONE: Self = Self { integer_keys: false, plain_floats: false };

    /// Adds the adjustments that the errors in `log`, from deserializing `text`, require.
    fn extend(self, log: &ErrorLog, text: &str) -> Self {
        let is_key = |end: &usize| {
            let rest = text.get(end.wrapping_sub(text.as_ptr().addr())..);
            let rest = rest.and_then(|rest| rest.strip_prefix('"'));
            rest.is_some_and(|rest| rest.trim_start().starts_with(':'))
        };
        Self {
            integer_keys: self.integer_keys || log.quoted_integer_ends.iter().any(is_key),
            plain_floats: self.plain_floats || HAS_ARBITRARY_PRECISION && log.has_unexpected_map,
        }
    }
}

thread_local! {
    static ADJUSTMENTS: Cell<Adjustments> = const { Cell::new(Adjustments::NONE) };
}

fn create_reader(text: &str) -> serde_json::Deserializer<serde_json::de::StrRead<'_>> {
    let mut reader = serde_json::Deserializer::from_str(text);
    // Nesting has been checked against the server's own limit.
    reader.disable_recursion_limit();
    reader
}

/// Deserializes the value that `text` starts with. [`ErrorLog::take`] then returns its errors.
pub(crate) fn parse_logged<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    let mut adjustments = Adjustments::NONE;
    loop {
        ErrorLog::take();
        ADJUSTMENTS.set(adjustments);
        let result = T::deserialize(Logged::new(&mut create_reader(text)));
        match ErrorLog::inspect(|log| adjustments.extend(log, text)) {
            Some(extended) if extended != adjustments => adjustments = extended,
            _ => return result.map_err(|error| error.0),
        }
    }
}

/// Wraps a deserializer, a visitor, a seed or an accessor. `IS_KEY` is true within a map key.
struct Logged<T, const IS_KEY: bool>(T);

impl<T> Logged<T, false> {
    #[inline]
    fn new(inner: T) -> Self {
        Self(inner)
    }
}

macro_rules! forward_deserialize {
    ($($method:ident($($name:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, Self::Error> {
            self.0.$method($($name,)* Logged::new(visitor)).map_err(LoggedError)
        }
    )*};
}

impl<'de, D: Deserializer<'de>, const IS_KEY: bool> Deserializer<'de> for Logged<D, IS_KEY> {
    type Error = LoggedError<D::Error>;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        if const { HAS_ARBITRARY_PRECISION && !IS_KEY } && ADJUSTMENTS.get().plain_floats {
            let raw = <&RawValue>::deserialize(self.0).map_err(LoggedError)?.get();
            let is_integer = raw.parse::<u64>().is_ok() || raw.parse::<i64>().is_ok();
            if !is_integer && let Ok(float) = raw.parse::<f64>() {
                return visitor.visit_f64(float);
            }
            let result = create_reader(raw).deserialize_any(Logged::new(visitor));
            let describe = crate::json::format_error;
            return result.map_err(|error| LoggedError(D::Error::custom(describe(&error))));
        }
        self.0.deserialize_any(Logged::<V, IS_KEY>(visitor)).map_err(LoggedError)
    }

    #[inline]
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        self.0.deserialize_identifier(Logged::<V, IS_KEY>(visitor)).map_err(LoggedError)
    }

    forward_deserialize! {
        deserialize_bool() deserialize_char() deserialize_str() deserialize_string()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_f32() deserialize_f64() deserialize_bytes() deserialize_byte_buf()
        deserialize_option() deserialize_unit() deserialize_seq() deserialize_map()
        deserialize_ignored_any() deserialize_tuple(length: usize)
        deserialize_unit_struct(name: &'static str) deserialize_newtype_struct(name: &'static str)
        deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }
}

macro_rules! forward_visit {
    ($($method:ident($($name:ident: $type:ty)?))*) => {$(
        #[inline]
        fn $method<E: Error>(self, $($name: $type)?) -> Result<V::Value, E> {
            self.0.$method::<LoggedError<E>>($($name)?).map_err(|error| error.0)
        }
    )*};
}

macro_rules! forward_visit_nested {
    ($($method:ident($bound:ident))*) => {$(
        #[inline]
        fn $method<A: $bound<'de>>(self, nested: A) -> Result<V::Value, A::Error> {
            self.0.$method(Logged::new(nested)).map_err(|error| error.0)
        }
    )*};
}

impl<'de, V: Visitor<'de>, const IS_KEY: bool> Visitor<'de> for Logged<V, IS_KEY> {
    type Value = V::Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.expecting(formatter)
    }

    #[inline]
    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<V::Value, E> {
        let may_be_integer = IS_KEY && matches!(text.as_bytes(), [b'0'] | [b'1'..=b'9' | b'-', ..]);
        if may_be_integer && ADJUSTMENTS.get().integer_keys {
            if let Ok(unsigned) = text.parse() {
                return self.visit_u64(unsigned);
            }
            if let Ok(signed) = text.parse() {
                return self.visit_i64(signed);
            }
        }
        self.0.visit_borrowed_str::<LoggedError<E>>(text).map_err(|error| error.0)
    }

    // These are the methods that serde_json calls.
    forward_visit! {
        visit_bool(value: bool) visit_i64(value: i64) visit_i128(value: i128)
        visit_i8(value: i8) visit_i16(value: i16) visit_i32(value: i32)
        visit_u8(value: u8) visit_u16(value: u16) visit_u32(value: u32)
        visit_u64(value: u64) visit_u128(value: u128) visit_f32(value: f32) visit_f64(value: f64)
        visit_str(value: &str) visit_string(value: String) visit_bytes(value: &[u8])
        visit_borrowed_bytes(value: &'de [u8]) visit_none() visit_unit()
    }

    forward_visit_nested! {
        visit_some(Deserializer) visit_newtype_struct(Deserializer)
        visit_seq(SeqAccess) visit_map(MapAccess) visit_enum(EnumAccess)
    }
}

impl<'de, S: DeserializeSeed<'de>, const IS_KEY: bool> DeserializeSeed<'de> for Logged<S, IS_KEY> {
    type Value = S::Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(Logged::<D, IS_KEY>(deserializer)).map_err(|error| error.0)
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Logged<A, false> {
    type Error = LoggedError<A::Error>;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Self::Error> {
        self.0.next_element_seed(Logged::new(seed)).map_err(LoggedError)
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Logged<A, false> {
    type Error = LoggedError<A::Error>;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Self::Error> {
        self.0.next_key_seed(Logged::<S, true>(seed)).map_err(LoggedError)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, Self::Error> {
        self.0.next_value_seed(Logged::new(seed)).map_err(LoggedError)
    }
}

impl<'de, A: EnumAccess<'de>> EnumAccess<'de> for Logged<A, false> {
    type Error = LoggedError<A::Error>;
    type Variant = Logged<A::Variant, false>;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), Self::Error> {
        let (tag, variant) = self.0.variant_seed(Logged::new(seed)).map_err(LoggedError)?;
        Ok((tag, Logged::new(variant)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Logged<A, false> {
    type Error = LoggedError<A::Error>;

    #[inline]
    fn unit_variant(self) -> Result<(), Self::Error> {
        self.0.unit_variant().map_err(LoggedError)
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<S::Value, Self::Error> {
        self.0.newtype_variant_seed(Logged::new(seed)).map_err(LoggedError)
    }

    forward_deserialize! {
        tuple_variant(length: usize) struct_variant(fields: &'static [&'static str])
    }
}
