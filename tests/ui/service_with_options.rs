use mcp_fn::prelude::*;

struct Db;

#[mcp_service(read_only)]
impl Db {
    #[mcp_tool]
    fn count(&self) {}
}

fn main() {}
