//! Every way to reach an item passes the same checks.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier};
use std::time::{Duration, SystemTime};

use mcp_fn::prelude::*;
use mcp_fn::{Completion, Identity, Item, Next, ResourceInfo, RpcError, ServerBuilder};

use crate::support::interaction::collect_field;
use crate::support::{Peer, get_text};
use crate::*;

/// A server with a mounted one whose middleware admits only `admin`.
fn build_with_guarded_mount() -> Server {
    let template = Item::resource("vault://{name}", async |Name { name }, _| Ok(name))
        .complete("name", |_: Completion| vec!["payroll".to_owned()])
        .list(|_| vec![ResourceInfo::new("vault://payroll", "payroll")]);
    let vault = ServerBuilder::new("vault", "1").item(template).middleware(
        async |ctx: Context, next: Next| match ctx.identity() {
            Some(identity) if identity.subject == "admin" => next.run().await,
            _ => Err(RpcError::new(403, "Administrators only.")),
        },
    );
    let public = Item::resource("public://info", async |(), _| Ok("info"));
    ServerBuilder::new("outer", "1").item(public).mount_as("vault", vault).build().unwrap()
}

#[mcp_type]
struct Name {
    name: String,
}

#[test]
fn mounted_middleware_guards_completion() {
    let server = build_with_guarded_mount();
    let params = json!({
        "ref": { "type": "ref/resource", "uri": "vault://{name}" },
        "argument": { "name": "name", "value": "" },
    });
    let allowed =
        connect_as(&server, "admin", &[]).request_result("completion/complete", params.clone());
    assert_eq!(allowed["completion"]["values"], json!(["payroll"]));
    assert_eq!(
        connect_as(&server, "guest", &[]).request_error("completion/complete", params)["code"],
        403
    );
}

#[test]
fn mounted_middleware_guards_the_resources_that_a_template_lists() {
    let server = build_with_guarded_mount();
    let list =
        |subject| connect_as(&server, subject, &[]).request_result("resources/list", json!({}));
    assert_eq!(
        collect_field(&list("admin")["resources"], "uri"),
        ["public://info", "vault://payroll"]
    );
    assert_eq!(collect_field(&list("guest")["resources"], "uri"), ["public://info"]);
}

#[test]
fn mounted_middleware_guards_subscriptions() {
    let server = build_with_guarded_mount();
    let uris = ["public://info", "vault://payroll"];
    for (subject, expected) in [("admin", &uris[..]), ("guest", &uris[..1])] {
        let mut peer = connect_as(&server, subject, &[]);
        peer.start_request(
            "subscriptions/listen",
            json!({ "notifications": { "resourceSubscriptions": uris } }),
        );
        let acknowledged = peer.receive_method("notifications/subscriptions/acknowledged");
        assert_eq!(
            acknowledged["params"]["notifications"]["resourceSubscriptions"],
            json!(expected)
        );
    }
    let mut guest = crate::support::interaction::connect_authenticated(
        &server,
        Revision::LATEST_HANDSHAKE,
        "guest",
    );
    assert_eq!(guest.request_error("resources/subscribe", json!({ "uri": uris[1] }))["code"], 403);
}

#[mcp_resource(uri = "me://identity", cache_ttl = "1m", cache_public)]
fn read_through_identity(identity: Identity) -> String {
    identity.subject
}

#[mcp_resource(uri = "me://context", cache_ttl = "1m", cache_public)]
fn read_through_context(ctx: Context) -> String {
    ctx.identity().map_or("nobody", |identity| &identity.subject).into()
}

#[mcp_resource(uri = "me://nested", cache_ttl = "1m", cache_public)]
async fn read_through_nested_call(ctx: Context) -> Result<String, ToolError> {
    Ok(ctx.server().read_resource("me://context").await?.text())
}

#[mcp_resource(uri = "everyone://news", cache_ttl = "1m", cache_public)]
fn read_news(ctx: Context) -> String {
    ctx.method().into()
}

#[test]
fn a_result_that_depends_on_the_caller_is_never_public() {
    let mut peer = connect_as(&mcp_fn::server!().build().unwrap(), "one", &[]);
    let mut get_scope = |uri: &str| {
        peer.request_result("resources/read", json!({ "uri": uri }))["cacheScope"].take()
    };
    for uri in ["me://identity", "me://context", "me://nested"] {
        assert_eq!(get_scope(uri), "private", "{uri}");
    }
    assert_eq!(get_scope("everyone://news"), "public");
}

#[mcp_tool(task, scopes = ["reports"])]
fn build_report() -> &'static str {
    "confidential"
}

#[test]
fn a_task_needs_its_tools_scope_for_as_long_as_it_exists() {
    let server = mcp_fn::server!().build().unwrap();
    let mut owner = connect_as(&server, "one", &["reports"]);
    let task = start_task(&mut owner, "build_report", json!({}));
    assert_eq!(get_text(&wait_for_task(&mut owner, &task)["result"]), "confidential");
    server.remove(mcp_fn::Kind::Tool, "build_report");
    for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
        let error = connect_as(&server, "one", &[]).request_error(method, task.clone());
        assert_eq!(error["code"], RpcError::INSUFFICIENT_SCOPE);
    }
    assert_eq!(owner.request_result("tasks/get", task)["status"], "completed");
}

#[test]
fn a_task_is_hidden_once_a_filter_hides_its_tool() {
    let builder =
        mcp_fn::server!().filter(|caller, _| caller.is_some_and(|it| it.has_scope("staff")));
    let server = builder.build().unwrap();
    let mut owner = connect_as(&server, "one", &["reports", "staff"]);
    let task = start_task(&mut owner, "build_report", json!({}));
    let error = connect_as(&server, "one", &["reports"]).request_error("tasks/get", task);
    assert_eq!(error["code"], RpcError::INVALID_PARAMS);
}

#[test]
fn a_listener_ends_when_its_token_expires() {
    let server = mcp_fn::server!().build().unwrap();
    let expiry = SystemTime::now() + Duration::from_millis(200);
    let mut identity = Identity::new("issuer", "one");
    let seconds = expiry.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs_f64();
    identity.claims.insert("exp".into(), seconds.into());
    let mut peer = open_with_tasks(Peer::with_access(&server, server.resolve_access(identity)));
    peer.request_result(
        "subscriptions/listen",
        json!({ "notifications": { "toolsListChanged": true } }),
    );
    assert!(SystemTime::now() + Duration::from_millis(1) >= expiry);
}

#[test]
fn listening_to_tasks_needs_the_extension() {
    let server = mcp_fn::server!().build().unwrap();
    let params = json!({ "notifications": { "taskIds": ["a"] } });
    let mut peer = Peer::new(&server, Revision::LATEST);
    peer.start_request("subscriptions/listen", params.clone());
    let error = peer.receive()["error"].take();
    assert_eq!(error["code"], RpcError::MISSING_CAPABILITY);
    assert!(error["data"]["requiredCapabilities"]["extensions"].is_object(), "{error}");

    let mut peer = connect_as(&server, "one", &[]);
    peer.start_request("subscriptions/listen", params);
    let acknowledged = peer.receive_method("notifications/subscriptions/acknowledged");
    assert_eq!(acknowledged["params"]["notifications"], json!({}));
}

#[test]
fn a_blocked_filter_does_not_hold_the_catalog() {
    for (method, params) in [
        ("tools/list", json!({})),
        ("tools/call", json!({ "name": "build_report" })),
        ("tools/call", json!({ "name": "build_reprot" })),
    ] {
        let barrier = Arc::new(Barrier::new(2));
        let filter_barrier = Arc::clone(&barrier);
        let is_first = AtomicBool::new(true);
        let builder = mcp_fn::server!().filter(move |_, _| {
            if is_first.swap(false, Ordering::SeqCst) {
                filter_barrier.wait();
                filter_barrier.wait();
            }
            true
        });
        let server = builder.build().unwrap();
        let mut peer = Peer::new(&server, Revision::LATEST);
        let id = peer.start_request(method, params);
        barrier.wait();
        let writer = std::thread::spawn(move || {
            server.add(Item::tool("added", async |(), _| Ok(()))).unwrap();
        });
        wait_until("the catalog has been changed", || writer.is_finished());
        barrier.wait();
        peer.receive_reply(id);
    }
}

#[test]
fn a_panic_in_a_filter_is_a_masked_error() {
    let server = mcp_fn::server!().filter(|_, _| panic!("secret")).build().unwrap();
    let error = Peer::new(&server, Revision::LATEST).request_error("tools/list", json!({}));
    assert_eq!(error["code"], RpcError::INTERNAL_ERROR);
    assert!(!error.to_string().contains("secret"), "{error}");
}
