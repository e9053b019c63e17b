//! Starts and stops the OTLP export of `run()`.

use std::io;
use std::sync::Mutex;

use mcp_fn_core::util::lock;
use mcp_fn_otel::Exporter;
use mcp_fn_otel::opentelemetry::global;
use tracing::subscriber::NoSubscriber;
use tracing_subscriber::prelude::*;

use super::{create_log_layer, read_log_filter};

static EXPORTER: Mutex<Option<Exporter>> = Mutex::new(None);

/// Starts the export that the `OTEL_*` variables request. Call it before
/// [`install_default_subscriber`](super::install_default_subscriber).
///
/// An application that has set a subscriber reads those variables itself, if at all, and only gets
/// the histograms in its global meter provider.
pub fn start_export(server_name: &str, is_serving: bool) -> io::Result<()> {
    if !tracing::dispatcher::get_default(|dispatch| dispatch.is::<NoSubscriber>()) {
        mcp_fn_otel::record_metrics(&*global::meter_provider());
        if Exporter::are_traces_requested() && !mcp_fn_otel::has_trace_layer() {
            tracing::warn!(
                "the OTEL_* variables request export, but this program's subscriber has no \
                 OpenTelemetry layer; add `Exporter::create_layer` of `mcp_fn::otel` to it"
            );
        }
        return Ok(());
    }
    let exporter = Exporter::from_env(server_name).map_err(io::Error::other)?;
    if let Some(trace_layer) = exporter.create_layer() {
        // `RUST_LOG` filters the log alone.
        let log_layer = create_log_layer(is_serving).with_filter(read_log_filter());
        let subscriber = tracing_subscriber::registry().with(log_layer).with(trace_layer);
        // This fails only if another thread has just set a subscriber.
        let _ = tracing::subscriber::set_global_default(subscriber);
    }
    *lock(&EXPORTER) = Some(exporter);
    Ok(())
}

/// Exports what remains, within the exporter's timeout.
pub fn stop_export() {
    lock(&EXPORTER).take();
}
