use mcp_fn::prelude::*;

struct Db;

#[mcp_service]
impl Db {
    #[mcp_tool]
    fn count(&self) -> u8 {
        self.
    }
}

fn main() {}
