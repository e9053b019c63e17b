//! Notifications from the server.

use mcp_fn_core::json;
use mcp_fn_core::protocol::lenient::Fields;
use mcp_fn_core::protocol::{LogLevel, Request};
use serde::Deserialize;
use serde_json::Value;

/// A notification from the server.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Notification {
    /// The progress of a request.
    Progress(Progress),
    /// A log message.
    Log(Log),
    /// A list or a resource has changed.
    Change(Change),
    /// Any other method, with its parameters.
    Other(String, Value),
}

/// The parameters of `notifications/progress`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
#[doc(alias = "ProgressNotification")]
pub struct Progress {
    /// The progress so far. A task reports only a message.
    #[serde(rename = "progress")]
    pub done: Option<f64>,
    /// The total, if known.
    pub total: Option<f64>,
    /// A description of the current step.
    pub message: Option<String>,
}

/// A log message from the server.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
#[doc(alias = "LoggingMessageNotification")]
pub struct Log {
    /// The severity.
    pub level: LogLevel,
    /// The name of the logger.
    pub logger: Option<String>,
    /// The message: text, or any other JSON.
    #[serde(default)]
    pub data: Value,
}

impl Progress {
    fn from_params(params: &Fields) -> Self {
        let get_number = |key| params.read::<String>(key)?.parse().ok();
        Self {
            done: get_number("progress"),
            total: get_number("total"),
            message: params.read("message"),
        }
    }
}

impl Log {
    /// A level that the specification lacks maps to the nearest one, or else to `Info`.
    fn from_params(params: &Fields) -> Self {
        let level = match &*params.get_raw("level").unwrap_or_default().to_ascii_lowercase() {
            r#""trace""# => LogLevel::Debug,
            r#""warn""# => LogLevel::Warning,
            r#""fatal""# => LogLevel::Critical,
            raw => json::parse(raw).unwrap_or(LogLevel::Info),
        };
        Self { level, logger: params.read("logger"), data: params.get("data").unwrap_or_default() }
    }

    /// The message as text.
    pub fn text(&self) -> String {
        self.data.as_str().map_or_else(|| self.data.to_string(), String::from)
    }
}

/// A list or a resource that has changed on the server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// The list of tools.
    Tools,
    /// The list of resources.
    Resources,
    /// The list of prompts.
    Prompts,
    /// The resource with this URI.
    Updated(String),
}

impl Change {
    pub(crate) fn is_method(method: &str) -> bool {
        method.ends_with("/list_changed") || method == "notifications/resources/updated"
    }
}

impl From<Change> for Notification {
    fn from(change: Change) -> Self {
        Self::Change(change)
    }
}

impl Notification {
    /// Returns `None` if the parameters are invalid for the method.
    pub(crate) fn from_message(message: &Request) -> Option<Self> {
        let get_params = || Fields::parse(message.get_params_untrimmed());
        Some(match message.method() {
            "notifications/progress" => Self::Progress(Progress::from_params(&get_params()?)),
            "notifications/message" => Self::Log(Log::from_params(&get_params()?)),
            "notifications/tools/list_changed" => Self::Change(Change::Tools),
            "notifications/resources/list_changed" => Self::Change(Change::Resources),
            "notifications/prompts/list_changed" => Self::Change(Change::Prompts),
            "notifications/resources/updated" => {
                Self::Change(Change::Updated(message.target()?.into()))
            }
            other => Self::Other(other.into(), message.params().ok()?),
        })
    }
}
