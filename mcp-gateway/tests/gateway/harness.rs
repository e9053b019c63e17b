//! A recording API, and a scratch directory to run the binary in.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use mcp_fn::serde_json::{self, Value, json};
use mcp_fn::tokio::net::TcpListener;
use mcp_fn::tokio::runtime::Runtime;
use tempfile::TempDir;

/// A document with four operations, and `extra_operation_count` more that are read-only.
pub fn create_document(extra_operation_count: usize) -> Value {
    let create_operation = |id: &str, tag: &str| {
        json!({
            "operationId": id,
            "summary": format!("Runs {id}."),
            "tags": [tag],
            "parameters": [{ "name": "q", "in": "query", "schema": { "type": "string" } }],
            "responses": { "200": { "description": "Done." } },
        })
    };
    let mut document = json!({
        "openapi": "3.0.3",
        "info": { "title": "Notes", "version": "1" },
        "servers": [{ "url": "/v1" }],
        "components": { "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } },
        "security": [{ "token": [] }],
        "paths": {
            "/notes": {
                "get": create_operation("noteList", "notes"),
                "post": create_operation("noteCreate", "notes"),
            },
            "/users": {
                "get": create_operation("userList", "admin"),
                "delete": create_operation("userPurge", "admin"),
            },
        },
    });
    for index in 0..extra_operation_count {
        document["paths"][format!("/extra/{index}")]["get"] =
            create_operation(&format!("extra{index}"), "extra");
    }
    document
}

/// Serves the document at `/open.json`, and at `/private.json` to a request with `x-key`. Any other
/// request gets its own target as the response.
pub struct Api {
    pub url: String,
    requests: Arc<Mutex<Vec<(String, HeaderMap)>>>,
    _runtime: Runtime,
}

impl Api {
    pub fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let log = Arc::clone(&requests);
        let router = axum::Router::new().fallback(move |request: Request| {
            log.lock().unwrap().push((request.uri().to_string(), request.headers().clone()));
            std::future::ready(match request.uri().path() {
                "/private.json" if !request.headers().contains_key("x-key") => {
                    (StatusCode::UNAUTHORIZED, String::new())
                }
                "/open.json" | "/private.json" => (StatusCode::OK, create_document(0).to_string()),
                _ => (StatusCode::OK, request.uri().to_string()),
            })
        });
        runtime.spawn(axum::serve(listener, router).into_future());
        Self { url, requests, _runtime: runtime }
    }

    /// The value of the header `name` in each request so far, which is empty if it was absent.
    pub fn list_header_values(&self, name: &str) -> Vec<String> {
        let requests = self.requests.lock().unwrap();
        let values = requests.iter().map(|(_, headers)| headers.get(name));
        values.map(|value| value.map_or("", |value| value.to_str().unwrap()).into()).collect()
    }
}

/// The home and the working directory of the binary. It holds the document as `api.json`.
pub struct Home(TempDir);

impl Home {
    pub fn new(extra_operation_count: usize) -> Self {
        let home = Self(TempDir::new().unwrap());
        let document = create_document(extra_operation_count).to_string();
        std::fs::write(home.path().join("api.json"), document).unwrap();
        home
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn create_command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcp-fn"));
        command.args(arguments).current_dir(self.path()).env_clear().env("HOME", self.path());
        command
    }
}

/// Runs a command that must succeed, and returns its stdout.
#[track_caller]
pub fn run_successfully(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs a command that must exit with `expected_code`, and returns its stderr.
#[track_caller]
pub fn run_failing(command: &mut Command, expected_code: i32) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(expected_code), "{stderr}");
    stderr
}

/// Serves stdio for one request, and returns its result.
#[track_caller]
pub fn request_over_stdio(command: &mut Command, method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    writeln!(child.stdin.as_ref().unwrap(), "{request}").unwrap();
    let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(child.wait().unwrap().success());
    let mut response: Value = serde_json::from_str(&line).unwrap();
    assert!(response.get("result").is_some(), "{response}");
    response["result"].take()
}

pub fn collect_tool_names(result: &Value) -> Vec<String> {
    let tools = result["tools"].as_array().unwrap();
    tools.iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}
