//! Challenges, metadata, and the checks of what a server supplies.

use mcp_fn::client::Error;
use mcp_fn::client::oauth::Error as OAuthError;
use serde_json::json;

use crate::mock::{
    ISSUER_METADATA_PATH, Mock, RESOURCE_METADATA_PATH, Reply, build_issuer_metadata,
    expect_oauth_error,
};
use crate::support::assert_contains;

fn list_metadata_paths(mock: &Mock) -> Vec<String> {
    let paths = mock.lock_state().requests.clone().into_iter().map(|request| request.path);
    paths.filter(|path| path.contains("/.well-known/")).collect()
}

#[tokio::test]
async fn the_bearer_challenge_is_found_in_any_spelling() {
    let cases = [
        (r#"bearer SCOPE="a b""#, vec!["a", "b"]),
        ("Bearer scope=a:b/c,realm=x", vec!["a:b/c"]),
        (r#"Bearer realm="x" scope = "a""#, vec!["a"]),
        (r#"Basic realm="Bearer scope=x", scope=y, Bearer scope=a"#, vec!["a"]),
        (r#"Negotiate YWJj==, Bearer error_description="a \"b\", scope=x", scope=a"#, vec!["a"]),
        (r#"Bearer realm="x", DPoP scope="y""#, vec![]),
        (r#"Bearer ,=, scope="a"#, vec!["a"]),
    ];
    let mock = Mock::start().await;
    for (challenge, expected) in cases {
        mock.lock_state().challenge = Some(challenge.into());
        let error = expect_oauth_error(mock.connect(mock.create_settings()).await);
        let OAuthError::LoginRequired { scopes, .. } = error else { panic!("{error}") };
        assert_eq!(scopes, expected, "{challenge}");
    }
}

#[tokio::test]
async fn other_challenges_remain_http_errors() {
    let mock = Mock::start().await;
    for (expected_status, challenge) in [(401, r#"Basic realm="x""#), (403, "Bearer")] {
        mock.set_reply("/mcp", Reply::from_header(expected_status, "www-authenticate", challenge));
        let outcome = mock.connect(mock.create_interactive_settings()).await;
        assert!(matches!(outcome, Err(Error::Http { status, .. }) if status == expected_status));
    }
    assert_eq!(mock.count_logins(), 0);
}

#[tokio::test]
async fn well_known_urls_are_tried_in_the_specified_order() {
    let mock = Mock::start().await;
    let issuer = format!("{}/tenant", mock.issuer);
    {
        let mut state = mock.lock_state();
        state.challenge = None;
        state.callback_overrides = json!({ "iss": issuer });
        let resource_metadata =
            json!({ "resource": mock.origin, "authorization_servers": [issuer] });
        state.documents = [
            ("/.well-known/oauth-protected-resource".into(), resource_metadata),
            ("/tenant/.well-known/openid-configuration".into(), build_issuer_metadata(&issuer)),
        ]
        .into();
    }
    let page = Reply { status: 200, headers: Vec::new(), body: "<!doctype html>".into() };
    mock.set_reply("/.well-known/openid-configuration/tenant", page);
    mock.log_in().await.unwrap();
    let expected = [
        "/.well-known/oauth-protected-resource/mcp",
        "/.well-known/oauth-protected-resource",
        "/.well-known/oauth-authorization-server/tenant",
        "/.well-known/openid-configuration/tenant",
        "/tenant/.well-known/openid-configuration",
    ];
    assert_eq!(list_metadata_paths(&mock), expected);
    assert_eq!(mock.list_params("/token", "resource"), [mock.origin.as_str()]);
}

#[tokio::test]
async fn a_server_without_resource_metadata_is_its_own_authorization_server() {
    for has_issuer_metadata in [true, false] {
        let mock = Mock::start().await;
        {
            let mut state = mock.lock_state();
            state.challenge = None;
            state.callback_overrides = json!({ "iss": null });
            state.documents.clear();
            if has_issuer_metadata {
                let metadata = build_issuer_metadata(&format!("{}/", mock.origin));
                state.documents.insert(ISSUER_METADATA_PATH.into(), metadata);
            }
        }
        mock.log_in().await.unwrap();
        mock.expire_access_token();
        mock.connect(mock.create_settings()).await.unwrap();
        assert_eq!(mock.list_refreshes(), ["secret-refresh-1"]);
    }
}

#[tokio::test]
async fn an_outage_of_the_metadata_does_not_select_the_default_endpoints() {
    let mock = Mock::start().await;
    mock.lock_state().challenge = None;
    mock.set_reply(RESOURCE_METADATA_PATH, Reply::from_json(503, json!({})));
    assert!(matches!(mock.log_in().await, Err(OAuthError::Unavailable(_))));
    assert!(mock.list_requests("/register").is_empty());
}

#[tokio::test]
async fn the_login_command_needs_a_challenge_or_metadata() {
    let mock = Mock::start().await;
    mock.set_reply("/mcp", Reply::from_json(200, json!({})));
    mock.log_in().await.unwrap();
    mock.lock_state().documents.clear();
    assert_contains(&mock.log_in().await.unwrap_err().to_string(), &["neither requests a bearer"]);
}

#[tokio::test]
async fn metadata_for_another_resource_or_issuer_is_rejected() {
    let mock = Mock::start().await;
    let Mock { origin, issuer, url, .. } = &mock;
    let resources =
        [format!("{issuer}/mcp"), format!("{origin}/m"), format!("{url}/a"), format!("{url}?a=b")];
    for resource in resources {
        mock.set_metadata(RESOURCE_METADATA_PATH, "resource", json!(resource));
        assert_contains(&mock.log_in().await.unwrap_err().to_string(), &["another resource"]);
    }
    mock.set_metadata(RESOURCE_METADATA_PATH, "resource", json!(url));
    for other_issuer in [origin.clone(), format!("{issuer}/")] {
        mock.set_metadata(ISSUER_METADATA_PATH, "issuer", json!(other_issuer));
        assert_contains(&mock.log_in().await.unwrap_err().to_string(), &["different `issuer`"]);
    }
    assert!(mock.list_requests("/register").is_empty());
}

#[tokio::test]
async fn an_unsafe_url_is_neither_fetched_nor_opened() {
    let fields = [
        "resource_metadata",
        "Location",
        "authorization_servers",
        "authorization_endpoint",
        "registration_endpoint",
        "token_endpoint",
    ];
    for field in fields {
        let mock = Mock::start().await;
        // Each URL that has a host is the mock's. The address 0.0.0.0 is not a loopback address.
        let target = format!("{}/unsafe", mock.issuer);
        let urls = [
            "javascript:void(0)".into(),
            target.replace("http:", "ftp:"),
            target.replace("127.0.0.1", "0.0.0.0"),
            target.replace("://", "://user:password@"),
        ];
        for url in urls {
            match field {
                "resource_metadata" => {
                    mock.lock_state().challenge =
                        Some(format!(r#"Bearer resource_metadata="{url}""#));
                }
                "Location" => {
                    mock.set_reply(ISSUER_METADATA_PATH, Reply::from_header(302, "location", url))
                }
                "authorization_servers" => {
                    mock.set_metadata(RESOURCE_METADATA_PATH, field, json!([url]))
                }
                _ => mock.set_metadata(ISSUER_METADATA_PATH, field, json!(url)),
            }
            let settings =
                mock.create_settings().on_login(async |_| Err("a URL was opened".into()));
            let message = settings.login(&mock.url).await.unwrap_err().to_string();
            assert_contains(&message, &[&format!("`{field}` was not used")]);
        }
        assert!(!mock.lock_state().requests.iter().any(|request| request.path.contains("unsafe")));
    }
}

#[tokio::test]
async fn a_server_on_plain_http_off_loopback_gets_no_token() {
    let mock = Mock::start().await;
    let url = mock.url.replace("127.0.0.1", "0.0.0.0");
    let error = mock.create_interactive_settings().login(&url).await.unwrap_err();
    assert_contains(&error.to_string(), &["only over HTTPS"]);
    assert!(mock.lock_state().requests.is_empty());
}

#[tokio::test]
async fn responses_and_redirects_are_bounded() {
    let mock = Mock::start().await;
    for path in ["/token", "/register", ISSUER_METADATA_PATH, RESOURCE_METADATA_PATH] {
        mock.set_reply(path, Reply::from_json(200, json!({ "padding": "a".repeat(256 * 1024) })));
        assert_contains(
            &mock.log_in().await.unwrap_err().to_string(),
            &[path, "exceeds 262144 bytes"],
        );
    }
    mock.set_reply(
        RESOURCE_METADATA_PATH,
        Reply::from_header(302, "location", RESOURCE_METADATA_PATH),
    );
    assert_contains(&mock.log_in().await.unwrap_err().to_string(), &["more than 3 redirects"]);
}

#[tokio::test]
async fn a_new_authorization_server_gets_nothing_of_the_previous_one() {
    let mock = Mock::start_logged_in().await;
    let registered = mock.create_interactive_settings().client_id("id").client_secret("secret");
    registered.login(&mock.url).await.unwrap();
    let successor = Mock::start().await;
    mock.set_metadata(RESOURCE_METADATA_PATH, "authorization_servers", json!([successor.issuer]));
    mock.revoke_access_tokens();

    let pinned = mock.create_interactive_settings().issuer(&mock.issuer);
    for settings in [registered, pinned] {
        let message = expect_oauth_error(mock.connect(settings).await).to_string();
        assert_contains(&message, &["is bound to", &mock.issuer, &successor.issuer]);
    }
    assert!(successor.list_requests("/token").is_empty());

    // The MCP server does not know the tokens of the second mock, so only the login succeeds.
    mock.connect(mock.create_interactive_settings()).await.unwrap_err();
    assert_eq!(successor.list_requests("/register").len(), 1);
    assert_eq!(successor.list_params("/token", "grant_type"), ["authorization_code"]);
}
