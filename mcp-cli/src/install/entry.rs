//! A server's entry, and the operations that each configuration format implements.

use std::path::Path;

/// How a host starts this server.
#[derive(Clone)]
pub(super) struct Entry {
    pub command: String,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
}

/// The error says why a file cannot be edited. It never quotes the file, which may hold secrets.
pub(super) type EditResult<T = ()> = Result<T, String>;

/// The servers in a host's file.
pub(super) trait ServerConfig {
    /// The command of the server with this name, which is empty if the server has none.
    fn find_command(&self, name: &str) -> EditResult<Option<String>>;

    /// The arguments of the server with this name. None if they are missing or unreadable.
    fn find_arguments(&self, name: &str) -> Vec<String>;

    /// Adds the entry, or sets its values in the existing one and preserves its other settings.
    fn merge_entry(&mut self, name: &str, entry: &Entry) -> EditResult;

    fn remove_entry(&mut self, name: &str) -> EditResult;

    /// Serializes the whole file.
    fn to_text(&self) -> String;
}

impl Entry {
    /// Whether `command` is this program or another version of it: the same file, or one with the
    /// same name in any directory.
    pub fn is_started_by(&self, command: &str) -> bool {
        let resolved = Path::new(command).canonicalize().ok();
        resolved.is_some_and(|path| Path::new(&self.command).canonicalize().ok() == Some(path))
            || get_program_name(command) == get_program_name(&self.command)
    }

    /// Whether the program is in Cargo's target directory, which Cargo marks as a cache.
    pub fn is_in_build_directory(&self) -> bool {
        Path::new(&self.command)
            .ancestors()
            .any(|directory| directory.join("CACHEDIR.TAG").is_file())
    }

    pub fn with_redacted_values(&self) -> Self {
        let redacted = self.variables.iter().map(|(name, _)| (name.clone(), "(hidden)".into()));
        Self { variables: redacted.collect(), ..self.clone() }
    }
}

/// The file's name without `.exe` and without a version: `demo` for `/opt/demo-v1.2.0-linux`.
fn get_program_name(command: &str) -> &str {
    let file_name = command.rsplit(std::path::is_separator).next().unwrap_or(command);
    let name = file_name.strip_suffix(".exe").unwrap_or(file_name);
    let version_start = name.match_indices(['-', '_']).map(|(index, _)| index).find(|&index| {
        let version = name[index + 1..].trim_start_matches('v');
        version.split_once('.').is_some_and(|(major, _)| major.parse::<u32>().is_ok())
    });
    &name[..version_start.unwrap_or(name.len())]
}
