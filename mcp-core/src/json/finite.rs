//! Finds NaN and infinity in a value, which serde_json would silently write as `null`.

use std::fmt;

use serde::Serialize;
use serde::ser::{self, Serializer};

/// The error for a NaN or an infinity. It contains `None` if the value's own `Serialize`
/// implementation failed.
#[derive(Debug)]
pub struct NotFinite(Option<Box<Occurrence>>);

#[derive(Debug)]
struct Occurrence {
    number: f64,
    /// The path to `number`, innermost segment first.
    path_segments: Vec<String>,
}

/// Fails on the first number in `value` that is not finite. With no floats it compiles to nothing.
pub fn check_finite<T: Serialize + ?Sized>(value: &T) -> Result<(), NotFinite> {
    match value.serialize(FloatChecker::default()) {
        // A custom error recurs when the value is serialized, and is reported then.
        Err(NotFinite(None)) => Ok(()),
        result => result,
    }
}

impl fmt::Display for NotFinite {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.", self.format_with_root("result"))
    }
}

impl std::error::Error for NotFinite {}

impl ser::Error for NotFinite {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self(None)
    }
}

impl NotFinite {
    /// Formats the number and its path, which starts at the name `root`.
    pub fn format_with_root(&self, root: &str) -> String {
        let Some(Occurrence { number, path_segments }) = self.0.as_deref() else {
            return String::new();
        };
        let path: String = path_segments.iter().rev().map(String::as_str).collect();
        format!("`{root}{path}` is {number}, which JSON cannot represent")
    }

    #[cold]
    fn add_path_segment(mut self, segment: fmt::Arguments) -> Self {
        if let Some(occurrence) = &mut self.0 {
            occurrence.path_segments.push(segment.to_string());
        }
        self
    }
}

/// A serializer that checks floats and writes nothing.
#[derive(Default)]
struct FloatChecker {
    /// The number of elements visited in the current sequence.
    element_count: usize,
}

type CheckResult = Result<(), NotFinite>;

macro_rules! impl_ignored {
    ($($method:ident($($type:ty),*))*) => {$(
        #[inline]
        fn $method(self, $(_: $type),*) -> CheckResult {
            Ok(())
        }
    )*};
}

macro_rules! impl_compound_start {
    ($($method:ident($($type:ty),*) $compound:ident)*) => {$(
        type $compound = Self;
        #[inline]
        fn $method(self, $(_: $type),*) -> Result<Self, NotFinite> {
            Ok(self)
        }
    )*};
}

macro_rules! impl_transparent {
    ($($method:ident($($type:ty),*))*) => {$(
        fn $method<T: Serialize + ?Sized>(self, $(_: $type,)* value: &T) -> CheckResult {
            value.serialize(self)
        }
    )*};
}

impl Serializer for FloatChecker {
    type Ok = ();
    type Error = NotFinite;

    impl_ignored! {
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128) serialize_none() serialize_unit()
        serialize_unit_struct(&'static str) serialize_unit_variant(&'static str, u32, &'static str)
    }

    impl_compound_start! {
        serialize_seq(Option<usize>) SerializeSeq
        serialize_tuple(usize) SerializeTuple
        serialize_tuple_struct(&'static str, usize) SerializeTupleStruct
        serialize_tuple_variant(&'static str, u32, &'static str, usize) SerializeTupleVariant
        serialize_map(Option<usize>) SerializeMap
        serialize_struct(&'static str, usize) SerializeStruct
        serialize_struct_variant(&'static str, u32, &'static str, usize) SerializeStructVariant
    }

    impl_transparent! {
        serialize_some()
        serialize_newtype_struct(&'static str)
        serialize_newtype_variant(&'static str, u32, &'static str)
    }

    #[inline]
    fn serialize_f32(self, number: f32) -> CheckResult {
        self.serialize_f64(number.into())
    }

    #[inline]
    fn serialize_f64(self, number: f64) -> CheckResult {
        if number.is_finite() {
            Ok(())
        } else {
            Err(NotFinite(Some(Box::new(Occurrence { number, path_segments: Vec::new() }))))
        }
    }

    fn collect_str<T: fmt::Display + ?Sized>(self, _: &T) -> CheckResult {
        Ok(())
    }
}

macro_rules! impl_compound_traits {
    ($($trait:ident { $($body:tt)* })*) => {$(
        impl ser::$trait for FloatChecker {
            type Ok = ();
            type Error = NotFinite;
            $($body)*
            impl_ignored!(end());
        }
    )*};
}

macro_rules! impl_indexed_member {
    ($method:ident) => {
        fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> CheckResult {
            let index = self.element_count;
            self.element_count += 1;
            value
                .serialize(Self::default())
                .map_err(|error| error.add_path_segment(format_args!("[{index}]")))
        }
    };
}

macro_rules! impl_named_field {
    () => {
        fn serialize_field<T: Serialize + ?Sized>(
            &mut self,
            name: &'static str,
            value: &T,
        ) -> CheckResult {
            value
                .serialize(Self::default())
                .map_err(|error| error.add_path_segment(format_args!(".{name}")))
        }
    };
}

impl_compound_traits! {
    SerializeSeq { impl_indexed_member!(serialize_element); }
    SerializeTuple { impl_indexed_member!(serialize_element); }
    SerializeTupleStruct { impl_indexed_member!(serialize_field); }
    SerializeTupleVariant { impl_indexed_member!(serialize_field); }
    SerializeStruct { impl_named_field!(); }
    SerializeStructVariant { impl_named_field!(); }
    SerializeMap {
        impl_indexed_member!(serialize_value);

        fn serialize_key<K: Serialize + ?Sized>(&mut self, _: &K) -> CheckResult {
            Ok(())
        }

        fn serialize_entry<K, V>(&mut self, key: &K, value: &V) -> CheckResult
        where
            K: Serialize + ?Sized,
            V: Serialize + ?Sized,
        {
            value.serialize(Self::default()).map_err(|error| {
                let name = serde_json::to_string(key).unwrap_or_default();
                error.add_path_segment(format_args!(".{}", name.trim_matches('"')))
            })
        }
    }
}
