//! Another MCP server as an mcp-fn mount.
//!
//! Applications use it as `mcp_fn::proxy`. A [`Proxy`] names the upstream server, and a [`Config`]
//! reads several from a host's file. A call goes from `forward` through the `pool` to its caller's
//! `connection`, and `relay` and `router` carry the upstream's messages back.

// The modules are listed by layer, lowest first. Each imports only from those above it here.

mod error;
mod owner;
mod sync;

mod catalog;
mod params;
mod relay;
mod settings;

mod router;

mod connection;

mod pool;

mod forward;
mod subscriptions;

mod upstream;

mod proxy;

mod config;

pub use config::{Config, ConfigEntry, ConfigError, OpenApiEntry, Source};
pub use error::InvalidCommandLine;
pub use proxy::Proxy;
