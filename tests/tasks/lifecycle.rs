use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use mcp_fn::{Identity, RpcError};

use crate::handlers::{Probe, builder};
use crate::support::{assert_contains, get_text, read_log};
use crate::*;

#[test]
fn a_task_reports_progress_and_then_its_result() {
    let server = builder().build().unwrap();
    let mut peer = connect_client(&server);
    assert_eq!(peer.negotiation_result["capabilities"]["extensions"][EXTENSION], json!({}));
    let task = start_task(&mut peer, "export", json!({}));
    assert_eq!(poll_until(&mut peer, &task, "statusMessage", "1 of 4")["status"], "working");
    server.state::<Probe>().unwrap().may_finish.store(true, SeqCst);
    assert_eq!(
        get_text(&poll_until(&mut peer, &task, "status", "completed")["result"]),
        "exported"
    );
    assert_eq!(peer.drain_unread(), [] as [Value; 0]);
}

#[test]
fn a_client_without_the_extension_gets_an_ordinary_call_unless_a_task_is_required() {
    let server = builder().build().unwrap();
    server.state::<Probe>().unwrap().may_finish.store(true, SeqCst);
    for revision in Revision::ALL {
        let mut peer = Peer::new(&server, revision);
        assert_eq!(peer.call_text("export", "{}"), "exported");
        let poll = peer.request_error("tasks/get", json!({ "taskId": "x" }));
        if revision.is_stateless() {
            let error = peer.request_error(
                "tools/call",
                json!({ "name": "sized", "arguments": { "bytes": 1 } }),
            );
            assert_eq!(
                error["data"]["requiredCapabilities"],
                json!({ "extensions": { EXTENSION: {} } })
            );
            assert_eq!([&error["code"], &poll["code"]], [RpcError::MISSING_CAPABILITY; 2]);
        } else {
            assert_contains(&peer.call_error("sized", r#"{"bytes":1}"#), &["tasks extension"]);
            assert_eq!(poll["code"], RpcError::METHOD_NOT_FOUND);
        }
    }
}

#[test]
fn bad_arguments_are_refused_before_there_is_a_task() {
    assert_contains(
        &connect_client(&builder().build().unwrap()).call_error("sized", "{}"),
        &["bytes: missing"],
    );
}

#[test]
fn cancelling_ends_the_task_and_tells_a_blocking_handler() {
    let server = builder().build().unwrap();
    let mut peer = connect_client(&server);
    let task = start_task(&mut peer, "export", json!({}));
    poll_until(&mut peer, &task, "statusMessage", "1 of 4");
    peer.request_result("tasks/cancel", task.clone());
    poll_until(&mut peer, &task, "status", "cancelled");
    wait_until("the handler stops", || server.state::<Probe>().unwrap().stopped.load(SeqCst));
    peer.request_result("tasks/cancel", task.clone());
    assert_eq!(peer.request_result("tasks/get", task)["status"], "cancelled");
}

#[test]
fn an_error_or_a_timeout_completes_the_task_and_a_panic_fails_it_masked() {
    read_log();
    let mut peer = connect_client(&builder().build().unwrap());
    for (tool, message) in [("refuses", "No such report."), ("endless", "Timed out after 30ms.")] {
        let task = start_task(&mut peer, tool, json!({}));
        let result = &poll_until(&mut peer, &task, "status", "completed")["result"];
        assert_eq!((get_text(result), &result["isError"]), (message, &json!(true)));
    }
    let task = start_task(&mut peer, "panics", json!({}));
    let failed = poll_until(&mut peer, &task, "status", "failed");
    assert!(!failed.to_string().contains("secret"), "{failed}");
    let reference = failed["error"]["message"].as_str().unwrap().rsplit(' ').next().unwrap();
    assert_contains(&read_log(), &["secret detail", reference.trim_end_matches('.')]);
}

#[test]
fn ask_is_answered_before_the_task_exists_and_no_key_is_used_twice() {
    let mut peer = connect_client(&builder().build().unwrap());
    let asked = peer.call("interview", "{}");
    assert_eq!((&asked["resultType"], asked.get("taskId")), (&json!("input_required"), None));
    let handle = peer.request_result(
        "tools/call",
        build_retry("interview", &asked, json!({ "name": accept_value("A") })),
    );
    let task = json!({ "taskId": handle["taskId"] });
    for (key, answer) in [("fact", "tall"), ("fact-2", "kind")] {
        wait_until(key, || {
            peer.request_result("tasks/get", task.clone())["inputRequests"].get(key).is_some()
        });
        update_task(
            &mut peer,
            &task,
            json!({ "fact": accept_value("tall"), key: accept_value(answer) }),
        );
    }
    assert_eq!(
        get_text(&poll_until(&mut peer, &task, "status", "completed")["result"]),
        "A: tall, kind"
    );
}

#[test]
fn joined_questions_can_be_answered_one_at_a_time() {
    let mut peer =
        connect_client(&builder().limits(|limits| limits.running_calls = 1).build().unwrap());
    let task = start_task(&mut peer, "pair", json!({}));
    let keys = |seen: &Value| seen["inputRequests"].as_object().map_or(0, |open| open.len());
    assert_eq!(keys(&poll_until(&mut peer, &task, "status", "input_required")), 2);
    update_task(&mut peer, &task, json!({ "right": accept_value("R") }));
    wait_until("one is left", || keys(&peer.request_result("tasks/get", task.clone())) == 1);
    update_task(&mut peer, &task, json!({ "left": accept_value("L") }));
    assert_eq!(get_text(&poll_until(&mut peer, &task, "status", "completed")["result"]), "LR");
}

#[test]
fn a_question_that_nobody_answers_fails_its_task() {
    let server = builder().limits(|limits| limits.answer_timeout = Duration::from_millis(40));
    let mut peer = connect_client(&server.build().unwrap());
    let task = start_task(&mut peer, "pair", json!({}));
    let failed = poll_until(&mut peer, &task, "status", "failed");
    assert_contains(&failed["error"].to_string(), &["not answered in time"]);
}

#[test]
fn a_task_is_its_callers_alone_whatever_their_token() {
    let server = builder().build().unwrap();
    let caller =
        |identity| open_with_tasks(Peer::with_access(&server, server.resolve_access(identity)));
    let task = start_task(&mut caller(Identity::new("issuer", "one")), "pair", json!({}));
    let unknown =
        connect_client(&server).request_error("tasks/get", json!({ "taskId": "0".repeat(32) }));
    for mut other in [
        caller(Identity::new("issuer", "two")),
        caller(Identity::new("other", "one")),
        connect_client(&server),
    ] {
        for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
            assert_eq!(other.request_error(method, task.clone()), unknown);
        }
    }
    let mut refreshed = caller(Identity::new("issuer", "one").with_scopes(["more"]));
    poll_until(&mut refreshed, &task, "status", "input_required");
}

#[test]
fn tasks_are_bounded_in_number_until_they_expire() {
    let server = builder()
        .limits(|limits| (limits.tasks, limits.task_lifetime) = (1, Duration::from_secs(1)));
    let server = server.build().unwrap();
    let mut peer = connect_client(&server);
    let task = start_task(&mut peer, "export", json!({}));
    assert_eq!(
        peer.request_error("tools/call", json!({ "name": "refuses" }))["code"],
        RpcError::BUSY
    );
    std::thread::sleep(Duration::from_millis(1200));
    assert_eq!(
        peer.request_result("tasks/get", task.clone())["status"],
        "working",
        "it outlives its lifetime"
    );
    server.state::<Probe>().unwrap().may_finish.store(true, SeqCst);
    wait_until("it expires", || peer.request("tasks/get", task.clone()).get("error").is_some());
    start_task(&mut peer, "refuses", json!({}));
}

#[test]
fn a_result_larger_than_the_stored_size_is_still_delivered() {
    let mut peer =
        connect_client(&builder().limits(|limits| limits.task_bytes = 2000).build().unwrap());
    for bytes in [2001, 1500] {
        let task = start_task(&mut peer, "sized", json!({ "bytes": bytes }));
        assert_eq!(
            get_text(&poll_until(&mut peer, &task, "status", "completed")["result"]).len(),
            bytes
        );
    }
}
