//! Each value that is sent reaches the handler unchanged, or the call is rejected.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZeroU8;

use bigdecimal::BigDecimal;
use chrono::{NaiveDate, NaiveDateTime};
use mcp_fn::Revision;
use mcp_fn::prelude::*;
use rust_decimal::Decimal;
use serde_json::Value;

use crate::echo::create_echo;
use crate::support::{Peer, assert_contains};
use crate::types::{Internal, data, derived};

data! {
    struct Interval { from: u32, to: u32 }
    struct Filter { table: Option<String>, #[serde(flatten)] window: Option<Interval> }
    struct Endpoint { address: Option<SocketAddr>, retries: Option<u8> }
    struct Route { #[serde(flatten)] endpoint: Option<Endpoint> }
}

derived! {
    struct DerivedFilter { table: Option<String>, #[serde(flatten)] window: Option<Interval> }
    struct DerivedRoute { #[serde(flatten)] endpoint: Option<Endpoint> }
}

#[mcp_tool]
fn delete(#[arg(flatten)] filter: DerivedFilter) -> String {
    format!("{:?}", filter.window)
}

#[mcp_tool]
fn update(limit: Option<Option<u32>>, page: Option<u32>) -> String {
    format!("{limit:?} {page:?}")
}

#[mcp_tool]
fn pay(#[arg(min = 0, max = 100)] amount: Decimal) -> String {
    amount.to_string()
}

fn create_peer() -> Peer {
    Peer::new(&mcp_fn::server!().build().unwrap(), Revision::LATEST)
}

#[test]
fn a_flattened_option_is_coerced_or_rejected() {
    let mut filter = create_echo::<Filter>();
    assert_eq!(
        filter.send_value(r#"{"from":"1","to":"2"}"#).window,
        Some(Interval { from: 1, to: 2 })
    );
    assert_eq!(filter.send_value(r#"{"table":"a"}"#).window, None);
    assert_eq!(filter.send_value(r#"{"from":null,"to":null}"#).window, None);
    filter.assert_rejects(r#"{"from":"x","to":2}"#, &["v.from", "an integer"]);
    filter.assert_rejects(r#"{"from":1}"#, &["v.to: missing", "`from`"]);
    filter.assert_rejects(r#"{"from":1,"to":2,"from":3}"#, &["given twice"]);
}

#[test]
fn a_flattened_option_is_coerced_or_rejected_with_the_users_own_derives() {
    let mut peer = create_peer();
    let coerced = peer.call_text("delete", r#"{"from":"1","to":"2"}"#);
    assert_eq!(coerced, "Some(Interval { from: 1, to: 2 })");
    assert_eq!(peer.call_text("delete", r#"{"table":"a"}"#), "None");
    assert_contains(&peer.call_error("delete", r#"{"from":"x","to":2}"#), &["from: expected"]);
    assert_contains(&peer.call_error("delete", r#"{"table":"a","to":1}"#), &["from: missing"]);
}

#[test]
fn a_custom_failure_in_a_flattened_option_is_rejected() {
    let sent = r#"{"retries":1,"address":"nowhere"}"#;
    create_echo::<Route>().assert_rejects(sent, &["v.address", "socket address", "nowhere"]);
    create_echo::<DerivedRoute>().assert_rejects(sent, &["v.address", "socket address", "nowhere"]);
    let blank = create_echo::<DerivedRoute>().send_value(r#"{"retries":1,"address":""}"#);
    assert_eq!(blank.endpoint, Some(Endpoint { address: None, retries: Some(1) }));
}

#[test]
fn one_incomplete_group_is_found_in_a_long_list() {
    let mut filters = vec![json!({ "table": "a" }); 3000];
    filters[1000] = json!({ "from": 1, "to": 2 });
    assert_eq!(create_echo::<Vec<DerivedFilter>>().send_value(json!(filters)).len(), 3000);
    filters[2000] = json!({ "table": "a", "to": 2 });
    create_echo::<Vec<DerivedFilter>>().assert_rejects(json!(filters), &["v[2000].from: missing"]);

    let mut routes = vec![json!({ "address": "127.0.0.1:1" }); 3000];
    routes[2000] = json!({ "address": "nowhere" });
    create_echo::<Vec<DerivedRoute>>().assert_rejects(json!(routes), &["v[2000].address"]);
}

#[test]
fn nested_groups_and_flattened_enums_are_each_optional() {
    data! {
        struct Paging { limit: u8, #[serde(flatten)] window: Option<Interval> }
        struct Query {
            #[serde(flatten)] paging: Option<Paging>,
            #[serde(flatten)] action: Option<Internal>,
        }
    }
    let mut query = create_echo::<Query>();
    assert_eq!(query.send_value(r#"{"limit":1}"#).paging, Some(Paging { limit: 1, window: None }));
    assert_eq!(query.send_value(r#"{"kind":"stop"}"#).action, Some(Internal::Stop));
    query.assert_rejects(r#"{"limit":1,"to":2}"#, &["v.from: missing"]);
    query.assert_rejects(r#"{"from":1,"to":2}"#, &["v.limit: missing"]);
    query.assert_rejects(r#"{"kind":"scale"}"#, &["v."]);
}

#[test]
fn a_struct_of_only_an_optional_enum_rejects_unknown_keys() {
    derived! {
        struct Step { #[serde(flatten)] action: Option<Internal> }
    }
    assert_eq!(create_echo::<Step>().send_value("{}").action, None);
    create_echo::<Step>().assert_rejects(r#"{"knid":"stop"}"#, &["v.knid"]);
}

#[test]
fn a_repeated_map_key_is_rejected() {
    create_echo::<BTreeMap<String, u8>>().assert_rejects(r#"{"a":1,"\u0061":2}"#, &["given twice"]);
}

#[test]
fn a_decimal_keeps_every_digit() {
    let expected = Decimal::from_scientific("1.234567890123456789e-3").unwrap();
    for sent in [r#""1.234567890123456789e-3""#, "0.001234567890123456789"] {
        assert_eq!(create_echo::<Decimal>().send_value(sent), expected);
    }
    for sent in [r#""1e-8""#, r#""1E-8""#, "1e-8", "0.00000001"] {
        assert_eq!(
            create_echo::<BigDecimal>().send_value(sent),
            "1e-8".parse::<BigDecimal>().unwrap()
        );
    }
    let digits = "123456789012345678901234567890";
    assert_eq!(create_echo::<BigDecimal>().send_value(digits).to_string(), digits);
}

#[test]
fn the_bounds_of_a_decimal_apply_to_its_string_form() {
    assert_eq!(create_peer().call_text("pay", r#"{"amount":"99.50"}"#), "99.50");
    assert_contains(&create_peer().call_error("pay", r#"{"amount":"100.5"}"#), &["0 to 100"]);
}

#[test]
fn a_double_option_distinguishes_null_from_absent() {
    let mut peer = create_peer();
    assert_eq!(peer.call_text("update", "{}"), "None None");
    assert_eq!(peer.call_text("update", r#"{"limit":null,"page":null}"#), "Some(None) None");
    assert_eq!(peer.call_text("update", r#"{"limit":null,"page":"1"}"#), "Some(None) Some(1)");
    assert_eq!(peer.call_text("update", r#"{"limit":"2"}"#), "Some(Some(2)) None");
    let expected = json!({ "anyOf": [{ "type": "integer", "minimum": 0 }, { "type": "null" }] });
    assert_eq!(peer.get_tool("update")["inputSchema"]["properties"]["limit"], expected);
}

#[test]
fn a_double_option_field_distinguishes_null_from_absent() {
    data! {
        struct Patch { done: Option<Option<bool>> }
    }
    let mut patch = create_echo::<Patch>();
    assert_eq!(patch.send_value("{}").done, None);
    assert_eq!(patch.send_value(r#"{"done":null}"#).done, Some(None));
    assert_eq!(patch.send_value(r#"{"done":"true"}"#).done, Some(Some(true)));
    assert_eq!(
        patch.get_input_schema()["properties"]["done"]["anyOf"][1],
        json!({ "type": "null" })
    );
}

#[test]
fn the_delivered_untagged_variant_satisfies_its_own_bounds() {
    derived! {
        #[serde(untagged)]
        enum Size { Small(#[schemars(range(max = 10))] u32), Large(#[schemars(range(min = 100))] u32) }
        #[serde(untagged)]
        enum Job { Short { #[schemars(length(max = 2))] name: String }, Long { name: String } }
        #[serde(untagged)]
        enum Name { Lower(#[schemars(pattern("^[a-z]+$"))] String), Other(String) }
    }
    assert_eq!(create_echo::<Size>().send_value(5), Size::Small(5));
    create_echo::<Size>().assert_rejects(500, &["0 to 10", "500"]);
    create_echo::<Vec<Size>>().assert_rejects(r#"[1,"500"]"#, &["v[1]", "500"]);
    create_echo::<Job>().assert_rejects(r#"{"name":"abc"}"#, &["v.name", "at most 2"]);
    create_echo::<Name>().assert_rejects(r#""ABC""#, &["^[a-z]+$"]);
}

#[test]
fn an_untagged_variant_does_not_ignore_keys_of_a_later_one() {
    derived! {
        #[serde(untagged)]
        enum Lookup { Short { id: u8 }, Long { id: u8, owner: String } }
        #[serde(untagged)]
        enum Target { Full { host: SocketAddr, user: String }, Bare { host: String } }
        #[serde(untagged)]
        enum Payload { Known(Interval), Other(Value) }
    }
    create_echo::<Lookup>().assert_rejects(r#"{"id":1,"owner":"a"}"#, &["v.owner"]);
    create_echo::<Target>()
        .assert_rejects(r#"{"host":"nowhere","user":"a"}"#, &["v.host", "socket address"]);
    create_echo::<Payload>().assert_rejects(r#"{"from":1,"to":2,"step":3}"#, &["v.step"]);
    let full = create_echo::<Target>().send_value(r#"{"host":"127.0.0.1:1","user":"a"}"#);
    assert!(matches!(full, Target::Full { .. }));
}

#[test]
fn an_untagged_enum_falls_through_variants_whose_types_reject_the_value() {
    derived! {
        #[serde(untagged)]
        enum Key { Date(NaiveDate), Address(SocketAddr), Name(String), Id(NonZeroU8), Wide(u32) }
        struct Row { key: Key, note: Option<String> }
    }
    let keys = create_echo::<Vec<Key>>().send_value(r#"["bob",0,300]"#);
    assert_eq!(keys, [Key::Name("bob".into()), Key::Wide(0), Key::Wide(300)]);
    let rows = vec![json!({ "key": "bob", "note": "a" }); 3000];
    assert_eq!(create_echo::<Vec<Row>>().send_value(json!(rows)).len(), 3000);
}

#[test]
fn a_custom_failure_under_flatten_or_in_an_enum_names_the_field_and_the_form() {
    derived! {
        struct Slot { room: String, start: NaiveDateTime, note: String }
        struct Booking { id: u8, #[serde(flatten)] slot: Slot }
        #[serde(untagged)]
        enum When { Slots { slots: Vec<Slot> }, Delay(u32) }
    }
    let valid = json!({ "room": "a", "start": "2027-01-31T09:30:00", "note": "b" });
    let mut slot = json!({ "room": "a", "start": "2027-01-31T09:30:00+01:00", "note": "b" });
    let form = "2027-01-31T09:30:00, with no offset";
    create_echo::<Slot>().assert_rejects(&slot, &["v.start", form]);
    create_echo::<When>()
        .assert_rejects(json!({ "slots": [valid, slot, valid] }), &["v.slots[1].start", form]);
    slot["id"] = json!(1);
    create_echo::<Booking>().assert_rejects(&slot, &["v.start", form]);
}

#[test]
fn integer_map_keys_are_accepted_under_flatten() {
    derived! {
        struct Counts { by_code: BTreeMap<i16, u8> }
        struct Report { #[serde(flatten)] counts: Counts }
        struct OptionalReport { #[serde(flatten)] counts: Option<Counts> }
    }
    let sent = r#"{"by_code":{"404":1,"-1":2}}"#;
    let expected = Counts { by_code: [(404, 1), (-1, 2)].into() };
    assert_eq!(create_echo::<Report>().send_value(sent).counts, expected);
    assert_eq!(create_echo::<OptionalReport>().send_value(sent).counts, Some(expected));
}

#[test]
fn a_128_bit_integer_under_flatten_is_reported() {
    derived! {
        struct Balance { total: u128 }
        struct Account { id: u128, name: String, #[serde(flatten)] balance: Option<Balance> }
    }
    let item = mcp_fn::Item::tool("deposit", async |_: Account, _| Ok(()));
    let server = mcp_fn::ServerBuilder::new("bank", "1").item(item).build().unwrap();
    let [message] = &server.find_unreadable_arguments()[..] else { panic!("expected one message") };
    assert_contains(message, &["deposit", "`total`", "128-bit"]);
    create_echo::<Account>()
        .assert_rejects(r#"{"id":1,"name":"a","total":1}"#, &["u128 is not supported"]);
}

#[test]
fn a_decimal_that_would_be_rounded_is_rejected() {
    let digits = "0.12345678901234567890123456789";
    for sent in
        [digits.into(), format!("{digits:?}"), format!("{:?}", "9.".to_owned() + &"9".repeat(28))]
    {
        create_echo::<Decimal>().assert_rejects(sent, &["at most 28 digits"]);
    }
    create_echo::<Vec<Option<Decimal>>>()
        .assert_rejects(json!(["1", digits]), &["v[1]", "at most 28 digits"]);
    assert_eq!(create_echo::<Decimal>().send_value(json!(Decimal::MAX.to_string())), Decimal::MAX);
    assert_eq!(
        create_echo::<Decimal>().send_value(format!(r#""1.{}""#, "0".repeat(30))),
        Decimal::ONE
    );
    let expected = vec![digits.parse::<BigDecimal>().unwrap(); 3000];
    assert_eq!(create_echo::<Vec<BigDecimal>>().send_value(json!(vec![digits; 3000])), expected);
}

#[test]
fn an_array_that_serde_reads_as_an_earlier_struct_variant_is_rejected() {
    derived! {
        struct Point { #[schemars(range(max = 10))] x: u32, y: u32 }
        #[serde(untagged)]
        enum Newtype { Point(Point), List(Vec<u32>) }
        #[serde(untagged)]
        enum Inline { Point { x: u32, y: u32 }, List(Vec<u32>) }
        #[serde(untagged)]
        enum Labeled { Point(Point), Pair(String, u32) }
    }
    create_echo::<Newtype>().assert_rejects("[500,1]", &["earlier struct variant"]);
    create_echo::<Vec<Newtype>>()
        .assert_rejects("[[1,2,3],[500,1]]", &["v[1]", "earlier struct variant"]);
    assert_eq!(create_echo::<Newtype>().send_value("[500,1,2]"), Newtype::List(vec![500, 1, 2]));
    assert_eq!(create_echo::<Inline>().send_value("[500,1]"), Inline::List(vec![500, 1]));
    assert_eq!(create_echo::<Labeled>().send_value(r#"["a",1]"#), Labeled::Pair("a".into(), 1));
}
