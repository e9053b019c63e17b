//! The default `tracing` subscriber. Without one, the cause of a masked error would be lost.

#[cfg_attr(not(feature = "otel"), path = "logging/without_export.rs")]
mod export;

use std::io::{self, IsTerminal};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry};

pub use self::export::{start_export, stop_export};
use crate::stderr::QueuedStderr;

/// A server's log is queued, so that it never blocks. Other commands wait for stderr's reader.
pub fn install_default_subscriber(is_serving: bool) {
    let subscriber = tracing_subscriber::registry().with(create_log_layer(is_serving));
    // This fails if the application has set a subscriber, which then stays in effect.
    let _ = tracing::subscriber::set_global_default(subscriber.with(read_log_filter()));
}

fn read_log_filter() -> Targets {
    let configured_filter = std::env::var("RUST_LOG").ok().and_then(|text| text.parse().ok());
    configured_filter.unwrap_or_else(|| {
        Targets::new()
            .with_default(LevelFilter::INFO)
            // A span for each request costs more than most calls do, so spans are opt-in.
            .with_target(mcp_fn_core::SPAN_TARGET, LevelFilter::OFF)
            // OpenTelemetry warns of each invalid entry in a caller's baggage.
            .with_target("opentelemetry", LevelFilter::ERROR)
    })
}

fn create_log_layer(is_serving: bool) -> impl Layer<Registry> {
    let writer = if is_serving {
        BoxMakeWriter::new(|| QueuedStderr)
    } else {
        BoxMakeWriter::new(io::stderr)
    };
    let layer = tracing_subscriber::fmt::layer().with_writer(writer);
    // Colors are on by default if another crate enables tracing-subscriber's `ansi` feature.
    if io::stderr().is_terminal() { layer } else { layer.with_ansi(false) }
}
