use mcp_fn::prelude::*;

#[mcp_tool]
fn search(#[arg(description = "Row limit.")] limit: u32) -> String {
    format!("{limit:?}")
}

fn main() {}
