//! Custom methods, notifications and capabilities.

use mcp_fn::prelude::*;
use mcp_fn::{Item, Revision, Server, ServerBuilder};

use crate::support::interaction::{Counter, get_count};
use crate::support::{Peer, wait_until};

#[mcp_type]
struct Number {
    n: u8,
}

async fn double(Number { n }: Number, ctx: Context) -> Result<Number, ToolError> {
    ctx.notify("acme/working", &Number { n })?;
    ctx.state::<Counter>().unwrap().increment();
    Ok(Number { n: n * 2 })
}

fn server() -> Server {
    let server = ServerBuilder::new("custom", "1").state(Counter::default());
    let server = server.capability("com.example/double", json!({ "most": 100 }));
    server.item(Item::method("acme/double", double)).build().unwrap()
}

#[test]
fn a_custom_method_is_typed_and_can_notify() {
    for revision in Revision::ALL {
        let mut peer = Peer::new(&server(), revision);
        let result = peer.request_result("acme/double", json!({ "n": 4 }));
        assert_eq!(result["n"], 8);
        assert_eq!(result["resultType"] == "complete", revision.is_stateless());
        assert_eq!(peer.receive_method("acme/working")["params"], json!({ "n": 4 }));
        assert_eq!(peer.request_error("acme/double", json!({ "n": "x" }))["code"], -32602);
        assert_eq!(peer.request_error("acme/triple", json!({}))["code"], -32601);
    }
}

#[test]
fn a_custom_notification_runs_and_gets_no_answer() {
    for revision in Revision::ALL {
        let server = server();
        let mut peer = Peer::new(&server, revision);
        peer.notify("acme/double", json!({ "n": "x" }));
        peer.notify("acme/double", json!({ "n": 1 }));
        wait_until("it has run", || get_count(&server) == 1);
        assert!(peer.drain_unread().is_empty());
    }
}

#[test]
fn a_custom_capability_is_declared_where_the_revision_has_room() {
    for revision in Revision::ALL {
        let place = if revision.is_stateless() { "extensions" } else { "experimental" };
        let declared = &Peer::new(&server(), revision).negotiation_result["capabilities"][place];
        assert_eq!(declared, &json!({ "com.example/double": { "most": 100 } }));
    }
}

#[test]
fn a_method_of_the_protocol_cannot_be_replaced() {
    assert!(server().add(Item::method("tools/list", double)).is_err());
}
