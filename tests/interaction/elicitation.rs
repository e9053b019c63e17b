//! `#[ask]`, `ctx.elicit`, URLs, sampling and roots.

use mcp_fn::prelude::*;
use mcp_fn::{Capability, Part, Revision, Role, Sampling, Server};

use crate::support::interaction::{
    Counter, FORM_REVISIONS, Interaction, accept_confirmation, accept_form, accept_value,
    build_retry, connect_client, get_count, get_input_keys,
};
use crate::support::{Peer, assert_contains};

fn server() -> Server {
    mcp_fn::server!().state(Counter::default()).build().unwrap()
}

#[mcp_tool]
fn drop_table(name: &str, #[ask("Drop {name}?")] _sure: Confirm, runs: State<Counter>) -> String {
    runs.increment();
    format!("dropped {name}")
}

#[mcp_tool]
fn tidy(#[ask("Logs too?")] logs: Option<Confirm>, #[ask("Keep?")] keep: Option<u8>) -> String {
    format!("{logs:?} {keep:?}")
}

#[mcp_tool]
async fn ask_twice(ctx: Context, runs: State<Counter>) -> Result<String, ToolError> {
    runs.increment();
    let city: String = ctx.elicit("city", "Where?").await?;
    let nights: u8 = ctx.elicit("nights", format!("How long in {city}?")).await?;
    Ok(format!("{nights} in {city}"))
}

#[mcp_tool]
fn ask_twice_plainly(ctx: Context, runs: State<Counter>) -> anyhow::Result<String> {
    runs.increment();
    let city: String = ctx.wait(ctx.elicit("city", "Where?"))?;
    let nights: u8 = ctx.wait(ctx.elicit("nights", format!("How long in {city}?")))?;
    Ok(format!("{nights} in {city}"))
}

#[mcp_tool]
async fn both_ways(#[ask("Go?")] _go: Confirm, ctx: Context) -> Result<String, ToolError> {
    Ok(ctx.elicit("city", "Where?").await?)
}

#[test]
fn a_body_that_asks_twice_runs_once() {
    for revision in Revision::ALL {
        for tool in ["ask_twice", "ask_twice_plainly"] {
            let server = server();
            let mut talk = Interaction::call(connect_client(&server, revision), tool, json!({}));
            if revision.has_capability(Capability::Forms) {
                talk = talk.respond_with(accept_value("Oslo"));
                assert_eq!(talk.receive_input_request()["params"]["message"], "How long in Oslo?");
                talk.send_input_response(accept_value(3));
                assert_eq!(talk.receive_text(), "3 in Oslo");
            } else {
                talk.assert_missing_capability(revision, Capability::Forms);
            }
            assert_eq!(get_count(&server), 1, "{tool} on {revision}");
        }
    }
}

#[test]
fn an_asked_parameter_is_answered_before_the_body_starts() {
    for revision in FORM_REVISIONS {
        let server = server();
        let mut peer = connect_client(&server, revision);
        assert_eq!(peer.get_tool("drop_table")["inputSchema"]["required"], json!(["name"]));
        let mut talk = Interaction::call(peer, "drop_table", json!({ "name": "logs" }));
        assert_eq!(talk.receive_input_request()["params"]["message"], "Drop logs?");
        assert_eq!(get_count(&server), 0);
        talk.send_input_response(accept_confirmation());
        assert_eq!(talk.receive_text(), "dropped logs");
        assert_eq!(get_count(&server), 1);
    }
}

#[test]
fn the_model_cannot_send_the_answer_as_an_argument() {
    for revision in Revision::ALL {
        for key in ["sure", "_sure"] {
            let arguments = json!({ "name": "logs", key: { "confirm": true } });
            let refusal = connect_client(&server(), revision).call_error("drop_table", arguments);
            assert_contains(&refusal, &["Invalid arguments", key]);
        }
    }
}

#[test]
fn only_an_outright_yes_confirms() {
    let server = server();
    for revision in FORM_REVISIONS {
        let not_confirmed = "The user submitted the form without confirming.";
        for (answer, expected) in [
            (json!({ "action": "decline", "content": { "confirm": true } }), "The user declined."),
            (json!({ "action": "cancel" }), "The user cancelled the request without answering."),
            (json!({ "action": "accept" }), not_confirmed),
            (json!({ "content": { "confirm": true } }), "`action` must be"),
            (accept_form(json!({ "confirm": false })), not_confirmed),
            (accept_form(json!({ "confirm": null })), not_confirmed),
            (accept_form(json!({ "confirm": "no" })), not_confirmed),
            (accept_form(json!({ "confirm": 1 })), not_confirmed),
        ] {
            let talk = Interaction::call(
                connect_client(&server, revision),
                "drop_table",
                json!({ "name": "a" }),
            );
            let error = talk.respond_with(answer).receive_tool_error().to_owned();
            assert!(error.contains(expected), "{error}");
        }
    }
    assert_eq!(get_count(&server), 0);
}

#[test]
fn a_refusal_is_none_for_an_option() {
    for revision in FORM_REVISIONS {
        for (logs, keep, expected) in [
            (accept_confirmation(), accept_value(2), "Some(Confirm) Some(2)"),
            (accept_form(json!({ "confirm": false })), json!({ "action": "decline" }), "None None"),
        ] {
            let mut talk =
                Interaction::call(connect_client(&server(), revision), "tidy", json!({}));
            for _ in 0..2 {
                let is_logs = talk.receive_input_request()["params"]["message"] == "Logs too?";
                talk.send_input_response(if is_logs { logs.clone() } else { keep.clone() });
            }
            assert_eq!(talk.receive_text(), expected);
        }
    }
}

#[test]
fn a_body_can_ask_after_its_parameters_were_asked_for() {
    for revision in FORM_REVISIONS {
        let talk = Interaction::call(connect_client(&server(), revision), "both_ways", json!({}));
        assert_eq!(
            talk.respond_with(accept_confirmation())
                .respond_with(accept_value("Oslo"))
                .receive_text(),
            "Oslo"
        );
    }
}

#[test]
fn a_refusal_reaches_the_model_through_anyhow_too() {
    for revision in FORM_REVISIONS {
        for tool in ["ask_twice", "ask_twice_plainly"] {
            let talk = Interaction::call(connect_client(&server(), revision), tool, json!({}));
            assert_eq!(
                talk.respond_with(json!({ "action": "decline" })).receive_tool_error(),
                "The user declined."
            );
        }
    }
}

#[test]
fn a_client_that_cannot_answer_is_told_what_it_lacks() {
    for revision in Revision::ALL {
        for (tool, arguments, capability) in [
            ("drop_table", json!({ "name": "logs" }), Capability::Forms),
            ("ask_twice", json!({}), Capability::Forms),
            ("ask_twice_plainly", json!({}), Capability::Forms),
            ("sign_in", json!({}), Capability::Urls),
            ("look_around", json!({}), Capability::Sampling),
            ("delegate", json!({}), Capability::SamplingTools),
        ] {
            let peer = Peer::new(&server(), revision);
            Interaction::call(peer, tool, arguments)
                .assert_missing_capability(revision, capability);
        }
    }
}

#[test]
fn a_client_that_answers_with_an_error_ends_the_call() {
    let mut talk =
        Interaction::call(connect_client(&server(), Revision::V2025_11_25), "ask_twice", json!({}));
    let (id, error) =
        (talk.receive_input_request()["id"].take(), json!({ "code": 1, "message": "no screen" }));
    talk.peer.send(json!({ "jsonrpc": "2.0", "id": id, "error": error }));
    assert_contains(&talk.receive_tool_error(), &["no answer", "no screen"]);
}

#[mcp_resource(uri = "vault://{name}", cache_ttl = "1m", cache_public)]
fn vault(name: &str, #[ask("Open {name}?")] _sure: Confirm) -> String {
    format!("inside {name}")
}

#[mcp_prompt]
async fn essay(ctx: Context) -> Result<String, ToolError> {
    Ok(ctx.elicit("topic", "About what?").await?)
}

#[test]
fn resources_and_prompts_can_ask() {
    for revision in FORM_REVISIONS {
        let params = json!({ "uri": "vault://a" });
        let talk =
            Interaction::start(connect_client(&server(), revision), "resources/read", params);
        let read = talk.respond_with(accept_confirmation()).receive_reply()["result"].take();
        assert_eq!(read["contents"][0]["text"], "inside a");
        if revision.is_stateless() {
            assert_eq!((&read["ttlMs"], &read["cacheScope"]), (&json!(0), &json!("private")));
        }
        let params = json!({ "name": "essay" });
        let talk = Interaction::start(connect_client(&server(), revision), "prompts/get", params);
        let prompt = talk.respond_with(accept_value("tides")).receive_reply();
        assert_eq!(prompt["result"]["messages"][0]["content"]["text"], "tides");
    }
}

#[mcp_tool]
async fn sign_in(ctx: Context) -> Result<&'static str, ToolError> {
    ctx.elicit_url("login", "Sign in.", "https://example.com/login").await?;
    Ok("opened")
}

#[test]
fn the_user_can_be_sent_to_a_url() {
    for revision in Revision::ALL {
        let mut talk = Interaction::call(connect_client(&server(), revision), "sign_in", json!({}));
        if !revision.has_capability(Capability::Urls) {
            talk.assert_missing_capability(revision, Capability::Urls);
            continue;
        }
        let params = talk.receive_input_request()["params"].take();
        assert_eq!([&params["mode"], &params["url"]], ["url", "https://example.com/login"]);
        assert_eq!(params["elicitationId"].is_string(), !revision.is_stateless());
        talk.send_input_response(json!({ "action": "accept" }));
        assert_eq!(talk.receive_text(), "opened");
    }
}

#[mcp_tool]
async fn look_around(ctx: Context) -> Result<String, ToolError> {
    let sampling = Sampling::new("Hello?").system_prompt("Be brief.").max_tokens(5);
    let (reply, roots) = tokio::try_join!(ctx.sample("model", sampling), ctx.roots("roots"))?;
    Ok(format!("{} {}", reply.text(), roots[0].uri))
}

fn sampled(content: serde_json::Value) -> serde_json::Value {
    json!({ "role": "assistant", "model": "m", "content": content })
}

#[test]
fn sampling_and_roots_work_on_every_revision() {
    for revision in Revision::ALL {
        let mut talk =
            Interaction::call(connect_client(&server(), revision), "look_around", json!({}));
        let question = talk.receive_input_request();
        assert_eq!(question["method"], "sampling/createMessage");
        assert_eq!(question["params"]["messages"][0]["content"]["text"], "Hello?");
        assert_eq!(question["params"]["maxTokens"], 5);
        talk.send_input_response(sampled(json!({ "type": "text", "text": "Hi" })));
        assert_eq!(talk.receive_input_request()["method"], "roots/list");
        talk.send_input_response(json!({ "roots": [{ "uri": "file:///src" }] }));
        assert_eq!(talk.receive_text(), "Hi file:///src");
    }
}

#[test]
fn joined_questions_and_asked_parameters_each_take_one_round() {
    let mut peer = connect_client(&server(), Revision::LATEST);
    let params = json!({ "name": "look_around" });
    for _ in 0..200 {
        assert_eq!(
            get_input_keys(&peer.request_result("tools/call", params.clone())),
            ["model", "roots"]
        );
    }
    let params = json!({ "name": "tidy" });
    let asked = peer.request_result("tools/call", params.clone());
    assert_eq!(get_input_keys(&asked), ["keep", "logs"]);
    let answers = json!({ "keep": accept_value(1), "logs": accept_confirmation() });
    let result = peer.request_result("tools/call", build_retry(&params, &asked, answers));
    assert_eq!(crate::support::get_text(&result), "Some(Confirm) Some(1)");
}

#[mcp_tool]
async fn delegate(ctx: Context) -> Result<String, ToolError> {
    let sampling = Sampling::new("Tidy up.").tools(ctx.server().tools());
    let reply = ctx.sample("plan", sampling.clone()).await?;
    let done = |call: &mcp_fn::ToolUse| Part::ToolResult(call.id.clone(), ToolResult::error("no"));
    let results: Vec<_> = reply.tool_uses().map(done).collect();
    let sampling = sampling.turn(Role::Assistant, reply.content).turn(Role::User, results);
    Ok(ctx.sample("plan", sampling).await?.text())
}

#[test]
fn a_sampled_model_can_use_tools() {
    for revision in Revision::ALL {
        let mut talk =
            Interaction::call(connect_client(&server(), revision), "delegate", json!({}));
        if !revision.has_capability(Capability::SamplingTools) {
            talk.assert_missing_capability(revision, Capability::SamplingTools);
            continue;
        }
        assert_eq!(talk.receive_input_request()["params"]["tools"][0]["name"], "ask_twice");
        let call = json!({ "type": "tool_use", "id": "1", "name": "tidy", "input": {} });
        talk.send_input_response(sampled(json!([call])));
        let messages = talk.receive_input_request()["params"]["messages"].take();
        assert_eq!(messages[1]["content"], call);
        assert_eq!(messages[2]["content"]["toolUseId"], "1");
        talk.send_input_response(sampled(json!({ "type": "text", "text": "Done" })));
        assert_eq!(talk.receive_text(), "Done");
    }
}
