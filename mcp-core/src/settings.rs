//! Limits as text, for environment variables and flags.

use std::time::Duration;

use crate::limits::Limits;

/// A field of `T` that a flag or an environment variable can override.
#[derive(Debug)]
pub struct Setting<T> {
    /// Its name in Rust.
    pub field: &'static str,
    /// `count`, `size` or `time`.
    pub unit: &'static str,
    /// Its description in `--help`.
    pub help: &'static str,
    /// Parses a value and assigns it.
    pub set_value: fn(&mut T, &str) -> Result<(), &'static str>,
}

/// A flag or a variable has a value that its setting cannot parse.
#[derive(Debug, thiserror::Error)]
#[error("{name} is {text:?}, and must be {expected}")]
pub struct InvalidSetting {
    name: String,
    text: String,
    expected: &'static str,
}

/// Declares a slice of settings. A nested field is named `outer_inner`.
#[doc(hidden)]
#[macro_export]
macro_rules! declare_settings {
    (@parser count) => { $crate::settings::parse_count };
    (@parser size) => { $crate::settings::parse_size };
    (@parser time) => { $crate::settings::parse_duration };
    ($($field:ident $(.$inner:ident)?: $unit:ident, $help:literal;)*) => {
        &[$($crate::settings::Setting {
            field: concat!(stringify!($field) $(, "_", stringify!($inner))?),
            unit: stringify!($unit),
            help: $help,
            set_value: |limits, text| $crate::declare_settings!(@parser $unit)(text).map(|value| limits.$field$(.$inner)? = value),
        }),*]
    };
}

/// The fields of [`Limits`].
pub const LIMIT_SETTINGS: &[Setting<Limits>] = declare_settings! {
    message_bytes: size, "The size of one message";
    nesting: count, "How deep a message nests";
    message_values: count, "JSON values in one message";
    result_bytes: size, "The size of one reply";
    running_calls: count, "Calls that run at once";
    waiting_calls: count, "Calls that are queued";
    queue_timeout: time, "How long a call waits to start";
    held_bytes: size, "The size of all running and waiting requests";
    queued_output_bytes: size, "Output that a client has not read yet";
    output_bytes: size, "Output that all HTTP clients together have not read yet";
    suspended_calls: count, "Calls that wait for an input response";
    answer_timeout: time, "How long an input request waits for its response";
    listeners: count, "Open subscriptions/listen requests";
    tasks: count, "Tasks that have not expired";
    task_bytes: size, "The size of those tasks' results";
    task_lifetime: time, "How long a finished task is kept";
    page_size: count, "Items in one page of a list";
    grace_period: time, "How long running calls get when the server stops";
    shutdown_timeout: time, "How long each shutdown hook may run";
};

impl<T> Setting<T> {
    /// The name of its environment variable.
    pub fn get_variable_name(&self) -> String {
        format!("MCP_{}", self.field.to_uppercase())
    }

    /// Sets the field to `text`, the value of the flag or variable `name`.
    pub fn apply_text(
        &self,
        limits: &mut T,
        name: String,
        text: &str,
    ) -> Result<(), InvalidSetting> {
        (self.set_value)(limits, text.trim()).map_err(|expected| InvalidSetting {
            name,
            text: text.into(),
            expected,
        })
    }

    /// Sets the field from its environment variable, unless that is unset or empty.
    pub fn apply_variable(&self, limits: &mut T) -> Result<(), InvalidSetting> {
        let name = self.get_variable_name();
        match std::env::var_os(&name).filter(|text| !text.is_empty()) {
            Some(text) => self.apply_text(limits, name, &text.to_string_lossy()),
            None => Ok(()),
        }
    }
}

/// The error of each parser describes what it expects.
pub fn parse_count(text: &str) -> Result<usize, &'static str> {
    text.parse().map_err(|_| "a whole number")
}

/// Parses a number of bytes, with an optional binary unit.
pub fn parse_size(text: &str) -> Result<usize, &'static str> {
    let (number, unit) = [("KiB", 1 << 10), ("MiB", 1 << 20), ("GiB", 1 << 30)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?.trim_end(), unit)))
        .unwrap_or((text, 1));
    let bytes = parse_count(number).ok().and_then(|number| number.checked_mul(unit));
    bytes.ok_or("a size such as 4096, 512KiB, 64MiB or 1GiB")
}

/// Parses a duration with a unit.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text).map_err(|_| "a time such as 500ms, 30s, 10m or 1h")
}
