//! A server's definitions, argument validation and results, tested with an in-process client.

#[path = "../support/mod.rs"]
mod support;

mod apps;
mod arguments;
mod coercions;
mod complexity;
mod delivery;
mod docs;
mod echo;
mod encoding;
mod errors;
mod local;
mod messages;
mod options;
mod output;
mod properties;
mod returns;
mod revisions;
mod schemas;
mod startup;
mod templates;
mod types;
mod uri_normalization;
mod value_limit;
