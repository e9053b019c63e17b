//! Export over OTLP, as the `OTEL_*` variables configure it.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use mcp_fn_core::telemetry;
use opentelemetry::trace::TracerProvider;
use opentelemetry::{Context, Key, KeyValue, global};
use opentelemetry_otlp::{
    MetricExporter, Protocol, SpanExporter, WithExportConfig, WithHttpConfig,
};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::{Level, Metadata, Subscriber};
use tracing_opentelemetry::{OpenTelemetrySpanExt, SetParentError};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::registry::LookupSpan;

use crate::settings::{self, ConfigError, Destination};

/// How long the last export may delay the exit.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// Exports traces and metrics over OTLP, on background threads. Dropping it flushes them, for at
/// most two seconds.
///
/// `run()` creates one itself. Any other program does this:
///
/// ```no_run
/// use tracing_subscriber::prelude::*;
///
/// let exporter = mcp_fn_otel::Exporter::from_env("tracker")?;
/// tracing_subscriber::registry().with(exporter.create_layer()).init();
/// // Serve or call, while `exporter` is in scope.
/// # Ok::<(), mcp_fn_otel::ConfigError>(())
/// ```
#[must_use = "export ends when the exporter is dropped"]
pub struct Exporter {
    tracer_provider: Option<SdkTracerProvider>,
    meter_provider: Option<SdkMeterProvider>,
}

impl Exporter {
    /// Starts exporting the signals that the `OTEL_*` variables request, and sets the global
    /// providers for them. If they request none, it starts no thread and opens no socket.
    ///
    /// `default_service_name` applies unless `OTEL_SERVICE_NAME` or `OTEL_RESOURCE_ATTRIBUTES`
    /// names the service. After a call of [`record_metrics`](crate::record_metrics), metrics are
    /// left to that provider.
    pub fn from_env(default_service_name: &str) -> Result<Self, ConfigError> {
        let traces = settings::read_destination("TRACES")?;
        let metrics = match telemetry::get_recorder() {
            Some(_) => None,
            None => settings::read_destination("METRICS")?,
        };
        let mut exporter = Self { tracer_provider: None, meter_provider: None };
        // Dropping a global provider of the application's would shut it down, and so disable the
        // tracers and meters that it has created.
        std::mem::forget((global::tracer_provider(), global::meter_provider()));
        if let Some(destination) = traces {
            let builder = configure(SpanExporter::builder().with_http(), destination)?;
            let provider = SdkTracerProvider::builder()
                .with_resource(create_resource(default_service_name))
                .with_batch_exporter(builder.build().map_err(to_config_error)?)
                .build();
            global::set_tracer_provider(provider.clone());
            exporter.tracer_provider = Some(provider);
        }
        if let Some(destination) = metrics {
            let builder = configure(MetricExporter::builder().with_http(), destination)?;
            let provider = SdkMeterProvider::builder()
                .with_resource(create_resource(default_service_name))
                .with_periodic_exporter(builder.build().map_err(to_config_error)?)
                .build();
            crate::record_metrics(&provider);
            global::set_meter_provider(provider.clone());
            exporter.meter_provider = Some(provider);
        }
        Ok(exporter)
    }

    /// Whether the `OTEL_*` variables request the export of traces.
    pub fn are_traces_requested() -> bool {
        settings::is_requested("TRACES")
    }

    /// Creates the subscriber layer that exports spans and their events, from level `INFO` up.
    /// `None` if traces are not exported.
    pub fn create_layer<S>(&self) -> Option<impl Layer<S> + Send + Sync + use<S>>
    where
        S: Subscriber + Send + Sync + for<'a> LookupSpan<'a>,
    {
        let tracer = self.tracer_provider.as_ref()?.tracer_with_scope(crate::create_scope());
        let layer = tracing_opentelemetry::layer()
            .with_tracer(tracer)
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false);
        Some(layer.with_filter(filter_fn(is_exported).with_max_level_hint(Level::INFO)))
    }
}

/// The events of mcp-fn hold the details of masked errors, which may quote an argument. Those of
/// OpenTelemetry may quote the baggage.
fn is_exported(metadata: &Metadata) -> bool {
    let is_internal =
        ["mcp_fn_", "opentelemetry"].iter().any(|prefix| metadata.target().starts_with(prefix));
    *metadata.level() <= Level::INFO && (metadata.is_span() || !is_internal)
}

/// Whether the current subscriber has a layer of `tracing-opentelemetry`, in the version that
/// mcp-fn uses.
pub fn has_trace_layer() -> bool {
    // This parent keeps the probe from being exported.
    let context = Context::new().with_telemetry_suppressed();
    !matches!(tracing::error_span!("probe").set_parent(context), Err(SetParentError::LayerNotFound))
}

fn configure<B: WithExportConfig + WithHttpConfig>(
    builder: B,
    destination: Destination,
) -> Result<B, ConfigError> {
    Ok(builder
        .with_http_client(create_http_client(&destination)?)
        .with_protocol(Protocol::HttpBinary)
        .with_endpoint(destination.url)
        .with_timeout(destination.timeout))
}

fn create_http_client(destination: &Destination) -> Result<reqwest::blocking::Client, ConfigError> {
    let mut builder =
        reqwest::blocking::Client::builder().tls_backend_rustls().timeout(destination.timeout);
    // Plain HTTP must work on a system that has no certificates.
    if destination.url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    // A blocking client cannot be built on a thread of a tokio runtime.
    let thread = thread::Builder::new().spawn(|| builder.build()).map_err(to_config_error)?;
    let client = thread.join().map_err(|_| to_config_error("building its HTTP client panicked"))?;
    client.map_err(|error| match std::error::Error::source(&error) {
        Some(cause) => to_config_error(cause),
        None => to_config_error(error),
    })
}

fn to_config_error(cause: impl std::fmt::Display) -> ConfigError {
    ConfigError::Exporter(cause.to_string())
}

fn create_resource(default_service_name: &str) -> Resource {
    const SERVICE_NAME: Key = Key::from_static_str("service.name");
    // A later value replaces an earlier one.
    Resource::builder_empty()
        .with_attribute(KeyValue::new(SERVICE_NAME, default_service_name.to_owned()))
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(
            settings::read_service_name().map(|name| KeyValue::new(SERVICE_NAME, name)),
        )
        .build()
}

impl Drop for Exporter {
    /// Each provider shuts down on a thread of its own, since the SDK's timeouts for that are
    /// longer and not all configurable.
    fn drop(&mut self) {
        let deadline = Instant::now() + FLUSH_TIMEOUT;
        let traces = self
            .tracer_provider
            .take()
            .map(|provider| ("spans", run_in_background(move || provider.shutdown().is_ok())));
        let metrics = self
            .meter_provider
            .take()
            .map(|provider| ("metrics", run_in_background(move || provider.shutdown().is_ok())));
        for (signal, receiver) in traces.into_iter().chain(metrics) {
            let timeout = deadline.saturating_duration_since(Instant::now());
            if receiver.recv_timeout(timeout) != Ok(true) {
                tracing::warn!(
                    "the last {signal} were not exported; check that the collector at \
                     OTEL_EXPORTER_OTLP_ENDPOINT is reachable"
                );
            }
        }
    }
}

fn run_in_background(work: impl FnOnce() -> bool + Send + 'static) -> mpsc::Receiver<bool> {
    let (sender, receiver) = mpsc::channel();
    // If no thread can be started, the receiver is disconnected.
    let _ = thread::Builder::new().spawn(move || sender.send(work()));
    receiver
}

impl std::fmt::Debug for Exporter {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        // The providers are omitted, since their headers hold credentials.
        f.debug_struct("Exporter")
            .field("exports_traces", &self.tracer_provider.is_some())
            .field("exports_metrics", &self.meter_provider.is_some())
            .finish()
    }
}
