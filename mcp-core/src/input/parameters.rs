//! `#[ask]` parameters, which are elicited before the handler starts.

use std::ops::ControlFlow;

use super::request_state::{Stage, create_state_error};
use super::rounds::{Retry, encode_input_required};
use crate::json;
use crate::protocol::{Capability, InputRequest, InputResponses, parse_input_responses};
use crate::server::Reply;
use crate::server::handler::{Context, Signature, Slots, ToolError};

/// Fills the slots of the `#[ask]` parameters, or breaks with an `input_required` result for those
/// that have no response yet. If the client cannot show a form, each must have a default.
pub(crate) async fn resolve_ask_parameters(
    ctx: &Context,
    signature: &Signature,
    slots: &mut Slots,
    retry: Retry,
) -> Result<ControlFlow<Reply>, ToolError> {
    let parameters = signature.list_elicitations(slots);
    let requests: Vec<_> = parameters
        .iter()
        .map(|(_, key, message, form)| form.create_request(key, message, ctx.revision()))
        .collect();
    if signature.has_elicitations()
        && let Err(error) = ctx.require_capability(Capability::Forms)
    {
        let defaults = parameters
            .iter()
            .map(|(slot_index, .., form)| form.create_default().map(|value| (*slot_index, value)));
        for (slot_index, value) in defaults.collect::<Option<Vec<_>>>().ok_or(error)? {
            slots[slot_index] = Some(value);
        }
        return Ok(ControlFlow::Continue(()));
    }
    if !ctx.revision().is_stateless() {
        for ((slot_index, .., form), request) in parameters.into_iter().zip(requests) {
            slots[slot_index] = Some(form.parse_result(&ctx.request_input(request).await?)?);
        }
        return Ok(ControlFlow::Continue(()));
    }

    let digest = hmac_sha256::Hash::hash(InputRequest::encode_input_requests(&requests).as_bytes());
    let digest = base64::Engine::encode(&json::get_base64_engine(), digest);
    let (nonce, mut responses) = match retry {
        Retry::BeforeHandler { request_digest, .. } if request_digest != digest => {
            return Err(create_state_error("is for an input request that has changed since").into());
        }
        Retry::BeforeHandler { nonce, mut responses, .. } => {
            responses.extend(parse_input_responses(ctx.call().request())?);
            (nonce, responses)
        }
        // Responses without a request state belong to no input request of this server.
        Retry::First | Retry::Resumed(_) => {
            (ctx.call().server().backend().nonce()?, InputResponses::new())
        }
    };
    responses.retain(|key, _| requests.iter().any(|request| request.key == *key));
    let unanswered: Vec<_> =
        requests.iter().filter(|request| !responses.contains_key(&request.key)).collect();
    if !unanswered.is_empty() {
        let stage = Stage::BeforeHandler { nonce, request_digest: digest, responses };
        let members = encode_input_required(ctx, unanswered, stage);
        return Ok(ControlFlow::Break(Reply::from_interim("input_required", members)));
    }
    // Twice the state's lifetime allows for clock skew between replicas.
    let lifetime = ctx.call().server().limits().answer_timeout.saturating_mul(2);
    if !ctx.call().server().backend().spend(&nonce, lifetime).await? {
        return Err(
            create_state_error("was used already, or is from before the store restarted").into()
        );
    }
    for (slot_index, key, _, form) in parameters {
        slots[slot_index] = Some(form.parse_result(responses[key].get())?);
    }
    Ok(ControlFlow::Continue(()))
}
