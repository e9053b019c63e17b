//! Admission at the limits: no deadlock, a bounded wait, and a share for each caller.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use mcp_fn::prelude::*;
use mcp_fn::replicas::MemoryBackend;
use mcp_fn::transport::{Access, MessageSink, OutboundMessage, RequestSource};
use mcp_fn::{Limits, Next, RpcError, ServerBuilder};
use mcp_fn_core::accounting::CallerId;
use mcp_fn_core::protocol::Incoming;
use tokio::sync::{Barrier, Notify};

use crate::support::interaction::{
    Counter, FORM_REVISIONS, Interaction, accept_value, build_retry, connect_authenticated,
    connect_client, get_count,
};
use crate::support::{assert_contains, get_text};
use crate::*;

fn builder(limits: impl FnOnce(&mut Limits)) -> ServerBuilder {
    mcp_fn::server!().state(Counter::default()).state(Notify::new()).limits(limits)
}

#[mcp_tool]
fn reply_at_once() -> &'static str {
    "done"
}

#[mcp_tool(timeout = "50ms")]
fn reply_with_timeout() {}

#[mcp_tool]
async fn run_forever(started: State<Counter>) {
    started.increment();
    std::future::pending().await
}

#[mcp_tool(task)]
async fn run_task_forever() {
    std::future::pending().await
}

#[mcp_tool(task)]
fn finish_task() -> &'static str {
    "done"
}

#[mcp_tool]
async fn ask_for_word(_padding: Option<String>, ctx: Context) -> Result<String, ToolError> {
    Ok(ctx.elicit("word", "A word?").await?)
}

fn listen(peer: &mut Peer) -> Value {
    peer.start_request(
        "subscriptions/listen",
        json!({ "notifications": { "toolsListChanged": true } }),
    );
    peer.receive()
}

#[track_caller]
fn assert_other_caller_is_served(server: &Server) {
    let mut other = connect_as(server, "other", &[]);
    assert_eq!(other.call_text("reply_at_once", "{}"), "done");
    let task = start_task(&mut other, "finish_task", json!({}));
    assert_eq!(wait_for_task(&mut other, &task)["status"], "completed");
    assert_eq!(listen(&mut other)["method"], "notifications/subscriptions/acknowledged");
}

#[test]
fn one_caller_can_fill_the_call_limits_and_another_is_still_served() {
    let server = builder(|_| {}).build().unwrap();
    let Limits { running_calls, waiting_calls, .. } = Limits::default();
    let mut flood = connect_as(&server, "flood", &[]);
    for _ in 0..running_calls + waiting_calls + 1 {
        flood.start_call("run_forever", "{}");
    }
    assert_eq!(flood.receive()["error"]["code"], RpcError::BUSY);
    wait_until("the limit is in use", || get_count(&server) == running_calls);
    assert_other_caller_is_served(&server);
    assert_eq!(get_count(&server), running_calls);
}

#[test]
fn one_callers_sleeping_tasks_do_not_block_another() {
    let server = builder(|_| {}).build().unwrap();
    let mut flood = connect_as(&server, "flood", &[]);
    for _ in 0..Limits::default().running_calls {
        start_task(&mut flood, "run_task_forever", json!({}));
    }
    assert_other_caller_is_served(&server);
}

#[test]
fn one_callers_unfetched_tasks_do_not_block_others_and_are_not_evicted() {
    let server = builder(|limits| limits.tasks = 40).build().unwrap();
    let mut flood = connect_as(&server, "flood", &[]);
    let unfetched = [(); 40].map(|()| start_task(&mut flood, "finish_task", json!({})));
    assert_eq!(
        flood.request_error("tools/call", json!({ "name": "finish_task" }))["code"],
        RpcError::BUSY
    );
    assert_other_caller_is_served(&server);
    // These are more than the reserve holds.
    for index in 0..12 {
        start_task(
            &mut connect_as(&server, &format!("caller {index}"), &[]),
            "finish_task",
            json!({}),
        );
    }
    for task in &unfetched {
        assert_eq!(get_text(&wait_for_task(&mut flood, task)["result"]), "done");
    }
}

#[test]
fn a_small_call_is_served_while_the_memory_budget_is_exhausted() {
    let server = builder(|_| {}).build().unwrap();
    let budget = server.request_budget();
    let _charge = budget.charge(CallerId::unique(), 2 * budget.limit());
    let mut peer = connect_as(&server, "one", &[]);
    assert_eq!(peer.call_text("reply_at_once", "{}"), "done");
    let large = json!({ "name": "ask_for_word", "arguments": { "padding": "x".repeat(2000) } });
    assert_eq!(peer.request_error("tools/call", large)["code"], RpcError::BUSY);
}

#[test]
fn one_callers_listeners_do_not_block_another() {
    let server = builder(|limits| limits.listeners = 40).build().unwrap();
    let mut flood = connect_as(&server, "flood", &[]);
    for _ in 0..40 {
        assert_eq!(listen(&mut flood)["method"], "notifications/subscriptions/acknowledged");
    }
    assert_eq!(listen(&mut flood)["error"]["code"], RpcError::BUSY);
    assert_other_caller_is_served(&server);
}

#[test]
fn fetched_tasks_are_evicted_least_recently_fetched_first() {
    let mut peer = connect_as(&builder(|limits| limits.tasks = 3).build().unwrap(), "one", &[]);
    let unfetched = start_task(&mut peer, "finish_task", json!({}));
    let mut fetched = Vec::new();
    for _ in 0..10 {
        let task = start_task(&mut peer, "finish_task", json!({}));
        wait_for_task(&mut peer, &task);
        fetched.push(task);
    }
    wait_until("an old task is gone", || {
        peer.request("tasks/get", fetched[7].clone())["error"]["code"] == RpcError::INVALID_PARAMS
    });
    for task in [&unfetched, &fetched[8], &fetched[9]] {
        assert_eq!(wait_for_task(&mut peer, task)["status"], "completed");
    }
}

#[test]
fn the_wait_for_a_permit_ends_with_busy() {
    for (tool, queue_timeout) in [("reply_with_timeout", 3_600_000), ("reply_at_once", 50)] {
        let builder = builder(|limits| {
            limits.running_calls = 1;
            limits.queue_timeout = Duration::from_millis(queue_timeout);
        });
        let server = builder.build().unwrap();
        let mut peer = Peer::new(&server, Revision::LATEST);
        peer.start_call("run_forever", "{}");
        wait_until("the permit is taken", || get_count(&server) == 1);
        let error = peer.request_error("tools/call", json!({ "name": tool }));
        assert_eq!(error["code"], RpcError::BUSY);
        assert_contains(&error.to_string(), &["50ms", "nothing ran"]);
    }
}

#[test]
fn retries_that_cross_between_full_replicas_all_complete() {
    const CALL_COUNT: usize = 8;
    // Holds each retry until all have a permit on the replica that forwards them.
    let barrier = Arc::new(Barrier::new(2 * CALL_COUNT));
    let first_backend = MemoryBackend::new();
    let servers = [first_backend.sibling(), first_backend].map(|backend| {
        let barrier = Arc::clone(&barrier);
        let builder =
            builder(|limits| limits.running_calls = CALL_COUNT).backend(Arc::new(backend));
        let builder = builder.middleware(move |ctx: Context, next: Next| {
            let barrier = Arc::clone(&barrier);
            async move {
                if ctx.params::<Value>()?.get("requestState").is_some() {
                    barrier.wait().await;
                }
                next.run().await
            }
        });
        builder.build().unwrap()
    });
    let mut peers = servers.each_ref().map(|server| connect_as(server, "one", &[]));
    let params = json!({ "name": "ask_for_word" });
    let suspended = peers
        .each_mut()
        .map(|peer| [(); CALL_COUNT].map(|()| peer.request_result("tools/call", params.clone())));
    for (peer, other_replicas_calls) in peers.iter_mut().rev().zip(&suspended) {
        for asked in other_replicas_calls {
            peer.start_request(
                "tools/call",
                build_retry(&params, asked, json!({ "word": accept_value("hi") })),
            );
        }
    }
    for peer in &mut peers {
        for _ in 0..CALL_COUNT {
            assert_eq!(get_text(&peer.receive()["result"]), "hi");
        }
    }
}

#[test]
fn a_large_suspended_call_evicts_no_other_callers() {
    for revision in FORM_REVISIONS {
        let builder = builder(|limits| {
            limits.message_bytes = 100_000;
            limits.held_bytes = 400_000;
        });
        let server = builder.build().unwrap();
        let mut small = Interaction::call(
            connect_authenticated(&server, revision, "small"),
            "ask_for_word",
            json!({}),
        );
        small.receive_input_request();
        let arguments = json!({ "padding": "x".repeat(99_600) });
        let _large_calls = [(); 4].map(|()| {
            let peer = connect_authenticated(&server, revision, "large");
            let mut talk = Interaction::call(peer, "ask_for_word", arguments.clone());
            talk.receive_input_request();
            talk
        });
        small.send_input_response(accept_value("kept"));
        assert_eq!(small.receive_text(), "kept");
    }
}

#[mcp_tool]
async fn abandon_question(ctx: Context, abandoned: State<Counter>, signal: State<Notify>) {
    tokio::select! {
        _ = ctx.elicit::<String>("word", "A word?") => {}
        () = signal.notified() => {}
    }
    abandoned.increment();
    std::future::pending().await
}

#[test]
fn a_call_that_drops_its_question_holds_a_permit_again() {
    for revision in FORM_REVISIONS {
        let builder = builder(|limits| {
            limits.running_calls = 1;
            limits.waiting_calls = 0;
        });
        let server = builder.build().unwrap();
        let mut talk =
            Interaction::call(connect_client(&server, revision), "abandon_question", json!({}));
        talk.receive_input_request();
        server.state::<Notify>().unwrap().notify_one();
        wait_until("the question is dropped", || get_count(&server) == 1);
        let error = talk.peer.request_error("tools/call", json!({ "name": "reply_at_once" }));
        assert_eq!(error["code"], RpcError::BUSY);
    }
}

struct ChannelSink(mpsc::Sender<OutboundMessage>);

impl MessageSink for ChannelSink {
    fn send(&self, message: OutboundMessage) {
        self.0.send(message).unwrap();
    }
}

#[test]
fn a_dropped_job_replies_once_and_releases_its_permit() {
    let builder = builder(|limits| {
        limits.running_calls = 1;
        limits.waiting_calls = 0;
    });
    let connection = builder.build().unwrap().connect();
    let (sender, messages) = mpsc::channel();
    let origin = RequestSource::new(Arc::new(ChannelSink(sender)), Access::Local);
    let request =
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"reply_at_once"}}"#;
    let receive = || connection.receive(Incoming::parse(request.into(), 128), &origin).unwrap();
    drop(receive());
    receive().run();
    let codes: Vec<_> = messages
        .try_iter()
        .map(|message| match message {
            OutboundMessage::Reply { error, .. } => error,
            other => panic!("not a reply: {other:?}"),
        })
        .collect();
    assert_eq!(codes, [Some(RpcError::INTERNAL_ERROR), None]);
}

/// Only Linux tells the executor whether a thread computes or sleeps.
#[cfg(target_os = "linux")]
#[test]
fn calls_that_compute_run_on_few_threads() {
    const CALL_COUNT: usize = 200;
    let running_count = Arc::new(AtomicUsize::new(0));
    let compute = mcp_fn::Item::tool("compute", move |(), _| {
        let concurrency = running_count.fetch_add(1, Ordering::SeqCst) + 1;
        for step in 0..1_000_000_u32 {
            std::hint::black_box(step);
        }
        running_count.fetch_sub(1, Ordering::SeqCst);
        async move { Ok(concurrency) }
    });
    let mut peer = Peer::new(&builder(|_| {}).item(compute).build().unwrap(), Revision::LATEST);
    for _ in 0..CALL_COUNT {
        peer.start_call("compute", "{}");
    }
    let concurrency = (0..CALL_COUNT).map(|_| get_text(&peer.receive()["result"]).parse().unwrap());
    let max_concurrency: usize = concurrency.max().unwrap();
    let core_count = std::thread::available_parallelism().unwrap().get();
    assert!(max_concurrency <= core_count + 16, "{max_concurrency} calls ran at once");
}

#[test]
fn calls_that_block_all_run_at_once() {
    const CALL_COUNT: usize = 100;
    let barrier = std::sync::Barrier::new(CALL_COUNT);
    let block = mcp_fn::Item::tool("block", move |(), _| {
        barrier.wait();
        async { Ok("done") }
    });
    let mut peer = Peer::new(&builder(|_| {}).item(block).build().unwrap(), Revision::LATEST);
    for _ in 0..CALL_COUNT {
        peer.start_call("block", "{}");
    }
    for _ in 0..CALL_COUNT {
        assert_eq!(get_text(&peer.receive()["result"]), "done");
    }
}
