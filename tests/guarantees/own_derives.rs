//! Nested options under the user's own derives, where only serde's contract is known.

use mcp_fn::prelude::*;
use serde::{Deserialize, Deserializer};

use crate::derived;
use crate::echo::create_echo;

#[test]
fn a_double_option_field_does_not_offer_the_null_that_serde_reads_as_absent() {
    derived! {
        struct Patch { done: Option<Option<bool>> }
    }
    let sent = r#"{"done":null}"#;
    assert_eq!(serde_json::from_str::<Patch>(sent).unwrap().done, None);
    let mut patch = create_echo::<Patch>();
    assert_eq!(patch.send_value(sent).done, None);
    assert_eq!(patch.get_input_schema()["properties"]["done"], json!({ "type": "boolean" }));
}

#[test]
fn null_reaches_the_deserializer_of_a_double_option_field() {
    fn read_present<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Option<u8>>, D::Error> {
        Option::deserialize(source).map(Some)
    }
    derived! {
        struct Patch {
            #[serde(default, deserialize_with = "read_present", skip_serializing_if = "Option::is_none")]
            limit: Option<Option<u8>>,
            page: u8,
        }
    }
    let mut patch = create_echo::<Patch>();
    assert_eq!(patch.send_value(r#"{"page":1}"#).limit, None);
    for sent in [r#"{"limit":null,"page":1}"#, r#"{"limit":null,"page":"1"}"#] {
        assert_eq!(patch.send_value(sent).limit, Some(None));
    }
}

/// `limit` alone is valid for one of these types and is lost by the other, yet they have the same
/// schema, and serde creates the same errors for both.
#[test]
fn a_key_that_a_nested_flattened_option_may_lose_is_rejected() {
    derived! {
        struct Interval { from: u32, to: u32 }
        struct OptionalWindow { limit: u8, #[serde(flatten)] window: Option<Interval> }
        struct RequiredWindow { limit: u8, #[serde(flatten)] window: Interval }
        struct Query<T> { #[serde(flatten)] paging: Option<T> }
    }
    let mut optional = create_echo::<Query<OptionalWindow>>();
    let mut required = create_echo::<Query<RequiredWindow>>();
    assert_eq!(optional.get_input_schema(), required.get_input_schema());
    let sent = r#"{"limit":1}"#;
    assert_eq!(serde_json::from_str::<Query<RequiredWindow>>(sent).unwrap().paging, None);
    optional.assert_rejects(sent, &["v.from: missing"]);
    required.assert_rejects(sent, &["v.from: missing"]);
}
