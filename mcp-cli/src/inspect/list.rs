//! The `list` command.

use clap::ArgMatches;
use mcp_fn_core::Server;
use mcp_fn_core::protocol::{PromptInfo, ResourceInfo, ToolInfo};

use crate::console::Console;
use crate::error::CommandResult;
use crate::schema::list_fields;

pub(crate) fn run_list(server: &Server, console: &Console, matches: &ArgMatches) -> CommandResult {
    if matches.get_flag("json") {
        return Ok(console.print_json(super::serialize_lists(server))?);
    }
    let resources = [server.resources(), server.resource_templates()].concat();
    let sections: [(_, String); 3] = [
        ("Tools", server.tools().iter().map(format_tool).collect()),
        ("Resources", resources.iter().map(format_resource).collect()),
        ("Prompts", server.prompts().iter().map(format_prompt).collect()),
    ];
    let nonempty_sections = sections.iter().filter(|(_, items)| !items.is_empty());
    let text: Vec<_> =
        nonempty_sections.map(|(heading, items)| format!("{heading}\n{items}")).collect();
    Ok(console.print(&text.join("\n"))?)
}

fn format_tool(tool: &ToolInfo) -> String {
    let hints = tool.hints.unwrap_or_default();
    let annotation = match (hints.read_only, hints.destructive) {
        (Some(true), _) => Some("read-only"),
        (_, Some(true)) => Some("destructive"),
        _ => None,
    };
    let mut text = format_row(2, &tool.name, annotation, tool.description.as_deref());
    for field in list_fields(&tool.input_schema) {
        text += &format_row(
            4,
            &format!("{}=", field.name),
            Some(&field.format_summary()),
            field.description(),
        );
    }
    text
}

fn format_resource(resource: &ResourceInfo) -> String {
    format_row(2, &resource.uri, resource.mime_type.as_deref(), resource.description.as_deref())
}

fn format_prompt(prompt: &PromptInfo) -> String {
    let mut text = format_row(2, &prompt.name, None, prompt.description.as_deref());
    for argument in &prompt.arguments {
        let annotation = (!argument.required).then_some("optional");
        text += &format_row(
            4,
            &format!("{}=", argument.name),
            annotation,
            argument.description.as_deref(),
        );
    }
    text
}

/// One line, with the first paragraph of the description.
fn format_row(
    indent: usize,
    name: &str,
    annotation: Option<&str>,
    description: Option<&str>,
) -> String {
    let annotation = annotation.map(|annotation| format!(" ({annotation})")).unwrap_or_default();
    let summary = description.and_then(|text| text.split("\n\n").next()).unwrap_or_default();
    let label = format!("{:indent$}{name}{annotation}", "");
    format!("{label:38}  {}", summary.replace('\n', " ")).trim_end().to_owned() + "\n"
}
