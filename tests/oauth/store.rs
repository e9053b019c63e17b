//! The token file, its format, and logout.

use std::fs;

use mcp_fn::client::oauth::{Error as OAuthError, FileStore, MemoryStore};
use serde_json::json;

use crate::mock::{Mock, Reply, call_tool, expect_oauth_error};
use crate::support::assert_contains;

#[tokio::test]
async fn a_file_of_format_version_1_is_found_and_used() {
    let mock = Mock::start().await;
    let identity = format!("{}\nauthorization_code\n", mock.url);
    let digest = ring::digest::digest(&ring::digest::SHA256, identity.as_bytes());
    let key: String = digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    let record = include_str!("record-v1.json").replace("ISSUER", &mock.issuer);
    fs::create_dir(mock.get_store_directory()).unwrap();
    let path = mock.get_store_directory().join(format!("{key}.json"));
    fs::write(path, record.replace("ORIGIN", &mock.origin)).unwrap();
    mock.lock_state().access_tokens.insert("stored-access".into(), "read".into());
    mock.lock_state().refresh_tokens.insert("stored-refresh".into(), "read".into());

    let client = mock.connect(mock.create_settings()).await.unwrap();
    assert_eq!(call_tool(&client, "read").await.unwrap(), "stored-access");
    mock.revoke_access_tokens();
    assert_eq!(call_tool(&client, "read").await.unwrap(), "secret-access-1");
    assert_eq!(mock.list_params("/token", "client_secret"), ["stored-secret"]);
    mock.log_in().await.unwrap();
    assert_eq!(mock.list_params("/authorize", "scope"), ["read write"]);
}

#[tokio::test]
async fn a_damaged_or_newer_file_is_reported_and_not_overwritten() {
    let mock = Mock::start_logged_in().await;
    let client = mock.connect(mock.create_interactive_settings()).await.unwrap();
    mock.revoke_access_tokens();
    let path = mock.find_record_path();
    let original = fs::read(&path).unwrap();
    let cases: [(&[u8], &str); 5] = [
        (&original[..original.len() / 2], "is damaged"),
        (b"", "is damaged"),
        (b"\xff\xfe{\0", "is damaged"),
        (br#"{"version":1,"grant":"secret-access-1"}"#, "is damaged"),
        (br#"{"version":2,"grant":[]}"#, "has format version 2"),
    ];
    for (content, expected) in cases {
        fs::write(&path, content).unwrap();
        let errors = [
            expect_oauth_error(mock.connect(mock.create_interactive_settings()).await),
            expect_oauth_error(call_tool(&client, "read").await),
            mock.log_in().await.unwrap_err(),
        ];
        for error in errors {
            assert_contains(&error.to_string(), &[path.to_str().unwrap(), expected, "log out"]);
            assert!(!error.to_string().contains("secret-access"));
        }
        assert_eq!(fs::read(&path).unwrap(), content);
    }
    assert!(mock.create_settings().logout(&mock.url).await.unwrap());
    mock.log_in().await.unwrap();
}

#[cfg(unix)]
#[tokio::test]
async fn only_the_owner_can_read_the_files() {
    use std::os::unix::fs::PermissionsExt;

    let mock = Mock::start().await;
    let settings = mock.create_interactive_settings().client_id("id").client_secret("configured");
    settings.login(&mock.url).await.unwrap();
    let get_mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(get_mode(mock.get_store_directory()), 0o700);
    assert_eq!(get_mode(mock.find_record_path()), 0o600);
    assert!(!mock.read_record().to_string().contains("configured"), "the secret is not stored");
}

#[tokio::test]
async fn logout_removes_the_tokens_and_what_a_crash_left() {
    let mock = Mock::start_logged_in().await;
    let path = mock.find_record_path();
    fs::copy(&path, path.with_extension("tmp")).unwrap();
    assert!(mock.create_settings().logout(&mock.url).await.unwrap());
    assert!(!mock.create_settings().logout(&mock.url).await.unwrap());
    for entry in fs::read_dir(mock.get_store_directory()).unwrap() {
        assert_eq!(entry.unwrap().metadata().unwrap().len(), 0);
    }
    let error = expect_oauth_error(mock.connect(mock.create_settings()).await);
    assert!(matches!(error, OAuthError::LoginRequired { .. }), "{error}");
}

#[tokio::test]
async fn a_refresh_token_is_not_spent_if_its_successor_cannot_be_stored() {
    let mock = Mock::start_logged_in().await;
    mock.expire_access_token();
    fs::create_dir(mock.find_record_path().with_extension("tmp")).unwrap();
    let error = expect_oauth_error(mock.connect(mock.create_settings()).await);
    assert_contains(&error.to_string(), &["cannot write the token file"]);
    assert!(mock.list_refreshes().is_empty());
}

#[tokio::test]
async fn a_server_without_authorization_needs_no_usable_store() {
    let mock = Mock::start().await;
    let file = mock.directory.path().join("file");
    fs::write(&file, "").unwrap();
    let settings = mock.create_settings().store(FileStore::new(file));
    assert!(matches!(
        expect_oauth_error(mock.connect(settings.clone()).await),
        OAuthError::Store(_)
    ));

    let result = json!({ "supportedVersions": ["2026-07-28"] });
    mock.set_reply(
        "/mcp",
        Reply::from_json(200, json!({ "jsonrpc": "2.0", "id": 1, "result": result })),
    );
    mock.connect(settings).await.unwrap();
    mock.connect(mock.create_settings()).await.unwrap();
    assert!(!mock.get_store_directory().exists());
}

#[tokio::test]
async fn a_custom_store_replaces_the_file() {
    let mock = Mock::start().await;
    let store = MemoryStore::new();
    mock.create_interactive_settings().store(store.clone()).login(&mock.url).await.unwrap();
    let settings = mock.create_settings().store(store);
    mock.connect(settings.clone()).await.unwrap();
    assert!(settings.logout(&mock.url).await.unwrap());
    expect_oauth_error(mock.connect(settings).await);
    assert!(!mock.get_store_directory().exists());
}
