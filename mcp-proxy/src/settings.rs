//! The settings of one upstream, and how they open a client.

use std::ffi::OsString;
use std::path::{Path, PathBuf, absolute};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use mcp_fn_client::{Client, ClientBuilder, Error, RawHandler};
use mcp_fn_core::Context;
use mcp_fn_core::protocol::{JsonObject, LogLevel, Revision};
use mcp_fn_core::{Item, Kind};
use serde_json::{Value, json};

use crate::owner::Owner;

/// The variables that a child inherits. They locate programs and files, and hold no credentials.
const BASE_VARIABLES: &[&str] = if cfg!(windows) {
    &[
        "APPDATA",
        "COMSPEC",
        "HOMEDRIVE",
        "HOMEPATH",
        "LOCALAPPDATA",
        "PATH",
        "PATHEXT",
        "PROCESSOR_ARCHITECTURE",
        "PROGRAMFILES",
        "SYSTEMDRIVE",
        "SYSTEMROOT",
        "TEMP",
        "TMP",
        "USERNAME",
        "USERPROFILE",
    ]
} else {
    &["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"]
};

pub(crate) type ItemEditor = Arc<dyn Fn(Kind, &str, Item) -> Item + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct ChildSettings {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    pub directory: Option<PathBuf>,
}

#[derive(Clone)]
pub(crate) enum Endpoint {
    Child(ChildSettings),
    Url(String),
}

/// Whose roots the upstream receives.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RootsPolicy {
    Everyone,
    /// A caller with a token is on another machine, and must not choose the directories of this one
    /// that a child process serves.
    CallersWithoutToken,
    Nobody,
}

impl RootsPolicy {
    pub(crate) fn allows(self, ctx: &Context) -> bool {
        match self {
            Self::Everyone => true,
            Self::CallersWithoutToken => ctx.identity().is_none(),
            Self::Nobody => false,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Settings {
    /// Names the upstream in errors and logs.
    pub name: String,
    pub endpoint: Endpoint,
    pub client: ClientBuilder,
    pub is_shared: bool,
    pub is_optional: bool,
    pub roots_policy: RootsPolicy,
    pub max_connections: usize,
    /// `None` selects the default, which spares the callers that listen for notifications.
    pub idle_timeout: Option<Duration>,
    pub watched_paths: Vec<PathBuf>,
    pub item_editors: Vec<ItemEditor>,
}

impl Settings {
    pub(crate) fn new(name: String, endpoint: Endpoint) -> Self {
        let roots_policy = match endpoint {
            Endpoint::Child(_) => RootsPolicy::CallersWithoutToken,
            Endpoint::Url(_) => RootsPolicy::Everyone,
        };
        Self {
            name,
            endpoint,
            // The caller's own timeout normally ends a call first, and cancels it.
            client: Client::builder().timeout(Duration::from_secs(600)),
            is_shared: false,
            is_optional: false,
            roots_policy,
            max_connections: 64,
            idle_timeout: None,
            watched_paths: Vec::new(),
            item_editors: Vec::new(),
        }
    }

    pub(crate) fn is_url(&self) -> bool {
        matches!(self.endpoint, Endpoint::Url(_))
    }

    /// Connects for `owner`, or for whichever owner comes first. `revision` skips the negotiation.
    pub(crate) async fn open_client(
        &self,
        owner: Option<&Owner>,
        revision: Option<Revision>,
        handler: Arc<dyn RawHandler>,
    ) -> Result<Client, Error> {
        // The upstream sends every log message, and each caller's level is applied here.
        let builder = self.client.clone().on_log(LogLevel::Debug, drop);
        let mut builder = builder.raw_handler(self.select_capabilities(owner), handler);
        if let Some(revision) = revision {
            builder = builder.revision(revision);
        }
        match &self.endpoint {
            Endpoint::Url(url) => builder.http(url).await,
            Endpoint::Child(child) => {
                let name = self.name.clone();
                let log_stderr = move |text: String| {
                    text.lines().for_each(|line| tracing::info!(target: "mcp_fn_proxy::stderr", upstream = name, "{line}"));
                };
                builder.on_stderr(log_stderr).spawn(child.create_command()).await
            }
        }
    }

    /// The capabilities that a connection declares for `owner`.
    fn select_capabilities(&self, owner: Option<&Owner>) -> JsonObject {
        let declaration = match owner {
            Some(Owner::Session { capabilities, .. }) => {
                serde_json::from_str(capabilities).unwrap_or_default()
            }
            // No input request in a shared stdio session could be attributed to its caller.
            _ if self.is_shared && !self.is_url() => json!({}),
            _ => json!({
                "elicitation": { "form": {}, "url": {} },
                "sampling": { "tools": {} },
                "roots": { "listChanged": true },
            }),
        };
        let mut capabilities = match declaration {
            Value::Object(capabilities) => capabilities,
            _ => JsonObject::new(),
        };
        // These are tasks that the client would run, which are not forwarded.
        capabilities.remove("tasks");
        if self.roots_policy == RootsPolicy::Nobody {
            capabilities.remove("roots");
        }
        capabilities
    }
}

impl ChildSettings {
    fn create_command(&self) -> Command {
        let inherited =
            BASE_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        // Platforms differ on which directory a relative program is resolved against.
        let is_path = Path::new(&self.program).components().count() > 1;
        let directory = self.directory.as_ref().filter(|_| is_path);
        let program = directory.and_then(|directory| absolute(directory.join(&self.program)).ok());
        let mut command = Command::new(program.map_or_else(|| self.program.clone(), Into::into));
        command.args(&self.arguments).env_clear().envs(inherited).envs(self.variables.clone());
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        command
    }
}
