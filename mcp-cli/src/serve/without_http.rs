//! What `serve --http` does in a build that has no HTTP.

use clap::{Arg, ArgMatches};

use crate::builder::Builder;
use crate::error::{CommandError, CommandResult};

pub(super) fn create_flags() -> [Arg; 1] {
    // It consumes all remaining arguments, so that other HTTP flags produce the same error.
    [Arg::new("http")
        .long("http")
        .value_name("ADDRESS")
        .num_args(0..)
        .allow_hyphen_values(true)
        .help("Serve over HTTP (needs the `http` feature of mcp-fn)")]
}

pub(super) async fn serve_http(_: Builder, _: &ArgMatches) -> CommandResult {
    Err(CommandError::Usage(
        "this server was built without HTTP. Add `features = [\"http\"]` to mcp-fn in Cargo.toml, \
         and build it again"
            .into(),
    ))
}
