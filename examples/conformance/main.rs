//! The server that the official conformance suite expects. The suite fixes the names and texts.
//!
//! `cargo run --example conformance --all-features -- serve --http 127.0.0.1:8080`
//!
//! It keeps no state of its own, so any replica can serve any request.

mod changes;
mod forms;
mod input_requests;
mod media;
mod prompts;
mod resources;
mod tasks;
mod tools;

fn main() -> std::process::ExitCode {
    mcp_fn::server!().item(tools::create_json_schema_tool()).run()
}
