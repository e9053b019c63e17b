//! A temporary home directory, and commands that run the server binary in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::server::ROLE_VARIABLE;
use crate::support::assert_contains;

pub struct Home {
    directory: TempDir,
    pub program: PathBuf,
    pub role: &'static str,
}

pub struct CommandOutput {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Home {
    pub fn new() -> Self {
        // On the same file system as the test binary, which `move_program` hard-links.
        let directory = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        Self { directory, program: std::env::current_exe().unwrap(), role: "default" }
    }

    pub fn with_role(role: &'static str) -> Self {
        Self { role, ..Self::new() }
    }

    pub fn resolve_path(&self, relative_path: &str) -> PathBuf {
        self.directory.path().join(relative_path)
    }

    /// Makes later commands run a hard link to the binary at `relative_path`.
    pub fn move_program(&mut self, relative_path: &str) {
        self.program = self.create_parent(relative_path);
        fs::hard_link(std::env::current_exe().unwrap(), &self.program).unwrap();
    }

    /// Creates the parent directory of `relative_path`, and returns the absolute path.
    pub fn create_parent(&self, relative_path: &str) -> PathBuf {
        let path = self.resolve_path(relative_path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, relative_path: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.create_parent(relative_path), contents).unwrap();
    }

    pub fn read(&self, relative_path: &str) -> String {
        fs::read_to_string(self.resolve_path(relative_path)).unwrap()
    }

    /// Reads a host's JSON or TOML configuration file as JSON.
    pub fn read_config(&self, relative_path: &str) -> Value {
        let contents = self.read(relative_path);
        if relative_path.ends_with(".toml") {
            convert_toml(contents.parse::<toml_edit::DocumentMut>().unwrap().as_item())
        } else {
            serde_json::from_str(&contents).unwrap()
        }
    }

    /// The command has a cleared environment, so no variable can select a real host's file.
    pub fn create_command_for(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", self.directory.path())
            .env("USERPROFILE", self.directory.path())
            .env("APPDATA", self.resolve_path("AppData"))
            .env("LOCALAPPDATA", self.resolve_path("Local"))
            .env(ROLE_VARIABLE, self.role)
            .current_dir(self.create_parent("project/file").parent().unwrap());
        if let Some(system_root) = std::env::var_os("SystemRoot") {
            command.env("SystemRoot", system_root);
        }
        command
    }

    pub fn create_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.create_command_for(&self.program);
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> CommandOutput {
        CommandOutput::from(&mut self.create_command(arguments))
    }
}

fn convert_toml(item: &toml_edit::Item) -> Value {
    if let Some(table) = item.as_table_like() {
        table.iter().map(|(key, item)| (key, convert_toml(item))).collect()
    } else if let Some(array) = item.as_array() {
        array.iter().map(|value| convert_toml(&value.into())).collect()
    } else {
        item.as_str().map_or_else(|| item.to_string().trim().into(), Value::from)
    }
}

impl From<&mut Command> for CommandOutput {
    fn from(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl CommandOutput {
    /// Asserts exit status 0, and returns stdout.
    #[track_caller]
    pub fn expect_success(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    /// Asserts exit status 0, and parses stdout.
    #[track_caller]
    pub fn parse_json(self) -> Value {
        serde_json::from_str(&self.expect_success()).unwrap()
    }

    /// Asserts the exit status, and that stderr contains each of `substrings`.
    #[track_caller]
    pub fn assert_exit(self, expected_code: i32, substrings: &[&str]) -> Self {
        assert_eq!(self.code, Some(expected_code), "{}{}", self.stdout, self.stderr);
        assert_contains(&self.stderr, substrings);
        self
    }
}

/// Runs the binary with `arguments` in a new home directory.
pub fn run_command(arguments: &[&str]) -> CommandOutput {
    Home::new().run(arguments)
}
