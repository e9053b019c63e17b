//! Tokens, arguments and results stay out of the log, at every level.

use mcp_fn::Json;
use mcp_fn::http::auth::Auth;
use mcp_fn::prelude::*;

use crate::issuer::{Issuer, Key};
use crate::server::{AuthTestServer, PUBLIC_URL};
use crate::support::{assert_contains, read_log};

/// Part of every argument and result in this module.
const SECRET: &str = "classified";

#[mcp_tool]
fn echo_password(#[arg(max_length = 20)] password: String, attempt: Option<u8>) -> String {
    tracing::trace!(attempt, "echo_password ran");
    password
}

/// Its schema declares `id` as an integer, and it is serialized as a string.
#[derive(serde::Serialize, schemars::JsonSchema)]
struct Account {
    #[serde(serialize_with = "serialize_secret")]
    id: u64,
}

fn serialize_secret<S: serde::Serializer>(_id: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(SECRET)
}

#[mcp_tool]
fn get_account() -> Json<Account> {
    Json(Account { id: 1 })
}

#[mcp_resource(uri = "vault://{key}")]
fn read_vault(key: String) -> String {
    key
}

#[mcp_prompt]
fn echo_topic(topic: String) -> String {
    topic
}

fn start_server() -> (Issuer, AuthTestServer) {
    read_log();
    let issuer = Issuer::start();
    let auth = Auth::oauth(&issuer.url, PUBLIC_URL).unwrap();
    (issuer, AuthTestServer::serve(&mcp_fn::server!().build().unwrap(), auth))
}

#[test]
fn arguments_and_results_are_not_logged_at_any_level() {
    let (issuer, server) = start_server();
    let token = issuer.issue_token(json!({}));
    let session_id = server.open_session(&token);
    let call = |name: &str, arguments| json!({ "name": name, "arguments": arguments });
    let requests = [
        ("tools/call", call("echo_password", json!({ "password": SECRET })), false),
        ("tools/call", call("echo_password", json!({ "password": SECRET.repeat(3) })), true),
        ("tools/call", call("echo_password", json!({ "password": "", "attempt": SECRET })), true),
        ("tools/call", call("echo_password", json!({ "password": "", SECRET: SECRET })), true),
        ("tools/call", call("unknown_tool", json!({ "password": SECRET })), true),
        ("tools/call", call("get_account", json!({})), true),
        ("prompts/get", call("echo_topic", json!({ "topic": SECRET })), false),
        ("prompts/get", call("echo_topic", json!({ "subject": SECRET })), true),
        ("resources/read", json!({ "uri": format!("vault://{SECRET}") }), false),
        ("resources/read", json!({ "uri": format!("vault://..%2F{SECRET}") }), true),
        ("resources/read", json!({ "uri": format!("unknown://{SECRET}") }), true),
    ];
    for (method, params, must_fail) in requests {
        let responses = [
            server.request(&token, method, params.clone()),
            server.request_in_session(&token, &session_id, method, params.clone()),
        ];
        for response in responses {
            let reply = response.parse_json();
            let has_failed = reply["error"].is_object() || reply["result"]["isError"] == true;
            assert_eq!(has_failed, must_fail, "{params}: {reply}");
        }
    }
    let log = read_log();
    // The log has trace events, span fields, and the warning about the contradicted schema.
    assert_contains(&log, &["echo_password ran", "vault://{key}", r#" tool="get_account""#]);
    assert_eq!(log.lines().find(|line| line.contains(SECRET)), None);
}

#[test]
fn no_part_of_a_valid_or_invalid_jwt_is_logged_at_any_level() {
    let (issuer, server) = start_server();
    let tokens = [
        (issuer.issue_token(json!({})), 200),
        (issuer.issue_token(json!({ "exp": 1 })), 401),
        (issuer.issue_token(json!({ "aud": "another-audience" })), 401),
        (issuer.issue_token_with(Key(2)), 401),
    ];
    let params = json!({ "name": "echo_password", "arguments": { "password": "" } });
    for (token, expected_status) in &tokens {
        assert_eq!(server.request(token, "tools/call", params.clone()).status, *expected_status);
    }
    let (unavailable_issuer, unverifying_server) = start_server();
    unavailable_issuer.set_down(true);
    assert_eq!(unverifying_server.request(&tokens[0].0, "tools/call", params).status, 503);

    let log = read_log();
    for segment in tokens.iter().flat_map(|(token, _)| token.split('.')) {
        assert_eq!(log.lines().find(|line| line.contains(segment)), None);
    }
}
