//! A client's settings and handlers.

mod handlers;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_fn_core::protocol::{
    Capability, Implementation, JsonObject, LogLevel, Revision, Root, RpcError, Sampled, Sampling,
};
use mcp_fn_core::{Identity, Limits};
use serde_json::Value;

use self::handlers::{Handler, Handlers};
use crate::elicitation::{Answer, Form, Visit};
use crate::notification::{Log, Notification, Progress};
use crate::raw::RawHandler;

pub(crate) type Listener<T> = Arc<dyn Fn(T) + Send + Sync>;

/// A client's settings and handlers. [`Client::builder`](crate::Client::builder) creates one.
///
/// A handler runs on the async runtime, so it must not block. Setting the handler for a kind of
/// input request declares that capability to the server.
#[derive(Clone)]
#[must_use = "nothing connects until `in_process`, `spawn` or `http` is called"]
pub struct ClientBuilder {
    pub(crate) info: Implementation,
    pub(crate) revision: Option<Revision>,
    pub(crate) timeout: Duration,
    pub(crate) total_timeout: Option<Duration>,
    pub(crate) message_bytes: usize,
    pub(crate) message_values: usize,
    pub(crate) log_level: Option<LogLevel>,
    pub(crate) progress: Option<Listener<Progress>>,
    pub(crate) listeners: Vec<Listener<Notification>>,
    handlers: Handlers,
    pub(crate) raw_handler: Option<Arc<dyn RawHandler>>,
    raw_capabilities: Option<JsonObject>,
    #[cfg(feature = "child")]
    pub(crate) stderr_listener: Option<Listener<String>>,
    /// The caller's identity, for a server in this process.
    pub(crate) identity: Option<Identity>,
    #[cfg(feature = "http")]
    pub(crate) headers: Vec<(String, String)>,
    #[cfg(feature = "oauth")]
    pub(crate) oauth: Option<crate::oauth::OAuth>,
    capabilities: Vec<Capability>,
    disabled_capabilities: Vec<Capability>,
}

impl Default for ClientBuilder {
    fn default() -> Self {
        Self {
            info: Implementation::new("mcp-fn", env!("CARGO_PKG_VERSION")),
            revision: None,
            timeout: Duration::from_secs(60),
            total_timeout: None,
            message_bytes: Limits::default().message_bytes,
            message_values: 2_000_000,
            log_level: None,
            progress: None,
            listeners: Vec::new(),
            handlers: Handlers::default(),
            raw_handler: None,
            raw_capabilities: None,
            #[cfg(feature = "child")]
            stderr_listener: None,
            identity: None,
            #[cfg(feature = "http")]
            headers: Vec::new(),
            #[cfg(feature = "oauth")]
            oauth: None,
            capabilities: vec![Capability::Tasks],
            disabled_capabilities: Vec::new(),
        }
    }
}

impl fmt::Debug for ClientBuilder {
    /// Omits the headers, which may contain credentials.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("info", &self.info)
            .field("revision", &self.revision)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}

fn box_handler<Input, Output, F>(
    handler: impl Fn(Input) -> F + Send + Sync + 'static,
) -> Option<Handler<Input, Output>>
where
    F: Future<Output = Output> + Send + 'static,
{
    Some(Arc::new(move |request| Box::pin(handler(request))))
}

impl ClientBuilder {
    /// Sets the name and version that are sent to the server.
    pub fn info(self, name: impl Into<String>, version: impl Into<String>) -> Self {
        Self { info: Implementation::new(name, version), ..self }
    }

    /// Requires this revision, instead of negotiating the newest that the server supports.
    pub fn revision(self, revision: Revision) -> Self {
        Self { revision: Some(revision), ..self }
    }

    /// Sets how long a request waits with no response and no progress. The default is 60 seconds.
    ///
    /// Time that this client spends handling an input request does not count.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets the timeout of a call including its progress, input requests and polls, and of a list
    /// including all its pages. The default is 1 hour, or the [`timeout`](Self::timeout) if that is
    /// longer.
    pub fn total_timeout(self, total_timeout: Duration) -> Self {
        Self { total_timeout: Some(total_timeout), ..self }
    }

    /// Sets the maximum size of a message, and of all pages of a list together. The default is 64
    /// MiB.
    pub fn message_bytes(self, message_bytes: usize) -> Self {
        Self { message_bytes, ..self }
    }

    /// Sets the maximum number of JSON values in one message, and in all pages of a list together,
    /// with each object counted as four. The default is 2,000,000.
    ///
    /// It bounds the memory that deserializing a reply takes, which its size alone does not.
    pub fn message_values(self, message_values: usize) -> Self {
        Self { message_values, ..self }
    }

    /// Requests progress notifications for every request.
    pub fn on_progress(self, handler: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { progress: Some(Arc::new(handler)), ..self }
    }

    /// Requests log messages of `level` and above.
    pub fn on_log(self, level: LogLevel, handler: impl Fn(Log) + Send + Sync + 'static) -> Self {
        let min_level = self.log_level.map_or(level, |previous_level| previous_level.min(level));
        Self { log_level: Some(min_level), ..self }.on_notification(move |notification| {
            match notification {
                Notification::Log(log) if log.level >= level => handler(log),
                _ => {}
            }
        })
    }

    /// Receives every notification. It subscribes to none.
    pub fn on_notification(
        mut self,
        handler: impl Fn(Notification) + Send + Sync + 'static,
    ) -> Self {
        self.listeners.push(Arc::new(handler));
        self
    }

    /// Handles form-mode elicitation requests.
    #[doc(alias = "elicitation")]
    pub fn on_form<F>(mut self, handler: impl Fn(Form) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        self.handlers.form = box_handler(handler);
        self.with(Capability::Forms)
    }

    /// Handles URL-mode elicitation requests.
    #[doc(alias = "url_elicitation")]
    pub fn on_visit<F>(mut self, handler: impl Fn(Visit) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        self.handlers.visit = box_handler(handler);
        self.with(Capability::Urls)
    }

    /// Handles sampling requests.
    #[doc(alias = "sampling", alias = "create_message")]
    pub fn on_sample<F>(mut self, handler: impl Fn(Sampling) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Sampled, RpcError>> + Send + 'static,
    {
        self.handlers.sample = box_handler(handler);
        self.with(Capability::Sampling)
    }

    /// Handles `roots/list` requests, which return the directories that the server may access.
    pub fn on_roots<F>(mut self, handler: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Vec<Root>> + Send + 'static,
    {
        self.handlers.roots = box_handler(move |()| handler());
        self.with(Capability::Roots)
    }

    /// Passes the server's input requests and notifications to `handler` as JSON text, in place of
    /// the other handlers, and adds `capabilities` to those that are declared.
    ///
    /// A message goes to the [handler of its request](crate::RawRequest::handler) instead, if the
    /// protocol attributes it to one. Subscriptions still receive their changes.
    pub fn raw_handler(self, capabilities: JsonObject, handler: Arc<dyn RawHandler>) -> Self {
        Self { raw_handler: Some(handler), raw_capabilities: Some(capabilities), ..self }
    }

    /// Declares a capability that no handler implies, such as [`Capability::SamplingTools`].
    pub fn with(mut self, capability: Capability) -> Self {
        self.capabilities.push(capability);
        self
    }

    /// Never declares a capability, such as [`Capability::Tasks`], which is declared by default.
    pub fn without(mut self, capability: Capability) -> Self {
        self.disabled_capabilities.push(capability);
        if capability == Capability::Sampling {
            self.disabled_capabilities.push(Capability::SamplingTools);
        }
        self
    }

    /// Whether `capability` is declared on `revision`.
    pub(crate) fn is_declared(&self, capability: Capability, revision: Revision) -> bool {
        revision.has_capability(capability)
            && self.capabilities.contains(&capability)
            && !self.disabled_capabilities.contains(&capability)
    }

    /// The capabilities, as they are declared on `revision`.
    pub(crate) fn build_capabilities(&self, revision: Revision) -> Value {
        let mut declaration = Value::from(self.raw_capabilities.clone().unwrap_or_default());
        for capability in
            self.capabilities.iter().filter(|&&capability| self.is_declared(capability, revision))
        {
            merge_objects(&mut declaration, &capability.declaration());
        }
        #[cfg(feature = "oauth")]
        if self.oauth.as_ref().is_some_and(|oauth| oauth.uses_client_credentials) {
            declaration["extensions"]["io.modelcontextprotocol/oauth-client-credentials"] =
                JsonObject::new().into();
        }
        declaration
    }
}

fn merge_objects(target: &mut Value, source: &Value) {
    for (key, value) in source.as_object().into_iter().flatten() {
        match target.get_mut(key) {
            Some(existing) => merge_objects(existing, value),
            None => target[key] = value.clone(),
        }
    }
}
