//! The client's OAuth, against mock servers on loopback.

mod client_credentials;
mod discovery;
mod login;
mod mock;
mod refresh;
mod secrets;
mod store;
#[path = "../support/mod.rs"]
mod support;
