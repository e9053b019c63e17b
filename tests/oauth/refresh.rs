//! A rotating refresh token is sent once, whatever happens to the requests and processes.

use std::process::{Child, Command, Stdio};

use mcp_fn::Revision;
use mcp_fn::client::Client;
use mcp_fn::client::oauth::{Error as OAuthError, FileStore, OAuth};
use serde_json::json;

use crate::mock::{
    ISSUER_METADATA_PATH, Mock, Reply, call_tool, expect_oauth_error, join_all, wait_until,
};
use crate::support::assert_contains;

#[tokio::test]
#[ignore = "the child process of other tests"]
async fn call_tool_in_child_process() {
    let store = FileStore::new(std::env::var("TEST_STORE_DIRECTORY").unwrap());
    let builder = Client::builder().oauth(OAuth::new().store(store));
    let client = builder.http(&std::env::var("TEST_SERVER_URL").unwrap()).await.unwrap();
    assert_eq!(call_tool(&client, "read").await.unwrap(), "secret-access-2");
}

fn spawn_client_process(mock: &Mock) -> Child {
    Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "refresh::call_tool_in_child_process", "--ignored"])
        .env("TEST_STORE_DIRECTORY", mock.get_store_directory())
        .env("TEST_SERVER_URL", &mock.url)
        .stdout(Stdio::null())
        .spawn()
        .unwrap()
}

/// Kills a client process after the server has processed its refresh, and before the response.
async fn kill_process_during_refresh(mock: &Mock) {
    let refresh_count = mock.list_refreshes().len();
    mock.expire_access_token();
    mock.is_token_response_held.send_replace(true);
    let mut child = spawn_client_process(mock);
    wait_until("the refresh arrives", || mock.list_refreshes().len() > refresh_count).await;
    child.kill().unwrap();
    child.wait().unwrap();
    mock.is_token_response_held.send_replace(false);
}

#[tokio::test]
async fn an_expired_token_is_refreshed_before_it_is_sent() {
    let mock = Mock::start_logged_in().await;
    mock.expire_access_token();
    mock.lock_state().requests.retain(|request| request.path != "/mcp");
    mock.connect(mock.create_settings()).await.unwrap();
    let requests = mock.list_requests("/mcp");
    assert_eq!(requests[0].authorization.as_deref(), Some("Bearer secret-access-2"));
    assert_eq!(mock.list_params("/token", "resource"), [mock.url.as_str(); 2]);
}

#[tokio::test]
async fn concurrent_requests_share_one_refresh() {
    let mock = Mock::start_logged_in().await;
    let client = mock.connect(mock.create_settings()).await.unwrap();
    for expected in ["secret-access-2", "secret-access-3"] {
        mock.revoke_access_tokens();
        let tokens = join_all((0..32).map(|_| {
            let client = client.clone();
            async move { call_tool(&client, "read").await.unwrap() }
        }));
        assert_eq!(tokens.await, [expected; 32]);
    }
    assert_eq!(mock.list_refreshes(), ["secret-refresh-1", "secret-refresh-2"]);
}

#[tokio::test]
async fn concurrent_processes_share_one_refresh() {
    let mock = Mock::start_logged_in().await;
    // The stored token looks valid, so each process announces itself with a rejected request.
    mock.revoke_access_tokens();
    mock.is_token_response_held.send_replace(true);
    let children: Vec<_> = (0..8).map(|_| spawn_client_process(&mock)).collect();
    wait_until("each process is rejected", || mock.list_requests("/mcp").len() == 9).await;
    mock.is_token_response_held.send_replace(false);
    for mut child in children {
        assert!(
            tokio::task::spawn_blocking(move || child.wait()).await.unwrap().unwrap().success()
        );
    }
    assert_eq!(mock.list_refreshes(), ["secret-refresh-1"]);
}

#[tokio::test]
async fn a_refresh_outlives_its_dropped_request() {
    let mock = Mock::start_logged_in().await;
    let client = mock.connect(mock.create_settings()).await.unwrap();
    mock.revoke_access_tokens();
    mock.is_token_response_held.send_replace(true);
    let caller = client.clone();
    let call = tokio::spawn(async move { call_tool(&caller, "read").await });
    wait_until("the refresh arrives", || !mock.list_refreshes().is_empty()).await;
    call.abort();
    assert!(call.await.unwrap_err().is_cancelled());

    mock.is_token_response_held.send_replace(false);
    client.close().await;
    assert_eq!(mock.read_record()["grant"]["refresh_token"], "secret-refresh-2");
    assert_eq!(mock.list_refreshes(), ["secret-refresh-1"]);
}

#[tokio::test]
async fn a_refresh_token_is_not_resent_after_its_process_is_killed() {
    let mock = Mock::start_logged_in().await;
    kill_process_during_refresh(&mock).await;
    let error = expect_oauth_error(mock.connect(mock.create_settings()).await);
    assert!(matches!(error, OAuthError::LoginRequired { .. }), "{error}");
    mock.connect(mock.create_interactive_settings()).await.unwrap();
    assert_eq!(mock.list_refreshes(), ["secret-refresh-1"]);
}

#[tokio::test]
async fn a_refresh_token_that_does_not_rotate_survives_a_killed_process() {
    let mock = Mock::start_logged_in().await;
    mock.lock_state().disables_rotation = true;
    mock.expire_access_token();
    mock.connect(mock.create_settings()).await.unwrap();
    kill_process_during_refresh(&mock).await;
    mock.connect(mock.create_settings()).await.unwrap();
    assert_eq!(mock.list_refreshes(), ["secret-refresh-1"; 3]);
}

#[tokio::test]
async fn a_refresh_token_survives_a_failure_that_did_not_spend_it() {
    let mock = Mock::start_logged_in().await;
    mock.expire_access_token();
    for (status, code) in [(503, "any"), (429, "any"), (400, "temporarily_unavailable")] {
        mock.set_reply("/token", Reply::from_json(status, json!({ "error": code })));
        expect_oauth_error(mock.connect(mock.create_interactive_settings()).await);
    }
    mock.lock_state().replies.clear();

    // The socket is bound and does not listen, so it refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let endpoint = format!("http://{}/token", socket.local_addr().unwrap());
    mock.set_metadata(ISSUER_METADATA_PATH, "token_endpoint", json!(endpoint));
    let error = expect_oauth_error(mock.connect(mock.create_interactive_settings()).await);
    assert!(matches!(error, OAuthError::Unavailable(_)), "{error}");

    mock.set_metadata(
        ISSUER_METADATA_PATH,
        "token_endpoint",
        json!(format!("{}/token", mock.issuer)),
    );
    mock.connect(mock.create_settings()).await.unwrap();
    assert_eq!(mock.count_logins(), 1);
}

#[tokio::test]
async fn a_refresh_token_is_not_resent_after_a_rejection_or_a_lost_response() {
    for (status, body) in
        [(400, json!({ "error": "invalid_grant" })), (504, json!({})), (200, json!({}))]
    {
        let mock = Mock::start_logged_in().await;
        mock.expire_access_token();
        mock.set_reply("/token", Reply::from_json(status, body));
        expect_oauth_error(mock.connect(mock.create_settings()).await);
        let error = expect_oauth_error(mock.connect(mock.create_settings()).await);
        assert!(matches!(error, OAuthError::LoginRequired { .. }), "{error}");
        assert_eq!(mock.list_refreshes().len(), 1);
    }
}

#[tokio::test]
async fn a_token_that_is_still_valid_is_used_if_its_early_refresh_fails() {
    let mock = Mock::start_logged_in().await;
    mock.edit_record(|record| {
        let issued_at_ms = record["grant"]["issued_at_ms"].as_u64().unwrap();
        record["grant"]["expires_at_ms"] = json!(issued_at_ms + 29_000);
        record["grant"]["issued_at_ms"] = json!(0);
    });
    mock.set_reply("/token", Reply::from_json(503, json!({})));
    let client = mock.connect(mock.create_settings()).await.unwrap();
    assert_eq!(call_tool(&client, "read").await.unwrap(), "secret-access-1");
    assert_eq!(mock.list_refreshes().len(), 1);
}

#[tokio::test]
async fn every_request_of_a_session_has_the_token() {
    let mock = Mock::start_logged_in().await;
    let builder = Client::builder().revision(Revision::LATEST_HANDSHAKE);
    let client = builder.oauth(mock.create_settings()).http(&mock.url).await.unwrap();
    let has_stream = || mock.list_requests("/mcp").iter().any(|request| request.method == "GET");
    wait_until("the notification stream is requested", has_stream).await;
    mock.revoke_access_tokens();
    client.close().await;

    let requests = mock.list_requests("/mcp");
    assert!(requests[1..].iter().all(|request| request.authorization.is_some()));
    let deletion = requests.last().unwrap();
    assert_eq!(deletion.method, "DELETE");
    assert_eq!(deletion.authorization.as_deref(), Some("Bearer secret-access-2"));
}

#[tokio::test]
async fn token_responses_may_vary_but_must_have_a_bearer_token() {
    let mock = Mock::start().await;
    let cases = [
        (json!({ "expires_in": "60", "token_type": "bearer" }), Some(60_000)),
        (json!({ "expires_in": 60.5, "token_type": null, "scope": ["read"] }), Some(60_500)),
        (json!({ "expires_in": null }), None),
        (json!({ "expires_in": 0 }), None),
        (json!({ "expires_in": u64::MAX }), None),
    ];
    for (overrides, expected_lifetime_ms) in cases {
        mock.lock_state().token_overrides = overrides;
        mock.log_in().await.unwrap();
        let grant = &mock.read_record()["grant"];
        let issued_at_ms = grant["issued_at_ms"].as_u64().unwrap();
        assert_eq!(
            grant["expires_at_ms"].as_u64().map(|time| time - issued_at_ms),
            expected_lifetime_ms
        );
    }
    for overrides in [json!({ "token_type": "DPoP" }), json!({ "access_token": "a\r\nb: c" })] {
        mock.lock_state().token_overrides = overrides;
        assert_contains(
            &mock.log_in().await.unwrap_err().to_string(),
            &["no valid `access_token`"],
        );
    }
}
