//! The attributes of an operation or a session, as OpenTelemetry's conventions for MCP define them.

use std::borrow::Cow;
use std::time::Duration;

use tracing::Span;
use tracing::field::display;

use crate::protocol::{Revision, RpcError};

/// The methods that a client sends in any revision of the specification.
const STANDARD_METHODS: [&str; 22] = [
    "tools/call",
    "resources/read",
    "prompts/get",
    "initialize",
    "server/discover",
    "ping",
    "tools/list",
    "resources/list",
    "resources/templates/list",
    "prompts/list",
    "completion/complete",
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
    "subscriptions/listen",
    "tasks/get",
    "tasks/update",
    "tasks/cancel",
    "notifications/initialized",
    "notifications/cancelled",
    "notifications/progress",
    "notifications/roots/list_changed",
];

/// The error codes that report a request that cannot be served, and no failure of the server. The
/// last is "resource not found" in the revisions that have sessions.
const CALLER_ERROR_CODES: [i32; 5] = [
    RpcError::PARSE_ERROR,
    RpcError::INVALID_REQUEST,
    RpcError::METHOD_NOT_FOUND,
    RpcError::INVALID_PARAMS,
    -32002,
];

/// Returns `method` if the specification defines it for clients.
pub fn find_standard_method(method: &str) -> Option<&'static str> {
    STANDARD_METHODS.into_iter().find(|standard_method| *standard_method == method)
}

/// The side that observes an operation or a session.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The sender of the requests.
    Client,
    /// Their receiver.
    Server,
}

/// The transport of an operation or a session.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Network {
    /// A call in process, or a transport of the application's.
    #[default]
    Unspecified,
    /// The standard streams of a process.
    Pipe,
    /// HTTP over TCP, of an unknown version.
    Http,
    /// HTTP/1.1.
    Http11,
    /// HTTP/2.
    Http2,
    /// HTTP/3.
    Http3,
}

impl Network {
    /// The value of `network.transport`.
    pub fn get_transport(self) -> Option<&'static str> {
        match self {
            Self::Unspecified => None,
            Self::Pipe => Some("pipe"),
            Self::Http | Self::Http11 | Self::Http2 => Some("tcp"),
            Self::Http3 => Some("quic"),
        }
    }

    /// The value of `network.protocol.name`.
    pub fn get_protocol_name(self) -> Option<&'static str> {
        (!matches!(self, Self::Unspecified | Self::Pipe)).then_some("http")
    }

    /// The value of `network.protocol.version`.
    pub fn get_protocol_version(self) -> Option<&'static str> {
        match self {
            Self::Unspecified | Self::Pipe | Self::Http => None,
            Self::Http11 => Some("1.1"),
            Self::Http2 => Some("2"),
            Self::Http3 => Some("3"),
        }
    }
}

/// A request or a notification.
#[derive(Clone, Copy, Debug)]
pub struct Operation<'a> {
    /// The value of `mcp.method.name`.
    pub method: &'a str,
    /// The name of the item that it is for.
    pub target: Option<&'a str>,
}

impl<'a> Operation<'a> {
    /// An operation whose method is unknown.
    pub const OTHER: Self = Self { method: "_OTHER", target: None };

    /// The value of `gen_ai.operation.name`.
    pub fn get_operation_name(self) -> Option<&'static str> {
        (self.method == "tools/call").then_some("execute_tool")
    }

    /// The value of `gen_ai.tool.name`.
    pub fn get_tool_name(self) -> Option<&'a str> {
        self.target.filter(|_| self.method == "tools/call")
    }

    /// The value of `gen_ai.prompt.name`.
    pub fn get_prompt_name(self) -> Option<&'a str> {
        self.target.filter(|_| self.method == "prompts/get")
    }

    /// The method, followed by the name of the tool or prompt if there is one.
    pub fn format_span_name(self) -> String {
        match self.get_tool_name().or(self.get_prompt_name()) {
            Some(name) => format!("{} {name}", self.method),
            None => self.method.to_owned(),
        }
    }
}

/// Why an operation or a session did not succeed. It holds no message, which could quote an
/// argument.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Failure {
    /// A JSON-RPC error with this code.
    Rpc(i32),
    /// A tool result with `isError`.
    Tool,
    /// An HTTP response with this status and no JSON-RPC error.
    Http(u16),
    /// Any other failure, by a name such as `timeout`.
    Other(&'static str),
}

impl Failure {
    /// The failure of a request that was cancelled. `None` for a subscription, which normally ends
    /// that way.
    pub fn from_cancellation(method: &str) -> Option<Self> {
        (method != "subscriptions/listen").then_some(Self::Other("cancelled"))
    }

    /// The value of `rpc.status_code`.
    pub fn get_status_code(self) -> Option<i32> {
        if let Self::Rpc(code) = self { Some(code) } else { None }
    }

    /// The value of `error.type`. `None` on a server if the request was at fault.
    pub fn get_error_type(self, role: Role) -> Option<Cow<'static, str>> {
        Some(match self {
            Self::Rpc(code) if role == Role::Server && CALLER_ERROR_CODES.contains(&code) => {
                return None;
            }
            Self::Rpc(code) => code.to_string().into(),
            Self::Tool => "tool_error".into(),
            Self::Http(status) => status.to_string().into(),
            Self::Other(name) => name.into(),
        })
    }

    /// Sets the fields `rpc.status_code`, `error.type` and `otel.status_code` of `span`.
    pub fn record_in(self, span: &Span, role: Role) {
        if let Some(code) = self.get_status_code() {
            span.record("rpc.status_code", display(code));
        }
        if let Some(error_type) = self.get_error_type(role) {
            span.record("error.type", &*error_type).record("otel.status_code", "error");
        }
    }
}

/// The duration of one operation or session. Each field becomes a label, so none may hold a value
/// that a peer is free to choose.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Measurement<'a> {
    /// The side that measured it.
    pub role: Role,
    /// `None` for a session.
    pub operation: Option<Operation<'a>>,
    /// The elapsed time.
    pub duration: Duration,
    /// `None` for a request that was rejected before its revision was resolved.
    pub revision: Option<Revision>,
    /// The transport.
    pub network: Network,
    /// On a client, the host and port of the server.
    pub server_address: Option<(&'a str, u16)>,
    /// `None` on success.
    pub failure: Option<Failure>,
}

impl Measurement<'_> {
    /// Creates the measurement of a session that ended with no error. Set `operation` to make it
    /// that of an operation.
    pub fn new(
        role: Role,
        network: Network,
        revision: Option<Revision>,
        duration: Duration,
    ) -> Self {
        Self {
            role,
            operation: None,
            duration,
            revision,
            network,
            server_address: None,
            failure: None,
        }
    }
}
