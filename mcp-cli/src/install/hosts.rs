//! The path and format of each host's configuration file.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::error::{CommandError, CommandResult};

pub(super) struct Host {
    pub name: &'static str,
    pub syntax: Syntax,
    /// The member of the file's root that holds the servers.
    pub servers_key: &'static str,
    /// Whether an entry has `"type": "stdio"`.
    pub has_type_field: bool,
    /// The prefix of a variable that the host expands inside strings. No host can escape it.
    pub variable_prefix: Option<&'static str>,
    /// Whether the host on Windows also replaces `%NAME%` in the values of `env`.
    pub expands_percent_on_windows: bool,
    /// The instruction that is printed after installing.
    pub next_step: &'static str,
    build_user_path: fn(&ConfigDirectories) -> PathBuf,
    project_path: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    Json,
    JsonWithComments,
    Toml,
}

pub(super) const HOSTS: [Host; 6] = [
    Host {
        name: "claude-desktop",
        syntax: Syntax::Json,
        servers_key: "mcpServers",
        has_type_field: false,
        variable_prefix: None,
        expands_percent_on_windows: false,
        next_step: "Quit Claude Desktop fully, and open it again.",
        build_user_path: |directories| {
            let config =
                find_packaged_claude_directory().unwrap_or_else(|| directories.config.clone());
            config.join("Claude").join("claude_desktop_config.json")
        },
        project_path: None,
    },
    Host {
        name: "claude-code",
        syntax: Syntax::Json,
        servers_key: "mcpServers",
        has_type_field: true,
        variable_prefix: Some("${"),
        expands_percent_on_windows: false,
        next_step: "Start Claude Code again, and look under /mcp.",
        build_user_path: |directories| {
            directories.resolve_home_override("CLAUDE_CONFIG_DIR").join(".claude.json")
        },
        project_path: Some(".mcp.json"),
    },
    Host {
        name: "cursor",
        syntax: Syntax::JsonWithComments,
        servers_key: "mcpServers",
        has_type_field: true,
        variable_prefix: Some("${"),
        expands_percent_on_windows: false,
        next_step: "Look for it in Cursor's MCP settings.",
        build_user_path: |directories| directories.home.join(".cursor").join("mcp.json"),
        project_path: Some(".cursor/mcp.json"),
    },
    Host {
        name: "vscode",
        syntax: Syntax::JsonWithComments,
        servers_key: "servers",
        has_type_field: true,
        variable_prefix: Some("${"),
        expands_percent_on_windows: false,
        next_step: "Start it in VS Code with \"MCP: List Servers\".",
        build_user_path: |directories| {
            directories.config.join("Code").join("User").join("mcp.json")
        },
        project_path: Some(".vscode/mcp.json"),
    },
    Host {
        name: "codex",
        syntax: Syntax::Toml,
        servers_key: "mcp_servers",
        has_type_field: false,
        variable_prefix: None,
        expands_percent_on_windows: false,
        next_step: "Start Codex again, and look under /mcp.",
        build_user_path: |directories| {
            get_directory_variable("CODEX_HOME")
                .unwrap_or_else(|| directories.home.join(".codex"))
                .join("config.toml")
        },
        project_path: Some(".codex/config.toml"),
    },
    Host {
        name: "gemini",
        syntax: Syntax::JsonWithComments,
        servers_key: "mcpServers",
        has_type_field: false,
        variable_prefix: Some("$"),
        expands_percent_on_windows: true,
        next_step: "Start Gemini CLI again, and look under /mcp.",
        build_user_path: |directories| {
            directories
                .resolve_home_override("GEMINI_CLI_HOME")
                .join(".gemini")
                .join("settings.json")
        },
        project_path: Some(".gemini/settings.json"),
    },
];

impl Host {
    pub fn get_user_config_path(&self) -> CommandResult<PathBuf> {
        let strategy = etcetera::base_strategy::choose_native_strategy()
            .map_err(|_| CommandError::Failed("cannot find the home directory. Set HOME".into()))?;
        // On macOS, apps keep their settings in Application Support, and not in Preferences.
        let config =
            if cfg!(target_os = "macos") { strategy.data_dir() } else { strategy.config_dir() };
        Ok((self.build_user_path)(&ConfigDirectories { home: strategy.home_dir().into(), config }))
    }

    pub fn get_project_config_path(&self) -> CommandResult<PathBuf> {
        let file = self.project_path.ok_or_else(|| {
            CommandError::Usage(format!("{} has no project file. Leave out --project", self.name))
        })?;
        Ok(std::path::absolute(file)?)
    }
}

struct ConfigDirectories {
    home: PathBuf,
    config: PathBuf,
}

impl ConfigDirectories {
    fn resolve_home_override(&self, variable: &str) -> PathBuf {
        get_directory_variable(variable).unwrap_or_else(|| self.home.clone())
    }
}

fn get_directory_variable(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// Windows redirects the packaged app's roaming directory to a private copy.
fn find_packaged_claude_directory() -> Option<PathBuf> {
    let packages =
        get_directory_variable("LOCALAPPDATA").filter(|_| cfg!(windows))?.join("Packages");
    let is_in_use = |roaming_directory: &Path| roaming_directory.join("Claude").is_dir();
    (packages.read_dir().ok()?.flatten())
        .filter(|package| package.file_name().to_string_lossy().starts_with("Claude_"))
        .map(|package| package.path().join("LocalCache").join("Roaming"))
        .max_by_key(|roaming_directory| is_in_use(roaming_directory))
}
