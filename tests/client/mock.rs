//! An HTTP server with scripted responses. It serves one request per connection.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone)]
pub struct RecordedRequest {
    /// The request line and the headers, in lower case.
    pub header_text: String,
    pub body: Value,
}

pub struct MockServer {
    pub url: String,
    requests: Arc<Mutex<Vec<RecordedRequest>>>,
}

pub fn format_response(status: u16, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n{body}")
}

pub fn format_event_stream(body: &str) -> String {
    format_response(200, "content-type: text/event-stream\r\n", body)
}

pub fn format_reply(id: &Value, result: Value) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "result": result }).to_string()
}

impl RecordedRequest {
    pub fn has_method(&self, method: &str) -> bool {
        self.body["method"] == method
    }

    /// Returns the HTTP response that replies to this request with `result`.
    pub fn format_result(&self, result: Value) -> String {
        let body = format_reply(&self.body["id"], result);
        format_response(200, "content-type: application/json\r\n", &body)
    }

    /// Responds as a 2025-11-25 server. The session id is `s` followed by the id of `initialize`.
    fn format_default_response(&self) -> String {
        let id = &self.body["id"];
        match self.body["method"].as_str() {
            Some("server/discover") => format_response(400, "", "no session"),
            Some("initialize") => {
                let result = json!({ "protocolVersion": "2025-11-25", "capabilities": {} });
                let headers = format!("mcp-session-id: s{id}\r\n");
                format_response(200, &headers, &format_reply(id, result))
            }
            Some(_) if id.is_null() => format_response(202, "", ""),
            Some(_) => self.format_result(json!({})),
            None => format_response(405, "", ""),
        }
    }
}

impl MockServer {
    /// `handler` returns the raw HTTP response, or `None` for the default response.
    pub fn start(
        mut handler: impl FnMut(&RecordedRequest) -> Option<String> + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<RecordedRequest>>>::default();
        let request_log = Arc::clone(&requests);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(request) = read_request(BufReader::new(&stream)) else { continue };
                request_log.lock().unwrap().push(request.clone());
                let response =
                    handler(&request).unwrap_or_else(|| request.format_default_response());
                // The client may have closed the connection.
                let _ = stream.write_all(response.as_bytes());
            }
        });
        Self { url, requests }
    }

    pub fn get_requests(&self) -> Vec<RecordedRequest> {
        self.requests.lock().unwrap().clone()
    }

    pub fn count_requests(&self, method: &str) -> usize {
        self.get_requests().iter().filter(|request| request.has_method(method)).count()
    }
}

fn read_request(mut stream: impl BufRead) -> Option<RecordedRequest> {
    let mut header_text = String::new();
    while stream.read_line(&mut header_text).ok()? > "\r\n".len() {}
    let header_text = header_text.to_lowercase();
    let content_length =
        header_text.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let body_reader = Read::take(stream, content_length.unwrap_or(0));
    let body = serde_json::from_reader(body_reader).unwrap_or_default();
    (!header_text.is_empty()).then_some(RecordedRequest { header_text, body })
}
