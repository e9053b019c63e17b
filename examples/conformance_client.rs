//! The client that the MCP conformance suite drives. It uses everything that a server lists.
//!
//! The suite passes the URL as the last argument. The client negotiates the revision.

use anyhow::{Context, Result, ensure};
use mcp_fn::client::oauth::{MemoryStore, OAuth};
use mcp_fn::client::{Answer, Client};
use mcp_fn::serde_json::{self, Value, json};
use mcp_fn::{RpcError, ToolInfo};

/// A value for each field that `schema` requires.
fn create_sample_value(schema: &Value) -> Value {
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let create_value = |name| match schema["properties"][name]["type"].as_str() {
        Some("integer" | "number") => json!(2),
        Some("boolean") => json!(true),
        _ => json!("sample"),
    };
    required.map(|name| (name, create_value(name))).collect()
}

/// The settings that a user would enter for the server of `scenario`.
fn configure_oauth(scenario: &str, context: &Value) -> OAuth {
    // The suite's authorization servers show no page, so following their redirects is a login.
    let follow_redirects = |url: String| {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        agent.get(url).call().map(drop)
    };
    let mut oauth = OAuth::new().store(MemoryStore::new()).on_login(move |url| async move {
        Ok(tokio::task::spawn_blocking(move || follow_redirects(url)).await??)
    });
    if let Some(client_id) = context["client_id"].as_str() {
        oauth = oauth.client_id(client_id);
    }
    if let Some(client_secret) = context["client_secret"].as_str() {
        oauth = oauth.client_secret(client_secret);
    }
    if let Some(pem) = context["private_key_pem"].as_str() {
        oauth = oauth.private_key_pem(pem);
    }
    if let Some(issuer) = context["issuer"].as_str() {
        oauth = oauth.issuer(issuer);
    }
    match scenario {
        // The scenario expects this URL, and does not fetch it.
        "auth/basic-cimd" => {
            oauth.client_metadata_url("https://conformance-test.local/client-metadata.json")
        }
        _ if scenario.starts_with("auth/client-credentials") => oauth.client_credentials(),
        _ => oauth,
    }
}

/// The calls that the scenario prescribes, or else one of each tool.
fn list_calls(scenario: &str, context: &Value, tools: &[ToolInfo]) -> Vec<Value> {
    // This scenario's server lists a tool, but has no `tools/call`.
    if scenario.starts_with("json-schema-ref") {
        return Vec::new();
    }
    let prescribed = context["toolCalls"].as_array().cloned();
    let create_call = |tool: &ToolInfo| json!({ "name": tool.name, "arguments": create_sample_value(&tool.input_schema) });
    prescribed.unwrap_or_else(|| tools.iter().map(create_call).collect())
}

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("usage: conformance_client URL")?;
    let scenario = std::env::var("MCP_CONFORMANCE_SCENARIO").unwrap_or_default();
    let context = std::env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or_else(|_| "{}".into());
    let context: Value = serde_json::from_str(&context)?;
    let client = Client::builder()
        .oauth(configure_oauth(&scenario, &context))
        .info("conformance_client", env!("CARGO_PKG_VERSION"))
        .on_form(async |form| Answer::Accept(create_sample_value(&form.schema)))
        .on_sample(async |_| Err(RpcError::new(-1, "This client has no model.")))
        .on_roots(async || Vec::new())
        .http(&url)
        .await?;
    let has_capability = |kind| client.server().capabilities.contains_key(kind);

    if has_capability("tools") {
        for call in list_calls(&scenario, &context, &client.tools().await?) {
            let name = call["name"].as_str().context("a call has no name")?;
            let result = client.call_tool(name, &call["arguments"]).await?;
            ensure!(!result.is_error, "{name} failed: {}", result.text());
        }
    }
    if has_capability("resources") {
        for resource in client.resources().await? {
            client.read_resource(&resource.uri).await?;
        }
    }
    if has_capability("prompts") {
        for prompt in client.prompts().await? {
            client.get_prompt(&prompt.name, ()).await?;
        }
    }
    client.close().await;
    Ok(())
}
