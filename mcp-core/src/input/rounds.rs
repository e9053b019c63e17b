//! Input requests on the stateless revision: the handler is suspended, and a retry resumes it.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use super::request_state::{Stage, create_state_error, sign_state, verify_state};
use crate::executor::AbortOnDrop;
use crate::protocol::{InputRequest, InputResponses, RpcError, parse_input_responses};
use crate::server::handler::Context;
use crate::server::{Outcome, Reply, RoundId, SharedHandler, SuspendedHandler, Waiter};
use crate::util::lock;
use crate::{json, replication};

/// How long after an input request the handler's poll must return, or count as blocked.
const BLOCKED_POLL_DELAY: Duration = Duration::from_millis(1);

/// The result of verifying a request's `requestState`.
pub(crate) enum Retry {
    /// The request has no state.
    First,
    /// The handler has not started: see [`Stage::BeforeHandler`].
    BeforeHandler { nonce: String, request_digest: String, responses: InputResponses },
    /// The state named a suspended handler, which has been resumed.
    Resumed(Reply),
}

/// The part of a handler's execution that one request drives.
struct Round {
    ctx: Context,
    handler: Arc<SharedHandler>,
    id: RoundId,
    /// The members of the `input_required` result, once the handler is suspended.
    input_required: Mutex<Option<Result<String, RpcError>>>,
}

/// Stops the handler if its round is cancelled or times out.
struct RoundGuard(Arc<Round>);

impl Drop for RoundGuard {
    fn drop(&mut self) {
        let Round { handler, id, .. } = &*self.0;
        if handler.detach_round(*id) {
            handler.call.cancellation().raise();
        }
    }
}

/// Polls `handler` until it returns, or until it has input requests for the client.
pub(crate) async fn run_round(ctx: &Context, handler: Arc<SharedHandler>) -> Outcome {
    let round = attach_round(ctx, handler);
    round.run().await
}

fn attach_round(ctx: &Context, handler: Arc<SharedHandler>) -> RoundGuard {
    let id = handler.attach_round();
    RoundGuard(Arc::new(Round { ctx: ctx.clone(), handler, id, input_required: Mutex::default() }))
}

impl RoundGuard {
    async fn run(self) -> Outcome {
        let round = &self.0;
        let input_requests = round.handler.call.input_requests();
        let runtime = round.ctx.call().peer().runtime();
        let _monitor = AbortOnDrop::spawn(runtime, Arc::clone(round).monitor_input_requests());
        let outcome = poll_fn(|cx| match round.handler.poll_for_round(round.id, cx) {
            Poll::Pending if input_requests.has_pending() => Poll::Ready(None),
            poll => poll,
        });
        if let Some(outcome) = outcome.await {
            input_requests.close();
            return outcome;
        }
        round.suspend().unwrap_or_else(|| Err(RpcError::internal("The call was stopped.")))
    }
}

impl Round {
    /// Sends the input requests of a handler that blocks while it waits for their responses, or
    /// that makes them from another task.
    async fn monitor_input_requests(self: Arc<Self>) {
        let input_requests = self.handler.call.input_requests();
        loop {
            while !input_requests.has_pending() {
                input_requests.wait_for_request().await;
            }
            std::task::Wake::wake_by_ref(&self.handler);
            tokio::time::sleep(BLOCKED_POLL_DELAY).await;
            if self.handler.get_polling_round() == Some(self.id) && input_requests.has_pending() {
                break;
            }
        }
        if let Some(outcome) = self.suspend() {
            self.ctx.call().complete_early(outcome);
        }
    }

    /// Suspends the handler, once. `None` if the round has ended in another way.
    fn suspend(&self) -> Option<Outcome> {
        let mut input_required = lock(&self.input_required);
        if self.handler.detach_round(self.id) {
            let call = &self.handler.call;
            let server = call.server();
            let input_requests = call.input_requests().collect_for_sending();
            let waiter = Waiter::Stateless(SuspendedHandler(Some(Arc::clone(&self.handler))));
            let members = call.suspend(waiter).map(|suspension_id| {
                let stage =
                    Stage::Suspended { replica: server.backend().replica().into(), suspension_id };
                encode_input_required(&self.ctx, &input_requests, stage)
            });
            *input_required = Some(members.map_err(RpcError::from));
        }
        let members = input_required.clone()?;
        Some(members.map(|members| Reply::from_interim("input_required", members)))
    }
}

/// The JSON text of an `input_required` result.
pub(super) fn encode_input_required<'a>(
    ctx: &Context,
    input_requests: impl IntoIterator<Item = &'a InputRequest>,
    stage: Stage,
) -> String {
    json::build_object(|result| {
        result.write_raw("inputRequests", &InputRequest::encode_input_requests(input_requests));
        result.write_string("requestState", &sign_state(stage, ctx));
    })
}

/// Verifies the request's state, and resumes the handler that it names.
pub(crate) async fn process_retry(ctx: &Context) -> Result<Retry, RpcError> {
    let server = ctx.call().server();
    let (replica, suspension_id) = match verify_state(ctx)? {
        None => return Ok(Retry::First),
        Some(Stage::BeforeHandler { nonce, request_digest, responses }) => {
            return Ok(Retry::BeforeHandler { nonce, request_digest, responses });
        }
        Some(Stage::Suspended { replica, suspension_id }) => (replica, suspension_id),
    };
    let reply = if replica == server.backend().replica() {
        resume_locally(ctx, suspension_id).await?
    } else if server.backend().is_alive(&replica).await? {
        replication::forward_retry(ctx, &replica, suspension_id).await?
    } else {
        return Err(create_state_error("names a call whose server has stopped"));
    };
    Ok(Retry::Resumed(reply))
}

/// Resumes a handler on this replica. Each suspension has its own id, so removing the handler also
/// invalidates the state.
pub(crate) async fn resume_locally(ctx: &Context, suspension_id: u64) -> Outcome {
    let responses = parse_input_responses(ctx.call().request())?;
    let handler = match ctx.call().server().suspended_calls().remove(suspension_id) {
        Some(Waiter::Stateless(mut suspended)) => suspended.0.take(),
        _ => None,
    };
    let handler = handler
        .ok_or_else(|| create_state_error("was used already, or its call is no longer waiting"))?;
    handler.call.set_current_round(ctx.call());
    ctx.call().yield_permit();
    if handler.get_polling_round().is_some() {
        ctx.call().mark_handler_blocked();
    }
    // Attached first, so that the responses wake this round and not a job in the pool.
    let round = attach_round(ctx, handler);
    round.0.handler.call.input_requests().deliver_responses(responses);
    round.run().await
}
