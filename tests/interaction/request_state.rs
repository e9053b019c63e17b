//! Every way to misuse a `requestState`, for `#[ask]` and for a suspended body.

use std::time::Duration;

use mcp_fn::prelude::*;
use mcp_fn::{Revision, Server, ServerBuilder};
use serde_json::Value;

use crate::support::interaction::{
    Counter, accept_confirmation, build_retry, connect_authenticated, connect_client, get_count,
    get_input_keys,
};
use crate::support::{Peer, assert_contains, get_text};

const TOOLS: [&str; 2] = ["upfront", "midway"];

#[mcp_tool]
fn upfront(name: &str, size: u8, #[ask("Sure?")] sure: Confirm, runs: State<Counter>) -> String {
    runs.increment();
    format!("{name} {size} {sure:?}")
}

#[mcp_tool]
async fn midway(name: String, size: u8, ctx: Context) -> Result<String, ToolError> {
    let sure: Confirm = ctx.elicit("sure", "Sure?").await?;
    ctx.state::<Counter>().unwrap().increment();
    Ok(format!("{name} {size} {sure:?}"))
}

#[mcp_prompt(name = "upfront")]
fn upfront_prompt(name: &str, size: u8, #[ask("Sure?")] sure: Confirm) -> String {
    format!("{name} {size} {sure:?}")
}

fn builder() -> ServerBuilder {
    mcp_fn::server!().state(Counter::default())
}

fn params(tool: &str) -> Value {
    json!({ "name": tool, "arguments": { "name": "logs", "size": 1 } })
}

/// Starts a call, and gives the retry that would confirm it.
fn confirmation(peer: &mut Peer, tool: &str) -> Value {
    let asked = peer.request_result("tools/call", params(tool));
    assert_eq!(get_input_keys(&asked), ["sure"]);
    build_retry(&params(tool), &asked, json!({ "sure": accept_confirmation() }))
}

fn each_tool(test: impl Fn(&Server, &mut Peer, Value)) {
    for tool in TOOLS {
        let server = builder().build().unwrap();
        let mut peer = connect_authenticated(&server, Revision::LATEST, "owner");
        let confirmation = confirmation(&mut peer, tool);
        test(&server, &mut peer, confirmation);
    }
}

#[track_caller]
fn assert_refused(peer: &mut Peer, params: Value, why: &str) {
    let error = peer.request_error("tools/call", params);
    assert_eq!(error["code"], -32602);
    assert_contains(error["message"].as_str().unwrap(), &["requestState", why]);
}

#[test]
fn a_state_is_used_once() {
    each_tool(|server, peer, confirmation| {
        assert_eq!(
            get_text(&peer.request_result("tools/call", confirmation.clone())),
            "logs 1 Confirm"
        );
        assert_refused(peer, confirmation, "used already");
        assert_eq!(get_count(server), 1);
    });
}

#[test]
fn of_many_copies_at_once_only_one_runs() {
    each_tool(|server, peer, confirmation| {
        let ids: Vec<_> =
            (0..50).map(|_| peer.start_request("tools/call", confirmation.clone())).collect();
        let served = ids.into_iter().filter(|&id| peer.receive_reply(id).get("result").is_some());
        assert_eq!((served.count(), get_count(server)), (1, 1));
    });
}

#[test]
fn a_declined_state_cannot_be_confirmed_later() {
    each_tool(|server, peer, confirmation| {
        let mut declined = confirmation.clone();
        declined["inputResponses"]["sure"] = json!({ "action": "decline" });
        assert_eq!(peer.request_result("tools/call", declined)["isError"], true);
        assert_refused(peer, confirmation, "used already");
        assert_eq!(get_count(server), 0);
    });
}

#[test]
fn an_altered_state_is_refused_and_harms_nothing() {
    each_tool(|server, peer, confirmation| {
        let state = confirmation["requestState"].as_str().unwrap();
        let flipped = (0..state.len()).map(|at| {
            let other = if &state[at..=at] == "A" { "B" } else { "A" };
            json!([&state[..at], other, &state[at + 1..]].concat())
        });
        let others =
            [json!(""), json!(state[1..]), json!(format!("{state}A")), json!(7), json!({})];
        for altered in flipped.chain(others) {
            let mut params = confirmation.clone();
            params["requestState"] = altered;
            assert_refused(peer, params, "altered");
        }
        assert_eq!(get_count(server), 0);
        peer.request_result("tools/call", confirmation);
        assert_eq!(get_count(server), 1);
    });
}

#[test]
fn a_state_cannot_move_to_another_call_caller_or_server() {
    each_tool(|server, peer, confirmation| {
        let mut moved = confirmation.clone();
        moved["arguments"]["name"] = json!("users");
        assert_refused(peer, moved, "another call");
        let mut moved = confirmation.clone();
        moved["name"] = json!(TOOLS[usize::from(confirmation["name"] == TOOLS[0])]);
        assert_refused(peer, moved, "another call");
        assert_eq!(peer.request_error("prompts/get", confirmation.clone())["code"], -32602);
        for mut other in [
            connect_authenticated(server, Revision::LATEST, "other"),
            connect_client(server, Revision::LATEST),
            connect_authenticated(&builder().build().unwrap(), Revision::LATEST, "owner"),
        ] {
            assert_refused(&mut other, confirmation.clone(), "caller or server");
        }
        assert_eq!(get_count(server), 0);
    });
}

#[test]
fn a_retry_may_use_another_connection_and_key_order() {
    each_tool(|server, _, mut confirmation| {
        let mut peer = connect_authenticated(server, Revision::LATEST, "owner");
        confirmation["arguments"] = json!("<>");
        let request = peer.build_request("tools/call", confirmation).to_string();
        peer.send_raw(request.replace("\"<>\"", r#"{ "size": 1, "name": "l\u006fgs" }"#));
        assert_eq!(get_text(&peer.receive()["result"]), "logs 1 Confirm");
    });
}

#[test]
fn a_state_expires() {
    let life = Duration::from_millis(20);
    let server = builder().limits(|limits| limits.answer_timeout = life).build().unwrap();
    let mut peer = connect_client(&server, Revision::LATEST);
    for tool in TOOLS {
        let confirmation = confirmation(&mut peer, tool);
        std::thread::sleep(life * 2);
        assert_refused(&mut peer, confirmation, "expired");
    }
    assert_eq!(get_count(&server), 0);
}

#[test]
fn missing_answers_are_asked_again_and_extra_ones_ignored() {
    each_tool(|server, peer, confirmation| {
        let mut asked = confirmation.clone();
        for answers in [
            json!({}),
            json!(null),
            json!({ "other": accept_confirmation() }),
            json!({ "sure": true }),
        ] {
            asked = peer.request_result("tools/call", build_retry(&confirmation, &asked, answers));
            assert_eq!((get_input_keys(&asked), get_count(server)), (vec!["sure"], 0));
        }
        let answers = json!({ "sure": accept_confirmation(), "other": accept_confirmation() });
        peer.request_result("tools/call", build_retry(&confirmation, &asked, answers));
        // The earlier states of the same call are spent with it.
        assert_refused(peer, confirmation, "used already");
        assert_eq!(get_count(server), 1);
    });
}

#[test]
fn answers_with_no_state_are_asked_again() {
    each_tool(|server, peer, mut confirmation| {
        confirmation["requestState"] = json!(null);
        assert_eq!(
            get_input_keys(&peer.request_result("tools/call", confirmation.clone())),
            ["sure"]
        );
        confirmation.as_object_mut().unwrap().remove("requestState");
        assert_eq!(get_input_keys(&peer.request_result("tools/call", confirmation)), ["sure"]);
        assert_eq!(get_count(server), 0);
    });
}

#[test]
fn a_set_key_opens_a_state_after_a_restart_but_nothing_runs_for_it() {
    let keyed = || builder().sealing_key([7; 32]).build().unwrap();
    let [upfront, midway] =
        TOOLS.map(|tool| confirmation(&mut connect_client(&keyed(), Revision::LATEST), tool));
    let mut peer = connect_client(&keyed(), Revision::LATEST);
    assert_refused(&mut peer, upfront, "restarted");
    assert_refused(&mut peer, midway, "has stopped");
    assert!(builder().sealing_key("short").build().is_err());
}

#[test]
fn a_state_is_refused_once_its_tool_no_longer_asks_the_same() {
    let server = builder().build().unwrap();
    let mut peer = connect_client(&server, Revision::LATEST);
    let confirmation = confirmation(&mut peer, "upfront");
    server.remove(mcp_fn::Kind::Tool, "upfront");
    server.add(mcp_fn::Item::tool("upfront", async |(), _| Ok("ran"))).unwrap();
    assert_refused(&mut peer, confirmation, "changed");
}

#[mcp_tool]
fn delete_row(id: u128, #[ask("Sure?")] sure: Confirm) -> String {
    format!("{id} {sure:?}")
}

#[test]
fn a_state_is_bound_to_every_digit_of_a_large_number() {
    let mut peer = connect_client(&builder().build().unwrap(), Revision::LATEST);
    let asked = peer.call("delete_row", format!(r#"{{"id":{}}}"#, u128::MAX));
    let params = json!({ "name": "delete_row", "arguments": { "id": "<>" } });
    let request = peer.build_request(
        "tools/call",
        build_retry(&params, &asked, json!({ "sure": accept_confirmation() })),
    );
    peer.send_raw(request.to_string().replace("\"<>\"", &(u128::MAX - 1).to_string()));
    assert_eq!(peer.receive()["error"]["code"], -32602);
}
