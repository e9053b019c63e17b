use mcp_fn::prelude::*;

struct Store<T>(T);

#[mcp_service]
impl<T> Store<T> {
    #[mcp_tool]
    fn count(&self, #[arg(min = 1)] _limit: u8) {}

    #[mcp_prompt]
    fn describe(&self) -> String {
        String::new()
    }
}

fn main() {}
