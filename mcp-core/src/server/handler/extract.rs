//! Extractors: parameters that are created from the request's context.

use super::{Context, States, ToolError, ToolErrorKind};
use crate::identity::Identity;
use crate::protocol::RpcError;

/// An extractor: a parameter that is created from the request's [`Context`], and is not part of the
/// input schema.
///
/// An error fails the call before the handler starts. To continue without the value, take an
/// `Option` of the extractor.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be filled in by the server",
    label = "not an extractor",
    note = "implement `FromContext` for it, or take `State<{Self}>`"
)]
#[doc(alias = "extractor")]
pub trait FromContext: Sized + Send + 'static {
    /// Extracts the value. Implement it as an `async fn`.
    fn from_context(ctx: &Context) -> impl Future<Output = Result<Self, ToolError>> + Send;

    /// False if the value neither holds the `Context` nor sends input requests through it. On the
    /// stateless revision, the handler then needs no support for suspension.
    const CAN_ASK: bool = true;

    /// Checks, when the item is registered, that `states` has the values that this extractor
    /// requires. Use [`States::contains`], since no initializer has run yet.
    fn check(states: &States) -> Result<(), String> {
        let _ = states;
        Ok(())
    }

    /// The value, if it is available at once. This saves a call the boxed future of `from_context`.
    #[doc(hidden)]
    fn get_ready(_: &Context) -> Option<Self> {
        None
    }
}

impl FromContext for Context {
    async fn from_context(ctx: &Context) -> Result<Self, ToolError> {
        Ok(ctx.clone())
    }

    fn get_ready(ctx: &Context) -> Option<Self> {
        Some(ctx.clone())
    }
}

impl FromContext for Identity {
    async fn from_context(ctx: &Context) -> Result<Self, ToolError> {
        ctx.identity()
            .cloned()
            .ok_or_else(|| ToolError::new("This needs a caller who is signed in."))
    }
}

/// `None` if `E` rejects the request, or if the server lacks the state that `E` requires. An
/// internal error still fails the call, so that an outage is not mistaken for an absent value.
#[diagnostic::do_not_recommend]
impl<E: FromContext> FromContext for Option<E> {
    async fn from_context(ctx: &Context) -> Result<Self, ToolError> {
        if E::check(ctx.get_states()).is_err() {
            return Ok(None);
        }
        let error = match E::from_context(ctx).await {
            Ok(value) => return Ok(Some(value)),
            Err(error) => error.map(ctx.get_entry().map_or(&[], |entry| &entry.item.error_mappers)),
        };
        if is_rejection(&error) { Ok(None) } else { Err(error) }
    }

    const CAN_ASK: bool = E::CAN_ASK;

    fn get_ready(ctx: &Context) -> Option<Self> {
        E::get_ready(ctx).map(Some)
    }
}

/// Whether `error` is about the request, as opposed to a failure of the server.
fn is_rejection(error: &ToolError) -> bool {
    let server_error_codes = [RpcError::INTERNAL_ERROR, RpcError::BUSY, RpcError::UNAVAILABLE];
    match &error.kind {
        ToolErrorKind::Exposed(_) => true,
        ToolErrorKind::Protocol(error) => !server_error_codes.contains(&error.code()),
        ToolErrorKind::Masked(_) => false,
    }
}
