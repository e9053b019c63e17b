//! The flags of OAuth, and the subcommands `login` and `logout`.

use std::error::Error;
use std::process::ExitCode;

use mcp_fn::cli::clap::{Arg, Command};
use mcp_fn::client::oauth::OAuth;
use mcp_fn::tokio::runtime::Runtime;

use crate::flags::{FlagReader, FlagResult, create_flag, create_repeated_flag, create_switch};

pub const COMMAND_NAMES: [&str; 2] = ["login", "logout"];

pub fn create_commands() -> [Command; 2] {
    [
        Command::new("login").about("Log in to the server of --url, and store its tokens"),
        Command::new("logout").about("Remove the stored tokens for the server of --url"),
    ]
}

pub fn create_flags() -> impl Iterator<Item = Arg> {
    let flags = [
        create_flag("client-id", "ID", "A client that is registered with the authorization server"),
        create_flag("client-secret", "SECRET", "That client's secret, or env:VARIABLE")
            .requires("client-id"),
        create_flag(
            "client-issuer",
            "URL",
            "The only authorization server that gets the credentials",
        ),
        create_switch("client-credentials", "Authorize as that client, with no user")
            .requires("client-secret"),
        create_flag("client-metadata-url", "URL", "A client ID metadata document"),
        create_flag("redirect-uri", "URL", "The loopback URL that is registered for the client"),
        create_repeated_flag("scope", "SCOPE", "A scope to request"),
    ];
    flags.into_iter().map(|flag| flag.requires("url"))
}

/// The settings never start a login, so a host that starts many servers opens no browser tab.
pub fn read_oauth(reader: &mut FlagReader) -> FlagResult<OAuth> {
    let mut oauth = OAuth::new();
    type Setter = fn(OAuth, String) -> OAuth;
    let setters: [(_, Setter); 4] = [
        ("client-id", OAuth::client_id),
        ("client-issuer", OAuth::issuer),
        ("client-metadata-url", OAuth::client_metadata_url),
        ("redirect-uri", OAuth::redirect_uri),
    ];
    for (flag, set_value) in setters {
        if let Some(value) = reader.read_value(flag) {
            oauth = set_value(oauth, value.into());
        }
    }
    if let Some(secret) = reader.read_unrecorded("client-secret")? {
        reader.record_in_variable("client-secret", "value", &secret);
        oauth = oauth.client_secret(secret);
    }
    if reader.read_switch("client-credentials") {
        oauth = oauth.client_credentials();
    }
    let scopes = reader.read_values("scope");
    Ok(if scopes.is_empty() { oauth } else { oauth.scopes(scopes) })
}

/// Runs the subcommand `name`, which is one of [`COMMAND_NAMES`].
pub fn run_command(name: &str, url: &str, oauth: &OAuth) -> ExitCode {
    let run = || -> Result<_, Box<dyn Error>> {
        let runtime = Runtime::new()?;
        if name == "login" {
            runtime.block_on(oauth.login(url))?;
            return Ok("Logged in.");
        }
        let had_tokens = runtime.block_on(oauth.logout(url))?;
        Ok(if had_tokens { "Logged out." } else { "There were no stored tokens." })
    };
    match run() {
        Ok(message) => {
            eprintln!("{message}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
