//! A document is rejected or becomes tools with portable names and bounded schemas, and no call
//! sends a request to an origin other than the base URL's.
//!
//! The input is a document, a line `%%`, and one line of JSON arguments for each tool. The document
//! is in memory and the API is a tower service, so no file or socket is opened.

#![no_main]

use std::collections::HashSet;
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::task::{Context, Poll};

use http::header::CONTENT_TYPE;
use http::{Request, Response};
use mcp_fn::Server;
use mcp_fn::openapi::OpenApi;
use mcp_fn_fuzz::{RUNTIME, is_json, send_request};

const API_HOST: &str = "api.invalid";
const MAX_NAME_LENGTH: usize = 40;
const MAX_SCHEMA_BYTES: usize = 16 * 1024;

/// Responds with the request's body and media type, so that the input also controls the response.
#[derive(Clone)]
struct EchoService;

impl<B> tower_service::Service<Request<B>> for EchoService {
    type Response = Response<B>;
    type Error = Infallible;
    type Future = Ready<Result<Response<B>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (mut parts, body) = request.into_parts();
        assert_eq!(parts.headers["host"], API_HOST, "{parts:?}");
        let mut response = Response::new(body);
        let media_type = parts.headers.remove(CONTENT_TYPE);
        response.headers_mut().extend(media_type.map(|value| (CONTENT_TYPE, value)));
        ready(Ok(response))
    }
}

/// Validates the first page of the tool list, and returns its names.
fn list_tool_names(server: &Server) -> Vec<String> {
    let reply = send_request(server, "tools/list", r#""cursor":null"#);
    // A server with no tools does not have the method.
    let tools = reply["result"]["tools"].as_array().map_or(&[][..], Vec::as_slice);
    assert_eq!(tools.is_empty(), server.tools().is_empty(), "{reply}");
    let mut names = Vec::new();
    for tool in tools {
        let name = tool["name"].as_str().unwrap();
        let is_portable = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        assert!((1..=MAX_NAME_LENGTH).contains(&name.len()), "{name}");
        assert!(name.bytes().all(is_portable), "{name}");
        assert_eq!(tool["inputSchema"]["type"], "object", "{tool}");
        assert!(tool["inputSchema"].to_string().len() <= MAX_SCHEMA_BYTES, "{tool}");
        names.push(name.to_owned());
    }
    assert_eq!(names.iter().collect::<HashSet<_>>().len(), names.len(), "{names:?}");
    names
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (document, argument_lines) = text.split_once("\n%%\n").unwrap_or((text, "{}"));
    let Ok(api) = OpenApi::from_text(document) else { return };
    let api = api.base_url(format!("http://{API_HOST}/v1")).service(EchoService);
    let server = {
        let _runtime_guard = RUNTIME.enter();
        mcp_fn::server!().mount(api).build().unwrap()
    };
    for (name, arguments) in list_tool_names(&server).iter().zip(argument_lines.lines()) {
        if is_json(arguments) {
            let members = format!(r#""name":"{name}","arguments":{arguments}"#);
            send_request(&server, "tools/call", &members);
        }
    }
});
