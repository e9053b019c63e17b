//! What an existing application brings: methods, everyday signatures and other crates' types.

#![forbid(unsafe_code)]
#![deny(warnings, unused_qualifications)]

mod arguments;
mod asking;
mod callbacks;
mod extractors;
mod methods;
#[path = "../support/mod.rs"]
mod support;
#[cfg(all(feature = "chrono", feature = "jiff", feature = "rust_decimal"))]
#[cfg(all(feature = "url", feature = "uuid"))]
mod types;

use mcp_fn::{Revision, ServerBuilder};
use support::Peer;

fn connect(builder: ServerBuilder) -> Peer {
    Peer::new(&builder.build().unwrap(), Revision::V2025_11_25)
}

/// Returns the error of a server that must fail to build.
#[track_caller]
fn get_build_error(builder: ServerBuilder) -> String {
    builder.build().map(drop).unwrap_err().to_string()
}
