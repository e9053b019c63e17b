//! Helpers for the fuzz targets. Any panic, including one in a handler, is a failure.

use std::sync::{Arc, LazyLock, Mutex};

use mcp_fn::serde_json::{self, Value, json};
use mcp_fn::tokio::runtime::Runtime;
use mcp_fn::transport::{Access, Connection, MessageSink, OutboundMessage, RequestSource};
use mcp_fn::{RpcError, Server};
use mcp_fn_core::json;
use mcp_fn_core::protocol::{Incoming, meta_key};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Records the server's outbound messages for one inbound message.
#[derive(Default)]
pub struct RecordingSink {
    messages: Mutex<Vec<OutboundMessage>>,
}

impl MessageSink for RecordingSink {
    fn send(&self, message: OutboundMessage) {
        self.messages.lock().unwrap().push(message);
    }
}

impl RecordingSink {
    /// Starts to handle `message` on the current thread.
    pub fn dispatch(message: Incoming, connection: &Connection) -> Arc<Self> {
        let sink = Arc::<Self>::default();
        if let Some(job) =
            connection.receive(message, &RequestSource::new(sink.clone(), Access::Local))
        {
            job.run();
        }
        sink
    }

    /// Validates the recorded messages and returns the reply, or null for a cancelled request.
    pub fn get_final_reply(&self) -> Option<Value> {
        let mut final_reply = None;
        for message in &*self.messages.lock().unwrap() {
            assert!(
                final_reply.is_none() || is_subscription_cancellation(message),
                "{message:?} follows the request's end"
            );
            match message {
                OutboundMessage::ServerInitiated(json) => {
                    assert!(parse_message(json)["method"].is_string())
                }
                OutboundMessage::Reply { json, .. } => final_reply = Some(parse_reply(json)),
                OutboundMessage::Cancelled => final_reply = Some(Value::Null),
            }
        }
        final_reply
    }
}

/// Whether `message` is the notification that follows the result of a subscription on stdio.
fn is_subscription_cancellation(message: &OutboundMessage) -> bool {
    let OutboundMessage::ServerInitiated(json) = message else { return false };
    let notification = parse_message(json);
    notification["method"] == "notifications/cancelled"
        && !notification["params"]["_meta"][meta_key::SUBSCRIPTION_ID].is_null()
}

fn parse_message(bytes: &[u8]) -> Value {
    let text = str::from_utf8(bytes).unwrap();
    assert!(!text.contains(['\n', '\r']), "more than one line: {text}");
    json::parse(text).unwrap()
}

/// Parses a reply or a batch, and asserts that it is valid JSON-RPC with no internal error.
pub fn parse_reply(bytes: &[u8]) -> Value {
    let message = parse_message(bytes);
    for reply in message.as_array().map_or(std::slice::from_ref(&message), Vec::as_slice) {
        let error = &reply["error"];
        let is_error = error["code"].is_i64() && error["message"].is_string();
        let has_id = reply["id"].is_string() || reply["id"].is_number();
        assert_eq!(reply["jsonrpc"], "2.0", "{reply}");
        assert_ne!(error["code"], RpcError::INTERNAL_ERROR, "{reply}");
        match reply.get("result") {
            Some(result) => assert!(result.is_object() && has_id && error.is_null(), "{reply}"),
            None => assert!(is_error && (has_id || reply["id"].is_null()), "{reply}"),
        }
    }
    message
}

/// A stateless request. `members` is the text of its params, without the braces.
pub fn format_request(method: &str, members: &str) -> String {
    let capabilities = json!({ "elicitation": {} });
    let meta = json!({ meta_key::REVISION: "2026-07-28", meta_key::CAPABILITIES: capabilities });
    format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{{"_meta":{meta},{members}}}}}"#
    )
}

/// The reply to [`format_request`].
pub fn send_request(server: &Server, method: &str, members: &str) -> Value {
    let connection = server.connect_in(RUNTIME.handle().clone());
    let message = Incoming::parse(format_request(method, members).into(), server.limits().nesting);
    let sink = RecordingSink::dispatch(message, &connection);
    RUNTIME.block_on(connection.drained());
    sink.get_final_reply().expect("a request gets a reply")
}

/// The text of a tool's or a resource's result, if it succeeded.
pub fn get_result_text(reply: &Value) -> Option<&str> {
    let result = reply.get("result").filter(|result| result["isError"] != true)?;
    result.get("content").or(result.get("contents"))?[0]["text"].as_str()
}

/// Whether `text` is exactly one JSON value, so that it can be embedded in a request.
pub fn is_json(text: &str) -> bool {
    serde_json::from_str::<mcp_fn::serde::de::IgnoredAny>(text).is_ok()
}
