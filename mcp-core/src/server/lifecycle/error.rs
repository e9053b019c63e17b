//! The errors of loading, starting and shutting down a server.

use std::time::Duration;

/// Why a server did not load, start or shut down cleanly.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LifecycleError {
    /// A hook or an initializer returned an error or panicked.
    #[error("{hook} failed: {cause}")]
    Failed {
        /// The hook, with its file and line.
        hook: String,
        /// The error's message, followed by those of its sources.
        cause: String,
    },
    /// A hook was dropped during shutdown, because it exceeded its timeout.
    #[error("{hook} did not finish within `{setting}` ({timeout:?})")]
    TimedOut {
        /// The hook, with its file and line.
        hook: String,
        /// The field of `Limits` that sets the timeout.
        setting: &'static str,
        /// The value of that field.
        timeout: Duration,
    },
    /// More than one hook failed.
    #[error("{}", .0.iter().map(Self::to_string).collect::<Vec<_>>().join("\n"))]
    Multiple(Vec<Self>),
    /// The server has been shut down, and its hooks run only once.
    #[error("the server has been shut down. Build a new one to serve again")]
    ShutDown,
    /// The tokio runtime that was driving the hooks has stopped.
    #[error("the tokio runtime stopped before the server's hooks had finished")]
    RuntimeStopped,
}

impl LifecycleError {
    /// `Ok` if `errors` is empty.
    pub(super) fn combine(mut errors: Vec<Self>) -> Result<(), Self> {
        if errors.len() > 1 {
            Err(Self::Multiple(errors))
        } else {
            errors.pop().map_or(Ok(()), Err)
        }
    }
}
