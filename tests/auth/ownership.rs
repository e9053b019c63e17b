//! What a caller starts is theirs, with any of their tokens, and nobody else's.

use serde_json::json;

use crate::issuer::Issuer;
use crate::server::AuthTestServer;

/// A user's token, the one that replaces it, and another user's.
fn tokens(issuer: &Issuer) -> [String; 3] {
    [json!({}), json!({ "jti": "2", "scope": "admin" }), json!({ "sub": "bo" })]
        .map(|claims| issuer.issue_token(claims))
}

#[test]
fn a_session_is_unknown_to_another_user() {
    let (issuer, site) = AuthTestServer::with_issuer();
    let [own, _, other] = tokens(&issuer);
    let session = site.open_session(&own);
    assert_eq!(site.request_in_session(&other, &session, "ping", json!({})).status, 404);
    let bearer = format!("Bearer {other}");
    for method in ["GET", "DELETE"] {
        let headers = [("authorization", &*bearer), ("mcp-session-id", &session)];
        assert_eq!(site.send(method, "/mcp", &headers, None).status, 404, "{method}");
    }
    assert_eq!(site.request_in_session(&own, &session, "ping", json!({})).status, 200);
}

#[test]
fn each_request_in_a_session_has_the_scopes_of_its_own_token() {
    let (issuer, site) = AuthTestServer::with_issuer();
    let [first, refreshed, _] = tokens(&issuer);
    let session = site.open_session(&first);
    let edit = |token| {
        site.request_in_session(token, &session, "tools/call", json!({ "name": "edit" })).status
    };
    assert_eq!(
        [edit(&first), edit(&refreshed), edit(&first), edit("expired")],
        [403, 200, 403, 401]
    );
}

#[test]
fn a_suspended_call_resumes_for_its_own_user_only() {
    let (issuer, site) = AuthTestServer::with_issuer();
    let [first, refreshed, other] = tokens(&issuer);
    let retry = json!({
        "name": "confirm",
        "requestState": site.call(&first, "confirm").parse_json()["result"]["requestState"],
        "inputResponses": { "sure": { "action": "accept", "content": { "confirm": true } } },
    });
    assert_eq!(
        site.request(&other, "tools/call", retry.clone()).parse_json()["error"]["code"],
        -32602
    );
    assert_eq!(site.request(&refreshed, "tools/call", retry).get_text(), "confirmed");
}

#[test]
fn a_task_is_unknown_to_another_user() {
    let (issuer, site) = AuthTestServer::with_issuer();
    let [first, refreshed, other] = tokens(&issuer);
    let task = json!({ "taskId": site.call(&first, "export").parse_json()["result"]["taskId"] });
    for method in ["tasks/get", "tasks/cancel"] {
        assert_eq!(
            site.request(&other, method, task.clone()).parse_json()["error"]["code"],
            -32602
        );
    }
    assert_eq!(
        site.request(&refreshed, "tasks/get", task.clone()).parse_json()["result"]["taskId"],
        task["taskId"]
    );
}
