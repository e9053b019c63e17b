//! Resources at URI templates.

use std::collections::BTreeMap;

use mcp_fn::prelude::*;
use mcp_fn::{BuildError, Item, Revision, RpcError, ServerBuilder};

use crate::support::{Peer, assert_contains};

#[mcp_resource(uri = "book://{title}/{+page}{?line,mark}")]
fn page(title: String, page: String, line: Option<u32>, mark: Option<String>) -> String {
    format!("{title}|{page}|{line:?}|{mark:?}")
}

#[mcp_resource(uri = "book://{title}/index")]
fn index(title: String) -> String {
    format!("index of {title}")
}

#[mcp_resource(uri = "book://atlas/index")]
fn atlas() -> &'static str {
    "fixed"
}

#[mcp_resource(uri = "disk://{+path}")]
fn disk(#[arg(any_path)] path: String) -> String {
    path
}

#[mcp_resource(uri = "menu://café du coin/{dish}")]
fn menu(dish: String) -> String {
    dish
}

#[mcp_resource(uri = "slow://{+a}/{+b}/{+c}/{+d}.end")]
fn slow(a: &str, b: &str, c: &str, d: &str) -> String {
    [a, b, c, d].concat()
}

fn read(uri: &str) -> Result<String, String> {
    let mut peer = Peer::new(&mcp_fn::server!().build().unwrap(), Revision::LATEST);
    let reply = peer.request("resources/read", json!({ "uri": uri }));
    if let Some(text) = reply["result"]["contents"][0]["text"].as_str() {
        return Ok(text.into());
    }
    assert_eq!(reply["error"]["code"], RpcError::INVALID_PARAMS);
    Err(reply["error"]["message"].as_str().unwrap().into())
}

#[test]
fn plain_reserved_and_query_variables_are_bound() {
    assert_eq!(read("book://a/b/c").unwrap(), "a|b/c|None|None");
    assert_eq!(read("book://a/b?mark=x+y&line=3").unwrap(), r#"a|b|Some(3)|Some("x+y")"#);
    assert_eq!(read("book://a/b?line=").unwrap(), "a|b|None|None");
    assert_contains(&read("book://a").unwrap_err(), &["not found"]);
}

#[test]
fn values_are_decoded_once_after_matching() {
    assert_eq!(read("book://a%2Fb/%252e%252e%3F").unwrap(), "a/b|%2e%2e?|None|None");
    assert_contains(&read("book://%FF/b").unwrap_err(), &["`title`", "UTF-8"]);
}

#[test]
fn a_templates_own_text_matches_as_written_and_as_a_client_encodes_it() {
    assert_eq!(read("menu://café du coin/soup").unwrap(), "soup");
    assert_eq!(read("menu://caf%C3%A9%20du%20coin/soup").unwrap(), "soup");
}

#[test]
fn a_variable_that_does_not_fit_is_named() {
    assert_contains(&read("book://a/b?line=x").unwrap_err(), &["line: expected an integer"]);
    assert_contains(&read("book://a/b?lime=1").unwrap_err(), &["`line`?"]);
}

#[test]
fn a_value_that_could_leave_a_folder_needs_any_path() {
    for path in ["..", "a/../b", "%2e%2E/b", "/etc", "%2Fetc", "a%5C..%5Cb", "C:%5Cx", "a%00"] {
        assert_contains(&read(&format!("book://a/{path}")).unwrap_err(), &["`page`"]);
    }
    assert_contains(&read("book://a/b?mark=../c").unwrap_err(), &["`mark`"]);
    assert_eq!(read("book://a/b..c/..d").unwrap(), "a|b..c/..d|None|None");
    assert_eq!(read("disk:///a/../b").unwrap(), "/a/../b");
}

#[test]
fn the_most_specific_match_wins() {
    assert_eq!(read("book://atlas/index").unwrap(), "fixed");
    assert_eq!(read("book://novel/index").unwrap(), "index of novel");
}

#[test]
fn each_of_many_templates_is_found_wherever_they_differ() {
    let families = [
        ("a://N/{x}", "a://N/v"),
        ("b://rowN{x}", "b://rowNv"),
        ("c://{x}ofN", "c://vofN"),
        ("d://{x}N{y}", "d://vNv"),
        ("e://café N/{x}", "e://café N/v"),
        ("f://café N{x}", "f://caf%C3%A9%20Nv"),
        ("g://%20éN/{x}", "g://%20%C3%A9N/v"),
        ("h://{x}Né", "h://%25N%C3%A9"),
    ];
    let number = |n: u8| {
        families.map(|pair| <[_; 2]>::from(pair).map(|text| text.replace('N', &n.to_string())))
    };
    let all: Vec<_> = (10..60).flat_map(number).collect();
    let builder = all.iter().fold(ServerBuilder::new("a", "1"), |builder, [template, _]| {
        let own = template.clone();
        let handler = move |_: BTreeMap<String, String>, _| std::future::ready(Ok(own.clone()));
        builder.item(Item::resource(template, handler))
    });
    let mut peer = Peer::new(&builder.build().unwrap(), Revision::LATEST);
    for [template, uri] in all {
        let reply = peer.request("resources/read", json!({ "uri": uri }));
        assert_eq!(reply["result"]["contents"][0]["text"], template, "{reply}");
    }
}

#[test]
fn a_long_uri_that_almost_matches_is_answered() {
    let uri = format!("slow://{}.end.", "a/".repeat(30_000));
    assert_contains(&read(&uri).unwrap_err(), &["not found"]);
}

#[test]
fn a_template_that_could_never_match_is_refused_at_start() {
    let syntax = &["scheme", "`{x}`", "`{+x}`", "`{?a,b}`"][..];
    let cases = [
        ("{x}", syntax),
        ("a://{x", syntax),
        ("a://{#x}", syntax),
        ("a://{?x}/b", syntax),
        ("a://{x}/{x}", &["variable", "twice"]),
        ("a://b?c=1{?x}", &["both", "`?`", "`{?…}`"]),
    ];
    for (uri, expected_substrings) in cases {
        let item = Item::resource(uri, |_: BTreeMap<String, String>, _| async { Ok("") });
        let built = ServerBuilder::new("a", "1").item(item).build();
        let Err(BuildError::Invalid { item, reason }) = built else {
            panic!("expected `BuildError::Invalid` for {uri}, got {:?}", built.err())
        };
        assert_contains(&item, &[uri]);
        assert_contains(&reason, expected_substrings);
    }
}
