//! Who a connection to the upstream belongs to.

use mcp_fn_core::Caller;

/// The key of a connection. Requests with different owners never share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Owner {
    /// The operator has chosen to share, or the connection has neither a session nor a process.
    Everyone,
    /// A caller whose requests each state their own capabilities, or an upstream that reads them
    /// from each request.
    Caller(Caller),
    /// A client with a session, whose `capabilities` the upstream's session declares.
    Session { caller: Caller, capabilities: String },
}

impl Owner {
    pub(crate) fn get_caller(&self) -> Option<&Caller> {
        match self {
            Self::Everyone => None,
            Self::Caller(caller) | Self::Session { caller, .. } => Some(caller),
        }
    }

    /// Whether the lists of this owner's connection are also the server's own.
    pub(crate) fn defines_shared_lists(&self) -> bool {
        matches!(self.get_caller(), None | Some(Caller::Local))
    }

    /// Whether its requests may come from unrelated users.
    pub(crate) fn is_group(&self) -> bool {
        matches!(self.get_caller(), None | Some(Caller::Anonymous))
    }
}

/// Whether the session-based requests of `caller` all come from one client.
pub(crate) fn is_single_client(caller: &Caller) -> bool {
    matches!(caller, Caller::Local | Caller::Session(_))
}
