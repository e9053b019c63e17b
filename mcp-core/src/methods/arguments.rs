//! Reads a handler's arguments from its request: a JSON object, or the variables of a URI.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use crate::json::truncate_for_error;
use crate::protocol::{RpcError, StringArguments};
use crate::server::handler::{Context, Slots, ToolError};
use crate::server::registry::{Entry, Kind};
use crate::uri_template::Variables;

pub(super) fn read_arguments(
    ctx: &Context,
    entry: &Entry,
    variables: &Variables,
) -> Result<Slots, ToolError> {
    let signature = &entry.signature;
    let max_depth = ctx.call().server().limits().nesting;
    let slots = if entry.item.kind == Kind::Resource {
        let mut string_arguments = StringArguments::new();
        // The handler of a listed definition gets only the URI.
        let named_variables = entry.iter_named_variables(variables);
        for (name, encoded) in named_variables.filter(|_| entry.item.definition.is_none()) {
            string_arguments.push(&name, &decode_variable(entry, &name, encoded)?);
        }
        signature.read_arguments(string_arguments.finish(), max_depth)
    } else if let Some(schema) = &entry.item.input_schema {
        let json = schema.read_arguments(ctx.get_request().raw_arguments().as_json(), max_depth);
        // The first slot is that of the `Context`.
        json.map(|json| vec![None, Some(Box::new(json) as _)])
    } else {
        signature.read_arguments(ctx.get_request().raw_arguments(), max_depth)
    };
    slots.map_err(|errors| {
        let message = format!("Invalid arguments for `{}`:{errors}", entry.key());
        match entry.item.kind {
            Kind::Tool => ToolError::new(message),
            _ => RpcError::invalid_params(message).into(),
        }
    })
}

fn decode_variable<'v>(
    entry: &Entry,
    name: &str,
    encoded: &'v str,
) -> Result<Cow<'v, str>, RpcError> {
    let create_error = |reason| {
        RpcError::invalid_params(format!(
            "The URI variable `{}` {reason}.",
            truncate_for_error(name)
        ))
    };
    let value =
        percent_decode_str(encoded).decode_utf8().map_err(|_| create_error("is not UTF-8"))?;
    if is_path_traversal(&value)
        && !entry.signature.find_argument(name).is_some_and(|argument| argument.allows_any_path)
    {
        return Err(create_error("must not hold a `..` segment or NUL, or be an absolute path"));
    }
    Ok(value)
}

/// Whether joining `value` to a directory could produce a path outside it, on any platform.
fn is_path_traversal(value: &str) -> bool {
    let has_drive = match value.as_bytes() {
        [letter, b':', b'/' | b'\\', ..] => letter.is_ascii_alphabetic(),
        [letter, b':', ..] => cfg!(windows) && letter.is_ascii_alphabetic(),
        _ => false,
    };
    has_drive
        || value.starts_with(['/', '\\'])
        || value.contains('\0')
        || value.split(['/', '\\']).any(|segment| segment == "..")
}
