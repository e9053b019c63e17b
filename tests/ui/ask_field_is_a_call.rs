use mcp_fn::prelude::*;

#[mcp_tool]
fn delete(_ids: Vec<u64>, #[ask("Delete {ids.len()} issues?")] _sure: Confirm) {}

fn main() {}
