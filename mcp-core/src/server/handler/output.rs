//! The return types of handlers, and their conversions to results.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;

use super::ToolError;
use crate::json::finite;
use crate::protocol::{
    Content, Message, PromptResult, ResourceContents, ResourceResult, ToolResult,
};
use crate::server::Reply;

/// Generates the schema of a tool's structured result, if it has one.
pub type OutputSchemaFn = fn(&mut SchemaGenerator) -> Option<Schema>;

/// The result of a handler of any kind.
#[derive(Debug)]
pub enum Output {
    /// The result of a tool.
    Tool(ToolResult),
    /// The result of a resource. `None` means that it does not exist.
    Resource(Option<ResourceResult>),
    /// The result of a prompt.
    Prompt(PromptResult),
    /// The result of a custom method, as the JSON text of an object.
    Json(String),
    /// A result of any method.
    Reply(Reply),
}

/// A type that a tool can return as content.
///
/// With `#[mcp_tool]`, any other `Serialize + JsonSchema` type is returned as if in [`Json`].
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    label = "neither content nor structured data",
    note = "for a type of chrono, jiff, uuid, url or rust_decimal, enable mcp-fn's feature of that name, as in `cargo add mcp-fn --features uuid`",
    note = "for a type of your own, put `#[mcp_type]` on it, or derive `Serialize` and `JsonSchema`",
    note = "or return text, a number, `()`, `Content`, `Vec<Content>` or `ToolResult`"
)]
pub trait IntoToolResult {
    /// Converts the value.
    fn into_tool_result(self) -> Result<ToolResult, ToolError>;

    /// The schema of the structured value, if every result has one.
    fn output_schema(generator: &mut SchemaGenerator) -> Option<Schema> {
        let _ = generator;
        None
    }
}

/// A type that a resource can return.
///
/// With `#[mcp_resource]`, any other `Serialize` type is returned as if in [`Json`].
#[diagnostic::on_unimplemented(
    message = "a resource cannot return `{Self}`",
    label = "neither text, bytes nor JSON",
    note = "for a type of chrono, jiff, uuid, url or rust_decimal, enable mcp-fn's feature of that name, as in `cargo add mcp-fn --features uuid`",
    note = "for a type of your own, put `#[mcp_type]` on it, or derive `Serialize`",
    note = "or return `String`, `Vec<u8>` or `ResourceContents`, in an `Option` if it may not exist"
)]
pub trait IntoResource {
    /// Converts the value. `None` means that the resource does not exist.
    fn into_resource(self) -> Result<Option<Vec<ResourceContents>>, ToolError>;
}

/// A type that a prompt can return.
#[diagnostic::on_unimplemented(
    message = "a prompt cannot return `{Self}`",
    label = "neither text nor messages",
    note = "return a `String`, a `Message`, a `Vec<Message>` or a `PromptResult`"
)]
pub trait IntoPrompt {
    /// Converts the value.
    fn into_prompt(self) -> PromptResult;
}

/// Returns a value as JSON. The attribute macros apply it implicitly; a closure must apply it
/// explicitly.
#[derive(Clone, Debug)]
pub struct Json<T>(pub T);

fn serialize_json(value: &(impl Serialize + ?Sized)) -> Result<String, ToolError> {
    finite::check_finite(value).map_err(ToolError::expose)?;
    Ok(serde_json::to_string(value)?)
}

/// The JSON text of a value that must be an object. `()` counts as an empty one.
pub(super) fn serialize_object(value: &impl Serialize) -> Result<String, ToolError> {
    match serialize_json(value)? {
        json if json.starts_with('{') => Ok(json),
        json if json == "null" => Ok("{}".into()),
        _ => Err(ToolError::masked("a custom result or notification must serialize to an object")),
    }
}

impl ToolResult {
    /// Sets `structuredContent`. A value that is not an object is sent as `{"result": …}`.
    pub fn with_structured(self, value: &(impl Serialize + ?Sized)) -> Result<Self, ToolError> {
        Ok(Self { structured: Some(serialize_json(value)?), ..self })
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema> IntoToolResult for Json<T> {
    fn into_tool_result(self) -> Result<ToolResult, ToolError> {
        ToolResult::new().with_structured(&self.0)
    }

    fn output_schema(generator: &mut SchemaGenerator) -> Option<Schema> {
        Some(generator.subschema_for::<T>())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> IntoResource for Json<T> {
    fn into_resource(self) -> Result<Option<Vec<ResourceContents>>, ToolError> {
        // An empty MIME type selects the item's `mime_type`, or else `application/json`.
        ResourceContents::text(serialize_json(&self.0)?).mime_type("").into_resource()
    }
}

#[diagnostic::do_not_recommend]
impl<T: IntoResource> IntoResource for Option<T> {
    fn into_resource(self) -> Result<Option<Vec<ResourceContents>>, ToolError> {
        self.map_or(Ok(None), T::into_resource)
    }
}

/// Implements a conversion trait for rows of `types => |value| expression`.
macro_rules! impl_conversions {
    ($trait:ident::$method:ident -> $output:ty { $($($type:ty),+ => |$value:pat_param| $conversion:expr;)* }) => {$($(
        #[diagnostic::do_not_recommend]
        impl $trait for $type {
            fn $method(self) -> $output {
                let $value = self;
                $conversion
            }
        }
    )+)*};
}

impl_conversions!(IntoToolResult::into_tool_result -> Result<ToolResult, ToolError> {
    ToolResult => |result| Ok(result);
    () => |()| Ok(ToolResult::new());
    Vec<Content> => |content| Ok(ToolResult { content, ..ToolResult::new() });
    Content, String, &str => |content| Ok(ToolResult::new().with(content));
    &String, Cow<'_, str>, Box<str>, std::sync::Arc<str>, char, bool,
    i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize
        => |value| value.to_string().into_tool_result();
    f32, f64 => |number| {
        finite::check_finite(&number).map_err(ToolError::expose)?;
        number.to_string().into_tool_result()
    };
});

impl_conversions!(IntoResource::into_resource -> Result<Option<Vec<ResourceContents>>, ToolError> {
    Vec<ResourceContents> => |contents| Ok(Some(contents));
    ResourceContents => |contents| Ok(Some(vec![contents]));
    String, &str, &String, Cow<'_, str>, Box<str> => |text| ResourceContents::text(text).into_resource();
    std::sync::Arc<str> => |text| ResourceContents::text(&*text).into_resource();
    Vec<u8>, &[u8], Cow<'_, [u8]>, Box<[u8]> => |bytes| ResourceContents::bytes(bytes).into_resource();
});

impl_conversions!(IntoPrompt::into_prompt -> PromptResult {
    PromptResult => |result| result;
    Vec<Message> => |messages| PromptResult::new(messages);
    Message => |message| PromptResult::new([message]);
    Content, String, &str => |content| Message::user(content).into_prompt();
    Cow<'_, str> => |text| text.into_owned().into_prompt();
});

#[diagnostic::do_not_recommend]
impl<const N: usize> IntoToolResult for [Content; N] {
    fn into_tool_result(self) -> Result<ToolResult, ToolError> {
        Vec::from(self).into_tool_result()
    }
}

#[diagnostic::do_not_recommend]
impl<const N: usize> IntoResource for &[u8; N] {
    fn into_resource(self) -> Result<Option<Vec<ResourceContents>>, ToolError> {
        self.as_slice().into_resource()
    }
}

#[diagnostic::do_not_recommend]
impl<const N: usize> IntoPrompt for [Message; N] {
    fn into_prompt(self) -> PromptResult {
        PromptResult::new(self)
    }
}

impl Output {
    pub(crate) fn from_serializable(value: &impl Serialize) -> Result<Self, ToolError> {
        serialize_object(value).map(Self::Json)
    }

    pub(crate) fn from_tool(value: impl IntoToolResult) -> Result<Self, ToolError> {
        value.into_tool_result().map(Self::Tool)
    }

    pub(crate) fn from_resource(value: impl IntoResource) -> Result<Self, ToolError> {
        Ok(Self::Resource(value.into_resource()?.map(|contents| ResourceResult { contents })))
    }

    pub(crate) fn from_prompt(value: impl IntoPrompt) -> Result<Self, ToolError> {
        Ok(Self::Prompt(value.into_prompt()))
    }
}
