use mcp_fn::prelude::*;

struct Store<'a>(&'a str);

#[mcp_service]
impl Store<'_> {
    #[mcp_tool]
    fn count(&self) {}
}

fn main() {}
