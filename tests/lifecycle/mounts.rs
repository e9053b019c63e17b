//! `on_load`, and the handle through which a mount changes its items.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};

use mcp_fn::client::Change;
use mcp_fn::testing::TestClient;
use mcp_fn::{Item, Kind, MountHandle, ServerBuilder, ToolError, ToolResult};
use tokio::sync::Barrier;

use crate::harness::tests;
use crate::support::assert_contains;
use crate::{block_on, create_builder, create_empty_builder, create_tool};

/// Mounts `inner` below the prefixes `a` and `b`, beside a tool `a_b_ping` of the outer server.
fn connect_with_handle(inner: ServerBuilder) -> (TestClient, MountHandle) {
    let (sender, receiver) = mpsc::channel();
    let inner = inner.on_load(async move |mount| sender.send(mount));
    let outer = create_empty_builder().mount_as("a_b", create_builder());
    let client = TestClient::new(outer.mount_as("a", create_empty_builder().mount_as("b", inner)));
    (client, receiver.recv().unwrap())
}

fn call_text(client: &TestClient, name: &str) -> String {
    client.call_tool(name, ()).unwrap().text()
}

tests! {
    fn later_items_get_the_prefix_and_settings_of_their_mount() {
        let inner = create_empty_builder()
            .state_with(async || "7".parse::<u8>())
            .filter(|_, item| item.key != "filtered")
            .map_error(|_: &std::fmt::Error| Some(ToolError::new("mapped")))
            .middleware(async |ctx, next| match ctx.target() {
                Some("intercepted") => Ok(ToolResult::error("by middleware").into()),
                _ => next.run().await,
            });
        let (client, mount) = connect_with_handle(inner);
        mount.add(Item::tool("state", async |(), ctx| Ok(ctx.state::<u8>().unwrap().to_string()))).unwrap();
        mount.replace(Item::tool("fail", async |(), _| Err::<(), _>(std::fmt::Error.into()))).unwrap();
        assert_eq!([call_text(&client, "a_b_state"), call_text(&client, "a_b_fail")], ["7", "mapped"]);
        client.wait_for(Change::Tools);

        let items = [create_tool("filtered", ""), create_tool("intercepted", "")];
        assert!(mount.replace_all(Kind::Tool, items).is_empty());
        assert_eq!(client.server().tool_names(), ["a_b_intercepted", "a_b_ping"]);
        assert_eq!(call_text(&client, "a_b_intercepted"), "by middleware");
        assert!(mount.remove(Kind::Tool, "intercepted"));
        assert_eq!(client.server().tool_names(), ["a_b_ping"]);
    }

    fn a_handle_never_replaces_or_removes_the_items_of_another_source() {
        let (client, mount) = connect_with_handle(create_empty_builder());
        assert!(!mount.remove(Kind::Tool, "ping"));
        assert!(mount.replace(create_tool("ping", "replaced")).is_err());
        let prompt = Item::prompt("prompt", async |(), _| Ok(""));
        let items = [create_tool("ping", "replaced"), create_tool("no spaces", ""), prompt, create_tool("valid", "")];
        let errors: Vec<_> = mount.replace_all(Kind::Tool, items).iter().map(ToString::to_string).collect();
        assert_eq!(errors.len(), 3);
        assert_contains(&errors.concat(), &["`a_b_ping` clashes", "`a_b_no spaces`", "the kind `tool`"]);
        assert_eq!(client.server().tool_names(), ["a_b_ping", "a_b_valid"]);
        assert_eq!(call_text(&client, "a_b_ping"), "pong");
    }

    fn a_hidden_item_stays_hidden_when_it_is_replaced() {
        let (client, mount) = connect_with_handle(create_empty_builder());
        mount.add(create_tool("tool", "first")).unwrap();
        assert!(client.server().set_hidden(Kind::Tool, "a_b_tool", true));
        mount.replace(create_tool("tool", "second")).unwrap();
        assert!(mount.replace_all(Kind::Tool, [create_tool("tool", "third")]).is_empty());
        assert_eq!(client.server().tool_names(), ["a_b_ping"]);
        client.server().set_hidden(Kind::Tool, "a_b_tool", false);
        assert_eq!(call_text(&client, "a_b_tool"), "third");
    }

    fn a_resource_is_removed_by_its_unprefixed_uri() {
        let (client, mount) = connect_with_handle(create_empty_builder());
        mount.add(Item::resource("note://one", async |(), _| Ok("text"))).unwrap();
        assert!(mount.replace_all(Kind::Tool, []).is_empty());
        client.read_resource("note://one").unwrap();
        assert!(mount.remove(Kind::Resource, "note://one"));
        client.read_resource("note://one").unwrap_err();
    }

    fn load_hooks_run_concurrently() {
        let barrier = Arc::new(Barrier::new(2));
        let builder = (0..2).fold(create_empty_builder(), |builder, _| {
            let barrier = Arc::clone(&barrier);
            builder.on_load(async move |_| {
                barrier.wait().await;
            })
        });
        block_on(builder.build().unwrap().load()).unwrap();
    }

    fn the_lists_of_a_server_that_has_not_loaded_are_an_error() {
        let builder = create_builder().on_load(async |mount| mount.add(create_tool("loaded", "")));
        let server = builder.build().unwrap();
        let panic = catch_unwind(AssertUnwindSafe(|| server.tools())).unwrap_err();
        assert_contains(panic.downcast_ref::<String>().unwrap(), &["Await `server.load()`"]);
        block_on(server.load()).unwrap();
        assert_eq!(server.tools().len(), 2);
    }
}
