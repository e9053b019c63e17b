//! The server builder.

mod lifecycle;
mod mount;

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::process::ExitCode;
use std::sync::Arc;

use serde_json::Value;

pub use mount::Mount;

use crate::backend::{Backend, MemoryBackend};
use crate::identity::Identity;
use crate::limits::Limits;
use crate::protocol::{Icon, Implementation, JsonObject, RpcError};
use crate::server::handler::{Context, States};
use crate::server::lifecycle::Lifecycle;
use crate::server::registry::{BuildError, Item, Module};
use crate::server::{ItemSummary, Next, Reply, Server, ServerConfig, middleware};
use crate::transport::subscribe_to_replicas;

const MIN_SECRET_BYTES: usize = 32;

/// The implementation of [`ServerBuilder::run`]. The facade's launcher serves the command line.
pub trait Launcher: Sized {
    /// Builds and serves, with a runtime of its own.
    fn run(builder: ServerBuilder<Self>) -> ExitCode;

    /// Builds and serves, in the caller's runtime.
    fn run_async(builder: ServerBuilder<Self>) -> impl Future<Output = ExitCode> + Send;
}

/// Configures and builds a [`Server`]. `server!()` creates one.
#[must_use = "call `run` or `build` to get a server"]
pub struct ServerBuilder<L = ()> {
    state: BuilderState,
    launcher: PhantomData<fn() -> L>,
}

struct BuilderState {
    config: ServerConfig,
    backend: Option<Arc<dyn Backend>>,
    /// The module that created the builder. It may be empty if there are other items.
    root_module: Option<Module>,
    mounts: Vec<(Option<String>, Mount)>,
    items: Vec<Item>,
    /// An invalid setting, which `build` reports.
    error: Option<BuildError>,
    location: &'static Location<'static>,
}

impl<L> fmt::Debug for ServerBuilder<L> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("ServerBuilder").field("name", &self.info().name).finish_non_exhaustive()
    }
}

impl<L> ServerBuilder<L> {
    /// Creates a builder with no items.
    #[track_caller]
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self::from_state(BuilderState {
            config: ServerConfig {
                info: Implementation::new(name, version),
                instructions: None,
                limits: Limits::default(),
                states: States::default(),
                mounted_states: Vec::new(),
                lifecycle: Lifecycle::default(),
                error_mappers: Vec::new(),
                middleware: Vec::new(),
                filters: Vec::new(),
                implied_scopes: Vec::new(),
                capabilities: JsonObject::new(),
                tool_list: None,
                warnings: Vec::new(),
                signing_key: None,
            },
            backend: None,
            root_module: None,
            mounts: Vec::new(),
            items: Vec::new(),
            error: None,
            location: Location::caller(),
        })
    }

    fn from_state(state: BuilderState) -> Self {
        Self { state, launcher: PhantomData }
    }

    #[doc(hidden)]
    pub fn home(mut self, module: Module) -> Self {
        self.state.root_module = Some(module);
        self
    }

    /// The server's name and version, as currently configured.
    pub fn info(&self) -> &Implementation {
        &self.state.config.info
    }

    /// Replaces the name that came from Cargo.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.state.config.info.name = name.into();
        self
    }

    /// Replaces the version that came from Cargo.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.state.config.info.version = version.into();
        self
    }

    /// Sets the display name.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.state.config.info.title = Some(title.into());
        self
    }

    /// Sets the description.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.state.config.info.description = Some(description.into());
        self
    }

    /// Sets the server's home page.
    pub fn website(mut self, url: impl Into<String>) -> Self {
        self.state.config.info.website_url = Some(url.into());
        self
    }

    /// Adds an icon.
    pub fn icon(mut self, icon: impl Into<Icon>) -> Self {
        self.state.config.info.icons.push(icon.into());
        self
    }

    /// Adds a non-standard field to the server's info.
    pub fn info_field(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.state.config.info.extra.insert(key.into(), value.into());
        self
    }

    /// Sets the usage instructions for the model. Hosts may add them to the system prompt.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.state.config.instructions = Some(instructions.into());
        self
    }

    /// Changes the limits, as in `.limits(|limits| limits.running_calls = 64)`.
    pub fn limits(mut self, edit: impl FnOnce(&mut Limits)) -> Self {
        edit(&mut self.state.config.limits);
        self
    }

    /// Adds an item that was made at run time.
    pub fn item(mut self, item: Item) -> Self {
        self.state.items.push(item);
        self
    }

    /// Adds the items of a `module!`, or of another server's builder.
    ///
    /// That server's state, middleware, filters and `map_error` closures continue to apply to its
    /// own items, and its hooks run with this server's.
    pub fn mount(mut self, source: impl Into<Mount>) -> Self {
        self.state.mounts.push((None, source.into()));
        self
    }

    /// [`mount`](Self::mount), with `prefix` and `_` before each name. URIs are unchanged.
    pub fn mount_as(mut self, prefix: impl Into<String>, source: impl Into<Mount>) -> Self {
        self.state.mounts.push((Some(prefix.into()), source.into()));
        self
    }

    /// Adds middleware for every request. The first that is added is the outermost.
    pub fn middleware<F: Future<Output = Result<Reply, RpcError>> + Send + 'static>(
        mut self,
        middleware: impl Fn(Context, Next) -> F + Send + Sync + 'static,
    ) -> Self {
        self.state.config.middleware.push(middleware::box_middleware(middleware));
        self
    }

    /// Makes an item visible only to the callers for whom `filter` returns true. A hidden item
    /// cannot be used.
    pub fn filter(
        mut self,
        filter: impl Fn(Option<&Identity>, &ItemSummary) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.state.config.filters.push(Arc::new(filter));
        self
    }

    /// Lets `select` name the tools that `tools/list` returns, or keep the ordinary list with `None`.
    /// It gets the server with the caller's authority. The other tools can still be called.
    pub fn tool_list(
        mut self,
        select: impl Fn(&Server) -> Option<Vec<String>> + Send + Sync + 'static,
    ) -> Self {
        self.state.config.tool_list = Some(Arc::new(select));
        self
    }

    /// Records a problem that does not stop the server, such as an item that a mount had to skip.
    /// `check` prints it.
    pub fn warning(mut self, message: impl Into<String>) -> Self {
        self.state.config.warnings.push(message.into());
        self
    }

    /// Makes [`build`](Self::build) fail with `message`, also on a server that mounts this one. A
    /// mount reports an invalid setting with it.
    pub fn error(mut self, message: impl Into<String>) -> Self {
        self.state.error = Some(BuildError::Setting(message.into()));
        self
    }

    /// Grants the `implied` scopes to every caller that has `scope`.
    pub fn scope_implies<'a>(
        mut self,
        scope: &str,
        implied: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        self.state
            .config
            .implied_scopes
            .extend(implied.into_iter().map(|implied| (scope.into(), implied.into())));
        self
    }

    /// Declares a custom capability, with an object of settings.
    ///
    /// On the stateless revision (2026-07-28), a name such as `com.example/audit` is declared as an
    /// extension. Any other is declared as experimental.
    pub fn capability(mut self, name: impl Into<String>, settings: Value) -> Self {
        let name = name.into();
        if !settings.is_object() {
            let message = format!("the settings of the capability `{name}` must be an object");
            self.state.error = Some(BuildError::Setting(message));
        }
        self.state.config.capabilities.insert(name, settings);
        self
    }

    /// Signs request states with a `secret` of at least 32 bytes, instead of a random key.
    ///
    /// With a shared [`backend`](Self::backend), this keeps the key out of the store. With the
    /// in-memory backend a restart still invalidates every state, since the record of used states
    /// is lost.
    #[doc(alias = "signing_key", alias = "requestState")]
    pub fn sealing_key(mut self, secret: impl AsRef<[u8]>) -> Self {
        if secret.as_ref().len() < MIN_SECRET_BYTES {
            self.state.error =
                Some(BuildError::Setting("the sealing key must have 32 bytes or more".into()));
        }
        self.state.config.signing_key = Some(hmac_sha256::Hash::hash(secret.as_ref()));
        self
    }

    /// Shares tasks, request states and changes with other replicas.
    pub fn backend(mut self, backend: Arc<dyn Backend>) -> Self {
        self.state.backend = Some(backend);
        self
    }

    /// Validates the settings and items, and returns the server. No initializer or hook runs until
    /// it is [started](Server::start).
    pub fn build(self) -> Result<Server, BuildError> {
        self.state.build()
    }
}

impl BuilderState {
    fn build(mut self) -> Result<Server, BuildError> {
        let mut items = self.collect_items()?.items;
        self.config.limits.validate().map_err(|message| BuildError::Setting(message.into()))?;
        let backend = self.backend.unwrap_or_else(|| Arc::new(MemoryBackend::new()));
        let server = Server::new(self.config, backend);
        // Views are registered before the tools that refer to them.
        let tools_with_views: Vec<_> =
            items.extract_if(.., |item| item.view_uri().is_some()).collect();
        for item in items.into_iter().chain(tools_with_views) {
            server.insert(item)?;
        }
        subscribe_to_replicas(&server);
        Ok(server)
    }
}

impl<L: Launcher> ServerBuilder<L> {
    /// Builds the server and serves it until the client disconnects. Return the result from `main`.
    pub fn run(self) -> ExitCode {
        L::run(self)
    }

    /// [`run`](Self::run), for a `main` that already has a tokio runtime.
    pub async fn run_async(self) -> ExitCode {
        L::run_async(self).await
    }
}
