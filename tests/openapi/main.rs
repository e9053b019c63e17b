//! OpenAPI import, tested against a recording HTTP server.

#![cfg(all(feature = "openapi", feature = "client"))]

#[path = "../support/mod.rs"]
mod support;

mod bodies;
mod credentials;
mod customization;
mod documents;
mod failures;
mod in_process;
mod parameters;
mod recorder;
mod responses;
mod schemas;
mod tools;
mod urls;

use mcp_fn::openapi::OpenApi;
use mcp_fn::serde_json::value::RawValue;
use mcp_fn::serde_json::{self, Value, json};
use mcp_fn::testing::TestClient;
use mcp_fn::{Server, ServerBuilder, ToolResult};
use recorder::{RecordedRequest, Recorder};

fn create_document(paths: Value) -> Value {
    json!({ "openapi": "3.0.3", "info": { "title": "Test", "version": "1" }, "paths": paths })
}

/// A document with one operation, whose id is `run`.
fn describe_operation(method: &str, path: &str, mut operation: Value) -> Value {
    operation["operationId"] = "run".into();
    create_document(json!({ path: { method: operation } }))
}

/// A document whose operation `run` takes a required body.
fn describe_body(media_type: &str, content: Value) -> Value {
    let body = json!({ "required": true, "content": { media_type: content } });
    describe_operation("post", "/items", json!({ "requestBody": body }))
}

fn convert_to_swagger(mut document: Value) -> Value {
    document.as_object_mut().unwrap().remove("openapi");
    document["swagger"] = "2.0".into();
    document
}

fn create_builder(api: OpenApi) -> ServerBuilder {
    ServerBuilder::new("test", "1").mount(api)
}

fn build_server(api: OpenApi) -> Server {
    create_builder(api).build().unwrap()
}

fn get_build_error(api: OpenApi) -> String {
    create_builder(api).build().unwrap_err().to_string()
}

fn list_tool_names(server: &Server) -> Vec<String> {
    server.tools().into_iter().map(|tool| tool.name).collect()
}

/// A client of an imported document whose upstream is a recorder.
struct Fixture {
    client: TestClient,
    upstream: Recorder,
}

impl Fixture {
    fn new(document: &Value) -> Self {
        Self::configure(document, |api| api)
    }

    fn configure(document: &Value, configure: impl FnOnce(OpenApi) -> OpenApi) -> Self {
        Self::from_api(OpenApi::from_value(document).unwrap(), configure)
    }

    fn from_api(api: OpenApi, configure: impl FnOnce(OpenApi) -> OpenApi) -> Self {
        let upstream = Recorder::start();
        let api = configure(api.base_url(upstream.get_url()));
        Self { client: TestClient::new(create_builder(api)), upstream }
    }

    /// Calls `run`. `arguments` is JSON text or a `Value`.
    fn call(&self, arguments: impl ToString) -> ToolResult {
        self.client.call_tool("run", RawValue::from_string(arguments.to_string()).unwrap()).unwrap()
    }

    /// Calls `run` successfully, and returns its request.
    #[track_caller]
    fn send(&self, arguments: impl ToString) -> RecordedRequest {
        let result = self.call(arguments);
        assert!(!result.is_error, "{}", result.text());
        self.upstream.take_request()
    }

    /// Asserts that a call fails with no request, and returns the error.
    #[track_caller]
    fn reject(&self, arguments: impl ToString) -> String {
        let result = self.call(arguments);
        assert!(result.is_error, "expected an error, got {}", result.text());
        assert_eq!(self.upstream.take_requests().len(), 0);
        result.text()
    }

    fn get_schema(&self) -> Value {
        self.client.server().tool("run").unwrap().input_schema
    }

    /// The keys of the arguments of `run`, without the one that selects fields.
    fn list_keys(&self) -> Vec<String> {
        let schema = self.get_schema();
        let keys = schema["properties"].as_object().unwrap().keys();
        let mut keys: Vec<_> = keys.filter(|&key| key != "response_fields").cloned().collect();
        keys.sort();
        keys
    }

    fn list_warnings(&self) -> String {
        self.client.server().warnings().join("\n")
    }
}

fn parse_json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}
