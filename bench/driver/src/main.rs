//! Drives the same MCP server, written on several SDKs, and compares them.

mod chart;
mod check;
mod client;
mod gateway;
mod measure;
mod process;
mod report;
mod servers;
mod table;
mod workloads;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Parser, Subcommand};
use serde_json::json;

use measure::Trial;
use report::{Gap, Row};
use servers::{Known, Server};
use workloads::{Route, Target, WORKLOADS, Workload};

/// Builds the benchmark servers, drives them in turn and prints a Markdown table.
#[derive(Parser)]
#[command(bin_name = "bench/run", args_conflicts_with_subcommands = true)]
struct Options {
    #[command(subcommand)]
    suite: Option<Suite>,
    /// Workloads to run, with commas between; all of them if left out
    #[arg(short, long, value_delimiter = ',', value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|w| w.name)))]
    workloads: Vec<String>,
    /// Servers to run, with commas between
    #[arg(short, long, value_delimiter = ',', default_value = "ours,rmcp,flymcprust,canned")]
    servers: Vec<Known>,
    /// Also install and run the TypeScript SDK and FastMCP
    #[arg(long)]
    context: bool,
    /// Also run this build of our server; may be repeated
    #[arg(short = 'x', long, value_name = "PATH")]
    extra: Vec<PathBuf>,
    /// Rounds to take the median of
    #[arg(short, long, global = true, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Seconds that a round lasts
    #[arg(short = 't', long, global = true, default_value_t = 0.7)]
    seconds: f64,
    /// Write the figures, with each round's, as JSON
    #[arg(long, global = true, value_name = "PATH")]
    json: Option<PathBuf>,
    /// Write a chart of our ratios as SVG
    #[arg(long, value_name = "PATH")]
    svg: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Suite {
    /// `mcp-fn --openapi` beside rmcp-openapi-server and FastMCP
    Openapi(gateway::openapi::Options),
    /// `mcp-fn --command` and `--url` beside the crate mcp-proxy
    Proxy(gateway::proxy::Options),
}

impl Options {
    /// The chosen workloads, and those that their targets refer to.
    fn workloads(&self) -> Vec<&'static Workload> {
        let chosen = |w: &Workload| {
            self.workloads.is_empty() || self.workloads.iter().any(|name| name == w.name)
        };
        let needed = |base: &Workload| {
            WORKLOADS
                .iter()
                .any(|w| chosen(w) && matches!(w.target, Target::Own(name, _) if name == base.name))
        };
        WORKLOADS.iter().filter(|w| chosen(w) || needed(w)).collect()
    }

    fn servers(&self, http: bool) -> Result<Vec<Server>> {
        let context = [Known::Typescript, Known::Fastmcp].into_iter();
        let context = context.filter(|known| self.context && !self.servers.contains(known));
        let known = self.servers.iter().copied().chain(context);
        let mut servers: Vec<Server> = Vec::new();
        for server in known
            .map(|known| Server::prepare(known, http))
            .chain(self.extra.iter().map(|path| Server::extra(path)))
        {
            let server = server?;
            let is_new = servers.iter().all(|other| other.name != server.name);
            ensure!(is_new, "two servers are named {}", server.name);
            servers.push(server);
        }
        Ok(servers)
    }
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let duration = Duration::try_from_secs_f64(options.seconds)?;
    let round_count = options.rounds.into();
    let rows = match &options.suite {
        None => measure_sdks(&options, duration)?,
        Some(Suite::Openapi(suite)) => suite.measure_importers(round_count, duration)?,
        Some(Suite::Proxy(suite)) => suite.measure_proxies(round_count, duration)?,
    };

    println!("{}", table::render(&rows));
    if let Some(summary) = gateway::openapi::describe_scaling(&rows) {
        println!("{summary}");
    }
    if let Some(path) = options.json {
        let cores = std::thread::available_parallelism()?;
        let figures = json!({"cores": cores, "seconds": options.seconds, "rows": rows});
        fs::write(path, format!("{figures:#}\n"))?;
    }
    if let Some(path) = options.svg {
        fs::write(path, chart::render(&rows)?)?;
    }
    let failed = rows.iter().any(|row| matches!(row.gap, Some(Gap::Failed(_))));
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn measure_sdks(options: &Options, duration: Duration) -> Result<Vec<Row>> {
    let workloads = options.workloads();
    let servers = options.servers(workloads.iter().any(|w| w.route == Route::Http))?;
    let trials: Vec<_> = workloads.iter().map(|w| Trial::new(w)).collect::<Result<_>>()?;
    let mut rows: Vec<_> = workloads
        .iter()
        .flat_map(|workload| servers.iter().map(|server| Row::new(workload, server)))
        .collect();
    report::run_rounds(&mut rows, options.rounds.into(), |index| {
        trials[index / servers.len()].round(&servers[index % servers.len()], duration)
    });
    Ok(rows)
}
