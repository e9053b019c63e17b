//! Handlers that send notifications, request input, modify the server and call other items, on all
//! five revisions.

#[path = "../support/mod.rs"]
mod support;

mod barrier;
mod changes;
mod completion;
mod composition;
mod context;
mod custom;
mod discovery;
mod elicitation;
#[cfg(feature = "json-schema")]
mod explicit_schemas;
mod forms;
mod middleware;
mod request_state;
mod spans;
mod suspended;
