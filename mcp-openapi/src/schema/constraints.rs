//! Converts the keywords of a schema that have no subschemas.

use serde_json::{Map, Number, Value};

use crate::document::{as_slice, get_flag, get_text};

const TYPE_NAMES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];
const COUNT_KEYWORDS: [&str; 6] =
    ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
/// The magnitude up to which an `f64` holds every integer.
const MAX_EXACT_FLOAT: f64 = 9_007_199_254_740_992.0;

/// The valid names in the schema's `type`.
pub(super) fn list_types(schema: &Value) -> Vec<&'static str> {
    let declared = || as_slice(&schema["type"]).iter().chain(schema.get("type"));
    let is_declared = |name: &&str| {
        let is_same = |value: &Value| match value {
            Value::String(text) => text.eq_ignore_ascii_case(name),
            // YAML reads the `null` of `[string, null]` as a value.
            other => other.is_null() && *name == "null",
        };
        declared().any(is_same)
    };
    TYPE_NAMES.into_iter().filter(is_declared).collect()
}

/// Copies the constraints of `schema`, whose types are `types`, to `output`.
pub(super) fn convert_constraints(schema: &Value, types: &[&str], output: &mut Map<String, Value>) {
    let mut set = |keyword: &str, value: Option<Value>| {
        output.extend(value.map(|value| (keyword.to_owned(), value)));
    };
    for keyword in COUNT_KEYWORDS {
        set(keyword, parse_number(&schema[keyword]).filter(Value::is_u64));
    }
    for (inclusive, exclusive) in [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")]
    {
        // Before OpenAPI 3.1, the exclusive keyword is a flag on the inclusive one.
        if get_flag(&schema[exclusive]) == Some(true) {
            set(exclusive, parse_number(&schema[inclusive]));
        } else {
            set(inclusive, parse_number(&schema[inclusive]));
            set(exclusive, parse_number(&schema[exclusive]));
        }
    }
    let is_positive = |number: &Value| number.as_f64().is_some_and(|number| number > 0.0);
    set("multipleOf", parse_number(&schema["multipleOf"]).filter(is_positive));
    for keyword in ["uniqueItems", "readOnly"] {
        set(keyword, get_flag(&schema[keyword]).filter(|&flag| flag).map(Value::from));
    }
    let is_range = |format: &&str| ["int32", "int64", "uint32", "uint64"].contains(format);
    let is_number = types.contains(&"integer") || types.contains(&"number");
    let format = schema["format"].as_str().filter(|format| !is_number || is_range(format));
    set("format", format.map(Value::from));

    let choices = schema.get("const").map_or(as_slice(&schema["enum"]), std::slice::from_ref);
    let choices = choices.iter().filter_map(|choice| conform_value(choice, types));
    let mut choices: Vec<_> = choices.collect();
    if !choices.is_empty() {
        choices.extend(types.contains(&"null").then_some(Value::Null));
        set("enum", Some(choices.into()));
    }
    let default = schema.get("default").filter(|default| !default.is_null());
    set("default", default.and_then(|default| conform_value(default, types)));
}

/// A number, or a string that holds one. A whole number becomes an integer.
fn parse_number(value: &Value) -> Option<Value> {
    if value.is_i64() || value.is_u64() {
        return Some(value.clone());
    }
    let text = get_text(value)?;
    if let Some(integer) = text.parse().ok().and_then(Number::from_i128) {
        return Some(integer.into());
    }
    let float = text.parse::<f64>().ok()?;
    if float.fract() == 0.0 && float.abs() < MAX_EXACT_FLOAT {
        return Some((float as i64).into());
    }
    Number::from_f64(float).map(Value::from)
}

/// Converts an `enum` or `default` value to one of `types`, since an unquoted `1.0` or `true` in
/// YAML may be meant as a string. Returns `None` if it has no such form.
fn conform_value(value: &Value, types: &[&str]) -> Option<Value> {
    let is_number = types.contains(&"integer") || types.contains(&"number");
    let has_type = match value {
        Value::Null => true,
        Value::Bool(_) => types.contains(&"boolean"),
        Value::Number(_) if is_number || types.is_empty() => return parse_number(value),
        Value::Number(_) => false,
        Value::String(_) => types.contains(&"string"),
        Value::Array(_) => types.contains(&"array"),
        Value::Object(_) => types.contains(&"object"),
    };
    if has_type || types.is_empty() {
        return Some(value.clone());
    }
    let convert = |name: &&str| match *name {
        "string" => get_text(value).map(Value::from),
        "integer" | "number" => parse_number(value),
        "boolean" => get_flag(value).map(Value::from),
        _ => None,
    };
    types.iter().find_map(convert)
}
