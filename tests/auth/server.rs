//! The server under test, and a minimal HTTP client for it.

use std::sync::LazyLock;

use mcp_fn::http::auth::Auth;
use mcp_fn::http::{HeaderMap, Headers, Http};
use mcp_fn::prelude::*;
use mcp_fn::{Identity, Server, tracing};
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

use crate::issuer::Issuer;
use crate::support::{self, TEST_TIMEOUT, assert_contains};

/// The audience of the tokens. No test connects to it.
pub const PUBLIC_URL: &str = "https://notes.test/team/mcp";

#[mcp_tool]
fn whoami(caller: Identity) -> String {
    caller.subject
}

#[mcp_tool]
fn get_email(caller: Identity) -> String {
    caller.claims["email"].as_str().unwrap().into()
}

#[mcp_tool(scopes = ["read", "write"])]
fn edit() -> &'static str {
    "edited"
}

#[mcp_prompt(scopes = ["read", "write"])]
fn draft() -> &'static str {
    "drafted"
}

#[mcp_resource(uri = "notes://drafts", scopes = ["read", "write"])]
fn read_drafts() -> &'static str {
    "none"
}

#[mcp_tool]
async fn confirm(ctx: Context) -> Result<&'static str, ToolError> {
    let Confirm = ctx.elicit("sure", "Sure?").await?;
    Ok("confirmed")
}

#[mcp_tool(task)]
async fn export() {
    std::future::pending().await
}

#[mcp_tool]
fn log_headers(headers: Headers) {
    tracing::info!("{headers:?}");
}

/// A server with authorization on a loopback port. Dropping it starts the shutdown.
pub struct AuthTestServer {
    pub url: String,
    _shutdown_sender: oneshot::Sender<()>,
}

impl AuthTestServer {
    /// Serves the items of this module.
    pub fn start(auth: Auth) -> Self {
        let builder = mcp_fn::server!().name("notes").scope_implies("admin", ["read", "write"]);
        Self::serve(&builder.build().unwrap(), auth)
    }

    pub fn serve(server: &Server, auth: Auth) -> Self {
        static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
        let listener = RUNTIME.block_on(Http::new().auth(auth).bind(server, "0")).unwrap();
        let url = listener.url();
        let (shutdown_sender, shutdown_receiver) = oneshot::channel();
        RUNTIME.spawn(listener.serve_until(shutdown_receiver));
        Self { url, _shutdown_sender: shutdown_sender }
    }

    pub fn with_issuer() -> (Issuer, Self) {
        let issuer = Issuer::start();
        let server = Self::start(Auth::oauth(&issuer.url, PUBLIC_URL).unwrap());
        (issuer, server)
    }

    pub fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: Option<Value>,
    ) -> HttpResponse {
        let url = format!("{}{path}", self.url.trim_end_matches("/mcp"));
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(url)
            .header("content-type", "application/json");
        for &(name, value) in headers {
            request = request.header(name, value);
        }
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = config.timeout_global(Some(TEST_TIMEOUT)).build().new_agent();
        let body = body.map(|body| body.to_string()).unwrap_or_default();
        let (parts, mut body) = agent.run(request.body(body).unwrap()).unwrap().into_parts();
        HttpResponse {
            status: parts.status.as_u16(),
            headers: parts.headers,
            body: body.read_to_string().unwrap(),
        }
    }

    fn post(&self, token: &str, headers: &[(&str, &str)], body: Value) -> HttpResponse {
        let authorization = format!("Bearer {token}");
        let common_headers = [("authorization", &*authorization), ("accept", "application/json")];
        self.send("POST", "/mcp", &[&common_headers, headers].concat(), Some(body))
    }

    /// Sends a request of the stateless revision.
    pub fn request(&self, token: &str, method: &str, mut params: Value) -> HttpResponse {
        let target = ["name", "uri", "taskId"]
            .iter()
            .find_map(|key| params[key].as_str())
            .unwrap()
            .to_owned();
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {
                "elicitation": {}, "extensions": { "io.modelcontextprotocol/tasks": {} }
            },
        });
        let headers =
            [("mcp-protocol-version", "2026-07-28"), ("mcp-method", method), ("mcp-name", &target)];
        self.post(token, &headers, build_request(method, params))
    }

    pub fn call(&self, token: &str, tool: &str) -> HttpResponse {
        self.request(token, "tools/call", json!({ "name": tool }))
    }

    pub fn build_initialize() -> Value {
        let params = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": { "name": "test", "version": "1" },
        });
        build_request("initialize", params)
    }

    /// Creates a session, and returns its id.
    pub fn open_session(&self, token: &str) -> String {
        self.post(token, &[], Self::build_initialize()).get_header("mcp-session-id").into()
    }

    pub fn request_in_session(
        &self,
        token: &str,
        session_id: &str,
        method: &str,
        params: Value,
    ) -> HttpResponse {
        self.post(token, &[("mcp-session-id", session_id)], build_request(method, params))
    }
}

fn build_request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

pub struct HttpResponse {
    pub status: u16,
    headers: HeaderMap,
    body: String,
}

impl HttpResponse {
    /// Returns the empty string if the header `name` is absent.
    pub fn get_header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn get_challenge(&self) -> &str {
        self.get_header("www-authenticate")
    }

    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// Returns the text of a tool result.
    #[track_caller]
    pub fn get_text(&self) -> String {
        assert_eq!(self.status, 200, "{}", self.body);
        support::get_text(&self.parse_json()["result"]).into()
    }

    /// Asserts status 401, with an `invalid_token` challenge that contains `reason`.
    #[track_caller]
    pub fn assert_invalid_token(&self, reason: &str) {
        assert_eq!(self.status, 401, "expected `{reason}`, got {}", self.body);
        assert_contains(self.get_challenge(), &[r#"Bearer error="invalid_token""#, reason]);
    }
}
