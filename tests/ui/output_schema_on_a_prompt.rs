use mcp_fn::prelude::*;

#[mcp_prompt(output_schema = false)]
fn greet() -> String {
    String::new()
}

fn main() {}
