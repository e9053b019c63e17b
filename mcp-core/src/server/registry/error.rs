//! The errors of building a server or adding an item.

/// Why a server could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// The server, or a mounted module, has no items.
    #[error(
        "{site}: there is no #[mcp_tool], #[mcp_resource] or #[mcp_prompt] function in `{module}` or \
         below it. If they are in another module or crate, name it: `server!(my_tools)`"
    )]
    Empty {
        /// The module that was searched.
        module: String,
        /// The file and line that created the builder.
        site: String,
    },
    /// Two items have the same name or URI.
    #[error("{second} clashes with {first}. Give one of them another name or URI")]
    Duplicate {
        /// The item that was registered first.
        first: String,
        /// The conflicting item.
        second: String,
    },
    /// An item cannot be served as it is declared.
    #[error("cannot serve {item}: {reason}")]
    Invalid {
        /// The item, with its function, file and line.
        item: String,
        /// The cause, and how to fix it.
        reason: String,
    },
    /// A builder setting is invalid.
    #[error("{0}")]
    Setting(String),
}
