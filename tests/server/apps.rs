//! MCP Apps: a tool and the view that shows its result.

use mcp_fn::prelude::*;
use mcp_fn::{Item, Revision};

use crate::support::{Peer, assert_contains, get_text};

#[mcp_tool(view = "ui://map", visibility = ["model", "app"], meta = { "example.com/team": "geo" })]
fn route() -> Vec<u8> {
    vec![1, 2]
}

#[mcp_resource(
    uri = "ui://map",
    connect_domains = "https://api.example.com",
    resource_domains = ["https://tiles.example.com", "https://fonts.example.com"],
    frame_domains = "https://video.example.com",
    base_uri_domains = "https://example.com",
    permissions = ["geolocation"],
    prefers_border = false
)]
fn map() -> &'static str {
    "<!doctype html>"
}

#[test]
fn a_tool_names_its_view_and_the_view_carries_its_security_settings() {
    let mut peer = Peer::new(&mcp_fn::server!().build().unwrap(), Revision::LATEST);
    assert!(
        peer.negotiation_result["capabilities"]["extensions"]["io.modelcontextprotocol/ui"]
            .is_object()
    );
    let ui = json!({ "resourceUri": "ui://map", "visibility": ["model", "app"] });
    assert_eq!(peer.get_tool("route")["_meta"], json!({ "ui": ui, "example.com/team": "geo" }));
    let csp = json!({
        "connectDomains": ["https://api.example.com"],
        "resourceDomains": ["https://tiles.example.com", "https://fonts.example.com"],
        "frameDomains": ["https://video.example.com"],
        "baseUriDomains": ["https://example.com"],
    });
    let listed = peer.request_result("resources/list", json!({}))["resources"][0].take();
    let read =
        peer.request_result("resources/read", json!({ "uri": "ui://map" }))["contents"][0].take();
    for view in [listed, read] {
        assert_eq!(view["mimeType"], "text/html;profile=mcp-app");
        assert_eq!(
            view["_meta"]["ui"],
            json!({ "csp": csp, "permissions": { "geolocation": {} }, "prefersBorder": false })
        );
    }
}

#[test]
fn a_host_without_the_extension_still_gets_the_result() {
    let server = mcp_fn::server!().build().unwrap();
    for revision in Revision::ALL {
        assert_eq!(
            get_text(&Peer::new(&server, revision).call("route", "{}")),
            r#"{"result":[1,2]}"#
        );
    }
}

#[test]
fn a_missing_view_is_an_error_at_start_and_when_added_later() {
    let lost = Item::tool("lost", async |(), _| Ok("")).view("ui://nowhere");
    let at_start = mcp_fn::server!().item(lost.clone()).build().unwrap_err();
    let later = mcp_fn::server!().build().unwrap().add(lost).unwrap_err();
    for error in [at_start, later] {
        assert_contains(&error.to_string(), &["`lost`", "ui://nowhere"]);
    }
}

#[test]
fn the_extension_is_declared_only_while_a_tool_has_a_view() {
    let server = mcp_fn::server!().build().unwrap();
    assert!(server.remove(mcp_fn::Kind::Tool, "route"));
    let peer = Peer::new(&server, Revision::LATEST);
    assert_eq!(peer.negotiation_result["capabilities"].get("extensions"), None);
}
