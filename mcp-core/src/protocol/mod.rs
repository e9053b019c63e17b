//! The protocol's messages and types. This module does not depend on the server.

mod change;
mod client;
mod content;
pub mod encode;
mod envelope_index;
mod error;
pub(crate) mod handshake;
pub mod headers;
mod info;
mod input;
pub mod lenient;
mod listing;
mod malformed;
mod message;
mod method;
mod raw_arguments;
mod request;
mod response;
mod results;
mod revision;
mod rewrite;
mod sampling;
mod structured;
mod value_count;

pub(crate) use change::{Change, encode_subscription_cancelled};
pub use client::{Capability, LogLevel, Root, TASKS_EXTENSION};
pub use content::{Annotations, Content, ContentBlock, Data, ResourceContents, Role};
pub use error::RpcError;
pub use handshake::{Handshake, SessionChange};
pub use info::{
    CacheHint, CacheScope, Icon, Implementation, PromptArgument, PromptInfo, ResourceInfo,
    ToolHints, ToolInfo,
};
pub use input::AskError;
pub(crate) use input::{
    InputRequest, InputResponses, create_missing_capability_error, parse_input_responses,
};
pub(crate) use listing::Listing;
pub use malformed::Malformed;
pub use message::{Incoming, RequestId};
pub(crate) use method::Method;
pub(crate) use raw_arguments::{RawArguments, StringArguments};
pub use request::{Arguments, Request, meta_key};
pub use response::Response;
pub use results::{Message, PromptResult, ResourceResult, ToolResult};
pub use revision::Revision;
pub use sampling::{Part, Sampled, Sampling, SamplingMessage, ToolUse};

/// A JSON object, such as `_meta`.
pub type JsonObject = serde_json::Map<String, serde_json::Value>;
