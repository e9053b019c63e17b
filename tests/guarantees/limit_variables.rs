//! The limits' environment variables, under the launcher of a build without the `cli` feature.

use std::io::Write;
use std::process::{Command, ExitCode, Output, Stdio};

use mcp_fn::Item;
use mcp_fn_core::ServerBuilder;

use crate::child::create_child_command;
use crate::launcher::Main;
use crate::support::assert_contains;

fn run_server() -> ! {
    let builder = ServerBuilder::<Main>::new("limited", "1")
        .item(Item::tool("first", async |(), _| Ok(())))
        .item(Item::tool("second", async |(), _| Ok(())))
        .limits(|limits| limits.page_size = 2);
    std::process::exit(i32::from(builder.run() != ExitCode::SUCCESS))
}

fn list_tools(command: &mut Command, page_size: &str) -> Output {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.env("MCP_PAGE_SIZE", page_size).spawn().unwrap();
    // A server that rejects the variable may exit before the request is written.
    let _ = writeln!(
        child.stdin.take().unwrap(),
        r#"{{"jsonrpc":"2.0","id":1,"method":"tools/list"}}"#
    );
    child.wait_with_output().unwrap()
}

#[test]
fn a_variable_overrides_the_limit_in_the_code() {
    let Some(mut command) = create_child_command() else { run_server() };
    let first_page = String::from_utf8(list_tools(&mut command, "1").stdout).unwrap();
    assert_contains(&first_page, &[r#""first""#, "nextCursor"]);
    let unset = String::from_utf8(list_tools(&mut command, "").stdout).unwrap();
    assert_contains(&unset, &[r#""first""#, r#""second""#]);
}

#[test]
fn an_invalid_variable_is_an_error_that_names_it() {
    let Some(mut command) = create_child_command() else { run_server() };
    let output = list_tools(&mut command, "many");
    assert!(!output.status.success());
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_contains(&stderr, &["MCP_PAGE_SIZE", "many", "a whole number"]);
}
