//! The types of chrono, jiff, uuid, url and rust_decimal.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil};
use mcp_fn::prelude::*;
use mcp_fn::{Revision, SchemaAdapter};
use serde_json::Value;

use crate::connect;
use crate::support::assert_contains;
use crate::support::interaction::{Interaction, accept_value, connect_client};

/// For each type, a tool that takes it as a parameter and as a field, and returns the parameter.
macro_rules! declare_tools {
    ($($name:ident: $type:ty;)*) => {
        $(mod $name {
            use super::*;

            #[mcp_type]
            struct Holder {
                field: $type,
            }

            #[mcp_tool]
            fn $name(value: $type, _holder: Option<Holder>) -> Vec<$type> {
                vec![value]
            }
        })*

        const TOOL_NAMES: &[&str] = &[$(stringify!($name)),*];
    };
}

declare_tools! {
    chrono_date_time: chrono::DateTime<chrono::Utc>;
    chrono_naive_date: chrono::NaiveDate;
    chrono_naive_date_time: chrono::NaiveDateTime;
    chrono_naive_time: chrono::NaiveTime;
    jiff_timestamp: Timestamp;
    jiff_zoned: jiff::ZonedDateTime;
    jiff_span: jiff::Span;
    jiff_duration: jiff::SignedDuration;
    jiff_date: civil::Date;
    jiff_date_time: civil::DateTime;
    jiff_time: civil::Time;
    jiff_week_date: civil::ISOWeekDate;
    jiff02_timestamp: jiff02::Timestamp;
    jiff02_span: jiff02::Span;
    uuid_value: uuid::Uuid;
    url_value: url::Url;
    decimal_value: rust_decimal::Decimal;
}

#[test]
fn each_description_and_error_shows_an_example_that_the_type_accepts() {
    let mut peer = connect(mcp_fn::server!());
    for name in TOOL_NAMES {
        let properties = peer.get_tool(name)["inputSchema"]["properties"].take();
        assert_eq!(properties["value"], properties["holder"]["properties"]["field"], "{name}");
        let description = properties["value"]["description"].as_str().expect(name);
        let example = description.strip_prefix("Example: ").unwrap().split(',').next().unwrap();

        let result = peer.call(name, json!({ "value": example, "holder": { "field": example } }));
        assert_eq!(result["structuredContent"], json!({ "result": [example] }), "{result}");
        for invalid in [json!("tomorrow"), json!(true)] {
            assert_contains(&peer.call_error(name, json!({ "value": invalid })), &[example]);
            let arguments = json!({ "value": example, "holder": { "field": invalid } });
            assert_contains(&peer.call_error(name, arguments), &["holder.field", example]);
        }
    }
}

#[test]
fn only_standard_formats_are_advertised() {
    let mut peer = connect(mcp_fn::server!());
    let standard_formats = ["date-time", "date", "duration", "uuid", "uri"];
    for name in TOOL_NAMES {
        let format = peer.get_tool(name)["inputSchema"]["properties"]["value"]["format"].take();
        assert!(format.as_str().is_none_or(|format| standard_formats.contains(&format)), "{name}");
    }
}

#[mcp_tool]
fn describe(
    /// When it is due.
    _due: civil::Date,
    #[arg(pattern = "^https://git")] _repository: url::Url,
    #[arg(max = 1)] _share: rust_decimal::Decimal,
    _delay: chrono::TimeDelta,
) {
}

#[test]
fn an_example_follows_the_docs_and_never_violates_a_constraint() {
    let schema = connect(mcp_fn::server!()).get_tool("describe")["inputSchema"].take();
    let get_description = |name: &str| schema["properties"][name]["description"].clone();
    assert_eq!(get_description("due"), "When it is due.\nExample: 2027-01-31");
    assert_eq!(get_description("repository"), Value::Null);
    assert_eq!(get_description("share"), Value::Null);
    assert_eq!(get_description("delay"), "Example: [90, 0], as seconds and nanoseconds");
}

/// An application's own type, with the name of one of jiff's.
#[mcp_type]
struct Span {
    line: u8,
}

#[mcp_type]
struct Event<T> {
    payload: T,
    span: Span,
    ends_at: Option<Timestamp>,
    moved_to: Option<Option<civil::Date>>,
    #[serde(default)]
    history: BTreeMap<civil::Date, (u8, Timestamp)>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Derived {
    #[schemars(with = "Option<SchemaAdapter<civil::Date>>")]
    date: Option<civil::Date>,
}

type Dates = Vec<civil::Date>;

#[mcp_tool]
fn echo_event(#[arg(flatten)] event: Event<u8>) -> Event<u8> {
    event
}

#[mcp_tool]
fn list_dates(
    optional: Option<civil::Date>,
    aliased: Dates,
    borrowed: &[civil::Date],
    #[arg(default = civil::date(2027, 4, 4))] defaulted: civil::Date,
    derived: Derived,
) -> String {
    format!("{optional:?} {aliased:?} {borrowed:?} {defaulted} {:?}", derived.date)
}

#[mcp_tool]
async fn reschedule(
    from: civil::Date,
    #[ask("Move {from} to?")] to: civil::DateTime,
    ctx: Context,
) -> Result<String, ToolError> {
    let SchemaAdapter(end) = ctx.elicit::<SchemaAdapter<civil::Date>>("end", "Until?").await?;
    Ok(format!("{from} {to} {end}"))
}

#[test]
fn jiff_types_work_inside_the_containers_of_a_field() {
    let mut peer = connect(mcp_fn::server!());
    let tool = peer.get_tool("echo_event");
    assert_eq!(tool["inputSchema"]["required"], json!(["payload", "span"]));
    let event = json!({
        "payload": 1, "span": { "line": 2 }, "ends_at": null, "moved_to": null,
        "history": { "2027-01-31": [3, "2027-01-31T09:30:00Z"] },
    });
    assert_eq!(peer.call("echo_event", &event)["structuredContent"], event);
    assert!(jsonschema::is_valid(&tool["outputSchema"], &event));
}

#[test]
fn jiff_types_work_inside_the_containers_of_a_parameter() {
    let mut peer = connect(mcp_fn::server!());
    let arguments = json!({ "aliased": "2027-02-02", "borrowed": ["2027-03-03"], "derived": {} });
    let expected = "None [2027-02-02] [2027-03-03] 2027-04-04 None";
    assert_eq!(peer.call_text("list_dates", arguments), expected);
}

#[test]
fn jiff_types_work_in_messages_and_forms() {
    let peer = connect_client(&mcp_fn::server!().build().unwrap(), Revision::V2025_11_25);
    let mut call = Interaction::call(peer, "reschedule", json!({ "from": "2027-01-31" }));
    let params = call.receive_input_request()["params"].take();
    assert_eq!(params["message"], "Move 2027-01-31 to?");
    let description = &params["requestedSchema"]["properties"]["value"]["description"];
    assert_eq!(description, "Example: 2027-01-31T09:30:00, with no offset");
    call.send_input_response(accept_value("2027-02-01T10:00:00"));
    let text = call.respond_with(accept_value("2027-02-02")).receive_text();
    assert_eq!(text, "2027-01-31 2027-02-01T10:00:00 2027-02-02");
}
