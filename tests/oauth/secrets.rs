//! Where tokens may and may not go.

use mcp_fn::client::oauth::MemoryStore;
use mcp_fn::client::{Client, Error};
use serde_json::json;

use crate::mock::{Mock, Reply, call_tool, expect_oauth_error};
use crate::support::{assert_contains, read_log};

#[tokio::test]
async fn a_token_goes_only_to_the_url_that_it_was_issued_for() {
    let mock = Mock::start_logged_in().await;
    let urls = [
        format!("{}/other", mock.origin),
        format!("{}?tenant=b", mock.url),
        format!("{}/mcp", mock.issuer),
    ];
    for url in urls {
        Client::builder().oauth(mock.create_settings()).http(&url).await.unwrap_err();
    }
    assert!(mock.lock_state().requests.iter().all(|request| request.authorization.is_none()));
}

#[tokio::test]
async fn a_token_does_not_follow_a_redirect_to_another_resource() {
    let mock = Mock::start_logged_in().await;
    for target in
        [format!("{}/other", mock.origin), format!("{}/mcp/", mock.issuer), "/mcp/?a=b".into()]
    {
        mock.set_reply("/mcp", Reply::from_header(307, "location", target));
        let outcome = mock.connect(mock.create_settings()).await;
        assert!(matches!(outcome, Err(Error::Http { status: 307, .. })), "{outcome:?}");
    }
    assert!(mock.list_requests("/other").is_empty() && mock.list_requests("/mcp/").is_empty());

    mock.set_reply("/mcp", Reply::from_header(307, "location", "/mcp/"));
    let client = mock.connect(mock.create_settings()).await.unwrap();
    assert_eq!(call_tool(&client, "read").await.unwrap(), "secret-access-1");
}

#[tokio::test]
async fn a_token_request_follows_no_redirect() {
    let mock = Mock::start_logged_in().await;
    mock.expire_access_token();
    mock.set_reply("/token", Reply::from_header(307, "location", "/other"));
    assert_contains(
        &expect_oauth_error(mock.connect(mock.create_settings()).await).to_string(),
        &["307"],
    );
    assert!(mock.list_requests("/other").is_empty());
}

#[tokio::test]
async fn explicit_credentials_turn_oauth_off() {
    let mock = Mock::start_logged_in().await;
    let builder = Client::builder().oauth(mock.create_interactive_settings());
    let outcome = builder.header("Authorization", "Bearer other").http(&mock.url).await;
    assert!(matches!(outcome, Err(Error::Http { status: 401, .. })), "{outcome:?}");
    let request = mock.list_requests("/mcp").pop().unwrap();
    assert_eq!(request.authorization.as_deref(), Some("Bearer other"));
}

#[tokio::test]
async fn no_secret_reaches_a_log_an_error_or_debug_output() {
    read_log();
    let mock = Mock::start().await;
    mock.lock_state().disables_rotation = true;
    let store = MemoryStore::new();
    let settings = mock.create_interactive_settings().store(store.clone());
    let settings = settings.client_id("id").client_secret("secret-client");
    let builder = Client::builder().oauth(settings.clone());
    let client = builder.clone().http(&mock.url).await.unwrap();
    let mut output = format!("{settings:?} {builder:?} {client:?} {store:?}");

    // The MCP server echoes the access token.
    mock.lock_state().rejects_all_tokens = true;
    output += &format!("{:?}", call_tool(&client, "read").await.unwrap_err());
    assert_contains(&output, &["rejected Some", "[redacted]"]);

    let description = "secret-refresh-1 of secret-client";
    let replies = [
        Reply::from_json(
            401,
            json!({ "error": "invalid_client", "error_description": description }),
        ),
        Reply::from_json(500, json!({ "error": description })),
        Reply::from_json(200, json!({ "access_token": ["secret-access-9"] })),
    ];
    for reply in replies {
        mock.set_reply("/token", reply);
        let error = call_tool(&client, "read").await.unwrap_err();
        output += &format!("{error} {error:?}");
    }
    assert_contains(&output, &["[redacted] of [redacted]"]);

    let log = read_log();
    assert!(!log.is_empty());
    for secret in ["secret-access", "secret-refresh", "secret-code", "secret-client"] {
        assert!(!output.contains(secret), "{output}");
        assert!(!log.contains(secret), "`{secret}` is in the log");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn the_browser_gets_the_url_as_one_argument_and_no_standard_stream() {
    use std::os::unix::fs::PermissionsExt;

    use crate::mock::{ISSUER_METADATA_PATH, open_url, wait_until};

    let mock = Mock::start().await;
    let endpoint = format!("{}/authorize?a=$(x);`y`|z", mock.issuer);
    mock.set_metadata(ISSUER_METADATA_PATH, "authorization_endpoint", json!(endpoint));
    let home = mock.directory.path();
    let browser = home.join("my browser");
    let script = "#!/bin/sh\necho browser output\nprintf '%s\\n' \"$@\" > \"$HOME/arguments\"\n";
    std::fs::write(&browser, script).unwrap();
    std::fs::set_permissions(&browser, PermissionsExt::from_mode(0o700)).unwrap();
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "secrets::log_in_in_child_process", "--ignored"]).env_clear();
    command.env("HOME", home).env("BROWSER", browser).env("TEST_SERVER_URL", &mock.url);
    // Plain HTTP must work on a system that has no certificates.
    command.env("SSL_CERT_FILE", "/dev/null").env("SSL_CERT_DIR", home.join("absent"));
    let child = tokio::task::spawn_blocking(move || command.output().unwrap());

    let read_arguments = || std::fs::read_to_string(home.join("arguments")).unwrap_or_default();
    wait_until("the browser starts", || read_arguments().ends_with('\n')).await;
    let url = read_arguments().trim_end().to_owned();
    assert!(url.starts_with(&endpoint) && !url.contains('\n'), "{url}");
    open_url(url.clone()).await;
    let output = child.await.unwrap();
    assert!(output.status.success());
    assert_contains(&String::from_utf8_lossy(&output.stderr), &[&url]);
    assert!(!String::from_utf8_lossy(&output.stdout).contains("browser output"));
    assert!(home.join(".local/state/mcp-fn/oauth").is_dir());
}

#[tokio::test]
#[ignore = "the child process of another test"]
async fn log_in_in_child_process() {
    let settings = mcp_fn::client::oauth::OAuth::new().login_timeout(crate::support::TEST_TIMEOUT);
    settings.login(&std::env::var("TEST_SERVER_URL").unwrap()).await.unwrap();
}
