//! Which JWTs get in.

use std::time::{Duration, UNIX_EPOCH};

use mcp_fn::http::auth::{Auth, Jwt, Verifier};
use ring::hmac;
use serde_json::{Value, json};

use crate::issuer::{Issuer, Key, encode_base64, get_unix_time, merge_json};
use crate::server::{AuthTestServer, PUBLIC_URL};
use crate::support::wait_until;

#[test]
fn a_handler_gets_the_caller_and_the_claims() {
    let (issuer, site) = AuthTestServer::with_issuer();
    let token = issuer.issue_token(json!({ "email": "ann@example.test" }));
    assert_eq!(site.call(&token, "whoami").get_text(), "ann");
    assert_eq!(site.call(&token, "get_email").get_text(), "ann@example.test");
    assert_eq!(site.call(&issuer.issue_token(json!({ "sub": "bo" })), "whoami").get_text(), "bo");
}

#[test]
fn the_usual_ways_to_write_a_token_are_accepted() {
    let (issuer, site) = AuthTestServer::with_issuer();
    for (header, claims) in [
        (json!({ "typ": "JWT" }), json!({ "aud": ["other", PUBLIC_URL] })),
        (json!({ "typ": "at+jwt" }), json!({ "aud": format!("{PUBLIC_URL}/") })),
        (json!({ "typ": "application/at+jwt" }), json!({ "nbf": get_unix_time() + 20 })),
        (json!({ "kid": null }), json!({ "exp": get_unix_time() as f64 + 3600.5 })),
    ] {
        let token = Key(1).sign(header, &issuer.build_claims(claims));
        assert_eq!(site.call(&token, "whoami").get_text(), "ann");
    }
}

#[test]
fn a_token_with_a_wrong_or_missing_claim_is_refused() {
    let (issuer, site) = AuthTestServer::with_issuer();
    for (changes, why) in [
        (json!({ "exp": get_unix_time() - 1 }), "expired"),
        (json!({ "exp": null }), "`exp`"),
        (json!({ "exp": "99999999999" }), "`exp`"),
        (json!({ "nbf": get_unix_time() + 3000 }), "not valid yet"),
        (json!({ "nbf": "99999999999" }), "`nbf`"),
        (json!({ "aud": "https://other.test/mcp" }), "audience"),
        (json!({ "aud": format!("{PUBLIC_URL}/more") }), "audience"),
        (json!({ "aud": [] }), "audience"),
        (json!({ "aud": null }), "audience"),
        // This is where the request goes, and what its `Host` says.
        (json!({ "aud": site.url }), "audience"),
        (json!({ "iss": "https://other.test" }), "issuer"),
        (json!({ "iss": null }), "issuer"),
        (json!({ "sub": null }), "`sub`"),
        (json!({ "sub": "" }), "`sub`"),
        (json!({ "cnf": { "jkt": "thumbprint" } }), "bound to a key"),
    ] {
        site.call(&issuer.issue_token(changes), "whoami").assert_invalid_token(why);
    }
}

#[test]
fn a_token_that_the_issuer_did_not_sign_is_refused() {
    let (issuer, site) = AuthTestServer::with_issuer();
    let (good, claims) = (issuer.issue_token(json!({})), issuer.build_claims(json!({})));
    let (message, signature) = good.rsplit_once('.').unwrap();
    assert_eq!(site.call(&good, "whoami").status, 200);
    let other = issuer.issue_token(json!({ "sub": "bo" }));
    for token in [
        format!("{}.{}.", encode_base64(r#"{"alg":"none"}"#), encode_base64(claims.to_string())),
        format!("{message}."),
        message.into(),
        format!("{}.{signature}", other.rsplit_once('.').unwrap().0),
        Key(2).sign(json!({ "kid": "1" }), &claims),
        Key(2).sign(json!({ "kid": null, "jwk": Key(2).to_jwk() }), &claims),
        Key(1).sign(json!({ "alg": "ES256" }), &claims),
        Key(1).sign(json!({ "crit": ["later"], "later": true }), &claims),
        "opaque".into(),
    ] {
        site.call(&token, "whoami").assert_invalid_token("signed");
    }
}

#[test]
fn a_shared_secret_is_never_a_key() {
    let (issuer, site) = AuthTestServer::with_issuer();
    issuer.publish_keys([json!({ "kty": "oct", "kid": "1", "k": encode_base64([7; 32]) })]);
    let claims = encode_base64(issuer.build_claims(json!({})).to_string());
    let message = format!("{}.{claims}", encode_base64(r#"{"alg":"HS256","kid":"1"}"#));
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &[7; 32]), message.as_bytes());
    site.call(&format!("{message}.{}", encode_base64(tag)), "whoami")
        .assert_invalid_token("not accepted");
}

#[test]
fn another_kind_of_token_from_the_issuer_is_refused() {
    let (issuer, site) = AuthTestServer::with_issuer();
    let token = Key(1).sign(json!({ "typ": "logout+jwt" }), &issuer.build_claims(json!({})));
    site.call(&token, "whoami").assert_invalid_token("not an access token");
}

#[test]
fn a_token_that_was_accepted_is_refused_once_it_expires() {
    let (issuer, site) = AuthTestServer::with_issuer();
    let (mut token, mut expiry) = (String::new(), 0);
    wait_until("a short-lived token gets in", || {
        expiry = get_unix_time() + 2;
        token = issuer.issue_token(json!({ "exp": expiry }));
        site.call(&token, "whoami").status == 200
    });
    wait_until("it has expired", || get_unix_time() >= expiry);
    site.call(&token, "whoami").assert_invalid_token("expired");
}

/// A server with the keys of `signed.json`, whose tokens the npm package jose has signed.
fn with_every_key(changes: &Value) -> (AuthTestServer, Value) {
    let mut signed: Value = serde_json::from_str(include_str!("signed.json")).unwrap();
    let keys = signed["keys"].as_array().unwrap().iter();
    let issuer = Issuer::start();
    issuer.publish_keys(Vec::from_iter(keys.map(|key| merge_json(key.clone(), changes.clone()))));
    let jwt = Jwt::new("https://issuer.test", "notes").unwrap();
    let jwt = jwt.keys_url(&format!("{}/keys", issuer.url)).unwrap();
    (AuthTestServer::start(Auth::new(jwt)), signed["tokens"].take())
}

fn accepted_algorithms(key_changes: Value) -> Vec<String> {
    let (site, tokens) = with_every_key(&key_changes);
    let answers = tokens
        .as_object()
        .unwrap()
        .values()
        .map(|token| site.call(token.as_str().unwrap(), "whoami"));
    let mut accepted = Vec::from_iter(
        answers.filter(|answer| answer.status == 200).map(|answer| answer.get_text()),
    );
    accepted.sort();
    accepted
}

#[test]
fn every_asymmetric_algorithm_is_verified() {
    let all = ["ES256", "ES384", "EdDSA", "PS256", "PS384", "PS512", "RS256", "RS384", "RS512"];
    assert_eq!(accepted_algorithms(json!({})), all);

    let (site, tokens) = with_every_key(&json!({}));
    let claims = encode_base64(
        r#"{"iss":"https://issuer.test","aud":"notes","sub":"bo","exp":32503680000}"#,
    );
    for token in tokens.as_object().unwrap().values() {
        let mut parts: Vec<_> = token.as_str().unwrap().split('.').collect();
        parts[1] = &claims;
        site.call(&parts.join("."), "whoami").assert_invalid_token("not signed");
    }
}

#[test]
fn a_key_serves_only_the_algorithm_and_use_that_it_names() {
    assert_eq!(accepted_algorithms(json!({ "alg": "PS384" })), ["PS384"]);
    assert_eq!(accepted_algorithms(json!({ "use": "enc" })), [""; 0]);
    assert_eq!(accepted_algorithms(json!({ "key_ops": ["encrypt"] })), [""; 0]);
}

#[test]
fn an_id_token_or_a_refresh_token_is_rejected() {
    let (issuer, site) = AuthTestServer::with_issuer();
    for claims in [
        json!({ "token_use": "id" }),
        json!({ "typ": "ID" }),
        json!({ "typ": "Refresh" }),
        json!({ "tokenName": "id_token" }),
        json!({ "token_type": "refresh_token" }),
        json!({ "at_hash": "digest" }),
        json!({ "nonce": "n" }),
        json!({ "events": { "http://schemas.openid.net/event/backchannel-logout": {} } }),
    ] {
        site.call(&issuer.issue_token(claims), "whoami")
            .assert_invalid_token("not an access token");
    }
    for claims in [
        json!({ "token_use": "access" }),
        json!({ "typ": "Bearer", "nonce": "n" }),
        json!({ "nonce": "n", "scp": "read" }),
    ] {
        assert_eq!(site.call(&issuer.issue_token(claims), "whoami").get_text(), "ann");
    }
}

#[test]
fn an_audience_matches_in_any_equivalent_spelling_of_the_public_url() {
    let spellings = [PUBLIC_URL, "https://Notes.TEST/team/mcp", "HTTPS://notes.test:443/team/mcp/"];
    let issuer = Issuer::start();
    for public_url in spellings {
        let site = AuthTestServer::start(Auth::oauth(&issuer.url, public_url).unwrap());
        let call = |audience| site.call(&issuer.issue_token(json!({ "aud": audience })), "whoami");
        for audience in spellings {
            assert_eq!(call(audience).status, 200, "{audience} for {public_url}");
        }
        for audience in [
            "https://notes.test/Team/mcp",
            "https://notes.test:444/team/mcp",
            "http://notes.test/team/mcp",
            "https://user@notes.test/team/mcp",
        ] {
            call(audience).assert_invalid_token("audience");
        }
    }
}

#[tokio::test]
async fn the_identity_expires_with_the_token() {
    let issuer = Issuer::start();
    let expiry = get_unix_time() + 100;
    let token = issuer.issue_token(json!({ "exp": expiry }));
    let identity = Jwt::new(&issuer.url, PUBLIC_URL).unwrap().verify(&token).await.unwrap();
    assert_eq!(identity.expires_at(), Some(UNIX_EPOCH + Duration::from_secs(expiry)));
}
