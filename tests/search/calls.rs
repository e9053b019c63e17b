//! Calls through `call_tool` and `call_read_only_tool`.

use std::sync::{Arc, Mutex};

use mcp_fn::prelude::*;
use mcp_fn::search::ToolSearch;
use mcp_fn::{Next, Revision, RpcError, Server};

use crate::support::interaction::{
    FORM_REVISIONS, Interaction, accept_confirmation, accept_value, connect_authenticated,
    connect_client,
};
use crate::support::{Peer, assert_contains, wait_until};

/// Returns its argument.
#[mcp_tool(read_only)]
fn get_row(id: u128) -> String {
    id.to_string()
}

/// Deletes a row.
#[mcp_tool]
async fn delete_row(
    id: u32,
    #[ask("Delete {id}?")] _confirmation: Confirm,
    ctx: Context,
) -> Result<String, ToolError> {
    let reason: String = ctx.elicit("reason", "Why?").await?;
    Ok(format!("deleted {id}: {reason}"))
}

/// Needs a scope.
#[mcp_tool(scopes = ["admin"])]
fn reset() {}

/// Runs once a minute.
#[mcp_tool(rate_limit = "1/min")]
fn reindex(ctx: Context) -> &'static str {
    ctx.progress(1, 2);
    "reindexed"
}

/// Runs until it is cancelled.
#[mcp_tool]
async fn watch(ctx: Context, events: State<Arc<Mutex<Vec<String>>>>) {
    events.lock().unwrap().push("started".into());
    ctx.cancelled().await;
    events.lock().unwrap().push("cancelled".into());
}

/// Runs as a task.
#[mcp_tool(task)]
fn export() -> &'static str {
    "exported"
}

type Events = Arc<Mutex<Vec<String>>>;

fn create_builder(events: &Events) -> mcp_fn::ServerBuilder {
    mcp_fn::server!().state(Arc::clone(events)).tool_search(ToolSearch::new())
}

fn build_server() -> Server {
    create_builder(&Events::default()).build().unwrap()
}

#[test]
fn arguments_are_exact_coerced_and_validated_as_in_a_direct_call() {
    let id = u128::MAX.to_string();
    for revision in Revision::ALL {
        let mut peer = Peer::new(&build_server(), revision);
        for arguments in [
            format!(r#"{{"name":"get_row","arguments":{{"id":{id}}}}}"#),
            format!(r#"{{"name":"get_row","arguments":{{"id":"{id}"}},"toolCallId":"1"}}"#),
            format!(r#"{{"name":"get_row","arguments":"{{\"id\":{id}}}"}}"#),
        ] {
            assert_eq!(peer.call_text("call_tool", &arguments), id);
            assert_eq!(peer.call_text("call_read_only_tool", &arguments), id);
        }
        for arguments in [json!({ "idd": 1 }), json!(null), json!({})] {
            assert_eq!(
                peer.call_error("call_tool", json!({ "name": "get_row", "arguments": arguments })),
                peer.call_error("get_row", arguments)
            );
        }
        let misplaced = peer.call_error("call_tool", json!({ "name": "get_row", "id": 1 }));
        assert_contains(&misplaced, &["`call_tool`", "id"]);
    }
}

#[test]
fn the_read_only_caller_rejects_any_other_tool() {
    let mut peer = Peer::new(&build_server(), Revision::LATEST);
    for name in ["reindex", "call_tool"] {
        let arguments = json!({ "name": name, "arguments": { "name": "reindex" } });
        let error = peer.call_error("call_read_only_tool", arguments);
        assert_eq!(error, format!("`{name}` is not read-only. Use `call_tool`."));
    }
    assert_eq!(peer.call_text("reindex", "{}"), "reindexed");
}

#[test]
fn middleware_sees_one_call_of_the_target() {
    let events = Events::default();
    let targets = Arc::clone(&events);
    let server = create_builder(&events)
        .middleware(move |ctx: Context, next: Next| {
            targets.lock().unwrap().extend(ctx.target().map(String::from));
            next.run()
        })
        .build()
        .unwrap();
    let mut peer = Peer::new(&server, Revision::LATEST);
    peer.call_text("call_tool", json!({ "name": "get_row", "arguments": { "id": 1 } }));
    peer.call_error("call_tool", json!({ "name": "nope" }));
    assert_eq!(*events.lock().unwrap(), ["get_row", "call_tool"]);
}

#[test]
fn a_missing_scope_is_the_same_error_as_in_a_direct_call() {
    let mut peer = connect_authenticated(&build_server(), Revision::LATEST, "user");
    let params = json!({ "name": "call_tool", "arguments": { "name": "reset" } });
    let error = peer.request_error("tools/call", params);
    assert_eq!(error["code"], RpcError::INSUFFICIENT_SCOPE);
    assert_eq!(error, peer.request_error("tools/call", json!({ "name": "reset" })));
}

#[test]
fn input_requests_reach_the_client() {
    for revision in FORM_REVISIONS {
        let arguments = json!({ "name": "delete_row", "arguments": { "id": 7 } });
        let text =
            Interaction::call(connect_client(&build_server(), revision), "call_tool", arguments)
                .respond_with(accept_confirmation())
                .respond_with(accept_value("obsolete"))
                .receive_text();
        assert_eq!(text, "deleted 7: obsolete");
    }
}

#[test]
fn progress_and_rate_limits_are_those_of_the_target() {
    let mut peer = Peer::new(&build_server(), Revision::LATEST);
    let arguments = json!({ "name": "reindex" });
    let params =
        json!({ "name": "call_tool", "arguments": arguments, "_meta": { "progressToken": 9 } });
    peer.request_result("tools/call", params);
    assert_eq!(peer.receive_method("notifications/progress")["params"]["progressToken"], 9);
    assert_contains(&peer.call_error("reindex", "{}"), &["Rate limit"]);
}

#[test]
fn cancellation_reaches_the_target() {
    let events = Events::default();
    let mut peer = Peer::new(&create_builder(&events).build().unwrap(), Revision::LATEST);
    let request_id = peer.start_call("call_tool", json!({ "name": "watch" }));
    wait_until("the handler has started", || !events.lock().unwrap().is_empty());
    peer.cancel(request_id);
    wait_until("the handler is cancelled", || events.lock().unwrap().len() == 2);
}

#[test]
fn the_target_becomes_a_task() {
    let mut peer = Peer::connect(&build_server());
    peer.open(Revision::LATEST, json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } }));
    let params = json!({ "taskId": peer.call("call_tool", json!({ "name": "export" }))["taskId"] });
    wait_until("the task has its result", || {
        peer.request_result("tasks/get", params.clone())["result"]["content"][0]["text"]
            == "exported"
    });
}
