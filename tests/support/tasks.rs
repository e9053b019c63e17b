//! A client's side of the tasks extension.

use mcp_fn::Revision;
use serde_json::{Value, json};

use super::{Peer, wait_until};

pub const EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// Opens `peer` on the latest revision, with elicitation and the tasks extension.
pub fn open_with_tasks(mut peer: Peer) -> Peer {
    peer.open(Revision::LATEST, json!({ "elicitation": {}, "extensions": { EXTENSION: {} } }));
    peer
}

/// Calls a tool that must become a task, and returns the params that identify the task.
#[track_caller]
pub fn start_task(peer: &mut Peer, tool: &str, arguments: Value) -> Value {
    let handle = peer.call(tool, arguments);
    assert_eq!(handle["resultType"], "task", "{handle}");
    json!({ "taskId": handle["taskId"] })
}

/// Polls a task until its status is not `working`, and returns it.
#[track_caller]
pub fn wait_for_task(peer: &mut Peer, task: &Value) -> Value {
    poll_task(peer, task, "the task has ended", |status| status["status"] != "working")
}

/// Polls a task until its `field` is `expected`, and returns it.
#[track_caller]
pub fn poll_until(peer: &mut Peer, task: &Value, field: &str, expected: &str) -> Value {
    poll_task(peer, task, &format!("{field} is {expected}"), |status| status[field] == expected)
}

#[track_caller]
fn poll_task(
    peer: &mut Peer,
    task: &Value,
    description: &str,
    condition: impl Fn(&Value) -> bool,
) -> Value {
    let mut status = Value::Null;
    wait_until(description, || {
        status = peer.request_result("tasks/get", task.clone());
        condition(&status)
    });
    status
}
