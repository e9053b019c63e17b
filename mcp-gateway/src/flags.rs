//! Reads flags, and records each one as a host must pass it: paths absolute, and secrets in the
//! environment.

use std::path::{Path, PathBuf};
use std::time::Duration;

use mcp_fn::cli::LaunchSettings;
use mcp_fn::cli::clap::{Arg, ArgAction, ArgMatches};
use url::Url;

/// The name of the server, and by default of its entry in a host's file.
pub const SERVER_NAME: &str = "mcp-fn";
/// Before the name of a variable that holds a flag's value.
const VARIABLE_PREFIX: &str = "env:";

/// The error is a usage message. It never quotes a value that may be a secret.
pub type FlagResult<T> = Result<T, String>;

pub enum Location {
    Path(PathBuf),
    Url(String),
}

impl Location {
    pub fn parse(text: String) -> Self {
        if text.contains("://") { Self::Url(text) } else { Self::Path(text.into()) }
    }
}

pub fn create_flag(name: &str, value_name: &'static str, help: &str) -> Arg {
    Arg::new(name.to_owned()).long(name.to_owned()).value_name(value_name).help(help.to_owned())
}

pub fn create_repeated_flag(name: &str, value_name: &'static str, help: &str) -> Arg {
    create_flag(name, value_name, help).action(ArgAction::Append)
}

pub fn create_switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}

/// The flag `name`, and the two that take its secret from a variable or a file.
pub fn create_secret_flags(name: &str, value_name: &'static str, help: &str) -> [Arg; 3] {
    [
        create_repeated_flag(name, value_name, help),
        create_repeated_flag(&format!("{name}-env"), "NAME=VARIABLE", "The same, from a variable"),
        create_repeated_flag(&format!("{name}-file"), "NAME=FILE", "The same, from a file"),
    ]
}

pub struct FlagReader<'a> {
    matches: &'a ArgMatches,
    launch: LaunchSettings,
}

impl<'a> FlagReader<'a> {
    pub fn new(matches: &'a ArgMatches) -> Self {
        Self { matches, launch: LaunchSettings::default() }
    }

    pub fn into_launch_settings(self) -> LaunchSettings {
        self.launch
    }

    /// The `--name` of `install` or `check`.
    pub fn get_entry_name(&self) -> Option<&'a str> {
        let (command, matches) = self.matches.subcommand()?;
        let has_flag = matches!(command, "install" | "check");
        has_flag.then(|| matches.get_one::<String>("name"))?.map(String::as_str)
    }

    pub fn read_switch(&mut self, flag: &str) -> bool {
        let is_set = self.matches.get_flag(flag);
        if is_set {
            self.launch.arguments.push(format!("--{flag}"));
        }
        is_set
    }

    pub fn read_value(&mut self, flag: &str) -> Option<&'a str> {
        self.read_values(flag).pop()
    }

    pub fn read_values(&mut self, flag: &str) -> Vec<&'a str> {
        let values = self.get_values(flag);
        for value in &values {
            self.record_flag(flag, value);
        }
        values
    }

    /// Reads the file or URL that the server is for. Call this before reading any other flag.
    pub fn read_source(&mut self, flag: &str) -> FlagResult<Option<Location>> {
        let Some(value) = self.get_values(flag).pop() else { return Ok(None) };
        let is_url = value.starts_with(VARIABLE_PREFIX) || value.contains("://");
        let location = if is_url {
            self.read_url(flag)?.map(Location::Url)
        } else {
            let path = make_absolute(flag, value)?;
            self.record_flag(flag, &path);
            Some(Location::Path(value.into()))
        };
        self.end_source();
        Ok(location)
    }

    /// Marks the flags that have been recorded so far as those that say what is served.
    pub fn end_source(&mut self) {
        self.launch.source_arguments = std::mem::take(&mut self.launch.arguments);
    }

    pub fn read_duration(&mut self, flag: &str) -> FlagResult<Option<Duration>> {
        let duration = self.read_value(flag).map(humantime::parse_duration).transpose();
        duration.map_err(|error| format!("--{flag} is not a duration: {error}"))
    }

    pub fn read_paths(&mut self, flag: &str) -> FlagResult<Vec<String>> {
        let paths = self.get_values(flag).into_iter().map(|path| make_absolute(flag, path));
        let paths = paths.collect::<FlagResult<Vec<_>>>()?;
        for path in &paths {
            self.record_flag(flag, path);
        }
        Ok(paths)
    }

    /// Reads a value or `env:VARIABLE`, which the caller must record.
    pub fn read_unrecorded(&self, flag: &str) -> FlagResult<Option<String>> {
        let read_value = |value: &str| match value.strip_prefix(VARIABLE_PREFIX) {
            Some(variable) => get_variable(flag, variable),
            None => Ok(value.into()),
        };
        self.get_values(flag).pop().map(read_value).transpose()
    }

    pub fn is_from_variable(&self, flag: &str) -> bool {
        self.get_values(flag).pop().is_some_and(|value| value.starts_with(VARIABLE_PREFIX))
    }

    /// Reads each `NAME=VALUE`, `NAME=env:VARIABLE`, or `NAME` for this process's value.
    pub fn read_variables(&mut self, flag: &str) -> FlagResult<Vec<(String, String)>> {
        let mut variables = Vec::new();
        for text in self.get_values(flag) {
            let (name, value) = match text.split_once('=') {
                Some((name, value)) => match value.strip_prefix(VARIABLE_PREFIX) {
                    Some(variable) => (name, get_variable(flag, variable)?),
                    None => (name, value.into()),
                },
                None => (text, get_variable(flag, text)?),
            };
            // Under its own name, a variable such as `RUST_LOG` would also affect this program.
            let variable = self.record_secret(flag, name, &value);
            self.record_flag(flag, &format!("{name}={VARIABLE_PREFIX}{variable}"));
            variables.push((name.into(), value));
        }
        Ok(variables)
    }

    /// Reads a URL, or `env:VARIABLE`. A URL with a user, a password or a query may hold a secret,
    /// so it is recorded in the second form.
    pub fn read_url(&mut self, flag: &str) -> FlagResult<Option<String>> {
        let Some(value) = self.get_values(flag).pop() else { return Ok(None) };
        if let Some(variable) = value.strip_prefix(VARIABLE_PREFIX) {
            self.record_flag(flag, value);
            return self.read_variable(flag, variable).map(Some);
        }
        let url = Url::parse(value).map_err(|error| format!("--{flag} is not a URL: {error}"))?;
        if url.username().is_empty() && url.password().is_none() && url.query().is_none() {
            self.record_flag(flag, value);
        } else {
            self.record_in_variable(flag, url.host_str().unwrap_or_default(), value);
        }
        Ok(Some(value.into()))
    }

    /// Reads the flags of [`create_secret_flags`], as names and secrets. `separator` is between the
    /// two in the literal form.
    pub fn read_secrets(
        &mut self,
        flag: &str,
        separator: char,
    ) -> FlagResult<Vec<(String, String)>> {
        let variable_flag = format!("{flag}-env");
        let file_flag = format!("{flag}-file");
        let mut secrets = Vec::new();
        for value in self.get_values(flag) {
            let (name, secret) = split_pair(flag, value, separator)?;
            let variable = self.record_secret(flag, name, secret);
            self.record_flag(&variable_flag, &format!("{name}={variable}"));
            secrets.push((name.into(), secret.into()));
        }
        for value in self.read_values(&variable_flag) {
            let (name, variable) = split_pair(&variable_flag, value, '=')?;
            secrets.push((name.into(), self.read_variable(&variable_flag, variable)?));
        }
        for value in self.get_values(&file_flag) {
            let (name, path) = split_pair(&file_flag, value, '=')?;
            let path = make_absolute(&file_flag, path)?;
            let text = std::fs::read_to_string(&path)
                .map_err(|error| format!("--{file_flag} cannot read {path}: {error}"))?;
            self.record_flag(&file_flag, &format!("{name}={path}"));
            secrets.push((name.into(), text.trim_start_matches('\u{feff}').trim().into()));
        }
        Ok(secrets)
    }

    fn get_values(&self, flag: &str) -> Vec<&'a str> {
        self.matches.get_many::<String>(flag).into_iter().flatten().map(String::as_str).collect()
    }

    /// A desktop host does not inherit the shell's environment, so the value is recorded too.
    fn read_variable(&mut self, flag: &str, variable: &str) -> FlagResult<String> {
        let value = get_variable(flag, variable)?;
        self.launch.variables.push((variable.into(), value.clone()));
        Ok(value)
    }

    pub fn record_flag(&mut self, flag: &str, value: &str) {
        if value.starts_with('-') {
            self.launch.arguments.push(format!("--{flag}={value}"));
        } else {
            self.launch.arguments.extend([format!("--{flag}"), value.into()]);
        }
    }

    /// Records `flag` as `env:VARIABLE`, with `secret` in a new variable.
    pub fn record_in_variable(&mut self, flag: &str, label: &str, secret: &str) {
        let variable = self.record_secret(flag, label, secret);
        self.record_flag(flag, &format!("{VARIABLE_PREFIX}{variable}"));
    }

    /// Records this process's value of `name`, if it has one.
    pub fn record_inherited_variable(&mut self, name: &str) {
        let is_recorded = self.launch.variables.iter().any(|(other, _)| other == name);
        if let Some(value) = std::env::var(name).ok().filter(|_| !is_recorded) {
            self.launch.variables.push((name.into(), value));
        }
    }

    /// Returns the name of the new variable that holds `secret`.
    fn record_secret(&mut self, flag: &str, label: &str, secret: &str) -> String {
        let mut variable = format!("MCP_FN_{flag}_{label}")
            .replace(|character: char| !character.is_ascii_alphanumeric(), "_")
            .to_ascii_uppercase();
        while self.launch.variables.iter().any(|(name, _)| *name == variable) {
            variable.push('_');
        }
        self.launch.variables.push((variable.clone(), secret.into()));
        variable
    }
}

fn get_variable(flag: &str, variable: &str) -> FlagResult<String> {
    // The name is not quoted: the shell may have expanded it to the secret.
    std::env::var(variable)
        .map_err(|_| format!("--{flag} names a variable that is not set. Omit any `$`"))
}

fn split_pair<'v>(flag: &str, value: &'v str, separator: char) -> FlagResult<(&'v str, &'v str)> {
    match value.split_once(separator) {
        Some((name, rest)) if !name.trim().is_empty() => Ok((name.trim(), rest.trim())),
        _ => Err(format!("--{flag} takes a name and a value, with `{separator}` between them")),
    }
}

pub fn make_absolute(flag: &str, path: &str) -> FlagResult<String> {
    let absolute = std::path::absolute(Path::new(path))
        .map_err(|error| format!("--{flag} has an invalid path: {error}"))?;
    let text = absolute.into_os_string().into_string();
    text.map_err(|path| format!("--{flag} has a path that is not UTF-8: {path:?}"))
}
