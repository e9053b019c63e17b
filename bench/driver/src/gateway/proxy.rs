//! Our benchmark server behind a proxy, in both directions.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::{GatewayOption, Invocation, Measurement, run_cases};
use crate::client::Endpoint;
use crate::measure::{Figures, measure_calls};
use crate::process::{Process, add_http_arguments, find_free_address};
use crate::report::Row;
use crate::servers::{Known, Role, Server, install_crate};
use crate::workloads::{Call, Route, Target, add, echo, image};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    gateway: GatewayOption,
    /// Use this build of `examples/bench.rs`, with the feature `http`
    #[arg(long, value_name = "PATH")]
    upstream: Option<PathBuf>,
    /// Use this installation of mcp-proxy
    #[arg(long, value_name = "PATH")]
    mcp_proxy: Option<PathBuf>,
}

struct Workload {
    name: &'static str,
    title: &'static str,
    /// The client's transport. The upstream has the other one.
    route: Route,
    in_flight: usize,
    min_ratio: Option<f64>,
    create_call: fn() -> Call,
}

#[rustfmt::skip]
const WORKLOADS: &[Workload] = &[
    Workload { name: "http-add",    title: "HTTP to stdio, `add`",         route: Route::Http,  in_flight: 16, min_ratio: Some(2.0), create_call: || add("add") },
    Workload { name: "http-image",  title: "HTTP to stdio, `image`, 1 MB", route: Route::Http,  in_flight: 1,  min_ratio: Some(1.0), create_call: || image(1_000_000) },
    Workload { name: "http-echo",   title: "HTTP to stdio, `echo`, 1 MB",  route: Route::Http,  in_flight: 1,  min_ratio: Some(1.0), create_call: || echo(1_000_000) },
    Workload { name: "stdio-add",   title: "Stdio to HTTP, `add`",         route: Route::Stdio, in_flight: 16, min_ratio: None,      create_call: || add("add") },
    Workload { name: "stdio-image", title: "Stdio to HTTP, `image`, 1 MB", route: Route::Stdio, in_flight: 1,  min_ratio: None,      create_call: || image(1_000_000) },
];

impl Options {
    pub fn measure_proxies(&self, round_count: usize, duration: Duration) -> Result<Vec<Row>> {
        let mut upstream = match &self.upstream {
            Some(path) => Server::extra(path)?,
            None => Server::prepare(Known::Ours, true)?,
        };
        upstream.name = "No proxy".into();
        upstream.role = Role::Context;
        let peer =
            self.mcp_proxy.clone().map_or_else(|| install_crate("mcp-proxy", "0.6.0"), Ok)?;
        let proxies =
            [self.gateway.prepare_server()?, Server::binary("mcp-proxy", Role::Peer, peer)];

        let mut cases: Vec<(Row, Measurement)> = Vec::new();
        let upstream = &upstream;
        for workload in WORKLOADS {
            // mcp-proxy does not serve stdio.
            let is_supported =
                |server: &&Server| server.role != Role::Peer || workload.route == Route::Http;
            for server in proxies.iter().chain([upstream]).filter(is_supported) {
                let title = format!("{} ({})", workload.title, workload.in_flight);
                let target = workload.min_ratio.map(Target::BestPeer);
                cases.push((
                    Row::from_labels(workload.name, title, server, target),
                    Box::new(move |log| measure_round(workload, server, upstream, duration, log)),
                ));
            }
        }
        Ok(run_cases(cases, round_count))
    }
}

fn measure_round(
    workload: &Workload,
    server: &Server,
    upstream: &Server,
    duration: Duration,
    log: &File,
) -> Result<Figures> {
    let directory = tempfile::tempdir()?;
    let mut upstream_command = upstream.command();
    let upstream_program = upstream_command.get_program().to_string_lossy().into_owned();
    let mut call = (workload.create_call)();
    let mut command = server.command();
    // A variable that outlives the `match` keeps the HTTP upstream running.
    let _upstream_process;
    let endpoint = match (server.role, workload.route) {
        (Role::Peer, _) => {
            let configuration_path = directory.path().join("proxy.toml");
            let endpoint = write_peer_configuration(&configuration_path, &upstream_program)?;
            command.arg("--config").arg(configuration_path);
            let tool_name = call.params["name"].as_str().unwrap_or_default();
            call.params["name"] = format!("bench/{tool_name}").into();
            Some(endpoint)
        }
        (Role::Ours, Route::Http) => {
            // `--command` is split as by a shell, so a path with spaces needs quotes.
            command.arg("--command").arg(json!(upstream_program).to_string());
            Some(add_http_arguments(&mut command)?)
        }
        (Role::Ours, _) => {
            let Endpoint { address, path } = add_http_arguments(&mut upstream_command)?;
            upstream_command.stderr(log.try_clone()?);
            _upstream_process = Process::start_listener(upstream_command, address)?;
            command.arg("--url").arg(format!("http://{address}{path}"));
            None
        }
        (Role::Context, Route::Http) => Some(add_http_arguments(&mut command)?),
        (Role::Context, _) => None,
    };
    let (process, mut client) = Invocation { command, endpoint }.launch(workload.in_flight, log)?;
    measure_calls(&process, &mut client, &call, workload.in_flight, duration)
}

/// Configures mcp-proxy with one stdio backend, no middleware, and only errors in its log.
fn write_peer_configuration(path: &Path, upstream_program: &str) -> Result<Endpoint> {
    let address = find_free_address()?;
    let configuration = format!(
        r#"
        proxy = {{ name = "bench", listen = {{ host = "{host}", port = {port} }} }}
        observability = {{ log_level = "error" }}
        backends = [{{ name = "bench", transport = "stdio", command = {command} }}]
        "#,
        host = address.ip(),
        port = address.port(),
        command = json!(upstream_program),
    );
    fs::write(path, configuration)?;
    Ok(Endpoint { address, path: "/" })
}
