//! What `server!` gathers, and what it refuses to start with.

use mcp_fn::{Item, ServerBuilder};

use crate::support::assert_contains;

/// A module with some functions, and a `builder` for them.
macro_rules! modules {
    ($($name:ident { $($item:item)* })*) => {$(
        mod $name {
            #[allow(unused_imports)]
            use mcp_fn::prelude::*;
            $($item)*
            #[allow(dead_code)]
            pub fn builder() -> mcp_fn::ServerBuilder {
                mcp_fn::server!()
            }
        }
    )*};
}

modules! {
    shop {
        #[mcp_tool] fn sell() {}
        pub mod till { #[mcp_fn::mcp_tool] fn count() {} }
        pub fn with_neighbour() -> mcp_fn::ServerBuilder { mcp_fn::server!(super::shopping, till) }
    }
    shopping { #[mcp_tool] fn buy() {} }
    empty {}
    stateful { #[mcp_tool] fn query(_db: State<String>) {} }
    twins {
        #[mcp_tool(name = "same")] fn first() {}
        #[mcp_tool(name = "same")] fn second() {}
    }
    twin_templates {
        #[mcp_resource(uri = "a://{x}")] fn first(x: String) -> String { x }
        #[mcp_resource(uri = "a://{y}")] fn second(y: String) -> String { y }
    }
    bad_default { #[mcp_tool] fn page(#[arg(default = 0, min = 1)] _size: u8) {} }
    bad_bound { #[mcp_tool] fn name(#[arg(max = 5)] _text: bool) {} }
}

fn names(builder: ServerBuilder) -> Vec<String> {
    builder.build().unwrap().tools().into_iter().map(|tool| tool.name).collect()
}

#[track_caller]
fn refuses(builder: ServerBuilder, parts: &[&str]) {
    assert_contains(&builder.build().map(drop).unwrap_err().to_string(), parts);
}

fn with_tool(name: &str) -> ServerBuilder {
    empty::builder().item(Item::tool(name, |(), _| async { Ok(()) }))
}

#[test]
fn a_server_has_its_own_module_and_those_below() {
    assert_eq!(names(shop::builder()), ["count", "sell"]);
}

#[test]
fn other_modules_join_when_named_and_only_once() {
    assert_eq!(names(shop::with_neighbour()), ["buy", "count", "sell"]);
    assert_eq!(names(empty::builder().mount(mcp_fn::module!(crate::startup::shopping))), ["buy"]);
}

#[test]
fn the_name_and_version_come_from_cargo() {
    let server = shop::builder().build().unwrap();
    assert_eq!(server.info().name, env!("CARGO_PKG_NAME"));
    assert_eq!(server.info().version, env!("CARGO_PKG_VERSION"));
}

#[test]
fn an_empty_server_or_module_is_refused() {
    refuses(empty::builder(), &["startup::empty", file!()]);
    refuses(shop::builder().mount(mcp_fn::module!(empty)), &["empty"]);
}

#[test]
fn a_missing_or_doubled_state_is_refused() {
    refuses(stateful::builder(), &["fn query", file!(), "String", ".state("]);
    refuses(stateful::builder().state(String::new()).state(String::new()), &["two values"]);
}

#[test]
fn a_clash_names_both_functions() {
    refuses(twins::builder(), &["fn first", "fn second", file!()]);
    refuses(twin_templates::builder(), &["fn first", "fn second"]);
}

#[test]
fn options_that_cannot_hold_are_refused() {
    refuses(bad_default::builder(), &["fn page", "`size`", "default"]);
    refuses(bad_bound::builder(), &["`text`", "max_length"]);
    refuses(shop::builder().limits(|limits| limits.running_calls = 0), &["running_calls"]);
}

#[test]
fn a_tool_name_that_the_specification_forbids_is_refused() {
    for name in ["", "two words", "a/b", "é", &"a".repeat(129)] {
        refuses(with_tool(name), &["name"]);
    }
    for name in ["A.b-c_9", &"a".repeat(128)] {
        assert_eq!(names(with_tool(name)), [name]);
    }
}
