//! The original value of a converted error, and the search of its source chain for `map_error`.

use std::any::Any;
use std::error::Error;
use std::sync::Arc;
use std::{fmt, io};

use send_wrapper::SendWrapper;

use super::ToolError;

/// A closure from `map_error`. `None` if the cause lacks its type, or if it returns `None`.
pub(crate) type ErrorMapper = Arc<dyn Fn(&ErrorCause) -> Option<ToolError> + Send + Sync>;

/// The error that a [`ToolError`] was converted from.
pub(crate) enum ErrorCause {
    Boxed(Box<dyn Error + Send + Sync>),
    /// Not boxed, since the root of a boxed `anyhow::Error` cannot be downcast.
    Anyhow(anyhow::Error),
    /// A handler's return value. It is mapped and dropped in the poll that returned it.
    Local(SendWrapper<Box<dyn Error>>),
}

impl ErrorCause {
    pub(super) fn new(error: impl Into<Box<dyn Error + Send + Sync>> + 'static) -> Self {
        let mut error = Some(error);
        let anyhow_error = (&mut error as &mut dyn Any).downcast_mut().and_then(Option::take);
        anyhow_error
            .map(Self::Anyhow)
            .or_else(|| error.map(|error| Self::Boxed(error.into())))
            .expect("`error` is taken at most once")
    }

    pub(super) fn as_error(&self) -> &(dyn Error + 'static) {
        match self {
            Self::Boxed(error) => &**error,
            Self::Anyhow(error) => error.as_ref(),
            Self::Local(error) => &***error,
        }
    }

    /// The outermost `E` in the source chain, or in an `anyhow` context.
    pub(crate) fn find<E: Error + Send + Sync + 'static>(&self) -> Option<&E> {
        let in_chain = || {
            self.iter_chain().find_map(|error| {
                (error.downcast_ref())
                    .or_else(|| error.downcast_ref::<Box<E>>().map(Box::as_ref))
                    .or_else(|| error.downcast_ref::<Arc<E>>().map(Arc::as_ref))
            })
        };
        (self.downcast_anyhow())
            .or_else(|| self.downcast_anyhow::<Box<dyn Error + Send + Sync>>()?.downcast_ref())
            .or_else(in_chain)
            .or_else(|| self.find_tool_error()?.cause()?.find())
    }

    /// The error that is an `anyhow` context, or that was converted to another error type.
    pub(super) fn find_tool_error(&self) -> Option<&ToolError> {
        let carried = || self.iter_chain().find_map(<dyn Error>::downcast_ref::<CarriedError>);
        self.downcast_anyhow().or_else(|| Some(&carried()?.0))
    }

    /// The context or the root of an `anyhow::Error`, which need not be in its source chain.
    fn downcast_anyhow<T: fmt::Display + fmt::Debug + Send + Sync + 'static>(&self) -> Option<&T> {
        if let Self::Anyhow(error) = self { error.downcast_ref() } else { None }
    }

    /// The source chain, including the payload of an `io::Error`, which its `source` skips.
    fn iter_chain(&self) -> impl Iterator<Item = &(dyn Error + 'static)> {
        std::iter::successors(Some(self.as_error()), |&error| {
            match error.downcast_ref().and_then(io::Error::get_ref) {
                Some(payload) => Some(payload),
                None => error.source(),
            }
        })
    }
}

/// Omits the error, whose text the [`ToolError`] has.
impl fmt::Debug for ErrorCause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("ErrorCause").finish_non_exhaustive()
    }
}

/// A [`ToolError`] as a `std::error::Error`, which it cannot implement beside its blanket `From`.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.0)]
struct ErrorAdapter(#[source] CarriedError);

/// The source of an [`ErrorAdapter`], so that downcasting finds it even in a boxed `anyhow::Error`.
#[derive(Debug, thiserror::Error)]
#[error("tool error")]
struct CarriedError(ToolError);

/// The error keeps its meaning when a handler returns the `anyhow::Error`, with or without context.
impl From<ToolError> for anyhow::Error {
    fn from(error: ToolError) -> Self {
        Self::new(ErrorAdapter(CarriedError(error)))
    }
}

/// The error keeps its meaning when a handler returns the box.
impl From<ToolError> for Box<dyn Error> {
    fn from(error: ToolError) -> Self {
        Box::new(ErrorAdapter(CarriedError(error)))
    }
}
