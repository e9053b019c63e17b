//! The errors of loading a document.

/// Why a document could not be loaded. `location` is its path, or its URL without credentials and
/// query.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be read, or the URL could not be fetched.
    #[error("cannot read {location}: {cause}")]
    Read {
        /// The document.
        location: String,
        /// The cause.
        cause: String,
    },
    /// The server responded with 401 or 403 to the request for the document.
    #[error(
        "cannot read {location}: the server responded with HTTP {status}. Send a header with a credential for it"
    )]
    Unauthorized {
        /// The document.
        location: String,
        /// The status code.
        status: u16,
    },
    /// The text is not valid JSON or YAML, or exceeds the limit on nesting or on aliases.
    #[error("{location}, line {line}, column {column}: {cause}")]
    Syntax {
        /// The document.
        location: String,
        /// The line, from 1.
        line: usize,
        /// The column, from 1.
        column: usize,
        /// The cause.
        cause: String,
    },
    /// The value is not an OpenAPI document of a supported version, or has no usable operation.
    #[error("{location}: {cause}")]
    Invalid {
        /// The document.
        location: String,
        /// The cause.
        cause: String,
    },
    /// The document exceeds a limit on its size or on the expansion of its references.
    #[error("{location} exceeds the limit of {limit}. Split the document")]
    TooLarge {
        /// The document.
        location: String,
        /// The limit, with its unit.
        limit: String,
    },
}
