//! Client capabilities, log levels and roots.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{JsonObject, Revision};

/// The id of the tasks extension.
pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// An optional feature that a client can declare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "ClientCapabilities")]
pub enum Capability {
    /// Elicitation in form mode.
    Forms,
    /// Elicitation in URL mode.
    Urls,
    /// Sampling from the client's model.
    Sampling,
    /// Sampling with tool use.
    SamplingTools,
    /// Listing the directories that the server may operate in.
    Roots,
    /// The tasks extension.
    Tasks,
}

impl Capability {
    /// The `ClientCapabilities` object that declares only this capability.
    pub fn declaration(self) -> Value {
        match self {
            Self::Forms => json!({ "elicitation": { "form": {} } }),
            Self::Urls => json!({ "elicitation": { "url": {} } }),
            Self::Sampling => json!({ "sampling": {} }),
            Self::SamplingTools => json!({ "sampling": { "tools": {} } }),
            Self::Roots => json!({ "roots": {} }),
            Self::Tasks => json!({ "extensions": { TASKS_EXTENSION: {} } }),
        }
    }

    /// Whether `capabilities` declares this capability and `revision` supports it.
    pub(crate) fn is_declared_in(self, capabilities: &JsonObject, revision: Revision) -> bool {
        let get_capability = |name| capabilities.get(name).and_then(Value::as_object);
        let has_member =
            |name, key| get_capability(name).is_some_and(|members| members.contains_key(key));
        revision.has_capability(self)
            && match self {
                // An `elicitation` capability without a mode implies form mode.
                Self::Forms => {
                    has_member("elicitation", "form")
                        || get_capability("elicitation").is_some()
                            && !has_member("elicitation", "url")
                }
                Self::Urls => has_member("elicitation", "url"),
                Self::Sampling => get_capability("sampling").is_some(),
                Self::SamplingTools => has_member("sampling", "tools"),
                Self::Roots => get_capability("roots").is_some(),
                Self::Tasks => has_member("extensions", TASKS_EXTENSION),
            }
    }
}

impl std::fmt::Display for Capability {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Forms => "form elicitation",
            Self::Urls => "URL elicitation",
            Self::Sampling => "sampling",
            Self::SamplingTools => "sampling with tools",
            Self::Roots => "roots",
            Self::Tasks => "the tasks extension",
        })
    }
}

/// The severity of a log message, as in syslog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[doc(alias = "LoggingLevel")]
pub enum LogLevel {
    /// Debugging detail.
    Debug,
    /// Normal operation.
    Info,
    /// A normal but significant event.
    Notice,
    /// A warning condition.
    Warning,
    /// An operation failed.
    Error,
    /// A component failed.
    Critical,
    /// Immediate action is required.
    Alert,
    /// The system is unusable.
    Emergency,
}

/// A directory or file that the client allows the server to operate in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Root {
    /// Its `file://` URI.
    pub uri: String,
    /// Its display name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}
