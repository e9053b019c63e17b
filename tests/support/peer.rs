//! A raw JSON-RPC client.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Weak};

use mcp_fn::{Revision, Server};
use mcp_fn_core::executor;
use mcp_fn_core::json::parse;
use mcp_fn_core::protocol::{Incoming, meta_key};
use mcp_fn_core::transport::{Access, Connection, MessageSink, OutboundMessage, RequestSource};
use serde_json::{Value, json};

use super::{TEST_TIMEOUT, get_text, wait_until};

/// Delivers one message to the server. In process, it returns the sink created for that message.
type SendMessage = Box<dyn FnMut(&[u8]) -> Option<Weak<ChannelSink>> + Send>;

/// The client side of a connection.
pub struct Peer {
    send_message: SendMessage,
    receiver: Receiver<Vec<u8>>,
    /// The sink of each message sent. The server can write to one until it drops it.
    sinks: Vec<Weak<ChannelSink>>,
    /// Messages that arrived while the test waited for a different one.
    unread_messages: VecDeque<Value>,
    /// The `_meta` entries of every request.
    request_meta: Option<Value>,
    last_request_id: u64,
    /// The result of `initialize` or `server/discover`.
    pub negotiation_result: Value,
}

struct ChannelSink {
    sender: Sender<Vec<u8>>,
    /// Set for a `subscriptions/listen` request until its reply or cancellation.
    is_open_subscription: AtomicBool,
}

impl ChannelSink {
    fn new(sender: &Sender<Vec<u8>>, is_subscription: bool) -> Arc<Self> {
        Arc::new(Self { sender: sender.clone(), is_open_subscription: is_subscription.into() })
    }
}

impl MessageSink for ChannelSink {
    fn send(&self, message: OutboundMessage) {
        if !matches!(message, OutboundMessage::ServerInitiated(_)) {
            self.is_open_subscription.store(false, SeqCst);
        }
        if let OutboundMessage::Reply { json, .. } | OutboundMessage::ServerInitiated(json) =
            message
        {
            // The test may have dropped its `Peer`.
            let _ = self.sender.send(json);
        }
    }
}

impl Peer {
    /// Connects in process, and negotiates `revision` with no capabilities.
    pub fn new(server: &Server, revision: Revision) -> Self {
        let mut peer = Self::connect(server);
        peer.open(revision, json!({}));
        peer
    }

    /// Connects in process as the local user, and sends nothing.
    pub fn connect(server: &Server) -> Self {
        Self::with_access(server, Access::Local)
    }

    /// Connects in process with the authority `access`, and sends nothing.
    pub fn with_access(server: &Server, access: Access) -> Self {
        Self::from_connection(server.connect(), access, channel())
    }

    /// Like [`connect`](Self::connect), and forwards change notifications as a transport does.
    pub fn with_change_notifications(server: &Server) -> Self {
        let connection = server.connect();
        let (sender, receiver) = channel();
        executor::get_current_runtime()
            .spawn(connection.forward_changes(ChannelSink::new(&sender, false)));
        Self::from_connection(connection, Access::Local, (sender, receiver))
    }

    fn from_connection(
        connection: Connection,
        access: Access,
        (sender, receiver): (Sender<Vec<u8>>, Receiver<Vec<u8>>),
    ) -> Self {
        let base_source = RequestSource::new(ChannelSink::new(&sender, false), access);
        let max_nesting = connection.server().limits().nesting;
        let send_message = move |bytes: &[u8]| {
            let message = Incoming::parse(bytes.into(), max_nesting);
            let is_subscription = matches!(
                &message,
                Incoming::Request(_, request) if request.method() == "subscriptions/listen"
            );
            let sink = ChannelSink::new(&sender, is_subscription);
            let mut source = base_source.clone();
            source.sink = sink.clone();
            if let Some(job) = connection.receive(message, &source) {
                job.spawn();
            }
            Some(Arc::downgrade(&sink))
        };
        Self::from_parts(Box::new(send_message), receiver)
    }

    /// A client of a server in another process.
    pub(super) fn from_streams(
        mut write_message: impl FnMut(&[u8]) + Send + 'static,
        receiver: Receiver<Vec<u8>>,
    ) -> Self {
        let send_message = move |bytes: &[u8]| {
            write_message(bytes);
            None
        };
        Self::from_parts(Box::new(send_message), receiver)
    }

    fn from_parts(send_message: SendMessage, receiver: Receiver<Vec<u8>>) -> Self {
        Self {
            send_message,
            receiver,
            sinks: Vec::new(),
            unread_messages: VecDeque::new(),
            request_meta: None,
            last_request_id: 0,
            negotiation_result: Value::Null,
        }
    }

    /// Sends `server/discover` or performs the handshake, as `revision` requires.
    pub fn open(&mut self, revision: Revision, capabilities: Value) {
        let client_info = json!({ "name": "peer", "version": "1" });
        if revision.is_stateless() {
            self.request_meta = Some(json!({
                meta_key::REVISION: revision,
                meta_key::CAPABILITIES: capabilities,
                meta_key::CLIENT_INFO: client_info,
            }));
            self.negotiation_result = self.request_result("server/discover", json!({}));
        } else {
            self.request_meta = None;
            let params = json!({
                "protocolVersion": revision,
                "capabilities": capabilities,
                "clientInfo": client_info,
            });
            self.negotiation_result = self.request_result("initialize", params);
            self.notify("notifications/initialized", json!({}));
        }
    }

    /// Sends the bytes of `message` unmodified.
    pub fn send_raw(&mut self, message: impl AsRef<[u8]>) {
        self.sinks.extend((self.send_message)(message.as_ref()));
    }

    /// Sends one message.
    pub fn send(&mut self, message: Value) {
        self.send_raw(message.to_string());
    }

    /// Sends a notification.
    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    /// Cancels a request.
    pub fn cancel(&mut self, request_id: u64) {
        self.notify("notifications/cancelled", json!({ "requestId": request_id }));
    }

    /// Returns a request with a new id and the `_meta` of the revision, without sending it.
    pub fn build_request(&mut self, method: &str, mut params: Value) -> Value {
        for (key, value) in self.request_meta.iter().filter_map(Value::as_object).flatten() {
            if params["_meta"].get(key).is_none() {
                params["_meta"][key] = value.clone();
            }
        }
        self.last_request_id += 1;
        json!({ "jsonrpc": "2.0", "id": self.last_request_id, "method": method, "params": params })
    }

    /// Sends a request, and returns its id.
    pub fn start_request(&mut self, method: &str, params: Value) -> u64 {
        let request = self.build_request(method, params);
        self.send(request);
        self.last_request_id
    }

    /// Sends a tool call, and returns its id. `arguments` is a `Value`, or raw JSON text.
    pub fn start_call(&mut self, name: &str, arguments: impl Display) -> u64 {
        let request = self.build_request("tools/call", json!({ "name": name, "arguments": "<>" }));
        self.send_raw(request.to_string().replacen("\"<>\"", &arguments.to_string(), 1));
        self.last_request_id
    }

    /// Reads the next message from the channel. `None` once the server has closed its output.
    #[track_caller]
    fn read_message(&mut self) -> Option<Value> {
        let bytes = match self.receiver.recv_timeout(TEST_TIMEOUT) {
            Ok(bytes) => bytes,
            Err(RecvTimeoutError::Disconnected) => return None,
            Err(RecvTimeoutError::Timeout) => {
                panic!("timed out waiting for a message; unread: {:?}", self.unread_messages)
            }
        };
        let line = String::from_utf8(bytes).expect("a message is UTF-8");
        assert!(!line.contains(['\n', '\r']), "a line break in {line:?}");
        Some(parse(&line).unwrap_or_else(|error| panic!("{error} in {line:?}")))
    }

    /// Returns the first message that matches `predicate`, and buffers those before it.
    #[track_caller]
    pub fn receive_where(&mut self, predicate: impl Fn(&Value) -> bool) -> Value {
        if let Some(index) = self.unread_messages.iter().position(&predicate) {
            return self.unread_messages.remove(index).unwrap();
        }
        loop {
            let message = self.read_message().expect("the server closed its output");
            if predicate(&message) {
                return message;
            }
            self.unread_messages.push_back(message);
        }
    }

    /// Returns the next message of any type.
    #[track_caller]
    pub fn receive(&mut self) -> Value {
        self.receive_where(|_| true)
    }

    /// Returns the JSON-RPC response to the request `request_id`.
    #[track_caller]
    pub fn receive_reply(&mut self, request_id: u64) -> Value {
        self.receive_where(|message| message["id"] == request_id && message.get("method").is_none())
    }

    /// Returns the next notification or request with `method`.
    #[track_caller]
    pub fn receive_method(&mut self, method: &str) -> Value {
        self.receive_where(|message| message["method"] == method)
    }

    /// Returns every unread message, once no further one can arrive for the messages sent so far.
    ///
    /// In process, it waits until the server has dropped the sink of each message, except those of
    /// open subscriptions. A request stops counting as in flight before its handler has returned,
    /// so `Connection::is_idle` would be too early. With a [`Process`](super::Process), only the
    /// round trip applies, which is ordered after the replies that the server's reader sends.
    #[track_caller]
    pub fn drain_unread(&mut self) -> Vec<Value> {
        let may_send = |sink: &Weak<ChannelSink>| {
            sink.upgrade().is_some_and(|sink| !sink.is_open_subscription.load(SeqCst))
        };
        wait_until("the server has dropped every sink", || !self.sinks.iter().any(may_send));
        self.request("prompts/list", json!({}));
        self.unread_messages.drain(..).collect()
    }

    /// Returns every unread message, up to the end of the server's output.
    pub(super) fn read_to_end(&mut self) -> Vec<Value> {
        let buffered = std::mem::take(&mut self.unread_messages);
        buffered.into_iter().chain(std::iter::from_fn(|| self.read_message())).collect()
    }

    /// Sends a request, and returns the JSON-RPC response.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let request_id = self.start_request(method, params);
        self.receive_reply(request_id)
    }

    /// Sends a request that must succeed, and returns its `result`.
    #[track_caller]
    pub fn request_result(&mut self, method: &str, params: Value) -> Value {
        take_member(self.request(method, params), "result")
    }

    /// Sends a request that must fail, and returns its `error`.
    #[track_caller]
    pub fn request_error(&mut self, method: &str, params: Value) -> Value {
        take_member(self.request(method, params), "error")
    }

    /// Calls a tool, and returns its result, with or without `isError`.
    #[track_caller]
    pub fn call(&mut self, name: &str, arguments: impl Display) -> Value {
        let request_id = self.start_call(name, arguments);
        take_member(self.receive_reply(request_id), "result")
    }

    /// Calls a tool that must succeed, and returns the text of its result.
    #[track_caller]
    pub fn call_text(&mut self, name: &str, arguments: impl Display) -> String {
        let result = self.call(name, &arguments);
        assert_ne!(result["isError"], true, "{name} rejected {arguments}: {}", get_text(&result));
        get_text(&result).into()
    }

    /// Calls a tool that must return `isError`, and returns the text of its result.
    #[track_caller]
    pub fn call_error(&mut self, name: &str, arguments: impl Display) -> String {
        let result = self.call(name, &arguments);
        assert_eq!(result["isError"], true, "{name} accepted {arguments}: {result}");
        get_text(&result).into()
    }

    /// Returns the entry of `tools/list` for the tool `name`.
    #[track_caller]
    pub fn get_tool(&mut self, name: &str) -> Value {
        let list = self.request_result("tools/list", json!({}));
        let tool = list["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name);
        tool.unwrap_or_else(|| panic!("no tool is named {name}")).clone()
    }
}

#[track_caller]
fn take_member(mut reply: Value, key: &str) -> Value {
    assert!(reply.get(key).is_some(), "no {key} in {reply}");
    reply[key].take()
}
