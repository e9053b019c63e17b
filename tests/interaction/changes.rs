//! Changing a server while it serves, hearing of it, paging and cache hints.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use mcp_fn::prelude::*;
use mcp_fn::{Cursor, Item, Kind, Page, ResourceInfo, Revision, Server};
use serde_json::Value;

use crate::support::interaction::collect_field;
use crate::support::{Peer, assert_contains};

const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

type Notes = Mutex<BTreeSet<&'static str>>;

fn notes(ctx: Context) -> Vec<ResourceInfo> {
    let (notes, info) = (ctx.state::<Notes>().unwrap(), ResourceInfo::new);
    notes.lock().unwrap().iter().rev().map(|&name| info(format!("note://{name}"), name)).collect()
}

#[mcp_resource(uri = "note://{name}", list = notes, mime_type = "text/markdown")]
fn note(name: String) -> String {
    name
}

#[mcp_tool]
fn numbers(cursor: Option<Cursor<u8>>) -> Page<u8, u8> {
    let first = cursor.map_or(0, |Cursor(first)| first);
    Page::new((first..5).take(3).collect(), Some(first + 3).filter(|&next| next < 5))
}

fn server() -> Server {
    let notes = Notes::new(["b", "d", "f"].into());
    mcp_fn::server!().state(notes).limits(|limits| limits.page_size = 2).build().unwrap()
}

fn tool(name: &str) -> Item {
    Item::tool(name, async |(), _| Ok("ran"))
}

/// A client that follows the lists and `note://b`, in the way of its revision.
fn follower(server: &Server, revision: Revision) -> Peer {
    let mut peer = Peer::with_change_notifications(server);
    peer.open(revision, json!({}));
    if revision.is_stateless() {
        let all = json!({
            "toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true,
            "resourceSubscriptions": ["note://b"],
        });
        peer.start_request("subscriptions/listen", json!({ "notifications": all }));
        assert_eq!(peer.receive()["params"]["notifications"], all);
    } else {
        peer.request_result("resources/subscribe", json!({ "uri": "note://b" }));
    }
    peer
}

#[test]
fn items_are_added_hidden_and_removed_and_clients_hear_of_it() {
    for revision in Revision::ALL {
        let server = server();
        let mut peer = follower(&server, revision);
        let (resource, prompt) = (
            Item::resource("new://x", async |(), _| Ok("read")),
            Item::prompt("new", async |(), _| Ok("got")),
        );
        for (item, kind, key, list, method) in [
            (tool("new"), Kind::Tool, "new", "tools", "tools/call"),
            (resource, Kind::Resource, "new://x", "resources", "resources/read"),
            (prompt, Kind::Prompt, "new", "prompts", "prompts/get"),
        ] {
            let mut hear = |is_offered: bool| {
                assert_eq!(peer.receive()["method"], format!("notifications/{list}/list_changed"));
                let listed = peer.request_result(&format!("{list}/list"), json!({}))[list].take();
                assert_eq!(collect_field(&listed, "name").contains(&key), is_offered);
                let field = if kind == Kind::Resource { "uri" } else { "name" };
                let reply = peer.request(method, json!({ field: key }));
                assert_eq!(reply.get("result").is_some(), is_offered, "{reply}");
            };
            server.add(item.clone()).unwrap();
            hear(true);
            assert!(server.add(item).is_err());
            for is_hidden in [true, false] {
                assert!(server.set_hidden(kind, key, is_hidden));
                hear(!is_hidden);
            }
            assert!(server.remove(kind, key));
            hear(false);
            assert!(!server.remove(kind, key));
        }
    }
}

#[test]
fn an_update_reaches_only_those_who_follow_the_resource() {
    for revision in Revision::ALL {
        let server = server();
        let mut peer = follower(&server, revision);
        server.resource_updated("note://a");
        server.resource_updated("note://b");
        let notice = peer.receive();
        assert_eq!(notice["method"], "notifications/resources/updated");
        assert_eq!(notice["params"]["uri"], "note://b");
        assert_eq!(notice["params"]["_meta"][SUBSCRIPTION].is_u64(), revision.is_stateless());
        if !revision.is_stateless() {
            peer.request_result("resources/unsubscribe", json!({ "uri": "note://b" }));
            peer.request_result("resources/subscribe", json!({ "uri": "note://d" }));
            server.resource_updated("note://b");
            server.resource_updated("note://d");
            assert_eq!(peer.receive()["params"]["uri"], "note://d");
            assert_eq!(
                peer.request_error("resources/subscribe", json!({ "uri": "no://x" }))["code"],
                -32002
            );
        }
    }
}

#[test]
fn a_listener_gets_only_what_it_asked_for_until_it_is_cancelled() {
    let server = server();
    let mut peer = Peer::new(&server, Revision::LATEST);
    let asked = json!({ "promptsListChanged": true, "resourceSubscriptions": ["no://x"] });
    let [cancelled, kept] = [(); 2].map(|()| {
        let id = peer.start_request("subscriptions/listen", json!({ "notifications": asked }));
        let honoured = json!({ "promptsListChanged": true });
        let expected = json!({ "notifications": honoured, "_meta": { SUBSCRIPTION: id } });
        assert_eq!(peer.receive()["params"], expected);
        id
    });
    peer.cancel(cancelled);
    server.list_changed(Kind::Tool);
    server.list_changed(Kind::Prompt);
    let notice = peer.receive();
    assert_eq!(notice["method"], "notifications/prompts/list_changed");
    assert_eq!(notice["params"]["_meta"][SUBSCRIPTION], kept);
    assert_eq!(peer.drain_unread(), [] as [Value; 0]);
}

#[test]
fn a_cursor_stays_right_when_the_list_changes() {
    for revision in Revision::ALL {
        let server = server();
        ["b", "d", "f"].into_iter().for_each(|name| server.add(tool(name)).unwrap());
        let mut peer = Peer::new(&server, revision);
        let first = peer.request_result("tools/list", json!({}));
        assert_eq!(collect_field(&first["tools"], "name"), ["b", "d"]);
        server.remove(Kind::Tool, "d");
        ["a", "e"].into_iter().for_each(|name| server.add(tool(name)).unwrap());
        let next = json!({ "cursor": first["nextCursor"] });
        assert_eq!(
            collect_field(&peer.request_result("tools/list", next.clone())["tools"], "name"),
            ["e", "f"]
        );
        assert_eq!(peer.request_error("prompts/list", next)["code"], -32602);
    }
}

#[test]
fn a_template_lists_its_resources_among_the_fixed_ones() {
    for revision in Revision::ALL {
        let server = server();
        server.add(Item::resource("note://c", async |(), _| Ok("fixed"))).unwrap();
        let mut peer = Peer::new(&server, revision);
        let first = peer.request_result("resources/list", json!({}));
        assert_eq!(collect_field(&first["resources"], "uri"), ["note://b", "note://c"]);
        assert_eq!(first["resources"][0]["mimeType"], "text/markdown");
        *server.state::<Notes>().unwrap().lock().unwrap() = ["a", "c", "e", "f"].into();
        let last = peer.request_result("resources/list", json!({ "cursor": first["nextCursor"] }));
        assert_eq!(collect_field(&last["resources"], "uri"), ["note://e", "note://f"]);
        assert_eq!(last.get("nextCursor"), None);
    }
}

#[test]
fn a_template_does_not_list_a_resource_that_is_hidden() {
    let server = server();
    server.add(Item::resource("note://b", async |(), _| Ok("fixed"))).unwrap();
    server.set_hidden(Kind::Resource, "note://b", true);
    let list = Peer::new(&server, Revision::LATEST).request_result("resources/list", json!({}));
    assert_eq!(collect_field(&list["resources"], "uri"), ["note://d", "note://f"]);
}

#[test]
fn a_tool_pages_its_results_with_an_opaque_cursor() {
    for revision in Revision::ALL {
        let mut peer = Peer::new(&server(), revision);
        assert_eq!(
            peer.get_tool("numbers")["inputSchema"]["properties"]["cursor"]["type"],
            "string"
        );
        let mut page = |cursor: &Value| -> Value {
            peer.call_text("numbers", json!({ "cursor": cursor })).parse().unwrap()
        };
        let first = page(&Value::Null);
        assert_eq!(first["items"], json!([0, 1, 2]));
        assert_eq!(page(&json!("")), first);
        assert_eq!(page(&first["next_cursor"]), json!({ "items": [3, 4] }));
        let cut = &first["next_cursor"].as_str().unwrap()[1..];
        for bad in [json!("3"), json!("Mw"), json!(cut), json!(3)] {
            assert_contains(&peer.call_error("numbers", json!({ "cursor": bad })), &["cursor"]);
        }
    }
}

#[test]
fn cache_hints_default_to_safe_and_a_list_takes_the_strictest() {
    let item = |uri: &str, seconds, is_public| {
        let item = Item::resource(uri, async |(), _| Ok("text"));
        item.cache_ttl(Duration::from_secs(seconds)).cache_public(is_public)
    };
    let hint = |result: Value| json!([result["ttlMs"], result["cacheScope"]]);
    let server = mcp_fn::ServerBuilder::new("cache", "1").item(item("a://", 60, true));
    let server = server.limits(|limits| limits.page_size = 1).build().unwrap();
    let mut peer = Peer::new(&server, Revision::LATEST);
    let plain = Item::resource("e://", async |(), _| Ok("text"));
    for (added, expected) in [
        (item("b://", 5, true), json!([5000, "public"])),
        (item("c://", 5, true).scope("admin"), json!([5000, "private"])),
        (plain, json!([0, "private"])),
    ] {
        server.add(added).unwrap();
        assert_eq!(hint(peer.request_result("resources/list", json!({}))), expected);
    }
    let read = json!({ "uri": "a://" });
    assert_eq!(
        hint(peer.request_result("resources/read", read.clone())),
        json!([60_000, "public"])
    );
    let earlier =
        Peer::new(&server, Revision::LATEST_HANDSHAKE).request_result("resources/read", read);
    assert_eq!(hint(earlier), json!([null, null]));
}
