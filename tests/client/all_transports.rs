//! What holds on every transport, in both eras.

use std::collections::BTreeMap;
use std::future::ready;
use std::sync::mpsc;
use std::time::Duration;

use mcp_fn::client::{Answer, Change, Client, ClientBuilder, Error, Reference};
use mcp_fn::{LogLevel, Root, RpcError, Sampled, ToolError};
use serde_json::json;

use crate::server::{self, Guest};
use crate::{tests, wait_until};

fn answering() -> ClientBuilder {
    Client::builder().on_form(|_| ready(Answer::Accept(json!({ "name": "Ada", "nights": 2 }))))
}

async fn until_hanging(client: &Client, count: u32) {
    wait_until(async || client.call::<u32>("count_hanging_calls", ()).await.unwrap() == count)
        .await;
}

tests! {
    async fn lists_across_pages(way) {
        let client = way.connect(Client::builder()).await;
        let all = server::create_builder().build().unwrap().tools();
        assert!(all.len() > 4);
        assert_eq!(client.tools().await.unwrap(), all);
        assert_eq!(client.resource_templates().await.unwrap()[0].uri, "note://{day}");
        assert_eq!(client.prompts().await.unwrap()[0].name, "plan");
        assert_eq!(client.server().implementation.name, "fixture");
    }

    async fn calls_with_types_and_tells_failures_apart(way) {
        let client = way.connect(Client::builder()).await;
        let stay = |nights| Guest { name: "Ada".into(), nights };
        let extend = async |nights| client.call::<Guest>("extend", json!({ "guest": stay(nights) })).await;
        assert_eq!(extend(1).await.unwrap(), stay(2));
        assert!(matches!(extend(u32::MAX).await, Err(Error::Tool(text)) if text.contains("too long")));
        assert!(matches!(client.call_tool("add", [1, 2]).await, Err(Error::NotSent(_))));
        let not_finite = client.call_tool("add", BTreeMap::from([("a", f64::NAN)])).await;
        assert!(not_finite.unwrap_err().to_string().contains("`arguments.a` is NaN"));
        let unknown = client.call_tool("nothing", ()).await.unwrap_err();
        assert_eq!(unknown.code(), Some(RpcError::INVALID_PARAMS));
        // Passed on as it is, this would tell a handler's own client that its request was wrong.
        assert!(format!("{:?}", ToolError::from(unknown)).contains("Masked"));
    }

    async fn reads_renders_and_completes(way) {
        let client = way.connect(Client::builder()).await;
        assert_eq!(client.read_resource("note://día").await.unwrap().text(), "Note for día");
        let prompt = client.get_prompt("plan", json!({ "days": 3, "urgent": null })).await;
        assert_eq!(prompt.unwrap().text(), "3 days, None");
        let suggested = client.complete(Reference::Prompt("plan"), "urgent", "t", ()).await;
        assert_eq!(suggested.unwrap().values, ["true"]);
    }

    async fn sends_an_argument_that_is_also_a_header_without_listing_first(way) {
        let client = way.connect(Client::builder()).await;
        let region: String = client.call("route", json!({ "region": " Zürich" })).await.unwrap();
        assert_eq!(region, " Zürich");
    }

    async fn gives_each_of_many_callers_its_own_reply(way) {
        let (client, mut calls) = (way.connect(Client::builder()).await, tokio::task::JoinSet::new());
        for a in 0..100 {
            let client = client.clone();
            calls.spawn(async move { (a, client.call::<i64>("add", json!({ "a": a, "b": 1 })).await) });
        }
        for (a, sum) in calls.join_all().await {
            assert_eq!(sum.unwrap(), a + 1);
        }
    }

    async fn hears_progress_and_logs_before_the_result(way) {
        let ((logged, logs), (reported, reports)) = (mpsc::channel(), mpsc::channel());
        let settings = Client::builder().on_log(LogLevel::Info, move |log| logged.send(log.text()).unwrap());
        let client = way.connect(settings).await;
        let watched = client.with_progress(move |report| reported.send(report.done).unwrap());
        watched.call_tool("send_notifications", ()).await.unwrap();
        assert_eq!(reports.try_iter().flatten().collect::<Vec<_>>(), [1.0, 2.0, 3.0]);
        assert_eq!(logs.try_iter().collect::<Vec<_>>(), ["careful"]);
    }

    async fn answers_every_kind_of_question(way) {
        let settings = answering()
            .on_visit(|_| ready(Answer::yes()))
            .on_sample(|_| ready(Ok(Sampled::new("model", ["Hello".into()]))))
            .on_roots(|| ready(vec![Root { uri: "file:///w".into(), name: None }]));
        let said: String = way.connect(settings).await.call("request_all_inputs", ()).await.unwrap();
        assert_eq!(said, "Hello Ada in file:///w");
    }

    async fn follows_a_task_through_its_question(way) {
        let guest: Guest = way.connect(answering()).await.call("book", ()).await.unwrap();
        assert_eq!(guest, Guest { name: "Ada".into(), nights: 2 });
    }

    async fn dropping_a_call_stops_it_on_the_server(way) {
        let client = way.connect(Client::builder()).await;
        for tool in ["hang", "hang_as_task"] {
            let is_running = async {
                until_hanging(&client, 1).await;
                // Long enough for the task's handle to have arrived.
                tokio::time::sleep(Duration::from_millis(500)).await;
                until_hanging(&client, 1).await;
            };
            tokio::select! {
                outcome = client.call_tool(tool, ()) => panic!("{outcome:?}"),
                () = is_running => {}
            }
            until_hanging(&client, 0).await;
        }
    }

    async fn a_silent_call_times_out_and_the_client_goes_on(way) {
        let client = way.connect(Client::builder()).await;
        let outcome = client.with_timeout(Duration::from_secs(1)).call_tool("hang", ()).await;
        assert!(matches!(outcome, Err(Error::Timeout(_))), "{outcome:?}");
        until_hanging(&client, 0).await;
    }

    async fn a_subscription_hears_only_what_it_follows(way) {
        let client = way.connect(Client::builder()).await;
        let mut today = client.subscribe("note://today").await.unwrap();
        let mut lists = client.subscribe_to_lists().await.unwrap();
        drop(client.subscribe("note://today").await.unwrap());
        client.call_tool("notify_changes", ()).await.unwrap();
        assert_eq!(today.next().await.unwrap(), Change::Updated("note://today".into()));
        assert_eq!(lists.next().await.unwrap(), Change::Prompts);
        client.close().await;
        assert!(matches!(today.next().await, Err(Error::Closed)));
    }

    async fn an_oversized_reply_fails_only_its_own_call(way) {
        let client = way.connect(Client::builder().message_bytes(100_000)).await;
        let outcome = client.call_tool("generate_text", json!({ "bytes": 200_000 })).await;
        assert!(outcome.unwrap_err().to_string().contains("message_bytes"));
        assert_eq!(client.call::<String>("generate_text", json!({ "bytes": 2 })).await.unwrap(), "xx");
    }
}
