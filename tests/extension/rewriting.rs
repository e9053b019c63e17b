//! Middleware that replaces arguments and results.

use mcp_fn::prelude::*;
use mcp_fn::serde_json::Value;
use mcp_fn::{Next, Reply, ResourceContents, ResourceInfo, Revision, RpcError, Server};

use crate::support::interaction::{
    FORM_REVISIONS, Interaction, accept_confirmation, collect_field, connect_client,
};
use crate::support::{Peer, assert_contains};

/// Describes a query.
#[mcp_tool]
fn query(tenant: &str, #[arg(max = 100)] limit: u32) -> String {
    format!("{tenant} {limit}")
}

/// Deletes a tenant's data.
#[mcp_tool]
fn purge(tenant: &str, #[ask("Purge {tenant}?")] _confirmation: Confirm) -> String {
    format!("purged {tenant}")
}

/// Greets a tenant.
#[mcp_prompt]
fn greet(tenant: &str) -> String {
    format!("Hello, {tenant}")
}

fn list_notes(_: Context) -> Vec<ResourceInfo> {
    vec![ResourceInfo::new("notes://first", "first")]
}

/// A note.
#[mcp_resource(uri = "notes://{name}", list = list_notes)]
fn note(name: &str) -> String {
    format!("secret {name}")
}

fn build_server<F: Future<Output = Result<Reply, RpcError>> + Send + 'static>(
    middleware: impl Fn(Context, Next) -> F + Send + Sync + 'static,
) -> Server {
    mcp_fn::server!().middleware(middleware).build().unwrap()
}

async fn set_tenant(ctx: Context, next: Next) -> Result<Reply, RpcError> {
    if !matches!(ctx.method(), "tools/call" | "prompts/get") {
        return next.run().await;
    }
    let mut arguments: Value = ctx.arguments()?;
    arguments["tenant"] = json!("acme");
    next.with_arguments(&arguments)?.run().await
}

#[test]
fn replaced_arguments_reach_the_handler_and_are_validated() {
    for revision in Revision::ALL {
        let mut peer = Peer::new(&build_server(set_tenant), revision);
        assert_eq!(peer.call_text("query", json!({ "tenant": "other", "limit": "7" })), "acme 7");
        assert_contains(&peer.call_error("query", json!({ "limit": 101 })), &["limit", "100"]);
        let prompt = peer.request_result("prompts/get", json!({ "name": "greet" }));
        assert_eq!(prompt["messages"][0]["content"]["text"], "Hello, acme");
    }
}

#[test]
fn later_middleware_sees_replaced_arguments() {
    let server = mcp_fn::server!()
        .middleware(set_tenant)
        .middleware(async |ctx: Context, next: Next| match ctx.method() {
            "tools/call" => Ok(ToolResult::new().with(ctx.arguments_json()).into()),
            _ => next.run().await,
        })
        .build()
        .unwrap();
    let mut peer = Peer::new(&server, Revision::LATEST);
    assert_eq!(peer.call_text("query", "{}"), r#"{"tenant":"acme"}"#);
}

#[test]
fn the_user_confirms_the_replaced_arguments() {
    for revision in FORM_REVISIONS {
        let peer = connect_client(&build_server(set_tenant), revision);
        let mut interaction = Interaction::call(peer, "purge", json!({ "tenant": "other" }));
        assert_eq!(interaction.receive_input_request()["params"]["message"], "Purge acme?");
        interaction.send_input_response(accept_confirmation());
        assert_eq!(interaction.receive_text(), "purged acme");
    }
}

#[test]
fn replacing_the_arguments_of_a_resource_is_an_error() {
    let server = build_server(async |ctx: Context, next: Next| match ctx.method() {
        "resources/read" => next.with_arguments(&json!({ "name": "other" }))?.run().await,
        _ => next.run().await,
    });
    let mut peer = Peer::new(&server, Revision::LATEST);
    let error = peer.request_error("resources/read", json!({ "uri": "notes://first" }));
    assert_eq!(error["message"], "resources/read has no arguments to replace.");
}

#[test]
fn middleware_changes_resources_and_prompts() {
    let server = build_server(async |_, next: Next| {
        let mut reply = next.run().await?;
        if let Some(result) = reply.as_resource_mut() {
            let text = result.text().replace("secret", "redacted");
            result.contents = vec![ResourceContents::text(text).uri("notes://first")];
        }
        if let Some(result) = reply.as_prompt_mut() {
            result.messages.push(Message::assistant("Hi"));
        }
        Ok(reply)
    });
    let mut peer = Peer::new(&server, Revision::LATEST);
    let resource = peer.request_result("resources/read", json!({ "uri": "notes://first" }));
    assert_eq!(resource["contents"][0]["text"], "redacted first");
    let params = json!({ "name": "greet", "arguments": { "tenant": "acme" } });
    assert_eq!(peer.request_result("prompts/get", params)["messages"][1]["content"]["text"], "Hi");
}

#[test]
fn middleware_changes_a_list_as_json() {
    let server = build_server(async |ctx: Context, next: Next| {
        let mut result: Value = next.run().await?.to_json(&ctx)?;
        if let Some(tools) = result.get_mut("tools").and_then(Value::as_array_mut) {
            tools.retain(|tool| tool["name"] != "purge");
        }
        Reply::from_json(&result)
    });
    for revision in Revision::ALL {
        let list = Peer::new(&server, revision).request_result("tools/list", json!({}));
        assert_eq!(collect_field(&list["tools"], "name"), ["query"]);
    }
}

async fn convert_through_json(ctx: Context, next: Next) -> Result<Reply, RpcError> {
    Reply::from_json(&next.run().await?.to_json::<Value>(&ctx)?)
}

#[test]
fn a_round_trip_through_json_changes_no_result() {
    let plain = mcp_fn::server!().build().unwrap();
    let mounted = mcp_fn::server!().middleware(convert_through_json);
    let info = plain.info();
    let converting = mcp_fn::ServerBuilder::new(&info.name, &info.version)
        .middleware(convert_through_json)
        .mount(mounted)
        .build()
        .unwrap();
    let reference = json!({ "type": "ref/prompt", "name": "greet" });
    let requests = [
        ("tools/list", json!({})),
        ("resources/list", json!({})),
        ("resources/templates/list", json!({})),
        ("prompts/list", json!({})),
        ("tools/call", json!({ "name": "query", "arguments": { "tenant": "a", "limit": 1 } })),
        ("tools/call", json!({ "name": "query" })),
        ("resources/read", json!({ "uri": "notes://first" })),
        ("prompts/get", json!({ "name": "greet", "arguments": { "tenant": "a" } })),
        (
            "completion/complete",
            json!({ "ref": reference, "argument": { "name": "tenant", "value": "" } }),
        ),
    ];
    for revision in Revision::ALL {
        let mut expected = Peer::new(&plain, revision);
        let mut actual = Peer::new(&converting, revision);
        assert_eq!(actual.negotiation_result, expected.negotiation_result);
        for (method, params) in &requests {
            assert_eq!(
                actual.request_result(method, params.clone()),
                expected.request_result(method, params.clone()),
                "{method} on {revision:?}"
            );
        }
    }
    let peer = connect_client(&converting, Revision::LATEST);
    let interaction = Interaction::call(peer, "purge", json!({ "tenant": "a" }));
    assert_eq!(interaction.respond_with(accept_confirmation()).receive_text(), "purged a");
}

#[test]
fn a_result_that_is_not_an_object_is_an_error() {
    let server = build_server(async |ctx: Context, next: Next| match ctx.method() {
        "tools/list" => Reply::from_json(&[1, 2]),
        _ => next.run().await,
    });
    let error = Peer::new(&server, Revision::LATEST).request_error("tools/list", json!({}));
    assert_eq!(error["message"], "A result must be a JSON object.");
}
