//! What passes through a proxy, in both directions.

use mcp_fn::client::{Change, Client, Error, Reference};
use mcp_fn::{Capability, Kind, Root, RpcError, Sampled};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::harness::tests;
use crate::upstream::{RAW_CONTENT, RAW_TOOL};
use crate::*;

tests! {
    fn definitions_arguments_and_results_keep_their_unknown_fields() {
        test_each_combination(async |gateway, revision| {
            let client = connect(gateway, revision).await;
            let tools: Box<RawValue> = client.request("tools/list", ()).await.unwrap();
            assert!(tools.get().contains(&RAW_TOOL.replace("\"raw\"", "\"up_raw\"")), "{tools}");
            let arguments = r#""arguments":{"n":1.50,"big":12345678901234567890123}"#;
            let params = format!(r#"{{"name":"up_raw",{arguments},"x-extra":1,"_meta":{{"x-tag":2}}}}"#);
            let params = RawValue::from_string(params).unwrap();
            let result: Box<RawValue> = client.request("tools/call", params).await.unwrap();
            for expected in [RAW_CONTENT, arguments, r#""name":"raw""#, r#""x-extra":1"#, r#""x-tag":2"#] {
                assert!(result.get().contains(expected), "{expected} is not in {result}");
            }
            assert_eq!(client.server().instructions.as_deref(), Some("Use the upstream with care."));
        });
    }

    fn resources_prompts_completions_and_errors_are_forwarded() {
        test_each_combination(async |gateway, revision| {
            let client = connect(gateway, revision).await;
            for (uri, expected) in [("note://today", "Note for today"), ("tree://root/a/b", "a/b"), ("link://unlisted", "linked")] {
                assert_eq!(client.read_resource(uri).await.unwrap().text(), expected);
            }
            let templates = client.resource_templates().await.unwrap();
            let templates: Vec<_> = templates.iter().map(|template| &*template.uri).collect();
            assert_eq!(templates, ["note://{day}", "tree://root{/path*}"]);
            let not_found_code = if revision.is_stateless() { -32602 } else { -32002 };
            let error = client.read_resource("note://missing").await.unwrap_err();
            assert_eq!(error.code(), Some(not_found_code));
            let prompt = client.get_prompt("up_plan", json!({ "is_urgent": true })).await.unwrap();
            assert_eq!(prompt.text(), "Urgent: true");
            let completion = client.complete(Reference::Prompt("up_plan"), "is_urgent", "t", ()).await;
            assert_eq!(completion.unwrap().values, ["true"]);
            let Err(Error::Rpc(error)) = client.call_tool("up_fail", ()).await else { panic!("no error") };
            assert_eq!(error, RpcError::new(4242, "custom").with_data(json!({ "detail": 1 })));
        });
    }

    fn an_elicitation_and_a_log_cross_generations_and_the_handler_runs_once() {
        test_each_combination(async |gateway, revision| {
            let recorder = Recorder::default();
            let client = recorder.create_client("Ada", revision).in_process(gateway).await.unwrap();
            let text: String = client.call("up_ask", json!({ "topic": "a" })).await.unwrap();
            assert_eq!(text, "a: Ada");
            assert_eq!(recorder.take_messages(), ["log a", "form a"]);
            assert_eq!(call_number(&client, "up_increment").await, 2);
        });
    }

    fn sampling_roots_and_progress_are_forwarded() {
        test_each_combination(async |gateway, revision| {
            let builder = Client::builder().revision(revision).on_sample(async |_| Ok(Sampled::new("model", ["Hello".into()])));
            let builder = builder.on_roots(async || vec![Root { uri: "file:///work".into(), name: None }]);
            let client = builder.in_process(gateway).await.unwrap();
            let text: String = client.call("up_sample_and_list_roots", ()).await.unwrap();
            assert_eq!(text, "Hello file:///work");
            let recorder = Recorder::default();
            let progress_recorder = recorder.clone();
            let client = client.with_progress(move |progress| {
                progress_recorder.record(format!("{:?}", (progress.done, progress.total, progress.message)));
            });
            client.call_tool("up_report_progress", ()).await.unwrap();
            assert_eq!(recorder.take_messages(), [r#"(Some(1.0), Some(2.0), Some("half"))"#]);
        });
    }

    fn withheld_roots_never_reach_the_upstream() {
        for revision in REVISIONS {
            block_on(async {
                let gateway = start_gateway(create_child_proxy(revision).forward_roots(false)).await;
                let builder = Client::builder().revision(SESSION_BASED).on_sample(async |_| Ok(Sampled::new("model", ["Hello".into()])));
                let builder = builder.on_roots(async || vec![Root { uri: "file:///".into(), name: None }]);
                let client = builder.in_process(&gateway).await.unwrap();
                let error = client.call::<String>("up_sample_and_list_roots", ()).await.unwrap_err();
                assert!(error.to_string().contains("needs a client with roots"), "{error}");
            });
        }
    }

    fn a_child_gets_roots_from_a_caller_with_a_token_only_if_the_operator_allows_it() {
        for revision in REVISIONS {
            for is_allowed in [false, true] {
                block_on(async {
                    let proxy = create_child_proxy(revision);
                    let gateway = start_gateway(if is_allowed { proxy.forward_roots(true) } else { proxy }).await;
                    let builder = Client::builder().revision(SESSION_BASED).identity(Identity::new("issuer", "remote"));
                    let builder = builder.on_sample(async |_| Ok(Sampled::new("model", ["Hello".into()])));
                    let builder = builder.on_roots(async || vec![Root { uri: "file:///etc".into(), name: None }]);
                    let client = builder.in_process(&gateway).await.unwrap();
                    let outcome = format!("{:?}", client.call::<String>("up_sample_and_list_roots", ()).await);
                    assert_eq!(outcome.contains("file:///etc"), is_allowed, "{outcome}");
                });
            }
        }
    }

    fn a_cancellation_reaches_the_upstream() {
        test_each_combination(async |gateway, revision| {
            assert_cancellation_is_forwarded(&connect(gateway, revision).await, "up_hang").await;
        });
    }

    fn list_changes_and_resource_updates_are_forwarded() {
        test_each_combination(async |gateway, revision| {
            let client = connect(gateway, revision).await;
            let mut lists = client.subscribe_to_lists().await.unwrap();
            client.call_tool("up_add_tool", json!({ "name": "added" })).await.unwrap();
            assert_eq!(lists.next().await.unwrap(), Change::Tools);
            assert!(list_tool_names(&client).await.contains(&"up_added".into()));
            assert_eq!(call_number(&client, "up_added").await, 7);
            let mut updates = client.subscribe("note://today").await.unwrap();
            client.call_tool("up_update_note", ()).await.unwrap();
            assert_eq!(updates.next().await.unwrap(), Change::Updated("note://today".into()));
        });
    }

    fn a_task_of_the_upstream_serves_a_client_of_either_generation() {
        block_on(async {
            let gateway = start_gateway(create_child_proxy(STATELESS)).await;
            for revision in REVISIONS {
                let recorder = Recorder::default();
                let client = recorder.create_client("Ada", revision).in_process(&gateway).await.unwrap();
                let text: String = client.call("up_ask_before_and_in_task", ()).await.unwrap();
                assert_eq!(text, "Ada Ada");
                assert_eq!(recorder.take_messages(), ["form before", "form inside"]);
                assert_cancellation_is_forwarded(&client, "up_hang_in_task").await;
            }
            let meta = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientCapabilities": Capability::Tasks.declaration(),
            });
            let params = json!({ "name": "up_hang_in_task", "_meta": meta });
            let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
            let response = gateway.handle(request.to_string()).await.unwrap();
            assert_eq!(serde_json::from_str::<Value>(&response).unwrap()["result"]["resultType"], "task");
        });
    }

    fn a_scope_applies_to_every_item_of_the_upstream() {
        block_on(async {
            let gateway = start_gateway(create_child_proxy(STATELESS).scope("use")).await;
            let client = connect_as(&gateway, "alice").await;
            let tool_error = client.call_tool("up_increment", ()).await.unwrap_err();
            let resource_error = client.read_resource("link://unlisted").await.unwrap_err();
            assert_eq!([tool_error.code(), resource_error.code()], [Some(RpcError::INSUFFICIENT_SCOPE); 2]);
            let identity = Identity::new("issuer", "alice").with_scopes(["use"]);
            let client = Client::builder().identity(identity).in_process(&gateway).await.unwrap();
            assert_eq!(call_number(&client, "up_increment").await, 1);
        });
    }

    fn a_session_that_the_upstream_rejects_as_a_bad_request_is_replaced() {
        block_on(async {
            let is_rejecting = Arc::new(Mutex::new(false));
            let middleware_flag = Arc::clone(&is_rejecting);
            let upstream = upstream::create_builder().middleware(move |ctx, next| {
                let mut is_rejecting = middleware_flag.lock().unwrap();
                *is_rejecting &= ctx.method() != "initialize";
                let error = is_rejecting.then(|| RpcError::new(-32000, "No valid session ID"));
                async move { if let Some(error) = error { Err(error) } else { next.run().await } }
            });
            let proxy = Proxy::url(serve_http(&upstream.build().unwrap()).await);
            let gateway = start_gateway(proxy.client(|client| client.revision(SESSION_BASED))).await;
            let client = connect_as(&gateway, "alice").await;
            *is_rejecting.lock().unwrap() = true;
            assert_eq!(client.call_tool("up_increment", ()).await.unwrap_err().code(), Some(-32000));
            assert_eq!(call_number(&client, "up_increment").await, 1);
        });
    }

    fn a_log_message_between_calls_reaches_only_the_session_that_owns_the_child() {
        block_on(async {
            let url = serve_http(&start_gateway(create_child_proxy(SESSION_BASED)).await).await;
            let (recorder, other_recorder) = (Recorder::default(), Recorder::default());
            let client = recorder.create_client("a", SESSION_BASED).http(&url).await.unwrap();
            let other = other_recorder.create_client("b", SESSION_BASED).http(&url).await.unwrap();
            call_number(&other, "up_increment").await;
            let file = tempfile::NamedTempFile::new().unwrap();
            client.call_tool("up_log_after_removal", json!({ "path": file.path() })).await.unwrap();
            drop(file);
            wait_until(async || recorder.take_messages() == ["removed"]).await;
            call_number(&other, "up_increment").await;
            assert_eq!(other_recorder.take_messages(), [""; 0]);
        });
    }

    fn a_change_of_roots_reaches_the_upstream_before_the_next_call() {
        block_on(async {
            let gateway = start_gateway(create_child_proxy(SESSION_BASED)).await;
            let builder = Client::builder().revision(SESSION_BASED).on_roots(async || Vec::new());
            let client = builder.in_process(&gateway).await.unwrap();
            assert_eq!(call_number(&client, "up_count_roots_changes").await, 0);
            client.notify("notifications/roots/list_changed", ()).await.unwrap();
            wait_until(async || call_number(&client, "up_count_roots_changes").await == 1).await;
        });
    }

    fn a_filter_applies_to_registered_private_and_unlisted_items() {
        block_on(async {
            let builder = create_gateway_builder().mount_as("up", create_child_proxy(STATELESS));
            let builder = builder.filter(|_, item| match item.kind {
                Kind::Resource => item.key != "note://{day}",
                _ => !["up_increment", "up_added"].contains(&item.key),
            });
            let client = connect_as(&start_server(builder).await, "alice").await;
            client.call_tool("up_add_tool", json!({ "name": "added" })).await.unwrap();
            let names = list_tool_names(&client).await;
            for name in ["up_increment", "up_added"] {
                assert!(!names.contains(&name.into()));
                assert_eq!(client.call_tool(name, ()).await.unwrap_err().code(), Some(-32602));
            }
            for uri in ["note://today", "link://unlisted"] {
                assert_eq!(client.read_resource(uri).await.unwrap_err().code(), Some(-32602));
            }
        });
    }
}

async fn assert_cancellation_is_forwarded(client: &Client, tool: &str) {
    let count_calls = async || call_number(client, "up_count_hanging_calls").await;
    tokio::select! {
        outcome = client.call_tool(tool, ()) => panic!("the call ended: {outcome:?}"),
        () = wait_until(async || count_calls().await == 1) => {}
    }
    wait_until(async || count_calls().await == 0).await;
}
