//! What one caller can learn of another.

use mcp_fn::client::{Change, Client};
use mcp_fn::{Context, Identity, Item};
use serde_json::json;

use crate::harness::tests;
use crate::*;

async fn ask(client: &Client, topic: &str) -> String {
    client.call_tool("up_ask", json!({ "topic": topic })).await.unwrap().text()
}

/// Runs `test` while a call of `client` is in flight on the upstream.
async fn run_beside_hanging_call(client: &Client, test: impl Future<Output = ()>) {
    let run_test = async {
        wait_until(async || call_number(client, "up_count_hanging_calls").await == 1).await;
        test.await;
    };
    tokio::select! {
        outcome = client.call_tool("up_hang", ()) => panic!("the call ended: {outcome:?}"),
        () = run_test => {}
    }
}

tests! {
    fn concurrent_identities_get_only_their_own_elicitations_and_logs() {
        test_each_combination(async |gateway, revision| {
            let converse = async |name: &'static str| {
                let recorder = Recorder::default();
                let builder = recorder.create_client(name, revision).identity(Identity::new("issuer", name));
                let client = builder.in_process(gateway).await.unwrap();
                for _ in 0..10 {
                    assert_eq!(ask(&client, name).await, format!("{name}: {name}"));
                    assert_eq!(recorder.take_messages(), [format!("log {name}"), format!("form {name}")]);
                }
            };
            tokio::join!(converse("alice"), converse("bob"));
        });
    }

    fn identities_share_neither_state_nor_lists_nor_notifications() {
        for revision in REVISIONS {
            block_on(async {
                let gateway = start_gateway(create_child_proxy(revision)).await;
                let alice = connect_as(&gateway, "alice").await;
                let recorder = Recorder::default();
                let bob_recorder = recorder.clone();
                let bob = Client::builder().identity(Identity::new("issuer", "bob"));
                let bob = bob.on_notification(move |event| bob_recorder.record(format!("{event:?}")));
                let bob = bob.in_process(&gateway).await.unwrap();
                let mut alice_lists = alice.subscribe_to_lists().await.unwrap();
                let mut alice_updates = alice.subscribe("note://today").await.unwrap();
                let _bob_subscriptions = (bob.subscribe_to_lists().await.unwrap(), bob.subscribe("note://today").await.unwrap());

                assert_eq!(call_number(&alice, "up_increment").await, 1);
                alice.call_tool("up_add_tool", json!({ "name": "private" })).await.unwrap();
                alice.call_tool("up_update_note", ()).await.unwrap();
                assert_eq!(alice_lists.next().await.unwrap(), Change::Tools);
                alice_updates.next().await.unwrap();
                assert!(list_tool_names(&alice).await.contains(&"up_private".into()));
                assert_eq!(call_number(&alice, "up_private").await, 7);

                assert_eq!(call_number(&bob, "up_increment").await, 1);
                assert!(!list_tool_names(&bob).await.contains(&"up_private".into()));
                let error = bob.call_tool("up_privat", ()).await.unwrap_err();
                assert!(!error.to_string().contains("up_private"), "{error}");
                assert_eq!(recorder.take_messages(), [""; 0]);
                assert_eq!(call_number(&connect_as(&gateway, "alice").await, "up_increment").await, 2);
            });
        }
    }

    fn sessions_without_a_token_do_not_share_a_process() {
        block_on(async {
            let url = serve_http(&start_gateway(create_child_proxy(SESSION_BASED)).await).await;
            for _ in 0..2 {
                let client = Client::builder().revision(SESSION_BASED).http(&url).await.unwrap();
                assert_eq!(call_number(&client, "up_increment").await, 1);
                assert_eq!(call_number(&client, "up_increment").await, 2);
            }
        });
    }

    fn an_elicitation_reaches_a_session_with_several_calls_in_flight() {
        block_on(async {
            let url = serve_http(&start_gateway(create_child_proxy(SESSION_BASED)).await).await;
            let client = Recorder::default().create_client("Ada", SESSION_BASED).http(&url).await.unwrap();
            run_beside_hanging_call(&client, async {
                assert_eq!(ask(&client, "a").await, "a: Ada");
            })
            .await;
        });
    }

    fn an_elicitation_with_several_possible_causes_reaches_no_one() {
        block_on(async {
            let url = serve_http(&start_gateway(create_child_proxy(SESSION_BASED)).await).await;
            let recorder = Recorder::default();
            let first = recorder.create_client("first", STATELESS).http(&url).await.unwrap();
            let second = recorder.create_client("second", STATELESS).http(&url).await.unwrap();
            let assert_rejected = async || {
                let text = ask(&second, "a").await;
                assert!(text.contains("cannot tell which client"), "{text}");
            };
            run_beside_hanging_call(&first, assert_rejected()).await;
            // The cancelled call could still be running.
            assert_rejected().await;
            assert_eq!(recorder.take_messages(), [""; 0]);
        });
    }

    fn a_shared_upstream_has_one_state_and_forwards_only_attributed_messages() {
        for revision in REVISIONS {
            block_on(async {
                let gateway = start_gateway(create_child_proxy(revision).shared()).await;
                assert_eq!(call_number(&connect_as(&gateway, "alice").await, "up_increment").await, 1);
                let recorder = Recorder::default();
                let bob = recorder.create_client("bob", STATELESS).identity(Identity::new("issuer", "bob"));
                let bob = bob.in_process(&gateway).await.unwrap();
                assert_eq!(call_number(&bob, "up_increment").await, 2);
                assert_eq!(ask(&bob, "b").await == "b: bob", revision.is_stateless());
                let expected: &[&str] = if revision.is_stateless() { &["form b"] } else { &[] };
                assert_eq!(recorder.take_messages(), expected);
            });
        }
    }

    fn the_upstream_gets_the_configured_headers_and_none_of_a_caller() {
        block_on(async {
            let read_headers = async |(), ctx: Context| {
                Ok(format!("{:?}", mcp_fn::http::head(&ctx).unwrap().headers))
            };
            let upstream = create_gateway_builder().item(Item::tool("read_headers", read_headers));
            let proxy = Proxy::url(serve_http(&upstream.build().unwrap()).await).header("x-key", "configured");
            let url = serve_http(&start_gateway(proxy).await).await;
            let client = Client::builder().bearer("of-the-caller").header("x-custom", "of-the-caller");
            let headers: String = client.http(&url).await.unwrap().call("up_read_headers", ()).await.unwrap();
            assert!(headers.contains("configured") && !headers.contains("of-the-caller"), "{headers}");
        });
    }

    fn a_child_gets_only_its_configured_environment_and_a_minimal_base() {
        block_on(async {
            assert!(std::env::var_os("CARGO_PKG_NAME").is_some(), "run this test through Cargo");
            let gateway = start_gateway(create_child_proxy(STATELESS).env("CONFIGURED", "1")).await;
            let names: Vec<String> = connect(&gateway, STATELESS).await.call("up_list_variables", ()).await.unwrap();
            assert!(names.contains(&"CONFIGURED".into()) && names.contains(&"PATH".into()), "{names:?}");
            assert!(!names.iter().any(|name| name.starts_with("CARGO")), "{names:?}");
        });
    }
}
