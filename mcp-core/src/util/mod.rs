//! General utilities that are independent of MCP.

pub(crate) mod doc_comment;
mod error;
mod future;
mod latch;
mod random;
mod rate;
pub(crate) mod sync;

pub(crate) use error::ModelVisible;
pub use error::{format_sources, iter_sources};
pub(crate) use future::join_all;
pub use future::{BoxFuture, catch_panic, race, with_timeout};
pub use latch::Latch;
pub use random::{generate_random_bytes, generate_random_id};
pub(crate) use rate::RateLimit;
pub use sync::lock;
