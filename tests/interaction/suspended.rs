//! Calls that wait for an answer: their bounds, and what they hold meanwhile.

use std::time::Duration;

use mcp_fn::prelude::*;
use mcp_fn::{Limits, Revision, Server};
use tokio::sync::Notify;

use crate::support::interaction::{
    Counter, FORM_REVISIONS, Interaction, accept_confirmation, accept_value, build_retry,
    connect_authenticated, connect_client, get_count, get_input_keys,
};
use crate::support::{assert_contains, get_text, wait_until};

fn server(limits: impl FnOnce(&mut Limits)) -> Server {
    mcp_fn::server!().state(Counter::default()).state(Notify::new()).limits(limits).build().unwrap()
}

/// Counts the bodies that have ended, however they did.
struct Ending(State<Counter>);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.increment();
    }
}

#[mcp_tool]
async fn echo(ctx: Context, ended: State<Counter>) -> Result<String, ToolError> {
    let _ending = Ending(ended);
    Ok(ctx.elicit("word", "A word?").await?)
}

#[mcp_tool]
fn echo_plainly(ctx: Context, ended: State<Counter>) -> Result<String, ToolError> {
    ctx.wait(echo(ctx.clone(), ended))
}

#[mcp_tool]
async fn pair(ctx: Context) -> Result<u8, ToolError> {
    let (a, b) = tokio::try_join!(ctx.elicit::<u8>("n", "One?"), ctx.elicit::<u8>("n", "Two?"))?;
    Ok(a * 10 + b)
}

#[mcp_tool]
fn quick() -> &'static str {
    "quick"
}

const ECHOES: [&str; 2] = ["echo", "echo_plainly"];

/// Checks that a call whose question was given up says so.
#[track_caller]
fn assert_given_up(mut talk: Interaction, revision: Revision) {
    if revision.is_stateless() {
        talk.send_input_response(accept_value("late"));
        assert_eq!(talk.receive_reply()["error"]["code"], -32602);
    } else {
        assert_contains(&talk.receive_tool_error(), &["no answer"]);
        talk.peer.receive_method("notifications/cancelled");
    }
}

#[test]
fn a_waiting_call_does_not_count_as_running() {
    for revision in FORM_REVISIONS {
        for tool in ECHOES {
            let server = server(|limits| limits.running_calls = 1);
            let mut talks = [(); 3]
                .map(|()| Interaction::call(connect_client(&server, revision), tool, json!({})));
            talks.iter_mut().for_each(|talk| drop(talk.receive_input_request()));
            assert_eq!(connect_client(&server, revision).call_text("quick", "{}"), "quick");
            talks.iter_mut().for_each(|talk| talk.send_input_response(accept_value("hi")));
            talks.iter_mut().for_each(|talk| assert_eq!(talk.receive_text(), "hi"));
        }
    }
}

#[test]
fn nor_does_one_that_has_half_of_its_answers() {
    for revision in FORM_REVISIONS {
        let server = server(|limits| limits.running_calls = 1);
        let mut talk = Interaction::call(connect_client(&server, revision), "pair", json!({}))
            .respond_with(accept_value(1));
        assert_eq!(talk.receive_input_request()["params"]["message"], "Two?");
        for _ in 0..20 {
            assert_eq!(connect_client(&server, revision).call_text("quick", "{}"), "quick");
        }
        talk.send_input_response(accept_value(2));
        assert_eq!(talk.receive_text(), "12");
    }
}

#[test]
fn past_the_limit_a_caller_loses_their_own_oldest_call() {
    for revision in FORM_REVISIONS {
        for tool in ECHOES {
            let server = server(|limits| limits.suspended_calls = 2);
            let [mut other, oldest, mut newest] = ["other", "flood", "flood"].map(|caller| {
                let mut talk = Interaction::call(
                    connect_authenticated(&server, revision, caller),
                    tool,
                    json!({}),
                );
                talk.receive_input_request();
                talk
            });
            wait_until("the oldest body has ended", || get_count(&server) == 1);
            assert_given_up(oldest, revision);
            for talk in [&mut other, &mut newest] {
                talk.send_input_response(accept_value("kept"));
                assert_eq!(talk.receive_text(), "kept");
            }
        }
    }
}

#[test]
fn an_abandoned_call_ends_by_itself() {
    for revision in FORM_REVISIONS {
        for tool in ECHOES {
            let server = server(|limits| limits.answer_timeout = Duration::from_millis(20));
            let mut talk = Interaction::call(connect_client(&server, revision), tool, json!({}));
            talk.receive_input_request();
            wait_until("the body has ended", || get_count(&server) == 1);
            assert_given_up(talk, revision);
        }
    }
}

#[test]
fn cancelling_a_call_ends_its_wait() {
    for tool in ECHOES {
        let server = server(|_| {});
        let mut peer = connect_client(&server, Revision::LATEST_HANDSHAKE);
        let id = peer.start_call(tool, "{}");
        peer.receive_method("elicitation/create");
        peer.cancel(id);
        wait_until("the body has ended", || get_count(&server) == 1);
        assert_eq!(peer.drain_unread(), [] as [serde_json::Value; 0]);
    }
}

#[mcp_tool]
async fn change_mind(ctx: Context, moved: State<Counter>) -> Result<&'static str, ToolError> {
    let signal = ctx.state::<Notify>().unwrap();
    tokio::select! {
        _ = ctx.elicit::<Confirm>("sure", "Delete one file?") => return Ok("one"),
        () = signal.notified() => {}
    }
    let (all, ()) = tokio::join!(ctx.elicit::<Confirm>("sure", "Delete all?"), async {
        moved.increment();
    });
    Ok(all.map(|_| "all")?)
}

#[test]
fn an_answer_never_goes_to_a_question_that_was_not_shown() {
    let (server, params) = (server(|_| {}), json!({ "name": "change_mind" }));
    let mut peer = connect_client(&server, Revision::LATEST);
    let asked = peer.request_result("tools/call", params.clone());
    server.state::<Notify>().unwrap().notify_one();
    wait_until("the body asks something else", || get_count(&server) == 1);
    let asked = peer.request_result(
        "tools/call",
        build_retry(&params, &asked, json!({ "sure": accept_confirmation() })),
    );
    assert_eq!(get_input_keys(&asked), ["sure"]);
    assert_eq!(asked["inputRequests"]["sure"]["params"]["message"], "Delete all?");
    let result = peer.request_result(
        "tools/call",
        build_retry(&params, &asked, json!({ "sure": accept_confirmation() })),
    );
    assert_eq!(get_text(&result), "all");
}

#[mcp_tool]
async fn report_later(ctx: Context) -> Result<(), ToolError> {
    ctx.elicit::<Confirm>("sure", "Go?").await?;
    ctx.progress(1, 1);
    ctx.log(LogLevel::Debug, "resumed");
    Ok(())
}

#[test]
fn a_resumed_call_uses_the_progress_token_and_log_level_of_its_retry() {
    let mut peer = connect_client(&server(|_| {}), Revision::LATEST);
    let mut params = json!({ "name": "report_later", "_meta": { "progressToken": "first" } });
    let asked = peer.request_result("tools/call", params.clone());
    params["_meta"] =
        json!({ "progressToken": "next", "io.modelcontextprotocol/logLevel": "debug" });
    peer.request_result(
        "tools/call",
        build_retry(&params, &asked, json!({ "sure": accept_confirmation() })),
    );
    assert_eq!(peer.receive_method("notifications/progress")["params"]["progressToken"], "next");
    assert_eq!(peer.receive_method("notifications/message")["params"]["data"], "resumed");
}
