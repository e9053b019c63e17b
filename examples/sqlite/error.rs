//! The service's errors, and which of them the model reads.

use std::path::PathBuf;

use mcp_fn::{AskError, ToolError};

pub type Result<T, E = ExplorerError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum ExplorerError {
    #[error("There is no table {0:?}. `list_tables` names them.")]
    UnknownTable(String),
    #[error("{table:?} has no column {column:?}, only {columns:?}.")]
    UnknownColumn { table: String, column: String, columns: Vec<String> },
    #[error("This table's columns hide its row id, so it cannot be paged.")]
    HiddenRowId,
    #[error("That cursor is from a search of another table.")]
    ForeignCursor,
    #[error("Nothing was deleted: it would change {actual} rows, not {confirmed}.")]
    RowCountChanged { confirmed: u64, actual: u64 },
    #[error("Nothing was deleted: {0}")]
    WriteRejected(rusqlite::Error),
    #[error("the deletion was not confirmed")]
    Unconfirmed(#[from] AskError),
    #[error("cannot open the database {}", path.display())]
    Open { path: PathBuf, source: rusqlite::Error },
    #[error("a query failed")]
    Query(#[from] rusqlite::Error),
}

impl ExplorerError {
    /// The error for the model, if it can act on it. The others may hold paths and SQL.
    pub fn to_tool_error(&self) -> Option<ToolError> {
        match self {
            Self::UnknownTable(_)
            | Self::UnknownColumn { .. }
            | Self::HiddenRowId
            | Self::ForeignCursor
            | Self::RowCountChanged { .. }
            | Self::WriteRejected(_) => Some(ToolError::expose(self)),
            // The SDK finds the `AskError` in the source chain, and explains it to the model.
            Self::Unconfirmed(_) | Self::Open { .. } | Self::Query(_) => None,
        }
    }
}
