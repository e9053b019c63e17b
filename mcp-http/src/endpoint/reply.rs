//! Converts a call's messages to a response: JSON if the reply is the only message, and otherwise
//! an event stream.

use std::pin::pin;
use std::sync::Arc;

use http::StatusCode;
use http::header::WWW_AUTHENTICATE;
use mcp_fn_core::protocol::{RequestId, RpcError};
use mcp_fn_core::transport::{Access, Connection};
use mcp_fn_core::util::{race, with_timeout};
use serde_json::Value;

use super::Endpoint;
use crate::authorizer::list_step_up_scopes;
use crate::body::{self, Response, StreamKind};
use crate::channel::{ChannelMessage, ChannelReceiver};
use crate::extract::RequestDetails;
use crate::headers::SESSION_ID;
use crate::headers::accept::AcceptedTypes;
use crate::output::ChargedBytes;
use crate::rejection::{Rejection, create_error_response};
use crate::session::{self, ActiveSession};
use crate::sse::{self, EventSender};

/// A dispatched request that has no response yet.
pub(crate) struct PendingResponse<'a> {
    pub endpoint: &'a Arc<Endpoint>,
    pub receiver: ChannelReceiver,
    pub cancel_guard: CancelGuard,
    pub access: Access,
    pub details: Arc<RequestDetails>,
    pub accepted: AcceptedTypes,
    pub stream_kind: StreamKind,
    /// False if the core rejected the request as invalid, before any handler ran.
    pub was_admitted: bool,
    pub session: Option<Arc<ActiveSession>>,
    /// The owner of the session to create on success. Set only for `initialize`.
    pub session_owner: Option<Access>,
}

/// On the stateless revision, cancels the call when dropped, such as on a client disconnect.
pub(crate) struct CancelGuard {
    connection: Connection,
    is_stateless: bool,
}

impl CancelGuard {
    pub(crate) fn new(connection: Connection, is_stateless: bool) -> Self {
        Self { connection, is_stateless }
    }
}

impl Drop for CancelGuard {
    fn drop(&mut self) {
        if self.is_stateless {
            self.connection.cancel_all();
        }
    }
}

impl PendingResponse<'_> {
    pub(crate) async fn respond(self, id: Option<&RequestId>) -> Result<Response, Rejection> {
        // The response to `initialize` has the session id in a header, so it cannot start before
        // the reply.
        let can_stream = self.accepted.event_stream && self.session_owner.is_none();
        loop {
            let first_message =
                with_timeout(self.endpoint.http.limits.keep_alive, pin!(self.receiver.recv()))
                    .await;
            match first_message {
                Some(ChannelMessage::Reply { json, error_code }) => {
                    return self.create_reply_response(json, error_code).await;
                }
                Some(ChannelMessage::Cancelled) if self.accepted.event_stream => {
                    return Ok(sse::create_event_reply(self.receiver.get_buffer(), None));
                }
                Some(ChannelMessage::Cancelled) => {
                    return Ok(body::create_empty_response(StatusCode::NO_CONTENT));
                }
                first_message if can_stream => return Ok(self.start_stream(first_message, id)),
                _ => {}
            }
        }
    }

    async fn create_reply_response(
        self,
        json: ChargedBytes,
        error_code: Option<i32>,
    ) -> Result<Response, Rejection> {
        if let Some(status) = error_code.and_then(|code| self.get_error_status(code)) {
            let json = json.bytes;
            let authorizer = self.endpoint.http.authorizer.as_ref();
            let challenge =
                authorizer.filter(|_| status == StatusCode::FORBIDDEN).and_then(|authorizer| {
                    let scopes = list_step_up_scopes(
                        parse_required_scopes(&json),
                        &self.access,
                        self.cancel_guard.is_stateless,
                    );
                    authorizer.scope_challenge(&scopes)
                });
            let mut response = create_error_response(status, json);
            response.headers_mut().extend(challenge.map(|value| (WWW_AUTHENTICATE, value)));
            return Ok(response);
        }
        let reusable_headers = Arc::into_inner(self.details).map(|details| details.parts.headers);
        let buffer = self.receiver.get_buffer();
        let mut response = if self.accepted.json {
            body::create_json_reply(reusable_headers.unwrap_or_default(), buffer, json)
        } else {
            sse::create_event_reply(buffer, Some(json))
        };
        if let (None, Some(session_owner), Some(sessions)) =
            (error_code, &self.session_owner, &self.endpoint.sessions)
            && let Some(handshake) = self.cancel_guard.connection.handshake()
        {
            let id = Box::pin(sessions.create_session(handshake, session_owner)).await?;
            response.headers_mut().insert(&SESSION_ID, id);
        }
        Ok(response)
    }

    /// The HTTP status for the JSON-RPC error `code`, or `None` for 200.
    fn get_error_status(&self, code: i32) -> Option<StatusCode> {
        let is_stateless = self.cancel_guard.is_stateless;
        Some(match code {
            RpcError::BUSY | RpcError::UNAVAILABLE => StatusCode::SERVICE_UNAVAILABLE,
            RpcError::INSUFFICIENT_SCOPE => StatusCode::FORBIDDEN,
            RpcError::UNSUPPORTED_REVISION | RpcError::HEADER_MISMATCH => StatusCode::BAD_REQUEST,
            RpcError::INVALID_REQUEST if !self.was_admitted => StatusCode::BAD_REQUEST,
            // In a session, 404 would make the client start a new one.
            RpcError::METHOD_NOT_FOUND if is_stateless => StatusCode::NOT_FOUND,
            RpcError::MISSING_CAPABILITY if is_stateless => StatusCode::BAD_REQUEST,
            RpcError::INVALID_PARAMS if is_stateless && !self.was_admitted => {
                StatusCode::BAD_REQUEST
            }
            _ => return None,
        })
    }

    fn start_stream(
        self,
        first_message: Option<ChannelMessage>,
        id: Option<&RequestId>,
    ) -> Response {
        let Self { endpoint, receiver, cancel_guard, session, stream_kind, access, .. } = self;
        let (response, sender) =
            sse::create_event_stream(receiver.get_buffer(), stream_kind, &endpoint.http.limits);
        match session {
            Some(session) => endpoint.runtime.spawn(session::record_stream(
                session,
                id.cloned(),
                &access,
                first_message,
                receiver,
                sender,
            )),
            None => endpoint.runtime.spawn(forward_messages(
                Arc::clone(endpoint),
                cancel_guard,
                first_message,
                receiver,
                sender,
            )),
        };
        response
    }
}

fn parse_required_scopes(reply: &[u8]) -> Vec<String> {
    let reply = serde_json::from_slice::<Value>(reply).unwrap_or_default();
    serde_json::from_value(reply["error"]["data"]["scopes"].clone()).unwrap_or_default()
}

/// Streams a call that has no session, and so cannot be resumed.
async fn forward_messages(
    endpoint: Arc<Endpoint>,
    cancel_guard: CancelGuard,
    mut first_message: Option<ChannelMessage>,
    receiver: ChannelReceiver,
    sender: EventSender,
) {
    let forwarding = async {
        loop {
            let message = match first_message.take() {
                Some(message) => message,
                None => receiver.recv().await,
            };
            match message {
                ChannelMessage::ServerInitiated(json) => sender.push(None, json),
                ChannelMessage::Reply { json, .. } => return sender.push(None, json),
                ChannelMessage::Cancelled | ChannelMessage::Disconnect => return,
            }
            if !sender.flush().await {
                return;
            }
        }
    };
    let stopped = async {
        let end_listener = async {
            endpoint.wait_for_shutdown().await;
            cancel_guard.connection.drained().await;
            std::future::pending().await
        };
        race(sender.wait_until_closed(), end_listener).await;
    };
    race(forwarding, stopped).await;
}
