//! Records the errors that are created during deserialization, including those that serde discards.
//!
//! serde discards errors in flattened options and untagged enums. It creates them with the error
//! type of the outermost deserializer, so [`LoggedError`] sees each one.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Error, Expected, Unexpected};

/// The maximum length of each list in an [`ErrorLog`].
const MAX_DETAIL_COUNT: usize = 64;

thread_local! {
    static LOG: RefCell<Option<Box<ErrorLog>>> = const { RefCell::new(None) };
}

/// The errors of one deserialization.
#[derive(Default)]
pub(crate) struct ErrorLog {
    pub(super) error_count: usize,
    /// Errors that depend on a value's content, which the schema cannot predict.
    pub(super) value_error_count: usize,
    pub(super) last_value_error: Option<String>,
    pub(super) missing_fields: Vec<&'static str>,
    /// How often each flattened option under `#[mcp_type]` became `None`, by type name.
    failed_groups: BTreeMap<&'static str, usize>,
    /// The end addresses of strings that hold an integer and had the wrong type.
    pub(super) quoted_integer_ends: Vec<usize>,
    pub(super) has_unexpected_map: bool,
    /// How often a struct rejected an array as a whole: as the wrong type, or as too short.
    pub(super) struct_from_array_error_count: usize,
    /// How often `true` had the wrong type.
    pub(super) unexpected_true_count: usize,
}

impl ErrorLog {
    /// Removes this thread's log, which is `None` if no error was created.
    pub(crate) fn take() -> Option<Box<Self>> {
        LOG.take()
    }

    pub(super) fn inspect<T>(inspect: impl FnOnce(&Self) -> T) -> Option<T> {
        LOG.with_borrow(|log| log.as_deref().map(inspect))
    }

    fn update(update: impl FnOnce(&mut Self)) {
        LOG.with_borrow_mut(|log| update(log.get_or_insert_default()));
    }

    fn record(add_details: impl FnOnce(&mut Self)) {
        Self::update(|log| {
            log.error_count += 1;
            add_details(log);
        });
    }

    fn record_value_error(message: String) {
        Self::record(|log| {
            log.value_error_count += 1;
            log.last_value_error = Some(message);
        });
    }

    pub(crate) fn record_failed_group(type_name: &'static str) {
        Self::update(|log| *log.failed_groups.entry(type_name).or_default() += 1);
    }

    /// Whether something failed here that succeeded in `baseline`.
    pub(super) fn has_more_failures_than(&self, baseline: &Self) -> bool {
        let is_new = |(name, count)| Some(count) > baseline.failed_groups.get(name);
        self.error_count > baseline.error_count || self.failed_groups.iter().any(is_new)
    }
}

/// Whether `message` is serde's report that no variant of an enum matched.
pub(super) fn is_variant_mismatch(message: &str) -> bool {
    message.starts_with("data did not match any variant") || message.starts_with("no variant of")
}

/// Whether `expected` is the description that serde derives for a struct or a struct variant.
fn is_struct(expected: &dyn Expected) -> bool {
    expected.to_string().starts_with("struct ")
}

fn push_bounded<T>(details: &mut Vec<T>, detail: T) {
    if details.len() < MAX_DETAIL_COUNT {
        details.push(detail);
    }
}

/// An error `E` whose constructors write to the thread's [`ErrorLog`].
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(super) struct LoggedError<E>(pub E);

impl<E: Error> Error for LoggedError<E> {
    #[cold]
    fn custom<T: fmt::Display>(message: T) -> Self {
        let message = message.to_string();
        let error = E::custom(&message);
        if is_variant_mismatch(&message) {
            ErrorLog::record(|_| {});
        } else {
            ErrorLog::record_value_error(message);
        }
        Self(error)
    }

    #[cold]
    fn invalid_type(unexpected: Unexpected, expected: &dyn Expected) -> Self {
        ErrorLog::record(|log| match unexpected {
            Unexpected::Map => log.has_unexpected_map = true,
            Unexpected::Seq if is_struct(expected) => log.struct_from_array_error_count += 1,
            Unexpected::Bool(true) => log.unexpected_true_count += 1,
            Unexpected::Str(text) if text.parse::<i128>().is_ok() => {
                push_bounded(&mut log.quoted_integer_ends, text.as_ptr().addr() + text.len());
            }
            _ => {}
        });
        Self(E::invalid_type(unexpected, expected))
    }

    #[cold]
    fn invalid_value(unexpected: Unexpected, expected: &dyn Expected) -> Self {
        let error = E::invalid_value(unexpected, expected);
        match unexpected {
            // The schema has the capacity of each integer type.
            Unexpected::Unsigned(1..) | Unexpected::Signed(..=-1 | 1..) | Unexpected::Map => {
                ErrorLog::record(|_| {});
            }
            _ => ErrorLog::record_value_error(error.to_string()),
        }
        Self(error)
    }

    #[cold]
    fn invalid_length(length: usize, expected: &dyn Expected) -> Self {
        if is_struct(expected) {
            ErrorLog::update(|log| log.struct_from_array_error_count += 1);
        }
        let error = E::invalid_length(length, expected);
        ErrorLog::record_value_error(error.to_string());
        Self(error)
    }

    #[cold]
    fn missing_field(field: &'static str) -> Self {
        ErrorLog::record(|log| push_bounded(&mut log.missing_fields, field));
        Self(E::missing_field(field))
    }

    #[cold]
    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        ErrorLog::record(|_| {});
        Self(E::unknown_variant(variant, expected))
    }

    #[cold]
    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        ErrorLog::record(|_| {});
        Self(E::unknown_field(field, expected))
    }

    #[cold]
    fn duplicate_field(field: &'static str) -> Self {
        ErrorLog::record(|_| {});
        Self(E::duplicate_field(field))
    }
}
