//! A session's GET streams have the authority of their own token.

use mcp_fn::http::Http;
use mcp_fn::http::auth::{Auth, TokenError, Verifier};
use mcp_fn::prelude::*;
use mcp_fn::{Identity, Item, Kind, Next, RpcError, Server, ServerBuilder};
use tokio::runtime::Runtime;

use crate::client::{Client, HttpResponse};
use crate::support::assert_contains;

const RESTRICTED_URIS: [&str; 3] = ["notes://filtered", "notes://guarded", "notes://scoped"];
/// Sorts after the other URIs, so its update is delivered last.
const PUBLIC_URI: &str = "notes://unrestricted";

/// Accepts a token that lists its own scopes.
struct ScopeList;

impl Verifier for ScopeList {
    async fn verify(&self, token: &str) -> Result<Identity, TokenError> {
        Ok(Identity::new("issuer", "ada").with_scopes(token.split('+')))
    }
}

#[mcp_resource(uri = "notes://scoped", scopes = ["admin"])]
fn scoped() -> &'static str {
    "scoped"
}

#[mcp_resource(uri = "notes://{name}")]
fn note(name: String) -> String {
    name
}

#[mcp_resource(uri = "notes://filtered")]
fn filtered() -> &'static str {
    "filtered"
}

#[mcp_resource(uri = "notes://guarded", middleware = require_admin)]
fn guarded() -> &'static str {
    "guarded"
}

async fn require_admin(ctx: Context, next: Next) -> Result<mcp_fn::Reply, RpcError> {
    if ctx.identity().is_some_and(|identity| identity.has_scope("admin")) {
        next.run().await
    } else {
        Err(RpcError::invalid_request("Only for administrators."))
    }
}

async fn stream_result(_: (), ctx: Context) -> Result<&'static str, ToolError> {
    ctx.notify("com.example/started", &json!({}))?;
    Ok("the result")
}

struct Fixture {
    server: Server,
    session: Client,
    _runtime: Runtime,
}

impl Fixture {
    fn start() -> Self {
        let builder: ServerBuilder = mcp_fn::server!()
            .item(Item::tool("export", stream_result).scope("admin"))
            .item(Item::tool("search", stream_result))
            .filter(|identity, item| {
                item.key != "notes://filtered"
                    || identity.is_some_and(|identity| identity.has_scope("admin"))
            });
        let server = builder.build().unwrap();
        let runtime = Runtime::new().unwrap();
        let http = Http::new().auth(Auth::new(ScopeList));
        let listener = runtime.block_on(http.bind(&server, "0")).unwrap();
        let client = Client::new(&listener.url()).with_header("authorization", "Bearer read+admin");
        runtime.spawn(listener.serve_until(std::future::pending::<()>()));
        let session = client.open_session("2025-11-25");
        for uri in RESTRICTED_URIS.iter().chain(&[PUBLIC_URI]) {
            let body = session.request("resources/subscribe", json!({ "uri": uri })).read_body();
            assert_contains(&body, &[r#""result""#]);
        }
        Self { server, session, _runtime: runtime }
    }

    fn with_scopes(&self, scopes: &str) -> Client {
        self.session.with_header("authorization", &format!("Bearer {scopes}"))
    }

    fn update_all(&self) {
        for uri in RESTRICTED_URIS.iter().chain(&[PUBLIC_URI]) {
            self.server.resource_updated(uri);
        }
    }
}

/// The URIs of the updates that precede that of `PUBLIC_URI`.
fn read_restricted_updates(stream: &mut HttpResponse) -> Vec<String> {
    let messages = std::iter::repeat_with(|| stream.read_message().unwrap());
    let uris = messages.filter_map(|message| Some(message["params"]["uri"].as_str()?.to_owned()));
    uris.take_while(|uri| uri != PUBLIC_URI).collect()
}

#[test]
fn a_stream_omits_updates_that_its_token_may_not_subscribe_to() {
    let fixture = Fixture::start();
    let mut stream = fixture.with_scopes("read").get();
    fixture.update_all();
    assert_eq!(read_restricted_updates(&mut stream), [""; 0]);

    let mut resumed = fixture.with_scopes("read").resume_stream(&stream);
    assert_eq!(read_restricted_updates(&mut resumed), [""; 0]);

    let mut restored = fixture.with_scopes("read+admin").resume_stream(&resumed);
    assert_eq!(read_restricted_updates(&mut restored), RESTRICTED_URIS);
}

#[test]
fn a_stream_closes_when_the_session_presents_other_scopes() {
    for (previous_scopes, new_scopes) in [("read+admin", "read"), ("read", "read+admin")] {
        let fixture = Fixture::start();
        let mut stream = fixture.with_scopes(previous_scopes).get();
        assert_eq!(fixture.with_scopes(previous_scopes).request("ping", json!({})).status, 200);
        fixture.server.list_changed(Kind::Tool);
        stream.expect_method("notifications/tools/list_changed");

        assert_eq!(fixture.with_scopes(new_scopes).request("ping", json!({})).status, 200);
        fixture.update_all();
        assert_eq!(stream.read_message(), None);
    }
}

#[test]
fn resuming_a_call_needs_the_scopes_that_it_had() {
    let fixture = Fixture::start();
    let start_call = |client: &Client, tool| {
        let mut stream = client.call(tool, json!({}));
        stream.expect_method("com.example/started");
        stream
    };
    let reader = fixture.with_scopes("read");
    let resumed = fixture.session.resume_stream(&start_call(&reader, "search"));
    assert_contains(&resumed.read_body(), &["the result"]);

    let mut stream = start_call(&fixture.session, "export");
    let response = reader.resume_stream(&stream);
    assert_eq!(response.status, 403);
    assert_contains(response.get_header("www-authenticate"), &["insufficient_scope", "admin"]);
    let body = fixture.session.resume_stream(&stream).read_body();
    assert_contains(&body, &["the result"]);

    // The scopes follow the 32 digits of the stream's name.
    let event_id = stream.last_event_id.take().unwrap();
    let mut parts: Vec<_> = event_id.split('.').collect();
    parts[1] = &parts[1][..32];
    let body = reader.with_header("last-event-id", &parts.join(".")).get().read_body();
    assert!(!body.contains("the result"), "{body}");
}
