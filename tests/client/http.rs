//! HTTP when things go wrong: broken streams, lost sessions, redirects and refusals.

use mcp_fn::Revision;
use mcp_fn::client::{Change, Client, Error};
use serde_json::{Value, json};

use crate::mock::{MockServer, format_event_stream, format_reply, format_response};
use crate::{tests, wait_until};

fn done() -> Value {
    json!({ "content": [{ "type": "text", "text": "done" }] })
}

tests! {
    async fn a_broken_stream_is_resumed_without_a_second_call() {
        let mut id = Value::Null;
        let mock = MockServer::start(move |seen| {
            if seen.has_method("tools/call") {
                id = seen.body["id"].clone();
                return Some(format_event_stream("id: e1\nretry: 20\ndata:\n\nid: e2\ndata: {\"cut"));
            }
            let rest = format_event_stream(&format!("data: {}\n\n", format_reply(&id, done())));
            seen.header_text.contains("last-event-id: e1").then_some(rest)
        });
        let client = Client::http(&mock.url).await.unwrap();
        assert_eq!(client.call::<String>("slow", ()).await.unwrap(), "done");
        assert_eq!(mock.count_requests("tools/call"), 1);
    }

    async fn a_call_that_may_have_run_is_never_repeated() {
        let cut_body = format_response(200, "content-length: 99\r\n", "{");
        let lost_later = format_event_stream("id: e1\nretry: 20\ndata:\n\n");
        for response in [String::new(), cut_body, format_event_stream(": nothing\n\n"), lost_later] {
            let mock = MockServer::start(move |seen| match seen.has_method("tools/call") {
                true => Some(response.clone()),
                false => seen.header_text.contains("last-event-id").then(|| format_response(404, "", "")),
            });
            let client = Client::http(&mock.url).await.unwrap();
            let error = client.call_tool("pay", ()).await.unwrap_err();
            assert!(matches!(error, Error::Interrupted(_)), "{error}");
            client.close().await;
            assert_eq!((mock.count_requests("tools/call"), mock.count_requests("notifications/cancelled")), (1, 1));
        }
    }

    async fn a_lost_session_is_renewed_once_with_its_subscriptions() {
        let mock = MockServer::start(|seen| match seen.header_text.contains("mcp-session-id: s1\r") {
            true => seen.has_method("tools/call").then(|| format_response(404, "", "")),
            false => seen.has_method("tools/call").then(|| seen.format_result(done())),
        });
        let client = Client::builder().revision(Revision::LATEST_HANDSHAKE).http(&mock.url).await.unwrap();
        let mut changes = client.subscribe("note://a").await.unwrap();
        let call = async || assert_eq!(client.call::<String>("any", ()).await.unwrap(), "done");
        tokio::join!(call(), call(), call());
        assert_eq!((mock.count_requests("initialize"), mock.count_requests("resources/subscribe")), (2, 2));
        assert_eq!(changes.next().await.unwrap(), Change::Updated("note://a".into()));
    }

    async fn a_listener_whose_stream_breaks_is_opened_again_and_assumes_a_change() {
        let mock = MockServer::start(|seen| match seen.body["method"].as_str()? {
            "server/discover" => {
                Some(seen.format_result(json!({ "supportedVersions": ["2026-07-28"], "capabilities": {} })))
            }
            _ => {
                let meta = json!({ "io.modelcontextprotocol/subscriptionId": seen.body["id"] });
                let agreed = json!({
                    "jsonrpc": "2.0",
                    "method": "notifications/subscriptions/acknowledged",
                    "params": { "notifications": seen.body["params"]["notifications"], "_meta": meta },
                });
                Some(format_event_stream(&format!("data: {agreed}\n\n")))
            }
        });
        let client = Client::http(&mock.url).await.unwrap();
        let mut changes = client.subscribe("note://a").await.unwrap();
        assert_eq!(changes.next().await.unwrap(), Change::Updated("note://a".into()));
        assert!(mock.count_requests("subscriptions/listen") > 1);
    }

    async fn a_server_that_loses_every_session_is_not_tried_for_ever() {
        let mock = MockServer::start(|seen| seen.has_method("tools/call").then(|| format_response(404, "", "")));
        let outcome = Client::http(&mock.url).await.unwrap().call_tool("any", ()).await;
        assert!(matches!(outcome, Err(Error::SessionLost)), "{outcome:?}");
        assert_eq!(mock.count_requests("initialize"), 2);
    }

    async fn headers_go_with_every_request_also_after_a_redirect_within_the_origin() {
        let moved = format_response(307, "location: /moved\r\n", "");
        let mock = MockServer::start(move |seen| seen.header_text.contains(" /mcp ").then(|| moved.clone()));
        drop(Client::builder().bearer("t0k").header("X-Team", "red").http(&mock.url).await.unwrap());
        wait_until(async || mock.get_requests().iter().any(|seen| seen.header_text.starts_with("delete /moved"))).await;
        for seen in mock.get_requests() {
            assert!(seen.header_text.contains("authorization: bearer t0k") && seen.header_text.contains("x-team: red"));
        }
    }

    async fn nothing_goes_to_another_origin() {
        let other = MockServer::start(|_| None);
        for status in [301, 302, 307, 308] {
            let moved = format_response(status, &format!("location: {}\r\n", other.url), "");
            let mock = MockServer::start(move |_| Some(moved.clone()));
            let error = Client::builder().bearer("t0k").http(&mock.url).await.unwrap_err();
            assert!(error.to_string().contains(&other.url), "{error}");
        }
        assert!(other.get_requests().is_empty());
    }

    async fn a_refusal_to_let_in_gives_the_challenge() {
        let mock = MockServer::start(|_| Some(format_response(401, "www-authenticate: Bearer scope=\"a\"\r\n", "")));
        let error = Client::http(&mock.url).await.unwrap_err();
        let Error::Http { status: 401, challenge: Some(challenge), .. } = error else { panic!("{error}") };
        assert_eq!(challenge, "Bearer scope=\"a\"");
    }

    async fn a_header_cannot_smuggle_in_another_and_its_value_is_not_shown() {
        let mock = MockServer::start(|_| None);
        let error = Client::builder().bearer("secret\r\nx: y").http(&mock.url).await.unwrap_err();
        assert!(matches!(&error, Error::NotSent(why) if !why.contains("secret")), "{error}");
        assert!(mock.get_requests().is_empty());
    }
}
