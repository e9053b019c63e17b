use mcp_fn::prelude::*;

struct Db(std::cell::Cell<u8>);

#[mcp_service]
impl Db {
    #[mcp_tool]
    async fn count(&self) {}
}

fn main() {}
