//! The commands that show what a server advertises: `list`, `manifest` and `check`.

mod check;
mod dialect;
mod list;

pub(crate) use check::{is_portable_name, run_check};
use clap::{Arg, Command};
pub(crate) use list::run_list;
use mcp_fn_core::Server;
use serde_json::{Value, json};

use crate::console::Console;
use crate::error::CommandResult;
use crate::flags::create_switch;

pub(crate) fn create_commands() -> [Command; 3] {
    [
        Command::new("list")
            .about("Show the tools, resources and prompts")
            .arg(create_switch("json", "Print JSON")),
        Command::new("manifest").about("Print all that is advertised, as JSON to commit and diff"),
        Command::new("check")
            .about("Check for host incompatibilities and missing descriptions")
            .args([
                (Arg::new("name").long("name").value_name("NAME"))
                    .help("The name that it is installed under, in place of the server's"),
                create_switch("strict", "Fail on warnings too"),
            ]),
    ]
}

/// The four lists, under their names on the wire.
fn serialize_lists(server: &Server) -> Value {
    let mut templates = json!(server.resource_templates());
    for template in templates.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut)
    {
        let uri = template.remove("uri");
        template.extend(uri.map(|uri| ("uriTemplate".into(), uri)));
    }
    json!({
        "tools": server.tools(),
        "resources": server.resources(),
        "resourceTemplates": templates,
        "prompts": server.prompts(),
    })
}

pub(crate) fn run_manifest(server: &Server, console: &Console) -> CommandResult {
    let discover_result: Value =
        serde_json::from_str(&server.encode_discovery()).map_err(std::io::Error::from)?;
    let mut manifest = serialize_lists(server);
    manifest["serverInfo"] = json!(server.info());
    for key in ["capabilities", "instructions", "supportedVersions"] {
        if let Some(value) = discover_result.get(key) {
            manifest[key] = value.clone();
        }
    }
    Ok(console.print_json(manifest)?)
}
