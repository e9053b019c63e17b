//! Work that outlives one request: tasks, and calls that move between replicas.

#[path = "../support/mod.rs"]
mod support;

mod handlers;
mod lifecycle;
mod replicas;

use mcp_fn::prelude::*;
use mcp_fn::serde_json::Value;
use mcp_fn::{Revision, Server};
use support::tasks::{EXTENSION, open_with_tasks, poll_until, start_task};
use support::{Peer, wait_until};

fn connect_client(server: &Server) -> Peer {
    open_with_tasks(Peer::connect(server))
}

fn accept_value(value: &str) -> Value {
    json!({ "action": "accept", "content": { "value": value } })
}

fn update_task(peer: &mut Peer, task: &Value, input_responses: Value) {
    peer.request_result(
        "tasks/update",
        json!({ "taskId": task["taskId"], "inputResponses": input_responses }),
    );
}

/// Returns the params that retry `tool` after the result `input_required`.
fn build_retry(tool: &str, input_required: &Value, input_responses: Value) -> Value {
    json!({ "name": tool, "requestState": input_required["requestState"], "inputResponses": input_responses })
}
