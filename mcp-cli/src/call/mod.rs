//! The `call`, `read` and `prompt` commands, which are a client of the server in this process.

mod arguments;
mod elicitation;
mod output;
mod terminal;

use std::sync::Arc;
use std::time::Duration;

use clap::{Arg, ArgMatches, Command};
use mcp_fn_client::{Client, Error};
use mcp_fn_core::protocol::{LogLevel, PromptResult, ResourceResult, RpcError, ToolResult};
use mcp_fn_core::{Server, json, nearest};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use self::output::Output;
use self::terminal::Terminal;
use crate::console::Console;
use crate::error::{CommandError, CommandResult};
use crate::flags::{create_switch, get_value, get_values};

/// The default timeout is effectively infinite, since the user can press Ctrl-C.
const NO_TIMEOUT: Duration = Duration::from_secs(366 * 24 * 3600);

pub(crate) fn create_commands() -> [Command; 3] {
    let create_command = |name, target, about| {
        Command::new(name).about(about).args([
            Arg::new("target").value_name(target).required(true).help("As `list` shows it"),
            create_switch("json", "Print the whole result as JSON"),
            (Arg::new("save").long("save").value_name("FOLDER"))
                .help("Save images, audio and other binary content in this directory"),
            (Arg::new("timeout").long("timeout").value_name("TIME"))
                .value_parser(humantime::parse_duration)
                .help("Time out after this duration, such as 30s"),
        ])
    };
    let arguments = (Arg::new("arguments").value_name("KEY=VALUE").num_args(1..))
        .action(clap::ArgAction::Append)
        .help("The arguments. Or one JSON object, or - to read that from stdin");
    [
        create_command("call", "TOOL", "Call a tool").arg(&arguments),
        create_command("read", "URI", "Read a resource"),
        create_command("prompt", "NAME", "Render a prompt").arg(&arguments),
    ]
}

/// Builds one request from the command line, sends it and prints its result.
pub(crate) struct Request<'a> {
    pub server: &'a Server,
    pub console: &'a Console,
    pub matches: &'a ArgMatches,
}

impl Request<'_> {
    pub async fn call_tool(&self) -> CommandResult {
        let tool = self.server.tool(self.target());
        // The server reports an unknown tool, and suggests the nearest name.
        let schema = tool.map(|tool| tool.input_schema).unwrap_or_default();
        let params = self.build_params(&schema)?;
        let output = self.create_output()?;
        let result_json = self.send_request("tools/call", params).await?;
        let result: ToolResult = parse_result(&result_json)?;
        output.print_tool_result(&result, &result_json)?;
        // Invalid arguments are an ordinary tool error, so only the text identifies them.
        let validation_error_prefix = format!("Invalid arguments for `{}`:", self.target());
        match result.is_error.then(|| result.text()) {
            None => Ok(()),
            Some(text) if text.starts_with(&validation_error_prefix) => {
                Err(CommandError::Usage(text))
            }
            Some(text) => Err(CommandError::Failed(text)),
        }
    }

    pub async fn read_resource(&self) -> CommandResult {
        let output = self.create_output()?;
        let result_json = match self
            .send_request("resources/read", json!({ "uri": self.target() }).to_string())
            .await
        {
            Err(CommandError::Usage(text)) if text.starts_with("Resource not found") => {
                return Err(CommandError::Usage(text + &self.suggest_uri()));
            }
            result => result?,
        };
        output.print_resource_result(&parse_result::<ResourceResult>(&result_json)?, &result_json)
    }

    pub async fn get_prompt(&self) -> CommandResult {
        let schema = json!({ "additionalProperties": { "type": "string" } });
        let params = self.build_params(&schema)?;
        let output = self.create_output()?;
        let result_json = self.send_request("prompts/get", params).await?;
        output.print_prompt_result(&parse_result::<PromptResult>(&result_json)?, &result_json)
    }

    fn target(&self) -> &str {
        get_value(self.matches, "target").unwrap_or_default()
    }

    fn create_output(&self) -> CommandResult<Output<'_>> {
        Output::new(self.console, self.matches, self.target())
    }

    fn build_params(&self, schema: &Value) -> CommandResult<String> {
        let raw_arguments: Vec<_> = get_values(self.matches, "arguments").collect();
        let arguments = match raw_arguments[..] {
            ["-"] => arguments::parse_object(&std::io::read_to_string(&self.console.input)?),
            [text] if text.trim_start().starts_with('{') => arguments::parse_object(text),
            _ => arguments::parse_pairs(&raw_arguments, schema),
        };
        let arguments = arguments.map_err(CommandError::Usage)?;
        Ok(json::build_object(|params| {
            params.write_string("name", self.target());
            params.write_raw("arguments", &arguments);
        }))
    }

    fn suggest_uri(&self) -> String {
        let resources = [self.server.resources(), self.server.resource_templates()].concat();
        let nearest_uri =
            nearest(self.target(), resources.iter().map(|resource| resource.uri.as_str()));
        nearest_uri.map(|uri| format!("\nThe nearest in the list is {uri}")).unwrap_or_default()
    }

    /// Returns the JSON text of the result.
    async fn send_request(&self, method: &str, params: String) -> CommandResult<String> {
        let params = RawValue::from_string(params).map_err(std::io::Error::from)?;
        let terminal = Arc::new(Terminal::new(self.console.input.try_clone()?));
        let [progress_terminal, log_terminal, form_terminal, url_terminal] =
            std::array::from_fn(|_| Arc::clone(&terminal));
        let timeout = self.matches.get_one("timeout").copied().unwrap_or(NO_TIMEOUT);
        let client = Client::builder()
            .timeout(timeout)
            .total_timeout(timeout)
            .message_bytes(usize::MAX)
            .on_progress(move |progress| progress_terminal.show_progress(&progress))
            .on_log(LogLevel::Info, move |log| log_terminal.print_message(&log.text()))
            .on_form(move |form| elicitation::elicit_form(Arc::clone(&form_terminal), form))
            .on_visit(move |visit| elicitation::elicit_url(Arc::clone(&url_terminal), visit));
        let result = async {
            client.in_process(self.server).await?.request::<Box<RawValue>>(method, params).await
        };
        let result = result.await;
        terminal.close();
        result.map(|result_json| Box::<str>::from(result_json).into()).map_err(
            |error| match error {
                Error::Rpc(error) if error.code() == RpcError::INVALID_PARAMS => {
                    CommandError::Usage(error.message().into())
                }
                other => CommandError::Failed(other.to_string()),
            },
        )
    }
}

fn parse_result<'a, T: serde::Deserialize<'a>>(result_json: &'a str) -> CommandResult<T> {
    json::parse(result_json)
        .map_err(|error| CommandError::Failed(format!("the result cannot be read: {error}")))
}
