//! Shorthands for clap's builder.

use clap::{Arg, ArgAction, ArgMatches};

pub(crate) fn create_switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}

/// A flag that can also be set by the variable `MCP_<NAME>`.
#[cfg(feature = "http")]
pub(crate) fn create_env_flag(name: &'static str, help: &'static str) -> Arg {
    let variable = format!("MCP_{}", name.to_uppercase().replace('-', "_"));
    Arg::new(name).long(name).env(variable).help(help)
}

/// Lets `arg` be repeated, or hold a comma-separated list.
#[cfg(feature = "http")]
pub(crate) fn allow_multiple_values(arg: Arg) -> Arg {
    arg.action(ArgAction::Append).value_delimiter(',')
}

pub(crate) fn get_value<'a>(matches: &'a ArgMatches, name: &str) -> Option<&'a str> {
    matches.get_one::<String>(name).map(String::as_str)
}

pub(crate) fn get_values<'a>(matches: &'a ArgMatches, name: &str) -> impl Iterator<Item = &'a str> {
    matches.get_many::<String>(name).into_iter().flatten().map(String::as_str)
}
