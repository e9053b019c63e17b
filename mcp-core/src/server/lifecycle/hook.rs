//! One hook or initializer, and how it runs.

use std::error::Error;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use tokio::sync::oneshot;

use super::{LifecycleError, LifecycleResult};
use crate::executor::{InRuntime, Job, with_coop_budget};
use crate::server::handler::ToolError;
use crate::server::{MountHandle, MountScope, Server};
use crate::util::{BoxFuture, catch_panic, format_sources, race};

/// The error of a hook or an initializer: any error that a handler may return.
#[diagnostic::on_unimplemented(
    message = "a hook or an initializer cannot fail with `{Self}`",
    note = "use a type that implements `std::error::Error`, a string, `anyhow::Error` or `ToolError`"
)]
pub trait HookError<Marker> {
    #[doc(hidden)]
    fn into_message(self) -> String;
}

#[diagnostic::do_not_recommend]
impl<E: Into<ToolError>> HookError<()> for E {
    fn into_message(self) -> String {
        self.into().to_string()
    }
}

#[diagnostic::do_not_recommend]
impl HookError<[(); 1]> for Box<dyn Error> {
    fn into_message(self) -> String {
        format_sources(&*self)
    }
}

/// The return type of a hook: `()`, or a `Result` whose value is discarded.
#[diagnostic::on_unimplemented(
    message = "a hook must return `()` or a `Result`, not `{Self}`",
    label = "this hook returns something else",
    note = "to discard the value, write `async |server| {{ …; }}`"
)]
pub trait HookOutput<Marker> {
    #[doc(hidden)]
    fn into_result(self) -> Result<(), String>;
}

#[diagnostic::do_not_recommend]
impl HookOutput<()> for () {
    fn into_result(self) -> Result<(), String> {
        Ok(())
    }
}

/// Names the type `!`, which stable Rust allows only as a function's return type.
pub trait FunctionPointer {
    type Output;
}

impl<T> FunctionPointer for fn() -> T {
    type Output = T;
}

/// The output of a hook whose body is `todo!()` or a `panic!`.
#[diagnostic::do_not_recommend]
impl HookOutput<()> for <fn() -> ! as FunctionPointer>::Output {
    fn into_result(self) -> Result<(), String> {
        self
    }
}

impl<T, E: HookError<Marker>, Marker> HookOutput<Marker> for Result<T, E> {
    fn into_result(self) -> Result<(), String> {
        self.map(drop).map_err(E::into_message)
    }
}

/// When a hook runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    Load,
    Initialize,
    Start,
    Shutdown,
    Unload,
}

type HookFn = Box<dyn FnOnce(MountHandle) -> BoxFuture<'static, Result<(), String>> + Send>;

pub(crate) struct Hook {
    pub(super) stage: Stage,
    /// Names the hook in errors, as in "the `on_start` hook".
    name: String,
    location: Option<&'static Location<'static>>,
    /// The mounts that it came through, from the innermost to the outermost.
    pub(super) scopes: Vec<Arc<MountScope>>,
    function: HookFn,
}

impl Hook {
    #[track_caller]
    pub(crate) fn new<F: Future<Output: HookOutput<Marker>> + Send + 'static, Marker>(
        stage: Stage,
        name: impl Into<String>,
        function: impl FnOnce(MountHandle) -> F + Send + 'static,
    ) -> Self {
        let function: HookFn =
            Box::new(|mount| Box::pin(async { function(mount).await.into_result() }));
        Self {
            stage,
            name: name.into(),
            location: Some(Location::caller()),
            scopes: Vec::new(),
            function,
        }
    }

    pub(crate) fn without_location(self) -> Self {
        Self { location: None, ..self }
    }

    /// Starts the hook on the executor, since it may block as a handler may. Dropping the returned
    /// future drops the hook's.
    pub(super) fn spawn(self, server: &Server) -> impl Future<Output = LifecycleResult> + use<> {
        let hook = self.to_string();
        let future = (self.function)(MountHandle::new(server, self.scopes));
        let runtime = server.lifecycle().get_runtime().clone();
        let (mut sender, receiver) = oneshot::channel();
        let job = InRuntime {
            runtime: runtime.clone(),
            future: async move {
                let finished =
                    async { Some(catch_panic(with_coop_budget(&runtime, future)).await) };
                let abandoned = async {
                    sender.closed().await;
                    None
                };
                if let Some(result) = race(abandoned, finished).await {
                    // The receiver may have been dropped since.
                    let _ = sender.send(result.unwrap_or_else(Err));
                }
            },
        };
        Job::new(job).spawn();
        async {
            let result = receiver.await.map_err(|_| LifecycleError::RuntimeStopped)?;
            result.map_err(|cause| LifecycleError::Failed { hook, cause })
        }
    }
}

impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)?;
        self.location
            .map_or(Ok(()), |location| write!(f, " ({}:{})", location.file(), location.line()))
    }
}
