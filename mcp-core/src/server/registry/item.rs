//! The definition of a tool, resource or prompt, before it is registered.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::definition::Definition;
use super::redirect::Redirect;
use crate::protocol::{
    Annotations, CacheHint, Icon, JsonObject, PromptArgument, ResourceInfo, ToolHints,
};
use crate::schema::InputSchema;
use crate::server::handler::{
    Argument, Callback, Completion, Context, ErrorMapper, Handler, IntoPrompt, IntoResource,
    IntoToolResult, Output, OutputSchemaFn, Param, Started, States, ToolError, Values,
};
use crate::server::{Filter, Middleware};
use crate::util::doc_comment::DocComment;

/// The kind of an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias = "ItemKind", alias = "primitive")]
pub enum Kind {
    /// A tool.
    Tool,
    /// A resource or a resource template.
    Resource,
    /// A prompt.
    Prompt,
    /// A custom method.
    Method,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Tool => "tool",
            Self::Resource => "resource",
            Self::Prompt => "prompt",
            Self::Method => "method",
        })
    }
}

/// Whether a tool's calls become tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskSupport {
    /// For clients that have the extension. Others get an ordinary call.
    Optional,
    /// Always. A client without the extension is rejected.
    Required,
}

/// A tool, resource or prompt. The attribute macros create items from functions. Create one from a
/// closure when it is only known at run time.
///
/// Each option of the attributes is a method here, with the same name.
#[derive(Clone)]
#[must_use]
pub struct Item {
    pub(crate) kind: Kind,
    pub(crate) name: String,
    pub(crate) uri: String,
    pub(crate) title: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) icons: Vec<Icon>,
    pub(crate) meta: Option<JsonObject>,
    pub(crate) hints: Option<ToolHints>,
    pub(crate) mime_type: Option<String>,
    pub(crate) annotations: Option<Annotations>,
    pub(crate) cache: CacheHint,
    pub(crate) scopes: Vec<String>,
    pub(crate) tags: Vec<String>,
    pub(crate) is_listed: bool,
    pub(crate) task: Option<TaskSupport>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) middleware: Vec<Middleware>,
    /// The filters of the mounted server that it came from.
    pub(crate) filters: Vec<Filter>,
    pub(crate) states: States,
    pub(crate) error_mappers: Vec<ErrorMapper>,
    /// The id of the `MountHandle` that added it.
    pub(crate) owner_id: Option<u64>,
    pub(crate) completers: Vec<(String, Callback<Completion, String>)>,
    pub(crate) lister: Option<Callback<Context, ResourceInfo>>,
    #[cfg(feature = "json-schema")]
    pub(crate) written_schema: Option<serde_json::Value>,
    /// Replaces the schema of `params`, which then are all extractors.
    pub(crate) input_schema: Option<InputSchema>,
    pub(crate) params: Vec<Param>,
    pub(crate) output_schema: OutputSchemaFn,
    pub(crate) written_output_schema: Option<serde_json::Value>,
    pub(crate) advertises_output_schema: bool,
    pub(crate) prompt_arguments: Vec<PromptArgument>,
    pub(crate) definition: Option<Arc<Definition>>,
    pub(crate) redirect: Option<Redirect>,
    pub(crate) handler: Handler,
    /// The function's name, file and line.
    pub(crate) site: Option<&'static str>,
}

impl Item {
    pub(super) fn new(kind: Kind, name: String, params: Vec<Param>, handler: Handler) -> Self {
        Self {
            kind,
            name,
            uri: String::new(),
            title: None,
            description: None,
            icons: Vec::new(),
            meta: None,
            hints: None,
            mime_type: None,
            annotations: None,
            cache: CacheHint::default(),
            scopes: Vec::new(),
            tags: Vec::new(),
            is_listed: true,
            task: None,
            timeout: None,
            middleware: Vec::new(),
            filters: Vec::new(),
            states: States::default(),
            error_mappers: Vec::new(),
            owner_id: None,
            completers: Vec::new(),
            lister: None,
            #[cfg(feature = "json-schema")]
            written_schema: None,
            input_schema: None,
            params,
            output_schema: |_| None,
            written_output_schema: None,
            advertises_output_schema: true,
            prompt_arguments: Vec::new(),
            definition: None,
            redirect: None,
            handler,
            site: None,
        }
    }

    #[doc(hidden)]
    pub fn declared(
        kind: Kind,
        name: &str,
        docs: &[&str],
        params: Vec<Param>,
        output_schema: OutputSchemaFn,
        handler: fn(Values) -> Started,
    ) -> Self {
        let DocComment { description, arguments } = DocComment::parse(docs);
        let add_description = |param: Param| {
            let accepted_names = [Some(param.name), param.as_argument().map(|sent| sent.key)];
            let matches_name = |documented_name: &str| {
                accepted_names.contains(&Some(documented_name.trim_start_matches('_')))
            };
            match arguments.iter().find(|(documented_name, _)| matches_name(documented_name)) {
                Some((_, text)) => param.with_fallback_description(text),
                None => param,
            }
        };
        let params = params.into_iter().map(add_description).collect();
        Self {
            description,
            output_schema,
            ..Self::new(kind, name.into(), params, Arc::new(handler))
        }
    }

    fn from_closure<A: Argument, R: 'static, F>(
        kind: Kind,
        name: String,
        handler: impl Fn(A, Context) -> F + Send + Sync + 'static,
        convert: fn(R) -> Result<Output, ToolError>,
    ) -> Self
    where
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        let arguments =
            try_create_unit::<A>().is_none().then(|| Param::argument::<A>("arguments").flatten());
        let params = arguments.into_iter().chain([Param::injected::<Context>("ctx")]).collect();
        let handler = move |mut values: Values| {
            let future = handler(try_create_unit().unwrap_or_else(|| values.take()), values.take());
            Started::running(async move { convert(future.await?) })
        };
        Self::new(kind, name, params, Arc::new(handler))
    }

    /// A tool from a closure. `A` is a struct of all its arguments, or `()`.
    pub fn tool<A: Argument, R: IntoToolResult + 'static, F>(
        name: impl Into<String>,
        handler: impl Fn(A, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        let item = Self::from_closure(Kind::Tool, name.into(), handler, Output::from_tool);
        Self { output_schema: R::output_schema, ..item }
    }

    /// A resource from a closure. `A` is a struct of the URI's variables, or `()`.
    pub fn resource<A: Argument, R: IntoResource + 'static, F>(
        uri: impl Into<String>,
        handler: impl Fn(A, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        let uri = uri.into();
        Self::from_closure(Kind::Resource, uri.clone(), handler, Output::from_resource).uri(uri)
    }

    /// A prompt from a closure. `A` is a struct of all its arguments, or `()`.
    pub fn prompt<A: Argument, R: IntoPrompt + 'static, F>(
        name: impl Into<String>,
        handler: impl Fn(A, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        Self::from_closure(Kind::Prompt, name.into(), handler, Output::from_prompt)
    }

    /// A tool with a hand-written input schema, which is advertised unchanged. The closure receives
    /// arguments that have been validated against it.
    #[cfg(feature = "json-schema")]
    pub fn tool_with_schema<R: IntoToolResult + 'static, F>(
        name: impl Into<String>,
        schema: serde_json::Value,
        handler: impl Fn(JsonObject, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        Self { written_schema: Some(schema), ..Self::tool(name, handler) }
    }

    /// A tool whose arguments are validated, coerced and advertised from `schema` like those of a
    /// function. The closure receives them as a JSON object, in which every number keeps its digits.
    pub fn tool_with_input<R: IntoToolResult + 'static, F>(
        name: impl Into<String>,
        schema: InputSchema,
        handler: impl Fn(Box<RawValue>, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        let handler = move |mut values: Values| {
            let ctx = values.take();
            match RawValue::from_string(values.take()).map(|arguments| handler(arguments, ctx)) {
                Ok(future) => Started::running(async move { Output::from_tool(future.await?) }),
                Err(error) => Started::Done(Err(error.into())),
            }
        };
        let params = vec![Param::injected::<Context>("ctx")];
        let item = Self::new(Kind::Tool, name.into(), params, Arc::new(handler));
        Self { input_schema: Some(schema), output_schema: R::output_schema, ..item }
    }

    /// A custom JSON-RPC method. `P` is its `params`, or `()`; its result is an object, or `()`.
    ///
    /// It also handles notifications with that name, for which the result is discarded.
    pub fn method<P: DeserializeOwned + 'static, R: Serialize, F>(
        name: impl Into<String>,
        handler: impl Fn(P, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        let handler = move |mut values: Values| {
            let ctx: Context = values.take();
            match try_create_unit()
                .map_or_else(|| ctx.params(), Ok)
                .map(|params| handler(params, ctx))
            {
                Ok(future) => Started::running(async { Output::from_serializable(&future.await?) }),
                Err(error) => Started::Done(Err(error.into())),
            }
        };
        Self::new(
            Kind::Method,
            name.into(),
            vec![Param::injected::<Context>("ctx")],
            Arc::new(handler),
        )
    }
}

impl fmt::Debug for Item {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Item")
            .field("kind", &self.kind)
            .field("name", &self.name)
            .field("uri", &self.uri)
            .finish_non_exhaustive()
    }
}

/// Returns `Some(())` if `T` is `()`.
fn try_create_unit<T: 'static>() -> Option<T> {
    (Box::new(()) as Box<dyn std::any::Any>).downcast().ok().map(|boxed| *boxed)
}

/// Formats the item's kind, key and source location, for error messages.
impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let key = if self.kind == Kind::Resource { &self.uri } else { &self.name };
        write!(f, "the {} `{key}`", self.kind)?;
        self.site.map_or(Ok(()), |site| write!(f, " ({site})"))
    }
}
