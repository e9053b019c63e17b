//! What `run()` does without the `cli` feature.

use std::error::Error;
use std::process::ExitCode;

use mcp_fn_core::settings::LIMIT_SETTINGS;
use mcp_fn_core::{Launcher, ServerBuilder};
use mcp_fn_stdio::launch::{block_on_private_runtime, run_outside_runtime};
use mcp_fn_stdio::stderr;

type LaunchResult<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// The launcher behind `run()`. It serves stdio, and ignores the process's arguments.
#[derive(Debug)]
pub struct Main;

impl Launcher for Main {
    fn run(builder: ServerBuilder<Self>) -> ExitCode {
        report_result(run_outside_runtime(|| block_on_private_runtime(start_server(builder)?)))
    }

    async fn run_async(builder: ServerBuilder<Self>) -> ExitCode {
        report_result(async { start_server(builder)?.await }.await)
    }
}

/// Starts serving, which needs no runtime. The future resolves after shutdown.
fn start_server(builder: ServerBuilder<Main>) -> LaunchResult<impl Future<Output = LaunchResult>> {
    mcp_fn_stdio::logging::start_export(&builder.info().name, true)?;
    mcp_fn_stdio::logging::install_default_subscriber(true);
    let mut result = Ok(());
    let builder = builder.limits(|limits| {
        result = LIMIT_SETTINGS.iter().try_for_each(|setting| setting.apply_variable(limits));
    });
    result?;
    let shutdown = mcp_fn_stdio::start(&builder.build()?)?;
    Ok(async { Ok(shutdown.await?) })
}

/// The error goes through the log's queue, so that a blocked stderr cannot prevent the exit.
fn report_result(result: LaunchResult) -> ExitCode {
    if let Err(error) = &result {
        stderr::write_line(&format!("error: {error}"));
    }
    mcp_fn_stdio::logging::stop_export();
    stderr::flush();
    if result.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
