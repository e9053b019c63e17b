//! How arguments are repaired, and how they are refused.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroI32;

use mcp_fn::prelude::*;
use mcp_fn::{Revision, RpcError};
use serde_json::Value;

use crate::echo::create_echo;
use crate::support::{Peer, assert_contains, get_text};
use crate::types::*;

#[mcp_tool]
fn search(query: Option<String>, #[arg(default = 10)] limit: u32, page: Option<u32>) -> String {
    format!("{query:?} {limit} {page:?}")
}

#[mcp_tool]
fn deploy(service: String, replicas: u8, level: Level, dry_run: Option<bool>) -> String {
    format!("{service} {replicas} {level:?} {dry_run:?}")
}

#[mcp_tool]
fn count(#[arg(flatten)] counts: BTreeMap<String, u8>) -> usize {
    counts.len()
}

#[mcp_tool]
fn status(_ctx: Context) -> &'static str {
    "up"
}

#[mcp_prompt]
fn report(days: u32, level: Level, brief: Option<bool>, topic: String) -> String {
    format!("{days} {level:?} {brief:?} {topic}")
}

fn peer() -> Peer {
    Peer::new(&mcp_fn::server!().build().unwrap(), Revision::LATEST)
}

#[test]
fn a_string_is_read_as_json_where_no_string_fits() {
    assert_eq!(create_echo::<u8>().send_value(r#""4""#), 4);
    assert_eq!(create_echo::<f64>().send_value(r#"" 2.5 ""#), 2.5);
    assert!(create_echo::<bool>().send_value(r#""true""#));
    assert_eq!(create_echo::<Vec<u8>>().send_value(r#""[1,\"2\"]""#), [1, 2]);
    assert_eq!(create_echo::<Window>().send_value(r#""{\"from\":1}""#), Window { from: 1 });
    create_echo::<u8>().assert_rejects(r#""four""#, &["an integer from 0 to 255", "\"four\""]);
    create_echo::<Window>().assert_rejects(r#""{\"from\":11}""#, &["v.from", "-10 to 10"]);
}

#[test]
fn repair_reaches_into_every_kind_of_enum_and_flattening() {
    let again = json!({ "times": "2" });
    let external = create_echo::<External>().send_value(json!({ "Again": { "retry": again } }));
    assert_eq!(external, External::Again { retry: retry(2) });
    let adjacent =
        create_echo::<Adjacent>().send_value(json!({ "t": "Again", "c": again.to_string() }));
    assert_eq!(adjacent, Adjacent::Again(retry(2)));
    assert_eq!(create_echo::<Untagged>().send_value(again), Untagged::Again(retry(2)));
    let flat = create_echo::<Flattened>()
        .send_value(r#"{"id":1.0,"kind":"scale","factor":"0.50","from":"-3"}"#);
    let (action, window) = (Internal::Scale { factor: 0.5 }, Window { from: -3 });
    assert_eq!(flat, Flattened { id: 1, action, window });
}

#[test]
fn text_that_looks_like_json_stays_text_where_a_string_fits() {
    for text in ["4", "null", "true", "[1]", r#"{"times":1}"#, r#""quoted""#, ""] {
        assert_eq!(create_echo::<Option<String>>().send_value(json!(text)).unwrap(), text);
        assert_eq!(create_echo::<Value>().send_value(json!(text)), text);
        let beside_a_repair = create_echo::<(Untagged, u8)>().send_value(json!([text, "1"]));
        assert_eq!(beside_a_repair, (Untagged::Word(text.into()), 1));
    }
}

#[test]
fn a_whole_float_is_an_integer_and_a_fraction_is_not() {
    let mut integer = create_echo::<i64>();
    for (sent, value) in [("5.0", 5), ("-0", 0), ("1e3", 1000), ("1200e-2", 12), (r#""5.0""#, 5)] {
        assert_eq!(integer.send_value(sent), value);
    }
    for sent in ["5.5", "1e-1", "1e19", "1e999999999", "5.0000000000000000001"] {
        integer.assert_rejects(sent, &["an integer", sent]);
    }
}

#[test]
fn large_integers_are_exact() {
    assert_eq!(create_echo::<u64>().send_value("9007199254740993.0"), 9007199254740993);
    assert_eq!(create_echo::<u64>().send_value(format!("\"{}\"", u64::MAX)), u64::MAX);
    assert_eq!(create_echo::<i128>().send_value(i128::MIN), i128::MIN);
    assert_eq!(create_echo::<u128>().send_value(format!("\"{}\"", u128::MAX - 1)), u128::MAX - 1);
    create_echo::<u64>().assert_rejects("18446744073709551616", &["18446744073709551615"]);
    create_echo::<u128>().assert_rejects("340282366920938463463374607431768211456", &["v: "]);
}

#[test]
fn a_float_that_its_type_cannot_hold_is_refused() {
    data! {
        #[serde(tag = "kind")]
        enum Gain { Linear { factor: f32 } }
    }
    create_echo::<f64>().assert_rejects("1e999", &["1e999"]);
    create_echo::<f32>().assert_rejects("1e39", &["1e39"]);
    create_echo::<Gain>()
        .assert_rejects(r#"{"kind":"Linear","factor":1e39}"#, &["v.factor", "1e39"]);
    assert_eq!(create_echo::<Vec<f32>>().send_value(json!([f32::MAX, "1"])), [f32::MAX, 1.0]);
}

#[test]
fn a_float_in_any_spelling_reaches_a_tagged_enum() {
    for factor in ["0.5", "0.50", "5e-1", "0.05E+1"] {
        let scale = create_echo::<Internal>()
            .send_value(format!(r#"{{"kind":"scale","factor":{factor}}}"#));
        assert_eq!(scale, Internal::Scale { factor: 0.5 });
    }
}

#[test]
fn null_and_an_empty_string_that_cannot_fit_are_absent() {
    let mut peer = peer();
    let nulls = r#"{"query":null,"limit":null,"page":null}"#;
    assert_eq!(peer.call_text("search", nulls), "None 10 None");
    let blanks = r#"{"query":"","limit":"","page":""}"#;
    assert_eq!(peer.call_text("search", blanks), r#"Some("") 10 None"#);
    assert_eq!(
        create_echo::<Retry>().send_value(r#"{"times":1,"dry_run":null,"label":""}"#),
        retry(1)
    );
    assert_eq!(create_echo::<Option<IpAddr>>().send_value(r#""""#), None);
    create_echo::<u8>().assert_rejects("null", &["got null"]);
}

#[test]
fn an_empty_string_is_absent_for_a_nested_type_that_parses_its_text() {
    data! {
        struct Route { via: Option<SocketAddr>, note: Option<String>, to: Option<SocketAddr> }
    }
    let routes = create_echo::<Vec<Route>>().send_value(r#"[{"via":"","note":"","to":""}]"#);
    assert_eq!(routes, [Route { via: None, note: Some(String::new()), to: None }]);
    create_echo::<Route>().assert_rejects(r#"{"via":"","to":"there"}"#, &["v.to", "there"]);
    create_echo::<Page<SocketAddr>>()
        .assert_rejects(r#"{"firstItem":""}"#, &["v.firstItem", "socket address"]);
}

#[test]
fn missing_null_and_quoted_arguments_are_an_object() {
    let mut peer = peer();
    assert_eq!(
        get_text(&peer.request_result("tools/call", json!({ "name": "search" }))),
        "None 10 None"
    );
    assert_eq!(peer.call_text("search", "null"), "None 10 None");
    assert_eq!(peer.call_text("search", json!(r#"{"page":2}"#)), "None 10 Some(2)");
    assert_contains(&peer.call_error("search", "[1]"), &["expected an object"]);
}

#[test]
fn an_unknown_key_is_refused_at_any_depth_with_the_nearest_name() {
    assert_contains(&peer().call_error("search", r#"{"Limit":1}"#), &["did you mean `limit`?"]);
    let (typo, hint) = (json!({ "times": 1, "dryRun": true }), &["dryRun", "`dry_run`?"]);
    create_echo::<Vec<Option<Retry>>>().assert_rejects(json!([typo]), hint);
    create_echo::<BTreeMap<String, Retry>>().assert_rejects(json!({ "a": typo }), hint);
    create_echo::<External>().assert_rejects(json!({ "Again": { "retry": typo } }), hint);
    create_echo::<Adjacent>().assert_rejects(json!({ "t": "Again", "c": typo }), hint);
    create_echo::<Untagged>().assert_rejects(json!([[typo]]), hint);
    create_echo::<Internal>().assert_rejects(r#"{"kind":"again","times":1,"dryRun":true}"#, hint);
    create_echo::<Flattened>()
        .assert_rejects(r#"{"id":1,"from":1,"kind":"again","times":1,"dryRun":true}"#, hint);
}

#[test]
fn a_key_or_a_bound_is_judged_by_the_variant_that_is_read() {
    data! {
        #[serde(tag = "kind")]
        enum Step { Short { #[schemars(range(max = 9))] by: u8 }, Long { by: u8, turn: Option<u8> } }
        #[serde(untagged)]
        enum Loose { Both { extra: String, id: String }, Bare { id: u8 } }
    }
    let mut step = create_echo::<Step>();
    assert_eq!(
        step.send_value(r#"{"by":10,"turn":1,"kind":"Long"}"#),
        Step::Long { by: 10, turn: Some(1) }
    );
    step.assert_rejects(r#"{"by":10,"kind":"Short"}"#, &["v.by", "9"]);
    step.assert_rejects(r#"{"by":1,"turn":1,"kind":"Short"}"#, &["v.turn", "unknown key"]);
    create_echo::<Loose>().assert_rejects(r#"{"extra":true,"id":1}"#, &["v."]);
}

#[test]
fn a_wrong_variant_is_refused_with_the_nearest_one() {
    create_echo::<Level>().assert_rejects(r#""lout""#, &[r#"did you mean "loud"?"#]);
    create_echo::<Internal>()
        .assert_rejects(r#"{"kind":"scael"}"#, &["v.kind", r#"did you mean "scale"?"#]);
    create_echo::<External>().assert_rejects(r#"{"Wiat":1}"#, &["`Wait`?"]);
}

#[test]
fn a_key_that_is_given_twice_is_refused() {
    assert_contains(&peer().call_error("search", r#"{"page":1,"page":2}"#), &["page: given twice"]);
    create_echo::<Window>().assert_rejects(r#"{"from":1,"\u0066rom":2}"#, &["given twice"]);
}

#[test]
fn keys_that_hosts_add_are_dropped() {
    let mut peer = peer();
    let arguments = r#"{"page":1,"toolCallId":"a","wait_for_previous":true,"random_string":"b"}"#;
    assert_eq!(peer.call_text("search", arguments), "None 10 Some(1)");
    assert_eq!(peer.call_text("count", arguments), "1");
    assert_eq!(peer.call_text("status", r#"{"anything":[1]}"#), "up");
}

#[test]
fn several_mistakes_are_reported_at_once_and_briefly() {
    let arguments = r#"{"replicas":300,"level":"lout","dryRun":true}"#;
    let expected = [
        "- replicas: expected an integer from 0 to 255, got 300",
        "- level: expected one of ",
        "- dryRun: unknown key; did you mean `dry_run`?",
        "- service: missing; expected a string",
    ];
    assert_contains(&peer().call_error("deploy", arguments), &expected);
    let flood = json!({ "v": vec!["x".repeat(1000); 1000] });
    let error = create_echo::<Vec<u8>>().peer.call_error("echo", flood);
    assert!(error.len() < 2000 && error.ends_with("and more"), "{error}");
}

#[test]
fn nested_bounds_are_enforced() {
    create_echo::<External>().assert_rejects(r#"{"Wait":61}"#, &["v.Wait", "0 to 60"]);
    create_echo::<Internal>()
        .assert_rejects(r#"{"kind":"scale","factor":2.01}"#, &["v.factor", "0 to 2"]);
    create_echo::<Adjacent>().assert_rejects(r#"{"t":"Name","c":"A"}"#, &["v.c", "^[a-z]+$"]);
    create_echo::<Untagged>()
        .assert_rejects(r#"{"times":1,"label":"ninechars"}"#, &["1 to 8 characters"]);
    create_echo::<Flattened>()
        .assert_rejects(r#"{"id":1,"kind":"again","times":0,"from":11}"#, &["times", "from"]);
    create_echo::<NonZeroI32>().assert_rejects("0", &["nonzero"]);
    create_echo::<char>().assert_rejects(r#""ab""#, &["exactly 1 character"]);
    create_echo::<BTreeSet<u8>>().assert_rejects("[1,2,1.0]", &["v[2]", "unique"]);
}

#[test]
fn rules_that_only_the_schema_knows_are_enforced() {
    data! {
        struct Order {
            #[schemars(extend("enum" = ["S", "M"]))]
            size: Option<String>,
            #[schemars(extend("multipleOf" = 6, "exclusiveMinimum" = 0))]
            eggs: Option<u32>,
            #[schemars(extend("minProperties" = 2))]
            extras: Option<BTreeMap<String, u8>>,
        }
    }
    let mut order = create_echo::<Order>();
    assert_eq!(order.send_value(r#"{"size":"M","eggs":12}"#).eggs, Some(12));
    order.assert_rejects(r#"{"size":"XL"}"#, &["v.size", r#""S", "M""#]);
    order.assert_rejects(r#"{"eggs":7}"#, &["steps of 6"]);
    order.assert_rejects(r#"{"eggs":0}"#, &["above 0"]);
    order.assert_rejects(r#"{"extras":{"a":1}}"#, &["at least 2 keys"]);
    order.assert_rejects(r#"{"extras":{"a":1,"a":1}}"#, &["given twice"]);
}

#[test]
fn items_of_a_set_that_differ_beyond_a_floats_precision_are_distinct() {
    let sent = format!("[[{}],[{}]]", u128::MAX, u128::MAX - 1);
    assert_eq!(create_echo::<BTreeSet<(u128,)>>().send_value(sent).len(), 2);
}

#[test]
fn prompt_arguments_are_parsed_from_strings() {
    let get = |days| {
        let arguments = json!({ "days": days, "level": "loud", "brief": "", "topic": "7" });
        peer().request("prompts/get", json!({ "name": "report", "arguments": arguments }))
    };
    assert_eq!(get("7")["result"]["messages"][0]["content"]["text"], "7 Loud None 7");
    let error = &get("a week")["error"];
    assert_eq!(error["code"], RpcError::INVALID_PARAMS);
    assert_contains(error["message"].as_str().unwrap(), &["days: expected an integer"]);
}

#[test]
fn spacing_and_escapes_in_keys_change_nothing() {
    let spellings = [
        r#"{"query":"a","limit":3}"#,
        "{ \"query\"\t:\r\n\"a\" , \"limit\" : 3 }",
        r#"{"\u0071uery":"a","limi\u0074":3}"#,
    ];
    for arguments in spellings {
        assert_eq!(peer().call_text("search", arguments), r#"Some("a") 3 None"#, "{arguments}");
    }
    assert_contains(&peer().call_error("search", r#"{"limit":1,"limi\u0074":2}"#), &["twice"]);
}

#[test]
fn every_one_of_many_keys_is_read() {
    let many: BTreeMap<_, _> = (0..200).map(|index| (format!("k{index}"), 1)).collect();
    assert_eq!(peer().call_text("count", json!(many)), "200");
    assert_contains(&peer().call_error("search", json!(many)), &["k0"]);
}
