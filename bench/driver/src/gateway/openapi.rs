//! OpenAPI importers: start-up on a document, calls to a canned API, and scaling.

use std::collections::HashSet;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{GatewayOption, Invocation, Measurement, run_cases};
use crate::check::Expect;
use crate::client::Endpoint;
use crate::measure::{Figures, measure_calls};
use crate::process::{Process, add_http_arguments, find_free_address};
use crate::report::Row;
use crate::servers::{Known, Role, Server, get_bench_directory, install_crate, install_fastmcp};
use crate::workloads::{Target, tool};

const IN_FLIGHT: usize = 16;
const FASTMCP_NAME: &str = "FastMCP";
const HTTP_METHODS: [&str; 8] =
    ["get", "put", "post", "delete", "options", "head", "patch", "trace"];
/// The workloads on generated documents, each with its multiple of `--operations`.
const SCALING_WORKLOADS: [(&str, usize); 2] = [("generated", 1), ("generated-10x", 10)];
const MAX_SCALING_RATIO: f64 = 12.0;

#[derive(clap::Args)]
pub struct Options {
    /// An OpenAPI 3 document in JSON, in one file
    document: PathBuf,
    /// Operations in the smaller generated document
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(1..))]
    operations: u16,
    #[command(flatten)]
    gateway: GatewayOption,
    /// Use this installation of rmcp-openapi-server
    #[arg(long, value_name = "PATH")]
    rmcp_openapi: Option<PathBuf>,
    /// Use this Python interpreter, which has FastMCP
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
}

struct Document {
    path: PathBuf,
    operation_count: usize,
}

impl Options {
    pub fn measure_importers(&self, round_count: usize, duration: Duration) -> Result<Vec<Row>> {
        let document = Document::read(&self.document)?;
        let directory = tempfile::tempdir()?;
        let call_document = Document::generate(directory.path(), 2)?;
        let servers = self.prepare_servers()?;
        let canned_api = Server::prepare(Known::Canned, true)?;

        let mut cases: Vec<(Row, Measurement)> = Vec::new();
        for server in &servers {
            let title = format!("Start to a list of {} tools", document.operation_count);
            let row = Row::from_labels("start", title, server, Some(Target::BestPeer(4.0)));
            cases.push((row, Box::new(|log| measure_start(server, &document, log))));
        }
        for server in &servers {
            let title = format!("GET from a canned API ({IN_FLIGHT})");
            let row = Row::from_labels("call", title, server, Some(Target::BestPeer(2.0)));
            let measure =
                |log: &File| measure_api_calls(server, &call_document, &canned_api, duration, log);
            cases.push((row, Box::new(measure)));
        }
        let gateway = &servers[0];
        for (name, factor) in SCALING_WORKLOADS {
            let operation_count = usize::from(self.operations) * factor;
            let document = Document::generate(directory.path(), operation_count)?;
            let title = format!("Start to a list of {operation_count} generated tools");
            let row = Row::from_labels(name, title, gateway, None);
            cases.push((row, Box::new(move |log| measure_start(gateway, &document, log))));
        }
        Ok(run_cases(cases, round_count))
    }

    fn prepare_servers(&self) -> Result<[Server; 3]> {
        let install_peer = || install_crate("rmcp-openapi-server", "0.32.1");
        let rmcp_openapi = self.rmcp_openapi.clone().map_or_else(install_peer, Ok)?;
        let python = self.python.clone().map_or_else(install_fastmcp, Ok)?;
        Ok([
            self.gateway.prepare_server()?,
            Server::binary("rmcp-openapi", Role::Peer, rmcp_openapi),
            Server::binary(FASTMCP_NAME, Role::Peer, python),
        ])
    }
}

/// Compares the two generated documents, if `rows` has figures for both.
pub fn describe_scaling(rows: &[Row]) -> Option<String> {
    let [small, large] =
        SCALING_WORKLOADS.map(|(name, _)| rows.iter().find(|row| row.workload == name)?.median);
    let (small, large) = small.zip(large)?;
    let time_ratio = large.p50_us / small.p50_us;
    let memory_ratio = large.peak_mb / small.peak_mb;
    let verdict = if time_ratio.max(memory_ratio) <= MAX_SCALING_RATIO { "met" } else { "MISSED" };
    Some(format!(
        "10× the operations take {time_ratio:.1}× the time and {memory_ratio:.1}× the memory. \
         Target: at most {MAX_SCALING_RATIO}×, {verdict}."
    ))
}

/// Every importer serves HTTP, the only transport of rmcp-openapi-server.
fn create_invocation(
    server: &Server,
    document: &Document,
    api_address: SocketAddr,
) -> Result<Invocation> {
    let mut command = server.command();
    let base_url = format!("http://{api_address}");
    if server.role == Role::Ours {
        command.arg("--openapi").arg(&document.path);
        command.args(["--base-url", &base_url, "--tool-search", "off"]);
        let endpoint = add_http_arguments(&mut command)?;
        return Ok(Invocation { command, endpoint: Some(endpoint) });
    }
    if server.name == FASTMCP_NAME {
        command.arg(get_bench_directory().join("peers/fastmcp/openapi.py"));
    }
    let address = find_free_address()?;
    command.arg(&document.path).env("RMCP_OPENAPI_LOG", "error");
    command.args(["--base-url", &base_url, "--port", &address.port().to_string()]);
    Ok(Invocation { command, endpoint: Some(Endpoint { address, path: "/mcp" }) })
}

/// Times one process from its start to the arrival of the tool list's last page.
fn measure_start(server: &Server, document: &Document, log: &File) -> Result<Figures> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Page {
        tools: Vec<Tool>,
        next_cursor: Option<String>,
    }
    #[derive(Deserialize)]
    struct Tool {
        name: String,
    }

    let invocation = create_invocation(server, document, find_free_address()?)?;
    let start_time = Instant::now();
    let (process, mut client) = invocation.launch(1, log)?;
    let mut names = HashSet::new();
    let mut params = json!({});
    let elapsed = loop {
        let (page, arrival_time) = client.fetch_result::<Page>("tools/list", &params)?;
        names.extend(page.tools.into_iter().map(|tool| tool.name));
        match page.next_cursor {
            Some(cursor) => params["cursor"] = cursor.into(),
            None => break arrival_time - start_time,
        }
    };
    let expected_count = document.operation_count;
    ensure!(names.len() == expected_count, "{} tools for {expected_count} operations", names.len());
    Ok(Figures::new(vec![elapsed], elapsed, process.peak_memory()?))
}

fn measure_api_calls(
    server: &Server,
    document: &Document,
    canned_api: &Server,
    duration: Duration,
    log: &File,
) -> Result<Figures> {
    let order = json!({"id": 42, "sku": "SKU-42", "status": "open", "lines": [{"quantity": 2, "cents": 294}]});
    let body_file = tempfile::NamedTempFile::new()?;
    fs::write(&body_file, order.to_string())?;
    let api_address = find_free_address()?;
    let mut command = canned_api.command();
    command.args(["--api", &api_address.to_string()]).env("BENCH_RESULT", body_file.path());
    command.stderr(log.try_clone()?);
    let _api_process = Process::start_listener(command, api_address)?;

    let invocation = create_invocation(server, document, api_address)?;
    let (process, mut client) = invocation.launch(IN_FLIGHT, log)?;
    let call = tool("get_order_0", json!({"id": 42, "expand": "lines"}), Expect::Nested(order));
    measure_calls(&process, &mut client, &call, IN_FLIGHT, duration)
}

impl Document {
    fn read(path: &Path) -> Result<Self> {
        let text = fs::read(path).with_context(|| format!("reading {}", path.display()))?;
        let root: Value = serde_json::from_slice(&text).context("the document is not JSON")?;
        let items = root["paths"].as_object().context("the document has no paths")?.values();
        let operations =
            items.flat_map(|item| HTTP_METHODS.iter().filter_map(|method| item.get(method)));
        Ok(Self { path: path.into(), operation_count: operations.count() })
    }

    /// Writes a document in which each resource has a GET, a PUT and a schema of its own.
    fn generate(directory: &Path, operation_count: usize) -> Result<Self> {
        let mut paths = json!({});
        let mut schemas = Map::new();
        for operation_index in 0..operation_count {
            let index = operation_index / 2;
            let method = ["get", "put"][operation_index % 2];
            paths[format!("/orders{index}/{{id}}")][method] = create_operation(method, index);
            schemas.insert(format!("Order{index}"), create_order_schema(index));
        }
        let line_properties =
            json!({"quantity": {"type": "integer"}, "cents": {"type": "integer"}});
        schemas.insert("Line".into(), json!({"type": "object", "properties": line_properties}));
        let root = json!({
            "openapi": "3.1.0",
            "info": {"title": "Orders", "version": "1"},
            "paths": paths,
            "components": {"schemas": schemas},
        });
        let path = directory.join(format!("orders-{operation_count}.json"));
        fs::write(&path, root.to_string())?;
        Ok(Self { path, operation_count })
    }
}

fn create_operation(method: &str, index: usize) -> Value {
    let schema = json!({"$ref": format!("#/components/schemas/Order{index}")});
    let content = json!({"application/json": {"schema": schema}});
    let mut operation = json!({
        "operationId": format!("{method}_order_{index}"),
        "summary": format!("Sends {method} for one order of store {index}"),
        "parameters": [
            {"name": "id", "in": "path", "required": true, "schema": {"type": "integer"}},
            {"name": "expand", "in": "query", "schema": {"type": "string"}},
        ],
        "responses": {"200": {"description": "The order", "content": content}},
    });
    if method == "put" {
        operation["requestBody"] = json!({"required": true, "content": content});
    }
    operation
}

fn create_order_schema(index: usize) -> Value {
    json!({
        "type": "object",
        "description": format!("An order of store {index}"),
        "required": ["id", "sku"],
        "properties": {
            "id": {"type": "integer", "minimum": 0},
            "sku": {"type": "string", "maxLength": 40},
            "status": {"type": "string", "enum": ["open", "shipped"]},
            "lines": {"type": "array", "items": {"$ref": "#/components/schemas/Line"}},
        },
    })
}
