//! The requests that a client can make.

mod params;
pub(crate) mod raw_request;
pub(crate) mod subscription;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_fn_core::Server;
use mcp_fn_core::json;
use mcp_fn_core::protocol::lenient::Fields;
use mcp_fn_core::protocol::{
    PromptInfo, PromptResult, ResourceInfo, ResourceResult, RpcError, ToolInfo, ToolResult,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::params::{Params, format_named_params, serialize_object, stringify_members};
use self::subscription::Subscription;
use crate::builder::{ClientBuilder, Listener};
use crate::error::Error;
use crate::notification::Progress;
use crate::session::Session;
use crate::session::exchange::{Call, Reply};
use crate::session::negotiation::ServerInfo;
use crate::session::pagination::ListItem;

const DEFAULT_TOTAL_TIMEOUT: Duration = Duration::from_secs(3600);

/// A connection to a server. Clones share it, and it closes when the last one is dropped.
///
/// Dropping a request's future cancels the request.
#[derive(Clone)]
pub struct Client {
    shared: Arc<SharedState>,
    pub(crate) timeout: Duration,
    progress: Option<Listener<Progress>>,
}

struct SharedState {
    guard: CloseSessionGuard,
    server: ServerInfo,
}

/// Closes the session on drop. Background tasks also hold the session, so its own reference count
/// does not reach zero when the last client is dropped.
struct CloseSessionGuard {
    session: Arc<Session>,
}

impl Drop for CloseSessionGuard {
    fn drop(&mut self) {
        self.session.runtime.spawn(self.session.close());
    }
}

/// The prompt or resource template whose argument [`Client::complete`] completes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference<'a> {
    /// The prompt with this name.
    Prompt(&'a str),
    /// The resource with this URI template.
    Resource(&'a str),
}

/// The result of a completion request.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
#[doc(alias = "CompleteResult", alias = "completion")]
pub struct Suggestions {
    /// The highest-ranked values.
    pub values: Vec<String>,
    /// The total number of values, if known.
    pub total: Option<u64>,
    /// Whether `values` is truncated.
    pub has_more: bool,
}

impl Client {
    /// Returns a builder for the client's settings and handlers.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// Connects to a server in this process, with the default settings.
    pub async fn in_process(server: &Server) -> Result<Self, Error> {
        Self::builder().in_process(server).await
    }

    pub(crate) async fn open(session: Arc<Session>, may_probe: bool) -> Result<Self, Error> {
        let timeout = session.settings.timeout;
        let progress = session.settings.progress.clone();
        let guard = CloseSessionGuard { session };
        let server = guard.session.negotiate_revision(may_probe).await?;
        Ok(Self { shared: Arc::new(SharedState { guard, server }), timeout, progress })
    }

    pub(crate) fn session(&self) -> &Arc<Session> {
        &self.shared.guard.session
    }

    /// The negotiated revision, and the server's description of itself.
    pub fn server(&self) -> &ServerInfo {
        &self.shared.server
    }

    /// The same connection, with another timeout for the requests that are made through it.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    /// The same connection, with a handler for the progress of requests that are made through it.
    #[must_use]
    pub fn with_progress(&self, handler: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { progress: Some(Arc::new(handler)), ..self.clone() }
    }

    /// Lists all tools.
    #[doc(alias = "list_tools")]
    pub async fn tools(&self) -> Result<Vec<ToolInfo>, Error> {
        let mut tools: Vec<ToolInfo> = self.list_items("tools/list", "tools").await?;
        self.session().metrics.add_labels(tools.iter().map(|tool| &*tool.name));
        if self.server().revision.is_stateless() {
            self.register_tools(&mut tools);
        }
        Ok(tools)
    }

    fn register_tools(&self, tools: &mut Vec<ToolInfo>) {
        self.session().transport.register_tools(tools);
        // This fails only if it is set already, or if `load_header_params` is about to set it.
        let _ = self.session().header_params_loaded.set(());
    }

    /// Lists all resources, without templates.
    #[doc(alias = "list_resources")]
    pub async fn resources(&self) -> Result<Vec<ResourceInfo>, Error> {
        self.list_items("resources/list", "resources").await
    }

    /// Lists all resource templates.
    #[doc(alias = "list_resource_templates")]
    pub async fn resource_templates(&self) -> Result<Vec<ResourceInfo>, Error> {
        self.list_items("resources/templates/list", "resourceTemplates").await
    }

    /// Lists all prompts.
    #[doc(alias = "list_prompts")]
    pub async fn prompts(&self) -> Result<Vec<PromptInfo>, Error> {
        let prompts: Vec<PromptInfo> = self.list_items("prompts/list", "prompts").await?;
        self.session().metrics.add_labels(prompts.iter().map(|prompt| &*prompt.name));
        Ok(prompts)
    }

    /// Calls a tool and reads its result as a `T`. A failure of the tool is [`Error::Tool`].
    pub async fn call<T: DeserializeOwned>(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<T, Error> {
        match self.call_tool(name, arguments).await? {
            result if result.is_error => Err(Error::Tool(result.text())),
            result => result.value().map_err(Error::from_deserialization_error),
        }
    }

    /// Calls a tool, handles its input requests and polls its task. `arguments` serializes to an
    /// object, or is `()`. A failure of the tool is a result with `is_error`.
    pub async fn call_tool(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<ToolResult, Error> {
        let params = format_named_params(name, &serialize_object(arguments)?);
        let call = Call { name: Some(name), ..self.prepare_call("tools/call", &params) };
        self.with_total_timeout(self.send_tool_call(call)).await?.parse_result()
    }

    /// Reads a resource.
    pub async fn read_resource(&self, uri: &str) -> Result<ResourceResult, Error> {
        let params = json::build_object(|params| params.write_string("uri", uri));
        let call = Call { name: Some(uri), ..self.prepare_call("resources/read", &params) };
        let mut result: ResourceResult =
            self.with_total_timeout(self.session().complete_call(call)).await?.parse_result()?;
        for contents in result.contents.iter_mut().filter(|contents| contents.uri.is_empty()) {
            contents.uri = uri.into();
        }
        Ok(result)
    }

    /// Renders a prompt. `arguments` serializes to an object, or is `()`.
    pub async fn get_prompt(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<PromptResult, Error> {
        let params = format_named_params(name, &stringify_members(arguments)?.to_string());
        let call = Call { name: Some(name), ..self.prepare_call("prompts/get", &params) };
        self.with_total_timeout(self.session().complete_call(call)).await?.parse_result()
    }

    /// Requests completions of `prefix` for `argument`. `other_arguments` are the arguments that
    /// already have values: an object, or `()`.
    pub async fn complete(
        &self,
        reference: Reference<'_>,
        argument: &str,
        prefix: &str,
        other_arguments: impl Serialize,
    ) -> Result<Suggestions, Error> {
        let params = json!({
            "ref": match reference {
                Reference::Prompt(name) => json!({ "type": "ref/prompt", "name": name }),
                Reference::Resource(uri) => json!({ "type": "ref/resource", "uri": uri }),
            },
            "argument": { "name": argument, "value": prefix },
            "context": { "arguments": stringify_members(other_arguments)? },
        });
        let params = params.to_string();
        let call = self.prepare_call("completion/complete", &params);
        let reply = self.with_total_timeout(self.session().complete_call(call)).await?;
        let completion = reply.read_fields()?.get_raw("completion").and_then(Fields::parse);
        let completion = completion.unwrap_or_default();
        Ok(Suggestions {
            values: completion.read_list("values"),
            total: completion.get("total"),
            has_more: completion.is_true("hasMore"),
        })
    }

    /// Subscribes to updates of a resource.
    pub async fn subscribe(&self, uri: &str) -> Result<Subscription, Error> {
        Subscription::open(self.clone(), Some(uri)).await
    }

    /// Subscribes to changes of the tool, resource and prompt lists.
    pub async fn subscribe_to_lists(&self) -> Result<Subscription, Error> {
        Subscription::open(self.clone(), None).await
    }

    /// Sends any request. `params` serializes to an object, which may have a `_meta`, or is `()`.
    pub async fn request<T: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
    ) -> Result<T, Error> {
        let params = Params::new(method, &serialize_object(params)?)?;
        let call = params.to_call(self.prepare_call(method, ""));
        let reply = if method == "tools/call" {
            self.with_total_timeout(self.send_tool_call(call)).await?
        } else {
            self.with_total_timeout(self.session().complete_call(call)).await?
        };
        json::parse_owned(reply.text(), json::Extent::First)
            .map_err(Error::from_deserialization_error)
    }

    /// Sends any notification. `params` serializes to an object, or is `()`.
    pub async fn notify(&self, method: &str, params: impl Serialize) -> Result<(), Error> {
        let params = Params::new(method, &serialize_object(params)?)?;
        self.session().send_notification(params.to_call(self.prepare_call(method, ""))).await
    }

    /// Closes the connection for every clone, and waits until the child process has exited or the
    /// server has been notified.
    pub async fn close(self) {
        self.session().close().await;
    }

    fn prepare_call<'a>(&'a self, method: &'a str, params: &'a str) -> Call<'a> {
        Call { progress: self.progress.as_ref(), ..Call::new(method, params, self.timeout) }
    }

    async fn with_total_timeout<T>(
        &self,
        operation: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let configured_timeout = self.session().settings.total_timeout;
        let timeout = configured_timeout.unwrap_or(DEFAULT_TOTAL_TIMEOUT.max(self.timeout));
        tokio::time::timeout(timeout, operation).await.unwrap_or(Err(Error::Timeout(timeout)))
    }

    async fn list_items<T: ListItem>(&self, method: &str, field: &str) -> Result<Vec<T>, Error> {
        self.with_total_timeout(self.session().list_items(self.prepare_call(method, ""), field))
            .await
    }

    /// Sends a `tools/call` request, with the `Mcp-Param-*` headers that the tool's schema declares.
    async fn send_tool_call(&self, call: Call<'_>) -> Result<Reply, Error> {
        let session = self.session();
        if session.transport.has_request_streams()
            && self.server().revision.is_stateless()
            && !session.header_params_loaded.initialized()
        {
            Box::pin(self.load_header_params()).await;
        }
        let mut is_retry = false;
        loop {
            match session.complete_call(call).await {
                // The handler did not run. The tool's schema has changed since it was listed.
                Err(error) if error.code() == Some(RpcError::HEADER_MISMATCH) && !is_retry => {
                    is_retry = true;
                    Box::pin(self.tools()).await?;
                }
                outcome => return outcome,
            }
        }
    }

    /// Lists the tools once for all concurrent callers. If that fails, calls are sent without the
    /// headers, which a server that needs them rejects before it runs anything.
    async fn load_header_params(&self) {
        let load_tools = async || {
            if let Err(error) = self.tools().await {
                tracing::warn!("cannot list the tools for their Mcp-Param headers: {error}");
            }
        };
        self.session().header_params_loaded.get_or_init(load_tools).await;
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Client").field("server", self.server()).finish_non_exhaustive()
    }
}
