//! Reading the parameters out of an advertised schema.

use serde_json::Value;

/// A tool's parameter, or a field of a form.
pub(crate) struct Field<'a> {
    pub name: &'a str,
    pub schema: &'a Value,
    pub is_required: bool,
}

/// The properties of an object's schema, with the required ones first.
pub(crate) fn list_fields(object: &Value) -> Vec<Field<'_>> {
    let find_required_index =
        |name: &str| as_slice(&object["required"]).iter().position(|required| required == name);
    let properties = object["properties"].as_object().into_iter().flatten();
    let mut fields: Vec<_> = properties
        .map(|(name, schema)| Field {
            name,
            schema,
            is_required: find_required_index(name).is_some(),
        })
        .collect();
    fields.sort_by_key(|field| find_required_index(field.name).unwrap_or(usize::MAX));
    fields
}

/// The elements of an array, or an empty slice for any other value.
pub(crate) fn as_slice(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The subschemas of `anyOf` and `oneOf`.
pub(crate) fn iter_branches(schema: &Value) -> impl Iterator<Item = &Value> {
    as_slice(&schema["anyOf"]).iter().chain(as_slice(&schema["oneOf"]))
}

/// The JSON types that a schema names. Empty if the type is unconstrained.
pub(crate) fn list_types(schema: &Value) -> Vec<&str> {
    let own_types =
        as_slice(&schema["type"]).iter().chain([&schema["type"]]).filter_map(Value::as_str);
    own_types.chain(iter_branches(schema).flat_map(list_types)).collect()
}

/// The allowed values, from `enum` or from branches that are all `const`.
pub(crate) fn list_choices(schema: &Value) -> Vec<&Value> {
    let branch_constants: Option<Vec<_>> =
        iter_branches(schema).map(|branch| branch.get("const")).collect();
    as_slice(&schema["enum"]).iter().chain(branch_constants.unwrap_or_default()).collect()
}

/// Formats `value` as JSON, except that a string has no quotes.
pub(crate) fn format_unquoted(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// A short name for a schema's type, such as `list of integer` or `red|green`.
pub(crate) fn describe_type(schema: &Value) -> String {
    let mut names: Vec<_> = list_choices(schema).into_iter().map(format_unquoted).collect();
    if names.is_empty() {
        names = list_types(schema).into_iter().map(String::from).collect();
        names.dedup();
    }
    match names.join("|").as_str() {
        "" => "any".into(),
        "array" => format!("list of {}", describe_type(&schema["items"])),
        names => names.into(),
    }
}

impl Field<'_> {
    pub fn description(&self) -> Option<&str> {
        self.schema["description"].as_str()
    }

    /// Such as `integer, at least 1, default 10`.
    pub fn format_summary(&self) -> String {
        let mut parts = vec![describe_type(self.schema)];
        for (keyword, label) in
            [("minimum", "at least"), ("maximum", "at most"), ("default", "default")]
        {
            parts.extend(self.schema.get(keyword).map(|value| format!("{label} {value}")));
        }
        if !self.is_required && self.schema.get("default").is_none() {
            parts.push("optional".into());
        }
        parts.join(", ")
    }
}
