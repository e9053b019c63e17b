//! Schemas of Rust types: what is advertised, and how arguments are validated against it.
//!
//! schemars's output is compiled once into a [`Shape`]. The advertised schema, the fast check of
//! arguments, their coercion and the verification of what serde delivers all traverse that graph.

mod advertise;
mod alternative;
mod budget;
mod check;
mod coerce;
mod compatibility;
mod compile;
mod delivery;
mod deserializer;
mod error_log;
mod experiment;
mod explain;
pub(crate) mod extension;
mod external;
mod format;
mod number;
mod output;
mod shape;
mod typed;
mod wide_integers;

pub(crate) use advertise::Direction;
pub(crate) use deserializer::parse_logged;
pub(crate) use error_log::ErrorLog;
pub(crate) use explain::{Path, ValidationErrors};
pub use external::{InputSchema, SchemaError};
pub use mcp_fn_syntax::find_nearest as nearest;
pub(crate) use output::OutputSchema;
pub(crate) use shape::{Kind, NodeId, Shape};

/// Generates the schema of one type.
pub(crate) type SchemaFn = fn(&mut schemars::SchemaGenerator) -> schemars::Schema;
