//! The stand-alone server: its listener, accept loop and graceful shutdown.

mod http1;
mod shutdown;

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use mcp_fn_core::Server;
use mcp_fn_core::executor::Job;
use mcp_fn_core::util::race;
use shutdown::Signals;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{oneshot, watch};
use tokio::time::sleep;

use crate::config::Http;
use crate::connection::admission::ConnectionBudget;
use crate::connection::state::ConnectionState;
use crate::endpoint::Endpoint;
use crate::error::ServeError;
use crate::io_worker::{IoWorker, IoWorkerGuard};

/// A server that is bound to its address, and is ready to serve.
#[derive(Debug)]
#[must_use = "nothing is served until `serve` is awaited"]
pub struct HttpServer {
    http: Http,
    server: Server,
    listener: TcpListener,
    address: SocketAddr,
}

impl Http {
    /// Listens on `address`: `host:port`, or only a port for loopback. Port 0 picks a free one.
    pub async fn bind(mut self, server: &Server, address: &str) -> Result<HttpServer, ServeError> {
        let to_listen_error = |cause| ServeError::Listen { address: address.into(), cause };
        let requested_address = resolve_address(address).map_err(to_listen_error)?;
        self = self.resolve_authorization(server, Some(requested_address))?;
        let listener = create_listener(requested_address).map_err(to_listen_error)?;
        let address = listener.local_addr()?;
        if !address.ip().is_unspecified() {
            self = self.allow_host(address.to_string());
        }
        Ok(HttpServer { http: self, server: server.clone(), listener, address })
    }
}

fn resolve_address(address: &str) -> io::Result<SocketAddr> {
    if let Ok(port) = address.strip_prefix(':').unwrap_or(address).parse() {
        return Ok(SocketAddr::from(([127, 0, 0, 1], port)));
    }
    address.to_socket_addrs()?.min().ok_or_else(|| io::Error::other("the name has no address"))
}

fn create_listener(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows, `SO_REUSEADDR` would allow another process to bind the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(4096)
}

impl HttpServer {
    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The endpoint's URL at that address.
    pub fn url(&self) -> String {
        format!("http://{}{}", self.address, self.http.path)
    }

    /// Serves until SIGTERM or Ctrl-C, and then as [`serve_until`](Self::serve_until) does. A second
    /// signal exits the process at once.
    pub async fn serve(self) -> Result<(), ServeError> {
        let mut signals = Signals::register()?;
        let (stop_sender, stopped) = oneshot::channel::<()>();
        let handle_signals = async {
            signals.receive().await;
            drop(stop_sender);
            std::process::exit(signals.receive().await)
        };
        race(handle_signals, self.serve_until(stopped)).await
    }

    /// Serves until `stopped` resolves. Running calls and tasks then get the server's grace period.
    ///
    /// It [starts](Server::start) the server before it accepts a connection, and
    /// [shuts it down](Server::shutdown) at the end, unless another transport is still serving it.
    pub async fn serve_until(self, stopped: impl Future) -> Result<(), ServeError> {
        let endpoint = Endpoint::new(self.http, &self.server);
        let core_count = std::thread::available_parallelism().map_or(1, usize::from);
        // Half of the cores are left to CPU-bound handlers. Fewer workers also mean fewer wakeups.
        let workers = (0..core_count.div_ceil(2))
            .map(|_| IoWorker::start())
            .collect::<io::Result<Vec<_>>>()?;
        let open_connections = watch::Sender::new(());
        let lease = self.server.attach_transport();
        let stopped = async {
            stopped.await;
            Ok(())
        };
        let serving = async {
            self.server.start().await?;
            accept_connections(self.listener, &endpoint, &workers, &open_connections).await;
            Ok(())
        };
        let outcome = race(stopped, serving).await;
        let drain_start = Instant::now();
        shutdown::drain(&endpoint, &open_connections).await;
        Ok(outcome.and(lease.release(drain_start).await)?)
    }
}

/// Logs from the shared pool. A write to a full stderr pipe blocks, and this task handles shutdown.
fn log_warning(message: String) {
    Job::new(async move { tracing::warn!("{message}") }).spawn();
}

async fn accept_connections(
    listener: TcpListener,
    endpoint: &Arc<Endpoint>,
    workers: &[IoWorkerGuard],
    open_connections: &watch::Sender<()>,
) {
    const RETRY_DELAY: Duration = Duration::from_millis(20);

    let configured_limit = endpoint.http.limits.connections;
    let budget = ConnectionBudget::new(configured_limit);
    if budget.get_limit() < configured_limit {
        let limit = budget.get_limit();
        log_warning(format!("`ulimit -n` lowers `connections` from {configured_limit} to {limit}"));
    }
    let mut has_logged_error = false;
    for IoWorkerGuard(worker) in workers.iter().cycle() {
        let accepted = listener.accept().await;
        let (stream, peer) =
            match accepted.and_then(|(stream, peer)| Ok((stream.into_std()?, peer))) {
                Ok(accepted) => accepted,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                Err(error) => {
                    if !std::mem::replace(&mut has_logged_error, true) {
                        log_warning(format!(
                            "cannot accept a connection (is `ulimit -n` too low?): {error}"
                        ));
                    }
                    budget.evict_idle_connection();
                    sleep(RETRY_DELAY).await;
                    continue;
                }
            };
        let Ok(permit) = budget.admit() else {
            http1::reject_connection(stream);
            continue;
        };
        let endpoint = Arc::clone(endpoint);
        let task_worker = Arc::clone(worker);
        let open_connection = open_connections.subscribe();
        worker.runtime.spawn(async move {
            let state = ConnectionState::new(&task_worker, permit);
            if let Err(error) = http1::serve_connection(&endpoint, &state, stream).await {
                tracing::debug!("the connection from {peer} failed: {error}");
            }
            drop(open_connection);
        });
    }
}
