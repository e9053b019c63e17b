//! The methods of the protocol.

use super::Listing;

/// The operation that a request's `method` selects.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Method {
    /// Invokes an item of this list.
    Invoke(Listing),
    InitializeOrDiscover,
    Ping,
    List(Listing),
    Complete,
    SetLevel,
    Subscribe,
    Unsubscribe,
    Listen,
    Task,
}

impl Method {
    /// A method that the specification does not define.
    pub(crate) const CUSTOM: Self = Self::Invoke(Listing::Methods);

    pub(crate) fn parse(method: &str) -> Self {
        match method {
            "tools/call" => Self::Invoke(Listing::Tools),
            "resources/read" => Self::Invoke(Listing::Resources),
            "prompts/get" => Self::Invoke(Listing::Prompts),
            "initialize" | "server/discover" => Self::InitializeOrDiscover,
            "ping" => Self::Ping,
            "tools/list" => Self::List(Listing::Tools),
            "resources/list" => Self::List(Listing::Resources),
            "resources/templates/list" => Self::List(Listing::Templates),
            "prompts/list" => Self::List(Listing::Prompts),
            "completion/complete" => Self::Complete,
            "logging/setLevel" => Self::SetLevel,
            "resources/subscribe" => Self::Subscribe,
            "resources/unsubscribe" => Self::Unsubscribe,
            "subscriptions/listen" => Self::Listen,
            "tasks/get" | "tasks/update" | "tasks/cancel" => Self::Task,
            _ => Self::CUSTOM,
        }
    }
}
