//! The four duration histograms of OpenTelemetry's conventions for MCP.

use mcp_fn_core::telemetry::{self, Measurement, Recorder, Role};
use opentelemetry::metrics::{Histogram, MeterProvider};
use opentelemetry::{KeyValue, Value};

/// The upper bounds of the buckets, in seconds.
const BUCKET_BOUNDARIES: [f64; 14] =
    [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0];

/// Records the durations of every server and client of this process in `provider`, from now on.
///
/// Only the first call in a process has an effect, and it alone returns true. `run()` makes that
/// call itself, unless the application has made it.
///
/// ```
/// let provider = opentelemetry_sdk::metrics::SdkMeterProvider::builder().build();
/// assert!(mcp_fn_otel::record_metrics(&provider));
/// ```
pub fn record_metrics(provider: &(impl MeterProvider + ?Sized)) -> bool {
    let meter = provider.meter_with_scope(crate::create_scope());
    let create_histogram = |name: &'static str, description: &'static str| {
        meter
            .f64_histogram(name)
            .with_unit("s")
            .with_description(description)
            .with_boundaries(BUCKET_BOUNDARIES.to_vec())
            .build()
    };
    telemetry::set_recorder(Histograms {
        client_operation: create_histogram(
            "mcp.client.operation.duration",
            "Time from sending an MCP request or notification to its response",
        ),
        server_operation: create_histogram(
            "mcp.server.operation.duration",
            "Time from receiving an MCP request to its outcome",
        ),
        client_session: create_histogram(
            "mcp.client.session.duration",
            "Lifetime of an MCP session on the client",
        ),
        server_session: create_histogram(
            "mcp.server.session.duration",
            "Lifetime of an MCP session on the server",
        ),
    })
}

struct Histograms {
    client_operation: Histogram<f64>,
    server_operation: Histogram<f64>,
    client_session: Histogram<f64>,
    server_session: Histogram<f64>,
}

impl Recorder for Histograms {
    fn record(&self, measurement: &Measurement) {
        let histogram = match (measurement.role, measurement.operation.is_some()) {
            (Role::Client, true) => &self.client_operation,
            (Role::Server, true) => &self.server_operation,
            (Role::Client, false) => &self.client_session,
            (Role::Server, false) => &self.server_session,
        };
        histogram.record(measurement.duration.as_secs_f64(), &list_attributes(measurement));
    }
}

fn list_attributes(measurement: &Measurement) -> Vec<KeyValue> {
    let Measurement { role, operation, revision, network, server_address, failure, .. } =
        *measurement;
    let to_value = |text: &str| Value::from(text.to_owned());
    let mut attributes = Vec::with_capacity(10);
    let mut add = |key: &'static str, value: Option<Value>| {
        if let Some(value) = value {
            attributes.push(KeyValue::new(key, value));
        }
    };
    if let Some(operation) = operation {
        let method = telemetry::find_standard_method(operation.method);
        let method = method.map_or_else(|| to_value(operation.method), Value::from);
        add("mcp.method.name", Some(method));
        add("gen_ai.operation.name", operation.get_operation_name().map(Value::from));
        add("gen_ai.tool.name", operation.get_tool_name().map(to_value));
        add("gen_ai.prompt.name", operation.get_prompt_name().map(to_value));
    }
    add("mcp.protocol.version", revision.map(|revision| revision.as_str().into()));
    add("network.transport", network.get_transport().map(Value::from));
    add("network.protocol.name", network.get_protocol_name().map(Value::from));
    add("network.protocol.version", network.get_protocol_version().map(Value::from));
    if let Some((host, port)) = server_address {
        add("server.address", Some(to_value(host)));
        add("server.port", Some(i64::from(port).into()));
    }
    if let Some(failure) = failure {
        add("error.type", failure.get_error_type(role).map(Value::from));
        add("rpc.status_code", failure.get_status_code().map(|code| code.to_string().into()));
    }
    attributes
}
