//! `serve --http`, whose flags add to the `Http` that the code may have passed to `state`.

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, ArgMatches};
use mcp_fn_core::declare_settings;
use mcp_fn_core::settings::Setting;
use mcp_fn_core::util::race;
use mcp_fn_http::{Http, HttpLimits, ServeError};
use mcp_fn_stdio::stderr;

use super::{auth, redis};
use crate::builder::Builder;
use crate::error::{CommandError, CommandResult};
use crate::flags::{allow_multiple_values, create_env_flag};
use crate::limits::{apply_override, create_flag};

const LIMIT_SETTINGS: &[Setting<HttpLimits>] = declare_settings! {
    connections: count, "Open connections";
    header_timeout: time, "How long to wait for a request's headers";
    body_timeout: time, "How long a body may take, and a client may stop reading";
    keep_alive: time, "The interval between keep-alive comments on an idle stream";
    sessions.count: count, "Sessions";
    sessions.idle_timeout: time, "How long an idle session lasts";
    sessions.record_bytes: size, "The size of one session";
    sessions.event_bytes: size, "The events that one session keeps for resuming";
    sessions.memory_bytes: size, "All sessions in memory, and apart from those all their events";
};

pub(super) fn create_flags() -> impl Iterator<Item = Arg> {
    let into_switch =
        |arg: Arg| arg.action(ArgAction::SetTrue).value_parser(BoolishValueParser::new());
    let flags = [
        create_env_flag("http", "Serve over HTTP, at host:port, or at a port on loopback")
            .value_name("ADDRESS")
            .num_args(0..=1)
            .default_missing_value("127.0.0.1:8000"),
        create_env_flag("http-path", "The endpoint's path, in place of /mcp").value_name("PATH"),
        allow_multiple_values(
            create_env_flag("allow-host", "Accept this Host beside loopback names")
                .value_name("HOST"),
        ),
        allow_multiple_values(
            create_env_flag("allow-origin", "Accept web pages from this origin")
                .value_name("ORIGIN"),
        ),
        into_switch(create_env_flag(
            "allow-unauthenticated",
            "Serve beyond loopback with no authorization",
        )),
        into_switch(create_env_flag(
            "no-sessions",
            "Keep nothing between requests, for serverless hosts",
        )),
    ];
    let flags = flags.into_iter().chain(LIMIT_SETTINGS.iter().map(create_flag));
    flags
        .map(|arg| arg.help_heading("HTTP"))
        .chain(auth::create_flags())
        .chain(redis::create_flags())
}

fn apply_flags(mut http: Http, matches: &ArgMatches) -> CommandResult<Http> {
    let get_trimmed_values =
        |name| matches.get_many::<String>(name).into_iter().flatten().map(|text| text.trim());
    http = get_trimmed_values("http-path").fold(http, Http::path);
    http = get_trimmed_values("allow-host").fold(http, Http::allow_host);
    http = get_trimmed_values("allow-origin").fold(http, Http::allow_origin);
    if matches.get_flag("allow-unauthenticated") {
        http = http.allow_unauthenticated();
    }
    if matches.get_flag("no-sessions") {
        http = http.without_sessions();
    }
    let mut result = Ok(());
    let http = http.limits(|limits| {
        result = LIMIT_SETTINGS
            .iter()
            .try_for_each(|setting| apply_override(setting, limits, Some(matches)));
    });
    result.and_then(|()| auth::apply_flags(http, matches))
}

pub(super) async fn serve_http(builder: Builder, matches: &ArgMatches) -> CommandResult {
    let (server, http) = redis::build_server(builder, matches).await?;
    let address = matches.get_one::<String>("http").map_or("", String::as_str);
    let listener = apply_flags(http, matches)?.bind(&server, address).await?;
    let url = listener.url();
    // `serve` starts the server after it has registered its signal handlers, and reports a failure.
    let announce = async {
        if server.start().await.is_ok() {
            stderr::write_line(&format!("{} is listening on {url}", server.info().name));
        }
        std::future::pending().await
    };
    Ok(race(listener.serve(), announce).await?)
}

impl From<ServeError> for CommandError {
    fn from(error: ServeError) -> Self {
        match error {
            ServeError::Unprotected(_) | ServeError::Authorization(_) => {
                Self::Usage(error.to_string())
            }
            _ => Self::Failed(error.to_string()),
        }
    }
}
