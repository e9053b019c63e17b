//! Replies that deviate from the specification: the client keeps what it can read.

use std::collections::BTreeMap;
use std::time::Duration;

use mcp_fn::client::{Client, Error, Reference};
use mcp_fn::{Content, ContentBlock, LogLevel, Role, ToolResult};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::mock::{MockServer, format_event_stream, format_response};
use crate::tests;

/// A test that waits for this timeout fails with `Error::Timeout`.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

async fn connect(mock: &MockServer) -> Result<Client, Error> {
    Client::builder().timeout(REQUEST_TIMEOUT).http(&mock.url).await
}

/// Connects to a server that answers `method` with the raw JSON `result`.
async fn connect_with_result(method: &'static str, result: &str) -> Client {
    let result = result.to_owned();
    let mock = MockServer::start(move |seen| {
        let body = format!(r#"{{"result":{result},"jsonrpc":"2.0","id":{}}}"#, seen.body["id"]);
        seen.has_method(method).then(|| format_response(200, "", &body))
    });
    connect(&mock).await.unwrap()
}

async fn call_with_result(result: &str) -> ToolResult {
    let client = connect_with_result("tools/call", result).await;
    client.call_tool("any", ()).await.unwrap_or_else(|error| panic!("{error} for {result}"))
}

fn read_structured<T: DeserializeOwned>(value: Value) -> serde_json::Result<T> {
    ToolResult::new().with_structured(&value).unwrap().value()
}

#[derive(Debug, PartialEq, Deserialize)]
struct Row {
    id: Option<u32>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Reply {
    result: Option<Row>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct FlattenedReply {
    #[serde(flatten)]
    reply: Reply,
}

tests! {
    async fn a_field_named_result_is_not_removed_as_a_wrapper() {
        let value = || json!({ "result": { "id": 1 } });
        let reply = || Reply { result: Some(Row { id: Some(1) }) };
        let result = json!({ "structuredContent": value() }).to_string();
        let client = connect_with_result("tools/call", &result).await;
        assert_eq!(client.call::<Reply>("any", ()).await.unwrap(), reply());
        assert_eq!(read_structured::<Option<Reply>>(value()).unwrap(), Some(reply()));
        assert_eq!(read_structured::<FlattenedReply>(value()).unwrap().reply, reply());
        assert!(read_structured::<BTreeMap<String, Value>>(value()).unwrap().contains_key("result"));
        let wrapped = json!({ "result": value() });
        assert_eq!(read_structured::<Option<Reply>>(wrapped).unwrap(), Some(reply()));
        assert_eq!(read_structured::<Option<Reply>>(json!({ "result": null })).unwrap(), None);
        assert_eq!(read_structured::<Row>(value()).unwrap(), Row { id: Some(1) });
        assert_eq!(read_structured::<Value>(value()).unwrap(), json!({ "id": 1 }));
    }

    async fn an_invalid_value_under_result_is_an_error_and_not_an_empty_struct() {
        let value = || json!({ "result": { "id": "one" } });
        assert!(read_structured::<Reply>(value()).is_err());
        assert!(read_structured::<Row>(value()).is_err());
        assert!(read_structured::<Option<Row>>(value()).is_err());
    }

    async fn a_lone_surrogate_becomes_the_replacement_character() {
        let text = r#""\ud83d \uDE00 \ud83d\ud83d\ude00 \\ud83d \\\ud83d""#;
        let expected = "\u{fffd} \u{fffd} \u{fffd}😀 \\ud83d \\\u{fffd}";
        let result = format!(
            r#"{{"content":[{{"type":"text","text":{text}}}],"structuredContent":{{{text}:1}}}}"#
        );
        let result = call_with_result(&result).await;
        assert_eq!(result.text(), expected);
        assert_eq!(result.value::<Value>().unwrap(), json!({ expected: 1 }));
    }

    async fn null_and_missing_fields_of_a_tool_result_are_empty_or_false() {
        let all_null = r#"{"content":null,"isError":null,"structuredContent":null,"_meta":null}"#;
        for result in [all_null, r#"{"content":{},"_meta":[]}"#, "null", "[]"] {
            assert_eq!(call_with_result(result).await, ToolResult::new());
        }
        for is_error in [r#""true""#, "1"] {
            assert!(call_with_result(&format!(r#"{{"isError":{is_error}}}"#)).await.is_error);
        }
    }

    async fn an_invalid_content_block_does_not_discard_the_others() {
        let result = json!({ "isError": true, "content": [
            { "type": "video", "data": 5 },
            { "type": "text", "text": "a", "annotations": { "audience": ["system", "user"] } },
            null,
            { "type": "image", "data": "!!!", "mimeType": "image/png" },
            { "type": "resource", "resource": { "uri": "a://b" } },
            { "text": "b", "_meta": [] },
            "c",
            { "type": "text", "text": 4 },
            { "type": "image", "data": "_-8\n", "mimeType": "image/png" },
            { "type": "resource_link", "uri": "a://b", "size": "large", "icons": null },
        ]});
        let result = call_with_result(&result.to_string()).await;
        assert!(result.is_error);
        assert_eq!(result.text(), "a\nb\nc\n4");
        assert_eq!(result.content[0].annotations.as_ref().unwrap().audience, [Role::User]);
        assert_eq!(result.content[4], Content::image([0xff, 0xef], "image/png"));
        assert!(matches!(&result.content[5].block, ContentBlock::Link(link) if link.uri == "a://b"));
        for single in [r#""a""#, r#"{"type":"text","text":"a"}"#] {
            assert_eq!(call_with_result(&format!(r#"{{"content":{single}}}"#)).await.text(), "a");
        }
    }

    async fn an_invalid_list_entry_or_field_does_not_discard_the_others() {
        let tools = json!({ "tools": [
            { "name": "a" },
            { "description": "no name" },
            7,
            { "name": "b", "inputSchema": null, "icons": null, "description": ["x"], "_meta": [] },
            { "name": "c", "inputSchema": [], "annotations": { "readOnlyHint": true, "openWorldHint": "?" } },
        ]});
        let tools = connect_with_result("tools/list", &tools.to_string()).await.tools().await.unwrap();
        assert_eq!(tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>(), ["a", "b", "c"]);
        assert!(tools.iter().all(|tool| tool.input_schema["type"] == "object"));
        assert_eq!(tools[2].hints.unwrap().read_only, Some(true));

        let resources = r#"{"resources":[{"name":"no URI"},{"uri":"a://b","size":-1}]}"#;
        let resources = connect_with_result("resources/list", resources).await.resources().await;
        assert_eq!(resources.unwrap()[0].uri, "a://b");

        let prompts = r#"{"prompts":[{"name":"p","arguments":[{},{"name":"x","required":null}]}]}"#;
        let prompts = connect_with_result("prompts/list", prompts).await.prompts().await.unwrap();
        assert_eq!(prompts[0].arguments[0].name, "x");
    }

    async fn a_null_or_missing_list_is_empty() {
        for result in [r#"{"tools":null}"#, r#"{"tools":{}}"#, "{}", "[]", "null"] {
            assert_eq!(connect_with_result("tools/list", result).await.tools().await.unwrap(), []);
        }
    }

    async fn resources_prompts_and_completions_keep_their_readable_entries() {
        let contents = r#"{"contents":[{"uri":"a://x","blob":"!"},{"text":"kept","mimeType":5}]}"#;
        let client = connect_with_result("resources/read", contents).await;
        assert_eq!(client.read_resource("a://b").await.unwrap().text(), "kept");

        let prompt = json!({ "description": {}, "messages": [
            { "role": "assistant", "content": { "type": "video" } },
            { "role": "system", "content": "a" },
            { "role": "assistant", "content": [{ "type": "text", "text": "b" }] },
        ]});
        let client = connect_with_result("prompts/get", &prompt.to_string()).await;
        let prompt = client.get_prompt("any", ()).await.unwrap();
        assert_eq!(prompt.text(), "a\nb");
        assert_eq!(prompt.messages[1].role, Role::Assistant);

        let completion = r#"{"completion":{"values":["a",null,2],"total":-1,"hasMore":null}}"#;
        let client = connect_with_result("completion/complete", completion).await;
        let suggestions = client.complete(Reference::Prompt("p"), "x", "", ()).await.unwrap();
        assert_eq!(suggestions.values, ["a", "2"]);
    }

    async fn invalid_optional_fields_do_not_fail_initialization() {
        for capabilities in ["[]", "null"] {
            let result = format!(
                r#"{{"protocolVersion":"2025-06-18","capabilities":{capabilities},"instructions":[],
                "serverInfo":{{"name":"php","version":1.10,"icons":null}}}}"#
            );
            let client = connect_with_result("initialize", &result).await;
            assert!(client.server().capabilities.is_empty());
            assert_eq!(client.server().implementation.name, "php");
            assert_eq!(client.server().implementation.version, "1.10");
        }
    }

    async fn an_invalid_error_object_keeps_its_message() {
        for error in [r#""no \ud83d""#, r#"{"code":"E1","message":"no \ud83d"}"#] {
            let mock = MockServer::start(move |seen| {
                let body = format!(r#"{{"id":{},"error":{error}}}"#, seen.body["id"]);
                seen.has_method("tools/call").then(|| format_response(200, "", &body))
            });
            let error = connect(&mock).await.unwrap().call_tool("any", ()).await.unwrap_err();
            assert!(matches!(&error, Error::Rpc(rpc) if rpc.message() == "no \u{fffd}"), "{error}");
        }
    }

    async fn notifications_with_invalid_fields_are_delivered() {
        let mock = MockServer::start(|seen| {
            let log = r#"{"jsonrpc":"2.0","method":"notifications/message",
                "params":{"level":"WARN","logger":{},"data":"a\ud83d","_meta":[]}}"#;
            let params = json!({ "progressToken": seen.body["id"], "progress": 1, "total": "?" });
            let progress = json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params });
            let reply = crate::mock::format_reply(&seen.body["id"], json!({}));
            let body = format!("data: {}\n\ndata: {progress}\n\ndata: {reply}\n\n", log.replace('\n', ""));
            seen.has_method("tools/call").then(|| format_event_stream(&body))
        });
        let (log_sender, logs) = std::sync::mpsc::channel();
        let (progress_sender, reports) = std::sync::mpsc::channel();
        let builder = Client::builder()
            .on_log(LogLevel::Warning, move |log| log_sender.send(log.text()).unwrap())
            .on_progress(move |progress| progress_sender.send(progress.done).unwrap());
        builder.http(&mock.url).await.unwrap().call_tool("any", ()).await.unwrap();
        assert_eq!(logs.try_recv().unwrap(), "a\u{fffd}");
        assert_eq!(reports.try_recv().unwrap(), Some(1.0));
    }

    async fn discovery_falls_back_to_initialize_after_any_unusable_reply() {
        let error = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"?"}}"#;
        let responses = [
            format_response(200, "", error),
            format_response(200, "", &error.replace("null", r#""server-error""#)),
            format_event_stream(&format!("data: {error}\n\n")),
            format_response(202, "", ""),
            format_response(200, "", r#"{"jsonrpc":"2.0","id":1,"result":null}"#),
        ];
        for response in responses {
            let mock = MockServer::start(move |seen| seen.has_method("server/discover").then(|| response.clone()));
            connect(&mock).await.unwrap();
            assert_eq!(mock.count_requests("initialize"), 1);
        }
    }

    async fn an_error_without_an_id_fails_the_request_of_its_http_response() {
        let error = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"?"}}"#;
        for response in [format_response(200, "", error), format_event_stream(&format!("data: {error}\n\n"))] {
            let mock = MockServer::start(move |seen| seen.has_method("tools/call").then(|| response.clone()));
            let error = connect(&mock).await.unwrap().call_tool("any", ()).await.unwrap_err();
            assert_eq!(error.code(), Some(-32600), "{error}");
        }
    }

    async fn a_large_result_is_read_and_a_flood_of_tiny_values_is_rejected() {
        let create_result = |item: &str, count: usize| {
            format!(r#"{{"structuredContent":{{"rows":[{}]}}}}"#, vec![item; count].join(","))
        };
        let rows = create_result(r#"{"a":1,"b":2,"c":3,"d":4,"e":5}"#, 200_000);
        let client = connect_with_result("tools/call", &rows).await.with_timeout(Duration::MAX);
        assert!(client.call_tool("any", ()).await.unwrap().structured_json().is_some());
        let flood = create_result(r#"{"":0}"#, 500_000);
        let client = connect_with_result("tools/call", &flood).await.with_timeout(Duration::MAX);
        let error = client.call::<Value>("any", ()).await.map(drop).unwrap_err();
        assert!(error.to_string().contains("message_values"), "{error}");
    }

    async fn a_compressed_body_is_an_error_that_names_the_encoding() {
        let cases = [(200, "application/json", "gzip"), (200, "text/event-stream", "br"), (500, "text/plain", "zstd")];
        for (status, content_type, encoding) in cases {
            let headers = format!("content-type: {content_type}\r\ncontent-encoding: {encoding}\r\n");
            let mock = MockServer::start(move |seen| seen.has_method("tools/call").then(|| format_response(status, &headers, "\x1f")));
            let error = connect(&mock).await.unwrap().call_tool("any", ()).await.unwrap_err();
            assert!(error.to_string().contains(&format!("`{encoding}`")), "{error}");
            assert!(mock.get_requests().iter().all(|seen| seen.header_text.contains("accept-encoding: identity")));
        }
    }
}
