//! In `tracing`, the request span is a child of the enclosing span.

use mcp_fn::http::Http;
use mcp_fn::prelude::*;
use tower_http::trace::DefaultMakeSpan;
use tracing_subscriber::Registry;
use tracing_subscriber::registry::LookupSpan;

use crate::{REVISIONS, connect_client, serve_in_axum};

const HTTP_SPAN: &str = "tower_http::trace::make_span";

/// The target of the current span, and those of its ancestors.
fn list_span_targets() -> String {
    let targets = tracing::Span::current().with_subscriber(|(id, dispatch)| {
        let span = dispatch.downcast_ref::<Registry>().unwrap().span(id).unwrap();
        span.scope().map(|span| span.metadata().target()).collect::<Vec<_>>().join(" ")
    });
    targets.unwrap_or_default()
}

#[mcp_tool]
fn run_sync(padding: Option<String>) -> String {
    drop(padding);
    list_span_targets()
}

#[mcp_tool]
async fn run_async() -> String {
    tokio::task::yield_now().await;
    list_span_targets()
}

#[mcp_tool(task)]
async fn run_task() -> String {
    tokio::task::yield_now().await;
    list_span_targets()
}

#[mcp_tool]
async fn call_nested(ctx: Context) -> Result<ToolResult, ToolError> {
    Ok(ctx.server().call_tool("run_sync", ()).await?)
}

#[mcp_tool]
async fn spawn_nested(ctx: Context) -> Result<ToolResult, ToolError> {
    Ok(tokio::spawn(async move { ctx.server().call_tool("run_sync", ()).await }).await??)
}

#[tokio::test]
async fn every_kind_of_call_is_inside_the_span_of_tower_http() {
    let url =
        serve_in_axum(Http::new(), &mcp_fn::server!().build().unwrap(), DefaultMakeSpan::new())
            .await;
    let large_arguments = json!({ "padding": "x".repeat(1024 * 1024) });
    for revision in REVISIONS {
        let client = connect_client(&url, revision).await;
        for (tool, arguments, request_span_count) in [
            ("run_sync", &json!({}), 1),
            ("run_sync", &large_arguments, 1),
            ("run_async", &json!({}), 1),
            ("run_task", &json!({}), 1),
            ("call_nested", &json!({}), 2),
            ("spawn_nested", &json!({}), 2),
        ] {
            let targets: String = client.call(tool, arguments).await.unwrap();
            let expected = "mcp_fn::request ".repeat(request_span_count) + HTTP_SPAN;
            assert_eq!(targets, expected, "{tool} on {revision}");
        }
    }
}
