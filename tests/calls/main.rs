//! A call's lifecycle: authorization, nesting, overload, and the delivery of its result.

#[path = "../support/mod.rs"]
mod support;

mod authorization;
mod budget;
mod nested;
mod overload;
mod results;
mod tokio_behavior;

use mcp_fn::{Identity, Revision, Server};
use serde_json::Value;
use support::tasks::{open_with_tasks, start_task, wait_for_task};
use support::{Peer, wait_until};

/// A 2026-07-28 client with the tasks extension and a token for `subject`.
fn connect_as(server: &Server, subject: &str, scopes: &[&str]) -> Peer {
    let identity = Identity::new("issuer", subject).with_scopes(scopes.iter().copied());
    open_with_tasks(Peer::with_access(server, server.resolve_access(identity)))
}
