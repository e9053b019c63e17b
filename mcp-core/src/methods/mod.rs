//! The protocol's methods, one file for each group.

mod arguments;
mod complete;
mod discovery;
mod dispatch;
mod invoke;
mod list;
mod redirect;
mod subscriptions;

pub(crate) use dispatch::dispatch_request;
