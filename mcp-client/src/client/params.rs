//! Serializes the caller's arguments and parameters.

use std::fmt;

use mcp_fn_core::json::{self, Members, finite};
use mcp_fn_core::protocol::{JsonObject, headers};
use serde::Serialize;
use serde_json::Value;

use crate::error::Error;
use crate::session::exchange::Call;

/// Caller-supplied parameters, split into `_meta`, the target's name and the remaining members.
pub(super) struct Params {
    other_members: String,
    meta: Option<String>,
    name: Option<String>,
}

impl Params {
    pub(super) fn new(method: &str, object: &str) -> Result<Self, Error> {
        let mut members: Members = json::parse(object).map_err(build_arguments_error)?;
        let meta = members.get("_meta").map(String::from);
        let name = headers::get_name_key(method).and_then(|key| members.get(key));
        let name = name.and_then(json::unquote).map(String::from);
        members.0.retain(|&(key, _)| key != "\"_meta\"");
        Ok(Self { other_members: members.to_json(), meta, name })
    }

    pub(super) fn to_call<'a>(&'a self, base: Call<'a>) -> Call<'a> {
        Call {
            params: &self.other_members,
            meta: self.meta.as_deref(),
            name: self.name.as_deref(),
            ..base
        }
    }
}

fn build_arguments_error(cause: impl fmt::Display) -> Error {
    Error::NotSent(format!("the arguments cannot be sent: {cause}"))
}

/// Serializes `value`, which must be an object or `()`.
pub(super) fn serialize_object(value: impl Serialize) -> Result<String, Error> {
    finite::check_finite(&value)
        .map_err(|error| build_arguments_error(error.format_with_root("arguments")))?;
    match serde_json::to_string(&value).map_err(build_arguments_error)? {
        text if text.starts_with('{') => Ok(text),
        text if text == "null" => Ok("{}".into()),
        text => Err(build_arguments_error(format_args!(
            "{} is not an object",
            json::truncate_for_error(&text)
        ))),
    }
}

/// Converts each member of `value` to a string, the only type that prompt arguments can have.
pub(super) fn stringify_members(value: impl Serialize) -> Result<Value, Error> {
    let members: JsonObject =
        json::parse(&serialize_object(value)?).map_err(build_arguments_error)?;
    let non_null_members = members.into_iter().filter(|(_, value)| !value.is_null());
    let stringify = |value: Value| if value.is_string() { value } else { value.to_string().into() };
    Ok(non_null_members.map(|(key, value)| (key, stringify(value))).collect())
}

pub(super) fn format_named_params(name: &str, arguments: &str) -> String {
    json::build_object(|params| {
        params.write_string("name", name);
        params.write_raw("arguments", arguments);
    })
}
