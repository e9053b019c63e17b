//! Reads the file in which a host lists its MCP servers.

mod entry;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use jsonc_parser::ParseOptions;
use serde_json::Value;

use self::entry::EntryReader;
use self::variables::Expander;
use crate::proxy::Proxy;

/// `~/.claude.json` also holds history, and can reach tens of megabytes.
const MAX_FILE_BYTES: u64 = 64 * 1024 * 1024;
/// Where hosts keep their servers, as JSON pointers.
const SERVER_TABLES: [&str; 3] = ["/mcpServers", "/servers", "/mcp/servers"];

/// The servers in a host's configuration file.
///
/// ```no_run
/// use mcp_fn_core::ServerBuilder;
/// use mcp_fn_proxy::{Config, Source};
///
/// let mut builder = ServerBuilder::<()>::new("gateway", "1.0.0");
/// for entry in Config::from_path(".mcp.json")?.entries {
///     if let Source::Proxy(proxy) = entry.source {
///         builder = builder.mount_as(entry.prefix, *proxy);
///     }
/// }
/// # Ok::<(), mcp_fn_proxy::ConfigError>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Config {
    /// The enabled servers, ordered by prefix.
    pub entries: Vec<ConfigEntry>,
    /// One message for each server that cannot be proxied and was skipped.
    pub warnings: Vec<String>,
    /// The environment variables that the enabled servers refer to.
    pub variable_names: BTreeSet<String>,
}

/// One server of a [`Config`].
#[derive(Debug)]
#[non_exhaustive]
pub struct ConfigEntry {
    /// Its name, with `_` for each character that a tool's name cannot have.
    pub prefix: String,
    /// How to reach it.
    pub source: Source,
}

/// What a [`ConfigEntry`] names.
#[derive(Debug)]
pub enum Source {
    /// An MCP server. It is [optional](Proxy::optional), so its failure affects no other.
    Proxy(Box<Proxy>),
    /// An HTTP API.
    OpenApi(OpenApiEntry),
}

/// An entry with `openapi`.
#[non_exhaustive]
pub struct OpenApiEntry {
    /// The URL of the document, or its path, resolved against the directory of the file.
    pub document: String,
    /// The value of `baseUrl`.
    pub base_url: Option<String>,
    /// The names and values of `headers`.
    pub headers: Vec<(String, String)>,
}

impl fmt::Debug for OpenApiEntry {
    /// Omits every field, since each may hold a secret.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("OpenApiEntry").finish_non_exhaustive()
    }
}

/// Why a configuration file cannot be used. It never quotes a value, which may be a secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// The file cannot be read.
    #[error("cannot read {}: {cause}", .path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// The operating system's error.
        cause: io::Error,
    },
    /// The file is not a valid configuration.
    #[error("{}: {reason}", .path.display())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// What is wrong, with its line or its server.
        reason: String,
    },
}

impl Config {
    /// Reads a JSON file with `mcpServers` or `servers`. It may have comments and trailing commas.
    ///
    /// `${VAR}`, `${env:VAR}` and `${VAR:-default}` are replaced from this process's environment.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let path = path.as_ref();
        let create_read_error = |cause| ConfigError::Unreadable { path: path.into(), cause };
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(create_read_error)?;
        let absolute_path = std::path::absolute(path).map_err(create_read_error)?;
        (parse_json(&bytes).and_then(|root| Self::from_json(&root, &absolute_path)))
            .map_err(|reason| ConfigError::Invalid { path: path.into(), reason })
    }

    fn from_json(root: &Value, path: &Path) -> Result<Self, String> {
        let tables: Vec<_> = SERVER_TABLES.iter().filter_map(|table| root.pointer(table)).collect();
        let mut sources = BTreeMap::new();
        let mut warnings = Vec::new();
        let expander = Expander::new(path);
        for table in tables {
            for (name, fields) in
                table.as_object().ok_or("the servers must be an object, by name")?
            {
                let reader = EntryReader { name, fields, config_path: path, expander: &expander };
                if reader.is_disabled() {
                    continue;
                }
                let describe = |reason| format!("the server `{name}`: {reason}");
                if let Some(reason) = reader.find_skip_reason() {
                    warnings.push(format!("skipped {}", describe(reason.into())));
                    continue;
                }
                let prefix = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
                if sources.insert(prefix.clone(), reader.read_source().map_err(describe)?).is_some()
                {
                    return Err(describe(format!(
                        "another also has the prefix `{prefix}`. Rename one"
                    )));
                }
            }
        }
        if sources.is_empty() {
            let reason = "there is no enabled server under `mcpServers` or `servers`".into();
            return Err([vec![reason], warnings].concat().join("; "));
        }
        let entries = sources.into_iter().map(|(prefix, source)| ConfigEntry { prefix, source });
        Ok(Self {
            entries: entries.collect(),
            warnings,
            variable_names: expander.into_variable_names(),
        })
    }
}

fn parse_json(bytes: &[u8]) -> Result<Value, String> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(format!("the file is over {MAX_FILE_BYTES} bytes"));
    }
    // This follows a byte order mark, as Windows PowerShell writes one for UTF-16.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err("the file is not UTF-8. Save it as UTF-8".into());
    }
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    jsonc_parser::parse_to_serde_value(&text, &options).map_err(|error| {
        format!(
            "line {}, column {}: {}",
            error.line_display(),
            error.column_display(),
            error.kind()
        )
    })
}
