use mcp_fn::prelude::*;

#[mcp_resource(uri = "notes://{name}")]
fn note(#[arg(alias = "title")] name: String) -> String {
    name
}

fn main() {}
