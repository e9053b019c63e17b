//! Requirements of the specification for clients, and requests from the server.

use std::future::ready;

use mcp_fn::client::{Answer, Client, ClientBuilder, Error};
use mcp_fn::{Capability, Sampled};
use serde_json::{Value, json};

use crate::mock::{MockServer, RecordedRequest, format_event_stream, format_reply};
use crate::{tests, wait_until};

fn answer_discovery(seen: &RecordedRequest) -> Option<String> {
    seen.has_method("server/discover")
        .then(|| seen.format_result(json!({ "supportedVersions": ["2026-07-28"] })))
}

/// Starts a server that sends `requests` before each tool result.
fn serve_requests(requests: Vec<Value>) -> MockServer {
    MockServer::start(move |seen| {
        seen.has_method("tools/call").then(|| {
            let body: String = requests.iter().map(|one| format!("data: {one}\n\n")).collect();
            format_event_stream(&format!(
                "{body}data: {}\n\n",
                format_reply(&seen.body["id"], json!({}))
            ))
        })
    })
}

fn create_request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
}

/// Calls a tool, and returns the client's response to the server's request with the id `"last"`.
async fn get_last_response(builder: ClientBuilder, mock: &MockServer) -> Value {
    let client = builder.http(&mock.url).await.unwrap();
    client.call_tool("any", ()).await.unwrap();
    let find_response = || mock.get_requests().into_iter().find(|seen| seen.body["id"] == "last");
    wait_until(async || find_response().is_some()).await;
    find_response().unwrap().body
}

tests! {
    async fn an_undeclared_mode_is_invalid_params() {
        let with_forms = || Client::builder().on_form(|_| ready(Answer::yes()));
        let with_sampling = Client::builder().on_sample(|_| ready(Ok(Sampled::new("m", ["a".into()]))));
        let elicit = |mode: &str| {
            let params = json!({ "mode": mode, "message": "?", "url": "a://b", "requestedSchema": {} });
            create_request("last", "elicitation/create", params)
        };
        let sample = json!({ "messages": [], "maxTokens": 1, "toolChoice": {} });
        let cases = [
            (with_forms(), elicit("url")),
            (with_forms(), elicit("voice")),
            (with_forms().without(Capability::Forms), elicit("form")),
            (Client::builder().on_visit(|_| ready(Answer::yes())), elicit("form")),
            (with_sampling, create_request("last", "sampling/createMessage", sample)),
        ];
        for (builder, request) in cases {
            let response = get_last_response(builder, &serve_requests(vec![request.clone()])).await;
            assert_eq!(response["error"]["code"], -32602, "{request}");
        }
    }

    async fn the_first_call_has_its_parameter_headers() {
        for is_raw_request in [false, true] {
            let mock = MockServer::start(|seen| {
                let region = json!({ "type": "string", "x-mcp-header": "Region" });
                let tool = json!({ "name": "route", "inputSchema": { "properties": { "region": region } } });
                let tools = seen.has_method("tools/list").then(|| seen.format_result(json!({ "tools": [tool] })));
                tools.or_else(|| answer_discovery(seen))
            });
            let client = Client::http(&mock.url).await.unwrap();
            let params = json!({ "name": "route", "arguments": { "region": "eu" } });
            let call = async || {
                if is_raw_request {
                    client.request::<Value>("tools/call", &params).await.unwrap();
                } else {
                    client.call_tool("route", &params["arguments"]).await.unwrap();
                }
            };
            tokio::join!(call(), call());
            let has_header = |seen: &RecordedRequest| seen.header_text.contains("mcp-param-region: eu");
            assert_eq!(mock.get_requests().into_iter().filter(has_header).count(), 2);
            assert_eq!(mock.count_requests("tools/list"), 1);
        }
    }

    async fn a_task_is_a_valid_result_only_for_a_tool_call() {
        let mock = MockServer::start(|seen| {
            let task = json!({
                "resultType": "task", "taskId": "t", "status": "completed",
                "result": { "contents": [], "messages": [], "tools": [] },
            });
            answer_discovery(seen).or_else(|| Some(seen.format_result(task)))
        });
        let client = Client::http(&mock.url).await.unwrap();
        assert!(matches!(client.read_resource("a://b").await, Err(Error::Unexpected(_))));
        assert!(matches!(client.get_prompt("p", ()).await, Err(Error::Unexpected(_))));
        assert!(matches!(client.tools().await, Err(Error::Unexpected(_))));
        client.call_tool("any", ()).await.unwrap();
    }

    async fn invalid_optional_fields_of_a_task_are_ignored() {
        let mock = MockServer::start(|seen| {
            let task = json!({
                "resultType": "task", "taskId": "t", "status": "completed", "inputRequests": [],
                "pollIntervalMs": "soon", "statusMessage": {}, "result": { "content": "done" },
            });
            seen.has_method("tools/call").then(|| seen.format_result(task)).or_else(|| answer_discovery(seen))
        });
        let client = Client::http(&mock.url).await.unwrap();
        assert_eq!(client.call::<String>("any", ()).await.unwrap(), "done");
    }

    async fn a_request_with_too_many_values_is_rejected() {
        let mock = serve_requests(vec![create_request("last", "roots/list", json!({ "a": vec![0; 200] }))]);
        let builder = Client::builder().message_values(100).on_roots(|| ready(Vec::new()));
        assert_eq!(get_last_response(builder, &mock).await["error"]["code"], -32600);
    }

    async fn a_ping_with_an_empty_array_as_params_is_answered() {
        let mock = serve_requests(vec![create_request("last", "ping", json!([]))]);
        let response = get_last_response(Client::builder(), &mock);
        let response = tokio::time::timeout(std::time::Duration::from_secs(20), response).await;
        assert_eq!(response.unwrap()["result"], json!({}));
    }

    async fn a_ping_flood_opens_a_bounded_number_of_connections_and_displaces_no_answer() {
        const PING_COUNT: usize = 3000;
        let pings = (0..PING_COUNT).map(|id| create_request(id, "ping", json!({})));
        let roots = create_request("last", "roots/list", json!({}));
        let mock = serve_requests(pings.chain([roots]).collect());
        let response = get_last_response(Client::builder().on_roots(|| ready(Vec::new())), &mock).await;
        assert_eq!(response["result"], json!({ "roots": [] }));
        assert!(mock.get_requests().len() < PING_COUNT / 2, "{} connections", mock.get_requests().len());
    }
}
