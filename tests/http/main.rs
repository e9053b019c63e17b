//! The HTTP transport, tested with a client on a loopback socket.

#[path = "../support/mod.rs"]
mod support;

mod client;
mod eviction;
mod filters;
mod guards;
mod hosting;
mod load;
mod replicas;
mod resumption;
mod server;
mod sessions;
mod stateless;
mod store;
