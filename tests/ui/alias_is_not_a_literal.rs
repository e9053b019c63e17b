use mcp_fn::prelude::*;

#[mcp_tool]
fn search(#[arg(alias = q)] _query: String) {}

fn main() {}
