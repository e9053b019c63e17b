//! The flags of other MCP servers: a command, a URL or a host's file.

use std::path::Path;

use mcp_fn::ServerBuilder;
use mcp_fn::cli::clap::Arg;
use mcp_fn::client::oauth::OAuth;
use mcp_fn::proxy::{Config, ConfigEntry, Proxy, Source};

use crate::flags::{
    FlagReader, FlagResult, Location, create_flag, create_repeated_flag, create_switch,
    make_absolute,
};
use crate::{login, openapi};

/// The group of the flags that name an MCP server.
pub const SOURCE_GROUP: &str = "upstream";
pub const SOURCE_FLAGS: [&str; 3] = ["command", "url", "config"];

/// A command line with one of these may hold a secret, so it is recorded in a variable.
const SECRET_MARKERS: [&str; 8] =
    ["://", "auth", "bearer", "credential", "key", "pass", "secret", "token"];

pub fn create_flags() -> impl Iterator<Item = Arg> {
    let sources = [
        create_flag(
            "command",
            "PROGRAM ARGUMENT…",
            "Serve the MCP server that this command starts",
        ),
        create_flag("url", "URL", "Serve the MCP server at this URL"),
        create_flag("config", "FILE", "Serve each server in a host's file, under its name"),
    ];
    let child_settings = [
        create_repeated_flag(
            "child-env",
            "NAME[=VALUE]",
            "Set or pass on a variable for the command",
        ),
        create_flag("child-dir", "DIRECTORY", "The command's working directory"),
    ];
    let settings = [
        create_repeated_flag("watch", "FILE", "Restart the server when this file changes"),
        create_switch("share-upstream", "Serve all callers through one process or session"),
        create_flag("max-connections", "COUNT", "The limit on each server's processes or sessions"),
        create_flag(
            "idle-timeout",
            "DURATION",
            "End a process or session that is unused for this long",
        ),
        create_flag(
            "roots",
            "WHOSE",
            "Whose roots to forward. By default a child gets none from a caller with a token",
        )
        .value_parser(["all", "none"]),
    ];
    (sources.into_iter())
        .chain(child_settings.map(|flag| flag.requires("command")))
        .chain(settings.map(|flag| flag.requires(SOURCE_GROUP)))
}

/// Reads `--url`. Call this before reading any other flag.
pub fn read_url(reader: &mut FlagReader) -> FlagResult<Option<String>> {
    match reader.read_source("url")? {
        Some(Location::Path(_)) => Err("--url takes a URL such as https://example.com/mcp".into()),
        Some(Location::Url(url)) => Ok(Some(url)),
        None => Ok(None),
    }
}

pub fn mount_url(
    builder: ServerBuilder,
    url: String,
    reader: &mut FlagReader,
) -> FlagResult<ServerBuilder> {
    let oauth = login::read_oauth(reader)?;
    let mut proxy = Proxy::url(url).client(|client| client.oauth(oauth));
    for (name, value) in reader.read_secrets("header", ':')? {
        proxy = proxy.header(name, value);
    }
    Ok(builder.mount(read_settings(reader)?(proxy)))
}

pub fn mount_command(builder: ServerBuilder, reader: &mut FlagReader) -> FlagResult<ServerBuilder> {
    let command_line = reader.read_unrecorded("command")?.unwrap_or_default();
    let words = shlex::split(&command_line).filter(|words| !words.is_empty());
    let mut words = words.ok_or("--command is empty, or has an unclosed quote")?;
    if words[0].contains(std::path::is_separator) {
        words[0] = make_absolute("command", &words[0])?;
    }
    record_command(&words, reader)?;
    let mut proxy = Proxy::command(&words[0]).args(&words[1..]);

    // A host starts this program in a directory of its own choice.
    let is_relative_file =
        |word: &String| Path::new(word).is_relative() && Path::new(word).exists();
    let directory = reader.read_unrecorded("child-dir")?;
    if let Some(directory) = directory.or(words.iter().any(is_relative_file).then(|| ".".into())) {
        let directory = make_absolute("child-dir", &directory)?;
        reader.record_flag("child-dir", &directory);
        proxy = proxy.current_dir(directory);
    }
    for (name, value) in reader.read_variables("child-env")? {
        proxy = proxy.env(name, value);
    }
    if Path::new(&words[0]).is_relative() {
        reader.record_inherited_variable("PATH");
    }
    Ok(builder.mount(read_settings(reader)?(proxy)))
}

fn record_command(words: &[String], reader: &mut FlagReader) -> FlagResult<()> {
    let command_line = shlex::try_join(words.iter().map(String::as_str))
        .map_err(|error| format!("--command is invalid: {error}"))?;
    let may_be_secret =
        |word: &String| SECRET_MARKERS.iter().any(|marker| word.to_lowercase().contains(marker));
    let secret_index = words[1..].iter().position(may_be_secret);
    match secret_index.or(reader.is_from_variable("command").then_some(0)) {
        Some(index) => {
            // The words before the secret tell this server from others with the same launcher.
            let label = Path::new(&words[index]).file_name().unwrap_or_default().to_string_lossy();
            reader.record_in_variable("command", &label, &command_line);
        }
        None => reader.record_flag("command", &command_line),
    }
    reader.end_source();
    Ok(())
}

/// A file that cannot be read becomes the builder's error.
pub fn mount_config(
    mut builder: ServerBuilder,
    location: &Location,
    reader: &mut FlagReader,
) -> FlagResult<ServerBuilder> {
    let Location::Path(path) = location else { return Err("--config takes a file".into()) };
    let apply_settings = read_settings(reader)?;
    let max_name_length = openapi::read_max_name_length(reader)?;
    let config = match Config::from_path(path) {
        Ok(config) => config,
        Err(error) => return Ok(builder.error(error.to_string())),
    };
    for name in config.variable_names.iter().map(String::as_str).chain(["PATH"]) {
        reader.record_inherited_variable(name);
    }
    for warning in config.warnings {
        builder = builder.warning(warning);
    }
    for ConfigEntry { prefix, source, .. } in config.entries {
        builder = match source {
            Source::Proxy(proxy) => {
                let proxy = proxy.client(|client| client.oauth(OAuth::new()));
                builder.mount_as(prefix, apply_settings(proxy))
            }
            Source::OpenApi(entry) => {
                let location = Location::parse(entry.document);
                let max_length = max_name_length.saturating_sub(prefix.len() + 1);
                match openapi::load_api(&location, entry.base_url, entry.headers) {
                    Ok(api) => builder.mount_as(prefix, api.max_name_length(max_length)),
                    Err(error) => {
                        builder.warning(format!("skipped the server `{prefix}`: {error}"))
                    }
                }
            }
        };
    }
    Ok(builder)
}

/// Returns a function that applies the flags which every kind of MCP server has.
fn read_settings(reader: &mut FlagReader) -> FlagResult<impl Fn(Proxy) -> Proxy + use<>> {
    let watched_paths = reader.read_paths("watch")?;
    let is_shared = reader.read_switch("share-upstream");
    let forwards_roots = reader.read_value("roots").map(|value| value == "all");
    let max_connections = reader.read_value("max-connections").map(str::parse).transpose();
    let max_connections = max_connections.map_err(|error| format!("--max-connections: {error}"))?;
    let idle_timeout = reader.read_duration("idle-timeout")?;
    let timeout = reader.read_duration("timeout")?;
    Ok(move |proxy: Proxy| {
        let mut proxy = watched_paths.iter().fold(proxy, Proxy::watch);
        if is_shared {
            proxy = proxy.shared();
        }
        if let Some(forwards_roots) = forwards_roots {
            proxy = proxy.forward_roots(forwards_roots);
        }
        if let Some(max_connections) = max_connections {
            proxy = proxy.max_connections(max_connections);
        }
        if let Some(idle_timeout) = idle_timeout {
            proxy = proxy.idle_timeout(idle_timeout);
        }
        if let Some(timeout) = timeout {
            proxy = proxy.client(|client| client.timeout(timeout));
        }
        proxy
    })
}
