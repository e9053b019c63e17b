//! The order of hooks, and a server that is used without `run`.

use std::sync::Arc;

use mcp_fn::testing::TestClient;
use mcp_fn::{Item, LifecycleError, RpcError, Server, ServerBuilder, ToolError};
use tokio::sync::Notify;

use crate::harness::tests;
use crate::support::{assert_contains, read_log, wait_until};
use crate::{EventLog, block_on, create_builder, create_empty_builder};

fn add_hooks(builder: ServerBuilder, log: &EventLog) -> ServerBuilder {
    builder.on_start(log.create_hook("start")).on_shutdown(log.create_hook("shutdown"))
}

async fn assert_ping_is_served(server: Server) {
    assert_eq!(server.call_tool("ping", ()).await.unwrap().text(), "pong");
}

tests! {
    fn hooks_start_in_order_and_shut_down_in_reverse() {
        let log = EventLog::default();
        let initializer_log = log.clone();
        let mounted = create_builder()
            .on_unload(log.create_hook("inner unload"))
            .on_shutdown(log.create_hook("inner shutdown"))
            .on_start(log.create_hook("inner start"))
            .state_with(async move || {
                initializer_log.record("inner initialize");
                "1".parse::<u8>()
            })
            .on_load(log.create_hook("inner load"));
        let outer = add_hooks(create_empty_builder().mount(mounted), &log);
        let server = outer.on_start(log.create_hook("start 2")).build().unwrap();
        assert!(log.list_events().is_empty() && !server.is_started());
        for _ in 0..2 {
            block_on(server.start()).unwrap();
        }
        for _ in 0..2 {
            block_on(server.shutdown()).unwrap();
        }
        let expected = [
            "inner load", "inner initialize", "start", "start 2", "inner start",
            "inner shutdown", "shutdown", "inner unload",
        ];
        assert_eq!(log.list_events(), expected);
    }

    fn a_mounted_hook_sees_its_own_state_and_the_outer_state() {
        let check_states = async |server: Server| {
            assert_eq!(*server.state::<u8>().unwrap(), 2);
            assert!(*server.state::<bool>().unwrap());
        };
        let mounted = create_builder().state_with(async || "2".parse::<u8>());
        let mounted = mounted.on_start(check_states).on_shutdown(check_states);
        let client = TestClient::new(create_empty_builder().state(1_u8).state(true).mount(mounted));
        assert_eq!(*client.server().state::<u8>().unwrap(), 1);
        client.shutdown().unwrap();
    }

    fn a_hook_can_call_tools_that_make_nested_calls() {
        let nested = Item::tool("ping", async |(), ctx| Ok(ctx.server().call_tool("inner_ping", ()).await?));
        let builder = create_empty_builder().item(nested).mount_as("inner", create_builder());
        let builder = builder.on_start(assert_ping_is_served).on_shutdown(assert_ping_is_served);
        TestClient::new(builder).shutdown().unwrap();
    }

    fn a_background_job_ends_when_shutdown_begins() {
        let job_ended = Arc::new(Notify::new());
        let job_end = Arc::clone(&job_ended);
        let builder = create_builder()
            .on_start(async |server| {
                tokio::spawn(async move {
                    server.wait_for_shutdown().await;
                    job_end.notify_one();
                });
            })
            .on_shutdown(async move |_| job_ended.notified().await);
        TestClient::new(builder).shutdown().unwrap();
    }

    fn the_first_requests_start_a_server_once() {
        let log = EventLog::default();
        let read_state = Item::tool("read", async |(), ctx| Ok(ctx.state::<u8>().unwrap().to_string()));
        let builder = add_hooks(create_empty_builder().item(read_state), &log);
        let server = builder.state_with(async || "7".parse::<u8>()).build().unwrap();
        let results = block_on(async { tokio::join!(server.call_tool("read", ()), server.call_tool("read", ())) });
        assert_eq!([results.0.unwrap().text(), results.1.unwrap().text()], ["7", "7"]);
        assert_eq!(log.list_events(), ["start"]);
    }

    fn a_request_gets_a_masked_error_if_its_start_fails() {
        read_log();
        let server = create_builder().on_start(async |_| Err::<(), _>("password=hunter2")).build().unwrap();
        for _ in 0..2 {
            let error = block_on(server.call_tool("ping", ())).unwrap_err();
            assert_contains(error.message(), &["The server failed to start."]);
            assert!(!error.message().contains("hunter2"));
        }
        assert_contains(&read_log(), &["failed: password=hunter2"]);
    }

    fn a_server_that_is_dropped_without_shutdown_logs_the_skipped_hook() {
        read_log();
        let server = create_builder().on_shutdown(async |_| ()).build().unwrap();
        block_on(assert_ping_is_served(server));
        wait_until("the warning is logged", || {
            read_log().lines().any(|line| line.contains("hooks.rs") && line.contains("did not run"))
        });
    }

    fn shutdown_waits_for_running_calls_and_rejects_new_ones() {
        let log = EventLog::default();
        let [entered, released] = [(); 2].map(|()| Arc::new(Notify::new()));
        let captured = (Arc::clone(&entered), Arc::clone(&released), log.clone());
        let wait_for_release = Item::tool("wait", move |(), _| {
            let (entered, released, log) = captured.clone();
            async move {
                entered.notify_one();
                released.notified().await;
                log.record("return");
                Ok("released")
            }
        });
        let server = add_hooks(create_builder().item(wait_for_release), &log).build().unwrap();
        let shut_down = async {
            entered.notified().await;
            server.shutdown().await.unwrap();
        };
        let release = async {
            server.wait_for_shutdown().await;
            assert_eq!(server.call_tool("ping", ()).await.unwrap_err().code(), RpcError::BUSY);
            released.notify_one();
        };
        let (result, ..) = block_on(async { tokio::join!(server.call_tool("wait", ()), shut_down, release) });
        assert_eq!(result.unwrap().text(), "released");
        assert_eq!(log.list_events(), ["start", "return", "shutdown"]);
        assert!(matches!(block_on(server.start()), Err(LifecycleError::ShutDown)));
    }

    fn every_failed_shutdown_hook_is_reported() {
        let builder = create_builder()
            .on_shutdown(async |_| Err::<(), _>(ToolError::new("first")))
            .on_unload(async |_| panic!("second"));
        let error = TestClient::new(builder).shutdown().unwrap_err().to_string();
        assert_contains(&error, &["failed: first\nthe `on_unload` hook", "failed: panicked: second"]);
    }

    fn a_test_client_shuts_down_only_a_server_that_it_has_built() {
        let log = EventLog::default();
        drop(TestClient::new(add_hooks(create_builder(), &log)));
        assert_eq!(log.list_events(), ["start", "shutdown"]);

        let log = EventLog::default();
        let server = add_hooks(create_builder(), &log).build().unwrap();
        drop(TestClient::new(&server));
        let client = TestClient::new(server);
        assert_eq!(client.call_tool("ping", ()).unwrap().text(), "pong");
        assert_eq!(log.list_events(), ["start"]);
        client.shutdown().unwrap();
        assert_eq!(log.list_events(), ["start", "shutdown"]);
    }
}
