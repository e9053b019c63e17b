//! The span and the duration of each request, by OpenTelemetry's conventions for MCP. Neither
//! records an argument or a result.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use tracing::Span;
use tracing::field::Empty;

use super::registry::Kind;
use super::{Call, RequestSource};
use crate::json::{truncate_for_error, unquote};
use crate::protocol::{Listing, Method, RpcError};
use crate::telemetry::{
    Failure, Measurement, Operation, Parent, Role, TraceContext, find_standard_method,
    get_propagator, get_recorder,
};
use crate::util::lock;

/// The `tracing` target of the spans.
pub const SPAN_TARGET: &str = "mcp_fn::request";
/// A longer `traceparent` or `tracestate` is not recorded as a field.
const MAX_TRACE_FIELD_BYTES: usize = 512;

/// Holds a call's span until the call has an outcome. It stays empty if there is neither an enabled
/// span nor a recorder.
#[derive(Default)]
pub(crate) struct SpanSlot(OnceLock<Box<Mutex<Option<OpenSpan>>>>);

struct OpenSpan {
    span: Span,
    start_time: Instant,
}

impl SpanSlot {
    fn get_span(&self) -> Option<Span> {
        lock(self.0.get()?).as_ref().map(|open| open.span.clone())
    }

    #[inline]
    fn take(&self) -> Option<OpenSpan> {
        lock(self.0.get()?).take()
    }
}

/// Opens the span of `call`, as a child of the current span.
pub(crate) fn open_span(call: &Call) -> Span {
    // A nested call may be made from a thread or a task that has no span.
    let outer_span = call.server().get_parent_call().and_then(|outer| outer.span_slot().get_span());
    let _entered = outer_span.filter(|_| Span::current().is_none()).map(Span::entered);
    let span = create_span(call);
    if !span.is_disabled() {
        set_remote_parent(&span, call);
    } else if get_recorder().is_none() {
        return span;
    }
    let open = OpenSpan { span: span.clone(), start_time: Instant::now() };
    call.span_slot().0.get_or_init(|| Box::new(Mutex::new(Some(open))));
    span
}

fn create_span(call: &Call) -> Span {
    let request = call.request();
    let network = call.source().network;
    let get_operation = || Operation { method: request.method(), target: request.target() };
    let get_trace_field = |key| {
        request.meta(key).and_then(unquote).filter(|text| text.len() <= MAX_TRACE_FIELD_BYTES)
    };
    tracing::info_span!(
        target: SPAN_TARGET,
        "request",
        otel.name = get_bounded_operation(call).format_span_name(),
        otel.kind = "server",
        mcp.method.name = &*truncate_for_error(request.method()),
        mcp.protocol.version = call.revision().as_str(),
        jsonrpc.request.id = &*truncate_for_error(&call.id().to_string()),
        gen_ai.operation.name = get_operation().get_operation_name(),
        gen_ai.tool.name = get_operation().get_tool_name().map(truncate_for_error).as_deref(),
        gen_ai.prompt.name = get_operation().get_prompt_name().map(truncate_for_error).as_deref(),
        network.transport = network.get_transport(),
        network.protocol.name = network.get_protocol_name(),
        network.protocol.version = network.get_protocol_version(),
        traceparent = get_trace_field("traceparent").as_deref(),
        tracestate = get_trace_field("tracestate").as_deref(),
        mcp.resource.uri = Empty,
        "error.type" = Empty,
        rpc.status_code = Empty,
        otel.status_code = Empty,
    )
}

fn set_remote_parent(span: &Span, call: &Call) {
    let Some(propagator) = get_propagator() else { return };
    let source = call.source();
    let meta = TraceContext::from_meta(|key| call.request().meta(key));
    // A nested call repeats the `_meta` of the outermost call.
    let meta =
        if source.nesting_depth > 0 { Parent::Ancestor(&meta) } else { Parent::Sender(&meta) };
    match &source.trace_context {
        Some(headers) => propagator.set_parent(span, &[meta, Parent::Ancestor(headers)]),
        None => propagator.set_parent(span, &[meta]),
    }
}

/// The operation of `call`, without a method or a name that the server does not have.
fn get_bounded_operation(call: &Call) -> Operation<'_> {
    let method = call.request().method();
    let find_key = |kind, key| match call.entry() {
        Some(entry) => Some(entry.key()),
        None => call.server().registry().get(kind, key).map(|_| key),
    };
    let find_target = |kind| find_key(kind, call.request().target()?);
    match call.method() {
        Method::Invoke(Listing::Tools) => Operation { method, target: find_target(Kind::Tool) },
        Method::Invoke(Listing::Prompts) => Operation { method, target: find_target(Kind::Prompt) },
        Method::CUSTOM if find_key(Kind::Method, method).is_none() => Operation::OTHER,
        _ => Operation { method, target: None },
    }
}

/// Records the outcome of `call`: its error, or whether its result has `isError`. Only the first
/// outcome counts.
#[inline]
pub(crate) fn close_span(call: &Call, outcome: Result<bool, &RpcError>) {
    let Some(open) = call.span_slot().take() else { return };
    let failure = match outcome {
        // A synchronous handler returns even if its call was cancelled.
        _ if call.is_closed() => Failure::from_cancellation(call.request().method()),
        Ok(is_error) => is_error.then_some(Failure::Tool),
        Err(error) => Some(Failure::Rpc(error.code())),
    };
    record_outcome(call, open, failure);
}

/// Records that `call` was cancelled before it had an outcome.
pub(crate) fn close_cancelled_span(call: &Call) {
    if let Some(open) = call.span_slot().take() {
        record_outcome(call, open, Failure::from_cancellation(call.request().method()));
    }
}

fn record_outcome(call: &Call, OpenSpan { span, start_time }: OpenSpan, failure: Option<Failure>) {
    // The template is recorded in place of the URI, whose variables are arguments.
    if let Some(entry) = call.entry().filter(|entry| entry.item.kind == Kind::Resource) {
        span.record("mcp.resource.uri", entry.key());
    }
    if let Some(failure) = failure {
        failure.record_in(&span, Role::Server);
    }
    let source = call.source();
    // The replica that forwarded a retry measures it.
    if let Some(recorder) = get_recorder().filter(|_| source.suspension_id.is_none()) {
        let duration = start_time.elapsed();
        recorder.record(&Measurement {
            operation: Some(get_bounded_operation(call)),
            failure,
            ..Measurement::new(Role::Server, source.network, Some(call.revision()), duration)
        });
    }
}

/// Returns a function that counts the rejection of a request for `method`, which then has no call.
pub(crate) fn prepare_rejection_count<'a>(
    method: &str,
    source: &'a RequestSource,
) -> Option<impl FnOnce(&RpcError) + use<'a>> {
    let recorder = get_recorder()?;
    let operation = find_standard_method(method).map(|method| Operation { method, target: None });
    Some(move |error: &RpcError| {
        recorder.record(&Measurement {
            operation: Some(operation.unwrap_or(Operation::OTHER)),
            failure: Some(Failure::Rpc(error.code())),
            ..Measurement::new(Role::Server, source.network, None, Duration::ZERO)
        });
    })
}
