//! The values in `#[arg(…)]`, and their compatibility with the parameter's type.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::Probe;
use crate::server::handler::Param;

// A default is advertised if it can be serialized.

impl<T: Serialize + Send + 'static> Probe<T> {
    pub fn apply_default(&self, param: Param, create_value: fn() -> T) -> Param {
        // Serialized as text first, so that the `f32` 0.1 is not widened to 0.10000000149.
        let json = serde_json::to_string(&create_value()).and_then(|text| text.parse());
        param.with_default(create_value, json.unwrap_or_default())
    }
}

impl<T: Send + 'static> Probe<T, 1> {
    pub fn apply_default(&self, param: Param, create_value: fn() -> T) -> Param {
        param.with_default(create_value, Value::Null)
    }
}

/// A type whose default can be written as a string literal.
#[diagnostic::on_unimplemented(
    message = "a string cannot be the default of a `{Self}`",
    label = "write a value of the parameter's own type here"
)]
pub trait FromLiteral {
    fn from_literal(text: &'static str) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: From<&'static str>> FromLiteral for T {
    fn from_literal(text: &'static str) -> Self {
        text.into()
    }
}

/// A number that can be a `min` or a `max`.
#[diagnostic::on_unimplemented(
    message = "a bound must be a number, not `{Self}`",
    label = "write a number here"
)]
pub trait Bound {
    fn into_json(self) -> Value;
}

macro_rules! impl_bound {
    ($($type:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Bound for $type {
            fn into_json(self) -> Value {
                self.to_string().parse().unwrap_or_default()
            }
        }
    )*};
}
impl_bound!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);

// An option that has no effect on a known type is a compile error.

pub trait HasLength {}
impl HasLength for String {}
impl HasLength for PathBuf {}
impl<T> HasLength for Vec<T> {}
impl<T: HasLength> HasLength for Option<T> {}

pub trait IsNumber {}
impl<T: Bound> IsNumber for T {}
impl<T: Bound> IsNumber for Option<T> {}

#[diagnostic::on_unimplemented(
    message = "`min` and `max` bound a number, not a `{Self}`",
    label = "for its length, write `min_length` or `max_length`"
)]
pub trait TakesBounds {}

#[diagnostic::on_unimplemented(
    message = "a `{Self}` has no length and no pattern",
    label = "to bound a number, write `min` or `max`"
)]
pub trait TakesLength {}

impl<T: HasLength> Probe<T> {
    pub fn check_bounds(&self)
    where
        T: TakesBounds,
    {
    }
}

impl<T: IsNumber> Probe<T> {
    pub fn check_length(&self)
    where
        T: TakesLength,
    {
    }
}

impl<T> Probe<T, 1> {
    pub fn check_bounds(&self) {}

    pub fn check_length(&self) {}
}
