//! Errors and their source chains.

use std::error::Error;

/// Iterates over `error` and then each of its sources.
pub fn iter_sources<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// The messages of `error` and its sources, joined by colons. Some errors end their message with
/// that of their source, which is then not repeated.
pub fn format_sources(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for source in iter_sources(error).skip(1) {
        let suffix = format!(": {source}");
        if !text.ends_with(&suffix) {
            text.push_str(&suffix);
        }
    }
    text
}

/// Marks an SDK error whose message may be sent to the model. As the error's source, it can be
/// found by downcasting even inside an `anyhow::Error`.
#[derive(Debug, thiserror::Error)]
#[error("shown to the model")]
pub(crate) struct ModelVisible;
