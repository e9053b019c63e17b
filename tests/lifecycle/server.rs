//! The server that a child process runs. It prints each event on stderr.

use std::io;
use std::process::{Command, ExitCode};
use std::time::Duration;

use mcp_fn::prelude::*;

use crate::create_tool;
use crate::support::{Process, wait_until};

/// Holds words such as `fail-start` and `hang-shutdown`, which select a hook's behaviour.
pub const OPTIONS_VARIABLE: &str = "LIFECYCLE_TEST_OPTIONS";
pub const ALL_EVENTS: [&str; 5] = ["load", "initialize", "start", "shutdown", "unload"];

struct Database(&'static str);

/// Returns the name of the database.
#[mcp_tool(read_only)]
fn get_name(database: State<Database>) -> &'static str {
    database.0.0
}

/// Blocks long enough for a signal to arrive.
#[mcp_tool(read_only)]
fn block_briefly() -> &'static str {
    eprintln!("event: call");
    std::thread::sleep(Duration::from_millis(500));
    eprintln!("event: return");
    "finished"
}

/// Blocks until the call is cancelled.
#[mcp_tool(read_only)]
fn block_until_cancelled(ctx: Context) {
    eprintln!("event: call");
    wait_until("the call is cancelled", || ctx.is_cancelled());
    eprintln!("event: return");
}

fn has_option(option: &str) -> bool {
    std::env::var(OPTIONS_VARIABLE).unwrap().split(' ').any(|word| word == option)
}

async fn run_stage(stage: &str) -> io::Result<()> {
    eprintln!("event: {stage}");
    if !std::env::args().any(|argument| argument == "--http") {
        println!("This line must not reach stdout.");
    }
    assert!(!has_option(&format!("panic-{stage}")), "no {stage} today");
    if has_option(&format!("slow-{stage}")) {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    while has_option(&format!("hang-{stage}")) {
        std::thread::park();
    }
    if has_option(&format!("fail-{stage}")) { Err(io::Error::other("disk full")) } else { Ok(()) }
}

pub fn run_server(options: &str) -> ExitCode {
    let builder = mcp_fn::server!()
        .on_load(async |mount| {
            mount.add(create_tool("loaded", "yes").description("Comes from a hook.")).unwrap();
            run_stage("load").await
        })
        .state_with(async || run_stage("initialize").await.map(|()| Database("orders")))
        .middleware(async |ctx, next| {
            assert!(ctx.state::<Database>().is_some(), "middleware ran before the initializer");
            next.run().await
        })
        .on_start(async |_| run_stage("start").await)
        .on_shutdown(async |_| run_stage("shutdown").await)
        .on_unload(async |_| run_stage("unload").await);
    if options.contains("no-cli") {
        let outer = mcp_fn_core::ServerBuilder::<crate::plain_launcher::Main>::new("plain", "1");
        outer.mount(builder).run()
    } else {
        builder.run()
    }
}

pub fn create_command(options: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env_clear().env(OPTIONS_VARIABLE, options).args(arguments);
    command
}

pub fn spawn_server(options: &str, arguments: &[&str]) -> Process {
    Process::spawn(&mut create_command(options, arguments))
}

pub fn parse_events(stderr: &str) -> Vec<&str> {
    stderr.lines().filter_map(|line| line.strip_prefix("event: ")).collect()
}
