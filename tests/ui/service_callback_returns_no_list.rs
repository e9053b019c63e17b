use mcp_fn::prelude::*;

struct Db;

#[mcp_service]
impl Db {
    #[mcp_prompt]
    fn describe(&self, #[arg(complete = Self::complete_table)] table: String) -> String {
        table
    }

    fn complete_table(&self, _: mcp_fn::Completion) -> String {
        String::new()
    }
}

fn main() {}
