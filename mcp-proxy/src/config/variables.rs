//! Replaces `${…}` in a value, as Claude Code, Cursor and VS Code do.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{MAIN_SEPARATOR_STR, Path};

/// The directories in which a host keeps a project's file.
const HOST_DIRECTORIES: [&str; 3] = [".vscode", ".cursor", ".gemini"];

pub(super) struct Expander<'a> {
    /// The directory of the project that the file belongs to.
    pub workspace: &'a Path,
    /// The environment variables that have been looked up.
    variable_names: RefCell<BTreeSet<String>>,
}

impl<'a> Expander<'a> {
    pub(super) fn new(config_path: &'a Path) -> Self {
        let directory = config_path.parent().unwrap_or(config_path);
        let is_host_directory = HOST_DIRECTORIES.iter().any(|name| directory.ends_with(name));
        let workspace = directory.parent().filter(|_| is_host_directory).unwrap_or(directory);
        Self { workspace, variable_names: RefCell::default() }
    }

    pub(super) fn into_variable_names(self) -> BTreeSet<String> {
        self.variable_names.into_inner()
    }

    /// The replacement text is not searched again. A `${` with no `}` stays as it is.
    pub(super) fn expand_variables(&self, text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((literal, tail)) = rest.split_once("${")
            && let Some((expression, tail)) = tail.split_once('}')
        {
            expanded += literal;
            expanded += &self.evaluate_expression(expression)?;
            rest = tail;
        }
        Ok(expanded + rest)
    }

    fn evaluate_expression(&self, expression: &str) -> Result<String, String> {
        match expression {
            "workspaceFolder" => Ok(self.workspace.display().to_string()),
            "workspaceFolderBasename" => {
                Ok(self.workspace.file_name().unwrap_or_default().display().to_string())
            }
            "pathSeparator" | "/" => Ok(MAIN_SEPARATOR_STR.into()),
            "userHome" => {
                let home = std::env::home_dir().ok_or("the home directory is unknown")?;
                Ok(home.display().to_string())
            }
            _ if expression.starts_with("input:") => {
                Err(format!("only VS Code can prompt for `${{{expression}}}`. Use `${{env:NAME}}`"))
            }
            _ => self.read_variable(expression.strip_prefix("env:").unwrap_or(expression)),
        }
    }

    /// `expression` is `NAME` or `NAME:-default`.
    fn read_variable(&self, expression: &str) -> Result<String, String> {
        let (name, default) = expression.split_once(":-").unzip();
        let name = name.unwrap_or(expression);
        self.variable_names.borrow_mut().insert(name.into());
        let value = std::env::var(name).ok().filter(|value| default.is_none() || !value.is_empty());
        value.or(default.map(String::from)).ok_or_else(|| {
            format!("the variable `{name}` is not set. Set it, or write `${{{name}:-default}}`")
        })
    }
}
