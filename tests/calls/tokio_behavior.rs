//! An async handler behaves as it would in a tokio task.

use std::time::Duration;

use mcp_fn::prelude::*;
use mcp_fn::{Next, Reply, RpcError, ServerBuilder};
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::support::get_text;
use crate::support::interaction::{
    Counter, FORM_REVISIONS, Interaction, accept_confirmation, connect_client, get_count,
};
use crate::*;

tokio::task_local! {
    static TENANT: &'static str;
}

async fn set_tenant(_: Context, next: Next) -> Result<Reply, RpcError> {
    TENANT.scope("acme", next.run()).await
}

fn builder() -> ServerBuilder {
    mcp_fn::server!().state(Counter::default())
}

/// Yields only when tokio's cooperative budget is spent.
async fn loop_on_ready_channel() {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    while sender.send(()).is_ok() {
        receiver.recv().await;
    }
}

#[mcp_tool]
async fn time_out_busy_loop() -> bool {
    tokio::time::timeout(Duration::from_millis(20), loop_on_ready_channel()).await.is_err()
}

struct BumpOnDrop(State<Counter>);

impl Drop for BumpOnDrop {
    fn drop(&mut self) {
        self.0.increment();
    }
}

#[mcp_tool]
async fn run_busy_loop(events: State<Counter>) {
    events.increment();
    let _guard = BumpOnDrop(events);
    loop_on_ready_channel().await;
}

#[test]
fn a_timeout_and_a_cancellation_reach_a_loop_that_is_always_ready() {
    for builder in [builder(), builder().middleware(set_tenant)] {
        let server = builder.build().unwrap();
        let mut peer = Peer::new(&server, Revision::LATEST);
        assert_eq!(peer.call_text("time_out_busy_loop", "{}"), "true");
        let id = peer.start_call("run_busy_loop", "{}");
        wait_until("the loop has started", || get_count(&server) == 1);
        peer.cancel(id);
        wait_until("the handler is dropped", || get_count(&server) == 2);
    }
}

#[test]
fn a_timeout_reaches_such_a_loop_in_middleware() {
    let builder = builder().middleware(async |_, next: Next| {
        let reply = next.run().await;
        assert!(time_out_busy_loop().await);
        reply
    });
    let mut peer = Peer::new(&builder.build().unwrap(), Revision::LATEST);
    assert_eq!(peer.call_text("block_on_channel", "{}"), "7");
}

#[mcp_tool]
fn block_on_channel() -> u8 {
    let (sender, receiver) = oneshot::channel();
    sender.send(7).unwrap();
    receiver.blocking_recv().unwrap()
}

fn get_tenant() -> &'static str {
    TENANT.try_with(|tenant| *tenant).unwrap_or("none")
}

#[mcp_tool(task, timeout = "1m")]
async fn get_tenant_async(asks: bool, ctx: Context) -> Result<String, ToolError> {
    let before = get_tenant();
    if asks {
        ctx.elicit::<Confirm>("sure", "Sure?").await?;
    }
    tokio::time::sleep(Duration::from_millis(1)).await;
    Ok(format!("{before} {}", get_tenant()))
}

#[mcp_tool(task, timeout = "1m")]
fn get_tenant_sync(asks: bool, ctx: Context) -> Result<String, ToolError> {
    ctx.wait(get_tenant_async(asks, ctx.clone()))
}

#[test]
fn a_task_local_of_middleware_reaches_the_handler_on_every_path() {
    let server = builder().middleware(set_tenant).build().unwrap();
    for tool in ["get_tenant_async", "get_tenant_sync"] {
        for revision in FORM_REVISIONS {
            let call = |asks| {
                Interaction::call(connect_client(&server, revision), tool, json!({ "asks": asks }))
            };
            assert_eq!(call(false).receive_text(), "acme acme");
            assert_eq!(call(true).respond_with(accept_confirmation()).receive_text(), "acme acme");
        }
        let mut peer = connect_as(&server, "one", &[]);
        let task = start_task(&mut peer, tool, json!({ "asks": false }));
        assert_eq!(get_text(&wait_for_task(&mut peer, &task)["result"]), "acme acme");
    }
}

#[test]
fn middleware_changes_a_result_once_on_every_path() {
    let builder = builder().middleware(async |_, next: Next| {
        let mut reply = next.run().await?;
        if let Some(result) = reply.as_tool_mut() {
            result.content.push("footer".into());
        }
        Ok(reply)
    });
    let server = builder.build().unwrap();
    for tool in ["get_tenant_async", "get_tenant_sync"] {
        for revision in FORM_REVISIONS {
            let talk =
                Interaction::call(connect_client(&server, revision), tool, json!({ "asks": true }));
            assert_eq!(
                talk.respond_with(accept_confirmation()).receive_reply()["result"]["content"]
                    .as_array()
                    .unwrap()
                    .len(),
                2
            );
        }
        let mut peer = connect_as(&server, "one", &[]);
        let task = start_task(&mut peer, tool, json!({ "asks": false }));
        assert_eq!(wait_for_task(&mut peer, &task)["result"]["content"][1]["text"], "footer");
    }
}

#[test]
fn a_suspended_async_handler_leaves_its_first_rounds_middleware() {
    let builder = builder().state(Mutex::new(())).middleware(async |ctx: Context, next: Next| {
        let mutex = ctx.state::<Mutex<()>>().unwrap();
        let _exclusive = mutex.lock().await;
        next.run().await
    });
    let peer = connect_client(&builder.build().unwrap(), Revision::LATEST);
    let talk = Interaction::call(peer, "get_tenant_async", json!({ "asks": true }));
    assert_eq!(talk.respond_with(accept_confirmation()).receive_text(), "none none");
}

#[mcp_tool]
async fn time_out_question(ctx: Context, timeouts: State<Counter>) -> bool {
    let question = ctx.elicit::<Confirm>("sure", "Sure?");
    let has_timed_out = tokio::time::timeout(Duration::from_millis(500), question).await.is_err();
    timeouts.increment();
    has_timed_out
}

#[test]
fn a_timer_fires_while_its_handler_is_suspended() {
    let server = builder().build().unwrap();
    let mut talk = Interaction::call(
        connect_client(&server, Revision::LATEST),
        "time_out_question",
        json!({}),
    );
    talk.receive_input_request();
    wait_until("the timeout has fired", || get_count(&server) == 1);
    talk.send_input_response(accept_confirmation());
    assert_eq!(talk.receive_text(), "true");
}

/// Returns the task-local and the context's value, as the poll after its timeout sees them.
#[mcp_tool]
async fn get_tenant_between_rounds(ctx: Context, timeouts: State<Counter>) -> String {
    assert!(time_out_question(ctx.clone(), timeouts).await);
    format!("{} {}", get_tenant(), ctx.get::<&str>().unwrap())
}

#[test]
fn between_rounds_a_handler_has_middlewares_context_values_and_no_task_locals() {
    let builder = builder().middleware(set_tenant).middleware(async |ctx: Context, next: Next| {
        ctx.insert(get_tenant());
        next.run().await
    });
    let server = builder.build().unwrap();
    let peer = connect_client(&server, Revision::LATEST);
    let mut interaction = Interaction::call(peer, "get_tenant_between_rounds", json!({}));
    interaction.receive_input_request();
    wait_until("the timeout has fired", || get_count(&server) == 1);
    interaction.send_input_response(accept_confirmation());
    assert_eq!(interaction.receive_text(), "none acme");
}
