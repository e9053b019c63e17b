//! Converts between spans and W3C trace contexts.
//!
//! The MCP specification prescribes the W3C formats, so the global propagator is not used.

use mcp_fn_core::telemetry::{Parent, Propagator, Registration, TraceContext};
use opentelemetry::Context;
use opentelemetry::propagation::{Extractor, Injector, TextMapPropagator};
use opentelemetry::trace::{SpanContext, TraceContextExt};
use opentelemetry_sdk::propagation::{BaggagePropagator, TraceContextPropagator};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

struct W3cPropagator;

inventory::submit!(Registration(&W3cPropagator));

impl Propagator for W3cPropagator {
    fn set_parent(&self, span: &Span, candidates: &[Parent]) {
        if candidates.iter().all(|candidate| get_trace_context(candidate).is_empty()) {
            return;
        }
        let enclosing = get_enclosing_context();
        let enclosing_span = enclosing.span().span_context().clone();
        let remote_span =
            candidates.iter().find_map(|candidate| select_span(candidate, &enclosing_span));
        let mut parent = match remote_span {
            Some(remote_span) if remote_span.span_id() != enclosing_span.span_id() => {
                // This ignores an invalid context, which means that no span encloses this one.
                span.add_link(enclosing_span);
                enclosing.with_remote_span_context(remote_span)
            }
            _ => enclosing,
        };
        let mut carriers = candidates.iter().map(|candidate| Reader(get_trace_context(candidate)));
        if let Some(carrier) = carriers.find(|carrier| carrier.get("baggage").is_some()) {
            parent = BaggagePropagator::new().extract_with_context(&parent, &carrier);
        }
        // This fails only if the subscriber does not pass `span` to an OpenTelemetry layer.
        let _ = span.set_parent(parent);
    }

    fn get_current_context(&self) -> TraceContext {
        let context = get_enclosing_context();
        let mut writer = Writer::default();
        TraceContextPropagator::new().inject_context(&context, &mut writer);
        BaggagePropagator::new().inject_context(&context, &mut writer);
        TraceContext::from_fn(|key| writer.get_slot(key)?.take())
    }
}

fn get_trace_context<'a>(candidate: &Parent<'a>) -> &'a TraceContext {
    let (Parent::Sender(trace_context) | Parent::Ancestor(trace_context)) = *candidate;
    trace_context
}

/// The parent that `candidate` selects, or `None` if it has no valid `traceparent`.
fn select_span(candidate: &Parent, enclosing_span: &SpanContext) -> Option<SpanContext> {
    let carrier = Reader(get_trace_context(candidate));
    let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier);
    let remote_span = Some(context.span().span_context().clone()).filter(SpanContext::is_valid)?;
    let prefers_enclosing_span = matches!(candidate, Parent::Ancestor(_))
        && remote_span.trace_id() == enclosing_span.trace_id();
    Some(if prefers_enclosing_span { enclosing_span.clone() } else { remote_span })
}

fn get_enclosing_context() -> Context {
    let context = Context::current();
    if context.has_active_span() {
        return context;
    }
    // A layer with `with_context_activation(false)` does not attach the context of its spans.
    Some(Span::current().context()).filter(Context::has_active_span).unwrap_or(context)
}

struct Reader<'a>(&'a TraceContext);

impl Extractor for Reader<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    fn keys(&self) -> Vec<&str> {
        self.0.iter().map(|(name, _)| name).collect()
    }
}

/// The values of [`TraceContext::KEYS`], in that order.
#[derive(Default)]
struct Writer([Option<String>; TraceContext::KEYS.len()]);

impl Writer {
    fn get_slot(&mut self, key: &str) -> Option<&mut Option<String>> {
        self.0.get_mut(TraceContext::KEYS.iter().position(|name| *name == key)?)
    }
}

impl Injector for Writer {
    fn set(&mut self, key: &str, value: String) {
        if let Some(slot) = self.get_slot(key) {
            *slot = Some(value);
        }
    }
}

/// Creates the span of an HTTP request, in the trace that its `traceparent` header names.
///
/// Pass it to tower-http as `TraceLayer::new_for_http().make_span_with(create_http_span)`. That
/// layer's default span ignores the header, and so starts a second trace. This span records the
/// method and the path, and omits the query and the headers, which may hold secrets.
///
/// ```
/// let request = http::Request::post("/mcp")
///     .header("traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")
///     .body(())?;
/// let _entered = mcp_fn_otel::create_http_span(&request).entered();
/// # Ok::<(), http::Error>(())
/// ```
pub fn create_http_span<B>(request: &http::Request<B>) -> Span {
    const STANDARD_METHODS: [&str; 9] =
        ["POST", "GET", "DELETE", "OPTIONS", "HEAD", "PUT", "PATCH", "CONNECT", "TRACE"];
    let method = Some(request.method().as_str()).filter(|name| STANDARD_METHODS.contains(name));
    let span = tracing::info_span!(
        target: "mcp_fn::http",
        "http_request",
        otel.name = method.unwrap_or("HTTP"),
        otel.kind = "server",
        http.request.method = method.unwrap_or("_OTHER"),
        url.path = request.uri().path(),
    );
    let headers = TraceContext::from_headers(|name| {
        request.headers().get_all(name).into_iter().filter_map(|line| line.to_str().ok())
    });
    W3cPropagator.set_parent(&span, &[Parent::Ancestor(&headers)]);
    span
}
