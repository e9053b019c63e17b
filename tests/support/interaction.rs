//! A client that responds to input requests as its revision specifies, so that one test covers
//! every revision.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use mcp_fn::{Capability, Identity, Revision, Server};
use serde_json::{Value, json};

use super::{Peer, assert_contains, get_text};

/// The revisions that have form elicitation.
pub const FORM_REVISIONS: [Revision; 3] =
    [Revision::V2025_06_18, Revision::V2025_11_25, Revision::V2026_07_28];

/// Connects a client that declares elicitation, sampling and roots.
pub fn connect_client(server: &Server, revision: Revision) -> Peer {
    open_with_capabilities(Peer::connect(server), revision)
}

/// Like [`connect_client`], with a verified token for `subject`.
pub fn connect_authenticated(server: &Server, revision: Revision, subject: &str) -> Peer {
    let access = server.resolve_access(Identity::new("issuer", subject));
    open_with_capabilities(Peer::with_access(server, access), revision)
}

fn open_with_capabilities(mut peer: Peer, revision: Revision) -> Peer {
    let capabilities = json!({
        "elicitation": { "form": {}, "url": {} }, "sampling": { "tools": {} }, "roots": {},
    });
    peer.open(revision, capabilities);
    peer
}

/// The elicitation result that accepts a form with `content`.
pub fn accept_form(content: Value) -> Value {
    json!({ "action": "accept", "content": content })
}

/// The elicitation result for a form with a single value.
pub fn accept_value(value: impl Into<Value>) -> Value {
    accept_form(json!({ "value": value.into() }))
}

/// The elicitation result that satisfies a `Confirm`.
pub fn accept_confirmation() -> Value {
    accept_form(json!({ "confirm": true }))
}

/// Server state that counts events in handlers.
#[derive(Default)]
pub struct Counter(AtomicUsize);

impl Counter {
    pub fn increment(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }
}

/// Returns the value of the [`Counter`] in the state of `server`.
pub fn get_count(server: &Server) -> usize {
    server.state::<Counter>().unwrap().get()
}

/// One request, including its input requests and retries.
pub struct Interaction {
    pub peer: Peer,
    method: &'static str,
    params: Value,
    request_id: u64,
    /// The last request from the server, or the last `input_required` result.
    pending_input: Value,
}

impl Interaction {
    pub fn start(mut peer: Peer, method: &'static str, params: Value) -> Self {
        let request_id = peer.start_request(method, params.clone());
        Self { peer, method, params, request_id, pending_input: Value::Null }
    }

    pub fn call(peer: Peer, name: &str, arguments: Value) -> Self {
        Self::start(peer, "tools/call", json!({ "name": name, "arguments": arguments }))
    }

    #[track_caller]
    fn receive_request_or_reply(&mut self) -> Value {
        self.peer.receive_where(|message| match message.get("method") {
            Some(_) => message.get("id").is_some(),
            None => message["id"] == self.request_id,
        })
    }

    /// Waits for the next input request, and returns its `method` and `params`.
    #[track_caller]
    pub fn receive_input_request(&mut self) -> Value {
        let mut message = self.receive_request_or_reply();
        if message.get("method").is_some() {
            self.pending_input = message.clone();
            return message;
        }
        assert_eq!(message["result"]["resultType"], "input_required", "{message}");
        self.pending_input = message["result"].take();
        self.pending_input["inputRequests"].as_object().unwrap().values().next().unwrap().clone()
    }

    /// Responds with `result` to the last input request received, and to no other.
    pub fn send_input_response(&mut self, result: Value) {
        let Some(input_requests) = self.pending_input["inputRequests"].as_object() else {
            let id = &self.pending_input["id"];
            return self.peer.send(json!({ "jsonrpc": "2.0", "id": id, "result": result }));
        };
        let mut params = self.params.clone();
        params["inputResponses"][input_requests.keys().next().unwrap()] = result;
        params["requestState"] = self.pending_input["requestState"].clone();
        self.request_id = self.peer.start_request(self.method, params);
    }

    /// Waits for the next input request, and responds with `result`.
    #[track_caller]
    pub fn respond_with(mut self, result: Value) -> Self {
        self.receive_input_request();
        self.send_input_response(result);
        self
    }

    /// Returns the final response. Panics on another input request.
    #[track_caller]
    pub fn receive_reply(&mut self) -> Value {
        let message = self.receive_request_or_reply();
        let is_input_request =
            message.get("method").is_some() || message["result"].get("inputRequests").is_some();
        assert!(!is_input_request, "unexpected input request: {message}");
        message
    }

    /// Returns the text of a tool call that must succeed.
    #[track_caller]
    pub fn receive_text(&mut self) -> String {
        let reply = self.receive_reply();
        assert!(reply["result"].is_object() && reply["result"]["isError"] != true, "{reply}");
        get_text(&reply["result"]).into()
    }

    /// Returns the text of a tool call that must return `isError`.
    #[track_caller]
    pub fn receive_tool_error(&mut self) -> String {
        let reply = self.receive_reply();
        assert_eq!(reply["result"]["isError"], true, "{reply}");
        get_text(&reply["result"]).into()
    }

    /// Asserts that the call fails with the error that `revision` has for a missing `capability`.
    #[track_caller]
    pub fn assert_missing_capability(&mut self, revision: Revision, capability: Capability) {
        if revision.is_stateless() {
            let error = self.receive_reply()["error"].take();
            assert_eq!(error["code"], -32021, "{error}");
            assert_eq!(error["data"]["requiredCapabilities"], capability.declaration());
        } else {
            assert_contains(&self.receive_tool_error(), &[&capability.to_string()]);
        }
    }
}

/// Returns `params` with `input_responses` and the request state of the result `input_required`.
pub fn build_retry(params: &Value, input_required: &Value, input_responses: Value) -> Value {
    assert!(input_required["requestState"].is_string(), "no requestState in {input_required}");
    let mut params = params.clone();
    params["requestState"] = input_required["requestState"].clone();
    params["inputResponses"] = input_responses;
    params
}

/// Returns the sorted keys of `inputRequests` in `result`.
#[track_caller]
pub fn get_input_keys(result: &Value) -> Vec<&str> {
    let input_requests = result["inputRequests"].as_object();
    let input_requests = input_requests.unwrap_or_else(|| panic!("no inputRequests in {result}"));
    let mut keys: Vec<_> = input_requests.keys().map(String::as_str).collect();
    keys.sort_unstable();
    keys
}

/// Returns the string `field` of each element of the array `items`.
#[track_caller]
pub fn collect_field<'a>(items: &'a Value, field: &str) -> Vec<&'a str> {
    items.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}
