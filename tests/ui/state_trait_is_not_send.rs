use mcp_fn::prelude::*;

trait Mailer {}

#[mcp_tool]
fn send_mail(_mailer: State<dyn Mailer>) {}

fn main() {}
