//! Results are delivered, and conform to the output schema that is advertised.

use std::collections::BTreeSet;
use std::time::Duration;

use bigdecimal::BigDecimal;
use chrono::NaiveDate;
use mcp_fn::Revision;
use mcp_fn::prelude::*;
use serde::{Deserialize, Deserializer, Serializer};
use serde_json::Value;

use crate::echo::create_echo;
use crate::support::{Peer, assert_contains, read_log};
use crate::types::{data, derived};

fn serialize_id<S: Serializer>(id: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

fn deserialize_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

fn deserialize_trimmed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(String::deserialize(deserializer)?.trim().into())
}

data! {
    struct StoredRow {
        #[schemars(range(min = 1, max = 5))] rating: u8,
        #[schemars(length(max = 3), pattern(r"^\d{3}\-\d{4}$"))] phone: String,
        #[schemars(skip)] revision: u8,
        #[schemars(extend("enum" = ["S", "M"]))] size: String,
        created: NaiveDate,
        rate: BigDecimal,
        tags: BTreeSet<u8>,
    }
    struct Timer {
        #[serde(serialize_with = "serialize_id", deserialize_with = "deserialize_id")]
        #[schemars(range(max = 100))]
        id: u64,
        #[serde(serialize_with = "humantime_serde::serialize")]
        #[serde(deserialize_with = "humantime_serde::deserialize")]
        delay: Duration,
        #[serde(deserialize_with = "deserialize_trimmed")]
        #[schemars(length(max = 4))]
        name: String,
    }
}

derived! {
    struct DerivedTimer {
        #[serde(deserialize_with = "humantime_serde::deserialize")]
        delay: Duration,
    }
    struct DerivedId { #[serde(serialize_with = "serialize_id")] id: u64 }
}

#[mcp_tool]
fn list_rows() -> Vec<StoredRow> {
    vec![StoredRow {
        rating: 9,
        phone: "confidential-phone".into(),
        revision: 1,
        size: "XL".into(),
        created: NaiveDate::MIN,
        rate: "1E-8".parse().unwrap(),
        tags: [1].into(),
    }]
}

#[mcp_tool]
fn get_id() -> DerivedId {
    DerivedId { id: 987_654_321_987 }
}

#[mcp_tool]
fn start_timer(timer: Timer) -> Timer {
    timer
}

fn create_peer() -> Peer {
    Peer::new(&mcp_fn::server!().build().unwrap(), Revision::LATEST)
}

/// Calls `tool`, and validates its structured result as a host does.
fn call_and_validate(tool: &str, arguments: Value) -> Value {
    let mut peer = create_peer();
    let result = peer.call(tool, arguments)["structuredContent"].take();
    jsonschema::validate(&peer.get_tool(tool)["outputSchema"], &result).unwrap();
    result
}

#[test]
fn a_result_outside_the_bounds_of_its_type_is_delivered() {
    assert_eq!(call_and_validate("list_rows", json!({}))["result"][0], json!(list_rows()[0]));
}

#[test]
fn an_output_schema_has_types_only() {
    let tool = create_peer().get_tool("list_rows");
    let string = json!({ "type": "string" });
    let integer = json!({ "type": "integer" });
    let tags = json!({ "type": "array", "items": integer });
    assert_eq!(
        tool["outputSchema"]["properties"]["result"]["items"]["properties"],
        json!({ "rating": integer, "phone": string, "size": string, "created": string, "rate": string, "tags": tags })
    );
}

#[test]
fn fields_with_custom_serde_functions_work_under_mcp_type() {
    let sent = json!({ "timer": { "id": "7", "delay": "1s 500ms", "name": " a " } });
    let expected = json!({ "id": "7", "delay": "1s 500ms", "name": "a" });
    assert_eq!(call_and_validate("start_timer", sent), expected);
    let mut timer = create_echo::<Timer>();
    let string = json!({ "type": "string" });
    let name = json!({ "type": "string", "maxLength": 4 });
    assert_eq!(
        timer.get_input_schema()["properties"],
        json!({ "id": string, "delay": string, "name": name })
    );
    assert_eq!(timer.send_value(r#"{"id":7,"delay":"1s","name":"a"}"#).id, 7);
    timer.assert_rejects(r#"{"id":"101","delay":"1s","name":"a"}"#, &["v.id", "100"]);
}

#[test]
fn fields_with_a_serde_module_work_under_mcp_type() {
    data! {
        struct Policy {
            #[serde(with = "humantime_serde")] timeout: Duration,
            #[serde(with = "humantime_serde")] delay: Option<Duration>,
        }
        struct Patch<T> { #[serde(alias = "new")] value: Option<Option<T>> }
    }
    let mut policy = create_echo::<Policy>();
    assert_eq!(policy.get_input_schema()["properties"]["delay"], json!({ "type": "string" }));
    let expected = Policy { timeout: Duration::from_secs(90), delay: None };
    assert_eq!(policy.send_value(r#"{"timeout":"1m 30s"}"#), expected);
    policy.assert_rejects(r#"{"timeout":"soon"}"#, &["v.timeout", "a duration"]);
    assert_eq!(create_echo::<Patch<u8>>().send_value(r#"{"new":null}"#).value, Some(None));
}

#[test]
fn a_custom_deserializer_with_the_users_own_derives_names_the_attribute() {
    for sent in [r#"{"delay":"1s"}"#, r#"{"delay":{"secs":1,"nanos":0}}"#] {
        create_echo::<DerivedTimer>().assert_rejects(sent, &["v.delay", "#[schemars(with"]);
    }
}

#[test]
fn a_custom_serializer_with_the_users_own_derives_names_the_attribute() {
    let result = create_peer().call("get_id", "{}");
    assert_eq!(result["isError"], true);
    assert_contains(&result["content"].to_string(), &["ran", "#[schemars(with", "987654321987"]);
}

#[test]
fn no_excerpt_of_a_result_or_an_argument_reaches_the_log() {
    read_log();
    let mut peer = create_peer();
    peer.call("list_rows", "{}");
    peer.call("get_id", "{}");
    peer.call_error("start_timer", r#"{"timer":{"id":"confidential-id"}}"#);
    let log = read_log();
    assert!(!log.contains("confidential") && !log.contains("987654321987"), "{log}");
}
