//! The Streamable HTTP transport of mcp-fn: every revision of the protocol on one endpoint.
//!
//! [`Http`] holds the settings. It creates a stand-alone server with [`Http::bind`], or with
//! [`Http::service`] a tower service for an app that has a router of its own.

// The modules are listed by layer, lowest first. Each imports only from those above it here.

mod close_signal;
mod error;
mod io_worker;
mod limits;

mod output;

mod body;
mod channel;

mod rejection;
mod sse;

mod authorizer;
mod headers;
mod store;

#[cfg(feature = "auth")]
pub mod auth;

mod config;
mod session;

mod connection;
mod extract;

mod endpoint;

mod server;
mod service;

pub use authorizer::Authorizer;
pub use body::Body;
#[doc(hidden)]
pub use config::AuthSettings;
pub use config::Http;
pub use error::ServeError;
pub use extract::{Extension, Headers, head};
pub use http::request::Parts as Head;
pub use http::{HeaderMap, HeaderValue, StatusCode};
pub use limits::{HttpLimits, SessionLimits};
pub use rejection::Rejection;
pub use server::HttpServer;
pub use service::HttpService;
pub use session::Session;
pub use store::{
    ActivityProbe, ActivityProbes, Event, MemorySessions, SessionStore, StoredSession,
};
