//! The `mcp-fn` binary: flags that name a source, and then any subcommand of a server.

mod flags;

mod login;
mod openapi;
mod selection;

mod proxy;

use std::process::ExitCode;

use mcp_fn::ServerBuilder;
use mcp_fn::cli::Commands;
use mcp_fn::cli::clap::error::ErrorKind;
use mcp_fn::cli::clap::{ArgGroup, ArgMatches, Command, FromArgMatches, Subcommand};

use crate::flags::{FlagReader, FlagResult, SERVER_NAME, create_flag, create_secret_flags};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn main() -> ExitCode {
    let mut parser = create_parser();
    let matches = parser.get_matches_mut();
    let commands = Commands::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let outcome = match matches.subcommand_name() {
        Some(name) if login::COMMAND_NAMES.contains(&name) => run_login_command(name, &matches),
        _ => configure_server(&matches).map(|builder| commands.run(builder)),
    };
    outcome.unwrap_or_else(|message| parser.error(ErrorKind::ValueValidation, message).exit())
}

fn create_parser() -> Command {
    let header_flags = create_secret_flags("header", "NAME: VALUE", "Send a header upstream");
    let parser = Command::new(SERVER_NAME)
        .version(VERSION)
        .about("Serves an HTTP API, or other MCP servers, as an MCP server")
        .after_help("Source flags come first. With no command, it serves on stdin and stdout.")
        .next_help_heading("Source")
        .args(openapi::create_flags())
        .args(proxy::create_flags())
        .args(header_flags.map(|flag| flag.conflicts_with_all(["command", "config"])))
        .arg(create_flag("timeout", "DURATION", "The time limit of a request upstream, such as 2m"))
        .group(ArgGroup::new("source").arg("openapi").args(proxy::SOURCE_FLAGS))
        .group(ArgGroup::new(proxy::SOURCE_GROUP).args(proxy::SOURCE_FLAGS))
        .next_help_heading("OAuth")
        .args(login::create_flags())
        .next_help_heading("Tools")
        .args(selection::create_flags());
    Commands::augment_subcommands(parser).subcommands(login::create_commands())
}

fn run_login_command(name: &str, matches: &ArgMatches) -> FlagResult<ExitCode> {
    let mut reader = FlagReader::new(matches);
    let url =
        proxy::read_url(&mut reader)?.ok_or_else(|| format!("`{name}` needs `--url URL` first"))?;
    Ok(login::run_command(name, &url, &login::read_oauth(&mut reader)?))
}

fn configure_server(matches: &ArgMatches) -> FlagResult<ServerBuilder> {
    let builder = ServerBuilder::new(SERVER_NAME, VERSION);
    if matches.subcommand_name() == Some("uninstall") {
        return Ok(builder);
    }
    let mut reader = FlagReader::new(matches);
    let builder = if let Some(location) = reader.read_source("openapi")? {
        let headers = reader.read_secrets("header", ':')?;
        openapi::mount_api(builder, &location, headers, &mut reader)?
    } else if let Some(url) = proxy::read_url(&mut reader)? {
        proxy::mount_url(builder, url, &mut reader)?
    } else if let Some(location) = reader.read_source("config")? {
        proxy::mount_config(builder, &location, &mut reader)?
    } else if matches.contains_id("command") {
        proxy::mount_command(builder, &mut reader)?
    } else {
        let flags = "`--openapi FILE_OR_URL`, `--command`, `--url` or `--config`";
        return Err(format!("no source was given. Name one first, with {flags}"));
    };
    let builder = selection::select_tools(builder, &mut reader)?;
    Ok(builder.state(reader.into_launch_settings()))
}
