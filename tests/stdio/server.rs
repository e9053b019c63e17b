//! The server under test, which runs in a child process.

use std::io::{self, Read, Write};
use std::process::ExitCode;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use mcp_fn::prelude::*;
use tokio::sync::Semaphore;

pub const ROLE_VARIABLE: &str = "MCP_FN_TEST_ROLE";

/// Runs the server in the configuration named `role`.
pub fn run_role(role: &str) -> ExitCode {
    // Longer than `TEST_TIMEOUT`, so that no shutdown test passes because the grace period expired.
    let builder = mcp_fn::server!().limits(|limits| limits.grace_period = Duration::from_secs(600));
    match role {
        "default" => builder.run(),
        "short grace period" => {
            builder.limits(|limits| limits.grace_period = Duration::from_millis(500)).run()
        }
        "small queue" => builder.limits(|limits| limits.queued_output_bytes = 64 * 1024).run(),
        "short grace period and small queue" => builder
            .limits(|limits| {
                limits.grace_period = Duration::from_millis(500);
                limits.queued_output_bytes = 64 * 1024;
            })
            .run(),
        "invalid limits" => builder.limits(|limits| limits.page_size = 0).run(),
        "own runtime" => create_current_thread_runtime().block_on(builder.run_async()),
        "cleanup" => {
            let status = create_current_thread_runtime().block_on(builder.run_async());
            tracing::info!("cleanup ran");
            status
        }
        "own subscriber" => {
            tracing_subscriber::fmt().with_writer(io::stderr).init();
            run_role("short grace period")
        }
        "own panic hook" => {
            std::panic::set_hook(Box::new(|_| eprintln!("own hook")));
            builder.run()
        }
        "run in current_thread" => {
            create_current_thread_runtime().block_on(async { builder.run() })
        }
        "commands in current_thread" => create_current_thread_runtime()
            .block_on(async { mcp_fn::cli::Commands::default().run(builder) }),
        "run in spawn_blocking" => create_current_thread_runtime()
            .block_on(async { tokio::task::spawn_blocking(|| builder.run()).await.unwrap() }),
        "run in multi_thread" => {
            tokio::runtime::Runtime::new().unwrap().block_on(async { builder.run() })
        }
        "banner" => {
            print!("Loading...");
            io::stdout().flush().unwrap();
            builder.run()
        }
        "grandchild" => {
            println!("a child read {} bytes", drain_stdin());
            ExitCode::SUCCESS
        }
        _ => panic!("unknown role `{role}`"),
    }
}

fn create_current_thread_runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

fn drain_stdin() -> usize {
    io::stdin().read_to_end(&mut Vec::new()).unwrap()
}

#[mcp_tool]
#[allow(unsafe_code)]
fn use_standard_streams() -> usize {
    println!("from Rust");
    tracing::info!("from the log");
    // SAFETY: the string is NUL-terminated, and `fflush` accepts null to flush every stream.
    unsafe {
        libc::puts(c"from C".as_ptr());
        libc::fflush(std::ptr::null_mut());
    }
    assert!(crate::create_command("grandchild").status().unwrap().success());
    drain_stdin()
}

static IS_UNBLOCKED: Mutex<bool> = Mutex::new(false);
static UNBLOCK_CONDVAR: Condvar = Condvar::new();
/// Has no permits. Closing it wakes the async waiters.
static UNBLOCK_SEMAPHORE: Semaphore = Semaphore::const_new(0);

/// Releases every current and future call of `block` and `wait`.
#[mcp_tool]
fn unblock() -> bool {
    *IS_UNBLOCKED.lock().unwrap() = true;
    UNBLOCK_CONDVAR.notify_all();
    UNBLOCK_SEMAPHORE.close();
    true
}

/// Blocks its thread until `unblock`, unless `quick` is set.
#[mcp_tool]
fn block(quick: Option<bool>) -> bool {
    if quick.is_none() {
        eprintln!("blocked");
        drop(
            UNBLOCK_CONDVAR.wait_while(IS_UNBLOCKED.lock().unwrap(), |is_unblocked| !*is_unblocked),
        );
    }
    true
}

#[mcp_tool]
async fn block_async(quick: Option<bool>) -> bool {
    block(quick)
}

#[mcp_tool]
async fn block_after_await(quick: Option<bool>) -> bool {
    tokio::time::sleep(Duration::from_millis(1)).await;
    block(quick)
}

/// Waits for `unblock` without blocking.
#[mcp_tool]
async fn wait() -> bool {
    struct DropLogger;
    impl Drop for DropLogger {
        fn drop(&mut self) {
            eprintln!("dropped");
        }
    }
    let _drop_logger = DropLogger;
    eprintln!("waiting");
    UNBLOCK_SEMAPHORE.acquire().await.is_err()
}

#[mcp_tool]
async fn sleep_briefly() -> bool {
    tokio::time::sleep(Duration::from_millis(200)).await;
    true
}

#[mcp_tool]
fn echo_reversed(text: String) -> String {
    text.chars().rev().collect()
}

#[mcp_tool]
fn repeat(count: usize) -> String {
    "x".repeat(count)
}

#[mcp_tool]
fn accept_value(_value: serde_json::Value) -> bool {
    true
}

#[mcp_tool]
fn raise_panic() {
    panic!("on purpose")
}

/// Blocks until the file at `path` exists, so that a test can release it without sending a request.
#[mcp_tool]
fn wait_for_file(path: String) -> bool {
    eprintln!("waiting for the file");
    while !std::path::Path::new(&path).exists() {
        std::thread::sleep(Duration::from_millis(5));
    }
    eprintln!("found the file");
    true
}

#[mcp_tool(task)]
fn wait_for_file_in_task(path: String) -> bool {
    wait_for_file(path)
}

/// Logs `count` lines of about 1 KB.
#[mcp_tool]
fn log_lines(count: usize) -> bool {
    for index in 0..count {
        tracing::info!("line {index} {}", "x".repeat(1000));
    }
    true
}

/// Blocks every worker of the tokio runtime in the subscriber, if that blocks.
#[mcp_tool]
async fn log_on_workers() -> bool {
    for _ in 0..tokio::runtime::Handle::current().metrics().num_workers() {
        tokio::spawn(async { log_lines(2000) });
    }
    true
}

#[mcp_tool]
fn log_and_exit() {
    log_lines(1000);
    std::process::exit(3)
}

/// Starts idle threads until the system rejects one. Only for a process with a thread limit.
#[mcp_tool]
fn exhaust_threads() -> bool {
    (0..100)
        .any(|_| std::thread::Builder::new().spawn(|| std::thread::sleep(Duration::MAX)).is_err())
}
