//! Editing JSON by splicing its text, so that every byte outside the edit is kept.

use jsonc_parser::JsonValue;
use std::ops::Range;

use jsonc_parser::ast::Value as AstValue;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use serde_json::Value;

use super::entry::{EditResult, Entry, ServerConfig};
use super::hosts::Host;
use super::json_layout::{Member, Object};

pub(super) struct Json {
    text: String,
    host: &'static Host,
}

/// Checks that `text` is strict JSON, with no comments or trailing commas.
pub(super) fn validate_strict_json(text: &str) -> EditResult {
    parse(&mask_surrogates(text), false).map(drop)
}

/// JavaScript writes lone surrogates, which the parser rejects. The replacements have the same
/// length, so ranges in the result apply to `text`, and strings are decoded from `text`.
fn mask_surrogates(text: &str) -> String {
    text.replace("\\ud", "\\u0").replace("\\uD", "\\u0")
}

/// Accepts comments and trailing commas if `is_lenient`. `None` if `text` has no value.
fn parse(text: &str, is_lenient: bool) -> EditResult<Option<AstValue<'_>>> {
    let options = ParseOptions {
        allow_comments: is_lenient,
        allow_trailing_commas: is_lenient,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    match parse_to_ast(text, &CollectOptions::default(), &options) {
        Ok(parsed) => Ok(parsed.value),
        Err(error) => Err(format!(
            "line {}, column {}: {}",
            error.line_display(),
            error.column_display(),
            error.kind()
        )),
    }
}

fn get_range(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

impl Json {
    pub fn open(text: &str, host: &'static Host) -> EditResult<Self> {
        let mut text = text.to_owned();
        match parse(&mask_surrogates(&text), true)? {
            Some(AstValue::Object(_)) => {}
            Some(_) => return Err("it contains no JSON object".into()),
            None => {
                let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
                if !text.is_empty() && !text.ends_with('\n') {
                    text += line_end;
                }
                text += &format!("{{}}{line_end}");
            }
        }
        Ok(Self { text, host })
    }

    /// The object at `path`, unless a member on the way is missing or null.
    fn find_object(&self, path: &[&str]) -> EditResult<Option<Object>> {
        let masked_text = mask_surrogates(&self.text);
        let root = parse(&masked_text, true)?;
        let mut node =
            root.as_ref().and_then(AstValue::as_object).ok_or("the root value is not an object")?;
        let mut object = self.describe_object(node, None);
        for name in path {
            let Some(index) = object.find_member(name)? else { return Ok(None) };
            node = match &node.properties[index].value {
                AstValue::Object(child) => child,
                AstValue::NullKeyword(_) => return Ok(None),
                _ => return Err(format!("{name:?} must be an object")),
            };
            object = self.describe_object(node, Some((&object, index)));
        }
        Ok(Some(object))
    }

    fn describe_object(
        &self,
        node: &jsonc_parser::ast::Object,
        parent: Option<(&Object, usize)>,
    ) -> Object {
        let members = node.properties.iter().map(|property| Member {
            name: serde_json::from_str(&self.text[get_range(&property.name)]).ok(),
            key: get_range(&property.name),
            value: get_range(&property.value),
        });
        Object::new(&self.text, get_range(node), members.collect(), parent)
    }

    /// The text of the member `name` of the object at `path`.
    fn find_value(&self, path: &[&str], name: &str) -> EditResult<Option<&str>> {
        let Some(object) = self.find_object(path)? else { return Ok(None) };
        Ok(object.find_member(name)?.map(|index| &self.text[object.get_value_range(index)]))
    }

    /// Sets the member `name` of the object at `path`, and adds the objects that are missing.
    fn set_value(&mut self, path: &[&str], name: &str, value: &Value) -> EditResult {
        if self.find_object(path)?.is_none()
            && let Some((object_name, parent_path)) = path.split_last()
        {
            self.set_value(parent_path, object_name, &Value::Object(Default::default()))?;
        }
        let object = self.find_object(path)?.ok_or("the edit could not be read back")?;
        let Some(index) = object.find_member(name)? else {
            object.append_member(&mut self.text, name, value);
            return Ok(());
        };
        let range = object.get_value_range(index);
        let old_value = serde_json::from_str::<Value>(&self.text[range.clone()]);
        if old_value.ok().as_ref() != Some(value) {
            self.text.replace_range(range, &object.format_value(value));
        }
        Ok(())
    }
}

impl ServerConfig for Json {
    fn find_command(&self, name: &str) -> EditResult<Option<String>> {
        let server = self.find_value(&[self.host.servers_key], name)?;
        let Some(server) = server.filter(|&server| server != "null") else { return Ok(None) };
        if !server.starts_with('{') {
            return Ok(Some(String::new()));
        }
        let command = self.find_value(&[self.host.servers_key, name], "command")?;
        Ok(Some(command.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()))
    }

    fn find_arguments(&self, name: &str) -> Vec<String> {
        let text = self.find_value(&[self.host.servers_key, name], "args").ok().flatten();
        let value =
            text.and_then(|text| jsonc_parser::parse_to_value(text, &Default::default()).ok()?);
        let Some(JsonValue::Array(arguments)) = value else { return Vec::new() };
        let read_string = |argument| match argument {
            JsonValue::String(text) => Some(text.into_owned()),
            _ => None,
        };
        arguments.into_iter().map_while(read_string).collect()
    }

    fn merge_entry(&mut self, name: &str, entry: &Entry) -> EditResult {
        let key = self.host.servers_key;
        if self.host.has_type_field {
            self.set_value(&[key, name], "type", &"stdio".into())?;
        }
        self.set_value(&[key, name], "command", &entry.command.as_str().into())?;
        if !entry.arguments.is_empty() {
            self.set_value(&[key, name], "args", &entry.arguments.as_slice().into())?;
        }
        for (variable, value) in &entry.variables {
            self.set_value(&[key, name, "env"], variable, &value.as_str().into())?;
        }
        // The file belongs to the host, so an invalid splice must never be written.
        self.find_object(&[key, name]).map(drop)
    }

    fn remove_entry(&mut self, name: &str) -> EditResult {
        if let Some(servers) = self.find_object(&[self.host.servers_key])?
            && let Some(index) = servers.find_member(name)?
        {
            servers.remove_member(&mut self.text, index);
        }
        self.find_object(&[]).map(drop)
    }

    fn to_text(&self) -> String {
        self.text.clone()
    }
}
