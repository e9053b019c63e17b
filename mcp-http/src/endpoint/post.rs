//! Serves a POST: reads its message, selects its connection, and dispatches it.

use std::sync::Arc;

use http::StatusCode;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use mcp_fn_core::accounting::{CallerId, Charge};
use mcp_fn_core::protocol::{Incoming, Request, Revision, RpcError, meta_key};
use mcp_fn_core::transport::{Access, Handshake, RequestSource};
use mcp_fn_core::util::lock;

use super::reply::{CancelGuard, PendingResponse};
use super::{Endpoint, telemetry, upload};
use crate::body::{self, Response, StreamKind};
use crate::channel::{LISTENER_CAPACITY, ResponseChannel};
use crate::connection::state::ConnectionState;
use crate::extract::RequestDetails;
use crate::headers::accept::AcceptedTypes;
use crate::headers::{SESSION_ID, validation};
use crate::output::ResponseBuffer;
use crate::rejection::Rejection;
use crate::session::{NoSession, Session};

pub(crate) struct PostRequest<'a> {
    pub endpoint: &'a Arc<Endpoint>,
    pub parts: Parts,
    pub access: Access,
    pub caller: CallerId,
    pub state: Option<&'a ConnectionState<'a>>,
}

impl<'a> PostRequest<'a> {
    pub(crate) async fn serve(
        self,
        body: impl http_body::Body,
        buffer: &Arc<ResponseBuffer>,
    ) -> Result<Response, Rejection> {
        check_content_type(&self.parts)?;
        let Endpoint { server, http, .. } = &**self.endpoint;
        let (message, charge) =
            upload::read_message(server, body, self.caller, http.limits.body_timeout).await?;
        if let Some(state) = self.state {
            state.start_call();
        }
        let id = match &message {
            Incoming::Request(id, _) => Some(id.clone()),
            Incoming::Malformed(malformed) => malformed.id.clone(),
            _ => None,
        };
        let response = match self.dispatch_message(message, charge, buffer).await {
            Ok(Some(pending)) => pending.respond(id.as_ref()).await,
            Ok(None) => Ok(body::create_empty_response(StatusCode::ACCEPTED)),
            Err(rejection) => Err(rejection),
        };
        let mut response =
            response.unwrap_or_else(|rejection| rejection.with_request_id(id).into_response());
        if !response.status().is_success() {
            response = response.map(|body| body.charge_to(buffer));
        }
        Ok(response)
    }

    /// Passes the message to the core. `None` if it expects no reply.
    async fn dispatch_message(
        self,
        message: Incoming,
        charge: Option<Charge>,
        buffer: &Arc<ResponseBuffer>,
    ) -> Result<Option<PendingResponse<'a>>, Rejection> {
        let Self { endpoint, parts, access, caller, state } = self;
        let request = match &message {
            Incoming::Request(_, request) => Some(request),
            Incoming::Malformed(malformed) => {
                return Err(Rejection::bad_request(malformed.error.clone()));
            }
            Incoming::Response(response) if response.is_unreadable() && response.id.is_none() => {
                return Err(create_bad_request("The body is not a valid JSON-RPC response."));
            }
            Incoming::Ignored => {
                return Err(create_bad_request("The body is not a valid JSON-RPC message."));
            }
            _ => None,
        };
        let revision =
            validation::parse_revision(&parts.headers, request).map_err(Rejection::bad_request)?;
        let is_stateless = revision.is_some_and(Revision::is_stateless);
        if is_stateless {
            check_stateless(&parts, &message)?;
        }
        let method = request.map(Request::method);
        let expects_reply = message.expects_reply();
        let accepted = AcceptedTypes::from_headers(&parts.headers);
        let is_listener = method == Some("subscriptions/listen");
        if expects_reply && !accepted.json || is_listener {
            accepted.require_event_stream()?;
        }

        let sessions = endpoint.sessions.as_ref().filter(|_| !is_stateless);
        let opens_session = sessions.is_some() && method == Some("initialize");
        let session = match sessions {
            Some(sessions) if !opens_session && !is_pre_session_request(&parts, method) => {
                Some(sessions.find_session(&parts.headers, &access, expects_reply).await?)
            }
            _ => None,
        };
        let connection = session
            .as_ref()
            .map_or_else(|| endpoint.create_connection(), |session| session.connection());
        let (stream_kind, capacity) = if is_listener {
            (StreamKind::Listener, LISTENER_CAPACITY)
        } else {
            (StreamKind::Call, endpoint.server.limits().queued_output_bytes)
        };
        let receiver = ResponseChannel::open(buffer, capacity);
        let mut source = RequestSource::new(receiver.clone_sender(), access.clone());
        source.caller = caller;
        telemetry::describe_transport(&mut source, &parts);
        if let Some(request) = request.filter(|_| is_stateless) {
            let check_result = validation::check_params(&parts.headers, request, &endpoint.server);
            source.deferred_error = check_result.err().map(Box::new);
        }
        source.is_one_way = !accepted.event_stream || !is_stateless && session.is_none();
        if let Some(session) = &session {
            session.forward_to_replicas(&message);
            if let Some(state) = state {
                *lock(&state.session) = Some(Arc::clone(session));
            }
            source.session = Some(Arc::clone(session) as _);
        } else if !is_stateless {
            let revision = revision.unwrap_or(Revision::V2025_03_26);
            connection.restore(Arc::new(Handshake::new(revision)));
            source.session = Some(Arc::new(NoSession));
        }
        let session_owner = opens_session.then(|| access.clone());
        let handle = session.clone().map(|session| Session::new(session, receiver.clone_sender()));
        let details = Arc::new(RequestDetails { parts, session: handle });
        source.details = Some(Arc::clone(&details) as _);

        drop(charge);
        let job = connection.receive(message, &source);
        let pending = expects_reply.then(|| PendingResponse {
            endpoint,
            access: access.clone(),
            receiver,
            cancel_guard: CancelGuard::new(connection, is_stateless),
            details,
            accepted,
            stream_kind,
            was_admitted: job.is_some(),
            session,
            session_owner,
        });
        match (job, state) {
            (Some(job), Some(state)) => state.worker.run_job(job).await,
            (Some(job), None) => job.spawn(),
            (None, _) => {}
        }
        Ok(pending)
    }
}

fn check_content_type(parts: &Parts) -> Result<(), Rejection> {
    let header = parts.headers.get(CONTENT_TYPE);
    let media_type = header.and_then(|header| header.to_str().ok()?.split(';').next());
    if media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case(body::JSON)) {
        return Ok(());
    }
    let message = "`Content-Type` must be application/json.";
    Err(Rejection::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message))
}

fn create_bad_request(message: &str) -> Rejection {
    Rejection::new(StatusCode::BAD_REQUEST, message)
}

/// Whether the request is one that clients send before they have a session.
fn is_pre_session_request(parts: &Parts, method: Option<&str>) -> bool {
    matches!(method, Some("ping" | "server/discover")) && !parts.headers.contains_key(&SESSION_ID)
}

fn check_stateless(parts: &Parts, message: &Incoming) -> Result<(), Rejection> {
    let check_result = match message {
        Incoming::Request(_, request)
            if request.get_meta_untrimmed(meta_key::REVISION).is_none() =>
        {
            Err(RpcError::invalid_params(format!(
                "`_meta` needs a valid \"{}\".",
                meta_key::REVISION
            )))
        }
        Incoming::Request(_, request) => validation::check_method_and_name(&parts.headers, request),
        Incoming::Notification(_) => Ok(()),
        _ => {
            return Err(create_bad_request(
                "On this revision the body is one request or one notification.",
            ));
        }
    };
    check_result.map_err(Rejection::bad_request)
}
