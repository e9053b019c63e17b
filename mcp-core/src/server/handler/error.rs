//! Handler errors, and whether their text is sent to the client or only logged.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::hash::{BuildHasher, RandomState};

use send_wrapper::SendWrapper;

use super::error_cause::{ErrorCause, ErrorMapper};
use crate::backend::Unavailable;
use crate::protocol::RpcError;
use crate::util::{ModelVisible, format_sources, iter_sources};

/// The error of a tool, resource or prompt.
///
/// - [`ToolError::new`], and any string, is text for the model.
/// - An [`RpcError`] is sent to the client unchanged.
/// - Any other error that `?` converts is logged in full. The model gets only a reference to the
///   log entry, since such errors tend to hold paths, queries and secrets.
///
/// The builder's [`map_error`](crate::ServerBuilder::map_error) selects which of an application's
/// errors the model reads. It takes the place of `impl From<AppError> for ToolError`, which
/// conflicts with the conversion of every error. `?` also converts a `ToolError` to an
/// `anyhow::Error` or a `Box<dyn Error>`, inside which it keeps its meaning.
#[derive(Debug)]
pub struct ToolError {
    pub(crate) kind: ToolErrorKind,
    cause: Option<Box<ErrorCause>>,
}

#[derive(Clone, Debug)]
pub(crate) enum ToolErrorKind {
    Exposed(String),
    Protocol(RpcError),
    Masked(String),
}

impl ToolError {
    /// Creates an error whose `message` is sent to the model. State the cause and the remedy.
    pub fn new(message: impl Into<String>) -> Self {
        Self::from_kind(ToolErrorKind::Exposed(message.into()))
    }

    /// Sends the text of `error` to the model, as in `.map_err(ToolError::expose)?`.
    pub fn expose(error: impl fmt::Display) -> Self {
        Self::new(error.to_string())
    }

    pub(crate) fn masked(details: impl Into<String>) -> Self {
        Self::from_kind(ToolErrorKind::Masked(details.into()))
    }

    fn from_kind(kind: ToolErrorKind) -> Self {
        Self { kind, cause: None }
    }

    /// Converts an error that is not `Send`. Pass the result to [`map`](Self::map) before the
    /// current poll ends.
    pub(crate) fn from_local(error: Box<dyn Error>) -> Self {
        Self::from_cause(ErrorCause::Local(SendWrapper::new(error)))
    }

    fn from_cause(cause: ErrorCause) -> Self {
        Self { kind: classify_cause(&cause), cause: Some(Box::new(cause)) }
    }

    pub(super) fn cause(&self) -> Option<&ErrorCause> {
        self.cause.as_deref()
    }

    /// The error from the first of `mappers` that returns one, or else this error. The result has no
    /// cause, so it is not mapped again.
    pub(crate) fn map(self, mappers: &[ErrorMapper]) -> Self {
        let mapped = self.cause().and_then(|cause| mappers.iter().find_map(|mapper| mapper(cause)));
        Self::from_kind(mapped.unwrap_or(self).kind)
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.kind {
            ToolErrorKind::Exposed(text) | ToolErrorKind::Masked(text) => f.write_str(text),
            ToolErrorKind::Protocol(error) => error.fmt(f),
        }
    }
}

// The bound includes strings and `anyhow::Error`, which do not implement `Error`.
impl<E: Into<Box<dyn Error + Send + Sync>> + 'static> From<E> for ToolError {
    fn from(error: E) -> Self {
        let error_as_any: &dyn Any = &error;
        let is_text = error_as_any.is::<String>()
            || error_as_any.is::<&str>()
            || error_as_any.is::<std::borrow::Cow<str>>();
        if let Some(cause) = error_as_any.downcast_ref::<Unavailable>() {
            return Self::from_kind(ToolErrorKind::Protocol(cause.clone().into()));
        }
        if is_text { Self::expose(error.into()) } else { Self::from_cause(ErrorCause::new(error)) }
    }
}

fn classify_cause(cause: &ErrorCause) -> ToolErrorKind {
    let error = cause.as_error();
    let carried_kind = cause.find_tool_error().map(|error| &error.kind);
    if let Some(kind @ (ToolErrorKind::Exposed(_) | ToolErrorKind::Protocol(_))) = carried_kind {
        return kind.clone();
    }
    if let Some(protocol_error) = iter_sources(error).find_map(RpcError::from_source) {
        return ToolErrorKind::Protocol(protocol_error);
    }
    if iter_sources(error).any(<dyn Error>::is::<ModelVisible>) {
        // The error to expose is the one whose source is the marker.
        let exposed = iter_sources(error).take_while(|source| !source.is::<ModelVisible>()).last();
        return ToolErrorKind::Exposed(exposed.unwrap_or(error).to_string());
    }
    ToolErrorKind::Masked(format_sources(error))
}

/// Logs `details`, and returns the masked message for the client.
pub(crate) fn mask_error(subject: &str, details: &str) -> String {
    let reference = format!("{:08x}", RandomState::new().hash_one(()) as u32);
    tracing::error!(%reference, "{subject} failed: {details}");
    format!("Internal error. The server's log has the details under reference {reference}.")
}
