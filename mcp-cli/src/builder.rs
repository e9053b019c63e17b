//! The type of the server builder that every command takes.

/// The launcher behind `run()`. It runs the subcommand in the process's arguments.
#[derive(Debug)]
pub struct Main;

pub(crate) type Builder = mcp_fn_core::ServerBuilder<Main>;
