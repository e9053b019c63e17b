//! Calls that a handler makes through `Context::server`.

use std::sync::{Arc, Mutex, OnceLock};

use mcp_fn::prelude::*;
use mcp_fn::{Identity, Limits, RpcError};
use tokio::sync::Barrier;

use crate::support::interaction::{Counter, get_count};
use crate::support::{assert_contains, get_text};
use crate::*;

fn builder() -> mcp_fn::ServerBuilder {
    mcp_fn::server!()
        .state(Counter::default())
        .state(OnceLock::<Server>::new())
        .state(Mutex::new(None::<Server>))
}

#[mcp_tool(scopes = ["admin"])]
fn get_secret() -> &'static str {
    "secret"
}

#[mcp_tool]
fn describe_caller(identity: Option<Identity>, ctx: Context) -> String {
    format!("{:?} {:?}", identity.map(|identity| identity.subject), ctx.meta("traceparent"))
}

#[mcp_tool]
async fn call_inner(name: String, ctx: Context) -> Result<String, ToolError> {
    Ok(ctx.server().call_tool(&name, ()).await?.text())
}

#[mcp_tool]
fn call_inner_blocking(name: String, ctx: Context) -> Result<String, ToolError> {
    ctx.wait(call_inner(name, ctx.clone()))
}

#[mcp_tool]
async fn call_inner_spawned(name: String, ctx: Context) -> Result<String, ToolError> {
    let server = ctx.server().clone();
    Ok(tokio::spawn(async move { server.call_tool(&name, ()).await }).await??.text())
}

#[mcp_tool]
fn list_inner(ctx: Context) -> Vec<String> {
    ctx.server().tools().into_iter().map(|tool| tool.name).collect()
}

#[mcp_tool]
fn keep_server(ctx: Context, kept: State<Mutex<Option<Server>>>) {
    *kept.lock().unwrap() = Some(ctx.server().clone());
}

const OUTER_TOOLS: [&str; 3] = ["call_inner", "call_inner_blocking", "call_inner_spawned"];

#[test]
fn a_nested_call_needs_the_callers_scopes() {
    let server = builder().build().unwrap();
    for tool in OUTER_TOOLS {
        let arguments = json!({ "name": "get_secret" });
        assert_eq!(connect_as(&server, "one", &["admin"]).call_text(tool, &arguments), "secret");
        let params = json!({ "name": tool, "arguments": arguments });
        let error = connect_as(&server, "one", &[]).request_error("tools/call", params);
        assert_eq!(error["code"], RpcError::INSUFFICIENT_SCOPE);
    }
}

#[test]
fn a_nested_call_has_the_callers_identity_and_trace() {
    let mut peer = connect_as(&builder().build().unwrap(), "one", &[]);
    for tool in OUTER_TOOLS {
        let params = json!({
            "name": tool,
            "arguments": { "name": "describe_caller" },
            "_meta": { "traceparent": "00-trace-span-01" },
        });
        assert_contains(
            get_text(&peer.request_result("tools/call", params)),
            &["\"one\"", "00-trace-span-01"],
        );
    }
}

#[test]
fn a_nested_call_or_list_has_the_callers_filters() {
    let is_guest = |caller: Option<&Identity>| caller.is_some_and(|it| it.subject == "guest");
    let builder =
        builder().filter(move |caller, item| item.key != "describe_caller" || !is_guest(caller));
    let mut guest = connect_as(&builder.build().unwrap(), "guest", &[]);
    assert!(!guest.call_text("list_inner", "{}").contains("describe_caller"));
    let params = json!({ "name": "call_inner", "arguments": { "name": "describe_caller" } });
    assert_contains(&guest.request_error("tools/call", params).to_string(), &["Unknown tool"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_handle_that_outlives_its_call_keeps_the_callers_authority() {
    let server = builder().build().unwrap();
    connect_as(&server, "one", &[]).call("keep_server", "{}");
    let kept = server.state::<Mutex<Option<Server>>>().unwrap().lock().unwrap().take().unwrap();
    let error = kept.call_tool("get_secret", ()).await.unwrap_err();
    assert_eq!(error.code(), RpcError::INSUFFICIENT_SCOPE);
    assert_eq!(server.call_tool("get_secret", ()).await.unwrap().text(), "secret");
}

#[mcp_tool]
async fn wait_for_cancellation(ctx: Context, events: State<Counter>) {
    events.increment();
    ctx.cancelled().await;
    events.increment();
}

#[test]
fn cancelling_a_call_cancels_its_nested_call() {
    for tool in OUTER_TOOLS {
        let server = builder().build().unwrap();
        let mut peer = connect_as(&server, "one", &[]);
        let id = peer.start_call(tool, json!({ "name": "wait_for_cancellation" }));
        wait_until("the nested call has started", || get_count(&server) == 1);
        peer.cancel(id);
        wait_until("the nested call is cancelled", || get_count(&server) == 2);
    }
}

#[test]
fn calls_that_hold_every_permit_can_still_make_nested_calls() {
    let call_count = Limits::default().running_calls;
    for uses_own_handle in [false, true] {
        let barrier = Arc::new(Barrier::new(call_count));
        let outer = mcp_fn::Item::tool("outer", move |(), ctx: Context| {
            let barrier = Arc::clone(&barrier);
            async move {
                barrier.wait().await;
                let stored = ctx.state::<OnceLock<Server>>().unwrap();
                let server = if uses_own_handle { stored.get().unwrap() } else { ctx.server() };
                Ok(server.call_tool("get_secret", ()).await?.text())
            }
        });
        let server = builder().item(outer).build().unwrap();
        server.state::<OnceLock<Server>>().unwrap().set(server.clone()).unwrap();
        let mut peer = Peer::new(&server, Revision::LATEST_HANDSHAKE);
        for _ in 0..call_count {
            peer.start_call("outer", "{}");
        }
        for _ in 0..call_count {
            assert_eq!(get_text(&peer.receive()["result"]), "secret");
        }
    }
}

#[mcp_tool]
async fn recurse(ctx: Context) -> Result<String, ToolError> {
    Ok(ctx.server().call_tool("recurse", ()).await?.text())
}

#[test]
fn unbounded_recursion_ends_with_an_error() {
    let mut peer = Peer::new(&builder().build().unwrap(), Revision::LATEST);
    let error = peer.request_error("tools/call", json!({ "name": "recurse" }));
    assert_contains(&error.to_string(), &["nested more than 64"]);
}
