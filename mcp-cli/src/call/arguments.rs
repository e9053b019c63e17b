//! Encodes command-line arguments as JSON text. They are not decoded, so numbers keep their
//! precision, and validation is left to the server.

use mcp_fn_core::json::{self, Members};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::schema::list_types;

/// Checks that `text` is one JSON object, and returns it trimmed.
pub(super) fn parse_object(text: &str) -> Result<String, String> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let members = json::parse::<Members>(text);
    members
        .map(|_| text.into())
        .map_err(|error| format!("the arguments are no JSON object: {error}"))
}

/// Encodes `key=value` pairs as an object. The key of an array parameter may be repeated.
pub(super) fn parse_pairs(pairs: &[&str], input_schema: &Value) -> Result<String, String> {
    let mut values_by_key: Vec<(&str, Vec<&str>)> = Vec::new();
    for pair in pairs {
        let (key, text) = pair
            .split_once('=')
            .ok_or_else(|| format!("`{pair}` is not KEY=VALUE. `list` shows the keys"))?;
        match values_by_key.iter_mut().find(|(existing_key, _)| *existing_key == key) {
            Some((_, texts)) => texts.push(text),
            None => values_by_key.push((key, vec![text])),
        }
    }
    let encode_member = |(key, texts): &(&str, Vec<&str>)| {
        let schema =
            input_schema["properties"].get(key).unwrap_or(&input_schema["additionalProperties"]);
        let value = match texts[..] {
            // The server would ignore the key, since some hosts send a placeholder to such a tool.
            _ if has_no_parameters(input_schema) => {
                return Err(format!("this tool takes no `{key}`, or any other argument"));
            }
            [text] => encode_value(text, schema),
            _ if list_types(schema).contains(&"array") => {
                encode_array(texts.iter().copied(), schema)
            }
            _ => return Err(format!("`{key}` is given more than once")),
        };
        Ok(format!("{}:{value}", json::quote(key)))
    };
    Ok(format!(
        "{{{}}}",
        values_by_key.iter().map(encode_member).collect::<Result<Vec<_>, _>>()?.join(",")
    ))
}

fn has_no_parameters(input_schema: &Value) -> bool {
    input_schema["properties"].as_object().is_some_and(|properties| properties.is_empty())
        && input_schema.get("additionalProperties").is_none_or(|additional| additional == false)
}

/// Keeps `text` if it is JSON of a type that `schema` accepts, and otherwise converts or quotes it.
fn encode_value(text: &str, schema: &Value) -> String {
    let types = list_types(schema);
    let accepts_type = |name| types.is_empty() || types.contains(&name);
    let parsed_json = json::parse::<&RawValue>(text).map(RawValue::get);
    let has_accepted_type = |raw: &&str| match raw.as_bytes()[0] {
        b'"' => false,
        b'{' => accepts_type("object"),
        b'[' => accepts_type("array"),
        b't' | b'f' => accepts_type("boolean"),
        b'n' => accepts_type("null") || !accepts_type("string"),
        _ => accepts_type("number") || accepts_type("integer"),
    };
    match (parsed_json.ok().filter(has_accepted_type), text.parse::<i128>()) {
        (Some(raw), _) => raw.into(),
        _ if accepts_type("string") => json::quote(text),
        (_, Ok(number)) if accepts_type("integer") || accepts_type("number") => number.to_string(),
        _ if accepts_type("array") && !text.trim_start().starts_with('[') => {
            encode_array([text].into_iter().filter(|text| !text.is_empty()), schema)
        }
        _ => json::quote(text),
    }
}

fn encode_array<'a>(texts: impl Iterator<Item = &'a str>, schema: &Value) -> String {
    format!(
        "[{}]",
        texts.map(|text| encode_value(text, &schema["items"])).collect::<Vec<_>>().join(",")
    )
}
