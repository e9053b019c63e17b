//! The static token, and verifiers of a user's own.

use mcp_fn::Identity;
use mcp_fn::http::auth::{Auth, StaticToken, TokenError, Verifier};

use crate::server::AuthTestServer;
use crate::support::{assert_contains, read_log};

const SECRET: &str = "a-secret-of-the-team";

#[test]
fn only_the_whole_static_token_gets_in() {
    let site = AuthTestServer::start(Auth::new(StaticToken::new(&format!("{SECRET}\n")).unwrap()));
    assert_eq!(site.call(SECRET, "whoami").get_text(), "team");
    for wrong in [&SECRET[1..], &format!("{SECRET}s"), &SECRET.to_uppercase()] {
        site.call(wrong, "whoami").assert_invalid_token("wrong");
    }
    assert_eq!(site.send("GET", "/.well-known/oauth-protected-resource", &[], None).status, 404);
}

#[test]
fn a_static_token_has_only_the_scopes_that_it_is_given() {
    let token = || StaticToken::new(SECRET).unwrap();
    assert_eq!(AuthTestServer::start(Auth::new(token())).call(SECRET, "edit").status, 403);
    let site = AuthTestServer::start(Auth::new(token().with_scopes(["admin"])));
    assert_eq!(site.call(SECRET, "edit").get_text(), "edited");
}

#[test]
fn a_static_token_that_is_short_or_cannot_be_sent_is_refused_at_start() {
    for weak in ["", "short", "                  ", "two lines of\nsecret text"] {
        assert!(StaticToken::new(weak).is_err(), "{weak:?}");
    }
}

/// Puts the token into its errors, as an HTTP client's error might.
struct Careless;

impl Verifier for Careless {
    async fn verify(&self, token: &str) -> Result<Identity, TokenError> {
        match token.split_once('-') {
            Some(("good", user)) => Ok(Identity::new("directory", user)),
            Some(("down", _)) => {
                Err(TokenError::Unavailable(format!("lookup of {token} timed out")))
            }
            _ => Err(TokenError::Invalid(format!("{token} is \"odd\"\r\nx-injected: é"))),
        }
    }
}

#[test]
fn a_verifier_decides_and_its_words_stay_text() {
    let site = AuthTestServer::start(Auth::new(Careless));
    assert_eq!(site.call("good-ann", "whoami").get_text(), "ann");
    let refusal = site.call("bad-token", "whoami");
    refusal.assert_invalid_token(r#"error_description="[token] is ?odd???x-injected: ?""#);
}

#[test]
fn a_token_never_reaches_the_log() {
    read_log();
    let site = AuthTestServer::start(Auth::new(Careless));
    assert_eq!(site.call("down-4f9a1c", "whoami").status, 503);
    assert_eq!(site.call("good-4f9a1c", "log_headers").status, 200);
    assert_contains(&read_log(), &["lookup of [token] timed out", "\"authorization\": Sensitive"]);
    assert!(!read_log().contains("4f9a1c"));
}
