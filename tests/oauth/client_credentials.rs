//! The client credentials grant, and the ways in which a client authenticates.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use mcp_fn::client::oauth::OAuth;
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, KeyPair, UnparsedPublicKey};
use serde_json::{Value, json};

use crate::mock::{ISSUER_METADATA_PATH, Mock, Reply, call_tool, expect_oauth_error};
use crate::support::assert_contains;

fn create_service_settings(mock: &Mock) -> OAuth {
    mock.create_settings().client_credentials().client_id("service")
}

#[tokio::test]
async fn a_service_obtains_renews_and_widens_its_token_without_a_login() {
    let mock = Mock::start().await;
    let client =
        mock.connect(create_service_settings(&mock).client_secret("secret")).await.unwrap();
    assert_eq!(call_tool(&client, "write").await.unwrap(), "secret-access-2");
    mock.revoke_access_tokens();
    assert_eq!(call_tool(&client, "read").await.unwrap(), "secret-access-3");

    assert_eq!(mock.list_params("/token", "grant_type"), ["client_credentials"; 3]);
    assert_eq!(mock.list_params("/token", "scope"), ["read", "read write", "read write"]);
    assert_eq!(mock.list_params("/token", "resource"), [mock.url.as_str(); 3]);
    let meta = &mock.list_requests("/mcp")[0].params["params"]["_meta"];
    let extensions = &meta["io.modelcontextprotocol/clientCapabilities"]["extensions"];
    assert_eq!(extensions["io.modelcontextprotocol/oauth-client-credentials"], json!({}));
}

#[tokio::test]
async fn a_service_does_not_use_the_token_of_a_user() {
    let mock = Mock::start().await;
    mock.create_interactive_settings().client_id("service").login(&mock.url).await.unwrap();
    let client =
        mock.connect(create_service_settings(&mock).client_secret("secret")).await.unwrap();
    assert_eq!(call_tool(&client, "read").await.unwrap(), "secret-access-2");
}

#[tokio::test]
async fn the_secret_is_sent_as_the_metadata_requires() {
    let basic = format!("Basic {}", STANDARD.encode("service:a%3Ab"));
    let cases = [
        (json!(null), Some(&*basic), None),
        (json!(["client_secret_post", "client_secret_basic"]), Some(&*basic), None),
        (json!(["client_secret_post"]), None, Some("a:b")),
    ];
    for (methods, expected_header, expected_param) in cases {
        let mock = Mock::start().await;
        mock.set_metadata(ISSUER_METADATA_PATH, "token_endpoint_auth_methods_supported", methods);
        create_service_settings(&mock).client_secret("a:b").login(&mock.url).await.unwrap();
        let request = &mock.list_requests("/token")[0];
        assert_eq!(request.authorization.as_deref(), expected_header);
        assert_eq!(request.params["client_secret"].as_str(), expected_param);
    }
}

#[tokio::test]
async fn a_wrong_secret_is_reported() {
    let mock = Mock::start().await;
    mock.set_reply("/token", Reply::from_json(401, json!({ "error": "invalid_client" })));
    let outcome = mock.connect(create_service_settings(&mock).client_secret("wrong")).await;
    assert_contains(&expect_oauth_error(outcome).to_string(), &["`invalid_client`"]);
}

#[tokio::test]
async fn a_private_key_signs_a_new_assertion_for_the_issuer_each_time() {
    let algorithm = &signature::ECDSA_P256_SHA256_FIXED_SIGNING;
    let random = SystemRandom::new();
    let der = EcdsaKeyPair::generate_pkcs8(algorithm, &random).unwrap();
    let key = EcdsaKeyPair::from_pkcs8(algorithm, der.as_ref(), &random).unwrap();
    let public_key = UnparsedPublicKey::new(&signature::ECDSA_P256_SHA256_FIXED, key.public_key());
    let pem = format!(
        "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----",
        STANDARD.encode(&der)
    );

    let mock = Mock::start().await;
    // The second is the file as a Windows editor saves it.
    for pem in [pem.clone(), format!("\u{feff}{}\r\n", pem.replace('\n', "\r\n"))] {
        let settings = create_service_settings(&mock).private_key_pem(pem).key_id("key-1");
        settings.login(&mock.url).await.unwrap();
    }
    let decode = |part: &str| -> Value {
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).unwrap()).unwrap()
    };
    let assertions = mock.list_params("/token", "client_assertion");
    let ids = Vec::from_iter(assertions.iter().map(|assertion| {
        let (message, signature) = assertion.rsplit_once('.').unwrap();
        public_key.verify(message.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).unwrap()).unwrap();
        let (header, claims) = message.split_once('.').unwrap();
        assert_eq!(decode(header), json!({ "alg": "ES256", "typ": "JWT", "kid": "key-1" }));
        let claims = decode(claims);
        assert_eq!(
            [&claims["iss"], &claims["sub"], &claims["aud"]],
            ["service", "service", &mock.issuer]
        );
        claims["jti"].clone()
    }));
    assert_ne!(ids[0], ids[1]);
}
