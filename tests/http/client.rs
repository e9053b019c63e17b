//! A synchronous HTTP client that exposes status codes, headers and individual SSE events.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use mcp_fn::http::HeaderMap;
use serde_json::{Value, json};
use ureq::{Agent, BodyReader, http};

use crate::support::{TEST_TIMEOUT, get_text};

pub const STATELESS_REVISION: &str = "2026-07-28";
pub const HANDSHAKE_REVISION: &str = "2025-11-25";

/// A URL, and the headers of each request to it.
#[derive(Clone)]
pub struct Client {
    pub url: String,
    headers: Vec<(String, String)>,
}

impl Client {
    pub fn new(url: &str) -> Self {
        Self { url: url.into(), headers: Vec::new() }
            .with_header("content-type", "application/json")
            .with_header("accept", "application/json, text/event-stream")
    }

    pub fn with_header(&self, name: &str, value: &str) -> Self {
        self.without_header(name).append_header(name, value)
    }

    pub fn append_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn without_header(&self, name: &str) -> Self {
        let mut client = self.clone();
        client.headers.retain(|(header_name, _)| header_name != name);
        client
    }

    pub fn with_url(&self, url: &str) -> Self {
        Self { url: url.into(), ..self.clone() }
    }

    pub fn send(&self, method: &str, body: &str) -> HttpResponse {
        let agent = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .accept("")
            .timeout_global(Some(TEST_TIMEOUT))
            .build()
            .new_agent();
        let mut request = http::Request::builder().method(method).uri(&self.url);
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let response = match method {
            "POST" => agent.run(request.body(body).unwrap()),
            _ => agent.run(request.body(()).unwrap()),
        };
        let (parts, body) = response.unwrap().into_parts();
        HttpResponse {
            status: parts.status.as_u16(),
            headers: parts.headers,
            body: BufReader::new(body.into_reader()),
            last_event_id: None,
        }
    }

    /// Opens a socket, and sends the request line and headers of a POST without its body.
    pub fn send_headers(&self, content_length: usize) -> TcpStream {
        let uri: http::Uri = self.url.parse().unwrap();
        let mut header_text = format!("POST {} HTTP/1.1\r\nhost: localhost\r\n", uri.path());
        for (name, value) in &self.headers {
            header_text += &format!("{name}: {value}\r\n");
        }
        header_text += &format!("content-length: {content_length}\r\n\r\n");
        let mut socket = TcpStream::connect(uri.authority().unwrap().as_str()).unwrap();
        socket.set_read_timeout(Some(TEST_TIMEOUT)).unwrap();
        socket.write_all(header_text.as_bytes()).unwrap();
        socket
    }

    pub fn post(&self, message: &Value) -> HttpResponse {
        self.send("POST", &message.to_string())
    }

    pub fn get(&self) -> HttpResponse {
        self.send("GET", "")
    }

    pub fn resume_stream(&self, stream: &HttpResponse) -> HttpResponse {
        self.with_header("last-event-id", stream.last_event_id.as_ref().unwrap()).get()
    }

    pub fn initialize(&self, revision: &str) -> HttpResponse {
        let params = json!({
            "protocolVersion": revision,
            "clientInfo": { "name": "tester", "version": "1" },
            "capabilities": { "elicitation": {} },
        });
        self.post(&build_request(0, "initialize", params))
    }

    /// Creates a session, and returns a client that sends its id.
    pub fn open_session(&self, revision: &str) -> Self {
        let response = self.initialize(revision);
        self.with_header("mcp-session-id", response.get_header("mcp-session-id"))
            .with_header("mcp-protocol-version", revision)
    }

    /// Sends a request of a handshake revision.
    pub fn request(&self, method: &str, params: Value) -> HttpResponse {
        self.post(&build_request(fastrand::u32(100..), method, params))
    }

    pub fn call(&self, tool: &str, arguments: Value) -> HttpResponse {
        self.request("tools/call", build_call_params(tool, arguments))
    }

    /// Returns a stateless request, and a client with the headers that it requires.
    pub fn build_stateless(&self, method: &str, mut params: Value) -> (Self, Value) {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = STATELESS_REVISION.into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        let mut client = self
            .with_header("mcp-protocol-version", STATELESS_REVISION)
            .with_header("mcp-method", method);
        if let Some(name) = params["name"].as_str() {
            client = client.with_header("mcp-name", name);
        }
        (client, build_request(1, method, params))
    }

    pub fn request_stateless(&self, method: &str, params: Value) -> HttpResponse {
        let (client, request) = self.build_stateless(method, params);
        client.post(&request)
    }

    pub fn call_stateless(&self, tool: &str, arguments: Value) -> HttpResponse {
        self.request_stateless("tools/call", build_call_params(tool, arguments))
    }

    /// Sends a stateless call of `add`, whose result is 5.
    pub fn call_add(&self) -> HttpResponse {
        self.call_stateless("add", json!({ "a": 2, "b": 3 }))
    }
}

pub fn build_request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
}

pub fn build_call_params(tool: &str, arguments: Value) -> Value {
    json!({ "name": tool, "arguments": arguments, "_meta": { "progressToken": "p" } })
}

pub fn build_cancellation(request_id: impl Into<Value>) -> Value {
    let params = json!({ "requestId": request_id.into() });
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params })
}

/// Returns the response to the elicitation request of the tool `greet`.
pub fn build_name_response(elicitation: &Value) -> Value {
    let result = json!({ "action": "accept", "content": { "name": "Ada" } });
    json!({ "jsonrpc": "2.0", "id": elicitation["id"], "result": result })
}

pub struct HttpResponse {
    pub status: u16,
    pub headers: HeaderMap,
    body: BufReader<BodyReader<'static>>,
    pub last_event_id: Option<String>,
}

impl HttpResponse {
    #[track_caller]
    pub fn get_header(&self, name: &str) -> &str {
        let Some(value) = self.headers.get(name) else {
            panic!("no {name} header in a response with status {}", self.status)
        };
        value.to_str().unwrap()
    }

    pub fn read_body(mut self) -> String {
        let mut body = String::new();
        self.body.read_to_string(&mut body).unwrap();
        body
    }

    pub fn read_line(&mut self) -> Option<String> {
        let line = (&mut self.body).lines().next()?.unwrap();
        if let Some(event_id) = line.strip_prefix("id: ") {
            self.last_event_id = Some(event_id.into());
        }
        Some(line)
    }

    /// Reads the next message of an SSE stream. `None` at the end of the stream.
    pub fn read_message(&mut self) -> Option<Value> {
        loop {
            let line = self.read_line()?;
            if let Some(data) = line.strip_prefix("data: ").filter(|data| !data.is_empty()) {
                return Some(serde_json::from_str(data).unwrap());
            }
        }
    }

    /// Reads the next message of an SSE stream, which must have `method`.
    #[track_caller]
    pub fn expect_method(&mut self, method: &str) -> Value {
        let message = self.read_message().expect("the stream has ended");
        assert_eq!(message["method"], method, "{message}");
        message
    }

    /// Reads the JSON body, or the last message of an SSE stream.
    pub fn read_reply(mut self) -> Value {
        if self.get_header("content-type") == "application/json" {
            return serde_json::from_str(&self.read_body()).unwrap();
        }
        std::iter::from_fn(|| self.read_message()).last().expect("the stream has no message")
    }

    /// Reads the text of a tool result.
    #[track_caller]
    pub fn read_text(self) -> String {
        let reply = self.read_reply();
        assert!(reply["result"].is_object(), "{reply}");
        get_text(&reply["result"]).into()
    }

    /// Returns the HTTP status and the JSON-RPC error code, which is 0 for a result.
    pub fn read_error(self) -> (u16, i64) {
        (self.status, self.read_reply()["error"]["code"].as_i64().unwrap_or_default())
    }
}
