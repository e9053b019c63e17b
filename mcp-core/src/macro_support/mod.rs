//! What the attributes expand to. Not public API: it changes with the macros.
//!
//! Parameters and return values are classified by their traits, never by their type names. Each
//! classification is a method of a [`Probe`]: an inherent method applies when its bounds hold, and
//! otherwise method resolution continues through `Deref` to the next level.

mod borrowed;
mod fields;
mod foreign;
mod parameters;
mod returns;
mod values;

use std::marker::PhantomData;
use std::ops::Deref;

pub use borrowed::Borrowed;
pub use fields::{
    TypeRecorder, add_key_aliases, add_variant_aliases, deserialize_flattened_option,
    deserialize_present, mark_custom_serializer, mark_explicit_null, record_requested_type,
};
pub use foreign::{Adapted, FieldSchema, HasSchema, NotAdapted, SchemaAdapter};
pub use inventory;
pub use parameters::{NotAnExtractor, SharedState, Unbound, Unnamed};
pub use returns::Loggable;
pub use values::{Bound, FromLiteral, TakesBounds, TakesLength};

pub use crate::server::handler::{Output, OutputSchemaFn, Param, Started, Values};
pub use crate::server::registry::{Boundary, Declaration, Kind};

pub struct Probe<T, const LEVEL: u8 = 0>(PhantomData<fn() -> T>);

macro_rules! impl_deref_chain {
    ($($level:literal => $next:literal),*) => {$(
        impl<T> Deref for Probe<T, $level> {
            type Target = Probe<T, $next>;
            fn deref(&self) -> &Self::Target {
                &Probe(PhantomData)
            }
        }
    )*};
}
impl_deref_chain!(0 => 1, 1 => 2, 2 => 3);

pub fn create_probe<T>() -> Probe<T> {
    Probe(PhantomData)
}

pub fn create_probe_for<T>(_: &T) -> Probe<T> {
    create_probe()
}

// The type of a probe is inferred from a call of the handler that is never executed.

impl<T> Probe<T> {
    pub fn infer_value(&self) -> T {
        unreachable!("only the type of this call is used")
    }

    pub fn infer_reference<'a>(&self) -> &'a T {
        unreachable!("only the type of this call is used")
    }

    pub fn infer_return_type(&self, _: T) {}

    pub fn infer_future_output(&self, _: impl Future<Output = T>) {}
}
