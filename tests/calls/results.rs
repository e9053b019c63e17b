//! Once a handler has run, the client gets its result, or an error that says that it ran.

use std::time::Duration;

use mcp_fn::prelude::*;
use mcp_fn::{Limits, RpcError};
use tokio::sync::Barrier;

use crate::support::interaction::{
    Counter, FORM_REVISIONS, Interaction, accept_confirmation, connect_client, get_count,
};
use crate::support::{assert_contains, get_text};
use crate::*;

fn build_server(limits: impl FnOnce(&mut Limits)) -> Server {
    mcp_fn::server!()
        .state(Counter::default())
        .state(Barrier::new(8))
        .limits(limits)
        .build()
        .unwrap()
}

#[mcp_tool(task)]
fn list_numbers(count: usize) -> Vec<u32> {
    vec![1000; count]
}

#[mcp_resource(uri = "text://{byte_count}")]
fn read_text(byte_count: usize) -> String {
    "x".repeat(byte_count)
}

#[test]
fn a_result_over_the_limit_loses_its_text_copy_first() {
    let server = build_server(|limits| limits.result_bytes = 10_000);
    let mut peer = Peer::new(&server, Revision::LATEST);
    assert!(peer.call_text("list_numbers", json!({ "count": 900 })).contains("1000,1000"));

    let result = peer.call("list_numbers", json!({ "count": 1500 }));
    assert_eq!(result["structuredContent"]["result"].as_array().unwrap().len(), 1500);
    assert!(result.to_string().len() <= 10_000 && result["isError"] != true);
}

#[test]
fn a_result_that_cannot_fit_is_an_error_that_says_that_the_handler_ran() {
    let server = build_server(|limits| limits.result_bytes = 10_000);
    let expected = ["The tool ran", "`result_bytes` = 10000", "paging"];
    for revision in Revision::ALL {
        let mut peer = Peer::new(&server, revision);
        assert_contains(&peer.call_error("list_numbers", json!({ "count": 2500 })), &expected);
        let error = peer.request_error("resources/read", json!({ "uri": "text://10000" }));
        assert_contains(&error.to_string(), &expected[1..]);
    }
    let mut peer = connect_as(&server, "one", &[]);
    let task = start_task(&mut peer, "list_numbers", json!({ "count": 2500 }));
    assert_contains(get_text(&wait_for_task(&mut peer, &task)["result"]), &expected);
}

#[mcp_tool(task)]
fn export(byte_count: usize, runs: State<Counter>) -> String {
    runs.increment();
    "x".repeat(byte_count)
}

#[mcp_tool(task)]
async fn export_together(barrier: State<Barrier>) -> String {
    barrier.wait().await;
    "x".repeat(3000)
}

#[test]
fn fetched_results_make_capacity_for_new_tasks() {
    let mut peer = connect_as(&build_server(|limits| limits.task_bytes = 10_000), "one", &[]);
    for _ in 0..20 {
        let task = start_task(&mut peer, "export", json!({ "byte_count": 3000 }));
        assert_eq!(get_text(&wait_for_task(&mut peer, &task)["result"]).len(), 3000);
    }
}

#[test]
fn with_unfetched_results_at_the_limit_a_task_is_rejected_before_it_runs() {
    let server = build_server(|limits| limits.task_bytes = 10_000);
    let mut peer = connect_as(&server, "one", &[]);
    let params = json!({ "name": "export", "arguments": { "byte_count": 3000 } });
    let mut tasks = Vec::new();
    wait_until("a task is rejected", || {
        let reply = peer.request("tools/call", params.clone());
        tasks.extend(reply["result"].get("taskId").map(|id| json!({ "taskId": id })));
        reply["error"]["code"] == RpcError::BUSY
    });
    for task in &tasks {
        assert_eq!(get_text(&wait_for_task(&mut peer, task)["result"]).len(), 3000);
    }
    assert_eq!(get_count(&server), tasks.len());
}

#[test]
fn tasks_that_were_admitted_together_keep_their_results() {
    let mut peer = connect_as(&build_server(|limits| limits.task_bytes = 5000), "one", &[]);
    let tasks = [(); 8].map(|()| start_task(&mut peer, "export_together", json!({})));
    for task in &tasks {
        assert_eq!(get_text(&wait_for_task(&mut peer, task)["result"]).len(), 3000);
    }
}

#[mcp_tool(task, timeout = "300ms")]
fn block_past_timeout(asks: bool, ctx: Context) -> Result<(), ToolError> {
    if asks {
        ctx.wait(ctx.elicit::<Confirm>("sure", "Sure?"))?;
    }
    std::thread::sleep(Duration::from_secs(3600));
    Ok(())
}

#[test]
fn the_timeout_of_a_synchronous_handler_says_that_it_may_still_complete() {
    let server = build_server(|_| {});
    let expected = ["Timed out after 300ms.", "may still complete"];
    for revision in FORM_REVISIONS {
        let call = |asks| {
            Interaction::call(
                connect_client(&server, revision),
                "block_past_timeout",
                json!({ "asks": asks }),
            )
        };
        assert_contains(&call(false).receive_tool_error(), &expected);
        assert_contains(
            &call(true).respond_with(accept_confirmation()).receive_tool_error(),
            &expected,
        );
    }
    let mut peer = connect_as(&server, "one", &[]);
    let task = start_task(&mut peer, "block_past_timeout", json!({ "asks": false }));
    assert_contains(get_text(&wait_for_task(&mut peer, &task)["result"]), &expected);
}
