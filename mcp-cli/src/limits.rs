//! Each field of `Limits` as a flag, which overrides its environment variable.

use clap::{Arg, ArgMatches};
use mcp_fn_core::settings::{LIMIT_SETTINGS, Setting};

use crate::builder::Builder;
use crate::error::{CommandError, CommandResult};

fn get_flag_name<T>(setting: &Setting<T>) -> String {
    setting.field.replace('_', "-")
}

pub(crate) fn create_flag<T>(setting: &Setting<T>) -> Arg {
    Arg::new(setting.field)
        .long(get_flag_name(setting))
        .value_name(setting.unit.to_uppercase())
        .help(format!("{} [env: {}]", setting.help, setting.get_variable_name()))
}

/// Overrides a field with its flag if that is set, and otherwise with its variable.
pub(crate) fn apply_override<T>(
    setting: &Setting<T>,
    limits: &mut T,
    matches: Option<&ArgMatches>,
) -> CommandResult {
    let result = match matches.and_then(|matches| matches.get_one::<String>(setting.field)) {
        Some(text) => setting.apply_text(limits, format!("--{}", get_flag_name(setting)), text),
        None => setting.apply_variable(limits),
    };
    result.map_err(|error| CommandError::Usage(error.to_string()))
}

pub(crate) fn create_flags() -> impl Iterator<Item = Arg> {
    LIMIT_SETTINGS.iter().map(create_flag)
}

/// Overrides each limit whose flag or variable is set.
pub(crate) fn apply_overrides(
    builder: Builder,
    matches: Option<&ArgMatches>,
) -> CommandResult<Builder> {
    let mut result = Ok(());
    let builder = builder.limits(|limits| {
        result =
            LIMIT_SETTINGS.iter().try_for_each(|setting| apply_override(setting, limits, matches));
    });
    result.map(|()| builder)
}
