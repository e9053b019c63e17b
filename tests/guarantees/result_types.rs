//! Results are compared with the types of their output schema.

use std::collections::BTreeMap;

use mcp_fn::prelude::*;
use mcp_fn::{Item, Json, Revision, ServerBuilder};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::derived;
use crate::support::{Peer, assert_contains};

/// Has the schema of `T`, and serializes any value.
#[derive(Serialize, JsonSchema)]
struct Declared<T: JsonSchema> {
    #[schemars(with = "T")]
    value: Value,
    #[serde(skip)]
    declared_type: std::marker::PhantomData<T>,
}

#[mcp_type]
struct Arguments {
    value: Value,
}

fn create_peer<T: JsonSchema + Send + 'static>() -> Peer {
    let item = Item::tool("return", async |Arguments { value }, _| {
        Ok(Json(Declared::<T> { value, declared_type: std::marker::PhantomData }))
    });
    Peer::new(&ServerBuilder::new("results", "1").item(item).build().unwrap(), Revision::LATEST)
}

#[test]
fn a_contradiction_is_reported_after_many_matching_results() {
    let mut peer = create_peer::<Vec<u64>>();
    let ids = vec![json!(1_000_000_000); 10_000];
    for _ in 0..3 {
        peer.call_text("return", json!({ "value": ids }));
    }
    let error = peer.call_error("return", json!({ "value": [1, "9007199254740993"] }));
    assert_contains(&error, &["schemars(with"]);
}

#[test]
fn the_comparison_agrees_with_a_validator_of_the_output_schema() {
    derived! {
        #[serde(tag = "kind")]
        enum Shape { Empty, Circle { radius: f64 }, Group { members: Vec<u8> } }
        enum Level { Low, High }
        struct Row {
            id: u8,
            #[serde(rename = "quoted \"name\"")]
            name: Option<String>,
            is_open: bool,
            level: Level,
            shapes: Vec<Shape>,
            counts: BTreeMap<String, i64>,
        }
    }
    let row = json!({
        "id": 1, "quoted \"name\"": "a\\\"],}", "is_open": true, "level": "Low", "counts": { "a": -1 },
        "shapes": [{ "kind": "Empty" }, { "kind": "Circle", "radius": 1.5 }, { "kind": "Group", "members": [2] }],
    });
    let pointers = [
        "",
        "/id",
        "/quoted \"name\"",
        "/is_open",
        "/level",
        "/counts",
        "/counts/a",
        "/shapes",
        "/shapes/0",
        "/shapes/0/kind",
        "/shapes/1/radius",
        "/shapes/2/members",
        "/shapes/2/members/0",
    ];
    let replacements =
        json!([null, false, 7, 7.0, 7.5, "High", "Circle", [], [1], {}, { "kind": "Empty" }]);
    let mut peer = create_peer::<Row>();
    let validator = jsonschema::validator_for(&peer.get_tool("return")["outputSchema"]).unwrap();
    for pointer in pointers {
        for replacement in replacements.as_array().unwrap() {
            let mut result = json!({ "value": row });
            *result["value"].pointer_mut(pointer).unwrap() = replacement.clone();
            let is_delivered = peer.call("return", &result)["isError"] != true;
            assert_eq!(is_delivered, validator.is_valid(&result), "{pointer}: {replacement}");
        }
    }
}
