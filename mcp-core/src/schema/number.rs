//! Numbers, compared and rewritten without passing integers through a float.

use std::cmp::Ordering;
use std::fmt;

use serde_json::Value;

/// A JSON number. Integers keep full precision.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    fn parse(text: &str) -> Option<Self> {
        let float = || text.parse().ok().filter(|float: &f64| float.is_finite()).map(Self::Float);
        text.parse().ok().map(Self::Integer).or_else(float)
    }

    pub(super) fn from_json(value: &Value) -> Option<Self> {
        Self::parse(&value.as_number()?.to_string())
    }

    pub(super) fn to_json(self) -> Value {
        let exact = match self {
            Self::Integer(integer) => serde_json::Number::from_i128(integer),
            Self::Float(_) => None,
        };
        exact.map_or_else(|| self.as_f64().into(), Value::Number)
    }

    fn as_f64(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    fn is_multiple_of(self, multiple_of: Self) -> bool {
        if let (Self::Integer(value), Self::Integer(multiple_of @ 1..)) = (self, multiple_of) {
            return value % multiple_of == 0;
        }
        let quotient = self.as_f64() / multiple_of.as_f64();
        // The rounding error of the division grows with the quotient.
        (quotient - quotient.round()).abs() < f64::max(1e-9, quotient.abs() * 4.0 * f64::EPSILON)
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => Some(left.cmp(right)),
            _ => self.as_f64().partial_cmp(&other.as_f64()),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(formatter),
            Self::Float(float) => float.fmt(formatter),
        }
    }
}

/// The numeric constraints of one node.
#[derive(Clone, Debug, Default)]
pub(crate) struct Range {
    pub integer: bool,
    pub min: Option<Number>,
    pub max: Option<Number>,
    pub exclusive_min: Option<Number>,
    pub exclusive_max: Option<Number>,
    pub multiple_of: Option<Number>,
    /// The range of the Rust type. It appears in error messages, but is not advertised.
    pub capacity: Option<(Number, Number)>,
    /// Inside an enum or a flattened struct, serde turns what an `f32` cannot hold into infinity.
    pub is_f32: bool,
    /// A decimal type reads a number through `f64`, so it gets all but 64-bit integers as strings.
    pub is_decimal: bool,
}

impl Range {
    /// The capacity of the Rust type that schemars calls `format`.
    pub(super) fn get_capacity(format: &str) -> Option<(Number, Number)> {
        let (is_signed, bits) = match format.strip_prefix("uint") {
            Some(bits) => (false, bits),
            None => (true, format.strip_prefix("int")?),
        };
        let unused_bits = 128u32.checked_sub(bits.parse().unwrap_or(usize::BITS).max(8))?;
        Some(match (is_signed, i128::try_from(u128::MAX >> unused_bits)) {
            (true, _) => (
                Number::Integer(i128::MIN >> unused_bits),
                Number::Integer(i128::MAX >> unused_bits),
            ),
            (false, Ok(max)) => (Number::Integer(0), Number::Integer(max)),
            (false, Err(_)) => (Number::Integer(0), Number::Float(u128::MAX as f64)),
        })
    }

    pub(super) fn is_bounded(&self) -> bool {
        let (type_min, type_max) = self.capacity.unzip();
        self.min.is_some() && self.min != type_min
            || self.max.is_some() && self.max != type_max
            || self.exclusive_min.or(self.exclusive_max).or(self.multiple_of).is_some()
    }

    pub(super) fn accepts(&self, raw: &str) -> bool {
        (!self.is_decimal || raw.parse::<i64>().is_ok()) && self.contains(raw)
    }

    /// Parses `text` if the Rust type can hold it, whatever the bounds.
    fn parse_representable(&self, text: &str) -> Option<Number> {
        if self.integer && (text.contains(['.', 'e', 'E']) || text == "-0") {
            return None;
        }
        Number::parse(text).filter(|&number| {
            self.capacity
                .is_none_or(|(type_min, type_max)| type_min <= number && number <= type_max)
        })
    }

    pub(super) fn is_representable(&self, text: &str) -> bool {
        self.parse_representable(text).is_some()
    }

    /// Whether the number in `text` is within the bounds.
    pub(super) fn contains(&self, text: &str) -> bool {
        self.parse_representable(text).is_some_and(|number| {
            (!self.is_f32 || (number.as_f64() as f32).is_finite())
                && self.min.is_none_or(|min| number >= min)
                && self.max.is_none_or(|max| number <= max)
                && self.exclusive_min.is_none_or(|exclusive_min| number > exclusive_min)
                && self.exclusive_max.is_none_or(|exclusive_max| number < exclusive_max)
                && self.multiple_of.is_none_or(|multiple_of| number.is_multiple_of(multiple_of))
        })
    }
}

/// The maximum number of fractional digits in a `rust_decimal::Decimal`.
pub(super) const MAX_DECIMAL_SCALE: usize = 28;
/// The width of the mantissa of a `rust_decimal::Decimal`.
const DECIMAL_MANTISSA_BITS: u32 = 96;

/// Whether the number in `text` has more digits than a `rust_decimal::Decimal` holds.
pub(super) fn exceeds_decimal_precision(text: &str) -> bool {
    let unsigned = text.trim_start_matches('-');
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, ""));
    let added_scale =
        exponent.strip_prefix('-').map_or(0, |digits| digits.parse().unwrap_or(usize::MAX));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let fraction = fraction.trim_end_matches('0');
    let digits = [integer, fraction].concat().parse::<u128>();
    fraction.len().saturating_add(added_scale) > MAX_DECIMAL_SCALE
        || !digits.is_ok_and(|digits| digits >> DECIMAL_MANTISSA_BITS == 0)
}

/// The decimal digits of a number with an integer value, such as `5.0`, `1e3` or `007`.
pub(super) fn normalize_integer(text: &str) -> Option<String> {
    const MAX_TRAILING_ZEROS: i64 = 40;
    let (sign, unsigned) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [integer, fraction].concat();
    if integer.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let exponent = i64::from(exponent.parse::<i32>().ok()?);
    let significant = digits.trim_end_matches('0');
    let trailing_zero_count = exponent + integer.len() as i64 - significant.len() as i64;
    match significant.trim_start_matches('0') {
        "" => Some("0".into()),
        significant if (0..=MAX_TRAILING_ZEROS).contains(&trailing_zero_count) => {
            Some([sign, significant, &"0".repeat(trailing_zero_count as usize)].concat())
        }
        _ => None,
    }
}
