//! A service over a SQLite database: the file in `SQLITE_FILE`, or else a sample in memory.
//! `docs/services.md` walks through it.
//!
//! The model never writes SQL. Values are bound, and names are looked up and then quoted.

mod audit;
mod database;
mod error;
mod explorer;
mod search;
#[cfg(test)]
mod tests;
mod watcher;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use mcp_fn::ServerBuilder;

use crate::audit::{AuditLog, TracingAuditLog};
use crate::error::ExplorerError;
use crate::explorer::Explorer;
use crate::watcher::SchemaWatcher;

/// `main` and the tests share this. Nothing is opened until the server starts.
fn create_server(path: Option<PathBuf>, audit_log: Arc<dyn AuditLog>) -> ServerBuilder {
    let watcher = Arc::new(SchemaWatcher::default());
    let started_watcher = Arc::clone(&watcher);
    mcp_fn::server!()
        .state_with(async move || Explorer::open(path))
        .shared_state(Arc::clone(&audit_log))
        .map_error(ExplorerError::to_tool_error)
        .on_start(async move |server| started_watcher.start(server).await)
        .on_shutdown(async move |_| watcher.join().await.map(|()| audit_log.record("stopped")))
}

fn main() -> ExitCode {
    let path = std::env::var_os("SQLITE_FILE").map(PathBuf::from);
    create_server(path, Arc::new(TracingAuditLog)).run()
}
