//! A request's result, before it is encoded.

use std::fmt;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::handler::{Context, ToolError, mask_error};
use super::raw_result::{RawResult, TypedResult};
use super::registry::Entry;
use crate::json;
use crate::protocol::{
    CacheHint, JsonObject, Listing, PromptResult, ResourceInfo, ResourceResult, RpcError,
    ToolResult,
};
use crate::util::BoxFuture;

pub(crate) type Outcome = Result<Reply, RpcError>;

/// The result of a request, as middleware sees it. A [`ToolResult`], [`ResourceResult`] or
/// [`PromptResult`] converts into one, and [`from_json`](Self::from_json) creates any other.
pub struct Reply(pub(crate) ReplyBody);

pub(crate) enum ReplyBody {
    Tool(ToolResult),
    Resource(ResourceResult, CacheHint),
    Prompt(PromptResult),
    ListPage(ListPage),
    /// The text of a JSON object.
    Json(String),
    /// The same, for a `resultType` other than `complete`.
    Interim(&'static str, String),
    Raw(Box<RawResult>),
    MetaOnly(JsonObject),
    /// The output of a template's list callback, while it passes through the template's middleware.
    Listed(Result<Vec<ResourceInfo>, RpcError>),
    Continuation(Continuation),
}

/// The rest of a handler's work, which the request that receives it runs as a task.
pub(crate) struct Continuation {
    pub entry: Arc<Entry>,
    /// The lock only makes a reply `Sync`.
    pub work: Mutex<ContinuationWork>,
}

type ContinuationWork =
    Box<dyn FnOnce(Context) -> BoxFuture<'static, Result<Reply, ToolError>> + Send>;

/// One page of a list.
pub(crate) struct ListPage {
    pub listing: Listing,
    pub rows: Vec<ListRow>,
    pub next_cursor: Option<String>,
    pub cache: CacheHint,
}

pub(crate) enum ListRow {
    Entry(Arc<Entry>),
    /// A resource that a template has listed.
    Listed(Box<ResourceInfo>),
}

impl From<ToolResult> for Reply {
    fn from(result: ToolResult) -> Self {
        Self(ReplyBody::Tool(result))
    }
}

impl From<ResourceResult> for Reply {
    fn from(result: ResourceResult) -> Self {
        Self(ReplyBody::Resource(result, CacheHint::default()))
    }
}

impl From<PromptResult> for Reply {
    fn from(result: PromptResult) -> Self {
        Self(ReplyBody::Prompt(result))
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // The content is omitted, since it may hold a request state or private data.
        f.debug_struct("Reply").finish_non_exhaustive()
    }
}

impl Reply {
    /// A result of any method, from a value that serializes to its JSON object.
    ///
    /// It is sent unchanged, unknown fields included. The server adds or removes only what depends
    /// on the revision: `resultType`, its own info, cache hints, and content that the revision lacks.
    pub fn from_json(result: &(impl Serialize + ?Sized)) -> Result<Self, RpcError> {
        let json = serde_json::to_string(result).map_err(|error| {
            RpcError::internal(mask_error("Reply::from_json", &error.to_string()))
        })?;
        Self::from_raw(json)
    }

    /// Deserializes this result's JSON object, as the client of `ctx` would receive it.
    pub fn to_json<T: DeserializeOwned>(&self, ctx: &Context) -> Result<T, RpcError> {
        json::parse(&json::build_object(|result| self.write(result, ctx.call())))
            .map_err(|error| RpcError::internal(mask_error("Reply::to_json", &error.to_string())))
    }

    /// Whether it is a tool result with `isError`.
    pub fn is_error(&self) -> bool {
        match &self.0 {
            ReplyBody::Tool(result) => result.is_error,
            ReplyBody::Raw(raw) => raw.is_error,
            _ => false,
        }
    }

    /// Returns the tool result, or `None` for any other reply.
    pub fn as_tool(&self) -> Option<&ToolResult> {
        match (&self.0, self.get_typed_view()) {
            (ReplyBody::Tool(result), _) | (_, Some(TypedResult::Tool(result))) => Some(result),
            _ => None,
        }
    }

    /// Returns the tool result mutably, or `None` for any other reply.
    ///
    /// A result that came from JSON loses the fields and content types that [`ToolResult`] lacks.
    /// The same applies to the other mutable accessors.
    pub fn as_tool_mut(&mut self) -> Option<&mut ToolResult> {
        self.as_tool()?;
        match self.convert_to_typed() {
            ReplyBody::Tool(result) => Some(result),
            _ => None,
        }
    }

    /// Returns the contents of a resource, or `None` for any other reply.
    pub fn as_resource(&self) -> Option<&ResourceResult> {
        match (&self.0, self.get_typed_view()) {
            (ReplyBody::Resource(result, _), _) | (_, Some(TypedResult::Resource(result))) => {
                Some(result)
            }
            _ => None,
        }
    }

    /// Returns the contents of a resource mutably, or `None` for any other reply.
    pub fn as_resource_mut(&mut self) -> Option<&mut ResourceResult> {
        self.as_resource()?;
        match self.convert_to_typed() {
            ReplyBody::Resource(result, _) => Some(result),
            _ => None,
        }
    }

    /// Returns the rendered prompt, or `None` for any other reply.
    pub fn as_prompt(&self) -> Option<&PromptResult> {
        match (&self.0, self.get_typed_view()) {
            (ReplyBody::Prompt(result), _) | (_, Some(TypedResult::Prompt(result))) => Some(result),
            _ => None,
        }
    }

    /// Returns the rendered prompt mutably, or `None` for any other reply.
    pub fn as_prompt_mut(&mut self) -> Option<&mut PromptResult> {
        self.as_prompt()?;
        match self.convert_to_typed() {
            ReplyBody::Prompt(result) => Some(result),
            _ => None,
        }
    }

    fn get_typed_view(&self) -> Option<&TypedResult> {
        match &self.0 {
            ReplyBody::Raw(raw) => raw.get_typed(),
            _ => None,
        }
    }

    pub(super) fn convert_to_typed(&mut self) -> &mut ReplyBody {
        if let ReplyBody::Raw(raw) = &mut self.0
            && let Some(typed) = raw.take_typed()
        {
            self.0 = match typed {
                TypedResult::Tool(result) => ReplyBody::Tool(result),
                TypedResult::Resource(result) => ReplyBody::Resource(result, raw.cache),
                TypedResult::Prompt(result) => ReplyBody::Prompt(result),
            };
        }
        &mut self.0
    }

    pub(crate) fn empty() -> Self {
        Self::from_object("{}".into())
    }

    /// Wraps the text of a JSON object that has none of the members that depend on the revision.
    pub(crate) fn from_object(object: String) -> Self {
        Self(ReplyBody::Json(object))
    }

    /// Wraps a result that was encoded elsewhere, such as on another replica.
    pub(crate) fn from_raw(json: String) -> Result<Self, RpcError> {
        let raw = RawResult::parse(json);
        let raw = raw.ok_or_else(|| RpcError::internal("A result must be a JSON object."))?;
        Ok(Self(ReplyBody::Raw(Box::new(raw))))
    }

    pub(crate) fn from_interim(result_type: &'static str, object: String) -> Self {
        Self(ReplyBody::Interim(result_type, object))
    }

    pub(crate) fn from_meta(meta: JsonObject) -> Self {
        Self(ReplyBody::MetaOnly(meta))
    }
}
