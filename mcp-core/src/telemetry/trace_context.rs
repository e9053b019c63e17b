//! The W3C trace context of a message, and its propagation.

use tracing::Span;

use crate::json::unquote;

/// The W3C limit on `baggage`, which is the longest of the values. A longer value is dropped.
const MAX_VALUE_BYTES: usize = 8192;

/// The values of `traceparent`, `tracestate` and `baggage`, each a valid HTTP header value.
///
/// A handler passes them on to a service that it calls:
///
/// ```
/// use mcp_fn_core::telemetry::TraceContext;
///
/// let mut headers = Vec::new();
/// for (name, value) in TraceContext::current().iter() {
///     headers.push((name, value.to_owned()));
/// }
/// // There is no span here, and so no trace.
/// assert!(headers.is_empty());
/// ```
#[derive(Clone, Default, PartialEq)]
pub struct TraceContext([Option<String>; 3]);

impl TraceContext {
    /// The names of the values, as HTTP headers and as keys of `_meta`.
    pub const KEYS: [&str; 3] = ["traceparent", "tracestate", "baggage"];

    /// The context of the current span. Empty without the feature `otel`, and outside a trace.
    #[inline]
    pub fn current() -> Self {
        get_propagator().map(Propagator::get_current_context).unwrap_or_default()
    }

    /// Reads each of [`KEYS`](Self::KEYS) with `get_value`. Drops a value that is empty, is over
    /// 8 KiB, or has a character that a header cannot carry.
    pub fn from_fn(get_value: impl FnMut(&'static str) -> Option<String>) -> Self {
        let is_valid = |value: &String| {
            (1..=MAX_VALUE_BYTES).contains(&value.len())
                && value.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t'))
        };
        Self(Self::KEYS.map(get_value).map(|value| value.filter(is_valid)))
    }

    /// Reads HTTP headers. `get_lines` returns the lines of one header, which may be repeated.
    pub fn from_headers<'a, L: IntoIterator<Item = &'a str>>(
        get_lines: impl Fn(&'static str) -> L,
    ) -> Self {
        Self::from_fn(|name| Some(Vec::from_iter(get_lines(name)).join(",")))
    }

    /// Reads `_meta`. `get_json` returns the JSON text of one entry.
    pub fn from_meta<'a>(get_json: impl Fn(&'static str) -> Option<&'a str>) -> Self {
        Self::from_fn(|key| Some(unquote(get_json(key)?)?.into_owned()))
    }

    /// The names and values that are present.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let entries = Self::KEYS.into_iter().zip(&self.0);
        entries.filter_map(|(key, value)| Some((key, value.as_deref()?)))
    }

    /// Whether no value is present.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }
}

/// Omits the values, since `baggage` may hold personal data.
impl std::fmt::Debug for TraceContext {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_set().entries(self.iter().map(|(key, _)| key)).finish()
    }
}

/// A candidate for the parent of a span.
#[derive(Clone, Copy, Debug)]
pub enum Parent<'a> {
    /// The sender's span, which has precedence over the enclosing span.
    Sender(&'a TraceContext),
    /// A span that may be an ancestor of the enclosing span. The enclosing span has precedence if
    /// it belongs to the same trace.
    Ancestor(&'a TraceContext),
}

/// Converts between `tracing` spans and trace contexts.
pub trait Propagator: Sync + 'static {
    /// Sets the parent of the new `span` to the first valid one of `candidates`, if there is one.
    fn set_parent(&self, span: &Span, candidates: &[Parent]);

    /// The context of the current span.
    fn get_current_context(&self) -> TraceContext;
}

/// Registers the propagator at link time, through `inventory::submit!`.
pub struct Registration(pub &'static dyn Propagator);

inventory::collect!(Registration);

impl std::fmt::Debug for Registration {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Registration").finish_non_exhaustive()
    }
}

/// The propagator that is linked into this program, if there is one.
#[inline]
pub fn get_propagator() -> Option<&'static dyn Propagator> {
    if cfg!(feature = "telemetry") {
        inventory::iter::<Registration>().next().map(|registration| registration.0)
    } else {
        None
    }
}
