//! Mounting modules and servers.

use mcp_fn::prelude::*;
use mcp_fn::{BuildError, Next, Revision, RpcError, ServerBuilder};

use crate::support::interaction::collect_field;
use crate::support::{Peer, assert_contains};

mod shop {
    use super::*;

    #[mcp_tool]
    fn owner(name: State<String>, floor: State<u8>) -> String {
        format!("{} on {}", *name, *floor)
    }

    #[mcp_tool]
    fn refund() {}

    #[mcp_tool]
    fn secret() {}

    #[mcp_resource(uri = "shop://hours")]
    fn hours() -> &'static str {
        "9 to 5"
    }

    pub fn server() -> ServerBuilder {
        let server =
            mcp_fn::server!().state(String::from("shop")).filter(|_, item| item.key != "secret");
        server.middleware(async |ctx: Context, next: Next| match ctx.target() {
            Some("refund") => Err(RpcError::new(403, "No refunds.")),
            _ => next.run().await,
        })
    }
}

mod office {
    use super::*;

    #[mcp_tool]
    fn refund(name: State<String>) -> String {
        name.to_string()
    }
}

fn mall() -> ServerBuilder {
    ServerBuilder::new("mall", "1")
        .state(String::from("mall"))
        .state(2_u8)
        .mount(mcp_fn::module!(office))
}

#[test]
fn a_mounted_server_keeps_its_state_middleware_and_filters_under_any_prefix() {
    let wing = || ServerBuilder::new("wing", "1").mount_as("shop", shop::server());
    for revision in Revision::ALL {
        for (server, prefix) in
            [(mall().mount(wing()), "shop"), (mall().mount_as("east", wing()), "east_shop")]
        {
            let mut peer = Peer::new(&server.build().unwrap(), revision);
            let [owner, refund, secret] =
                ["owner", "refund", "secret"].map(|name| format!("{prefix}_{name}"));
            let tools = peer.request_result("tools/list", json!({}))["tools"].take();
            let mut expected = [&owner, &refund, "refund"];
            expected.sort_unstable();
            assert_eq!(collect_field(&tools, "name"), expected);
            assert_eq!(peer.call_text(&owner, "{}"), "shop on 2");
            assert_eq!(peer.call_text("refund", "{}"), "mall");
            assert_eq!(peer.request_error("tools/call", json!({ "name": refund }))["code"], 403);
            assert_eq!(peer.request_error("tools/call", json!({ "name": secret }))["code"], -32602);
            let read = peer.request_result("resources/read", json!({ "uri": "shop://hours" }));
            assert_eq!(read["contents"][0]["text"], "9 to 5");
        }
    }
}

#[test]
fn a_submodule_that_is_mounted_is_not_served_twice() {
    let server = mcp_fn::server!().state(String::from("mall")).state(2_u8);
    let server =
        server.mount_as("office", mcp_fn::module!(office)).mount_as("shop", shop::server());
    let names: Vec<_> = server.build().unwrap().tools().into_iter().map(|tool| tool.name).collect();
    assert_eq!(names, ["office_refund", "shop_owner", "shop_refund"]);
}

#[test]
fn a_collision_is_an_error_at_start_that_names_both() {
    let error = mall().mount(shop::server()).build().unwrap_err();
    assert!(matches!(error, BuildError::Duplicate { .. }));
    assert_eq!(error.to_string().matches("fn refund at").count(), 2, "{error}");
    let twice = mall().mount_as("a", shop::server()).mount_as("b", shop::server());
    assert_contains(&twice.build().unwrap_err().to_string(), &["shop://hours", "clashes"]);
}
