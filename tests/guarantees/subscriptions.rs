//! A subscription and an update may spell one URI differently.

use mcp_fn::prelude::*;
use mcp_fn::{Revision, Server};

use crate::support::Peer;

const UPDATED: &str = "notifications/resources/updated";
/// Each pair is two spellings of one URI.
const SPELLINGS: [[&str; 2]; 6] = [
    ["files://plan", "files://%70lan"],
    ["files://café", "files://caf%c3%a9"],
    ["files://ada@home", "files://ada%40home"],
    ["files://a/b", "FILES://a%2Fb"],
    ["files://c/d", "files://c/./d"],
    ["files://e f", "files://e%20f"],
];

#[mcp_resource(uri = "files://{+path}")]
fn file(path: String) -> String {
    path
}

fn subscribe(server: &Server, revision: Revision, uris: &[&str]) -> Peer {
    let mut peer = Peer::with_change_notifications(server);
    peer.open(revision, json!({}));
    if revision == Revision::LATEST {
        let params = json!({ "notifications": { "resourceSubscriptions": uris } });
        peer.start_request("subscriptions/listen", params);
        peer.receive_method("notifications/subscriptions/acknowledged");
    } else {
        for uri in uris {
            peer.request_result("resources/subscribe", json!({ "uri": uri }));
        }
    }
    peer
}

/// Sorts after the other URIs, so its update is delivered last.
const LAST_URI: &str = "files://zzz";

/// Updates `uris`, and returns the URIs that `peer` is notified of.
fn collect_updates(server: &Server, peer: &mut Peer, uris: &[&str]) -> Vec<String> {
    for uri in uris.iter().chain(&[LAST_URI]) {
        server.resource_updated(uri);
    }
    let receive_uri = || {
        let notification = peer.receive_where(|message| message["method"] == UPDATED);
        notification["params"]["uri"].as_str().unwrap().to_owned()
    };
    std::iter::repeat_with(receive_uri).take_while(|uri| uri != LAST_URI).collect()
}

#[test]
fn an_update_reaches_each_spelling_of_its_uri_as_it_was_subscribed() {
    let server = mcp_fn::server!().build().unwrap();
    for revision in [Revision::V2025_11_25, Revision::LATEST] {
        for [plain, encoded] in SPELLINGS {
            for (subscribed, updated) in [(plain, encoded), (encoded, plain), (encoded, encoded)] {
                let mut peer = subscribe(&server, revision, &[subscribed, LAST_URI]);
                assert_eq!(collect_updates(&server, &mut peer, &[updated]), [subscribed]);
            }
        }
        let mut peer = subscribe(&server, revision, &["files://%70lan", "files://plan", LAST_URI]);
        let updates = collect_updates(&server, &mut peer, &["files://pl%61n"]);
        assert_eq!(updates, ["files://%70lan", "files://plan"]);
        let others = ["files://Plan", "files://%2570lan", "files://plan/"];
        assert_eq!(collect_updates(&server, &mut peer, &others), [""; 0]);
    }
}

#[test]
fn any_spelling_ends_a_subscription() {
    let server = mcp_fn::server!().build().unwrap();
    for [plain, encoded] in SPELLINGS {
        let mut peer = subscribe(&server, Revision::V2025_11_25, &[encoded, LAST_URI]);
        assert_eq!(collect_updates(&server, &mut peer, &[encoded]), [encoded]);
        peer.request_result("resources/unsubscribe", json!({ "uri": plain }));
        assert_eq!(collect_updates(&server, &mut peer, &[plain, encoded]), [""; 0]);
    }
}
