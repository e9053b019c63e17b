//! The operations of a document, in a form that is the same for all OpenAPI versions.

mod body;
mod name;
mod parameter;
mod parse;
mod path;
mod server;

use std::fmt;
use std::sync::Arc;

use http::{HeaderValue, Method};
use mcp_fn_core::{Item, ToolError};
use serde_json::Value;
use serde_json::value::RawValue;
use url::Url;

pub(crate) use body::{Body, BodyFormat, Encoding};
pub(crate) use name::{MIN_NAME_LENGTH, shorten_names};
pub(crate) use parameter::{Location, Parameter, Serialization, Style};
pub(crate) use parse::{ParsedDocument, parse_document};
pub(crate) use path::{PathTemplate, Token};
pub(crate) use server::has_known_origin;

use crate::security::Requirements;

/// The key of the request body among a tool's arguments.
pub(crate) const BODY_KEY: &str = "body";

pub(crate) type Transform = Arc<dyn Fn(String) -> Result<String, ToolError> + Send + Sync>;
type ItemEdit = Box<dyn FnOnce(Item) -> Item + Send>;

/// One operation of an [`OpenApi`](crate::OpenApi), which becomes one tool.
///
/// An argument is identified by its key: the parameter's name, with `_query` or another location
/// appended if two parameters have that name, or `body`. An unknown key is an error of `build`.
pub struct Operation {
    id: Option<String>,
    pub(crate) name: String,
    /// Whether the author set the name, which then is not shortened.
    has_custom_name: bool,
    pub(crate) description: String,
    pub(crate) tags: Vec<String>,
    pub(crate) endpoint: Endpoint,
    /// Its own server, or else the document's. `None` if that is not an HTTP URL.
    pub(crate) server_url: Option<Arc<Url>>,
    /// `None` if neither it nor the document has a `security` field.
    pub(crate) security: Option<Arc<Requirements>>,
    /// The API key schemes that it also declares as parameters.
    pub(crate) parameter_schemes: Vec<usize>,
    /// False if it declares no response that can have a body.
    pub(crate) may_return_body: bool,
    pub(crate) needs_confirmation: bool,
    pub(crate) transform: Option<Transform>,
    pub(crate) item_edits: Vec<ItemEdit>,
    /// The first invalid customization.
    pub(crate) error: Option<String>,
}

/// What is needed to create the request of an operation.
pub(crate) struct Endpoint {
    pub method: Method,
    pub path: PathTemplate,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    pub accept: HeaderValue,
}

/// A parameter or the request body, as an argument of the tool.
pub(crate) struct Argument {
    pub key: String,
    /// A reference into the shared definitions.
    pub schema: Value,
    pub is_required: bool,
    pub source: ArgumentSource,
}

pub(crate) enum ArgumentSource {
    Caller,
    Fixed(Box<RawValue>),
    /// It is never sent.
    Hidden,
}

impl Argument {
    fn new(key: String, schema: Value, is_required: bool) -> Self {
        Self { key, schema, is_required, source: ArgumentSource::Caller }
    }

    pub(crate) fn is_from_caller(&self) -> bool {
        matches!(self.source, ArgumentSource::Caller)
    }
}

impl Endpoint {
    pub(crate) fn iter_arguments(&self) -> impl Iterator<Item = &Argument> {
        let parameters = self.parameters.iter().map(|parameter| &parameter.argument);
        parameters.chain(self.body.as_ref().map(|body| &body.argument))
    }

    pub(crate) fn iter_arguments_mut(&mut self) -> impl Iterator<Item = &mut Argument> {
        let parameters = self.parameters.iter_mut().map(|parameter| &mut parameter.argument);
        parameters.chain(self.body.as_mut().map(|body| &mut body.argument))
    }

    pub(crate) fn is_read_only(&self) -> bool {
        matches!(self.method, Method::GET | Method::HEAD)
    }
}

impl Operation {
    /// Its `operationId`.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The tool's name, before it is shortened or prefixed.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The tool's description.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The HTTP method, in upper case.
    pub fn method(&self) -> &str {
        self.endpoint.method.as_str()
    }

    /// The path template, as the document has it.
    pub fn path(&self) -> &str {
        self.endpoint.path.as_str()
    }

    /// Its tags.
    pub fn tags(&self) -> &[String] {
        &self.tags
    }

    /// Whether the method is GET or HEAD.
    pub fn is_read_only(&self) -> bool {
        self.endpoint.is_read_only()
    }

    /// Whether it has an argument with this key.
    pub fn has_argument(&self, key: &str) -> bool {
        self.endpoint.iter_arguments().any(|argument| argument.key == key)
    }

    /// Sets the tool's name.
    pub fn set_name(&mut self, name: impl Into<String>) -> &mut Self {
        self.name = name.into();
        self.has_custom_name = true;
        self
    }

    /// Sets the tool's description.
    pub fn set_description(&mut self, description: impl Into<String>) -> &mut Self {
        self.description = description.into();
        self
    }

    /// Always sends `value` for the argument `key`, and removes it from the tool's schema.
    pub fn fix_argument(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        let source = serde_json::value::to_raw_value(&value.into());
        self.set_argument_source(key, source.map_or(ArgumentSource::Hidden, ArgumentSource::Fixed))
    }

    /// Never sends the optional argument `key`, and removes it from the tool's schema.
    pub fn hide_argument(&mut self, key: &str) -> &mut Self {
        self.set_argument_source(key, ArgumentSource::Hidden)
    }

    fn set_argument_source(&mut self, key: &str, source: ArgumentSource) -> &mut Self {
        let argument = self.endpoint.iter_arguments_mut().find(|argument| argument.key == key);
        let cause = match argument {
            Some(argument) if argument.is_required && matches!(source, ArgumentSource::Hidden) => {
                format!(
                    "the argument `{key}` is required, so use `fix_argument`, not `hide_argument`"
                )
            }
            Some(argument) => {
                argument.source = source;
                return self;
            }
            None => {
                let keys: Vec<_> =
                    self.endpoint.iter_arguments().map(|argument| &argument.key).collect();
                format!("there is no argument `{key}`. The arguments are {keys:?}")
            }
        };
        self.error.get_or_insert(cause);
        self
    }

    /// Elicits the user's confirmation before each request. If the client does not support
    /// elicitation, the call fails and nothing is sent.
    pub fn require_confirmation(&mut self) -> &mut Self {
        self.needs_confirmation = true;
        self
    }

    /// Replaces the body of each successful JSON or text response with the result of `transform`.
    /// Fields are selected afterwards.
    pub fn transform_response(
        &mut self,
        transform: impl Fn(String) -> Result<String, ToolError> + Send + Sync + 'static,
    ) -> &mut Self {
        self.transform = Some(Arc::new(transform));
        self
    }

    /// Edits the tool's [`Item`], for example to add a scope, a rate limit or middleware.
    pub fn edit_item(&mut self, edit: impl FnOnce(Item) -> Item + Send + 'static) -> &mut Self {
        self.item_edits.push(Box::new(edit));
        self
    }
}

impl fmt::Debug for Operation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Operation")
            .field("name", &self.name)
            .field("method", &self.method())
            .field("path", &self.path())
            .finish_non_exhaustive()
    }
}
