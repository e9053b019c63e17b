//! A running server, which ends when it is dropped.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bench_driver::link::Link;

use crate::client::{Client, Endpoint};
use crate::workloads::Revision;

const LISTEN_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Process(Child);

/// Returns an unused loopback address.
pub fn find_free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}

/// Adds the subcommand with which our servers listen, and returns their endpoint.
pub fn add_http_arguments(command: &mut Command) -> Result<Endpoint> {
    let address = find_free_address()?;
    command.args(["serve", "--http", &address.to_string()]);
    Ok(Endpoint { address, path: "/mcp" })
}

impl Process {
    /// Launches a server, and opens a client: on `endpoint` with `connection_count` connections,
    /// or else on stdio.
    pub fn launch(
        mut command: Command,
        endpoint: Option<Endpoint>,
        connection_count: usize,
        revision: Revision,
    ) -> Result<(Self, Client)> {
        let (process, links) = if let Some(Endpoint { address, .. }) = endpoint {
            let mut process = Self::start_listener(command, address)?;
            let links = (0..connection_count).map(|_| Ok(Link::socket(process.connect(address)?)?));
            let links = links.collect::<Result<_>>()?;
            (process, links)
        } else {
            let mut process = Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
            let pipes = process.0.stdout.take().zip(process.0.stdin.take());
            let (replies, requests) = pipes.context("no pipes")?;
            (process, vec![Link::new(replies, requests)?])
        };
        Ok((process, Client::open(links, endpoint, revision)?))
    }

    /// Starts a server, and waits until it listens on `address`.
    pub fn start_listener(mut command: Command, address: SocketAddr) -> Result<Self> {
        let mut process = Self(command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?);
        process.connect(address)?;
        Ok(process)
    }

    fn connect(&mut self, address: SocketAddr) -> Result<TcpStream> {
        let deadline = Instant::now() + LISTEN_TIMEOUT;
        loop {
            if let Some(status) = self.0.try_wait()? {
                bail!("the server ended with {status}");
            }
            ensure!(Instant::now() < deadline, "the server does not listen");
            match TcpStream::connect(address) {
                Ok(stream) => return Ok(stream),
                Err(_) => thread::sleep(Duration::from_millis(2)),
            }
        }
    }

    /// The most memory that the process has had resident, in megabytes.
    pub fn peak_memory(&self) -> Result<f64> {
        bench_driver::peak_memory(self.0.id())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only when the process is gone already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
