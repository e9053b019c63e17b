use mcp_fn::prelude::*;

struct Db;

#[mcp_service]
impl Db {
    #[mcp_tool]
    fn clear(self: Box<Self>) {}
}

fn main() {}
