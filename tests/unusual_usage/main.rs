//! Unusual but valid use of the attributes, under lints that their expansion must not trigger.

#![forbid(unsafe_code, unused_imports, unused_mut, unused_variables, unreachable_code)]
#![forbid(clippy::let_unit_value, clippy::redundant_closure_call)]
#![deny(warnings, clippy::pedantic, rust_2018_idioms, unused_qualifications, unused_results)]
#![allow(
    clippy::needless_pass_by_value,
    clippy::unused_async,
    reason = "handler signatures require it"
)]

mod functions;
mod names;
mod parameters;

use mcp_fn::Server;
use serde_json::{Value, json};

/// Sends a request that must succeed, and returns its result.
fn send_request(server: &Server, method: &str, params: Value) -> Value {
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let reply = runtime.block_on(server.handle(message.to_string())).unwrap();
    let mut reply: Value = reply.parse().unwrap();
    assert!(reply["error"].is_null(), "{reply}");
    reply["result"].take()
}

fn call_tool(server: &Server, name: &str, arguments: Value) -> Value {
    send_request(server, "tools/call", json!({ "name": name, "arguments": arguments }))
}

/// Calls a tool that must succeed, and returns the text of its result.
#[track_caller]
fn call_text(server: &Server, name: &str, arguments: Value) -> String {
    let result = call_tool(server, name, arguments);
    assert_ne!(result["isError"], true, "{result}");
    result["content"][0]["text"].as_str().unwrap().into()
}

/// Returns the sorted names of a tool's arguments.
fn get_argument_names(server: &Server, name: &str) -> Vec<String> {
    let tool = json!(server.tools().into_iter().find(|tool| tool.name == name));
    let mut names: Vec<_> =
        tool["inputSchema"]["properties"].as_object().unwrap().keys().cloned().collect();
    names.sort();
    names
}
