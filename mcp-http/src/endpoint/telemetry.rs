//! The parts of an HTTP request that its span and its metrics use.

use std::sync::Arc;

use http::Version;
use http::request::Parts;
use mcp_fn_core::telemetry::{Network, TraceContext, get_propagator};
use mcp_fn_core::transport::RequestSource;

/// Sets `source.network` and `source.trace_context`.
pub(super) fn describe_transport(source: &mut RequestSource, parts: &Parts) {
    source.network = match parts.version {
        Version::HTTP_11 => Network::Http11,
        Version::HTTP_2 => Network::Http2,
        Version::HTTP_3 => Network::Http3,
        _ => Network::Http,
    };
    if get_propagator().is_some() {
        let headers = TraceContext::from_headers(|name| {
            parts.headers.get_all(name).into_iter().filter_map(|line| line.to_str().ok())
        });
        source.trace_context = (!headers.is_empty()).then(|| Arc::new(headers));
    }
}
