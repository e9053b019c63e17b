//! Reads one server's entry, in the dialect of any host.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::variables::Expander;
use super::{OpenApiEntry, Source};
use crate::proxy::Proxy;

/// The keys for a URL: the usual one, then Gemini's and Windsurf's.
const URL_KEYS: [&str; 3] = ["httpUrl", "url", "serverUrl"];

pub(super) struct EntryReader<'a> {
    pub name: &'a str,
    pub fields: &'a Value,
    pub config_path: &'a Path,
    pub expander: &'a Expander<'a>,
}

impl EntryReader<'_> {
    pub(super) fn is_disabled(&self) -> bool {
        self.fields["disabled"] == true || self.fields["enabled"] == false
    }

    /// Why a valid entry cannot be proxied, if it cannot.
    pub(super) fn find_skip_reason(&self) -> Option<&'static str> {
        if matches!(self.fields["type"].as_str(), Some("sse" | "ws")) {
            return Some("only stdio and Streamable HTTP are supported");
        }
        let own_path = self.config_path.canonicalize().ok()?;
        let names_this_file = |argument: &String| {
            let path = self.resolve_path(argument.strip_prefix("--config=").unwrap_or(argument));
            path.canonicalize().is_ok_and(|path| path == own_path)
        };
        let arguments = self.read_list("args").ok()?;
        let is_recursive = arguments.iter().any(|argument| argument.starts_with("--config"))
            && arguments.iter().any(names_this_file);
        is_recursive.then_some("it proxies this same file, and would start itself without end")
    }

    pub(super) fn read_source(&self) -> Result<Source, String> {
        let url_key = URL_KEYS.into_iter().find(|&key| !self.fields[key].is_null());
        let url = url_key.map(|key| self.read_string(key)).transpose()?.flatten();
        let proxy = match (self.read_string("command")?, url, self.read_string("openapi")?) {
            (Some(command), None, None) => self.read_child(&command)?,
            (None, Some(url), None) => (self.read_table("headers")?.into_iter())
                .fold(Proxy::url(url), |proxy, (name, value)| proxy.header(name, value)),
            (None, None, Some(document)) => {
                return self.read_openapi(document).map(Source::OpenApi);
            }
            _ => return Err("it needs exactly one of `command`, `url` and `openapi`".into()),
        };
        Ok(Source::Proxy(Box::new(proxy.name(self.name).optional())))
    }

    fn read_child(&self, command: &str) -> Result<Proxy, String> {
        let arguments = self.read_list("args")?;
        let directory = self.resolve_path(&self.read_string("cwd")?.unwrap_or_default());
        // Some hosts accept a whole command line as `command`.
        let is_command_line =
            arguments.is_empty() && command.contains(' ') && !directory.join(command).exists();
        let mut proxy = if is_command_line {
            Proxy::command_line(command).map_err(|error| error.to_string())?
        } else {
            Proxy::command(command).args(arguments)
        };
        for (name, value) in self.read_env_file()?.into_iter().chain(self.read_table("env")?) {
            proxy = proxy.env(name, value);
        }
        Ok(proxy.current_dir(directory))
    }

    fn read_env_file(&self) -> Result<Vec<(String, String)>, String> {
        let Some(path) = self.read_string("envFile")? else { return Ok(Vec::new()) };
        let path = self.resolve_path(&path);
        let describe =
            |cause: String| format!("cannot read its `envFile` {}: {cause}", path.display());
        let bytes = std::fs::read(&path).map_err(|error| describe(error.to_string()))?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        // The parser's own message would quote the line.
        let variables = dotenvy::from_read_iter(text.as_bytes()).collect::<Result<_, _>>();
        variables.map_err(|_| describe("a line is not NAME=VALUE".into()))
    }

    fn read_openapi(&self, document: String) -> Result<OpenApiEntry, String> {
        let is_url = document.contains("://");
        Ok(OpenApiEntry {
            document: if is_url {
                document
            } else {
                self.resolve_path(&document).display().to_string()
            },
            base_url: self.read_string("baseUrl")?.or(self.read_string("base_url")?),
            headers: self.read_table("headers")?,
        })
    }

    fn resolve_path(&self, path: &str) -> PathBuf {
        self.expander.workspace.join(path)
    }

    fn read_string(&self, key: &str) -> Result<Option<String>, String> {
        match &self.fields[key] {
            Value::Null => Ok(None),
            value @ Value::String(_) => self.expand_value(key, value).map(Some),
            _ => Err(format!("`{key}` must be a string")),
        }
    }

    fn read_list(&self, key: &str) -> Result<Vec<String>, String> {
        match &self.fields[key] {
            Value::Null => Ok(Vec::new()),
            Value::Array(values) => {
                values.iter().map(|value| self.expand_value(key, value)).collect()
            }
            _ => Err(format!("`{key}` must be an array")),
        }
    }

    /// Omits the members that are null.
    fn read_table(&self, key: &str) -> Result<Vec<(String, String)>, String> {
        match &self.fields[key] {
            Value::Null => Ok(Vec::new()),
            Value::Object(members) => (members.iter().filter(|(_, value)| !value.is_null()))
                .map(|(name, value)| Ok((name.clone(), self.expand_value(key, value)?)))
                .collect(),
            _ => Err(format!("`{key}` must be an object")),
        }
    }

    /// A number or a boolean stands for its text.
    fn expand_value(&self, key: &str, value: &Value) -> Result<String, String> {
        match value {
            Value::String(text) => self
                .expander
                .expand_variables(text)
                .map_err(|reason| format!("in `{key}`, {reason}")),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(format!("each value in `{key}` must be a string")),
        }
    }
}
