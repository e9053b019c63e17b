//! What a refused client is told, and scopes.

use mcp_fn::http::auth::Auth;
use serde_json::json;

use crate::issuer::Issuer;
use crate::server::{AuthTestServer, PUBLIC_URL};
use crate::support::assert_contains;

const METADATA: &str =
    r#"resource_metadata="https://notes.test/.well-known/oauth-protected-resource/team/mcp""#;

#[test]
fn a_request_with_no_token_is_told_where_to_get_one() {
    let (issuer, site) = AuthTestServer::with_issuer();
    let in_query = format!("/mcp?access_token={}", issuer.issue_token(json!({})));
    for (method, path) in
        [("POST", "/mcp"), ("GET", "/mcp"), ("DELETE", "/mcp"), ("POST", &in_query)]
    {
        let answer = site.send(method, path, &[], None);
        assert_eq!(answer.status, 401, "{method} {path}");
        assert_eq!(answer.get_challenge(), format!(r#"Bearer scope="read write", {METADATA}"#));
    }
}

#[test]
fn the_metadata_names_the_public_url_and_the_issuer_to_anyone() {
    let (issuer, site) = AuthTestServer::with_issuer();
    let expected = json!({
        "resource": PUBLIC_URL,
        "resource_name": "notes",
        "authorization_servers": [issuer.url],
        "bearer_methods_supported": ["header"],
        "scopes_supported": ["read", "write"],
    });
    let get = |suffix| {
        site.send("GET", &format!("/.well-known/oauth-protected-resource{suffix}"), &[], None)
    };
    assert_eq!(get("/team/mcp").parse_json(), expected);
    assert_eq!(get("").parse_json(), expected);
    assert_eq!(get("/another").status, 404);
}

#[test]
fn the_host_of_the_public_url_is_allowed() {
    let (_issuer, site) = AuthTestServer::with_issuer();
    assert_eq!(site.send("POST", "/mcp", &[("host", "notes.test")], None).status, 401);
    assert_eq!(site.send("POST", "/mcp", &[("host", "other.test")], None).status, 403);
}

#[test]
fn a_browser_can_preflight_with_no_token_and_read_the_challenge() {
    let (_issuer, site) = AuthTestServer::with_issuer();
    let origin = ("origin", "http://localhost:6274");
    let preflight =
        site.send("OPTIONS", "/mcp", &[origin, ("access-control-request-method", "POST")], None);
    assert_eq!(preflight.status, 204);
    let refusal = site.send("POST", "/mcp", &[origin], None);
    assert_contains(
        &refusal.get_header("access-control-expose-headers").to_lowercase(),
        &["www-authenticate"],
    );
}

#[test]
fn the_authorization_header_is_read_as_the_standard_says() {
    let (issuer, site) = AuthTestServer::with_issuer();
    let (good, long) = (
        format!("bEARER  {}", issuer.issue_token(json!({}))),
        format!("Bearer {}", "x".repeat(17_000)),
    );
    let send = |values: &[&str]| {
        let headers = Vec::from_iter(values.iter().map(|value| ("authorization", *value)));
        site.send("POST", "/mcp", &headers, Some(AuthTestServer::build_initialize()))
    };
    assert_eq!(send(&[&good]).status, 200);
    assert_eq!(send(&["Basic YW5uOnNlY3JldA=="]).status, 401);
    send(&[&long]).assert_invalid_token("bytes long");
    for malformed in [send(&["Bearer"]), send(&[&good, &good])] {
        assert_eq!(malformed.status, 400);
        assert_contains(malformed.get_challenge(), &[r#"error="invalid_request""#]);
    }
}

#[test]
fn a_token_short_of_scope_gets_403_with_all_that_the_item_needs() {
    let (issuer, site) = AuthTestServer::with_issuer();
    let token = issuer.issue_token(json!({ "scope": "read" }));
    let session = site.open_session(&token);
    for (method, params) in [
        ("tools/call", json!({ "name": "edit" })),
        ("prompts/get", json!({ "name": "draft" })),
        ("resources/read", json!({ "uri": "notes://drafts" })),
    ] {
        for answer in [
            site.request(&token, method, params.clone()),
            site.request_in_session(&token, &session, method, params),
        ] {
            assert_eq!(answer.status, 403, "{method}");
            assert_contains(
                answer.get_challenge(),
                &[r#"error="insufficient_scope", scope="read write""#, METADATA],
            );
        }
    }
}

#[test]
fn scopes_come_from_either_claim_or_are_implied() {
    let (issuer, site) = AuthTestServer::with_issuer();
    for claims in [
        json!({ "scope": "write other read" }),
        json!({ "scp": "read write" }),
        json!({ "scp": ["read", "write"] }),
        json!({ "scope": "admin" }),
    ] {
        assert_eq!(site.call(&issuer.issue_token(claims), "edit").get_text(), "edited");
    }
    assert_eq!(
        site.call(&issuer.issue_token(json!({ "scope": "read writer" })), "edit").status,
        403
    );
}

#[test]
fn scopes_can_be_required_of_every_request_and_asked_for_in_steps() {
    let issuer = Issuer::start();
    let auth = Auth::oauth(&issuer.url, PUBLIC_URL).unwrap();
    let site = AuthTestServer::start(auth.require_scopes(["member"]).first_scopes(["read"]));
    assert_contains(
        site.send("POST", "/mcp", &[], None).get_challenge(),
        &[r#"scope="member read""#],
    );

    let outsider = site.call(&issuer.issue_token(json!({ "scope": "read" })), "whoami");
    assert_eq!(outsider.status, 403);
    assert_contains(outsider.get_challenge(), &[r#"scope="member""#]);

    let member = issuer.issue_token(json!({ "scope": "member" }));
    assert_eq!(site.call(&member, "whoami").status, 200);
    assert_contains(site.call(&member, "edit").get_challenge(), &[r#"scope="member read write""#]);
}

#[test]
fn a_step_up_challenge_before_the_stateless_revision_keeps_the_granted_scopes() {
    let issuer = Issuer::start();
    let auth = Auth::oauth(&issuer.url, PUBLIC_URL).unwrap();
    let site = AuthTestServer::start(auth.require_scopes(["member"]));
    let token = issuer.issue_token(json!({ "scope": "calendar member" }));
    let session = site.open_session(&token);
    let call =
        |token| site.request_in_session(token, &session, "tools/call", json!({ "name": "edit" }));
    assert_contains(call(&token).get_challenge(), &[r#"scope="calendar member read write""#]);
    assert_contains(site.call(&token, "edit").get_challenge(), &[r#"scope="member read write""#]);

    let outsider = issuer.issue_token(json!({ "scope": "calendar" }));
    assert_contains(call(&outsider).get_challenge(), &[r#"scope="calendar member""#]);
}
