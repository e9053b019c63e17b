//! Verifies that a map with decimal keys neither rounds nor merges them.
//!
//! Its schema equals that of a map with string keys, so the key's type is found by experiment.

use std::collections::HashSet;
use std::ops::Range;

use super::{Verifier, create_precision_error};
use crate::json::{self, Members};
use crate::schema::experiment::Experiment;
use crate::schema::explain::{Path, ValidationErrors};
use crate::schema::number::exceeds_decimal_precision;
use crate::schema::shape::Record;

/// A number as its sign, its significant digits, and the exponent of the position after the last.
#[derive(PartialEq, Eq, Hash)]
struct DecimalValue {
    is_negative: bool,
    digits: String,
    exponent: i64,
}

/// Parses `key` in any spelling that a decimal type accepts.
fn parse_decimal(key: &str) -> Option<DecimalValue> {
    if !key.bytes().all(|byte| byte.is_ascii_digit() || b"+-._eE".contains(&byte)) {
        return None;
    }
    let unsigned = key.strip_prefix(['+', '-']).unwrap_or(key).replace('_', "");
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((&unsigned, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all_digits = [integer, fraction].concat();
    if all_digits.is_empty() || !all_digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let shift = integer.len() as i64 - all_digits.trim_end_matches('0').len() as i64;
    let exponent = i64::from(exponent.parse::<i32>().ok()?) + shift;
    let digits = all_digits.trim_matches('0').to_owned();
    let is_zero = digits.is_empty();
    Some(DecimalValue {
        is_negative: key.starts_with('-') && !is_zero,
        digits,
        exponent: if is_zero { 0 } else { exponent },
    })
}

/// Whether a decimal type could round `key`, or read it as equal to a key that is spelled otherwise.
pub(in crate::schema) fn may_alter_key(key: &str) -> bool {
    let is_plain_integer =
        matches!(key.as_bytes(), [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..])
            && key.parse::<i64>().is_ok();
    !is_plain_integer && parse_decimal(key).is_some()
}

impl<'a> Verifier<'a> {
    pub(super) fn verify_decimal_keys(
        &mut self,
        record: &Record,
        members: &Members<'a>,
        raw: &str,
        path: Path,
    ) -> Result<(), ValidationErrors> {
        if record.rest.is_none() {
            return Ok(());
        }
        let record_address = std::ptr::from_ref(record);
        let mut seen_values = HashSet::new();
        for &(raw_key, raw_value) in &members.0 {
            let key = json::unquote(raw_key).unwrap_or_default();
            let Some(value) = parse_decimal(&key).filter(|_| record.find_field(&key).is_none())
            else {
                continue;
            };
            // The experiments read only this entry, unless the record also has fields.
            let omitted =
                record.fields.is_empty().then(|| self.get_sibling_ranges(raw, raw_key, raw_value));
            if exceeds_decimal_precision(&key.replace('_', ""))
                && self.precision_tested_maps.insert(record_address)
                && self.test_key(Experiment::has_fixed_precision, raw_key, omitted.clone())?
            {
                return Err(create_precision_error(path.key(&key), raw_key));
            }
            if !seen_values.insert(value)
                && self.key_type_tested_maps.insert(record_address)
                && self.test_key(Experiment::is_read_as_number, raw_key, omitted)?
            {
                return Err(ValidationErrors::new(
                    path.key(&key),
                    "given twice, in another spelling",
                ));
            }
        }
        Ok(())
    }

    fn test_key(
        &mut self,
        test: fn(&mut Experiment<'a>, &str) -> Result<bool, ValidationErrors>,
        raw_key: &str,
        omitted: Option<[Range<usize>; 2]>,
    ) -> Result<bool, ValidationErrors> {
        let previous_count = self.experiment.omitted.len();
        self.experiment.omitted.extend(omitted.into_iter().flatten());
        let result = test(&mut self.experiment, raw_key);
        self.experiment.omitted.truncate(previous_count);
        result
    }
}
