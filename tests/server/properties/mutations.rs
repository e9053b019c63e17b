//! With one value of a valid input changed, the call is rejected or the handler receives that value.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use bigdecimal::BigDecimal;
use fastrand::Rng;
use mcp_fn::prelude::*;
use mcp_fn::{Item, Revision, ServerBuilder};
use rust_decimal::Decimal;
use serde_json::Value;

use super::{choose_one, run_with_seeds};
use crate::echo::EchoValue;
use crate::support::{Peer, get_text};
use crate::types::{data, derived};

const CASE_COUNT: u64 = 400;

/// Declares the same types with `$declare`, which chooses the derives.
macro_rules! declare_types {
    ($module:ident, $declare:ident) => {
        mod $module {
            use super::*;
            $declare! {
                pub struct Interval { from: u8, to: u8, peer: Option<SocketAddr> }
                pub struct Price { amount: Decimal, rate: Option<BigDecimal> }
                pub enum External { Stop, Wait(u8), Cost(Price) }
                #[serde(tag = "kind")]
                pub enum Internal { Scale { factor: f64 }, Filter(Filter) }
                #[serde(tag = "t", content = "c")]
                pub enum Adjacent { Peers(Vec<SocketAddr>), Counts(BTreeMap<u8, u8>) }
                #[serde(untagged)]
                pub enum Untagged { Full { host: SocketAddr, port: u8 }, Bare { host: String }, Count(u8) }
                pub struct Filter {
                    name: Option<String>,
                    #[serde(flatten)] interval: Option<Interval>,
                    #[serde(flatten)] price: Option<Price>,
                }
                pub struct Variants {
                    #[serde(flatten)] internal: Option<Internal>,
                    #[serde(flatten)] adjacent: Option<Adjacent>,
                    external: Option<External>,
                    #[serde(default)] untagged: BTreeMap<String, Untagged>,
                }
                pub struct Choices {
                    #[serde(flatten)] external: Option<External>,
                    #[serde(flatten)] untagged: Option<Untagged>,
                }
                pub struct Root {
                    #[serde(default)] filters: Vec<Filter>,
                    variants: Option<Variants>,
                    choices: Option<Choices>,
                }
            }
        }
    };
}

declare_types!(with_mcp_type, data);
declare_types!(with_own_derives, derived);

fn merge_objects(rng: &mut Rng, parts: &[Value]) -> Value {
    let chosen = parts.iter().filter(|_| rng.u8(..4) > 0);
    Value::Object(chosen.flat_map(|part| part.as_object().unwrap().clone()).collect())
}

fn generate_valid_input(rng: &mut Rng) -> Value {
    let peer = "127.0.0.1:1";
    let price = json!({ "amount": "1.234567890123456789", "rate": "0.5" });
    let groups = [json!({ "name": "a" }), json!({ "from": 1, "to": 2, "peer": peer }), price];
    let filters = [merge_objects(rng, &groups), merge_objects(rng, &groups)];
    let mut tagged_filter = merge_objects(rng, &groups);
    tagged_filter["kind"] = json!("Filter");
    let internal = choose_one(rng, &[tagged_filter, json!({ "kind": "Scale", "factor": 0.5 })]);
    let adjacent =
        [json!({ "t": "Peers", "c": [peer, peer] }), json!({ "t": "Counts", "c": { "1": 2 } })];
    let adjacent = choose_one(rng, &adjacent);
    let external = choose_one(rng, &[json!({ "Wait": 1 }), json!({ "Cost": groups[2] })]);
    let untagged = choose_one(rng, &[json!({ "host": peer, "port": 1 }), json!({ "host": "a" })]);
    let by_name = json!({ "untagged": { "a": untagged, "b": 3 } });
    let variants = [internal, adjacent, json!({ "external": external }), by_name];
    let variants = merge_objects(rng, &variants);
    let choices = merge_objects(rng, &[external, untagged]);
    json!({ "filters": filters, "variants": variants, "choices": choices })
}

/// The JSON pointer of each scalar in `value`.
fn list_scalars(value: &Value, pointer: &str) -> Vec<String> {
    let descend = |key: &str, child| list_scalars(child, &format!("{pointer}/{key}"));
    match value {
        Value::Object(members) => members.iter().flat_map(|(key, v)| descend(key, v)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(i, item)| descend(&i.to_string(), item)).collect()
        }
        _ => vec![pointer.into()],
    }
}

/// Whether two scalars are equal, apart from quoting and the notation of a number.
fn is_equivalent(sent: &Value, received: &Value) -> bool {
    let to_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let to_number = |value| to_text(value).parse::<BigDecimal>().ok();
    // Decimals serialize as strings, so only an `f64` field is compared after rounding.
    let is_same_float = received.is_f64() && to_text(sent).parse().ok() == received.as_f64();
    to_text(sent) == to_text(received)
        || is_same_float
        || to_number(sent).is_some_and(|number| Some(number) == to_number(received))
}

#[track_caller]
fn assert_delivered(sent: &Value, received: &Value) {
    for pointer in list_scalars(sent, "") {
        let value = sent.pointer(&pointer).unwrap();
        let is_delivered = received.pointer(&pointer).is_some_and(|r| is_equivalent(value, r));
        assert!(is_delivered || value.is_null(), "{pointer} of {sent} arrived as {received}");
    }
}

#[mcp_type]
struct Arguments<T> {
    input: T,
    /// A quoted integer here forces the slow path.
    padding: u8,
}

/// With the user's own derives, a flattened option inside another may reject a valid input.
fn check_mutations<T: EchoValue + 'static>(accepts_nested_groups: bool) {
    let handler = async |arguments: Arguments<T>, _| Ok(json!(arguments.input).to_string());
    let server = ServerBuilder::new("echo", "1").item(Item::tool("echo", handler)).build().unwrap();
    let mut peer = Peer::new(&server, Revision::LATEST);
    let mut call = |input: &Value, padding: Value| {
        let result = peer.call("echo", json!({ "input": input, "padding": padding }));
        if result["isError"] == true {
            return Err(get_text(&result).to_owned());
        }
        Ok(get_text(&result).parse::<Value>().unwrap())
    };
    let replacements =
        json!([null, true, 7, 300, -1, 0.25, "7", "x", "1.000000000000000001e-3", "10.0.0.1:2"]);
    let mut rejected_count = 0;
    run_with_seeds(CASE_COUNT, |rng| {
        let mut input = generate_valid_input(rng);
        let may_reject = !accepts_nested_groups && input["variants"]["kind"] == "Filter";
        match call(&input, json!(1)) {
            Ok(received) => assert_delivered(&input, &received),
            Err(error) => assert!(may_reject, "{input}: {error}"),
        }

        let pointer = choose_one(rng, &list_scalars(&input, ""));
        *input.pointer_mut(&pointer).unwrap() = choose_one(rng, replacements.as_array().unwrap());
        let outcome = call(&input, json!(1)).ok();
        assert_eq!(outcome, call(&input, json!("1")).ok(), "the paths disagree on {input}");
        match outcome {
            Some(received) => assert_delivered(&input, &received),
            None => rejected_count += 1,
        }
    });
    assert!((CASE_COUNT / 4..CASE_COUNT * 7 / 8).contains(&rejected_count), "{rejected_count}");
}

#[test]
fn a_mutated_value_is_delivered_or_rejected_under_mcp_type() {
    check_mutations::<with_mcp_type::Root>(true);
}

#[test]
fn a_mutated_value_is_delivered_or_rejected_with_the_users_own_derives() {
    check_mutations::<with_own_derives::Root>(false);
}
