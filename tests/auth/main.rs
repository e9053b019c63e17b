//! Authorization, over real sockets.

mod challenges;
mod issuer;
mod keys;
mod logging;
mod ownership;
mod server;
mod serving;
#[path = "../support/mod.rs"]
mod support;
mod tokens;
mod verifiers;
