//! Requests and results as JSON text.

use std::fmt;
use std::sync::Arc;

use mcp_fn_core::json;
use mcp_fn_core::protocol::lenient::Lenient;
use mcp_fn_core::protocol::{LogLevel, ToolInfo};
use serde_json::value::RawValue;

use super::Client;
use crate::error::Error;
use crate::raw::RawHandler;
use crate::session::exchange::{Call, RawOptions, Reply};
use crate::session::pagination::RawListItem;

/// A request whose parts are JSON text, which is sent without being parsed.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct RawRequest<'a> {
    /// The method.
    pub method: &'a str,
    /// An object with the parameters, except `_meta`.
    pub params: &'a str,
    /// The name or URI in `params`, which HTTP repeats in a header.
    pub target: Option<&'a str>,
    /// An object with entries for `_meta`, other than those that the protocol defines.
    pub meta: Option<&'a str>,
    /// On the stateless revision, an object that replaces the client's capabilities.
    pub capabilities: Option<&'a str>,
    /// On the stateless revision, the minimum level of log messages. `None` requests none.
    pub log_level: Option<LogLevel>,
    /// Whether to request progress notifications.
    pub wants_progress: bool,
    /// Receives the messages that the protocol attributes to this request: its progress, the input
    /// requests in its results and, over HTTP, everything on its response stream.
    pub handler: Option<&'a Arc<dyn RawHandler>>,
}

impl<'a> RawRequest<'a> {
    /// A request with only `method` and `params` set.
    pub fn new(method: &'a str, params: &'a str) -> Self {
        Self {
            method,
            params,
            target: None,
            meta: None,
            capabilities: None,
            log_level: None,
            wants_progress: false,
            handler: None,
        }
    }
}

/// What a [`RawRequest`] resolves to, after its input requests have been handled.
#[derive(Debug)]
pub enum RawOutcome {
    /// The final result.
    Complete(RawResult),
    /// The server has made the call a task.
    Task(RawTask),
}

/// A result, as the server encoded it.
pub struct RawResult(Reply);

impl RawResult {
    /// The result's JSON.
    pub fn to_raw_value(&self) -> Result<&RawValue, Error> {
        json::parse_first(self.0.text()).map_err(Error::from_deserialization_error)
    }
}

/// A task on the server. Dropping it cancels the task.
pub struct RawTask {
    client: Client,
    /// The result that created the task, until [`wait`](Self::wait) takes over its cancellation.
    handle: Option<Reply>,
}

impl RawTask {
    /// Polls the task until it ends. `handler` receives its input requests, and each status message
    /// as the `message` of a progress notification.
    pub async fn wait(mut self, handler: &Arc<dyn RawHandler>) -> Result<RawResult, Error> {
        let handle = self.handle.take().ok_or(Error::Cancelled)?;
        let options = RawOptions { handler: Some(handler), ..RawOptions::default() };
        let call = Call { raw: Some(&options), ..self.client.prepare_call("tools/call", "{}") };
        self.client.session().wait_for_task(call, &handle).await.map(RawResult)
    }
}

impl Drop for RawTask {
    fn drop(&mut self) {
        if let Some(handle) = &self.handle {
            self.client.session().cancel_task(handle);
        }
    }
}

impl Client {
    /// Sends `request`, and handles its input requests. `total_timeout` does not apply.
    pub async fn request_raw(&self, request: RawRequest<'_>) -> Result<RawOutcome, Error> {
        let RawRequest { capabilities, log_level, wants_progress, handler, .. } = request;
        let options = RawOptions { capabilities, log_level, wants_progress, handler };
        let call = Call {
            name: request.target,
            meta: request.meta,
            raw: Some(&options),
            ..Call::new(request.method, request.params, self.timeout)
        };
        let reply = if request.method == "tools/call" {
            self.send_tool_call(call).await?
        } else {
            self.session().complete_call(call).await?
        };
        Ok(match reply {
            Reply::TaskHandle(_) => {
                RawOutcome::Task(RawTask { client: self.clone(), handle: Some(reply) })
            }
            reply => RawOutcome::Complete(RawResult(reply)),
        })
    }

    /// Requests every page of the list `method`, and returns the entries of its array `field`.
    ///
    /// An entry with no `name`, `uri` or `uriTemplate` is skipped.
    pub async fn list_raw(&self, method: &str, field: &str) -> Result<Vec<Box<RawValue>>, Error> {
        let items = self.list_items::<RawListItem>(method, field).await?;
        let session = self.session();
        if method == "tools/list"
            && self.server().revision.is_stateless()
            && session.transport.has_request_streams()
        {
            let definitions = items.iter().map(|item| item.definition.get());
            let with_headers = definitions.filter(|definition| definition.contains("x-mcp-header"));
            self.register_tools(&mut with_headers.filter_map(ToolInfo::read_lenient).collect());
        }
        Ok(items.into_iter().map(|item| item.definition).collect())
    }

    /// Waits until the connection has ended, as when the child process exits, and returns why.
    pub async fn wait_until_closed(&self) -> Error {
        self.session().wait_for_close_reason().await
    }

    /// Whether the connection has ended.
    pub fn is_closed(&self) -> bool {
        self.session().has_ended()
    }
}

impl fmt::Debug for RawRequest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("RawRequest").field("method", &self.method).finish_non_exhaustive()
    }
}

impl fmt::Debug for RawResult {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("RawResult").finish_non_exhaustive()
    }
}

impl fmt::Debug for RawTask {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("RawTask").finish_non_exhaustive()
    }
}
