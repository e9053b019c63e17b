use mcp_fn::prelude::*;

#[mcp_service]
struct Db;

fn main() {}
