//! The command line of an mcp-fn server: what `run()` does.

// The modules are listed by layer, lowest first. Each imports only from those above it here.

mod builder;
mod console;
mod error;
mod flags;
mod schema;

mod limits;

mod call;
mod inspect;
mod serve;

mod install;

mod commands;

mod launch;

pub use builder::Main;
pub use clap;
pub use commands::Commands;
pub use install::LaunchSettings;
