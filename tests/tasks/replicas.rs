use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use mcp_fn::replicas::{Backend, MemoryBackend};
use mcp_fn::{Kind, RpcError};

use crate::handlers::{Probe, builder};
use crate::support::{assert_contains, get_text};
use crate::*;

fn replicas() -> [Server; 2] {
    let first = MemoryBackend::new();
    [first.sibling(), first].map(|backend| builder().backend(Arc::new(backend)).build().unwrap())
}

fn runs(servers: &[Server]) -> usize {
    servers.iter().map(|server| server.state::<Probe>().unwrap().runs.load(SeqCst)).sum()
}

#[test]
fn a_parked_call_is_resumed_through_another_replica_and_runs_once() {
    let servers = replicas();
    let [mut holder, mut other] = servers.each_ref().map(connect_client);
    let mut first =
        build_retry("book", &holder.call("book", "{}"), json!({ "guest": accept_value("A") }));
    first["_meta"] = json!({ "progressToken": "second" });
    let asked = other.request_result("tools/call", first.clone());
    assert_eq!(other.receive_method("notifications/progress")["params"]["progressToken"], "second");
    let done = other.request_result(
        "tools/call",
        build_retry("book", &asked, json!({ "room": accept_value("4") })),
    );
    assert_eq!((get_text(&done), &done["resultType"]), ("A in 4", &json!("complete")));
    assert_contains(&other.request_error("tools/call", first).to_string(), &["used already"]);
    assert_eq!(runs(&servers), 1);
}

#[test]
fn a_large_retry_and_its_reply_are_forwarded() {
    let servers = replicas();
    let [mut holder, mut other] = servers.each_ref().map(connect_client);
    let guest = "\"é".repeat(200_000);
    let mut result = holder.call("book", "{}");
    for responses in
        [json!({ "guest": accept_value(&guest) }), json!({ "room": accept_value("4") })]
    {
        result = other.request_result("tools/call", build_retry("book", &result, responses));
    }
    assert!(get_text(&result) == format!("{guest} in 4"));
    assert_eq!(runs(&servers), 1);
}

#[test]
fn cancelling_a_forwarded_retry_stops_the_body_where_it_runs() {
    let servers = replicas();
    let [mut holder, mut other] = servers.each_ref().map(connect_client);
    let mut params =
        build_retry("book", &holder.call("book", "{}"), json!({ "guest": accept_value("nobody") }));
    params["_meta"] = json!({ "progressToken": 1 });
    let id = other.start_request("tools/call", params);
    other.receive_method("notifications/progress");
    other.cancel(id);
    wait_until("the body stops", || servers[0].state::<Probe>().unwrap().stopped.load(SeqCst));
}

#[test]
fn a_state_that_one_replica_has_spent_is_spent_on_all() {
    let servers = replicas();
    let [mut one, mut two] = servers.each_ref().map(connect_client);
    let params =
        build_retry("erase", &one.call("erase", "{}"), json!({ "reason": accept_value("old") }));
    assert_eq!(get_text(&two.request_result("tools/call", params.clone())), "old");
    assert_eq!(one.request_error("tools/call", params)["code"], RpcError::INVALID_PARAMS);
    assert_eq!(runs(&servers), 1);
}

#[test]
fn a_task_is_polled_answered_and_cancelled_through_another_replica() {
    let [mut holder, mut other] = replicas().each_ref().map(connect_client);
    let [answered, cancelled] = [(); 2].map(|()| start_task(&mut holder, "pair", json!({})));
    poll_until(&mut other, &answered, "status", "input_required");
    update_task(
        &mut other,
        &answered,
        json!({ "left": accept_value("L"), "right": accept_value("R") }),
    );
    assert_eq!(get_text(&poll_until(&mut other, &answered, "status", "completed")["result"]), "LR");
    other.request_result("tasks/cancel", cancelled.clone());
    poll_until(&mut other, &cancelled, "status", "cancelled");
}

#[test]
fn changes_reach_listeners_on_every_replica() {
    let [changed, other] = replicas();
    let mut peer = connect_client(&other);
    let wanted = json!({ "toolsListChanged": true, "resourceSubscriptions": ["note://today"] });
    peer.start_request("subscriptions/listen", json!({ "notifications": wanted }));
    peer.receive_method("notifications/subscriptions/acknowledged");
    changed.resource_updated("note://today");
    assert_eq!(
        peer.receive_method("notifications/resources/updated")["params"]["uri"],
        "note://today"
    );
    changed.set_hidden(Kind::Tool, "book", true);
    peer.receive_method("notifications/tools/list_changed");
}

/// A record as the first stored format has it, for a task that `replica` was running.
fn stored(format: u32, replica: &str) -> String {
    let time = json!({ "secs_since_epoch": 1_800_000_000, "nanos_since_epoch": 0 });
    let record = json!({
        "format": format, "owner": "", "replica": replica, "revision": 0, "created": time, "updated": time,
        "lifetime": { "secs": 60, "nanos": 0 }, "message": null, "status": "working",
    });
    record.to_string()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dead_replicas_task_fails_and_a_record_of_another_format_is_refused() {
    let backend = MemoryBackend::new();
    let dead = backend.sibling().replica().to_owned();
    for (id, format) in [("known", 1), ("later", 2)] {
        backend
            .save_task(id, &stored(format, &dead), false, Duration::from_secs(60))
            .await
            .unwrap();
    }
    let late = backend.sibling();
    let mut peer = connect_client(&builder().backend(Arc::new(backend)).build().unwrap());
    let task = peer.request_result("tasks/get", json!({ "taskId": "known" }));
    assert_eq!(
        (&task["status"], &task["createdAt"]),
        (&json!("failed"), &json!("2027-01-15T08:00:00.000Z"))
    );
    let revived = stored(1, late.replica());
    assert!(!late.save_task("known", &revived, false, Duration::from_secs(60)).await.unwrap());
    assert_eq!(peer.request_result("tasks/get", json!({ "taskId": "known" })), task);
    assert_contains(
        &peer.request_error("tasks/get", json!({ "taskId": "later" })).to_string(),
        &["format"],
    );
}
