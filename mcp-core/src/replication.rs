//! Messages between replicas: task signals, and retries of handlers that are suspended on another
//! replica.
//!
//! The replica that receives the retry runs the middleware and verifies the state. The replica that
//! holds the handler resumes it, and sends its messages back (`transport::replica`).

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::backend::{ForwardMessage, Payload, Signal};
use crate::protocol::{Incoming, RpcError};
use crate::server::handler::Context;
use crate::server::{Call, Outcome, Reply, Server, WorkGuard};
use crate::util::{generate_random_id, lock};

/// The maximum interval between messages from the replica that holds the handler.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(5);

/// Sends `signal` to one replica, which may be this one.
pub(crate) fn send_signal(server: &Server, replica: &str, signal: Signal) {
    if replica == server.backend().replica() {
        apply_signal(server, signal);
    } else {
        Signal::TOPIC.publish(&**server.backend(), Some(replica), &signal);
    }
}

/// Applies any signal but the start or cancellation of a forwarded call, which need a connection.
pub(crate) fn apply_signal(server: &Server, signal: Signal) {
    match signal {
        Signal::Changed(change) => server.subscribers().publish(&change),
        Signal::Forward(id, message) => {
            if let Some(sender) = lock(&server.forwards().sent).get(&id) {
                // The forwarding call may just have ended.
                let _ = sender.send(message);
            }
        }
        Signal::UpdateTask(id, responses) => {
            if let Some(task) = server.tasks().get_running_task(&id) {
                task.deliver_responses(responses);
            }
        }
        Signal::CancelTask(id) => {
            if let Some(task) = server.tasks().get_running_task(&id) {
                task.cancelled.set();
            }
        }
        Signal::TaskFetched(id) => server.tasks().mark_fetched(&id),
    }
}

/// One end of a forwarded call.
#[derive(Clone)]
pub(crate) struct ForwardChannel {
    pub server: Server,
    pub peer_replica: String,
    pub id: String,
}

impl ForwardChannel {
    pub(crate) fn send_message(&self, message: ForwardMessage) {
        send_signal(&self.server, &self.peer_replica, Signal::Forward(self.id.clone(), message));
    }
}

/// Cancels the remote call when dropped. A finished call ignores that.
struct ForwardGuard(ForwardChannel);

impl Drop for ForwardGuard {
    fn drop(&mut self) {
        let channel = &self.0;
        lock(&channel.server.forwards().sent).remove(&channel.id);
        channel.send_message(ForwardMessage::Cancel);
    }
}

/// A large request is stored by a separate task, so that a cancellation leaves no record behind.
async fn create_request_payload(call: &Arc<Call>) -> Result<Payload, RpcError> {
    let text = String::from(call.request().text());
    if !Payload::needs_store(&text) {
        return Ok(Payload::Inline(text));
    }
    let backend = Arc::clone(call.server().backend());
    let work_guard = WorkGuard::new(Arc::clone(call));
    let (sender, receiver) = oneshot::channel();
    call.peer().runtime().spawn(async move {
        let payload = Payload::from_text(&*backend, text).await;
        drop(work_guard);
        if let Err(payload) = sender.send(payload) {
            payload.discard(&*backend).await;
        }
    });
    receiver.await.map_err(|_| RpcError::internal("The server stopped before the call resumed."))
}

/// Forwards this retry to `replica`, which resumes its suspended handler, and relays that handler's
/// messages.
pub(crate) async fn forward_retry(ctx: &Context, replica: &str, suspension_id: u64) -> Outcome {
    let call = ctx.call();
    let server = call.server();
    // The handler takes a permit on its own replica, whose retries may be waiting for one here.
    call.yield_permit();
    let channel = ForwardChannel {
        server: server.clone(),
        peer_replica: replica.into(),
        id: generate_random_id(),
    };
    let backend = &**server.backend();
    let request = create_request_payload(call).await?;
    let (sender, mut messages) = mpsc::unbounded_channel();
    lock(&server.forwards().sent).insert(channel.id.clone(), sender);
    channel.send_message(ForwardMessage::Resume {
        from: backend.replica().into(),
        suspension_id,
        request,
        access: call.source().access.clone(),
        accepts_stored_reply: true,
    });
    let _guard = ForwardGuard(channel);
    while let Ok(Some(message)) = timeout(HEARTBEAT_TIMEOUT, messages.recv()).await {
        match message {
            ForwardMessage::Notification(json) => call.send_unless_congested(json.into()),
            ForwardMessage::Reply(payload) => {
                let Some(json) = payload.into_text(backend).await else { break };
                let Incoming::Response(response) = Incoming::parse(json.into(), usize::MAX) else {
                    break;
                };
                return Reply::from_raw(response.result().map_err(RpcError::clone)?.into());
            }
            _ => {}
        }
    }
    Err(RpcError::internal(
        "The server that held this call was lost. The call may have run in part.",
    ))
}
