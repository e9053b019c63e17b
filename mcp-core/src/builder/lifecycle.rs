//! The builder's methods for state, lifecycle hooks and domain errors.

use std::any::type_name;
use std::error::Error;
use std::sync::Arc;

use super::ServerBuilder;
use crate::server::handler::{StateCell, ToolError};
use crate::server::lifecycle::{Hook, HookError, HookOutput, Stage};
use crate::server::{MountHandle, Server};

impl<L> ServerBuilder<L> {
    /// Shares `value` with every handler that takes a `State<T>`.
    pub fn state<T: Send + Sync + 'static>(self, value: T) -> Self {
        self.shared_state(Arc::new(value))
    }

    /// [`state`](Self::state), for a value that the application also holds, or for a trait object:
    /// after `.shared_state::<dyn Mailer>(mailer)`, a handler takes a `State<dyn Mailer>`.
    pub fn shared_state<T: ?Sized + Send + Sync + 'static>(self, value: Arc<T>) -> Self {
        self.add_state_cell(Arc::new(StateCell::from(value)))
    }

    /// [`state`](Self::state), for a value that `initializer` creates when the server starts.
    ///
    /// Only the commands that run handlers start the server, so `install`, `list`, `manifest` and
    /// `check` open no database. An error or a panic fails the start.
    ///
    /// ```
    /// # use mcp_fn_core::{Item, ServerBuilder};
    /// struct Motd(String);
    ///
    /// let server = ServerBuilder::<()>::new("motd", "1.0.0")
    ///     .item(Item::tool("ping", async |(), _| Ok("pong")))
    ///     .state_with(async || std::fs::read_to_string("motd.txt").map(Motd))
    ///     .build()?;
    /// assert!(server.state::<Motd>().is_none());
    /// # Ok::<(), mcp_fn_core::BuildError>(())
    /// ```
    #[track_caller]
    pub fn state_with<T, E, F, Marker>(
        self,
        initializer: impl FnOnce() -> F + Send + 'static,
    ) -> Self
    where
        T: Send + Sync + 'static,
        E: HookError<Marker>,
        F: Future<Output = Result<T, E>> + Send + 'static,
    {
        let cell = Arc::new(StateCell::<T>::new());
        let builder = self.add_state_cell(Arc::clone(&cell));
        let name = format!("the initializer of `State<{}>`", type_name::<T>());
        builder.add_hook(Hook::new(Stage::Initialize, name, move |_| async move {
            let value = initializer().await.map_err(E::into_message)?;
            cell.get_or_init(|| Arc::new(value));
            Ok::<_, String>(())
        }))
    }

    /// Runs `hook` when the server starts: after every initializer, and before the first request.
    /// An error or a panic fails the start.
    ///
    /// Hooks run one at a time: this builder's in order, and then those of the servers that it
    /// mounts. A hook may block, call tools, and `tokio::spawn` a job that keeps the [`Server`].
    #[track_caller]
    #[doc(alias = "lifespan", alias = "startup")]
    pub fn on_start<F, Marker>(self, hook: impl FnOnce(Server) -> F + Send + 'static) -> Self
    where
        F: Future<Output: HookOutput<Marker>> + Send + 'static,
    {
        self.add_server_hook(Stage::Start, "the `on_start` hook", hook)
    }

    /// Runs `hook` once when a server that has started shuts down, after its calls have finished
    /// or have had their `grace_period`.
    ///
    /// Hooks run in the reverse order of [`on_start`](Self::on_start), each for at most
    /// [`shutdown_timeout`](crate::Limits::shutdown_timeout). If one fails the others still run,
    /// and `run` returns a failure.
    #[track_caller]
    pub fn on_shutdown<F, Marker>(self, hook: impl FnOnce(Server) -> F + Send + 'static) -> Self
    where
        F: Future<Output: HookOutput<Marker>> + Send + 'static,
    {
        self.add_server_hook(Stage::Shutdown, "the `on_shutdown` hook", hook)
    }

    /// Runs `hook` before the lists are first used, to add items that come from another process or
    /// a network. The builder then needs no other item. An error or a panic fails the command.
    ///
    /// Every command but `install` and `uninstall` runs these hooks, concurrently and before the
    /// initializers. The hook can keep the [`MountHandle`], to change its items later.
    #[track_caller]
    pub fn on_load<F, Marker>(self, hook: impl FnOnce(MountHandle) -> F + Send + 'static) -> Self
    where
        F: Future<Output: HookOutput<Marker>> + Send + 'static,
    {
        self.add_hook(Hook::new(Stage::Load, "the `on_load` hook", hook))
    }

    /// [`on_load`](Self::on_load), for a library. Its error reads "`description` failed: …", in
    /// place of naming a line of the library's source.
    pub fn on_load_as<F, Marker>(
        self,
        description: impl Into<String>,
        hook: impl FnOnce(MountHandle) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output: HookOutput<Marker>> + Send + 'static,
    {
        self.add_hook(Hook::new(Stage::Load, description, hook).without_location())
    }

    /// Runs `hook` at the end of every command that [loads](Self::on_load) the server, even if the
    /// load or the start has failed.
    ///
    /// These hooks follow those of [`on_shutdown`](Self::on_shutdown), under the same rules.
    #[track_caller]
    pub fn on_unload<F, Marker>(self, hook: impl FnOnce(Server) -> F + Send + 'static) -> Self
    where
        F: Future<Output: HookOutput<Marker>> + Send + 'static,
    {
        self.add_server_hook(Stage::Unload, "the `on_unload` hook", hook)
    }

    /// Selects what the client gets for an error of type `E` from a handler, an extractor, a
    /// completer or a lister. With `None`, the next closure is tried, and then the error is logged
    /// and masked as usual.
    ///
    /// `E` is found anywhere in the error's source chain, and in an `anyhow` context. A mounted
    /// server's closures apply only to its own items, before those of the outer server.
    ///
    /// ```
    /// # use mcp_fn_core::{ServerBuilder, ToolError};
    /// use std::io::{Error, ErrorKind};
    ///
    /// # let builder = ServerBuilder::<()>::new("files", "1.0.0");
    /// let builder = builder.map_error(|error: &Error| {
    ///     (error.kind() == ErrorKind::NotFound).then(|| ToolError::new("There is no such file."))
    /// });
    /// ```
    pub fn map_error<E: Error + Send + Sync + 'static>(
        mut self,
        mapper: impl Fn(&E) -> Option<ToolError> + Send + Sync + 'static,
    ) -> Self {
        self.state.config.error_mappers.push(Arc::new(move |cause| mapper(cause.find()?)));
        self
    }

    fn add_state_cell<T: ?Sized + Send + Sync + 'static>(
        mut self,
        cell: Arc<StateCell<T>>,
    ) -> Self {
        if self.state.config.states.insert_cell(cell) {
            return self;
        }
        let name = type_name::<T>();
        self.error(format!("`.state(…)` got two values of type `{name}`. Wrap one in a newtype"))
    }

    #[track_caller]
    fn add_server_hook<F: Future<Output: HookOutput<Marker>> + Send + 'static, Marker>(
        self,
        stage: Stage,
        name: &str,
        hook: impl FnOnce(Server) -> F + Send + 'static,
    ) -> Self {
        self.add_hook(Hook::new(stage, name, |mount| hook(mount.server().clone())))
    }

    fn add_hook(mut self, hook: Hook) -> Self {
        self.state.config.lifecycle.add_hook(hook);
        self
    }
}
