//! On a system with no CA certificates, plain HTTP works and HTTPS is an error.

use mcp_fn::Item;
use mcp_fn::client::Client;
use mcp_fn::http::Http;
use mcp_fn::http::auth::Auth;

use crate::child::create_child_command;
use crate::support::assert_contains;

/// A JWT whose header names the algorithm ES256, so that verifying it fetches the issuer's keys.
const TOKEN: &str = "eyJhbGciOiJFUzI1NiJ9.e30.c2lnbmF0dXJl";

#[test]
fn only_https_needs_ca_certificates() {
    let Some(mut command) = create_child_command() else {
        return tokio::runtime::Runtime::new().unwrap().block_on(connect_with_each_scheme());
    };
    let empty_directory = tempfile::tempdir().unwrap();
    let empty_file = tempfile::NamedTempFile::new().unwrap();
    command.env("SSL_CERT_DIR", empty_directory.path()).env("SSL_CERT_FILE", empty_file.path());
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !stderr.contains("panicked"), "{stderr}");
    assert_contains(&String::from_utf8_lossy(&output.stdout), &["1 passed"]);
}

async fn start_server(http: Http) -> String {
    let item = Item::tool("ping", async |(), _| Ok(()));
    let server = mcp_fn::ServerBuilder::new("plain", "1").item(item).build().unwrap();
    let listener = http.bind(&server, "0").await.unwrap();
    let url = listener.url();
    tokio::spawn(listener.serve_until(std::future::pending::<()>()));
    url
}

async fn connect_with_each_scheme() {
    let url = start_server(Http::new()).await;
    assert_eq!(Client::http(&url).await.unwrap().tools().await.unwrap().len(), 1);

    let https_url = url.replace("http:", "https:");
    let error = Client::http(&https_url).await.unwrap_err();
    assert_contains(&error.to_string(), &["No CA certificates"]);

    let url = start_server(Http::new().auth(Auth::oauth(&https_url, &https_url).unwrap())).await;
    let client = crate::client::Client::new(&url);
    let client = client.with_header("authorization", &format!("Bearer {TOKEN}"));
    assert_eq!(client.call_add().status, 503);
}
