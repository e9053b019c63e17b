//! `requestState`: the signed state that the client carries between rounds. It is bound to one
//! request and caller.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac_sha256::HMAC;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::json;
use crate::protocol::{InputResponses, RpcError};
use crate::server::handler::Context;

/// The stage of a call between two rounds. Replicas of other versions read the serialized names.
#[derive(Serialize, Deserialize)]
pub(crate) enum Stage {
    /// The handler has not started.
    #[serde(rename = "Upfront")]
    BeforeHandler {
        /// Recorded as used when the handler starts. It stays the same across rounds.
        nonce: String,
        /// A digest of the input requests that were sent.
        #[serde(rename = "questions")]
        request_digest: String,
        #[serde(rename = "answers")]
        responses: InputResponses,
    },
    /// The handler is suspended on `replica`.
    #[serde(rename = "Parked")]
    Suspended {
        replica: String,
        #[serde(rename = "place")]
        suspension_id: u64,
    },
}

#[derive(Serialize, Deserialize)]
struct Payload {
    /// Unix time in milliseconds, since other replicas read it.
    expires: u64,
    stage: Stage,
}

fn get_unix_time() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// Computes the HMAC of `payload`, together with the request and the caller that it belongs to.
fn compute_hmac(payload: &[u8], ctx: &Context) -> HMAC {
    // A client may serialize the same arguments differently in its retry.
    let arguments = json::canonicalize(ctx.call().request().raw_arguments().as_json());
    let binding = json!([
        ctx.call().server().info().name,
        ctx.call().get_owner_key(),
        ctx.method(),
        ctx.target(),
        arguments
    ]);
    let mut hmac = HMAC::new(ctx.call().server().get_signing_key());
    hmac.update(binding.to_string());
    hmac.update(payload);
    hmac
}

pub(super) fn sign_state(stage: Stage, ctx: &Context) -> String {
    let expires =
        get_unix_time().saturating_add(ctx.call().server().limits().answer_timeout).as_millis();
    let payload = Payload { expires: expires.try_into().unwrap_or(u64::MAX), stage };
    let mut signed = serde_json::to_vec(&payload).expect("wire types serialize");
    signed.extend(compute_hmac(&signed, ctx).finalize());
    URL_SAFE_NO_PAD.encode(signed)
}

/// Verifies and decodes the request's state, if it has one.
pub(super) fn verify_state(ctx: &Context) -> Result<Option<Stage>, RpcError> {
    let Some(raw) = ctx.call().request().request_state() else { return Ok(None) };
    let signed =
        json::unquote(raw).and_then(|text| URL_SAFE_NO_PAD.decode(&*text).ok()).unwrap_or_default();
    let verified = signed
        .split_last_chunk()
        .filter(|(payload, signature)| compute_hmac(payload, ctx).finalize_verify(signature));
    match verified.and_then(|(payload, _)| serde_json::from_slice(payload).ok()) {
        Some(Payload { expires, stage }) if get_unix_time().as_millis() < expires.into() => {
            Ok(Some(stage))
        }
        Some(_) => Err(create_state_error("has expired")),
        None => Err(create_state_error("was altered, or is from another call, caller or server")),
    }
}

pub(super) fn create_state_error(reason: &str) -> RpcError {
    RpcError::invalid_params(format!(
        "The requestState {reason}. Nothing was run for this request."
    ))
}
