//! The `mcp-fn` binary, run in a scratch home against an API on loopback.

mod harness;

mod install;
mod proxy;
mod selection;
mod sources;
