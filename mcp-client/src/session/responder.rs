//! Responds to the server's requests, with bounded memory and a bounded number of connections.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use mcp_fn_core::protocol::{Request, RequestId, RpcError, encode};
use mcp_fn_core::util::{catch_panic, lock};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::transport::{OutboundEnvelope, SendFuture};
use super::{BACKGROUND_SEND_TIMEOUT, Session};
use crate::raw::RawInputRequest;

/// A request holds one permit for each [`BYTES_PER_PERMIT`] until its response has been sent.
const HANDLER_PERMIT_COUNT: u32 = 1024;
const BYTES_PER_PERMIT: usize = 256 * 1024;
/// The maximum number of responses to pings and to rejected requests in the queue.
const MAX_QUEUED_RESPONSES: usize = 256;
/// The maximum number of responses in flight. Over HTTP each uses a connection.
const MAX_CONCURRENT_RESPONSES: usize = 8;

/// The permits that bound the work which a server's requests cause.
pub(crate) struct ResponsePermits {
    handlers: Arc<Semaphore>,
    queue: Arc<Semaphore>,
    connections: Semaphore,
}

impl Default for ResponsePermits {
    fn default() -> Self {
        Self {
            handlers: Arc::new(Semaphore::new(HANDLER_PERMIT_COUNT as usize)),
            queue: Arc::new(Semaphore::new(MAX_QUEUED_RESPONSES)),
            connections: Semaphore::new(MAX_CONCURRENT_RESPONSES),
        }
    }
}

fn create_panic_error() -> RpcError {
    RpcError::internal("The client failed.")
}

impl Session {
    /// Spawns the handler for a request from the server. `request_id` is that of the request whose
    /// HTTP response carried it.
    pub(crate) fn handle_request(
        self: &Arc<Self>,
        id: RequestId,
        request: Request,
        request_id: Option<u64>,
    ) {
        if request.method() == "ping" {
            return self.respond_immediately(&id, Ok("{}".into()));
        }
        let byte_count = match request.estimate_memory(self.settings.message_values) {
            Ok(byte_count) => byte_count,
            Err(error) => return self.respond_immediately(&id, Err(error)),
        };
        let permit_count = u32::try_from(byte_count.div_ceil(BYTES_PER_PERMIT))
            .map_or(HANDLER_PERMIT_COUNT, |count| count.min(HANDLER_PERMIT_COUNT));
        let handlers = Arc::clone(&self.response_permits.handlers);
        let Ok(permit) = handlers.try_acquire_many_owned(permit_count) else {
            let message = "The client is at its limit of concurrent requests. Retry later.";
            return self.respond_immediately(&id, Err(RpcError::new(RpcError::BUSY, message)));
        };
        let raw_response = self.find_raw_handler(request_id).map(|handler| {
            let start =
                || handler.handle_input_request(RawInputRequest::parse(None, request.text()));
            catch_unwind(AssertUnwindSafe(start))
                .unwrap_or_else(|_| Box::pin(async { Err(create_panic_error()) }))
        });
        // The lock is held until the task is registered, so the task cannot finish before that.
        let mut inbox = lock(&self.inbox);
        if inbox.has_handler_task(&id) {
            return;
        }
        let session = Arc::clone(self);
        let task_key = id.clone();
        let task = self.spawn(async move {
            let outcome = async {
                match raw_response {
                    Some(response) => response.await,
                    None => {
                        let revision = session.revision();
                        session.settings.handle_input_request(request.text(), revision).await
                    }
                }
            };
            let outcome = catch_panic(Box::pin(outcome)).await;
            let outcome = outcome.unwrap_or_else(|_| Err(create_panic_error()));
            lock(&session.inbox).remove_handler_task(&id);
            if let Some(delivery) = session.start_response(&id, outcome) {
                session.deliver_response(delivery).await;
            }
            drop(permit);
        });
        inbox.insert_handler_task(task_key, task);
    }

    /// Sends a response that needs no handler, or drops it if too many are waiting to be sent.
    fn respond_immediately(self: &Arc<Self>, id: &RequestId, outcome: Result<String, RpcError>) {
        let Some(delivery) = self.start_response(id, outcome) else { return };
        let Ok(permit) = Arc::clone(&self.response_permits.queue).try_acquire_owned() else {
            return tracing::debug!("dropped a response: {MAX_QUEUED_RESPONSES} are queued");
        };
        let session = Arc::clone(self);
        self.spawn(async move {
            // The timeout includes the time in the queue, so a stalled server cannot keep it full.
            let _ = timeout(BACKGROUND_SEND_TIMEOUT, session.deliver_response(delivery)).await;
            drop(permit);
        });
    }

    fn start_response(
        self: &Arc<Self>,
        id: &RequestId,
        outcome: Result<String, RpcError>,
    ) -> Option<SendFuture> {
        let json = match outcome {
            Ok(result) => encode::encode_response(id, |object| object.merge_members(&result)),
            Err(error) => encode::encode_error(Some(id), &error, self.revision()),
        };
        self.transport.send(self, OutboundEnvelope { json, id: None, method: "", name: None })
    }

    async fn deliver_response(&self, delivery: SendFuture) {
        let _permit = self.response_permits.connections.acquire().await;
        if let Ok(Err(error)) = timeout(BACKGROUND_SEND_TIMEOUT, delivery).await {
            tracing::debug!("cannot send a response to the server: {error}");
        }
    }
}
