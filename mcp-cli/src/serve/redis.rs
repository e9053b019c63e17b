//! The flags of `serve --http` that share state through Redis. A build without it has them too, so
//! that it fails at startup instead of serving as if it were the only replica.

use clap::{Arg, ArgMatches};
use mcp_fn_core::Server;
use mcp_fn_http::Http;

use crate::builder::Builder;
use crate::error::{CommandError, CommandResult};
use crate::flags::{create_env_flag, get_value};

pub(super) fn create_flags() -> [Arg; 2] {
    let flags = [
        create_env_flag(
            "redis",
            "Share state with other replicas. Put a URL with a password in the variable",
        )
        .value_name("URL")
        .hide_env_values(true)
        .requires("http"),
        create_env_flag("redis-prefix", "What each key starts with, in place of the server's name")
            .value_name("PREFIX")
            .requires("redis"),
    ];
    flags.map(|arg| arg.help_heading("Replicas (needs the `redis` feature of mcp-fn)"))
}

/// Builds the server and its `Http` configuration. Both use Redis if `--redis` is set.
pub(super) async fn build_server(
    builder: Builder,
    matches: &ArgMatches,
) -> CommandResult<(Server, Http)> {
    match get_value(matches, "redis") {
        Some(url) => build_replica(builder, url, get_value(matches, "redis-prefix")).await,
        None => build_standalone(builder),
    }
}

fn build_standalone(builder: Builder) -> CommandResult<(Server, Http)> {
    let server = builder.build()?;
    let http = server.state::<Http>().map(|http| Http::clone(&http)).unwrap_or_default();
    Ok((server, http))
}

#[cfg(feature = "redis")]
async fn build_replica(
    builder: Builder,
    url: &str,
    prefix: Option<&str>,
) -> CommandResult<(Server, Http)> {
    use mcp_fn_redis::{ConnectError, Redis};

    let connect_result = Redis::connect(url, prefix.unwrap_or(&builder.info().name)).await;
    let redis = connect_result.map_err(|error| match error {
        ConnectError::Url | ConnectError::Prefix => CommandError::Usage(error.to_string()),
        _ => CommandError::Failed(error.to_string()),
    })?;
    let (server, http) = build_standalone(builder.backend(redis.clone()))?;
    Ok((server, http.session_store(redis)))
}

#[cfg(not(feature = "redis"))]
async fn build_replica(_: Builder, _: &str, _: Option<&str>) -> CommandResult<(Server, Http)> {
    Err(CommandError::Usage(
        "a Redis URL is set, but this server was built without Redis. Add `features = [\"redis\"]` \
         to mcp-fn in Cargo.toml, and build it again"
            .into(),
    ))
}
