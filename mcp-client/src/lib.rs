//! The client of mcp-fn, for a server in this process, in a child process or behind a URL.
//!
//! Applications use it as `mcp_fn::client`. A request goes from [`Client`] through the session,
//! which correlates it with its response, to a transport.

// The modules are listed by layer, lowest first. Each imports only from those above it here.

#[cfg(feature = "http")]
mod http_client;

#[cfg(feature = "oauth")]
pub mod oauth;

mod elicitation;
mod error;
mod notification;
mod raw;

mod builder;

mod session;

mod client;

mod transport;

#[cfg(feature = "testing")]
pub mod testing;

pub use builder::ClientBuilder;
pub use client::raw_request::{RawOutcome, RawRequest, RawResult, RawTask};
pub use client::subscription::Subscription;
pub use client::{Client, Reference, Suggestions};
pub use elicitation::{Answer, Form, Visit};
pub use error::Error;
pub use notification::{Change, Log, Notification, Progress};
pub use raw::{RawHandler, RawInputRequest, RawResponseFuture};
pub use session::negotiation::ServerInfo;
