use mcp_fn::prelude::*;

struct Db(std::cell::Cell<u8>);

#[mcp_service]
impl Db {
    #[mcp_tool]
    fn count(&self) {}

    #[mcp_tool]
    fn clear(&self) {}
}

fn main() {}
