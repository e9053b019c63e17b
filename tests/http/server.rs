//! The server under test.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use mcp_fn::http::{Extension, Headers, Http, Session};
use mcp_fn::prelude::*;
use mcp_fn::{Server, ServerBuilder};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::client::Client;
use crate::support::wait_until;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Counts the calls of the tool `block`, and releases them.
#[derive(Default)]
pub struct BlockedCalls {
    started_count: AtomicUsize,
    cancelled_count: AtomicUsize,
    is_released: AtomicBool,
}

impl BlockedCalls {
    pub fn wait_until_started(&self, call_count: usize) {
        wait_until("the calls have started", || self.started_count.load(SeqCst) == call_count);
    }

    pub fn wait_until_cancelled(&self) {
        wait_until("the call is cancelled", || self.cancelled_count.load(SeqCst) == 1);
    }

    pub fn release(&self) {
        self.is_released.store(true, SeqCst);
    }
}

/// A server on a loopback port. Dropping it releases the blocked calls and starts the shutdown.
pub struct RunningServer {
    pub client: Client,
    pub server: Server,
    pub blocked_calls: Arc<BlockedCalls>,
    shutdown_sender: Option<oneshot::Sender<()>>,
    serve_task: JoinHandle<()>,
}

pub fn create_builder() -> ServerBuilder {
    // Longer than `TEST_TIMEOUT`, so that no shutdown test passes because the grace period expired.
    let grace_period = Duration::from_secs(600);
    mcp_fn::server!()
        .state(BlockedCalls::default())
        .limits(|limits| limits.grace_period = grace_period)
}

pub fn start_server(http: Http) -> RunningServer {
    start_server_with(create_builder(), http)
}

pub fn start_server_with(builder: ServerBuilder, http: Http) -> RunningServer {
    let server = builder.build().unwrap();
    let listener = RUNTIME.block_on(http.bind(&server, "0")).unwrap();
    let client = Client::new(&listener.url());
    let (shutdown_sender, shutdown_receiver) = oneshot::channel();
    let serve_task =
        RUNTIME.spawn(async { listener.serve_until(shutdown_receiver).await.unwrap() });
    RunningServer {
        client,
        blocked_calls: server.state().unwrap().0,
        server,
        shutdown_sender: Some(shutdown_sender),
        serve_task,
    }
}

impl RunningServer {
    pub fn get_address(&self) -> &str {
        self.client.url.split('/').nth(2).unwrap()
    }

    pub fn start_shutdown(&mut self) {
        self.shutdown_sender = None;
    }

    pub fn has_stopped(&self) -> bool {
        self.serve_task.is_finished()
    }

    pub fn wait_until_stopped(&self) {
        wait_until("the server has stopped", || self.has_stopped());
    }
}

impl Drop for RunningServer {
    fn drop(&mut self) {
        self.blocked_calls.release();
    }
}

#[mcp_tool]
fn add(a: i64, b: i64) -> i64 {
    a + b
}

/// Blocks its thread until it is released or cancelled.
#[mcp_tool]
fn block(
    #[arg(default = false)] silent: bool,
    ctx: Context,
    calls: State<BlockedCalls>,
) -> &'static str {
    if !silent {
        ctx.progress(1, 2);
    }
    calls.started_count.fetch_add(1, SeqCst);
    while !calls.is_released.load(SeqCst) {
        if ctx.is_cancelled() {
            calls.cancelled_count.fetch_add(1, SeqCst);
            return "cancelled";
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    ctx.log(LogLevel::Debug, "released");
    "released"
}

#[mcp_tool(task)]
fn block_in_task(ctx: Context, calls: State<BlockedCalls>) -> &'static str {
    block(true, ctx, calls)
}

#[mcp_tool]
fn generate_text(byte_count: usize, has_progress: bool, ctx: Context) -> String {
    if has_progress {
        ctx.progress(1, 2);
    }
    "x".repeat(byte_count)
}

/// Closes the response stream, and then sends `count` log messages.
#[mcp_tool]
fn log_lines(count: u32, ctx: Context) -> &'static str {
    if let Some(session) = Session::of(&ctx) {
        session.disconnect();
    }
    for index in 0..count {
        ctx.log(LogLevel::Info, index);
    }
    "logged"
}

#[mcp_type]
struct Person {
    name: String,
}

#[mcp_tool]
async fn greet(ctx: Context) -> Result<String, ToolError> {
    let person: Person = ctx.elicit("person", "Who are you?").await?;
    Ok(format!("Hello, {}", person.name))
}

#[mcp_tool]
async fn increment(session: Session) -> Result<String, ToolError> {
    let count = session.update("count", |count: Option<u32>| count.unwrap_or(0) + 1).await?;
    assert!(session.created() <= session.last_used());
    Ok(format!("{} {count}", session.client().name))
}

#[mcp_tool]
async fn replace_note(note: Option<String>, session: Session) -> Result<String, ToolError> {
    let previous_note = session.get("note")?.unwrap_or_else(|| "nothing".into());
    match note {
        Some(note) => session.set("note", note).await?,
        None => session.remove("note").await?,
    }
    Ok(previous_note)
}

#[mcp_tool]
fn route(
    #[arg(header = "Region")] region: Option<String>,
    #[arg(header = "Shard")] shard: Option<u32>,
) -> String {
    format!("{region:?} {shard:?}")
}

#[mcp_tool(scopes = ["admin"])]
fn delete_all() {}

#[derive(Clone)]
pub struct Tenant(pub &'static str);

#[mcp_tool]
fn get_tenant(headers: Headers, tenant: Extension<Tenant>) -> String {
    let Tenant(tenant_name) = tenant.0;
    format!("{tenant_name} {}", headers.text("x-trace").unwrap_or_default())
}

#[mcp_resource(uri = "notes://{name}")]
fn read_note(name: String) -> String {
    name
}
