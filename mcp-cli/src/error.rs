//! The errors of a command, and their exit codes.

use std::process::ExitCode;

use mcp_fn_core::{BuildError, LifecycleError};

pub(crate) type CommandResult<T = ()> = Result<T, CommandError>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum CommandError {
    /// The command line is invalid.
    #[error("{0}")]
    Usage(String),
    /// The command line is valid, and its execution failed.
    #[error("{0}")]
    Failed(String),
    /// SIGINT or SIGTERM arrived, and the server has hooks to run before the process exits.
    #[error("interrupted by a signal")]
    Interrupted,
    #[error(transparent)]
    Build(#[from] BuildError),
    #[error(transparent)]
    Lifecycle(#[from] LifecycleError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl CommandError {
    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Usage(_) => 2,
            Self::Interrupted => 130,
            _ => 1,
        })
    }
}
