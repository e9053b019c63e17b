use mcp_fn::prelude::*;

#[mcp_service]
trait Store {
    #[mcp_tool]
    fn count(&self);
}

fn main() {}
