//! The Streamable HTTP transport, for stateless and session-based revisions.

#[cfg(feature = "oauth")]
mod authorization;
mod connect;
mod response;
mod sse;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_fn_core::protocol::headers::{self, HeaderParam};
use mcp_fn_core::protocol::{Incoming, ToolInfo};
use mcp_fn_core::telemetry::{Network, TraceContext};
use mcp_fn_core::util::{BoxFuture, lock};
use reqwest::header::{self, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, Url};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::timeout;

use self::response::{check_encoding, check_status, execute_request, read_body};
use crate::error::Error;
use crate::session::transport::{OutboundEnvelope, SendFuture, Transport};
use crate::session::{BACKGROUND_SEND_TIMEOUT, MAX_NESTING_DEPTH, Session};

const SESSION_ID: HeaderName = HeaderName::from_static(headers::SESSION_ID);
const PROTOCOL_VERSION: HeaderName = HeaderName::from_static(headers::PROTOCOL_VERSION);
const METHOD: HeaderName = HeaderName::from_static(headers::METHOD);
const NAME: HeaderName = HeaderName::from_static(headers::NAME);
const JSON: HeaderValue = HeaderValue::from_static("application/json");
const IDENTITY: HeaderValue = HeaderValue::from_static("identity");
const JSON_OR_EVENTS: HeaderValue = HeaderValue::from_static("application/json, text/event-stream");

/// The timeout for opening the notification stream. Some servers send no response headers until
/// they have an event.
const STREAM_OPEN_TIMEOUT: Duration = Duration::from_secs(1);

/// The circumstances of one HTTP request.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "oauth"), expect(dead_code))]
struct RequestContext<'a> {
    session: &'a Session,
    /// The id of the JSON-RPC request that it carries, if any.
    request_id: Option<u64>,
    /// Whether it has a session id.
    in_session: bool,
    /// Whether a caller waits for it, so that it may start a login.
    may_log_in: bool,
}

impl<'a> RequestContext<'a> {
    fn for_background_request(session: &'a Session, in_session: bool) -> Self {
        Self { session, request_id: None, in_session, may_log_in: false }
    }
}

struct HttpTransport {
    http_client: reqwest::Client,
    #[cfg(feature = "oauth")]
    authorizer: Option<Arc<crate::oauth::Authorizer>>,
    url: Url,
    session_id: Mutex<Option<HeaderValue>>,
    notification_task: Mutex<Option<AbortHandle>>,
    /// The header parameters of each listed tool that has any, by tool name.
    header_params: Mutex<HashMap<String, Vec<HeaderParam>>>,
}

impl HttpTransport {
    fn new(http_client: reqwest::Client, url: Url) -> Self {
        Self {
            http_client,
            #[cfg(feature = "oauth")]
            authorizer: None,
            url,
            session_id: Mutex::default(),
            notification_task: Mutex::default(),
            header_params: Mutex::default(),
        }
    }

    fn get_session_id(&self) -> Option<HeaderValue> {
        lock(&self.session_id).clone()
    }

    fn build_request(
        &self,
        method: Method,
        session: &Session,
        id: Option<HeaderValue>,
    ) -> RequestBuilder {
        let revision = HeaderValue::from_static(session.revision().as_str());
        let request =
            self.http_client.request(method, self.url.clone()).header(PROTOCOL_VERSION, revision);
        // Without this header a server may use any content encoding.
        let request = request.header(header::ACCEPT_ENCODING, IDENTITY);
        match id {
            Some(id) => request.header(SESSION_ID, id),
            None => request,
        }
    }

    /// Sends a request, and returns its response if the status is 2xx.
    async fn send_http_request(
        &self,
        request: RequestBuilder,
        context: RequestContext<'_>,
    ) -> Result<Response, Error> {
        #[cfg(feature = "oauth")]
        if let Some(authorizer) = &self.authorizer {
            return authorization::send_authorized_request(authorizer, request, context).await;
        }
        check_status(execute_request(request).await?, context.in_session, None).await
    }

    /// Adds the headers that mirror fields of a stateless request.
    fn add_mirrored_headers(
        &self,
        mut request: RequestBuilder,
        message: &OutboundEnvelope,
    ) -> RequestBuilder {
        request = request.header(METHOD, message.method);
        let Some(name) = message.name else { return request };
        request = request.header(NAME, &*headers::encode(name));
        let params = lock(&self.header_params).get(name).cloned();
        if let Some(params) = params.filter(|_| message.method == "tools/call")
            && let Incoming::Request(_, call) =
                Incoming::parse(message.json.clone(), MAX_NESTING_DEPTH)
        {
            for param in &params {
                let Some(value) = param.get_value(&call) else { continue };
                let name = format!("{}{}", headers::PARAM_PREFIX, param.name);
                request = request.header(name, &*headers::encode(&value));
            }
        }
        request
    }

    /// Dispatches the messages in the HTTP response to the request `id`.
    async fn dispatch_response(
        self: &Arc<Self>,
        session: &Arc<Session>,
        id: u64,
        session_id: Option<HeaderValue>,
        response: Response,
    ) -> Result<(), Error> {
        check_encoding(&response)?;
        if sse::is_event_stream(&response) {
            return sse::read_response_stream(self, session, id, session_id, response).await;
        }
        let status = response.status();
        let body = read_body(response, session.settings.message_bytes).await?;
        session.receive_message(Incoming::parse(body, MAX_NESTING_DEPTH), Some(id));
        if lock(&session.inbox).is_pending(id) {
            return Err(Error::Unexpected(format!(
                "the server returned HTTP {status} with no reply to the request, which may have \
                 run; check that the URL is an MCP endpoint"
            )));
        }
        Ok(())
    }
}

impl Transport for Arc<HttpTransport> {
    fn send(&self, session: &Arc<Session>, message: OutboundEnvelope) -> Option<SendFuture> {
        let id = message.id;
        let is_initialize = message.method == "initialize";
        let may_log_in = id.is_some() || message.method == "notifications/initialized";
        let mut session_id = if is_initialize { None } else { self.get_session_id() };
        let mut request = self.build_request(Method::POST, session, session_id.clone());
        request = request.header(header::CONTENT_TYPE, JSON).header(header::ACCEPT, JSON_OR_EVENTS);
        if session.revision().is_stateless() {
            request = self.add_mirrored_headers(request, &message);
        }
        for (name, value) in TraceContext::current().iter() {
            request = request.header(name, value);
        }
        let request = request.body(message.json);
        let transport = Arc::clone(self);
        let session = Arc::clone(session);
        Some(Box::pin(async move {
            let in_session = session_id.is_some();
            let context =
                RequestContext { session: &session, request_id: id, in_session, may_log_in };
            let response = transport.send_http_request(request, context).await?;
            if is_initialize {
                session_id = response.headers().get(SESSION_ID).cloned();
                lock(&transport.session_id).clone_from(&session_id);
            }
            let Some(id) = id else { return Ok(()) };
            transport.dispatch_response(&session, id, session_id, response).await
        }))
    }

    fn close(&self, session: &Arc<Session>) -> BoxFuture<'static, ()> {
        let id = lock(&self.session_id).take();
        let delete_request = id.map(|id| self.build_request(Method::DELETE, session, Some(id)));
        let transport = Arc::clone(self);
        let session = Arc::clone(session);
        Box::pin(async move {
            if let Some(delete_request) = delete_request {
                let context = RequestContext::for_background_request(&session, true);
                let deletion = transport.send_http_request(delete_request, context);
                // If the DELETE fails, the session expires on the server.
                let _ = timeout(BACKGROUND_SEND_TIMEOUT, deletion).await;
            }
            #[cfg(feature = "oauth")]
            if let Some(authorizer) = &transport.authorizer {
                authorizer.close().await;
            }
        })
    }

    fn get_network(&self) -> Network {
        Network::Http
    }

    fn get_server_address(&self) -> Option<(&str, u16)> {
        self.url.host_str().zip(self.url.port_or_known_default())
    }

    fn has_request_streams(&self) -> bool {
        true
    }

    fn open_notification_stream(&self, session: &Arc<Session>) -> BoxFuture<'static, ()> {
        let (opened_sender, opened_receiver) = oneshot::channel();
        let notification_task = session.spawn(sse::run_notification_stream(
            Arc::clone(self),
            Arc::clone(session),
            opened_sender,
        ));
        if let Some(previous_task) = lock(&self.notification_task).replace(notification_task) {
            previous_task.abort();
        }
        Box::pin(async { drop(timeout(STREAM_OPEN_TIMEOUT, opened_receiver).await) })
    }

    fn register_tools(&self, tools: &mut Vec<ToolInfo>) {
        let mut params_by_tool = HashMap::new();
        tools.retain(|tool| match HeaderParam::collect_from_schema(&tool.input_schema) {
            Ok(params) => {
                if !params.is_empty() {
                    params_by_tool.insert(tool.name.clone(), params);
                }
                true
            }
            Err(error) => {
                tracing::warn!("ignoring the tool {}: {error}", tool.name);
                false
            }
        });
        *lock(&self.header_params) = params_by_tool;
    }
}
