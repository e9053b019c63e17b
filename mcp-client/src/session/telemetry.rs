//! The span and the duration of each request that a client sends, and the duration of its session.

use std::borrow::Cow;
use std::collections::HashSet;
use std::pin::Pin;
use std::sync::Mutex;
use std::time::Instant;

use mcp_fn_core::SPAN_TARGET;
use mcp_fn_core::json::{self, Members, truncate_for_error};
use mcp_fn_core::telemetry::{
    Failure, Measurement, Operation, Parent, Role, TraceContext, find_standard_method,
    get_propagator, get_recorder,
};
use mcp_fn_core::util::lock;
use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::Session;
use super::exchange::{Call, Reply};
use crate::error::Error;

/// The maximum number of names that one session uses as labels.
const MAX_LABEL_COUNT: usize = 1000;
const MAX_LABEL_BYTES: usize = 128;

/// What a session stores for its metrics.
pub(crate) struct SessionMetrics {
    start_time: Instant,
    /// The tools, prompts and custom methods that the server has listed or served. Any other name
    /// may come from a model or a user, and so is not a label.
    labels: Mutex<HashSet<Box<str>>>,
}

impl SessionMetrics {
    pub(crate) fn new() -> Self {
        Self { start_time: Instant::now(), labels: Mutex::default() }
    }

    /// Records that the server has items or methods with these names.
    pub(crate) fn add_labels<'a>(&self, names: impl IntoIterator<Item = &'a str>) {
        if get_recorder().is_none() {
            return;
        }
        let mut labels = lock(&self.labels);
        for name in names.into_iter().filter(|name| name.len() <= MAX_LABEL_BYTES) {
            if labels.len() < MAX_LABEL_COUNT && !labels.contains(name) {
                labels.insert(name.into());
            }
        }
    }

    /// The operation of `call`, without a method or a name that the server is not known to have.
    fn get_bounded_operation<'a>(&self, call: Call<'a>, has_succeeded: bool) -> Operation<'a> {
        let operation = get_operation(call);
        let target = operation.get_tool_name().or(operation.get_prompt_name());
        let custom_method = find_standard_method(call.method).is_none().then_some(call.method);
        let Some(name) = target.or(custom_method) else { return operation };
        self.add_labels(has_succeeded.then_some(name));
        if lock(&self.labels).contains(name) {
            operation
        } else if custom_method.is_some() {
            Operation::OTHER
        } else {
            Operation { target: None, ..operation }
        }
    }
}

fn get_operation(call: Call<'_>) -> Operation<'_> {
    Operation { method: call.method, target: call.name }
}

/// The success value of a request or of a notification.
pub(crate) trait Acknowledgement {
    /// Whether it is a result with `isError`.
    fn has_error_flag(&self) -> bool {
        false
    }
}

impl Acknowledgement for () {}

impl Acknowledgement for Reply {
    fn has_error_flag(&self) -> bool {
        json::find_member(self.text(), "isError") == Some("true")
    }
}

/// Records an operation when it is dropped.
struct OperationGuard<'a> {
    session: &'a Session,
    call: Call<'a>,
    span: Span,
    start_time: Instant,
    failure: Option<Failure>,
}

impl Drop for OperationGuard<'_> {
    fn drop(&mut self) {
        let Self { session, call, start_time, failure, .. } = *self;
        if let Some(failure) = failure {
            failure.record_in(&self.span, Role::Client);
        }
        if let Some(recorder) = get_recorder() {
            let mut measurement = session.create_measurement(start_time, failure);
            measurement.operation =
                Some(session.metrics.get_bounded_operation(call, failure.is_none()));
            recorder.record(&measurement);
        }
    }
}

impl Session {
    /// Runs `exchange`, which sends `call`, in a client span and measures it.
    pub(crate) async fn observe_operation<T: Acknowledgement>(
        &self,
        id: Option<u64>,
        call: &Call<'_>,
        exchange: Pin<&mut impl Future<Output = Result<T, Error>>>,
    ) -> Result<T, Error> {
        let Some(propagator) = get_propagator() else { return exchange.await };
        let span = self.create_span(id, *call);
        if span.is_disabled() && get_recorder().is_none() {
            return exchange.await;
        }
        if let Some(meta) = call.meta {
            let trace_context = TraceContext::from_meta(|key| json::find_member(meta, key));
            propagator.set_parent(&span, &[Parent::Ancestor(&trace_context)]);
        }
        // Boxed to keep the future of every call small.
        let mut guard = Box::new(OperationGuard {
            session: self,
            call: *call,
            span: span.clone(),
            start_time: Instant::now(),
            failure: Failure::from_cancellation(call.method),
        });
        let outcome = exchange.instrument(span).await;
        guard.failure = match &outcome {
            Ok(result) if call.method == "tools/call" && result.has_error_flag() => {
                Some(Failure::Tool)
            }
            Ok(_) => None,
            Err(error) => Some(classify_error(error)),
        };
        outcome
    }

    fn create_span(&self, id: Option<u64>, call: Call) -> Span {
        let truncate_name = || call.name.map(truncate_for_error);
        let operation = get_operation(call);
        let get_network = || self.transport.get_network();
        tracing::info_span!(
            target: SPAN_TARGET,
            "client_request",
            otel.name = Operation { target: truncate_name().as_deref(), ..operation }.format_span_name(),
            otel.kind = "client",
            mcp.method.name = call.method,
            mcp.protocol.version = self.revision().as_str(),
            jsonrpc.request.id = id.map(tracing::field::display),
            gen_ai.operation.name = operation.get_operation_name(),
            gen_ai.tool.name = operation.get_tool_name().and(truncate_name()).as_deref(),
            gen_ai.prompt.name = operation.get_prompt_name().and(truncate_name()).as_deref(),
            network.transport = get_network().get_transport(),
            network.protocol.name = get_network().get_protocol_name(),
            server.address = self.transport.get_server_address().map(|(host, _)| host),
            server.port = self.transport.get_server_address().map(|(_, port)| i64::from(port)),
            "error.type" = Empty,
            rpc.status_code = Empty,
            otel.status_code = Empty,
        )
    }

    /// Records the duration of a session that has ended for `reason`. A stateless revision has no
    /// sessions.
    pub(crate) fn record_session(&self, reason: &Error) {
        if let Some(recorder) = get_recorder().filter(|_| !self.revision().is_stateless()) {
            let failure = (!matches!(reason, Error::Closed)).then(|| classify_error(reason));
            recorder.record(&self.create_measurement(self.metrics.start_time, failure));
        }
    }

    fn create_measurement(&self, start_time: Instant, failure: Option<Failure>) -> Measurement<'_> {
        let network = self.transport.get_network();
        let mut measurement =
            Measurement::new(Role::Client, network, Some(self.revision()), start_time.elapsed());
        measurement.server_address = self.transport.get_server_address();
        measurement.failure = failure;
        measurement
    }
}

fn classify_error(error: &Error) -> Failure {
    match error {
        Error::Rpc(error) => Failure::Rpc(error.code()),
        Error::Http { status, .. } => Failure::Http(*status),
        Error::Timeout(_) => Failure::Other("timeout"),
        Error::Interrupted(_) => Failure::Other("interrupted"),
        Error::NotSent(_) => Failure::Other("not_sent"),
        Error::Exited { .. } => Failure::Other("exited"),
        #[cfg(feature = "oauth")]
        Error::OAuth(_) => Failure::Other("oauth"),
        Error::SessionLost => Failure::Other("session_lost"),
        Error::Cancelled => Failure::Other("cancelled"),
        Error::Closed => Failure::Other("closed"),
        _ => Failure::Other("_OTHER"),
    }
}

/// Adds the current trace context to `meta`, the JSON text of the caller's own `_meta`. It replaces
/// the caller's trace entries, which have selected the parent of the client span.
#[inline]
pub(crate) fn add_trace_context(meta: Option<&str>) -> Option<Cow<'_, str>> {
    let trace_context = TraceContext::current();
    if trace_context.is_empty() {
        return meta.map(Cow::Borrowed);
    }
    let mut members: Members = meta.and_then(|meta| json::parse(meta).ok()).unwrap_or_default();
    for key in TraceContext::KEYS {
        members.remove(key);
    }
    Some(Cow::Owned(json::build_object(|object| {
        object.merge_members(&members.to_json());
        for (key, value) in trace_context.iter() {
            object.write_string(key, value);
        }
    })))
}
