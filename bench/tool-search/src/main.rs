//! The recall of tool search beside FastMCP's, and its speed.

mod dataset;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, ensure};
use mcp_fn::client::Client;
use mcp_fn::search::{ToolSearch, ToolSearchExt};
use mcp_fn::{Item, Kind, Server, ServerBuilder, ToolResult};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::dataset::{Dataset, Task};

#[derive(Deserialize)]
struct NamedTool {
    name: String,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut arguments = std::env::args_os().skip(1);
    let usage = "usage: bench-tool-search LIVEMCPBENCH_DIRECTORY FASTMCP_PYTHON";
    let dataset = Dataset::read(&PathBuf::from(arguments.next().context(usage)?))?;
    let definitions = tempfile::NamedTempFile::new()?;
    serde_json::to_writer(definitions.as_file(), &dataset.tools)?;
    let mut peer = tokio::process::Command::new(arguments.next().context(usage)?);
    peer.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../peers/fastmcp/search.py"));
    peer.arg(definitions.path());

    println!("{} tools, {} tasks", dataset.tools.len(), dataset.tasks.len());
    println!("| Recall in the top 5 | By step | By question |\n|---|--:|--:|");
    let ours = Client::builder().in_process(&build_server(&dataset.tools)?).await?;
    for (name, client) in [("mcp-fn", ours), ("FastMCP", Client::builder().spawn(peer).await?)] {
        let by_step = measure_recall(&client, &dataset, |task| &task.steps).await?;
        let by_question =
            measure_recall(&client, &dataset, |task| std::slice::from_ref(&task.question)).await?;
        println!("| {name} | {by_step:.1}% | {by_question:.1}% |");
    }

    println!("\n| Tools | First search | Median | 99th percentile |\n|--:|--:|--:|--:|");
    for tool_count in [1_000, 10_000] {
        measure_speed(&dataset, tool_count).await?;
    }
    Ok(())
}

fn build_server(tools: &[Value]) -> anyhow::Result<Server> {
    let mut builder = ServerBuilder::new("search", "1").tool_search(ToolSearch::new());
    for tool in tools {
        builder =
            builder.item(Item::from_definition(Kind::Tool, tool, async |_| Ok(ToolResult::new()))?);
    }
    Ok(builder.build()?)
}

/// The mean over the tasks of the percentage of their tools that any of their queries finds.
async fn measure_recall(
    client: &Client,
    dataset: &Dataset,
    get_queries: fn(&Task) -> &[String],
) -> anyhow::Result<f64> {
    let mut recall_sum = 0.0;
    for task in &dataset.tasks {
        let mut found_names = BTreeSet::new();
        for query in get_queries(task) {
            // One question embeds an image, and is longer than a query may be.
            let query = format!("{query:.4096}");
            let result = client.call_tool("search_tools", json!({ "query": query })).await?;
            ensure!(!result.is_error, "the search failed: {}", result.text());
            // FastMCP returns a bare array, or an empty string for no match.
            let value: Value = result.value()?;
            for tool in value.get("tools").unwrap_or(&value).as_array().into_iter().flatten() {
                let NamedTool { name } = NamedTool::deserialize(tool)?;
                found_names.insert(dataset.original_names[&name].clone());
            }
        }
        let found_count = task.expected_tools.intersection(&found_names).count();
        recall_sum += found_count as f64 / task.expected_tools.len() as f64;
    }
    Ok(100.0 * recall_sum / dataset.tasks.len() as f64)
}

/// Times whole requests in process, with each step as a query, on numbered copies of the tools.
async fn measure_speed(dataset: &Dataset, tool_count: usize) -> anyhow::Result<()> {
    let mut tools: Vec<_> = dataset.tools.iter().cycle().take(tool_count).cloned().collect();
    for (index, tool) in tools.iter_mut().enumerate() {
        tool["name"] = format!("{}_{index}", tool["name"].as_str().unwrap_or_default()).into();
    }
    let server = build_server(&tools)?;
    let mut milliseconds = Vec::new();
    for query in dataset.tasks.iter().flat_map(|task| &task.steps) {
        let start_time = Instant::now();
        let result = server.call_tool("search_tools", json!({ "query": query })).await?;
        milliseconds.push(start_time.elapsed().as_secs_f64() * 1000.0);
        ensure!(!result.is_error, "the search failed: {}", result.text());
    }
    let first = milliseconds.remove(0);
    milliseconds.sort_by(f64::total_cmp);
    let [median, tail] =
        [50, 99].map(|percentile| milliseconds[milliseconds.len() * percentile / 100]);
    println!("| {tool_count} | {first:.0} ms | {median:.2} ms | {tail:.2} ms |");
    Ok(())
}
