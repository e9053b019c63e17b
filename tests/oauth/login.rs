//! The authorization code flow, client registration, step-up, and the limits on logins.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use mcp_fn::client::oauth::{Error as OAuthError, OAuth};
use mcp_fn::client::{Client, Error};
use serde_json::json;
use tokio::sync::mpsc;
use url::Url;

use crate::mock::{
    ISSUER_METADATA_PATH, Mock, RESOURCE_METADATA_PATH, Reply, call_tool, expect_oauth_error,
    join_all, open_url, wait_until,
};
use crate::support::assert_contains;

/// Returns settings whose authorization URLs go to the returned receiver.
fn capture_login_urls(mock: &Mock) -> (OAuth, mpsc::UnboundedReceiver<String>) {
    let (sender, receiver) = mpsc::unbounded_channel();
    let handler = move |url| std::future::ready(sender.send(url).map_err(Into::into));
    (mock.create_settings().on_login(handler), receiver)
}

fn get_redirect_uri(authorization_url: &str) -> Url {
    let url = Url::parse(authorization_url).unwrap();
    Url::parse(&url.query_pairs().find(|(name, _)| name == "redirect_uri").unwrap().1).unwrap()
}

#[tokio::test]
async fn a_login_registers_a_native_client_and_names_the_resource() {
    let mock = Mock::start().await;
    let client =
        mock.connect(mock.create_interactive_settings().client_name("Notes")).await.unwrap();
    assert_eq!(call_tool(&client, "read").await.unwrap(), "secret-access-1");

    let registration = &mock.list_requests("/register")[0].params;
    assert_eq!(registration["application_type"], "native");
    assert_eq!(registration["client_name"], "Notes");
    assert_eq!(
        registration["redirect_uris"],
        json!(mock.list_params("/authorize", "redirect_uri"))
    );
    assert_eq!(mock.list_params("/authorize", "scope"), ["read"]);
    assert_eq!(mock.list_params("/authorize", "resource"), [mock.url.as_str()]);
    assert_eq!(mock.list_params("/token", "resource"), [mock.url.as_str()]);
}

#[tokio::test]
async fn a_client_without_a_login_handler_starts_no_login() {
    let mock = Mock::start().await;
    let error = expect_oauth_error(mock.connect(mock.create_settings()).await);
    assert!(matches!(&error, OAuthError::LoginRequired { scopes, .. } if scopes == &["read"]));
    assert!(mock.lock_state().requests.iter().all(|request| request.path == "/mcp"));
}

#[tokio::test]
async fn concurrent_clients_share_one_login() {
    let mock = Arc::new(Mock::start().await);
    let tokens = join_all((0..8).map(|_| {
        let mock = Arc::clone(&mock);
        async move {
            let client = mock.connect(mock.create_interactive_settings()).await.unwrap();
            call_tool(&client, "read").await.unwrap()
        }
    }));
    assert_eq!(tokens.await, ["secret-access-1"; 8]);
    assert_eq!(mock.count_logins(), 1);
}

#[tokio::test]
async fn concurrent_login_commands_share_one_login() {
    let mock = Mock::start().await;
    let (settings, mut urls) = capture_login_urls(&mock);
    let logins = tokio::spawn(join_all(Vec::from_iter((0..4).map(|_| {
        let (settings, url) = (settings.clone(), mock.url.clone());
        async move { settings.login(&url).await.unwrap() }
    }))));
    wait_until("every login has started", || mock.list_requests("/mcp").len() == 4).await;
    open_url(urls.recv().await.unwrap()).await;
    logins.await.unwrap();
    assert!(urls.is_empty());
}

#[tokio::test]
async fn a_denied_login_is_not_repeated_by_other_requests() {
    let mock = Arc::new(Mock::start().await);
    mock.lock_state().callback_overrides = json!({ "error": "access_denied" });
    let errors = join_all((0..8).map(|_| {
        let mock = Arc::clone(&mock);
        async move { expect_oauth_error(mock.connect(mock.create_interactive_settings()).await) }
    }));
    let errors = errors.await;
    let is_throttled = |error: &&OAuthError| matches!(error, OAuthError::LoginThrottled { .. });
    assert_eq!(errors.iter().filter(is_throttled).count(), 7);
    assert!(errors.iter().any(|error| error.to_string().contains("`access_denied`")));
    assert_eq!(mock.count_logins(), 1);

    // The delay grows with each failure.
    mock.edit_record(|record| record["login"]["updated_at_ms"] = json!(0));
    expect_oauth_error(mock.connect(mock.create_interactive_settings()).await);
    let error = expect_oauth_error(mock.connect(mock.create_interactive_settings()).await);
    let OAuthError::LoginThrottled { retry_after, .. } = error else { panic!("{error}") };
    assert!(retry_after > Duration::from_secs(60), "{retry_after:?}");

    mock.lock_state().callback_overrides = json!({});
    mock.log_in().await.expect("the command is not throttled");
}

#[tokio::test]
async fn an_abandoned_login_stops_listening_and_throttles_the_next() {
    let mock = Mock::start().await;
    let (settings, mut urls) = capture_login_urls(&mock);
    let builder = Client::builder().oauth(settings);
    let url = mock.url.clone();
    let connection = tokio::spawn(async move { builder.http(&url).await });
    let redirect_uri = get_redirect_uri(&urls.recv().await.unwrap());
    connection.abort();

    // This waits for the login lock, which is released after the listener.
    let error = expect_oauth_error(mock.connect(mock.create_interactive_settings()).await);
    assert!(matches!(error, OAuthError::LoginThrottled { .. }), "{error}");
    std::net::TcpListener::bind(("127.0.0.1", redirect_uri.port().unwrap())).unwrap();
}

#[tokio::test]
async fn a_server_that_rejects_every_token_causes_few_logins() {
    let mock = Mock::start().await;
    mock.lock_state().rejects_all_tokens = true;
    mock.lock_state().token_overrides = json!({ "refresh_token": null });
    let first_outcome = mock.connect(mock.create_interactive_settings()).await;
    assert!(matches!(first_outcome, Err(Error::Http { status: 401, .. })), "{first_outcome:?}");
    for _ in 0..10 {
        mock.connect(mock.create_interactive_settings()).await.unwrap_err();
    }
    assert_eq!(mock.count_logins(), 2);
}

#[tokio::test]
async fn the_time_of_a_login_does_not_count_towards_the_request_timeout() {
    let mock = Mock::start_logged_in().await;
    let (settings, mut urls) = capture_login_urls(&mock);
    let timeout = Duration::from_secs(2);
    let client = mock.connect(settings).await.unwrap().with_timeout(timeout);
    let call = tokio::spawn(async move { call_tool(&client, "write").await });
    let url = urls.recv().await.unwrap();
    tokio::time::sleep(timeout + Duration::from_millis(100)).await;
    open_url(url).await;
    assert_eq!(call.await.unwrap().unwrap(), "secret-access-2");
}

#[tokio::test]
async fn a_login_fails_at_its_timeout_or_with_its_handler() {
    let mock = Mock::start().await;
    let (settings, _urls) = capture_login_urls(&mock);
    let error =
        settings.login_timeout(Duration::from_millis(10)).login(&mock.url).await.unwrap_err();
    assert!(matches!(error, OAuthError::LoginTimeout(_)), "{error}");

    let settings = mock.create_settings().on_login(async |_| Err("no display".into()));
    assert_contains(&settings.login(&mock.url).await.unwrap_err().to_string(), &["no display"]);
}

#[tokio::test]
async fn a_callback_with_another_state_is_ignored() {
    let mock = Mock::start().await;
    let (settings, mut urls) = capture_login_urls(&mock);
    let server_url = mock.url.clone();
    let login = tokio::spawn(async move { settings.login(&server_url).await });
    let url = urls.recv().await.unwrap();
    let redirect_uri = get_redirect_uri(&url);
    assert_eq!(redirect_uri.host_str(), Some("127.0.0.1"));
    let _idle_connection =
        std::net::TcpStream::connect(("127.0.0.1", redirect_uri.port().unwrap())).unwrap();
    for query in ["code=other&state=other", "code=other", "error=access_denied&state="] {
        assert_eq!(open_url(format!("{redirect_uri}?{query}")).await, Some(404));
    }
    assert_eq!(open_url(url).await, Some(200));
    login.await.unwrap().unwrap();
    assert_eq!(mock.list_requests("/token").len(), 1);
}

#[tokio::test]
async fn a_response_from_another_issuer_is_neither_redeemed_nor_displayed() {
    let mock = Mock::start().await;
    for issuer in [mock.origin.clone(), format!("{}/", mock.issuer), mock.issuer.to_uppercase()] {
        for error in [json!(null), json!("untrusted")] {
            mock.lock_state().callback_overrides = json!({ "iss": issuer, "error": error });
            let message = mock.log_in().await.unwrap_err().to_string();
            assert!(
                message.contains("different issuer") && !message.contains("untrusted"),
                "{message}"
            );
        }
    }
    mock.lock_state().callback_overrides = json!({ "iss": null });
    let field = "authorization_response_iss_parameter_supported";
    mock.set_metadata(ISSUER_METADATA_PATH, field, json!(true));
    assert_contains(&mock.log_in().await.unwrap_err().to_string(), &["lacks the `iss`"]);
    assert!(mock.list_requests("/token").is_empty());

    mock.set_metadata(ISSUER_METADATA_PATH, field, json!(false));
    mock.log_in().await.unwrap();
}

#[tokio::test]
async fn a_login_requires_pkce() {
    let mock = Mock::start().await;
    for methods in [json!(null), json!(["plain"])] {
        mock.set_metadata(ISSUER_METADATA_PATH, "code_challenge_methods_supported", methods);
        assert_contains(&mock.log_in().await.unwrap_err().to_string(), &["requires PKCE"]);
    }
    assert_eq!(mock.count_logins(), 0);
}

#[tokio::test]
async fn concurrent_requests_step_up_once_with_the_union_of_scopes() {
    let mock = Mock::start_logged_in().await;
    let client = mock.connect(mock.create_interactive_settings()).await.unwrap();
    let tokens = join_all((0..8).map(|_| {
        let client = client.clone();
        async move { call_tool(&client, "write").await.unwrap() }
    }));
    assert_eq!(tokens.await, ["secret-access-2"; 8]);
    assert_eq!(mock.list_params("/authorize", "scope"), ["read", "read write"]);
}

#[tokio::test]
async fn a_scope_that_is_never_granted_is_requested_once() {
    let mock = Mock::start_logged_in().await;
    let client = mock.connect(mock.create_interactive_settings()).await.unwrap();
    for _ in 0..3 {
        let outcome = call_tool(&client, "forbidden").await;
        assert!(matches!(outcome, Err(Error::Http { status: 403, .. })), "{outcome:?}");
    }
    assert_eq!(mock.list_params("/authorize", "scope"), ["read", "forbidden read"]);
}

#[tokio::test]
async fn the_login_command_requests_the_scope_that_a_request_lacked() {
    let mock = Mock::start_logged_in().await;
    let client = mock.connect(mock.create_settings()).await.unwrap();
    let error = expect_oauth_error(call_tool(&client, "write").await);
    assert_eq!(error.to_string(), "the server requires a login with the scope `write`");
    mock.log_in().await.unwrap();
    assert_eq!(call_tool(&client, "write").await.unwrap(), "secret-access-2");
}

#[tokio::test]
async fn scopes_come_from_the_challenge_the_settings_or_the_metadata() {
    let cases = [
        (r#"Bearer scope="a b""#, None, json!(["c"]), Some("a b offline_access")),
        (r#"Bearer scope="a""#, Some("b"), json!(["c"]), Some("a b offline_access")),
        ("Bearer", Some("b"), json!(["c"]), Some("b offline_access")),
        ("Bearer", None, json!(["c", "d"]), Some("c d offline_access")),
        ("Bearer", None, json!(null), None),
    ];
    for (challenge, configured_scope, supported_scopes, expected) in cases {
        let mock = Mock::start().await;
        mock.lock_state().challenge = Some(challenge.into());
        mock.set_metadata(RESOURCE_METADATA_PATH, "scopes_supported", supported_scopes);
        mock.set_metadata(ISSUER_METADATA_PATH, "scopes_supported", json!(["offline_access"]));
        let mut settings = mock.create_interactive_settings();
        if let Some(scope) = configured_scope {
            settings = settings.scopes([scope]);
        }
        settings.login(&mock.url).await.unwrap();
        let params = &mock.list_requests("/authorize")[0].params;
        assert_eq!(params["scope"].as_str(), expected);
        assert_eq!(params["prompt"].as_str(), expected.map(|_| "consent"));
    }
}

#[tokio::test]
async fn a_client_id_takes_priority_over_a_document_and_that_over_registration() {
    let mock = Mock::start().await;
    let document_url = format!("{}/client.json", mock.origin.replace("http:", "https:"));
    let settings = mock.create_interactive_settings().client_metadata_url(&document_url);
    settings.login(&mock.url).await.unwrap();
    mock.set_metadata(ISSUER_METADATA_PATH, "client_id_metadata_document_supported", json!(true));
    settings.login(&mock.url).await.unwrap();
    settings.client_id("registered").login(&mock.url).await.unwrap();

    let client_ids = mock.list_params("/authorize", "client_id");
    assert!(client_ids[0].starts_with("client-"));
    assert_eq!(client_ids[1..], [&document_url, "registered"]);
    assert_eq!(mock.list_requests("/register").len(), 1);
}

#[tokio::test]
async fn a_failed_registration_is_reported_before_the_browser_opens() {
    let mock = Mock::start().await;
    let handler_calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&handler_calls);
    let settings = mock.create_settings().on_login(move |_| {
        counter.fetch_add(1, Ordering::Relaxed);
        async { Ok(()) }
    });
    let rejection =
        json!({ "error": "invalid_redirect_uri", "error_description": "No\u{1b} loopback" });
    mock.set_reply("/register", Reply::from_json(400, rejection));
    let message = settings.login(&mock.url).await.unwrap_err().to_string();
    assert_contains(&message, &["registration", "`invalid_redirect_uri`: No loopback"]);
    assert_eq!(mock.list_requests("/register").len(), 2);
    assert_eq!(mock.list_params("/register", "scope"), ["read"], "the retry has no scope");

    mock.set_metadata(ISSUER_METADATA_PATH, "registration_endpoint", json!(null));
    assert_contains(
        &settings.login(&mock.url).await.unwrap_err().to_string(),
        &["set `client_id`"],
    );
    assert_eq!(handler_calls.load(Ordering::Relaxed), 0);
}

#[tokio::test]
async fn a_configured_redirect_uri_is_sent_unchanged() {
    let mock = Mock::start().await;
    let reservation = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let redirect_uri = format!("http://127.0.0.1:{}", reservation.local_addr().unwrap().port());
    let settings = mock.create_interactive_settings().redirect_uri(&redirect_uri);
    assert_contains(&settings.login(&mock.url).await.unwrap_err().to_string(), &["cannot listen"]);
    drop(reservation);
    settings.login(&mock.url).await.unwrap();
    assert_eq!(mock.list_params("/token", "redirect_uri"), [redirect_uri]);
}

#[tokio::test]
async fn invalid_settings_fail_before_any_request() {
    let mock = Mock::start().await;
    let base = || mock.create_settings();
    let cases = [
        (base().redirect_uri("http://0.0.0.0:0/callback"), "`redirect_uri`"),
        (base().client_secret("secret"), "requires `client_id`"),
        (base().client_id("id").client_secret(""), "must not be empty"),
        (base().client_id("id").client_credentials(), "`client_credentials` requires"),
        (base().client_id("id").private_key_pem("not a key"), "`private_key_pem` must be"),
        (base().client_metadata_url(&mock.url), "`client_metadata_url` must be"),
    ];
    for (settings, expected) in cases {
        assert_contains(&expect_oauth_error(mock.connect(settings).await).to_string(), &[expected]);
    }
    assert!(mock.lock_state().requests.is_empty());
}
