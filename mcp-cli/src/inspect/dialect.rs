//! Schema constructs that hosts reject. Most of them occur only in hand-written schemas.

use serde_json::Value;

use crate::schema::as_slice;

const UNSUPPORTED_KEYWORDS: [(&str, &str); 6] = [
    ("$schema", "Remove it: each value of it breaks some host"),
    ("$ref", "Write the schema in place: Codex and Gemini drop references"),
    ("const", "Use an `enum` of one value: Gemini rejects it"),
    ("prefixItems", "Use one `items` schema: VS Code and Gemini reject it"),
    ("propertyNames", "Remove it: Gemini rejects it"),
    ("nullable", "Leave the property out of `required` instead"),
];

const COMBINATORS: [&str; 3] = ["anyOf", "oneOf", "allOf"];

/// Claude Desktop's connectors drop a tool whose input schema is larger.
const MAX_SCHEMA_BYTES: usize = 16_384;
/// The longest property name that Anthropic's API accepts.
const MAX_PROPERTY_NAME_LENGTH: usize = 64;

/// Returns a message for each incompatibility, with its schema path and a suggested fix.
pub(super) fn find_incompatibilities(root: &Value) -> Vec<String> {
    let mut errors = Vec::new();
    if root["type"] != "object" || !root["properties"].is_object() {
        errors.push("inputSchema needs `type: object` and `properties`, for model APIs".into());
    }
    for combinator in COMBINATORS.iter().filter(|&combinator| root.get(combinator).is_some()) {
        errors.push(format!("inputSchema has `{combinator}` at its root, which model APIs reject"));
    }
    let byte_count = root.to_string().len();
    if byte_count > MAX_SCHEMA_BYTES {
        errors.push(format!(
            "inputSchema has {byte_count} bytes, over Claude Desktop's limit of \
             {MAX_SCHEMA_BYTES} bytes. Shorten its descriptions or split the tool"
        ));
    }
    check_subschema(root, "inputSchema", &mut errors);
    errors.extend(find_invalid_patterns(root, "inputSchema"));
    errors
}

/// Each pattern in `schema` that JavaScript hosts cannot compile, since they set the `u` flag.
pub(super) fn find_invalid_patterns(schema: &Value, path: &str) -> Vec<String> {
    let key_patterns = schema["patternProperties"].as_object().into_iter().flatten();
    let patterns = key_patterns.map(|(key, _)| key.as_str()).chain(schema["pattern"].as_str());
    let mut errors = Vec::new();
    for pattern in patterns {
        if let Err(error) = regress::Regex::with_flags(pattern, "u") {
            errors.push(format!(
                "{path} has the pattern `{pattern}`, which ECMA-262 rejects with the `u` flag: \
                 {error}"
            ));
        }
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match (keyword.as_str(), value) {
            // These hold instances, in which `pattern` is not a keyword.
            ("const" | "default" | "enum" | "examples", _) => {}
            (
                "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
                Value::Object(children),
            ) => {
                for (name, child) in children {
                    errors.extend(find_invalid_patterns(child, &format!("{path}.{name}")));
                }
            }
            (_, Value::Array(children)) => {
                for (index, child) in children.iter().enumerate() {
                    let path = format!("{path}.{keyword}[{index}]");
                    errors.extend(find_invalid_patterns(child, &path));
                }
            }
            ("items", _) => errors.extend(find_invalid_patterns(value, &format!("{path}[]"))),
            _ => errors.extend(find_invalid_patterns(value, &format!("{path}.{keyword}"))),
        }
    }
    errors
}

fn is_valid_property_name(name: &str) -> bool {
    (1..=MAX_PROPERTY_NAME_LENGTH).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

/// Recurses only into subschemas, since a parameter may have the same name as a keyword.
fn check_subschema(schema: &Value, path: &str, errors: &mut Vec<String>) {
    if schema.as_object().is_none_or(|keywords| keywords.is_empty()) {
        return errors.push(format!("{path} is `{schema}`. Give it one schema with a `type`"));
    }
    for (keyword, advice) in
        UNSUPPORTED_KEYWORDS.iter().filter(|(keyword, _)| schema.get(keyword).is_some())
    {
        errors.push(format!("{path} has `{keyword}`. {advice}"));
    }
    if schema["type"].is_array() || schema["type"] == "null" {
        errors
            .push(format!("{path} has the type {}. Give it one that is not null", schema["type"]));
    }
    if schema["type"] == "array" && schema.get("items").is_none() {
        errors.push(format!("{path} is an array with no `items`, which VS Code rejects"));
    }
    if as_slice(&schema["enum"]).iter().any(|value| !value.is_string()) {
        errors.push(format!(
            "{path} has an `enum` with a value that is not a string, which Gemini rejects. \
             Use strings, or `minimum` and `maximum`"
        ));
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        if !is_valid_property_name(name) {
            errors.push(format!(
                "{path} has the property name {name:?}. Anthropic's API accepts only 1 to \
                 {MAX_PROPERTY_NAME_LENGTH} ASCII letters, digits, `_`, `.` and `-`"
            ));
        }
        check_subschema(property, &format!("{path}.{name}"), errors);
    }
    for combinator in COMBINATORS {
        for (index, branch) in as_slice(&schema[combinator]).iter().enumerate() {
            check_subschema(branch, &format!("{path}.{combinator}[{index}]"), errors);
        }
    }
    if let Some(element) = schema.get("items") {
        check_subschema(element, &format!("{path}[]"), errors);
    }
    if schema["additionalProperties"].as_object().is_some_and(|keywords| !keywords.is_empty()) {
        check_subschema(&schema["additionalProperties"], &format!("{path}.*"), errors);
    }
}
