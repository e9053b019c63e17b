//! Progress, log messages, cancellation, and what a handler knows of its client.

use std::time::{Duration, Instant};

use mcp_fn::prelude::*;
use mcp_fn::{Capability, Revision, Server};
use serde_json::Value;

use crate::support::interaction::{Counter, connect_client, get_count};
use crate::support::{Peer, wait_until};

fn server() -> Server {
    mcp_fn::server!().state(Counter::default()).build().unwrap()
}

/// The `params` of the notifications that a call sends before its reply.
fn heard(peer: &mut Peer, tool: &str, arguments: Value, meta: Value) -> Vec<Value> {
    peer.start_request(
        "tools/call",
        json!({ "name": tool, "arguments": arguments, "_meta": meta }),
    );
    let messages = std::iter::repeat_with(|| peer.receive());
    messages.map_while(|message| message.get("params").cloned()).collect()
}

#[mcp_tool]
fn count_to(last: u32, ctx: Context) {
    (1..=last).for_each(|done| ctx.progress(done, last));
}

#[mcp_tool]
fn wander(ctx: Context) {
    for done in [0.0, 2.0, 2.0, 1.0, f64::NAN, f64::INFINITY, 2.5] {
        ctx.progress_message(done, (), "on the way");
    }
}

#[mcp_tool]
async fn stall(ctx: Context) {
    (1..=1000).for_each(|done| ctx.progress(done, ()));
    std::future::pending().await
}

#[test]
fn progress_goes_out_only_when_asked_for() {
    for revision in Revision::ALL {
        let mut peer = connect_client(&server(), revision);
        assert!(heard(&mut peer, "count_to", json!({ "last": 3 }), json!({})).is_empty());
        for token in [json!("a"), json!(0)] {
            let meta = json!({ "progressToken": token });
            let report = |done| json!({ "progressToken": token, "progress": done, "total": 3 });
            assert_eq!(
                heard(&mut peer, "count_to", json!({ "last": 3 }), meta),
                [1, 2, 3].map(report)
            );
        }
    }
}

#[test]
fn progress_only_increases() {
    for revision in Revision::ALL {
        let meta = json!({ "progressToken": 1 });
        let reports = heard(&mut connect_client(&server(), revision), "wander", json!({}), meta);
        let done: Vec<_> = reports.iter().map(|one| one["progress"].as_f64().unwrap()).collect();
        assert_eq!(done, [0.0, 2.0, 2.5]);
        assert_eq!(reports[0].get("total"), None);
        assert_eq!(reports[0]["message"].is_string(), revision > Revision::V2024_11_05);
    }
}

#[test]
fn a_tight_loop_is_throttled_and_its_last_value_goes_out() {
    for revision in Revision::ALL {
        let (mut peer, start) = (connect_client(&server(), revision), Instant::now());
        let meta = json!({ "progressToken": 1 });
        let reports = heard(&mut peer, "count_to", json!({ "last": 50_000 }), meta);
        assert!(reports.len() as u128 <= 18 + start.elapsed().as_millis() / 50, "{reports:?}");
        assert_eq!(reports.last().unwrap()["progress"], 50_000);

        // It does not wait for the call to end.
        peer.start_request(
            "tools/call",
            json!({ "name": "stall", "_meta": { "progressToken": 2 } }),
        );
        peer.receive_where(|message| message["params"]["progress"] == 1000);
    }
}

#[mcp_tool]
fn chatter(ctx: Context) {
    ctx.log(LogLevel::Debug, "detail");
    ctx.log(LogLevel::Info, "news");
    ctx.log(LogLevel::Error, json!({ "disk": "full" }));
}

#[test]
fn log_messages_follow_the_level_that_the_client_set() {
    for revision in Revision::ALL {
        let mut peer = connect_client(&server(), revision);
        let unasked = heard(&mut peer, "chatter", json!({}), json!({}));
        assert_eq!(unasked.len(), if revision.is_stateless() { 0 } else { 2 });
        for (level, expected) in [("debug", 3), ("warning", 1)] {
            let mut meta = json!({});
            if revision.is_stateless() {
                meta["io.modelcontextprotocol/logLevel"] = json!(level);
            } else {
                peer.request_result("logging/setLevel", json!({ "level": level }));
            }
            let messages = heard(&mut peer, "chatter", json!({}), meta);
            assert_eq!(messages.len(), expected);
            assert_eq!(
                messages[expected - 1],
                json!({ "level": "error", "data": { "disk": "full" } })
            );
        }
    }
}

#[mcp_tool]
fn poll(ctx: Context, steps: State<Counter>) {
    steps.increment();
    while !ctx.is_cancelled() {
        std::thread::sleep(Duration::from_millis(1));
    }
    ctx.progress(1, 1);
    steps.increment();
}

#[mcp_tool]
async fn watch(ctx: Context, steps: State<Counter>) {
    tokio::join!(ctx.cancelled(), async { steps.increment() });
    ctx.progress(1, 1);
    steps.increment();
}

#[test]
fn a_handler_hears_of_cancellation_and_nothing_more_is_sent() {
    for revision in Revision::ALL {
        for (tool, can_answer) in
            [("poll", true), ("poll", false), ("watch", true), ("watch", false)]
        {
            let server = server();
            let mut peer = if can_answer { connect_client } else { Peer::new }(&server, revision);
            let params = json!({ "name": tool, "_meta": { "progressToken": 1 } });
            let id = peer.start_request("tools/call", params);
            wait_until("it has started", || get_count(&server) == 1);
            peer.cancel(id);
            wait_until("it has noticed", || get_count(&server) == 2);
            assert_eq!(peer.drain_unread(), [] as [Value; 0]);
        }
    }
}

#[mcp_tool]
fn who(ctx: Context) -> String {
    let (name, team) = (ctx.client_info().unwrap().name, ctx.meta("com.example/team").unwrap());
    let (declared, forms) = (ctx.client_capabilities(), ctx.client_supports(Capability::Forms));
    format!("{name} {} {team} {} {forms}", ctx.revision(), declared["roots"])
}

#[test]
fn a_handler_knows_its_client_and_the_meta_of_its_request() {
    for revision in Revision::ALL {
        let params = json!({ "name": "who", "_meta": { "com.example/team": 7 } });
        let result = connect_client(&server(), revision).request_result("tools/call", params);
        let forms = revision >= Revision::V2025_06_18;
        assert_eq!(crate::support::get_text(&result), format!("peer {revision} 7 {{}} {forms}"));
    }
}
