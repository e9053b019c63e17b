//! Finding the issuer's keys, and keeping up with them.

use std::time::Duration;

use mcp_fn::http::auth::{Auth, Jwt};
use serde_json::json;

use crate::issuer::{Issuer, Key, METADATA_PATH, merge_json};
use crate::server::{AuthTestServer, PUBLIC_URL};
use crate::support::{assert_contains, read_log, wait_until};

const HOUR: Duration = Duration::from_secs(3600);

fn site(issuer: &Issuer, max_age: Duration, pause: Duration) -> AuthTestServer {
    let jwt = Jwt::new(&issuer.url, PUBLIC_URL).unwrap();
    AuthTestServer::start(Auth::new(jwt.keys_max_age(max_age).min_fetch_interval(pause)))
}

#[test]
fn metadata_is_found_in_each_place_for_an_issuer_with_a_path() {
    for place in [
        "/.well-known/oauth-authorization-server/tenant",
        "/.well-known/openid-configuration/tenant",
        "/tenant/.well-known/openid-configuration",
    ] {
        let issuer = Issuer::start();
        let name = format!("{}/tenant/", issuer.url);
        issuer.publish(place, merge_json(issuer.build_metadata(), json!({ "issuer": name })));
        let site = AuthTestServer::start(Auth::oauth(&name, PUBLIC_URL).unwrap());
        assert_eq!(
            site.call(&issuer.issue_token(json!({ "iss": name })), "whoami").get_text(),
            "ann"
        );
    }
}

#[test]
fn many_first_requests_share_one_fetch() {
    let (issuer, site) = AuthTestServer::with_issuer();
    std::thread::scope(|threads| {
        for user in 0..8 {
            let (site, token) = (&site, issuer.issue_token(json!({ "sub": user.to_string() })));
            threads.spawn(move || {
                assert_eq!(site.call(&token, "whoami").get_text(), user.to_string())
            });
        }
    });
    assert_eq!(issuer.count_requests("/keys"), 1);
}

#[test]
fn a_new_key_works_at_once_and_ends_the_tokens_of_the_one_it_replaces() {
    let issuer = Issuer::start();
    let (site, old) = (site(&issuer, HOUR, Duration::ZERO), issuer.issue_token_with(Key(1)));
    assert_eq!(site.call(&old, "whoami").status, 200);
    issuer.publish_keys([json!({ "kty": "future" }), json!(7), Key(2).to_jwk()]);
    assert_eq!(site.call(&issuer.issue_token_with(Key(2)), "whoami").status, 200);
    site.call(&old, "whoami").assert_invalid_token("not signed");
}

#[test]
fn a_withdrawn_key_stops_working_when_the_keys_are_old() {
    let issuer = Issuer::start();
    let (site, token) =
        (site(&issuer, Duration::ZERO, Duration::ZERO), issuer.issue_token_with(Key(1)));
    assert_eq!(site.call(&token, "whoami").status, 200);
    issuer.publish_keys([]);
    site.call(&token, "whoami").assert_invalid_token("not signed");
}

#[test]
fn unknown_keys_do_not_make_the_server_hammer_the_issuer() {
    let issuer = Issuer::start();
    let site = site(&issuer, HOUR, HOUR);
    for id in 2..40 {
        site.call(&issuer.issue_token_with(Key(id)), "whoami").assert_invalid_token("not signed");
    }
    assert_eq!(issuer.count_requests("/keys"), 1);
}

#[test]
fn with_the_issuer_down_known_keys_work_and_nobody_gets_in_unchecked() {
    let issuer = Issuer::start();
    let site = site(&issuer, Duration::ZERO, Duration::ZERO);
    assert_eq!(site.call(&issuer.issue_token(json!({})), "whoami").status, 200);

    issuer.set_down(true);
    assert_eq!(site.call(&issuer.issue_token(json!({ "sub": "bo" })), "whoami").get_text(), "bo");
    let forged = Key(2).sign(json!({ "kid": "1" }), &issuer.build_claims(json!({})));
    site.call(&forged, "whoami").assert_invalid_token("not signed");
    let unchecked = site.call(&issuer.issue_token_with(Key(2)), "whoami");
    assert_eq!((unchecked.status, unchecked.get_challenge()), (503, ""));

    issuer.publish_keys([Key(2).to_jwk()]);
    issuer.set_down(false);
    wait_until("the new key works", || {
        site.call(&issuer.issue_token_with(Key(2)), "whoami").status == 200
    });
}

#[test]
fn keys_that_cannot_be_refreshed_expire() {
    let issuer = Issuer::start();
    let jwt = Jwt::new(&issuer.url, PUBLIC_URL).unwrap().min_fetch_interval(Duration::ZERO);
    let site = AuthTestServer::start(Auth::new(jwt.keys_lifetime(Duration::ZERO)));
    let token = issuer.issue_token(json!({}));
    assert_eq!(site.call(&token, "whoami").status, 200);

    issuer.set_down(true);
    for token in [&token, &issuer.issue_token(json!({ "sub": "bo" }))] {
        assert_eq!(site.call(token, "whoami").status, 503);
    }
    issuer.set_down(false);
    assert_eq!(site.call(&token, "whoami").status, 200);
}

#[test]
fn keys_are_not_taken_from_an_answer_that_cannot_be_trusted() {
    type Spoil = fn(&Issuer);
    let cases: [(Spoil, &str); 4] = [
        (
            |issuer| {
                issuer.publish(
                    METADATA_PATH,
                    merge_json(issuer.build_metadata(), json!({ "issuer": "another" })),
                )
            },
            "must match exactly",
        ),
        (
            |issuer| {
                let keys = format!("{}/keys", issuer.url.replace("http:", "ftp:"));
                issuer.publish(
                    METADATA_PATH,
                    merge_json(issuer.build_metadata(), json!({ "jwks_uri": keys })),
                );
            },
            "must use https",
        ),
        (
            |issuer| {
                issuer.publish("/moved", json!({ "keys": [Key(1).to_jwk()] }));
                issuer.set_response("/keys", "302 Found\r\nlocation: /moved", String::new());
            },
            "302 Found",
        ),
        (|issuer| issuer.publish_keys([Key(1).to_jwk(), json!("x".repeat(600_000))]), "bytes long"),
    ];
    read_log();
    for (spoil, why) in cases {
        let (issuer, site) = AuthTestServer::with_issuer();
        spoil(&issuer);
        assert_eq!(site.call(&issuer.issue_token(json!({})), "whoami").status, 503, "{why}");
        let (log, start) = (read_log(), format!("cannot get the keys of {}:", issuer.url));
        assert_contains(log.lines().rfind(|line| line.contains(&start)).unwrap(), &[why]);
    }
}

#[test]
fn a_url_that_others_could_read_or_change_is_refused_at_start() {
    let secure = "https://issuer.test";
    for (url, why) in [
        ("http://issuer.test", "use https"),
        ("http://localhost.issuer.test", "use https"),
        ("issuer.test", "absolute URL"),
        ("https://ann:secret@issuer.test", "no user name"),
        ("https://issuer.test/#part", "fragment"),
    ] {
        let keys = Jwt::new(secure, "notes").unwrap().keys_url(url).err();
        for error in [Auth::oauth(url, PUBLIC_URL).err(), Auth::oauth(secure, url).err(), keys] {
            assert_contains(&error.unwrap().to_string(), &[why]);
        }
    }
}
