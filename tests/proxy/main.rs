//! A proxy in front of a child process or a URL, for each pair of protocol generations.

mod config;
mod forwarding;
#[path = "../support/harness.rs"]
mod harness;
mod isolation;
#[cfg(unix)]
mod processes;
mod upstream;

use std::process::ExitCode;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use mcp_fn::client::{Answer, Client, ClientBuilder};
use mcp_fn::http::Http;
use mcp_fn::proxy::Proxy;
use mcp_fn::{Identity, LogLevel, Revision, Server, ServerBuilder};
use serde_json::json;
use tokio::runtime::Runtime;

/// As the first argument, makes this binary run as the upstream.
const UPSTREAM_ARGUMENT: &str = "--upstream";
const TEST_TIMEOUT: Duration = Duration::from_secs(120);
const SESSION_BASED: Revision = Revision::LATEST_HANDSHAKE;
const STATELESS: Revision = Revision::LATEST;
const REVISIONS: [Revision; 2] = [SESSION_BASED, STATELESS];

fn block_on(test: impl Future<Output = ()>) {
    // It outlives each test, as do the calls that a test leaves in flight.
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(async { tokio::time::timeout(TEST_TIMEOUT, test).await }).unwrap();
}

fn create_child_proxy(revision: Revision) -> Proxy {
    let proxy = Proxy::command(std::env::current_exe().unwrap()).arg(UPSTREAM_ARGUMENT);
    proxy.client(|client| client.revision(revision))
}

async fn create_url_proxy(revision: Revision) -> Proxy {
    let url = serve_http(&upstream::create_builder().build().unwrap()).await;
    Proxy::url(url).client(|client| client.revision(revision))
}

fn create_gateway_builder() -> ServerBuilder {
    ServerBuilder::new("gateway", "1")
}

async fn start_server(builder: ServerBuilder) -> Server {
    let server = builder.build().unwrap();
    server.start().await.unwrap();
    server
}

/// Serves `proxy` with the prefix `up`.
async fn start_gateway(proxy: Proxy) -> Server {
    start_server(create_gateway_builder().mount_as("up", proxy)).await
}

/// Serves until the test ends, and returns the URL.
async fn serve_http(server: &Server) -> String {
    let listener = Http::new().bind(server, "127.0.0.1:0").await.unwrap();
    let url = listener.url();
    tokio::spawn(listener.serve_until(std::future::pending::<()>()));
    url
}

/// Runs `test` with a gateway and a client's revision, for each transport and revision of the upstream.
fn test_each_combination(test: impl AsyncFn(&Server, Revision)) {
    for (is_url, upstream_revision) in
        [false, true].into_iter().flat_map(|is_url| REVISIONS.map(|revision| (is_url, revision)))
    {
        for revision in REVISIONS {
            block_on(async {
                let proxy = if is_url {
                    create_url_proxy(upstream_revision).await
                } else {
                    create_child_proxy(upstream_revision)
                };
                let gateway = start_gateway(proxy).await;
                let _context =
                    PanicContext(format!("{revision} to {upstream_revision}, URL: {is_url}"));
                test(&gateway, revision).await;
                gateway.shutdown().await.unwrap();
            });
        }
    }
}

/// Prints its text if the test fails.
struct PanicContext(String);

impl Drop for PanicContext {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("failed with {}", self.0);
        }
    }
}

/// Records the elicitation and log messages that a client receives.
#[derive(Clone, Default)]
struct Recorder(Arc<Mutex<Vec<String>>>);

impl Recorder {
    fn record(&self, message: String) {
        self.0.lock().unwrap().push(message);
    }

    fn take_messages(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// A client that responds to each form with `name`.
    fn create_client(&self, name: &'static str, revision: Revision) -> ClientBuilder {
        let (form_recorder, log_recorder) = (self.clone(), self.clone());
        let builder = Client::builder().revision(revision);
        builder.on_log(LogLevel::Info, move |log| log_recorder.record(log.text())).on_form(
            move |form| {
                form_recorder.record(form.message);
                async move { Answer::Accept(json!({ "name": name })) }
            },
        )
    }
}

async fn connect(gateway: &Server, revision: Revision) -> Client {
    Client::builder().revision(revision).in_process(gateway).await.unwrap()
}

async fn connect_as(gateway: &Server, subject: &str) -> Client {
    Client::builder().identity(Identity::new("issuer", subject)).in_process(gateway).await.unwrap()
}

async fn call_number(client: &Client, tool: &str) -> u32 {
    client.call(tool, ()).await.unwrap()
}

async fn list_tool_names(client: &Client) -> Vec<String> {
    client.tools().await.unwrap().into_iter().map(|tool| tool.name).collect()
}

async fn wait_until(mut condition: impl AsyncFnMut() -> bool) {
    while !condition().await {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

fn main() -> ExitCode {
    if std::env::args().nth(1).as_deref() == Some(UPSTREAM_ARGUMENT) {
        return mcp_fn::cli::Commands::default().run(upstream::create_builder());
    }
    harness::run_tests([
        config::list_tests(),
        forwarding::list_tests(),
        isolation::list_tests(),
        #[cfg(unix)]
        processes::list_tests(),
    ])
}
