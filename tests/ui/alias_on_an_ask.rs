use mcp_fn::prelude::*;

#[mcp_tool]
fn purge(#[arg(alias = "ok")] #[ask("Sure?")] _sure: Confirm) {}

fn main() {}
