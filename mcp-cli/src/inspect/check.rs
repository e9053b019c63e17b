//! The `check` command.

use clap::ArgMatches;
use mcp_fn_core::Server;
use mcp_fn_core::protocol::ToolInfo;
use serde_json::json;

use super::dialect;
use crate::console::Console;
use crate::error::{CommandError, CommandResult};
use crate::flags::get_value;
use crate::schema::list_fields;

/// The longest tool name that model APIs accept, with the host's prefix.
const MAX_TOOL_NAME_LENGTH: usize = 64;

#[derive(Default)]
struct Findings {
    errors: Vec<String>,
    warnings: Vec<String>,
}

pub(crate) fn run_check(server: &Server, console: &Console, matches: &ArgMatches) -> CommandResult {
    let name = get_value(matches, "name").unwrap_or(&server.info().name);
    let tools = server.tools();
    let mut findings = Findings::default();
    if !is_portable_name(name) {
        findings.errors.push(format!("server {name}: {INVALID_NAME_MESSAGE}"));
    }
    for tool in &tools {
        findings.check_tool(tool, name);
    }
    findings.errors.extend(server.find_unreadable_arguments());
    findings.warnings.extend_from_slice(server.warnings());
    for resource in [server.resources(), server.resource_templates()].concat() {
        findings.check_description(
            &format!("resource {}", resource.uri),
            resource.description.as_deref(),
        );
    }
    for prompt in server.prompts() {
        let item_label = format!("prompt {}", prompt.name);
        findings.check_description(&item_label, prompt.description.as_deref());
        for argument in &prompt.arguments {
            findings.check_parameter(&item_label, &argument.name, argument.description.as_deref());
        }
    }
    if tools.len() > server.limits().page_size {
        findings
            .warnings
            .push("some hosts read only the first page of tools. Raise `page_size`".into());
    }

    for (level, messages) in [("fault", &findings.errors), ("warning", &findings.warnings)] {
        messages.iter().try_for_each(|finding| console.print(&format!("{level}: {finding}")))?;
    }
    console.print(&format_size_report(&tools))?;
    let error_count = findings.errors.len();
    let warning_count = findings.warnings.len();
    let totals = format!(
        "{}, {}",
        format_count(error_count, "fault"),
        format_count(warning_count, "warning")
    );
    if error_count > 0 || (warning_count > 0 && matches.get_flag("strict")) {
        return Err(CommandError::Failed(totals));
    }
    Ok(console.print(&totals)?)
}

const INVALID_NAME_MESSAGE: &str = "model APIs take only letters, digits, _ and - in a name";

/// Whether `name` can be part of a host's prefixed tool name.
pub(crate) fn is_portable_name(name: &str) -> bool {
    !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

impl Findings {
    fn check_tool(&mut self, tool: &ToolInfo, server: &str) {
        let item_label = format!("tool {}", tool.name);
        self.check_description(&item_label, tool.description.as_deref());
        if !is_portable_name(&tool.name) {
            self.errors.push(format!("{item_label}: {INVALID_NAME_MESSAGE}"));
        }
        let prefixed_name = format!("mcp__{server}__{}", tool.name);
        if prefixed_name.len() > MAX_TOOL_NAME_LENGTH {
            self.errors.push(format!(
                "{item_label}: a host calls it {prefixed_name}, which is over {MAX_TOOL_NAME_LENGTH} characters. Shorten a name"
            ));
        }
        let mut errors = dialect::find_incompatibilities(&tool.input_schema);
        if let Some(schema) = &tool.output_schema {
            errors.extend(dialect::find_invalid_patterns(schema, "outputSchema"));
        }
        self.errors.extend(errors.iter().map(|error| format!("{item_label}: {error}")));
        for field in list_fields(&tool.input_schema) {
            self.check_parameter(&item_label, field.name, field.description());
        }
    }

    fn check_description(&mut self, item_label: &str, description: Option<&str>) {
        if is_blank(description) {
            self.errors
                .push(format!("{item_label}: no description. Write a doc comment on its function"));
        }
    }

    fn check_parameter(&mut self, item_label: &str, name: &str, description: Option<&str>) {
        if is_blank(description) {
            self.warnings.push(format!(
                "{item_label}: `{name}` has no description. Write a doc comment on it"
            ));
        }
    }
}

fn is_blank(description: Option<&str>) -> bool {
    description.is_none_or(|text| text.trim().is_empty())
}

/// The size matters because a host sends the tool list to the model with every request.
fn format_size_report(tools: &[ToolInfo]) -> String {
    let mut sizes: Vec<_> =
        tools.iter().map(|tool| (json!(tool).to_string().len(), &tool.name)).collect();
    sizes.sort_by_key(|&(bytes, _)| std::cmp::Reverse(bytes));
    let largest_tools: String =
        sizes.iter().take(3).map(|(bytes, name)| format!("\n{bytes:8}  {name}")).collect();
    let total_bytes = json!(tools).to_string().len();
    format!(
        "The list of {} costs {total_bytes} bytes.{largest_tools}",
        format_count(tools.len(), "tool")
    )
}

fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
