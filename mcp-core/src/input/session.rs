//! Input requests on the session-based revisions: a request to the client, while the call waits.

use tokio::sync::oneshot;

use crate::protocol::{AskError, InputRequest, RequestId, encode};
use crate::server::{Call, Waiter};
use crate::util::{generate_random_bytes, race};

/// Sends `request` to the client, and returns the raw JSON of its result.
pub(super) async fn request_input(call: &Call, request: InputRequest) -> Result<String, AskError> {
    // Random, since the replicas that share a session must not repeat each other's ids. With 52
    // bits it is exact as a JavaScript number.
    let request_id = RequestId::Number((u64::from_le_bytes(generate_random_bytes()) >> 12).into());
    let (_eviction_sender, eviction_receiver) = oneshot::channel();
    let suspension_id = call
        .suspend(Waiter::Session { _eviction_sender })
        .map_err(|_| create_error("the server holds too many suspended calls"))?;
    let response_receiver = call.peer().register_request(request_id.clone());
    let mut guard =
        PendingRequestGuard { call, request_id: &request_id, suspension_id, must_cancel: true };
    let json = encode::encode_request(Some(&request_id), request.method(), |params| {
        params.merge_members(&request.params);
    });
    if !call.send(json) {
        return Err(create_error("the call has ended"));
    }
    let evicted = async {
        let _ = eviction_receiver.await;
        None
    };
    let outcome = race(async { Some(response_receiver.await) }, evicted).await;
    guard.must_cancel = outcome.is_none();
    match outcome {
        Some(Ok(Ok(result))) => Ok(result),
        Some(Ok(Err(error))) => Err(create_error(&format!("the client returned \"{error}\""))),
        Some(Err(_)) => Err(create_error("the client has disconnected")),
        None => Err(create_error("the request timed out, or was evicted by other suspended calls")),
    }
}

fn create_error(reason: &str) -> AskError {
    AskError::Unanswered(reason.into())
}

/// Unregisters a request when dropped, and cancels it at the client if it is still pending.
struct PendingRequestGuard<'a> {
    call: &'a Call,
    request_id: &'a RequestId,
    suspension_id: u64,
    must_cancel: bool,
}

impl Drop for PendingRequestGuard<'_> {
    fn drop(&mut self) {
        self.call.peer().unregister_request(self.request_id);
        self.call.server().suspended_calls().remove(self.suspension_id);
        if self.must_cancel {
            self.call.send(encode::encode_request(None, "notifications/cancelled", |params| {
                params.write_value("requestId", self.request_id);
            }));
        }
    }
}
