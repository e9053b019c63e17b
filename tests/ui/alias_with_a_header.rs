use mcp_fn::prelude::*;

#[mcp_tool]
fn deploy(#[arg(header = "Region", alias = "zone")] _region: String) {}

fn main() {}
