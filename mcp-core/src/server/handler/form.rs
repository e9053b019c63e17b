//! Form elicitation: the flat schema of a Rust type, and the deserialization of the response.

use std::any::TypeId;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::{Argument, ArgumentSpec, ErasedValue, Param};
use crate::json::{self, Members};
use crate::protocol::{AskError, InputRequest, JsonObject, Revision};
use crate::schema::{Direction, Kind, Path, Shape, ValidationErrors};
use crate::util::lock;

/// Marks the schema of [`Confirm`], for which `false` means not confirmed instead of invalid.
const CONFIRMATION_KEYWORD: &str = "x-confirmation";
/// The one field of a form for a type that is not a struct.
const VALUE_FIELD: &str = "value";
/// The maximum nesting depth of a response's content during coercion.
const NESTING_LIMIT: usize = 8;

/// The user's confirmation. A handler receives one only if the user confirmed explicitly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Confirm;

impl JsonSchema for Confirm {
    fn schema_name() -> Cow<'static, str> {
        "Confirm".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let confirm = json!({ "type": "boolean", "title": "Confirm", "default": false });
        json_schema!({
            "type": "object", "properties": { "confirm": confirm }, "required": ["confirm"], CONFIRMATION_KEYWORD: true
        })
    }
}

impl<'de> Deserialize<'de> for Confirm {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct ConfirmContent {
            confirm: bool,
        }
        let ConfirmContent { confirm } = ConfirmContent::deserialize(deserializer)?;
        confirm.then_some(Self).ok_or_else(|| D::Error::custom("not confirmed"))
    }
}

pub(crate) struct Form {
    spec: ArgumentSpec,
    shape: Shape,
    /// Whether the type is a single value, which the form wraps in the field [`VALUE_FIELD`].
    is_wrapped: bool,
    schema: Value,
}

impl Form {
    /// The form for `T`. It is cached, since each suspended call would otherwise hold a copy.
    pub(crate) fn for_type<T: Argument>() -> Result<Arc<Self>, String> {
        static FORM_CACHE: Mutex<BTreeMap<TypeId, Arc<Form>>> = Mutex::new(BTreeMap::new());
        if let Some(form) = lock(&FORM_CACHE).get(&TypeId::of::<T>()) {
            return Ok(Arc::clone(form));
        }
        let form = Arc::new(Self::new(&Param::create_spec::<T>("answer"))?);
        lock(&FORM_CACHE).insert(TypeId::of::<T>(), Arc::clone(&form));
        Ok(form)
    }

    pub(crate) fn new(spec: &ArgumentSpec) -> Result<Self, String> {
        let compile = |is_wrapped| {
            let mut generator = SchemaGenerator::default();
            let mut schema = spec.generate_schema(&mut generator);
            if is_wrapped {
                schema = json!({ "type": "object", "properties": { VALUE_FIELD: schema }, "required": [VALUE_FIELD] });
            }
            Shape::compile(&schema, &mut generator)
        };
        let shape = compile(false)?;
        let is_wrapped =
            !matches!(shape.get_node(Shape::ROOT).get_single_kind(), Some(Kind::Record(_)));
        let mut shape = if is_wrapped { compile(true)? } else { shape };
        shape.add_examples();
        let mut advertised = Value::from(shape.advertise(Shape::ROOT, Direction::Input));
        let mut properties = JsonObject::new();
        for (name, field) in advertised["properties"].as_object().ok_or("a form cannot be a map")? {
            let describe_unsupported_field = || {
                format!(
                    "a form holds only text, numbers, booleans and choices, but `{name}` has another type"
                )
            };
            properties.insert(
                name.clone(),
                to_primitive_schema(field).ok_or_else(describe_unsupported_field)?,
            );
        }
        let mut schema = json!({ "type": "object", "properties": properties });
        if advertised["required"].is_array() {
            schema["required"] = advertised["required"].take();
        }
        Ok(Self { spec: spec.clone(), shape, is_wrapped, schema })
    }

    pub(crate) fn create_request(
        &self,
        key: &str,
        message: &str,
        revision: Revision,
    ) -> InputRequest {
        let mut schema = self.schema.clone();
        // On a revision without multi-select fields, the user enters a comma-separated list.
        let fields =
            schema["properties"].as_object_mut().into_iter().flat_map(JsonObject::values_mut);
        for field in
            fields.filter(|field| field["type"] == "array" && !revision.has_elicitation_modes())
        {
            let choices =
                field["items"]["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let description = field["description"].as_str().unwrap_or_default();
            let description = format!(
                "{description} Any of these, with commas between: {}",
                choices.collect::<Vec<_>>().join(", ")
            );
            *field = json!({ "type": "string", "description": description.trim() });
        }
        InputRequest::form(key, message, &schema, revision)
    }

    /// Deserializes the client's elicitation result as the form's type.
    pub(crate) fn parse_result(&self, result: &str) -> Result<ErasedValue, AskError> {
        let is_confirmation =
            self.shape.get_node(Shape::ROOT).annotations.contains_key(CONFIRMATION_KEYWORD);
        let result =
            get_accepted_content(result).and_then(|content| match self.parse_content(content) {
                Err(AskError::Invalid(_)) if is_confirmation => Err(AskError::NotConfirmed),
                result => result,
            });
        result.or_else(|error| match error {
            AskError::Declined | AskError::Cancelled | AskError::NotConfirmed => {
                self.create_default().ok_or(error)
            }
            _ => Err(error),
        })
    }

    /// The value without a response: `None` of an `Option`, or a parameter's default.
    pub(crate) fn create_default(&self) -> Option<ErasedValue> {
        (self.spec.create_default)()
    }

    fn parse_content(&self, content: &str) -> Result<ErasedValue, AskError> {
        let to_invalid_error = |errors: ValidationErrors| AskError::Invalid(errors.to_string());
        let content = self.split_comma_lists(content);
        let coerced =
            self.shape.coerce(Shape::ROOT, &content, NESTING_LIMIT).map_err(to_invalid_error)?;
        let members: Members = json::parse(&coerced).unwrap_or_default();
        let (node_id, raw) = match (self.shape.find_field(VALUE_FIELD), members.get(VALUE_FIELD)) {
            (Some(field), Some(raw)) if self.is_wrapped => (field.node, raw),
            _ => (Shape::ROOT, &*coerced),
        };
        self.shape.read_typed(node_id, raw, Path::ROOT, self.spec.parse).map_err(to_invalid_error)
    }

    fn split_comma_lists(&self, content: &str) -> String {
        const MAX_COMMA_LIST_BYTES: usize = 64 * 1024;
        let Ok(members) = json::parse::<Members>(content) else { return content.into() };
        let split = |&(key, value): &(&str, &str)| {
            let is_list = self.schema["properties"][&*json::unquote(key)?]["type"] == "array";
            let is_list = is_list && value.len() <= MAX_COMMA_LIST_BYTES;
            let text = json::unquote(value).filter(|text| is_list && !text.starts_with('['))?;
            let items: Vec<_> =
                text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
            Some(json!(items).to_string())
        };
        let lists: Vec<_> = members.0.iter().map(split).collect();
        let merged = members
            .0
            .iter()
            .zip(&lists)
            .map(|(&(key, value), list)| (key, list.as_deref().unwrap_or(value)));
        Members(merged.collect()).to_json()
    }
}

/// Converts `schema` to the specification's primitive schema. Bounds that it omits are still
/// enforced.
fn to_primitive_schema(schema: &Value) -> Option<Value> {
    // A form has no null, so a nested `Option` is its inner type.
    if let Some([inner, null]) = schema["anyOf"].as_array().map(Vec::as_slice)
        && null["type"] == "null"
    {
        let mut merged = schema.as_object()?.clone();
        merged.remove("anyOf");
        merged.extend(inner.as_object()?.clone());
        return to_primitive_schema(&merged.into());
    }
    let is_choice = |schema: &Value| schema["type"] == "string" && schema["enum"].is_array();
    let type_keywords: &[_] = match schema["type"].as_str()? {
        "string" => &["enum", "minLength", "maxLength", "format"],
        "number" | "integer" => &["minimum", "maximum"],
        "boolean" => &[],
        "array" if is_choice(&schema["items"]) => &["minItems", "maxItems"],
        _ => return None,
    };
    let mut field = schema.as_object()?.clone();
    field.retain(|keyword, value| match &**keyword {
        "type" | "title" | "description" | "default" => true,
        "format" => matches!(value.as_str(), Some("email" | "uri" | "date" | "date-time")),
        other => type_keywords.contains(&other),
    });
    if schema["type"] == "array" {
        field.insert("items".into(), json!({ "type": "string", "enum": schema["items"]["enum"] }));
    }
    Some(field.into())
}

/// The raw content of an elicitation's result, if the user accepted.
pub(crate) fn get_accepted_content(result: &str) -> Result<&str, AskError> {
    let members: Members = json::parse(result).unwrap_or_default();
    match members.get("action").and_then(json::unquote).as_deref() {
        Some("accept") => Ok(members.get("content").filter(|&raw| raw != "null").unwrap_or("{}")),
        Some("decline") => Err(AskError::Declined),
        Some("cancel") => Err(AskError::Cancelled),
        _ => Err(AskError::Invalid(" `action` must be accept, decline or cancel".into())),
    }
}
