use mcp_fn::prelude::*;

#[mcp_tool]
fn search(_query: String, #[arg(alias = "query")] _filter: String) {}

fn main() {}
