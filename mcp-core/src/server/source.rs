//! The source of a request, and the sink for its messages.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::accounting::CallerId;
use crate::identity::Access;
use crate::limits::Limits;
use crate::protocol::{RpcError, SessionChange};
use crate::telemetry::{Network, TraceContext};
use crate::util::BoxFuture;

/// A message from the server to a client, as JSON with no line break.
#[derive(Debug)]
pub enum OutboundMessage {
    /// The response to a request. A transport with a stream for each request closes it here.
    Reply {
        /// The message.
        json: Vec<u8>,
        /// The error's code, if it is an error.
        error: Option<i32>,
    },
    /// A notification, or a request to the client.
    ServerInitiated(Vec<u8>),
    /// The request was cancelled, so it gets no reply. Nothing follows it.
    Cancelled,
}

/// Receives the outbound messages of a request on behalf of a transport.
pub trait MessageSink: Send + Sync + 'static {
    /// Queues a message. It must not block, or call back into the connection.
    fn send(&self, message: OutboundMessage);

    /// Returns `None` if the sink has capacity, and otherwise a future that waits for capacity.
    ///
    /// Meanwhile calls with large results wait to start, and progress and log messages are dropped.
    fn congestion(&self) -> Option<BoxFuture<'_, ()>> {
        None
    }
}

pub(crate) struct NullSink;

impl MessageSink for NullSink {
    fn send(&self, _: OutboundMessage) {}
}

/// Stores a session's changes, for a transport whose sessions outlive a connection.
pub trait SessionRecorder: Send + Sync + 'static {
    /// Applies `change` to the stored session. The response is sent only after this completes.
    fn record<'a>(&'a self, change: &'a SessionChange) -> BoxFuture<'a, Result<(), RpcError>>;
}

/// The transport's information about the sender of a message.
#[derive(Clone)]
#[non_exhaustive]
pub struct RequestSource {
    /// The destination of the outbound messages.
    pub sink: Arc<dyn MessageSink>,
    /// The authority of the request.
    pub access: Access,
    /// The caller that its resources are charged to. A transport with sessions, or with a source
    /// for each request, sets this for a caller with no token.
    pub caller: CallerId,
    /// The limit on one reply, unless `Limits::result_bytes` is set.
    pub default_result_bytes: usize,
    /// The value that `Context::transport` returns.
    pub details: Option<Arc<dyn Any + Send + Sync>>,
    /// Persists session changes, in addition to the connection's own state.
    pub session: Option<Arc<dyn SessionRecorder>>,
    /// Set if the transport cannot carry a request to the client, or its response. Input requests
    /// then fail immediately.
    pub is_one_way: bool,
    /// Returned in place of running the item, once the caller is authorized for it. A transport
    /// cannot check that itself, since filters may block.
    pub deferred_error: Option<Box<RpcError>>,
    /// The transport, as spans and metrics report it.
    pub network: Network,
    /// The trace context in the transport's headers. That in a request's `_meta` has precedence.
    pub trace_context: Option<Arc<TraceContext>>,
    /// For a retry that another replica has forwarded, the id of the suspended call to resume.
    pub(crate) suspension_id: Option<u64>,
    /// Set if an admitted call waits for this request.
    pub(crate) is_dependent: bool,
    /// How many handlers are waiting for this request through `Context::server`.
    pub(crate) nesting_depth: usize,
}

impl fmt::Debug for RequestSource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // `access` and `details` are omitted, since they hold token claims and request headers.
        f.debug_struct("RequestSource")
            .field("caller", &self.caller)
            .field("is_one_way", &self.is_one_way)
            .finish_non_exhaustive()
    }
}

impl RequestSource {
    /// Creates a source with the authority `access`, whose outbound messages go to `sink`.
    pub fn new(sink: Arc<dyn MessageSink>, access: Access) -> Self {
        Self {
            sink,
            caller: access.caller_id().unwrap_or_else(CallerId::unique),
            access,
            default_result_bytes: usize::MAX,
            details: None,
            session: None,
            is_one_way: false,
            deferred_error: None,
            network: Network::Unspecified,
            trace_context: None,
            suspension_id: None,
            is_dependent: false,
            nesting_depth: 0,
        }
    }

    /// The limit on the size of one reply to this source.
    pub(crate) fn get_result_limit(&self, limits: &Limits) -> usize {
        if limits.result_bytes == 0 { self.default_result_bytes } else { limits.result_bytes }
    }
}
