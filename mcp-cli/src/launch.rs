//! What `run()` does.

use std::process::ExitCode;

use mcp_fn_core::Launcher;

use crate::builder::{Builder, Main};
use crate::commands::Commands;

impl Launcher for Main {
    fn run(builder: Builder) -> ExitCode {
        match Commands::from_process_arguments(builder.info()) {
            Ok(commands) => commands.run(builder),
            Err(exit_code) => exit_code,
        }
    }

    async fn run_async(builder: Builder) -> ExitCode {
        match Commands::from_process_arguments(builder.info()) {
            Ok(commands) => commands.run_async(builder).await,
            Err(exit_code) => exit_code,
        }
    }
}
