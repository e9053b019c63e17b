//! The API for implementing a transport.
//!
//! A transport parses each message into an [`Incoming`], passes it to a [`Connection`] with its
//! [`RequestSource`], and runs or spawns the returned [`Job`]. The server's messages arrive at the
//! source's [`MessageSink`].

mod batch;
mod changes;
mod connection;
mod local;
mod replica;
mod session_caller;

pub use connection::Connection;
pub(crate) use replica::subscribe_to_replicas;

pub use crate::accounting::{Budget, CallerId, Charge, Exhausted};
pub use crate::executor::Job;
pub use crate::identity::Access;
pub use crate::protocol::{Handshake, Incoming, Malformed, Request, Response, SessionChange};
pub use crate::server::lifecycle::TransportLease;
pub use crate::server::{MessageSink, OutboundMessage, RequestSource, SessionRecorder};
pub use crate::telemetry::{Network, TraceContext};
pub use crate::util::BoxFuture;
