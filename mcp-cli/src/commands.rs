//! The subcommands and their dispatch.

use std::fmt;
use std::process::ExitCode;
use std::time::Instant;

use clap::{ArgMatches, Command, FromArgMatches, Subcommand};
use mcp_fn_core::protocol::Implementation;
use mcp_fn_core::util::{BoxFuture, race};
use mcp_fn_stdio::{launch, stderr};

use crate::builder::Builder;
use crate::console::{Console, escape_control_characters, print_to_stderr};
use crate::error::{CommandError, CommandResult};
use crate::{call, inspect, install, limits, serve};

/// The parsed subcommand, for a program that has flags of its own.
///
/// It is a [`clap::Subcommand`], so another parser can embed it. The default serves stdio and does
/// not read the process's arguments.
#[derive(Clone, Default)]
pub struct Commands(Option<(String, ArgMatches)>);

/// Omits the flags, since a URL among them may contain a password.
impl fmt::Debug for Commands {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Commands").field(&self.0.as_ref().map(|(name, _)| name)).finish()
    }
}

fn create_subcommands() -> impl Iterator<Item = Command> {
    let [list, manifest, check] = inspect::create_commands();
    [list].into_iter().chain(call::create_commands()).chain(install::create_commands()).chain([
        manifest,
        check,
        serve::create_command(),
    ])
}

impl Commands {
    /// Runs the subcommand on the server that `builder` builds. Return the result from `main`.
    ///
    /// This blocks the calling thread. It fails if that is the only thread that drives a tokio
    /// runtime, as under `#[tokio::main(flavor = "current_thread")]`: use
    /// [`run_async`](Self::run_async) there.
    pub fn run(self, builder: Builder) -> ExitCode {
        let is_serving = self.is_serving();
        let result = launch::run_outside_runtime(|| {
            let is_stdio = self.is_serving_stdio();
            let future = self.start_command(builder)?;
            if is_stdio {
                launch::block_on_private_runtime(future)
            } else {
                launch::start_shared_runtime()?.block_on(future)
            }
        });
        report_result(result, is_serving)
    }

    /// [`run`](Self::run), for a `main` that already has a tokio runtime.
    pub async fn run_async(self, builder: Builder) -> ExitCode {
        let is_serving = self.is_serving();
        let result = async { self.start_command(builder)?.await }.await;
        report_result(result, is_serving)
    }

    fn is_serving(&self) -> bool {
        self.0.as_ref().is_none_or(|(name, _)| name == "serve")
    }

    fn runs_handlers(&self) -> bool {
        self.0.as_ref().is_none_or(|(name, _)| name == "serve" || is_invocation(name))
    }

    fn is_serving_stdio(&self) -> bool {
        self.is_serving() && self.0.as_ref().is_none_or(|(_, matches)| !serve::is_http(matches))
    }

    /// Runs the steps that need no runtime, and returns a future for the remaining ones.
    fn start_command(self, builder: Builder) -> CommandResult<BoxFuture<'static, CommandResult>> {
        if self.runs_handlers() {
            mcp_fn_stdio::logging::start_export(&builder.info().name, self.is_serving())?;
        }
        mcp_fn_stdio::logging::install_default_subscriber(self.is_serving());
        let Some((name, matches)) = self.0 else { return serve::start_server(builder, None) };
        if name == "serve" {
            return serve::start_server(builder, Some(matches));
        }
        Ok(Box::pin(async move {
            match name.as_str() {
                "install" => install::run_install(builder, &matches),
                "uninstall" => install::run_uninstall(&builder, &matches),
                _ => Box::pin(Self::run_local_command(&name, builder, &matches)).await,
            }
        }))
    }

    /// Runs a command that executes the server's code in this process and prints the result.
    async fn run_local_command(
        name: &str,
        builder: Builder,
        matches: &ArgMatches,
    ) -> CommandResult {
        let console = Console::capture_streams()?;
        let server = limits::apply_overrides(builder, None)?.build()?;
        let lease = server.attach_transport();
        let request = call::Request { server: &server, console: &console, matches };
        let command = Self::dispatch_local_command(name, request);
        // With no hooks there is nothing to clean up, so a signal keeps its default action.
        let result = if server.is_started() {
            command.await
        } else {
            let signal_received = mcp_fn_stdio::listen_for_signals()?;
            let interrupted = async {
                signal_received.await?;
                Err(CommandError::Interrupted)
            };
            race(interrupted, command).await
        };
        result.and(lease.release(Instant::now()).await.map_err(Into::into))
    }

    /// Only a command that runs a handler starts the server.
    async fn dispatch_local_command(name: &str, request: call::Request<'_>) -> CommandResult {
        let call::Request { server, console, matches } = request;
        if is_invocation(name) {
            server.start().await?;
        } else {
            server.load().await?;
        }
        match name {
            "call" => request.call_tool().await,
            "read" => request.read_resource().await,
            "prompt" => request.get_prompt().await,
            "list" => inspect::run_list(server, console, matches),
            "manifest" => inspect::run_manifest(server, console),
            "check" => inspect::run_check(server, console, matches),
            _ => Err(CommandError::Usage(format!("there is no command `{name}`"))),
        }
    }

    /// Parses the process's arguments. After printing help or a usage error, returns the exit code.
    pub(crate) fn from_process_arguments(info: &Implementation) -> Result<Self, ExitCode> {
        // This is how a host starts the server, so it does not wait for a parser to be built.
        if std::env::args_os().len() <= 1 {
            return Ok(Self::default());
        }
        let parser = Command::new(info.name.clone())
            .version(info.version.clone())
            .about(info.description.clone().unwrap_or_else(|| "An MCP server".into()))
            .after_help("With no command, it serves on stdin and stdout.");
        let matches = Self::augment_subcommands(parser).try_get_matches();
        matches.and_then(|matches| Self::from_arg_matches(&matches)).map_err(|error| {
            // A closed output stream cannot be reported anywhere.
            let _ = error.print();
            ExitCode::from(if error.use_stderr() { 2 } else { 0 })
        })
    }
}

/// Whether the subcommand `name` runs one handler in this process.
fn is_invocation(name: &str) -> bool {
    matches!(name, "call" | "read" | "prompt")
}

/// A server's error goes through the log's queue, so that a blocked stderr cannot prevent its exit.
fn report_result(result: CommandResult, is_serving: bool) -> ExitCode {
    match &result {
        Err(error) if is_serving => {
            stderr::write_line(&escape_control_characters(&format!("error: {error}")))
        }
        Err(error) => print_to_stderr(format!("error: {error}")),
        Ok(()) => {}
    }
    mcp_fn_stdio::logging::stop_export();
    stderr::flush();
    result.map_or_else(|error| error.exit_code(), |()| ExitCode::SUCCESS)
}

impl FromArgMatches for Commands {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.subcommand().map(|(name, matches)| (name.into(), matches.clone()))))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Subcommand for Commands {
    fn augment_subcommands(parser: Command) -> Command {
        parser.subcommands(create_subcommands())
    }

    fn augment_subcommands_for_update(parser: Command) -> Command {
        Self::augment_subcommands(parser)
    }

    fn has_subcommand(name: &str) -> bool {
        create_subcommands().any(|command| command.get_name() == name)
    }
}
