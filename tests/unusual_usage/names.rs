//! Names that could clash with each other, or with the expansion's.

use mcp_fn::Server;
use mcp_fn::prelude::*;

use crate::{call_text, get_argument_names};

fn server() -> Server {
    mcp_fn::server!(shadowed).build().unwrap()
}

#[test]
fn raw_identifiers_lose_their_prefix() {
    #[mcp_tool]
    fn r#match(r#type: String) -> String {
        r#type
    }
    assert_eq!(call_text(&server(), "match", json!({ "type": "a" })), "a");
}

#[test]
fn a_parameter_may_be_named_like_the_function_or_our_locals() {
    #[mcp_tool]
    fn parameters(parameters: u8, __mcp_0: u8, __mcp_values: u8) -> String {
        format!("{parameters}{__mcp_0}{__mcp_values}")
    }
    let sent = json!({ "parameters": 1, "_mcp_0": 2, "_mcp_values": 3 });
    assert_eq!(call_text(&server(), "parameters", sent), "123");
}

#[test]
fn an_underscore_stays_only_where_the_name_is_taken() {
    #[mcp_tool]
    fn underscores(_x: u8, x: u8, _y: u8) -> u8 {
        x
    }
    assert_eq!(get_argument_names(&server(), "underscores"), ["_x", "x", "y"]);
    assert_eq!(call_text(&server(), "underscores", json!({ "_x": 1, "x": 2, "y": 3 })), "2");
}

#[expect(dead_code, unused_macros, reason = "the names are only there to be in the way")]
mod shadowed {
    struct Result;
    struct Option;
    struct Box;
    struct String;
    struct Vec;
    struct Ok;
    struct Err;
    struct Some;
    struct None;
    mod std {}
    mod core {}
    macro_rules! vec {
        () => {};
    }
    macro_rules! format {
        () => {};
    }
    macro_rules! concat {
        () => {};
    }

    #[mcp_fn::mcp_tool(timeout = "1m", meta = { "a": [1] })]
    async fn amid_shadows(#[arg(default = "a", min_length = 1)] text: &str) -> usize {
        text.len()
    }

    #[mcp_fn::mcp_prompt]
    fn asks(r#type: &str, #[ask("Use {type}?")] _sure: mcp_fn::Confirm) -> &str {
        r#type
    }
}

#[test]
fn the_prelude_may_be_shadowed() {
    assert_eq!(call_text(&server(), "amid_shadows", json!({ "text": "abc" })), "3");
}

#[test]
fn naming_a_module_gives_no_warning_about_imports() {
    let server = mcp_fn::ServerBuilder::new("named", "1").mount(mcp_fn::module!(shadowed));
    assert_eq!(server.build().unwrap().tools().len(), 1);
}
