//! How child processes start, fail and end.

use std::process::Command;

use mcp_fn::RpcError;
use mcp_fn::client::{Change, Client};

use crate::harness::tests;
use crate::*;

fn is_running(pid: u32) -> bool {
    let output = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
    output.stdout.trim_ascii().first().is_some_and(|&state| state != b'Z')
}

async fn wait_for_exit(pid: u32) {
    wait_until(async || !is_running(pid)).await;
}

tests! {
    fn a_crash_fails_only_its_own_calls_and_the_next_call_restarts_the_child() {
        block_on(async {
            let builder = create_gateway_builder().mount_as("up", create_child_proxy(STATELESS));
            let gateway = start_server(builder.mount_as("other", create_child_proxy(STATELESS))).await;
            let (alice, bob) = (connect_as(&gateway, "alice").await, connect_as(&gateway, "bob").await);
            for (client, tool) in [(&alice, "up_increment"), (&alice, "other_increment"), (&bob, "up_increment")] {
                assert_eq!(call_number(client, tool).await, 1);
            }
            let error = alice.call::<()>("up_crash", ()).await.unwrap_err().to_string();
            assert!(error.contains("exit status: 7") && !error.contains("secret"), "{error}");
            assert_eq!(call_number(&alice, "up_increment").await, 1);
            assert_eq!(call_number(&alice, "other_increment").await, 2);
            assert_eq!(call_number(&bob, "up_increment").await, 2);
        });
    }

    fn a_subscription_is_renewed_after_a_crash() {
        block_on(async {
            let client = connect(&start_gateway(create_child_proxy(SESSION_BASED)).await, STATELESS).await;
            let mut updates = client.subscribe("note://today").await.unwrap();
            assert!(client.call_tool("up_crash", ()).await.unwrap().is_error);
            // The first update stands for those that were missed.
            updates.next().await.unwrap();
            client.call_tool("up_update_note", ()).await.unwrap();
            updates.next().await.unwrap();
        });
    }

    fn repeated_crashes_are_rejected_during_the_backoff() {
        block_on(async {
            let client = connect(&start_gateway(create_child_proxy(STATELESS)).await, STATELESS).await;
            let call_crash = async || client.call_tool("up_crash", ()).await.unwrap().text();
            wait_until(async || call_crash().await.contains("failed repeatedly")).await;
            wait_until(async || !client.call_tool("up_increment", ()).await.unwrap().is_error).await;
        });
    }

    fn an_upstream_that_cannot_start_fails_the_start_unless_it_is_optional() {
        block_on(async {
            let directory = tempfile::tempdir().unwrap();
            let program = directory.path().join("server");
            let proxy = Proxy::command(&program).arg(UPSTREAM_ARGUMENT);
            let required = create_gateway_builder().mount(proxy.clone()).build().unwrap();
            let error = required.start().await.unwrap_err().to_string();
            assert!(error.contains("the upstream server `server` failed: cannot start"), "{error}");

            let client = connect(&start_gateway(proxy.optional()).await, STATELESS).await;
            let mut lists = client.subscribe_to_lists().await.unwrap();
            assert_eq!(list_tool_names(&client).await, [""; 0]);
            std::os::unix::fs::symlink(std::env::current_exe().unwrap(), &program).unwrap();
            while lists.next().await.unwrap() != Change::Tools {}
            assert_eq!(call_number(&client, "up_increment").await, 1);
        });
    }

    fn a_deleted_session_ends_its_child_and_grandchild() {
        block_on(async {
            let url = serve_http(&start_gateway(create_child_proxy(SESSION_BASED)).await).await;
            let client = Client::builder().revision(SESSION_BASED).http(&url).await.unwrap();
            let pids = [call_number(&client, "up_get_pid").await, call_number(&client, "up_spawn_grandchild").await];
            assert!(pids.into_iter().all(is_running));
            client.close().await;
            for pid in pids {
                wait_for_exit(pid).await;
            }
        });
    }

    fn an_idle_child_ends_and_is_started_again_on_demand() {
        block_on(async {
            let proxy = create_child_proxy(STATELESS).idle_timeout(Duration::from_millis(50));
            let client = connect(&start_gateway(proxy).await, STATELESS).await;
            wait_for_exit(call_number(&client, "up_get_pid").await).await;
            assert_eq!(call_number(&client, "up_increment").await, 1);
        });
    }

    fn shutting_down_or_dropping_the_server_ends_its_child() {
        for is_dropped in [false, true] {
            block_on(async {
                let gateway = start_gateway(create_child_proxy(STATELESS)).await;
                let pid = gateway.call_tool("up_get_pid", json!({})).await.unwrap().value().unwrap();
                if is_dropped {
                    drop(gateway);
                    wait_for_exit(pid).await;
                } else {
                    gateway.shutdown().await.unwrap();
                    assert!(!is_running(pid));
                }
            });
        }
    }

    fn at_the_limit_an_idle_child_is_evicted_and_a_busy_one_is_not() {
        block_on(async {
            let gateway = start_gateway(create_child_proxy(STATELESS).max_connections(1)).await;
            let (alice, bob) = (connect_as(&gateway, "alice").await, connect_as(&gateway, "bob").await);
            let alice_pid = call_number(&alice, "up_get_pid").await;
            let bob_pid = call_number(&bob, "up_get_pid").await;
            assert!(!is_running(alice_pid) && is_running(bob_pid));
            let _subscription = bob.subscribe("note://today").await.unwrap();
            let error = alice.call_tool("up_get_pid", ()).await.unwrap_err();
            assert_eq!(error.code(), Some(RpcError::BUSY), "{error}");
            assert_eq!(call_number(&bob, "up_get_pid").await, bob_pid);
        });
    }

    fn a_change_to_a_watched_file_restarts_the_child_and_announces_its_lists() {
        for revision in REVISIONS {
            block_on(async {
                let file = tempfile::NamedTempFile::new().unwrap();
                std::fs::write(&file, "old").unwrap();
                let proxy = create_child_proxy(revision).env("TOOL_NAME_FILE", file.path()).watch(file.path());
                let client = connect(&start_gateway(proxy).await, revision).await;
                let mut lists = client.subscribe_to_lists().await.unwrap();
                let old_pid = call_number(&client, "up_get_pid").await;
                std::fs::write(&file, "newer").unwrap();
                while lists.next().await.unwrap() != Change::Tools {}
                let names = list_tool_names(&client).await;
                assert!(names.contains(&"up_newer".into()) && !names.contains(&"up_old".into()), "{names:?}");
                assert!(!is_running(old_pid));
            });
        }
    }
}
