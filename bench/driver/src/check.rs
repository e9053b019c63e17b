//! Decides whether a reply is right.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// The tools that the workloads call, which each list must have.
const TOOLS: [&str; 5] = ["add", "echo", "total", "rows", "image"];
const DESCRIPTION_LENGTH: usize = 100;

pub enum Expect {
    /// A result with these fields. It may have others.
    Fields(Value),
    /// This structured content, and the same again in a text block.
    Structured(Value),
    /// This JSON at any depth of the first text block, since some importers wrap an API's response.
    Nested(Value),
    /// One page with the usual tools and this many from `BENCH_TOOLS`.
    Tools { extra: usize },
}

impl Expect {
    /// A result that passes, for the canned server to send.
    pub fn sample(&self) -> Value {
        match self {
            Self::Fields(fields) => fields.clone(),
            Self::Structured(value) | Self::Nested(value) => json!({
                "content": [{"type": "text", "text": value.to_string()}],
                "structuredContent": value,
            }),
            Self::Tools { extra } => {
                let names = TOOLS.map(String::from).into_iter().chain(extra_names(*extra));
                let tools: Value = names.map(sample_tool).collect();
                json!({"tools": tools})
            }
        }
    }

    fn verify(&self, result: &Value) -> Result<()> {
        ensure!(result["isError"] != true, "the tool failed");
        match self {
            Self::Fields(fields) => ensure!(covers(result, fields), "wrong content"),
            Self::Structured(value) => {
                ensure!(covers(&result["structuredContent"], value), "wrong structured content");
                // The copy is half the work, so a server without it would not be comparable.
                let copy = result["content"][0]["text"].as_str().context("no copy as text")?;
                ensure!(covers(&serde_json::from_str(copy)?, value), "wrong copy as text");
            }
            Self::Nested(value) => {
                let text = result["content"][0]["text"].as_str().context("no text block")?;
                ensure!(contains_value(&serde_json::from_str(text)?, value), "wrong response body");
            }
            Self::Tools { extra } => verify_tools(result, *extra)?,
        }
        Ok(())
    }
}

/// Whether `actual` has all that `wanted` has. An absent field counts as null.
fn covers(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (Value::Object(_), Value::Object(wanted)) => {
            wanted.iter().all(|(key, value)| covers(&actual[key], value))
        }
        (Value::Array(actual), Value::Array(wanted)) => {
            actual.len() == wanted.len() && actual.iter().zip(wanted).all(|(a, w)| covers(a, w))
        }
        _ => actual == wanted,
    }
}

fn contains_value(actual: &Value, expected: &Value) -> bool {
    let mut fields = actual.as_object().into_iter().flat_map(|object| object.values());
    actual == expected || fields.any(|field| contains_value(field, expected))
}

fn extra_names(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|i| format!("tool_{i}"))
}

fn sample_tool(name: String) -> Value {
    let natural = json!({"type": "integer", "minimum": 0});
    let order = json!({
        "type": "object",
        "properties": {
            "id": natural, "sku": {"type": "string"}, "quantity": natural, "cents": natural,
            "note": {"type": ["string", "null"]},
        },
        "required": ["id", "sku", "quantity", "cents"],
    });
    json!({
        "name": name,
        "description": ".".repeat(DESCRIPTION_LENGTH),
        "inputSchema": {
            "type": "object",
            "properties": {"orders": {"type": "array", "items": order}},
            "required": ["orders"],
        },
    })
}

fn verify_tools(result: &Value, extra: usize) -> Result<()> {
    ensure!(result["nextCursor"].is_null(), "the list has more than one page");
    let tools = result["tools"].as_array().context("no list of tools")?;
    let find = |name: &str| {
        let tool = tools.iter().find(|tool| tool["name"] == name);
        tool.with_context(|| format!("{name} is not listed"))
    };
    for name in TOOLS {
        ensure!(find(name)?["inputSchema"]["type"] == "object", "{name} has no schema");
    }
    let orders = "/inputSchema/properties/orders/items";
    for name in extra_names(extra) {
        let tool = find(&name)?;
        let length = tool["description"].as_str().map(|text| text.chars().count());
        ensure!(length == Some(DESCRIPTION_LENGTH), "{name} has the wrong description");
        ensure!(tool.pointer(orders).is_some(), "{name} does not take orders");
    }
    Ok(())
}

/// Checks each reply to one call. Parsing them all would cost more than a fast server spends on
/// writing them, so a reply that is a verified one but for its id is only compared.
pub struct Checker<'a> {
    expect: &'a Expect,
    /// The last verified reply, on either side of its id.
    verified: Option<(Vec<u8>, Vec<u8>)>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    jsonrpc: &'a str,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<String>,
    result: Option<Value>,
}

impl<'a> Checker<'a> {
    pub fn new(expect: &'a Expect) -> Self {
        Self { expect, verified: None }
    }

    /// Gives the id of a right reply, and `None` for a notification.
    pub fn check(&mut self, message: &[u8]) -> Result<Option<u64>> {
        if let Some(id) = self.compare(message) {
            return Ok(Some(id));
        }
        self.verify(message)
            .with_context(|| format!("in the reply {:.160}", String::from_utf8_lossy(message)))
    }

    fn compare(&self, message: &[u8]) -> Option<u64> {
        let (before, after) = self.verified.as_ref()?;
        let id = message.strip_prefix(&before[..])?.strip_suffix(&after[..])?;
        str::from_utf8(id).ok()?.parse().ok()
    }

    fn verify(&mut self, message: &[u8]) -> Result<Option<u64>> {
        let envelope: Envelope = serde_json::from_slice(message)?;
        ensure!(envelope.jsonrpc == "2.0", "not JSON-RPC 2.0");
        let (id, result) = match (envelope.id, envelope.result) {
            (Some(id), Some(result)) => (id.get(), result),
            (None, None) if envelope.method.is_some() => return Ok(None),
            _ => bail!("no result"),
        };
        self.expect.verify(&result)?;
        let start = id.as_ptr().addr() - message.as_ptr().addr();
        self.verified = Some((message[..start].into(), message[start + id.len()..].into()));
        Ok(Some(id.parse().context("the id is not a number")?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::WORKLOADS;

    fn reply(id: u64, result: &Value) -> Vec<u8> {
        json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string().into()
    }

    #[test]
    fn each_workload_takes_its_sample_and_refuses_an_empty_result() {
        for workload in WORKLOADS {
            let expect = (workload.call)().expect;
            let mut checker = Checker::new(&expect);
            for id in [7, 88] {
                assert_eq!(checker.check(&reply(id, &expect.sample())).unwrap(), Some(id));
            }
            assert!(checker.check(&reply(9, &json!({}))).is_err(), "{}", workload.name);
        }
    }

    #[test]
    fn one_wrong_byte_in_a_later_reply_is_noticed() {
        let expect = Expect::Fields(json!({"text": "1234"}));
        let mut checker = Checker::new(&expect);
        checker.check(&reply(1, &expect.sample())).unwrap();
        assert!(checker.check(&reply(2, &json!({"text": "1235"}))).is_err());
    }

    #[test]
    fn a_wrapped_response_must_match_exactly() {
        let expect = Expect::Nested(json!({"id": 1}));
        let create_result = |id| Expect::Nested(json!({"body": {"id": id}})).sample();
        assert!(expect.verify(&create_result(1)).is_ok());
        assert!(expect.verify(&create_result(2)).is_err());
    }

    #[test]
    fn a_missing_tool_is_noticed() {
        let short = Expect::Tools { extra: 2 }.sample();
        assert!(Expect::Tools { extra: 3 }.verify(&short).is_err());
    }

    #[test]
    fn an_error_is_not_taken_for_a_notification() {
        let error = br#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"bad"}}"#;
        assert!(Checker::new(&Expect::Fields(json!({}))).check(error).is_err());
    }
}
