//! The API for extending a server at run time: middleware that rewrites requests and results, and
//! items that are made from definitions.

#[path = "../support/mod.rs"]
mod support;

mod definitions;
mod rewriting;
