use mcp_fn::prelude::*;

struct Db;

#[mcp_service]
impl Db {
    #[mcp_tool]
    fn clear(self) {}
}

fn main() {}
