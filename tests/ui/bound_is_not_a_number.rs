use mcp_fn::prelude::*;

const LOWER: &str = "1";

#[mcp_tool]
fn search(#[arg(min = LOWER)] limit: u32) -> String {
    format!("{limit:?}")
}

fn main() {}
