use mcp_fn::prelude::*;

#[mcp_type]
struct Deletion {
    id: u64,
}

#[mcp_tool]
fn delete(#[arg(flatten)] _args: Deletion, #[ask("Delete {args.idd}?")] _sure: Confirm) {}

fn main() {}
