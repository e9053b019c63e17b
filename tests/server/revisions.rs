//! Opening a connection on each revision, and the lists.

use mcp_fn::prelude::*;
use mcp_fn::{Revision, RpcError, Server};
use mcp_fn_core::protocol::meta_key;

use crate::support::Peer;

#[mcp_tool]
fn revision(ctx: Context) -> String {
    ctx.revision().to_string()
}

const LISTS: [(&str, &str); 3] = [
    ("resources/list", "resources"),
    ("resources/templates/list", "resourceTemplates"),
    ("prompts/list", "prompts"),
];

fn server() -> Server {
    mcp_fn::server!().build().unwrap()
}

#[test]
fn one_server_serves_every_revision_at_once() {
    let server = server();
    let peers = Revision::ALL.map(|revision| (revision, Peer::new(&server, revision)));
    for (revision, mut peer) in peers {
        assert_eq!(peer.call_text("revision", "{}"), revision.as_str());
        match revision.is_stateless() {
            true => assert_eq!(peer.negotiation_result["supportedVersions"][0], revision.as_str()),
            false => assert_eq!(peer.negotiation_result["protocolVersion"], revision.as_str()),
        }
    }
}

#[test]
fn discover_and_then_initialize_are_both_answered() {
    let mut peer = Peer::new(&server(), Revision::LATEST);
    peer.open(Revision::V2025_06_18, json!({}));
    assert_eq!(peer.call_text("revision", "{}"), "2025-06-18");
}

#[test]
fn initialize_with_an_unknown_revision_gets_the_newest_handshake() {
    for asked in ["1999-01-01", "2099-01-01", "2026-07-28", ""] {
        let params = json!({ "protocolVersion": asked, "capabilities": {} });
        let result = Peer::connect(&server()).request_result("initialize", params);
        assert_eq!(result["protocolVersion"], "2025-11-25");
    }
}

#[test]
fn requests_are_served_before_and_without_the_handshakes_end() {
    let mut peer = Peer::connect(&server());
    assert_eq!(peer.request_result("ping", json!({})), json!({}));
    peer.start_request(
        "initialize",
        json!({ "protocolVersion": "2024-11-05", "capabilities": {} }),
    );
    assert_eq!(peer.call_text("revision", "{}"), "2024-11-05");
}

#[test]
fn a_stateless_request_has_only_its_own_methods() {
    let mut peer = Peer::new(&server(), Revision::LATEST);
    for method in ["ping", "initialize", "logging/setLevel", "resources/subscribe", "no/such"] {
        assert_eq!(
            peer.request_error(method, json!({}))["code"],
            RpcError::METHOD_NOT_FOUND,
            "{method}"
        );
    }
}

#[test]
fn bad_stateless_metadata_is_refused() {
    let mut peer = Peer::connect(&server());
    let meta = json!({ meta_key::REVISION: "2099-01-01", meta_key::CAPABILITIES: {} });
    let error = peer.request_error("tools/list", json!({ "_meta": meta }));
    assert_eq!(error["code"], RpcError::UNSUPPORTED_REVISION);
    assert_eq!(error["data"]["supported"].as_array().unwrap().len(), 5);
    let error =
        peer.request_error("tools/list", json!({ "_meta": { meta_key::REVISION: "2026-07-28" } }));
    assert_eq!(error["code"], RpcError::INVALID_PARAMS);
}

#[test]
fn a_kind_that_the_server_lacks_is_declared_and_empty() {
    for revision in Revision::ALL {
        let mut peer = Peer::new(&server(), revision);
        for kind in ["tools", "resources", "prompts"] {
            assert!(peer.negotiation_result["capabilities"][kind].is_object());
        }
        for (method, field) in LISTS {
            assert_eq!(peer.request_result(method, json!({}))[field], json!([]));
        }
    }
}

#[test]
fn only_stateless_results_have_a_type_and_cache_hints() {
    let server = mcp_fn::server!()
        .item(mcp_fn::Item::resource("a://b", |(), _| async { Ok("") }))
        .item(mcp_fn::Item::prompt("p", |(), _| async { Ok("") }));
    let server = server.build().unwrap();
    for revision in Revision::ALL {
        let (mut peer, is_stateless) = (Peer::new(&server, revision), revision.is_stateless());
        let mut cached =
            vec![peer.negotiation_result.clone(), peer.request_result("tools/list", json!({}))];
        cached.extend(LISTS.map(|(method, _)| peer.request_result(method, json!({}))));
        cached.push(peer.request_result("resources/read", json!({ "uri": "a://b" })));
        for result in &cached {
            let hints = [result["ttlMs"].is_u64(), result["cacheScope"].is_string()];
            assert_eq!(hints, [is_stateless; 2], "{result}");
        }
        let others = [
            peer.call("revision", "{}"),
            peer.request_result("prompts/get", json!({ "name": "p" })),
        ];
        for result in cached.iter().chain(&others) {
            assert_eq!(result["resultType"] == "complete", is_stateless, "{result}");
        }
    }
}

#[test]
fn a_page_has_a_thousand_items_and_a_cursor_fits_only_its_own_list() {
    let tool = |n| mcp_fn::Item::tool(format!("a{n:04}"), |(), _| async { Ok(()) });
    let server = (0..1000).map(tool).fold(mcp_fn::server!(), |server, tool| server.item(tool));
    let mut peer = Peer::new(&server.build().unwrap(), Revision::LATEST);
    let first = peer.request_result("tools/list", json!({}));
    assert_eq!(first["tools"].as_array().unwrap().len(), 1000);
    let next = json!({ "cursor": first["nextCursor"] });
    let second = peer.request_result("tools/list", next.clone());
    assert_eq!((&second["tools"][0]["name"], second.get("nextCursor")), (&json!("revision"), None));
    for params in [next, json!({ "cursor": "nonsense" }), json!({ "cursor": 1 })] {
        assert_eq!(peer.request_error("prompts/list", params)["code"], RpcError::INVALID_PARAMS);
    }
}
