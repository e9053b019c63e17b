//! Message intake: converts each message of a client into a reply or a job.

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::runtime::Handle;

use super::batch::BatchSink;
use crate::executor::Job;
use crate::methods::dispatch_request;
use crate::protocol::handshake::get_declared_revision;
use crate::protocol::{
    Handshake, Incoming, Method, Request, RequestId, Response, Revision, RpcError, encode, meta_key,
};
use crate::server::handler::Context;
use crate::server::registry::Kind;
use crate::server::{
    Call, CallGuard, CallRequest, NullSink, OutboundMessage, Peer, RequestSource, Server, span,
};
use crate::state::{Admission, RequestClass};

/// One client's connection to a server. Clones share it.
#[derive(Clone)]
pub struct Connection {
    pub(super) peer: Arc<Peer>,
}

impl Server {
    /// Opens a connection for one client. Its handlers use the tokio runtime that this is called in.
    pub fn connect(&self) -> Connection {
        Connection { peer: Arc::new(Peer::new(self.clone(), Handle::try_current().ok())) }
    }

    /// Opens a connection whose handlers use `runtime`.
    pub fn connect_in(&self, runtime: Handle) -> Connection {
        Connection { peer: Arc::new(Peer::new(self.clone(), Some(runtime))) }
    }
}

impl Connection {
    /// The server that this connection belongs to.
    pub fn server(&self) -> &Server {
        self.peer.server()
    }

    /// The session state that `initialize` and later requests have negotiated, for a transport to
    /// store.
    pub fn handshake(&self) -> Option<Arc<Handshake>> {
        self.peer.handshake()
    }

    /// Restores a stored session.
    pub fn restore(&self, handshake: Arc<Handshake>) {
        self.peer.set_handshake(handshake);
    }

    /// Receives one message without blocking. Returns a job if the message needs further
    /// processing.
    ///
    /// Each message that [expects a reply](Incoming::expects_reply) ends in one
    /// [`OutboundMessage::Reply`] or [`OutboundMessage::Cancelled`].
    #[must_use = "the request fails unless its job is run or spawned"]
    pub fn receive(&self, message: Incoming, source: &RequestSource) -> Option<Job> {
        match message {
            Incoming::Request(id, request) => {
                let (call, guard) = self.start_call(id, request, source)?;
                return Some(self.create_job(call, guard));
            }
            Incoming::Notification(notification) => {
                return self.receive_notification(notification, source);
            }
            Incoming::Response(response) => self.peer.deliver_response(&response),
            Incoming::Batch(messages) => self.receive_batch(messages, source),
            Incoming::Malformed(malformed) => {
                self.reject(malformed.id.as_ref(), &malformed.error, source);
            }
            Incoming::Ignored => {}
        }
        None
    }

    /// Whether no request is in flight.
    pub fn is_idle(&self) -> bool {
        self.peer.is_idle()
    }

    /// Waits until every request in flight has ended, for a client that will send nothing more.
    /// Subscriptions end, and input requests fail.
    pub async fn drained(&self) {
        self.peer.drain().await;
    }

    /// Cancels every request in flight.
    pub fn cancel_all(&self) {
        self.peer.cancel_all();
    }

    /// Cancels one request, if it is still in flight.
    pub fn cancel(&self, id: &RequestId) {
        self.peer.cancel(id);
    }

    /// Whether `response` belongs to a pending request that was sent on this connection.
    pub fn is_expecting_response(&self, response: &Response) -> bool {
        self.peer.is_expecting(response)
    }

    fn reject(&self, id: Option<&RequestId>, error: &RpcError, source: &RequestSource) {
        let revision = self.handshake().map_or(Revision::LATEST, |handshake| handshake.revision);
        let json = encode::encode_error(id, error, revision);
        source.sink.send(OutboundMessage::Reply { json, error: Some(error.code()) });
    }

    /// Admits a request, or else replies with the rejection.
    pub(super) fn start_call(
        &self,
        id: RequestId,
        request: Request,
        source: &RequestSource,
    ) -> Option<(Arc<Call>, CallGuard<Arc<Call>>)> {
        let method = Method::parse(request.method());
        let count_rejection = span::prepare_rejection_count(request.method(), source);
        let mut call_source = source.clone();
        let registered = self.admit(method, &request, &mut call_source).and_then(|admission| {
            self.peer.register_call(&id, method, request, |request, revision| {
                let request =
                    CallRequest { id: id.clone(), method, request, revision, source: call_source };
                Call::new(Arc::clone(&self.peer), request, admission)
            })
        });
        if let (Some(count_rejection), Err(error)) = (count_rejection, &registered) {
            count_rejection(error);
        }
        registered.map_err(|error| self.reject(Some(&id), &error, source)).ok()
    }

    fn create_job(&self, call: Arc<Call>, guard: CallGuard<Arc<Call>>) -> Job {
        let runs_application_code = call.method().may_run_application_code(self.server());
        Job::with_urgency(serve_call(call, guard, runs_application_code), !runs_application_code)
    }

    /// Resolves the request's authority, and charges the request to its caller.
    fn admit(
        &self,
        method: Method,
        request: &Request,
        source: &mut RequestSource,
    ) -> Result<Admission, RpcError> {
        let server = self.server();
        server.apply_delegation(source)?;
        let memory_estimate = request.estimate_memory(server.limits().message_values)?;
        let class = match method.get_request_class(server) {
            RequestClass::Call if source.is_dependent => RequestClass::Dependent,
            class => class,
        };
        server.limiters().admit(class, source.caller, memory_estimate)
    }

    fn receive_notification(&self, notification: Request, source: &RequestSource) -> Option<Job> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct CancelledParams<'a> {
            #[serde(borrow)]
            request_id: &'a RawValue,
        }
        if notification.method() == "notifications/cancelled" {
            let CancelledParams { request_id } = notification.params().ok()?;
            self.cancel(&RequestId::from_json(request_id.get())?);
            return None;
        }
        if notification.method() == "notifications/roots/list_changed" {
            for mounted in self.server().list_providers() {
                mounted.provider.handle_roots_change(&self.peer.get_caller(&source.access));
            }
        }
        // A custom notification is served as a request whose reply is discarded.
        self.server().registry().get(Kind::Method, notification.method())?;
        let revision = self.peer.resolve_revision(&notification).ok()?;
        let mut source =
            RequestSource { sink: Arc::new(NullSink), is_one_way: true, ..source.clone() };
        let admission = self.admit(Method::CUSTOM, &notification, &mut source).ok()?;
        let request = CallRequest {
            id: RequestId::Text("".into()),
            method: Method::CUSTOM,
            request: notification,
            revision,
            source,
        };
        let (call, guard) = Call::new(Arc::clone(&self.peer), request, admission);
        Some(self.create_job(call, guard))
    }

    fn receive_batch(&self, messages: Vec<Incoming>, source: &RequestSource) {
        let stated_revision = messages.iter().find_map(|message| match message {
            Incoming::Request(_, request) => get_declared_revision(request).ok()?,
            _ => None,
        });
        let revision = self.handshake().map(|handshake| handshake.revision).or(stated_revision);
        let reply_count = messages.iter().filter(|message| message.expects_reply()).count();
        if let Some(revision) =
            revision.filter(|revision| reply_count > 0 && !revision.has_batches())
        {
            let message = format!("Revision {revision} has no batches. Send each message alone.");
            return self.reject(None, &RpcError::invalid_request(message), source);
        }
        let limits = self.server().limits();
        let byte_limit = limits.message_bytes.min(source.get_result_limit(limits));
        let sink = Arc::new(BatchSink::new(Arc::clone(&source.sink), reply_count, byte_limit));
        let source = RequestSource { sink, ..source.clone() };
        let unbatchable_error =
            RpcError::invalid_request("This message cannot be part of a batch.");
        for message in messages {
            match message {
                Incoming::Request(id, request)
                    if request.method() == "initialize"
                        || request.meta(meta_key::REVISION).is_some() =>
                {
                    self.reject(Some(&id), &unbatchable_error, &source);
                }
                message => {
                    if let Some(job) = self.receive(message, &source) {
                        job.spawn();
                    }
                }
            }
        }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Connection").field("server", self.server()).finish_non_exhaustive()
    }
}

/// The future that serves `call`. Dropping it replies with an error.
pub(super) fn serve_call(
    call: Arc<Call>,
    guard: CallGuard<Arc<Call>>,
    needs_runtime: bool,
) -> impl Future<Output = ()> {
    let ctx = Context::new(call);
    // Opened here, while the span of the transport or of the outer call is the current one.
    let span = span::open_span(ctx.call());
    async move {
        // A host's first requests are served without waiting for tokio to start.
        let runtime = ctx.call().peer().get_runtime_handle(needs_runtime);
        let mut future = pin!(Call::run(&ctx, guard, span, dispatch_request));
        poll_fn(|cx| {
            let _context = runtime.map(Handle::enter);
            future.as_mut().poll(cx)
        })
        .await;
    }
}
