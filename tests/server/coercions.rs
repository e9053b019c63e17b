//! Coercions of the values that hosts and models send.

use std::collections::BTreeMap;

use mcp_fn::Revision;
use mcp_fn::prelude::*;

use crate::echo::create_echo;
use crate::support::{Peer, assert_contains};
use crate::types::*;

#[mcp_tool]
fn find(page: Option<u32>, tags: Option<Vec<String>>) -> String {
    format!("{page:?} {tags:?}")
}

#[mcp_tool]
fn act(#[arg(flatten)] action: Internal) -> String {
    format!("{action:?}")
}

fn create_peer() -> Peer {
    Peer::new(&mcp_fn::server!().build().unwrap(), Revision::LATEST)
}

#[test]
fn an_empty_array_is_no_arguments() {
    assert_eq!(create_peer().call_text("find", "[ ]"), "None None");
}

#[test]
fn null_for_a_property_of_another_variant_is_absent() {
    let sent = r#"{"kind":"scale","factor":1,"times":null,"dry_run":null,"label":null}"#;
    assert_eq!(create_peer().call_text("act", sent), "Scale { factor: 1.0 }");
    assert_contains(&create_peer().call_error("act", r#"{"kind":"stop","x":null}"#), &["unknown"]);
    assert_eq!(
        create_echo::<External>().send_value(r#"{"Wait":1,"Move":null}"#),
        External::Wait(1)
    );
}

#[test]
fn an_integer_for_a_string_is_its_digits_and_a_fraction_is_rejected() {
    assert_eq!(create_echo::<String>().send_value("-12"), "-12");
    assert_eq!(create_echo::<String>().send_value(u128::MAX), u128::MAX.to_string());
    for sent in ["1.10", "5.0", "1e3", "true"] {
        create_echo::<String>().assert_rejects(sent, &["a string", sent]);
    }
    create_echo::<Retry>()
        .assert_rejects(r#"{"times":1,"label":123456789}"#, &["1 to 8 characters"]);
}

#[test]
fn one_value_for_a_list_is_a_list_of_one() {
    assert_eq!(create_echo::<Vec<String>>().send_value(r#""a b""#), ["a b"]);
    assert_eq!(create_echo::<Vec<u8>>().send_value(r#""4""#), [4]);
    assert_eq!(create_echo::<Vec<Retry>>().send_value(r#"{"times":"2"}"#), [retry(2)]);
    assert_eq!(create_peer().call_text("find", r#"{"tags":""}"#), "None None");
    for sent in [r#""a,b""#, r#""[a""#, "null"] {
        create_echo::<Vec<String>>().assert_rejects(sent, &["an array"]);
    }
    create_echo::<Vec<Vec<u8>>>().assert_rejects("[1,2]", &["v[0]", "an array"]);
}

#[test]
fn variants_and_booleans_match_in_any_case_when_exactly_one_does() {
    data! {
        enum Unit { #[serde(rename = "mb")] Millibit, #[serde(rename = "MB")] Megabyte }
    }
    assert_eq!(create_echo::<Level>().send_value(r#""LOUD""#), Level::Loud);
    assert_eq!(create_echo::<Internal>().send_value(r#"{"kind":"Stop"}"#), Internal::Stop);
    assert_eq!(create_echo::<Vec<bool>>().send_value(r#"["True","FALSE"]"#), [true, false]);
    assert_eq!(create_echo::<Unit>().send_value(r#""MB""#), Unit::Megabyte);
    create_echo::<Unit>().assert_rejects(r#""Mb""#, &["one of"]);
}

#[test]
fn an_alias_is_accepted_with_the_bounds_of_its_field() {
    data! {
        struct Paging { #[serde(alias = "max", alias = "top")] #[schemars(range(max = 9))] limit: u8 }
        enum Format { #[serde(alias = "yml")] Yaml, #[serde(alias = "text")] Plain(u8) }
        #[serde(tag = "kind")]
        enum Shape { #[serde(alias = "round")] Circle { radius: u8 }, Square }
    }
    let mut paging = create_echo::<Paging>();
    assert_eq!(paging.send_value(r#"{"top":9}"#).limit, 9);
    paging.assert_rejects(r#"{"max":10}"#, &["0 to 9"]);
    paging.assert_rejects(r#"{"max":1,"limit":2}"#, &["given twice"]);
    let formats = create_echo::<Vec<Format>>().send_value(r#"["yml",{"text":1}]"#);
    assert_eq!(formats, [Format::Yaml, Format::Plain(1)]);
    assert_eq!(
        create_echo::<Shape>().send_value(r#"{"kind":"round","radius":1}"#),
        Shape::Circle { radius: 1 }
    );
}

#[test]
fn the_keys_of_n8n_are_dropped_only_beside_a_tool_call_id() {
    let mut sent = json!({ "page": 1, "sessionId": "a", "action": "send", "chatInput": "Hi" });
    assert_contains(&create_peer().call_error("find", &sent), &["sessionId: unknown key"]);
    sent["toolCallId"] = json!("b");
    assert_eq!(create_peer().call_text("find", &sent), "Some(1) None");
}

#[test]
fn keys_that_hosts_add_are_dropped_only_at_the_top_level() {
    create_echo::<BTreeMap<String, u8>>()
        .assert_rejects(r#"{"toolCallId":"a"}"#, &["v.toolCallId"]);
}
