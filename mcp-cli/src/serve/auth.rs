//! The flags of `serve --http` that set up authorization. A build without it has them too, so that
//! it fails at startup instead of serving without authorization.

use std::path::PathBuf;

use clap::{Arg, ArgMatches, value_parser};
use mcp_fn_http::{AuthSettings, Http};

use crate::error::CommandResult;
use crate::flags::{allow_multiple_values, create_env_flag};

pub(super) fn create_flags() -> [Arg; 6] {
    let create_url_flag = |name, help| create_env_flag(name, help).value_name("URL");
    let create_scope_flag =
        |name, help| allow_multiple_values(create_env_flag(name, help).value_name("SCOPE"));
    let flags = [
        create_url_flag("oauth-issuer", "Accept JWTs from this authorization server")
            .requires("public-url"),
        create_url_flag("public-url", "The endpoint as clients reach it, and the tokens' audience")
            .requires("oauth-issuer"),
        create_scope_flag("require-scope", "A scope that every request needs")
            .requires("oauth-issuer"),
        create_scope_flag("first-scope", "A scope that clients ask for at first, in place of all")
            .requires("oauth-issuer"),
        create_env_flag(
            "token-file",
            "Accept the token in this file, or else the one in MCP_STATIC_TOKEN",
        )
        .value_name("PATH")
        .value_parser(value_parser!(PathBuf)),
        create_scope_flag("token-scope", "A scope that this token grants"),
    ];
    flags.map(|arg| arg.help_heading("Authorization (needs the `auth` feature of mcp-fn)"))
}

pub(super) fn apply_flags(http: Http, matches: &ArgMatches) -> CommandResult<Http> {
    let get_list = |name| {
        let values = matches.get_many::<String>(name)?;
        Some(values.map(String::as_str).collect::<Vec<_>>().join(","))
    };
    let settings = AuthSettings {
        oauth_issuer: matches.get_one("oauth-issuer").cloned(),
        public_url: matches.get_one("public-url").cloned(),
        required_scopes: get_list("require-scope"),
        first_scopes: get_list("first-scope"),
        token_file: matches.get_one("token-file").cloned(),
        token_scopes: get_list("token-scope"),
        ..AuthSettings::from_environment()
    };
    Ok(settings.apply(http)?)
}
