//! Checks that the host will start the server with the values that the user typed.

use std::path::Path;

use clap::Command;

use super::entry::Entry;
use super::hosts::Host;
use crate::console::print_to_stderr;
use crate::error::{CommandError, CommandResult};

/// Rejects the program's own arguments unless they are also among the entry's.
///
/// They are not copied, because only the program knows which of them are relative paths, and a
/// host starts the server in another directory.
pub(super) fn reject_dropped_arguments(
    install: &Command,
    host: &Host,
    entry: &Entry,
) -> CommandResult {
    let process_arguments: Vec<_> = std::env::args_os()
        .skip(1)
        .map(|argument| argument.to_string_lossy().into_owned())
        .take_while(|argument| argument != "--")
        .collect();
    // The subcommand is the last `install` before the host's name. An earlier one is a value.
    let host_index = process_arguments.iter().rposition(|argument| argument == host.name);
    let before_host = &process_arguments[..host_index.unwrap_or(0)];
    let Some(index) = before_host.iter().rposition(|argument| argument == install.get_name())
    else {
        // The program has parsed something other than the process's arguments.
        return Ok(());
    };
    let (leading, trailing) = process_arguments.split_at(index);

    let is_install_flag = |flag: &&str| {
        install.get_arguments().any(|arg| arg.get_long().is_some_and(|long| long == &flag[2..]))
    };
    let global_flags = get_flag_names(trailing).filter(|flag| !is_install_flag(flag));
    let dropped_flags: Vec<_> = get_flag_names(leading)
        .chain(global_flags)
        .filter(|&flag| !get_flag_names(&entry.arguments).any(|entry_flag| entry_flag == flag))
        .collect();
    // Values are not quoted, since they may be secrets.
    let dropped = if !dropped_flags.is_empty() {
        dropped_flags.join(", ")
    } else if !leading.is_empty() && entry.arguments.is_empty() {
        "the arguments before `install`".into()
    } else {
        return Ok(());
    };
    Err(CommandError::Usage(format!(
        "{0} would start the server without {dropped}. Give the server's arguments at the end, \
         as in `install {0} -- ARGUMENT...`, with absolute paths",
        host.name
    )))
}

/// The flags among `arguments`, without attached values: `--db` for `--db=x`, and `-d` for `-dx`.
fn get_flag_names(arguments: &[String]) -> impl Iterator<Item = &str> {
    arguments.iter().filter_map(|argument| {
        if argument.starts_with("--") {
            argument.split('=').next()
        } else {
            argument.get(..2).filter(|flag| flag.starts_with('-'))
        }
    })
}

/// Rejects a value in which the host would expand a variable.
pub(super) fn reject_variable_references(
    host: &Host,
    entry: &Entry,
    is_project: bool,
) -> CommandResult {
    let create_error = |marker: &str, location: &str| {
        CommandError::Usage(format!(
            "{} would read the `{marker}` in {location} as a variable. Add --expand to allow that",
            host.name
        ))
    };
    if let Some(marker) = host.variable_prefix {
        let mut values = list_values(entry).chain([("the program's path", &*entry.command)]);
        if let Some((location, _)) = values.find(|(_, value)| value.contains(marker)) {
            return Err(create_error(marker, location));
        }
    }
    // A project's file is also read on other machines, which may run Windows.
    if host.expands_percent_on_windows
        && (cfg!(windows) || is_project)
        && let Some((key, _)) = entry.variables.iter().find(|(_, value)| has_percent_name(value))
    {
        return Err(create_error("%NAME%", &format!("{key}, on Windows,")));
    }
    Ok(())
}

/// Whether `value` matches `%\w+%`.
fn has_percent_name(value: &str) -> bool {
    let Some((before_last_percent, _)) = value.rsplit_once('%') else { return false };
    before_last_percent.split('%').skip(1).any(|name| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    })
}

/// Warns of each value that names a file relative to the current directory.
pub(super) fn warn_of_relative_paths(entry: &Entry) {
    for (location, value) in list_values(entry) {
        let flag_value = value.strip_prefix("--").and_then(|flag| flag.split_once('='));
        let path = Path::new(flag_value.map_or(value, |(_, value)| value));
        if path.is_relative() && path.exists() {
            print_to_stderr(format!(
                "warning: {location} is a relative path, and the host may start the server in \
                 another directory. Use an absolute path."
            ));
        }
    }
}

/// Each variable's value and each argument, after a description of where it is.
fn list_values(entry: &Entry) -> impl Iterator<Item = (&str, &str)> {
    let variables = entry.variables.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    variables.chain(entry.arguments.iter().map(|argument| ("an argument", argument.as_str())))
}
