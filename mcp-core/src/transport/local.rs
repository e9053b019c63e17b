//! In-process calls to a server, with no transport.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::Connection;
use crate::executor::{self, without_coop_budget};
use crate::identity::Access;
use crate::json;
use crate::protocol::lenient::{self, Lenient};
use crate::protocol::{
    Incoming, Listing, PromptInfo, PromptResult, RequestId, ResourceInfo, ResourceResult, Revision,
    RpcError, ToolInfo, ToolResult, encode, meta_key,
};
use crate::server::registry::Entry;
use crate::server::{MessageSink, OutboundMessage, RequestSource, Server};
use crate::util::race;

/// Forwards only the final message of a request.
pub(super) struct FinalMessageSink(pub mpsc::UnboundedSender<OutboundMessage>);

impl MessageSink for FinalMessageSink {
    fn send(&self, message: OutboundMessage) {
        if !matches!(message, OutboundMessage::ServerInitiated(_)) {
            // The caller may have dropped the receiver.
            let _ = self.0.send(message);
        }
    }
}

struct CancelOnDrop(Connection);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel_all();
    }
}

impl Connection {
    /// Serves one JSON-RPC message, and returns its reply if it has one.
    pub async fn handle(&self, message: impl Into<Vec<u8>>) -> Option<String> {
        let limits = self.server().limits();
        let message =
            Incoming::parse_with_size_limit(message.into(), limits.message_bytes, limits.nesting);
        let expects_reply = message.expects_reply();
        let (sender, mut replies) = mpsc::unbounded_channel();
        let source = RequestSource {
            is_one_way: true,
            is_dependent: executor::is_inside_job(),
            // Admission restricts this to a delegated server's authority.
            ..RequestSource::new(Arc::new(FinalMessageSink(sender)), Access::Local)
        };
        let reply = async {
            self.run_message(message, &source).await;
            if expects_reply { replies.recv().await } else { None }
        };
        let parent_cancelled = async {
            match self.server().get_parent_call() {
                Some(parent) => parent.cancellation().as_flag().wait().await,
                None => std::future::pending().await,
            }
            self.cancel_all();
            None
        };
        match race(parent_cancelled, reply).await? {
            OutboundMessage::Reply { json, .. } => String::from_utf8(json).ok(),
            OutboundMessage::ServerInitiated(_) | OutboundMessage::Cancelled => None,
        }
    }

    async fn run_message(&self, message: Incoming, source: &RequestSource) {
        match message {
            // Every thread may be blocked in a handler that waits for a nested call like this one.
            Incoming::Request(id, request)
                if source.is_dependent && executor::are_threads_exhausted() =>
            {
                if let Some((call, guard)) = self.start_call(id, request, source) {
                    without_coop_budget(Box::pin(super::connection::serve_call(call, guard, true)))
                        .await;
                }
            }
            message => {
                if let Some(job) = self.receive(message, source) {
                    job.spawn();
                }
            }
        }
    }
}

impl Server {
    /// Serves one JSON-RPC message, and returns its reply if it has one. Dropping the future
    /// cancels the request.
    ///
    /// Each message uses a new connection. To keep the session from `initialize`, call
    /// [`connect`](Self::connect) and use [`Connection::handle`].
    pub async fn handle(&self, message: impl Into<Vec<u8>>) -> Option<String> {
        CancelOnDrop(self.connect()).0.handle(message).await
    }

    /// Calls a tool. `arguments` serializes to an object, or is `()`.
    pub async fn call_tool(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<ToolResult, RpcError> {
        self.send_request("tools/call", encode_named_params(name, arguments)?).await
    }

    /// Reads a resource.
    pub async fn read_resource(&self, uri: &str) -> Result<ResourceResult, RpcError> {
        self.send_request("resources/read", json!({ "uri": uri }).to_string()).await
    }

    /// Renders a prompt. `arguments` serializes to an object, or is `()`.
    pub async fn get_prompt(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<PromptResult, RpcError> {
        self.send_request("prompts/get", encode_named_params(name, arguments)?).await
    }

    /// The tool with this name.
    pub fn tool(&self, name: &str) -> Option<ToolInfo> {
        parse_definition(&*self.find_visible_tool(name)?)
    }

    /// Every tool, sorted by name.
    ///
    /// # Panics
    ///
    /// This and the other lists panic if the server has `on_load` hooks and is not yet
    /// [loaded](Self::load).
    pub fn tools(&self) -> Vec<ToolInfo> {
        self.list_definitions(Listing::Tools)
    }

    /// Describes each part of an item's arguments that no value can be deserialized into.
    pub fn find_unreadable_arguments(&self) -> Vec<String> {
        let entries: Vec<_> = self.registry().entries().cloned().collect();
        let mut messages = Vec::new();
        for entry in entries {
            let descriptions = entry.signature.find_unreadable_arguments();
            messages
                .extend(descriptions.iter().map(|message| format!("{}: {message}", entry.key())));
        }
        messages
    }

    /// Every fixed resource, sorted by URI.
    pub fn resources(&self) -> Vec<ResourceInfo> {
        self.list_definitions(Listing::Resources)
    }

    /// Every resource template, sorted.
    pub fn resource_templates(&self) -> Vec<ResourceInfo> {
        self.list_definitions(Listing::Templates)
    }

    /// Every prompt, sorted by name.
    pub fn prompts(&self) -> Vec<PromptInfo> {
        self.list_definitions(Listing::Prompts)
    }

    fn list_definitions<T: Lenient + DeserializeOwned>(&self, listing: Listing) -> Vec<T> {
        self.assert_loaded();
        let entries = self.list_visible(listing, None, usize::MAX, &self.get_local_access());
        entries.iter().filter_map(|entry| parse_definition(entry)).collect()
    }

    async fn send_request<T: DeserializeOwned>(
        &self,
        method: &str,
        params: String,
    ) -> Result<T, RpcError> {
        let id = RequestId::Number(0);
        let request = encode::encode_request(Some(&id), method, |object| {
            object.merge_members(&params);
            object.write_object("_meta", |meta| {
                meta.write_value(meta_key::REVISION, &Revision::LATEST);
                meta.write_raw(meta_key::CAPABILITIES, "{}");
                for (key, json) in self.get_trace_context() {
                    meta.write_raw(key, &json);
                }
            });
        });
        let reply = self.handle(request).await.unwrap_or_default();
        let Incoming::Response(response) = Incoming::parse(reply.into(), usize::MAX) else {
            return Err(RpcError::internal("The request was cancelled."));
        };
        let result = response.get_result_untrimmed().map_err(RpcError::clone)?;
        json::parse_first(result)
            .map_err(|error| RpcError::internal(format!("Unreadable result: {error}")))
    }
}

/// A definition from another server may have invalid parts, which are omitted.
fn parse_definition<T: Lenient + DeserializeOwned>(entry: &Entry) -> Option<T> {
    lenient::parse_first(entry.get_definition(Revision::LATEST)).ok()
}

fn encode_named_params(name: &str, arguments: impl Serialize) -> Result<String, RpcError> {
    let arguments = serde_json::to_string(&arguments);
    let arguments = arguments.map_err(|error| RpcError::invalid_params(error.to_string()))?;
    Ok(format!(r#"{{"name":{},"arguments":{arguments}}}"#, Value::from(name)))
}
