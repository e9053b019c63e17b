//! Schemas for the types of other crates that schemars has none for: those of jiff 1.x.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Probe;
use crate::server::handler::{Argument, ArgumentSpec, ErasedValue, Param};

/// A type with no `JsonSchema` implementation, whose schema is that of `Substitute`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not need a `SchemaAdapter`",
    label = "only the types of jiff 1.x do, with mcp-fn's feature `jiff`"
)]
pub trait Adapted {
    type Substitute: JsonSchema;
}

/// Gives a type of jiff 1.x the `JsonSchema` implementation that schemars lacks. It is serialized as
/// the value inside.
///
/// Parameters, results and the fields under `#[mcp_type]` do not need it. Use it with your own
/// `derive(JsonSchema)`, as in `#[schemars(with = "Option<mcp_fn::SchemaAdapter<Timestamp>>")]`, and
/// as the type of [`Context::elicit`](crate::Context::elicit).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SchemaAdapter<T>(pub T);

impl<T: Adapted> JsonSchema for SchemaAdapter<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::Substitute::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::Substitute::json_schema(generator)
    }
}

macro_rules! adapt_containers {
    ($(<$($generic:ident $(: $bound:path)?),*> $container:ty => $substitute:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Adapted, $($generic $(: $bound)?),*> Adapted for $container {
            type Substitute = $substitute;
        }
    )*};
}

adapt_containers! {
    <> &T => T::Substitute;
    <> Option<T> => Option<T::Substitute>;
    <> &[T] => Vec<T::Substitute>;
    <> Vec<T> => Vec<T::Substitute>;
    <> VecDeque<T> => Vec<T::Substitute>;
    <> BTreeSet<T> => BTreeSet<T::Substitute>;
    <S> HashSet<T, S> => BTreeSet<T::Substitute>;
    <K: JsonSchema> BTreeMap<K, T> => BTreeMap<K, T::Substitute>;
    <K: JsonSchema, S> HashMap<K, T, S> => BTreeMap<K, T::Substitute>;
}

/// Declares a substitute for each type: a string in the given format.
#[cfg(feature = "jiff")]
macro_rules! adapt_strings {
    ($($($module:ident)? :: $name:ident => $format:literal;)*) => {$(
        const _: () = {
            pub struct Substitute;

            impl JsonSchema for Substitute {
                fn inline_schema() -> bool {
                    true
                }

                fn schema_name() -> Cow<'static, str> {
                    concat!("jiff::", stringify!($name)).into()
                }

                fn json_schema(_: &mut SchemaGenerator) -> Schema {
                    schemars::json_schema!({ "type": "string", "format": $format })
                }
            }

            #[diagnostic::do_not_recommend]
            impl Adapted for jiff$(::$module)?::$name {
                type Substitute = Substitute;
            }
        };
    )*};
}

// The formats are those that schemars gives to jiff 0.2.
#[cfg(feature = "jiff")]
adapt_strings! {
    ::SignedDuration => "duration";
    ::Span => "duration";
    ::Timestamp => "date-time";
    ::ZonedDateTime => "zoned-date-time";
    civil::Date => "date";
    civil::DateTime => "partial-date-time";
    civil::ISOWeekDate => "week-date";
    civil::Time => "partial-time";
}

/// An argument that is read as a [`SchemaAdapter`], and delivered as the `T` inside.
pub(super) fn create_adapted_param<T>(name: &'static str) -> Param
where
    T: Adapted + DeserializeOwned + Send + 'static,
{
    let spec = ArgumentSpec {
        parse: |raw| SchemaAdapter::<T>::parse(raw).map(unwrap_adapter),
        create_default: Arc::new(|| SchemaAdapter::<T>::absent().map(unwrap_adapter)),
        explicit_null: || SchemaAdapter::<T>::explicit_null().map(unwrap_adapter),
        ..Param::create_spec::<SchemaAdapter<T>>(name)
    };
    Param::from_spec(name, spec)
}

fn unwrap_adapter<T: Send + 'static>(adapter: SchemaAdapter<T>) -> ErasedValue {
    Box::new(adapter.0)
}

/// `JsonSchema`, with an error of its own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no JSON schema",
    label = "each field under `#[mcp_type]` needs one",
    note = "for a type of chrono, jiff, uuid, url or rust_decimal, enable mcp-fn's feature of that name, as in `cargo add mcp-fn --features uuid`",
    note = "for a type of your own, put `#[mcp_type]` on it",
    note = "for any other, name a type with the same JSON on the field, as in `#[schemars(with = \"String\")]`"
)]
pub trait HasSchema {}

#[diagnostic::do_not_recommend]
impl<T: JsonSchema> HasSchema for T {}

/// The type whose schema describes a field under `#[mcp_type]`.
pub trait FieldSchema<const IS_ADAPTED: bool> {
    type Type;
}

impl<T: HasSchema> FieldSchema<false> for T {
    type Type = T;
}

impl<T: Adapted> FieldSchema<true> for T {
    type Type = T::Substitute;
}

// The inherent constant takes precedence over the trait's when its bound holds.

impl<T: Adapted> Probe<T> {
    pub const IS_ADAPTED: bool = true;
}

pub trait NotAdapted {
    const IS_ADAPTED: bool = false;
}

impl<T> NotAdapted for Probe<T> {}
