//! Which errors the model reads, and which only the log does.

use std::error::Error;
use std::io;

use anyhow::Context as _;
use mcp_fn::prelude::*;
use mcp_fn::{Revision, RpcError};

use crate::support::{Peer, assert_contains, read_log};

fn secret<T>() -> io::Result<T> {
    Err(io::Error::other("hunter2"))
}

/// It can be serialized, which must not make it a success.
#[mcp_type]
#[derive(Debug)]
struct Plain(String);

macro_rules! tools {
    ($($name:ident -> $type:ty = $value:expr;)*) => {$(
        #[mcp_tool]
        async fn $name() -> $type {
            $value
        }
    )*};
}

tools! {
    told -> Result<u8, ToolError> = Err(ToolError::new("Try again."));
    string -> Result<u8, String> = Err("Try again.".into());
    literal -> Result<u8, &'static str> = Err("Try again.");
    exposed -> Result<u8, ToolError> = secret().map_err(ToolError::expose);
    direct -> io::Result<u8> = secret();
    converted -> Result<u8, ToolError> = Ok(secret()?);
    boxed -> Result<u8, Box<dyn Error>> = Ok(secret()?);
    chained -> anyhow::Result<u8> = secret().context("opening the vault");
    bailed -> anyhow::Result<u8> = anyhow::bail!("hunter2");
    plain -> Result<u8, Plain> = Err(Plain("hunter2".into()));
    panicked -> u8 = panic!("hunter{}", 2);
    protocol -> Result<u8, ToolError> = Err(RpcError::new(-31999, "No."))?;
    wrapped_protocol -> anyhow::Result<u8> = Err(RpcError::new(-31999, "No.")).context("asking");
}

#[mcp_resource(uri = "vault://key")]
fn key() -> io::Result<String> {
    secret()
}

#[mcp_prompt]
fn brief() -> String {
    panic!("hunter2")
}

fn peer() -> Peer {
    read_log();
    Peer::new(&mcp_fn::server!().build().unwrap(), Revision::LATEST)
}

/// The line of the log that a masked error refers to.
#[track_caller]
fn logged(masked: &str) -> String {
    assert!(masked.starts_with("Internal error.") && !masked.contains("hunter2"), "{masked}");
    let reference = masked.trim_end_matches('.').rsplit(' ').next().unwrap();
    let log = read_log();
    let before = &log[..log.find(reference).expect("the reference is in the log")];
    before.rsplit("ERROR").next().unwrap().into()
}

#[test]
fn tool_errors_and_strings_are_for_the_model() {
    for name in ["told", "string", "literal"] {
        assert_eq!(peer().call_error(name, "{}"), "Try again.");
    }
    assert_eq!(peer().call_error("exposed", "{}"), "hunter2");
}

#[test]
fn other_errors_and_panics_are_masked_and_logged_under_a_reference() {
    let mut peer = peer();
    for name in ["direct", "converted", "boxed", "chained", "bailed", "plain", "panicked"] {
        assert_contains(&logged(&peer.call_error(name, "{}")), &["hunter2", name]);
    }
    assert_contains(&logged(&peer.call_error("chained", "{}")), &["opening the vault: hunter2"]);
}

#[test]
fn resources_and_prompts_are_masked_too() {
    for (method, params) in [
        ("resources/read", json!({ "uri": "vault://key" })),
        ("prompts/get", json!({ "name": "brief" })),
    ] {
        let error = peer().request_error(method, params);
        assert_eq!(error["code"], RpcError::INTERNAL_ERROR);
        assert_contains(&logged(error["message"].as_str().unwrap()), &["hunter2"]);
    }
}

#[test]
fn a_json_rpc_error_stays_one_through_the_question_mark() {
    for name in ["protocol", "wrapped_protocol"] {
        let error = peer().request_error("tools/call", json!({ "name": name }));
        assert_eq!(error, json!({ "code": -31999, "message": "No." }));
    }
}
