//! Configured authorization applies on every way of serving.

use std::process::Command;

use axum::Router;
use mcp_fn::http::Http;
use mcp_fn::http::auth::{Auth, StaticToken};
use mcp_fn::{Item, ServerBuilder};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::issuer::Issuer;
use crate::server::{AuthTestServer, PUBLIC_URL};

const TOKEN: &str = "a-secret-of-the-team";
/// Set in the child process that a test runs itself in.
const CHILD_VARIABLE: &str = "AUTH_TEST_CHILD";

/// The status of `initialize` without a token and with one, or `None` if `bind` fails.
type Statuses = Option<[u16; 2]>;

const REQUIRES_TOKEN: [Statuses; 2] = [Some([401, 200]); 2];
const REJECTED: [Statuses; 2] = [Some([403, 403]), None];

fn create_builder() -> ServerBuilder {
    ServerBuilder::new("notes", "1").item(Item::tool("ping", |(), _| async { Ok(()) }))
}

fn require_token(token: &str) -> Http {
    Http::new().auth(Auth::new(StaticToken::new(token).unwrap()))
}

fn get_statuses(url: &str, token: &str) -> [u16; 2] {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    let agent = config.build().new_agent();
    [None, Some(token)].map(|token| {
        let mut request = agent.post(url).header("content-type", "application/json");
        if let Some(token) = token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        request.send(AuthTestServer::build_initialize().to_string()).unwrap().status().as_u16()
    })
}

/// The statuses through `Http::service`, and through `Http::bind`.
fn serve_both_ways(builder: ServerBuilder, http: Http, token: &str) -> [Statuses; 2] {
    let runtime = Runtime::new().unwrap();
    let _context = runtime.enter();
    let server = builder.build().unwrap();

    let app = Router::new().nest_service("/mcp", http.clone().service(&server));
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let service_url = format!("http://{}/mcp", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, app).into_future());

    let bound_url = runtime.block_on(http.bind(&server, "0")).ok().map(|bound| {
        let url = bound.url();
        runtime.spawn(bound.serve_until(std::future::pending::<()>()));
        url
    });
    [Some(service_url), bound_url].map(|url| Some(get_statuses(&url?, token)))
}

/// Runs `check` in a child process for each set of variables, with the token that it should send.
fn run_with_variables(cases: &[&[(&str, &str)]], token: &str, check: impl Fn(&str)) {
    if let Ok(token) = std::env::var(CHILD_VARIABLE) {
        return check(&token);
    }
    let thread = std::thread::current();
    for &variables in cases {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", thread.name().unwrap()]);
        command.env(CHILD_VARIABLE, token).envs(variables.iter().copied());
        let report = String::from_utf8(command.output().unwrap().stdout).unwrap();
        assert!(report.contains("ok. 1 passed"), "with {variables:?}: {report}");
    }
}

#[test]
fn the_authorization_in_the_builders_state_applies() {
    for http in [Http::new(), Http::new().allow_unauthenticated()] {
        let builder = create_builder().state(require_token(TOKEN));
        assert_eq!(serve_both_ways(builder, http, TOKEN), REQUIRES_TOKEN);
    }
}

#[test]
fn an_endpoints_own_authorization_takes_precedence() {
    let variables = [("MCP_STATIC_TOKEN", "the-token-in-the-variable")];
    run_with_variables(&[&variables], TOKEN, |token| {
        let builder = create_builder().state(require_token("the-token-in-the-state"));
        assert_eq!(serve_both_ways(builder, require_token(token), token), REQUIRES_TOKEN);
    });
}

#[test]
fn a_mounted_server_is_not_served_without_the_authorization_that_it_configures() {
    let create_outer =
        || ServerBuilder::new("outer", "1").mount(create_builder().state(require_token(TOKEN)));
    assert_eq!(serve_both_ways(create_outer(), Http::new(), TOKEN), REJECTED);
    assert_eq!(serve_both_ways(create_outer(), require_token(TOKEN), TOKEN), REQUIRES_TOKEN);
}

#[test]
fn a_public_host_without_authorization_is_rejected() {
    let http = Http::new().allow_host("notes.test");
    assert_eq!(serve_both_ways(create_builder(), http.clone(), TOKEN), REJECTED);
    let statuses = serve_both_ways(create_builder(), http.allow_unauthenticated(), TOKEN);
    assert_eq!(statuses, [Some([200, 200]); 2]);
}

fn assert_requires_token(token: &str) {
    let http = Http::new().allow_host("notes.test");
    assert_eq!(serve_both_ways(create_builder(), http, token), REQUIRES_TOKEN);
}

#[test]
fn the_static_token_variables_apply() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, TOKEN).unwrap();
    let cases: [&[_]; 2] =
        [&[("MCP_STATIC_TOKEN", TOKEN)], &[("MCP_TOKEN_FILE", file.path().to_str().unwrap())]];
    run_with_variables(&cases, TOKEN, assert_requires_token);
}

#[test]
fn the_oauth_variables_apply() {
    let issuer = Issuer::start();
    let variables = [
        ("MCP_OAUTH_ISSUER", &*issuer.url),
        ("MCP_PUBLIC_URL", PUBLIC_URL),
        ("MCP_REQUIRE_SCOPE", "read,write"),
    ];
    let token = issuer.issue_token(serde_json::json!({ "scope": "read write" }));
    run_with_variables(&[&variables], &token, assert_requires_token);
}

#[test]
fn invalid_or_incomplete_variables_fail_closed() {
    let cases: [&[_]; 6] = [
        &[("MCP_STATIC_TOKEN", "")],
        &[("MCP_TOKEN_FILE", "absent")],
        &[("MCP_TOKEN_SCOPE", "read")],
        &[("MCP_OAUTH_ISSUER", "https://issuer.test")],
        &[("MCP_PUBLIC_URL", PUBLIC_URL)],
        &[("MCP_STATIC_TOKEN", TOKEN), ("MCP_REQUIRE_SCOPE", "read")],
    ];
    run_with_variables(&cases, TOKEN, |token| {
        assert_eq!(serve_both_ways(create_builder(), Http::new(), token), REJECTED);
    });
}
