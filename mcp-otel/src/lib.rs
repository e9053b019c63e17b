//! OpenTelemetry for mcp-fn: trace propagation, duration histograms and OTLP export.
//!
//! Applications use it as `mcp_fn::otel`. `run()` needs nothing from this module: it exports when
//! the standard `OTEL_*` variables are set, and otherwise uses the application's own subscriber.
//!
//! | For | Use |
//! |---|---|
//! | Export from a program that does not call `run()` | [`Exporter`] |
//! | The histograms in a meter provider of your own | [`record_metrics`] |
//! | tower-http's span in the caller's trace | [`create_http_span`] |
//! | The headers for a request to another service | [`TraceContext::current`] |

mod export;
mod metrics;
mod propagation;
mod settings;

pub use export::{Exporter, has_trace_layer};
pub use mcp_fn_core::telemetry::TraceContext;
pub use metrics::record_metrics;
pub use propagation::create_http_span;
pub use settings::ConfigError;
pub use {opentelemetry, tracing_opentelemetry};

/// The name of the instrumentation scope.
const SCOPE_NAME: &str = "mcp-fn";

fn create_scope() -> opentelemetry::InstrumentationScope {
    opentelemetry::InstrumentationScope::builder(SCOPE_NAME)
        .with_version(env!("CARGO_PKG_VERSION"))
        .build()
}
