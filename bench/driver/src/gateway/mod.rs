//! Benchmarks of the `mcp-fn` binary. Its peers each have their own command line.

pub mod openapi;
pub mod proxy;

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::client::{Client, Endpoint};
use crate::measure::{Figures, run_with_log};
use crate::process::Process;
use crate::report::{Row, run_rounds};
use crate::servers::{Role, Server, build_gateway};
use crate::workloads::Revision;

/// Runs one round, with the servers' stderr in the given file.
type Measurement<'a> = Box<dyn Fn(&File) -> Result<Figures> + 'a>;

#[derive(clap::Args)]
struct GatewayOption {
    /// Use this build of `mcp-fn`
    #[arg(long, value_name = "PATH")]
    gateway: Option<PathBuf>,
}

impl GatewayOption {
    fn prepare_server(&self) -> Result<Server> {
        let program = self.gateway.clone().map_or_else(build_gateway, Ok)?;
        Ok(Server::binary("mcp-fn", Role::Ours, program))
    }
}

/// A server's command, and its endpoint unless it serves stdio.
struct Invocation {
    command: Command,
    endpoint: Option<Endpoint>,
}

impl Invocation {
    fn launch(mut self, connection_count: usize, log: &File) -> Result<(Process, Client)> {
        self.command.stderr(log.try_clone()?);
        Process::launch(self.command, self.endpoint, connection_count, Revision::Handshake)
    }
}

fn run_cases(cases: Vec<(Row, Measurement)>, round_count: usize) -> Vec<Row> {
    let (mut rows, measurements): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    run_rounds(&mut rows, round_count, |index| run_with_log(&measurements[index]));
    rows
}
