use mcp_fn::prelude::*;

trait Store {
    fn count(&self);
    fn clear(&self);
}

struct Db;

#[mcp_service]
impl Store for Db {
    #[mcp_tool]
    fn count(&self) {}

    #[mcp_tool]
    fn clear(&self) {}
}

fn main() {}
