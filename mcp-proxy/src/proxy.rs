//! The builder of a proxy.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use mcp_fn_client::ClientBuilder;
use mcp_fn_core::{Item, Kind, Mount, ServerBuilder};

use crate::error::InvalidCommandLine;
use crate::settings::{ChildSettings, Endpoint, RootsPolicy, Settings};
use crate::upstream::Upstream;

const MAX_CONNECTIONS_LIMIT: usize = 65_536;

/// Another MCP server, whose tools, resources and prompts are served as the mounting server's.
///
/// Each caller gets a process or a session of its own, unless the proxy is [`shared`](Self::shared).
///
/// ```no_run
/// use mcp_fn_core::ServerBuilder;
/// use mcp_fn_proxy::Proxy;
///
/// let git = Proxy::command("uvx").arg("mcp-server-git").env("GIT_AUTHOR_NAME", "Assistant");
/// let builder = ServerBuilder::<()>::new("gateway", "1.0.0").mount_as("git", git);
/// ```
#[derive(Clone)]
#[must_use = "a proxy does nothing until it is mounted"]
pub struct Proxy {
    settings: Settings,
    /// An invalid setting, which building the server reports.
    error: Option<String>,
}

impl Proxy {
    /// A server in a child process, which runs `program` with no shell.
    ///
    /// The child inherits only variables such as `PATH` and `HOME`. Set others with
    /// [`env`](Self::env).
    pub fn command(program: impl Into<OsString>) -> Self {
        let program = program.into();
        let name = Path::new(&program).file_name().unwrap_or(&program).to_string_lossy().into();
        let child = ChildSettings { program, ..ChildSettings::default() };
        Self { settings: Settings::new(name, Endpoint::Child(child)), error: None }
    }

    /// [`command`](Self::command), from a program and arguments that are split as a POSIX shell
    /// would. Nothing is expanded.
    pub fn command_line(command_line: &str) -> Result<Self, InvalidCommandLine> {
        let words = shlex::split(command_line).ok_or(InvalidCommandLine)?;
        let (program, arguments) = words.split_first().ok_or(InvalidCommandLine)?;
        Ok(Self::command(program).args(arguments))
    }

    /// A server at a Streamable HTTP endpoint.
    pub fn url(url: impl Into<String>) -> Self {
        let url = url.into();
        // The rest of a URL may hold a secret.
        let host = url::Url::parse(&url).ok().and_then(|url| url.host_str().map(String::from));
        let error = host.is_none().then(|| "its URL must be like https://example.com/mcp".into());
        let name = host.unwrap_or_else(|| "upstream".into());
        Self { settings: Settings::new(name, Endpoint::Url(url)), error }
    }

    /// Sets the name of the upstream in errors and logs. The default is its program or host.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.settings.name = name.into();
        self
    }

    /// Adds an argument of the child process.
    pub fn arg(self, argument: impl Into<OsString>) -> Self {
        self.args([argument])
    }

    /// Adds arguments of the child process.
    pub fn args(self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.edit_child("args", |child| {
            child.arguments.extend(arguments.into_iter().map(Into::into))
        })
    }

    /// Sets an environment variable of the child process.
    pub fn env(self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.edit_child("env", |child| child.variables.push((name.into(), value.into())))
    }

    /// Sets the working directory of the child process, which a relative program path also refers to.
    pub fn current_dir(self, directory: impl Into<PathBuf>) -> Self {
        self.edit_child("current_dir", |child| child.directory = Some(directory.into()))
    }

    /// Restarts the upstream when the file at `path` changes, and announces the new lists.
    pub fn watch(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.watched_paths.push(path.into());
        self
    }

    /// Sends a header with every request to the URL. No header of a caller is ever sent.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        if !self.settings.is_url() {
            self.error = Some("`header` applies only to a URL".into());
        }
        self.client(|client| client.header(name, value))
    }

    /// Changes the settings of the client that connects to the upstream, such as its `timeout`
    /// (10 minutes here), `revision` or `oauth`. Its handlers for input requests are not used.
    pub fn client(mut self, edit: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Self {
        self.settings.client = edit(self.settings.client);
        self
    }

    /// Requires `scope` of remote callers, for every item of the upstream.
    pub fn scope(self, scope: impl Into<String>) -> Self {
        let scope = scope.into();
        self.edit_items(move |_, _, item| item.scope(&scope))
    }

    /// Sets options of the upstream's items, such as a scope, a tag or a timeout. `edit` gets each
    /// item with its kind and its unprefixed name or URI, whenever a list is fetched.
    ///
    /// It must not change the name or URI.
    pub fn edit_items(
        mut self,
        edit: impl Fn(Kind, &str, Item) -> Item + Send + Sync + 'static,
    ) -> Self {
        self.settings.item_editors.push(Arc::new(edit));
        self
    }

    /// Serves all callers through one process or session, so that they share its state.
    ///
    /// Messages that the protocol does not tie to a request then reach no caller. On stdio those are
    /// all log messages and, before revision 2026-07-28, all input requests.
    pub fn shared(mut self) -> Self {
        self.settings.is_shared = true;
        self
    }

    /// Lets the server start while the upstream is unavailable. The upstream is retried with
    /// backoff, and its items are added when it responds.
    pub fn optional(mut self) -> Self {
        self.settings.is_optional = true;
        self
    }

    /// Forwards the roots of every caller, or of none.
    ///
    /// By default a child process gets none from a caller with a token, since some servers grant
    /// access to the directories that roots name.
    pub fn forward_roots(mut self, is_forwarded: bool) -> Self {
        self.settings.roots_policy =
            if is_forwarded { RootsPolicy::Everyone } else { RootsPolicy::Nobody };
        self
    }

    /// Sets the maximum number of processes or sessions. The default is 64.
    ///
    /// At the limit an idle one is closed. If none becomes idle in 10 seconds, the request fails.
    pub fn max_connections(mut self, connection_count: usize) -> Self {
        if !(1..=MAX_CONNECTIONS_LIMIT).contains(&connection_count) {
            self.error =
                Some(format!("`max_connections` must be from 1 to {MAX_CONNECTIONS_LIMIT}"));
        }
        self.settings.max_connections = connection_count;
        self
    }

    /// Closes a process or session after `timeout` with no request and no resource subscription.
    ///
    /// The default is 10 minutes, and spares a client that is still connected for notifications.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        if timeout.is_zero() {
            self.error = Some("`idle_timeout` must be greater than zero".into());
        }
        self.settings.idle_timeout = Some(timeout);
        self
    }

    /// The URL of the upstream, or `None` for a child process.
    pub fn get_url(&self) -> Option<&str> {
        match &self.settings.endpoint {
            Endpoint::Url(url) => Some(url),
            Endpoint::Child(_) => None,
        }
    }

    fn edit_child(mut self, setting: &str, edit: impl FnOnce(&mut ChildSettings)) -> Self {
        match &mut self.settings.endpoint {
            Endpoint::Child(child) => edit(child),
            Endpoint::Url(_) => self.error = Some(format!("`{setting}` applies only to a command")),
        }
        self
    }
}

/// For a proxy with middleware or filters of its own.
impl From<Proxy> for ServerBuilder {
    fn from(Proxy { settings, error }: Proxy) -> Self {
        let builder = Self::new(&settings.name, env!("CARGO_PKG_VERSION"));
        if let Some(error) = error {
            return builder.error(format!("cannot proxy `{}`: {error}", settings.name));
        }
        let loaded = Arc::new(OnceLock::<Weak<Upstream>>::new());
        let to_unload = Arc::clone(&loaded);
        let description = format!("connecting to the upstream server `{}`", settings.name);
        let builder = builder.on_load_as(description, async move |mount| {
            let upstream = Upstream::new(settings, &mount);
            loaded.get_or_init(|| Arc::downgrade(&upstream));
            upstream.start().await
        });
        builder.on_unload(async move |_| {
            if let Some(upstream) = to_unload.get().and_then(Weak::upgrade) {
                upstream.pool.close().await;
            }
        })
    }
}

impl From<Proxy> for Mount {
    fn from(proxy: Proxy) -> Self {
        ServerBuilder::from(proxy).into()
    }
}

impl fmt::Debug for Proxy {
    /// Omits the arguments, variables, URL and headers, which may hold secrets.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Proxy").field("name", &self.settings.name).finish_non_exhaustive()
    }
}
