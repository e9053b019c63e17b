//! Unusual parameters.

use std::borrow::Cow;

use mcp_fn::Server;
use mcp_fn::prelude::*;

use crate::{call_text, get_argument_names};

type Measure = Box<dyn Fn(&mut String) -> usize + Send + Sync>;

fn server() -> Server {
    let measure: Measure = Box::new(|text| text.len());
    mcp_fn::server!().state(7_u8).state("label").state(measure).build().unwrap()
}

#[test]
fn cfg_removes_a_parameter_with_its_options() {
    #[mcp_tool]
    fn partial(
        #[cfg(not(test))]
        #[arg(default = 1)]
        gone: NoSuchType,
        #[cfg(test)] kept: u8,
    ) -> u8 {
        kept
    }
    #[mcp_prompt]
    fn partial_prompt(
        #[cfg(not(test))]
        #[arg(complete = no_such_function)]
        gone: String,
    ) -> &'static str {
        "text"
    }
    assert_eq!(get_argument_names(&server(), "partial"), ["kept"]);
    assert_eq!(call_text(&server(), "partial", json!({ "kept": 2 })), "2");
}

#[test]
fn a_parameter_may_be_a_pattern() {
    #[mcp_type]
    struct Point {
        x: u8,
        y: u8,
    }
    #[mcp_tool]
    fn area(#[arg(flatten)] Point { x, y }: Point) -> u8 {
        x * y
    }
    #[mcp_tool]
    fn patterns(
        State(base): State<u8>,
        _: Context,
        #[arg(rename = "pair")] (a, b): (u8, u8),
        mut total: u8,
    ) -> u8 {
        total += *base + a + b;
        total
    }
    let sent = json!({ "pair": [1, 2], "total": 100 });
    assert_eq!(call_text(&server(), "patterns", sent), "110");
    assert_eq!(call_text(&server(), "area", json!({ "x": 2, "y": 3 })), "6");
}

#[test]
fn the_result_may_borrow_from_the_arguments() {
    #[mcp_tool]
    async fn either<'a, 'b: 'a>(first: Option<&'b str>, second: &'a str) -> &'a str {
        first.unwrap_or(second)
    }
    assert_eq!(call_text(&server(), "either", json!({ "second": "b" })), "b");
    assert_eq!(call_text(&server(), "either", json!({ "first": "a", "second": "b" })), "a");
}

#[test]
fn cows_and_slices_are_arguments() {
    #[mcp_tool]
    fn join(glue: Cow<'_, str>, end: Cow<'static, str>, words: Vec<&str>, counts: &[u8]) -> String {
        format!("{}{counts:?}{end}", words.join(&glue))
    }
    let sent = json!({ "glue": "-", "end": ".", "words": ["a", "b"], "counts": [1] });
    assert_eq!(call_text(&server(), "join", sent), "a-b[1].");
}

#[test]
fn an_alias_is_what_it_stands_for() {
    type Base = State<u8>;
    type Name<'a> = &'a str;
    type Maybe = Option<u8>;
    #[mcp_tool]
    fn aliases(base: Base, name: Name<'_>, extra: Maybe) -> anyhow::Result<String> {
        Ok(format!("{name}{}{extra:?}", char::try_from(u32::from(*base) + 48)?))
    }
    assert_eq!(get_argument_names(&server(), "aliases"), ["extra", "name"]);
    assert_eq!(call_text(&server(), "aliases", json!({ "name": "n" })), "n7None");
}

#[test]
fn extractors_may_be_borrowed() {
    #[mcp_tool]
    async fn borrowed(base: &State<u8>, ctx: &Context) -> String {
        format!("{} {}", **base, ctx.method())
    }
    assert_eq!(call_text(&server(), "borrowed", json!({})), "7 tools/call");
}

#[test]
fn references_inside_a_state_are_its_own_affair() {
    #[mcp_tool]
    #[expect(clippy::type_complexity, reason = "an alias would hide the `&mut`")]
    fn inner(
        label: State<&'static str>,
        measure: State<Box<dyn Fn(&mut String) -> usize + Send + Sync>>,
    ) -> usize {
        measure(&mut (*label).into())
    }
    assert_eq!(call_text(&server(), "inner", json!({})), "5");
}
