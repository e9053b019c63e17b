//! The record of changes to the database. It is a trait, so that a test can replace it.

use mcp_fn::tracing;

pub trait AuditLog: Send + Sync {
    fn record(&self, event: &str);
}

/// Writes each event to the server's log.
pub struct TracingAuditLog;

impl AuditLog for TracingAuditLog {
    fn record(&self, event: &str) {
        tracing::info!(target: "audit", "{event}");
    }
}
