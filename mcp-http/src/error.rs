//! The error of starting an endpoint.

use std::io;

use mcp_fn_core::LifecycleError;

/// Why an endpoint cannot be served.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The address or an allowed host is not loopback, and no authorization is configured.
    #[error(
        "{0} is open to other machines, and the server has no authorization. Bind to 127.0.0.1, \
         set up authorization, or accept that anyone can call its tools with \
         `--allow-unauthenticated` or `Http::allow_unauthenticated`"
    )]
    Unprotected(String),
    /// The authorization settings are invalid, incomplete or in conflict.
    #[error("{0}")]
    Authorization(String),
    /// The file with the static token cannot be read.
    #[error("cannot read a token from --token-file (MCP_TOKEN_FILE): {0}")]
    TokenFile(io::Error),
    /// The address cannot be listened on.
    #[error(
        "cannot listen on {address}: {cause}. Specify an unused address such as 127.0.0.1:8000"
    )]
    Listen {
        /// The `address` argument.
        address: String,
        /// The operating system's error.
        cause: io::Error,
    },
    /// An initializer or a hook of the server failed.
    #[error(transparent)]
    Lifecycle(#[from] LifecycleError),
    /// A thread or a signal handler could not be created.
    #[error("cannot start the HTTP server: {0}")]
    System(#[from] io::Error),
}
