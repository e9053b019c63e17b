//! With the application's own subscriber, the trace context crosses processes with no further call.

use std::collections::BTreeMap;
use std::sync::Mutex;

use mcp_fn::client::Client;
use mcp_fn::http::Http;
use mcp_fn::otel::opentelemetry::trace::TracerProvider;
use mcp_fn::otel::{TraceContext, create_http_span, tracing_opentelemetry};
use mcp_fn::prelude::*;
use mcp_fn::serde_json::{self, Value};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use tower_http::trace::DefaultMakeSpan;
use tracing_subscriber::{Layer, Registry};

use crate::{REVISIONS, connect_client, serve_in_axum};

const REMOTE_SPAN_ID: &str = "00f067aa0ba902b7";

static SPANS: Mutex<Vec<SpanData>> = Mutex::new(Vec::new());

#[derive(Debug)]
struct MemoryExporter;

impl SpanExporter for MemoryExporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        SPANS.lock().unwrap().extend(batch);
        Ok(())
    }
}

pub fn create_layer() -> impl Layer<Registry> {
    let provider = SdkTracerProvider::builder().with_simple_exporter(MemoryExporter).build();
    tracing_opentelemetry::layer().with_tracer(provider.tracer("test"))
}

/// A trace that no other test uses.
struct Trace(String);

impl Trace {
    fn new() -> Self {
        Self(format!("{:032x}", fastrand::u128(1..)))
    }

    fn to_traceparent(&self) -> String {
        format!("00-{}-{REMOTE_SPAN_ID}-01", self.0)
    }

    fn find_spans(&self, name: &str) -> Vec<SpanData> {
        let is_match = |span: &&SpanData| {
            span.span_context.trace_id().to_string() == self.0 && span.name == name
        };
        SPANS.lock().unwrap().iter().filter(is_match).cloned().collect()
    }
}

type Headers = BTreeMap<String, String>;

#[mcp_tool]
fn get_headers() -> String {
    let trace_context = TraceContext::current();
    serde_json::to_string(&BTreeMap::from_iter(trace_context.iter())).unwrap()
}

#[mcp_tool]
async fn call_nested(ctx: Context) -> Result<ToolResult, ToolError> {
    Ok(ctx.server().call_tool("get_headers", ()).await?)
}

#[mcp_tool]
fn reject_text(text: &str) -> Result<(), ToolError> {
    Err(ToolError::new(text))
}

#[mcp_resource(uri = "note://{title}")]
fn read_note(title: &str) -> String {
    title.into()
}

async fn start_server() -> String {
    serve_in_axum(
        Http::new().without_sessions(),
        &mcp_fn::server!().build().unwrap(),
        DefaultMakeSpan::new(),
    )
    .await
}

fn parse_headers(result: &Value) -> Headers {
    serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap()
}

/// Calls `tool` with no client span, so that `meta` and `headers` arrive as they are.
async fn post_call(url: &str, tool: &str, meta: Value, headers: &[(&str, &str)]) -> Headers {
    let params = json!({ "name": tool, "_meta": meta });
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let mut request = ureq::post(url).content_type("application/json");
    for &(name, value) in headers {
        request = request.header(name, value);
    }
    let send = move || request.send(body.to_string()).unwrap().body_mut().read_to_string().unwrap();
    let reply: Value =
        serde_json::from_str(&tokio::task::spawn_blocking(send).await.unwrap()).unwrap();
    parse_headers(&reply["result"])
}

async fn call_with_meta(client: &Client, meta: Value) -> Headers {
    let params = json!({ "name": "get_headers", "_meta": meta });
    parse_headers(&client.request("tools/call", params).await.unwrap())
}

#[tokio::test]
async fn the_parent_is_in_meta_or_else_in_the_header() {
    let url = start_server().await;
    let (meta_trace, header_trace) = (Trace::new(), Trace::new());
    let header = header_trace.to_traceparent();
    for (meta, expected_trace) in [
        (json!({ "traceparent": meta_trace.to_traceparent() }), &meta_trace),
        (json!({}), &header_trace),
        (json!({ "traceparent": "00-invalid" }), &header_trace),
        (json!({ "traceparent": 7 }), &header_trace),
    ] {
        let headers = post_call(&url, "get_headers", meta, &[("traceparent", &header)]).await;
        let span = expected_trace.find_spans("tools/call get_headers").pop().unwrap();
        assert_eq!(span.parent_span_id.to_string(), REMOTE_SPAN_ID);
        assert_eq!(span.links.len(), 1, "the span of tower-http is linked");
        let span_id = span.span_context.span_id();
        assert_eq!(headers["traceparent"], format!("00-{}-{span_id}-01", expected_trace.0));
    }
}

#[tokio::test]
async fn an_http_span_in_the_headers_trace_stays_the_parent() {
    let url = serve_in_axum(
        Http::new().without_sessions(),
        &mcp_fn::server!().build().unwrap(),
        create_http_span,
    )
    .await;
    let trace = Trace::new();
    post_call(&url, "get_headers", json!({}), &[("traceparent", &trace.to_traceparent())]).await;
    let span = trace.find_spans("tools/call get_headers").pop().unwrap();
    assert_ne!(span.parent_span_id.to_string(), REMOTE_SPAN_ID);
    assert!(span.links.is_empty());
}

#[tokio::test]
async fn a_nested_call_is_a_child_of_the_outer_call_and_has_its_baggage() {
    let trace = Trace::new();
    let meta = json!({ "traceparent": trace.to_traceparent() });
    let headers =
        post_call(&start_server().await, "call_nested", meta, &[("baggage", "a=1")]).await;
    assert_eq!(headers["baggage"], "a=1");
    let outer = trace.find_spans("tools/call call_nested").pop().unwrap();
    let inner = trace.find_spans("tools/call get_headers").pop().unwrap();
    assert_eq!(inner.parent_span_id, outer.span_context.span_id());
}

#[tokio::test]
async fn the_client_span_is_between_the_callers_meta_and_the_server_span() {
    let url = start_server().await;
    for revision in REVISIONS {
        let trace = Trace::new();
        let meta =
            json!({ "traceparent": trace.to_traceparent(), "tracestate": "b=2", "baggage": "a=1" });
        let headers = call_with_meta(&connect_client(&url, revision).await, meta).await;
        assert_eq!([&headers["tracestate"], &headers["baggage"]], ["b=2", "a=1"]);
        let [server, client] = &trace.find_spans("tools/call get_headers")[..] else {
            panic!("expected a server span and a client span");
        };
        assert_eq!(client.parent_span_id.to_string(), REMOTE_SPAN_ID);
        assert_eq!(server.parent_span_id, client.span_context.span_id());
    }
}

#[tokio::test]
async fn baggage_that_no_header_can_carry_is_dropped_and_the_call_succeeds() {
    let client = connect_client(&start_server().await, REVISIONS[1]).await;
    for baggage in ["a=1;note=%0D%0Ax".into(), format!("a={}", "x".repeat(9000))] {
        let headers = call_with_meta(&client, json!({ "baggage": baggage })).await;
        assert_eq!(Vec::from_iter(headers.keys()), ["traceparent"]);
    }
}

#[tokio::test]
async fn no_span_holds_an_argument_a_result_or_a_token() {
    let url = start_server().await;
    let client = Client::builder().header("authorization", "Bearer swordfish").http(&url).await;
    let client = client.unwrap();
    let trace = Trace::new();
    let meta = json!({ "traceparent": trace.to_traceparent() });
    let arguments = json!({ "text": "swordfish" });
    for (method, params, span_name) in [
        (
            "tools/call",
            json!({ "name": "reject_text", "arguments": arguments, "_meta": meta }),
            "tools/call reject_text",
        ),
        ("resources/read", json!({ "uri": "note://swordfish", "_meta": meta }), "resources/read"),
    ] {
        let result: Value = client.request(method, params).await.unwrap();
        assert!(result.to_string().contains("swordfish"));
        let spans = trace.find_spans(span_name);
        assert_eq!(spans.len(), 2);
        assert!(!format!("{spans:?}").contains("swordfish"), "{spans:?}");
    }
}
