//! The request pipeline: `Host` and `Origin` checks, CORS preflight, authorization, and dispatch by
//! HTTP method.

mod post;
mod reply;
mod telemetry;
mod upload;

use std::net::SocketAddr;
use std::sync::Arc;

use http::header::{
    ACCESS_CONTROL_ALLOW_ORIGIN, ALLOW, AUTHORIZATION, CONNECTION, WWW_AUTHENTICATE,
};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use mcp_fn_core::accounting::CallerId;
use mcp_fn_core::protocol::RpcError;
use mcp_fn_core::transport::{Access, Connection, RequestSource};
use mcp_fn_core::util::Latch;
use mcp_fn_core::{Server, executor};
use post::PostRequest;
use tokio::runtime::Handle;

use crate::authorizer::list_step_up_scopes;
use crate::body::{self, Response};
use crate::channel::ResponseChannel;
use crate::config::Http;
use crate::connection::state::ConnectionState;
use crate::extract::RequestDetails;
use crate::headers::accept::AcceptedTypes;
use crate::headers::{SESSION_ID, cors, origin, validation};
use crate::output::ResponseBuffer;
use crate::rejection::Rejection;
use crate::session::{self, Session, SessionManager};
use crate::store::MemorySessions;

pub(crate) struct Endpoint {
    pub http: Http,
    pub server: Server,
    /// The runtime of handlers, and of tasks that outlive a connection.
    pub runtime: Handle,
    pub sessions: Option<Arc<SessionManager>>,
    shutdown: Arc<Latch>,
}

impl Endpoint {
    pub(crate) fn new(http: Http, server: &Server) -> Arc<Self> {
        let runtime = executor::get_current_runtime();
        let sessions = http.has_sessions.then(|| {
            let store = http.store.clone().unwrap_or_else(|| Arc::new(MemorySessions::new()));
            SessionManager::start(store, &http.limits.sessions, server, &runtime)
        });
        Arc::new(Self { http, server: server.clone(), runtime, sessions, shutdown: Arc::default() })
    }

    pub(crate) fn create_connection(&self) -> Connection {
        self.server.connect_in(self.runtime.clone())
    }

    pub(crate) fn begin_shutdown(&self) {
        self.shutdown.set();
    }

    pub(crate) fn is_shutting_down(&self) -> bool {
        self.shutdown.is_set()
    }

    /// Resolves once the server is stopping.
    pub(crate) async fn wait_for_shutdown(&self) {
        self.shutdown.wait().await;
    }

    pub(crate) async fn respond(
        self: &Arc<Self>,
        request: http::Request<impl http_body::Body>,
        state: Option<&ConnectionState<'_>>,
    ) -> Response {
        let (mut parts, body) = request.into_parts();
        if let Some(token) = parts.headers.get_mut(AUTHORIZATION) {
            token.set_sensitive(true);
        }
        if let Some(response) = self.serve_metadata(&parts) {
            return response;
        }
        let origin = origin::check_host(&self.http.allowed_hosts, &parts)
            .and_then(|()| origin::check_origin(&self.http.allowed_origins, &parts));
        let origin = match origin {
            Ok(origin) => origin,
            Err(rejection) => return rejection.into_response(),
        };
        let mut response = match cors::respond_to_preflight(&parts) {
            Some(response) => response,
            None => self
                .authorize_and_dispatch(parts, body, state)
                .await
                .unwrap_or_else(Rejection::into_response),
        };
        if let Some(origin) = origin {
            cors::add_response_headers(&mut response, origin);
        }
        response
    }

    /// Serves a path below `/.well-known/`, which needs no authorization.
    fn serve_metadata(&self, parts: &Parts) -> Option<Response> {
        let path = Some(parts.uri.path()).filter(|path| is_well_known(path))?;
        let document = self
            .http
            .authorizer
            .as_ref()
            .and_then(|authorizer| authorizer.metadata(&self.server, path));
        let mut response = match document {
            Some(json) => cors::respond_to_preflight(parts)
                .unwrap_or_else(|| body::create_json_response(json.into())),
            None => body::create_empty_response(StatusCode::NOT_FOUND),
        };
        response.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
        Some(response)
    }

    async fn authorize_and_dispatch(
        self: &Arc<Self>,
        parts: Parts,
        body: impl http_body::Body,
        state: Option<&ConnectionState<'_>>,
    ) -> Result<Response, Rejection> {
        let access = match &self.http.authorizer {
            Some(authorizer) => authorizer.authorize(&self.server, &parts).await?,
            None => Access::Anonymous,
        };
        if let Some(state) = state {
            state.assign_caller(&access).map_err(|exhausted| {
                Rejection::from(exhausted).header(CONNECTION, HeaderValue::from_static("close"))
            })?;
        }
        let _guard =
            self.sessions.as_ref().and_then(|sessions| sessions.begin_request(&parts.headers));
        let caller = identify_caller(&parts, &access, state);
        let close_signal = state.map(|state| Arc::clone(&state.close_signal));
        let buffer = ResponseBuffer::new(self.server.output_budget(), caller, close_signal);
        if parts.method == Method::POST {
            return PostRequest { endpoint: self, parts, access, caller, state }
                .serve(body, &buffer)
                .await;
        }
        Box::pin(self.serve_session(&parts, &access, &buffer)).await
    }

    /// Serves GET and DELETE, which require a session.
    async fn serve_session(
        self: &Arc<Self>,
        parts: &Parts,
        access: &Access,
        buffer: &Arc<ResponseBuffer>,
    ) -> Result<Response, Rejection> {
        let has_session_id = parts.headers.contains_key(&SESSION_ID);
        let is_session_method = matches!(parts.method, Method::GET | Method::DELETE);
        let Some(sessions) = self.sessions.as_ref().filter(|_| has_session_id && is_session_method)
        else {
            let message = "This is an MCP endpoint: POST JSON-RPC messages to it. GET and DELETE \
                           need a session, if sessions are enabled.";
            let rejection = Rejection::new(StatusCode::METHOD_NOT_ALLOWED, message);
            return Err(rejection.header(ALLOW, HeaderValue::from_static("POST")));
        };
        validation::parse_revision(&parts.headers, None).map_err(Rejection::bad_request)?;
        let session = sessions.find_session(&parts.headers, access, false).await?;
        if parts.method == Method::DELETE {
            session.destroy().await?;
            return Ok(body::create_empty_response(StatusCode::NO_CONTENT));
        }
        AcceptedTypes::from_headers(&parts.headers).require_event_stream()?;
        self.authorize_resumption(&parts.headers, access)?;
        let create_source = |channel: Arc<ResponseChannel>| {
            let mut source = RequestSource::new(Arc::clone(&channel) as _, access.clone());
            let session = Some(Session::new(Arc::clone(&session), channel));
            source.details = Some(Arc::new(RequestDetails { parts: parts.clone(), session }));
            source
        };
        session::open_stream(
            Arc::clone(&session),
            &parts.headers,
            access,
            buffer,
            &self.http.limits,
            &self.shutdown,
            create_source,
        )
        .await
    }

    /// Rejects a GET that resumes a call without all the scopes that the call had.
    fn authorize_resumption(&self, headers: &HeaderMap, access: &Access) -> Result<(), Rejection> {
        let scopes = session::list_resumption_scopes(headers);
        let is_granted =
            |scope: &String| access.identity().is_some_and(|identity| identity.has_scope(scope));
        if scopes.iter().all(is_granted) {
            return Ok(());
        }
        let message =
            format!("Resuming this call needs a token with the scope {}.", scopes.join(" "));
        let error = RpcError::new(RpcError::INSUFFICIENT_SCOPE, message);
        let rejection = Rejection::with_error(StatusCode::FORBIDDEN, error);
        let scopes = list_step_up_scopes(scopes, access, false);
        let authorizer = self.http.authorizer.as_ref();
        Err(match authorizer.and_then(|authorizer| authorizer.scope_challenge(&scopes)) {
            Some(challenge) => rejection.header(WWW_AUTHENTICATE, challenge),
            None => rejection,
        })
    }
}

/// The caller that a request is charged to: its identity, else its session, else its connection.
///
/// The session id is not verified yet. A forged id gains no more than a new connection would.
fn identify_caller(parts: &Parts, access: &Access, state: Option<&ConnectionState>) -> CallerId {
    let get_session_id = || parts.headers.get(&SESSION_ID)?.to_str().ok();
    access
        .caller_id()
        .or_else(|| get_session_id().map(CallerId::from_key))
        .or_else(|| state.map(|state| state.caller))
        .or_else(|| parts.extensions.get::<SocketAddr>().map(CallerId::from_key))
        .unwrap_or_else(CallerId::unique)
}

pub(crate) fn is_well_known(path: &str) -> bool {
    path.starts_with("/.well-known/")
}
