//! Suggestions for prompt arguments and URI variables.

use mcp_fn::prelude::*;
use mcp_fn::{Completion, Kind, Revision, Server};
use serde_json::Value;

use crate::support::{Peer, assert_contains};

#[mcp_type]
#[derive(Debug)]
#[serde(rename_all = "lowercase")]
enum Tone {
    Formal,
    Friendly,
    /// With no greeting.
    Terse,
}

#[mcp_prompt]
fn letter(tone: Tone, other: Option<Tone>, signed: bool, to: &str) -> String {
    format!("{tone:?} {other:?} {signed} {to}")
}

async fn cities(asked: Completion) -> anyhow::Result<Vec<String>> {
    let count = *asked.context().state::<usize>().unwrap();
    match asked.argument("country") {
        Some("no") => Ok(asked.matching(["Oslo", "Bergen"])),
        Some(other) => anyhow::bail!("secret table has no {other}"),
        None => Ok((0..count).map(|number| number.to_string()).collect()),
    }
}

#[mcp_resource(uri = "city://{country}/{city}")]
fn city(country: &str, #[arg(complete = cities)] city: &str) -> String {
    format!("{city}, {country}")
}

fn server() -> Server {
    mcp_fn::server!().state(150_usize).build().unwrap()
}

fn of_letter(name: &str, value: &str) -> Value {
    let reference = json!({ "type": "ref/prompt", "name": "letter" });
    json!({ "ref": reference, "argument": { "name": name, "value": value } })
}

fn of_city(others: Value) -> Value {
    json!({
        "ref": { "type": "ref/resource", "uri": "city://{country}/{city}" },
        "argument": { "name": "city", "value": "o" },
        "context": { "arguments": others },
    })
}

#[test]
fn enums_and_booleans_complete_by_themselves() {
    for revision in Revision::ALL {
        let mut peer = Peer::new(&server(), revision);
        for (name, typed, expected) in [
            ("tone", "F", json!(["formal", "friendly"])),
            ("other", "t", json!(["terse"])),
            ("signed", "", json!(["true", "false"])),
            ("to", "", json!([])),
        ] {
            let result = peer.request_result("completion/complete", of_letter(name, typed));
            assert_eq!(result["completion"]["values"], expected, "{name}");
        }
    }
}

#[test]
fn a_function_sees_the_other_arguments_and_is_cut_at_a_hundred() {
    for revision in Revision::ALL {
        let mut peer = Peer::new(&server(), revision);
        let result =
            peer.request_result("completion/complete", of_city(json!({ "country": "no" })));
        assert_eq!(
            result["completion"],
            json!({ "values": ["Oslo"], "total": 1, "hasMore": false })
        );
        let many =
            peer.request_result("completion/complete", of_city(json!({})))["completion"].take();
        assert_eq!(many["values"].as_array().unwrap().len(), 100);
        assert_eq!((&many["total"], &many["hasMore"]), (&json!(150), &json!(true)));
    }
}

#[test]
fn a_failure_is_masked_and_a_hidden_item_is_unknown() {
    for revision in Revision::ALL {
        let server = server();
        let mut peer = Peer::new(&server, revision);
        let error = peer.request_error("completion/complete", of_city(json!({ "country": "x" })));
        assert!(!error.to_string().contains("secret"), "{error}");
        server.set_hidden(Kind::Prompt, "letter", true);
        let error = peer.request_error("completion/complete", of_letter("tone", ""));
        assert_contains(&error.to_string(), &["-32602", "Unknown prompt"]);
    }
}
