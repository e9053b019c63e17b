//! The span around each request.

use mcp_fn::Revision;
use mcp_fn::prelude::*;

use crate::support::interaction::connect_client;
use crate::support::{assert_contains, read_log};

#[mcp_tool]
fn traced(password: &str, ctx: Context) -> String {
    tracing::info!("inside a tool on {}", ctx.revision());
    password.to_uppercase()
}

#[test]
fn a_request_has_one_span_with_its_trace_and_without_its_arguments() {
    let parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let server = mcp_fn::server!().build().unwrap();
    read_log();
    for revision in Revision::ALL {
        let (arguments, meta) =
            (json!({ "password": "swordfish" }), json!({ "traceparent": parent }));
        let params = json!({ "name": "traced", "arguments": arguments, "_meta": meta });
        connect_client(&server, revision).request_result("tools/call", params);
        let (log, event) = (read_log(), format!("inside a tool on {revision}"));
        let line = log.lines().find(|line| line.contains(&event)).unwrap();
        assert_contains(
            line,
            &[r#"otel.name="tools/call traced""#, r#"gen_ai.tool.name="traced""#],
        );
        assert_contains(line, &[parent, &format!("mcp.protocol.version=\"{revision}\"")]);
        assert_eq!(line.matches("mcp.method.name").count(), 1);
        assert!(!log.to_lowercase().contains("swordfish"));
    }
}

#[mcp_tool]
async fn call_traced_inner(ctx: Context) -> Result<ToolResult, ToolError> {
    Ok(ctx.server().call_tool("traced_inner", ()).await?)
}

#[mcp_tool]
fn traced_inner() {
    tracing::info!("inside a nested call");
}

#[test]
fn the_span_of_a_nested_call_is_a_child_of_the_outer_calls() {
    read_log();
    connect_client(&mcp_fn::server!().build().unwrap(), Revision::LATEST)
        .call("call_traced_inner", "{}");
    let log = read_log();
    let line = log.lines().find(|line| line.contains("inside a nested call")).unwrap();
    assert_contains(line, &[r#"name="call_traced_inner""#, r#"name="traced_inner""#]);
}
