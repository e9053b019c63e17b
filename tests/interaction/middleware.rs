//! Middleware, timeouts, rate limits and filters.

use std::sync::Mutex;
use std::time::Duration;

use mcp_fn::prelude::*;
use mcp_fn::{Item, Next, Reply, Revision, RpcError, ServerBuilder};

use crate::support::interaction::{
    Counter, FORM_REVISIONS, Interaction, accept_confirmation, collect_field,
    connect_authenticated, connect_client, get_count,
};
use crate::support::{Peer, assert_contains, wait_until};

type Trail = Mutex<Vec<String>>;

fn builder() -> ServerBuilder {
    mcp_fn::server!().state(Counter::default()).state(Trail::default())
}

async fn mark(name: &str, ctx: Context, next: Next) -> Result<Reply, RpcError> {
    ctx.state::<Trail>().unwrap().lock().unwrap().push(format!("{name} {}", ctx.method()));
    next.run().await
}

async fn shout(ctx: Context, next: Next) -> Result<Reply, RpcError> {
    ctx.insert("left by middleware");
    let mut reply = mark("own", ctx, next).await?;
    reply.as_tool_mut().unwrap().content.push("!".into());
    Ok(reply)
}

#[mcp_tool(middleware = shout)]
fn wrapped(ctx: Context) -> &'static str {
    *ctx.get::<&str>().unwrap()
}

#[test]
fn middleware_runs_in_order_around_every_request() {
    for revision in Revision::ALL {
        let builder = builder().middleware(|ctx, next| mark("outer", ctx, next));
        let server = builder.middleware(|ctx, next| mark("inner", ctx, next)).build().unwrap();
        let result = Peer::new(&server, revision).call("wrapped", "{}");
        assert_eq!(collect_field(&result["content"], "text"), ["left by middleware", "!"]);
        let opening = if revision.is_stateless() { "server/discover" } else { "initialize" };
        let expected = format!(
            "outer {opening}, inner {opening}, outer tools/call, inner tools/call, own tools/call"
        );
        assert_eq!(server.state::<Trail>().unwrap().lock().unwrap().join(", "), expected);
    }
}

#[test]
fn middleware_can_refuse_and_its_panic_is_masked() {
    let server = builder().middleware(async |ctx: Context, next: Next| match ctx.target() {
        Some("wrapped") => Err(RpcError::new(403, "Not today.")),
        Some(_) => panic!("secret"),
        None => next.run().await,
    });
    let server = server.build().unwrap();
    for revision in Revision::ALL {
        let mut peer = Peer::new(&server, revision);
        assert_eq!(peer.request_error("tools/call", json!({ "name": "wrapped" }))["code"], 403);
        let error = peer.request_error("tools/call", json!({ "name": "spin" }));
        assert!(error["code"] == -32603 && !error.to_string().contains("secret"), "{error}");
    }
}

#[mcp_tool(timeout = "300ms")]
fn spin(ctx: Context, noticed: State<Counter>) {
    while !ctx.is_cancelled() {
        std::thread::sleep(Duration::from_millis(1));
    }
    noticed.increment();
}

#[mcp_tool(timeout = "20ms")]
fn block() {
    std::thread::sleep(Duration::from_secs(3600));
}

#[mcp_prompt(timeout = "20ms")]
async fn hang() -> String {
    std::future::pending().await
}

#[test]
fn a_timeout_ends_a_call_even_if_its_handler_blocks() {
    for revision in Revision::ALL {
        let server = builder().build().unwrap();
        let mut peer = connect_client(&server, revision);
        assert_contains(&peer.call_error("block", "{}"), &["Timed out after 20ms."]);
        let error = peer.request_error("prompts/get", json!({ "name": "hang" }));
        assert_eq!(error["message"], "Timed out after 20ms.");
        // On a busy machine the time can be up before the handler has started.
        wait_until("the handler notices", || {
            assert_contains(&peer.call_error("spin", "{}"), &["Timed out after 300ms."]);
            get_count(&server) > 0
        });
    }
}

#[mcp_tool(timeout = "2s")]
async fn ask_then_hang(#[ask("Go?")] _go: Confirm, ctx: Context) -> Result<(), ToolError> {
    ctx.elicit::<Confirm>("sure", "Sure?").await?;
    ctx.state::<Counter>().unwrap().increment();
    std::future::pending().await
}

#[test]
fn waiting_for_the_user_does_not_count_towards_a_timeout() {
    let server = builder().build().unwrap();
    let mut talks = FORM_REVISIONS.map(|revision| {
        Interaction::call(connect_client(&server, revision), "ask_then_hang", json!({}))
            .respond_with(accept_confirmation())
    });
    talks.iter_mut().for_each(|talk| drop(talk.receive_input_request()));
    std::thread::sleep(Duration::from_millis(2500));
    talks.iter_mut().for_each(|talk| talk.send_input_response(accept_confirmation()));
    talks.iter_mut().for_each(|talk| assert_eq!(talk.receive_tool_error(), "Timed out after 2s."));
    assert_eq!(get_count(&server), talks.len());
}

#[mcp_tool(rate_limit = "2/day")]
fn scarce(runs: State<Counter>) -> &'static str {
    runs.increment();
    "ran"
}

#[mcp_tool(rate_limit = "1/day")]
async fn scarce_question(#[ask("Go?")] _go: Confirm, ctx: Context) -> Result<String, ToolError> {
    Ok(format!("{:?}", ctx.elicit::<Confirm>("sure", "Sure?").await?))
}

#[test]
fn a_rate_limit_counts_each_caller_across_connections() {
    for revision in Revision::ALL {
        let server = builder().build().unwrap();
        let caller = |name| connect_authenticated(&server, revision, name);
        for name in ["a", "a", "b"] {
            caller(name).call_text("scarce", "{}");
        }
        assert_contains(&caller("a").call_error("scarce", "{}"), &["Rate limit", "Try again in"]);
        caller("a").request("tools/call", json!({ "name": "scarce", "requestState": "made up" }));
        assert_eq!(get_count(&server), 3);
    }
}

#[test]
fn a_made_up_state_does_not_get_a_custom_method_past_its_rate_limit() {
    for revision in Revision::ALL {
        let method = Item::method("acme/ping", async |(), _| Ok(()));
        let server = builder().item(method.rate_limit(1, Duration::from_secs(3600)));
        let mut peer = Peer::new(&server.build().unwrap(), revision);
        peer.request_result("acme/ping", json!({}));
        assert_eq!(
            peer.request_error("acme/ping", json!({ "requestState": "x" }))["code"],
            RpcError::BUSY
        );
    }
}

#[test]
fn the_rounds_of_one_call_count_once() {
    for revision in FORM_REVISIONS {
        let talk = Interaction::call(
            connect_client(&builder().build().unwrap(), revision),
            "scarce_question",
            json!({}),
        );
        let mut talk = talk.respond_with(accept_confirmation()).respond_with(accept_confirmation());
        assert_eq!(talk.receive_text(), "Confirm");
        assert_contains(&talk.peer.call_error("scarce_question", "{}"), &["Rate limit"]);
    }
}

#[mcp_resource(uri = "staff://list")]
fn staff() -> &'static str {
    "private"
}

#[test]
fn what_a_filter_hides_is_neither_listed_nor_usable_nor_suggested() {
    let server =
        builder().filter(|caller, _| caller.is_some_and(|caller| caller.subject == "admin"));
    let server = server.build().unwrap();
    for revision in Revision::ALL {
        for (mut peer, sees) in [
            (connect_authenticated(&server, revision, "admin"), true),
            (connect_authenticated(&server, revision, "guest"), false),
            (connect_client(&server, revision), false),
        ] {
            for list in ["tools", "resources", "prompts"] {
                let listed = peer.request_result(&format!("{list}/list"), json!({}))[list].take();
                assert_eq!(listed != json!([]), sees);
            }
            let called = peer.request("tools/call", json!({ "name": "wrapped" }));
            let read = peer.request("resources/read", json!({ "uri": "staff://list" }));
            assert_eq!([called, read].map(|reply| reply.get("result").is_some()), [sees; 2]);
            let typo = peer.request_error("tools/call", json!({ "name": "wraped" }));
            assert_eq!(typo.to_string().contains("wrapped"), sees);
        }
    }
}

#[test]
fn code_around_the_first_requests_can_use_tokio() {
    let in_tokio = || mcp_fn::tokio::runtime::Handle::try_current().is_ok();
    let filtered = || builder().filter(move |_, _| in_tokio());
    let guarded = builder().middleware(move |_, next: Next| {
        assert!(in_tokio());
        next.run()
    });
    for server in [filtered(), ServerBuilder::new("outer", "1").mount(filtered()), guarded] {
        let mut peer = Peer::new(&server.build().unwrap(), Revision::LATEST_HANDSHAKE);
        assert_ne!(peer.request_result("tools/list", json!({}))["tools"], json!([]));
    }
}
