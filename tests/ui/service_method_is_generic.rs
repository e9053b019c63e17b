use mcp_fn::prelude::*;

struct Db;

#[mcp_service]
impl Db {
    #[mcp_tool]
    fn store<T>(&self, _value: T) {}
}

fn main() {}
