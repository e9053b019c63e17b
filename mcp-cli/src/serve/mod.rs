//! The `serve` command.

#[cfg(feature = "http")]
mod auth;
#[cfg_attr(not(feature = "http"), path = "without_http.rs")]
mod http;
#[cfg(feature = "http")]
mod redis;

use clap::{ArgMatches, Command};
use mcp_fn_core::util::BoxFuture;

use crate::builder::Builder;
use crate::error::CommandResult;
use crate::limits;

pub(crate) fn create_command() -> Command {
    Command::new("serve")
        .about("Serve on stdin and stdout, or over HTTP")
        .args(http::create_flags())
        .next_help_heading("Limits (each replaces the value in the code)")
        .args(limits::create_flags())
}

pub(crate) fn is_http(matches: &ArgMatches) -> bool {
    matches.contains_id("http")
}

/// Returns the future that runs until serving ends. Stdio starts at once, with no runtime.
pub(crate) fn start_server(
    builder: Builder,
    matches: Option<ArgMatches>,
) -> CommandResult<BoxFuture<'static, CommandResult>> {
    let builder = limits::apply_overrides(builder, matches.as_ref())?;
    if let Some(matches) = matches.filter(is_http) {
        mcp_fn_stdio::stderr::install_panic_hook();
        return Ok(Box::pin(async move { http::serve_http(builder, &matches).await }));
    }
    let shutdown = mcp_fn_stdio::start(&builder.build()?)?;
    Ok(Box::pin(async { Ok(shutdown.await?) }))
}
