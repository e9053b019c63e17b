//! The inputs and outputs of a handler: its parameters and its return value.

mod callback;
mod context;
mod cursor;
mod error;
mod error_cause;
mod extract;
pub(crate) mod form;
mod output;
mod param;
mod signature;
mod state;
#[cfg(feature = "json-schema")]
mod validator;

use std::any::Any;
use std::sync::Arc;

pub(crate) use callback::Callback;
pub use callback::{Completion, IntoList};
pub use context::{Context, ProgressValue};
pub use cursor::{Cursor, Page};
pub use error::ToolError;
pub(crate) use error::{ToolErrorKind, mask_error};
pub(crate) use error_cause::ErrorMapper;
pub use extract::FromContext;
pub use form::Confirm;
pub(crate) use form::Form;
pub use output::{IntoPrompt, IntoResource, IntoToolResult, Json, Output, OutputSchemaFn};
pub use param::{Argument, Param};
pub(crate) use param::{ArgumentSpec, Source};
pub(crate) use signature::{Signature, Slots};
pub(crate) use state::StateCell;
pub use state::{State, States};
#[cfg(feature = "json-schema")]
pub(crate) use validator::Validator;

use crate::util::BoxFuture;

/// A type-erased parameter value, so that the code that calls handlers is not generic.
pub(crate) type ErasedValue = Box<dyn Any + Send>;

pub(crate) type Handler = Arc<dyn Fn(Values) -> Started + Send + Sync>;

/// The values of a handler's parameters, in order.
pub struct Values(pub(crate) std::vec::IntoIter<Option<ErasedValue>>);

impl Values {
    /// Removes the next value, which the signature guarantees to be a `T`.
    pub fn take<T: 'static>(&mut self) -> T {
        let value = self.0.next().flatten().and_then(|value| value.downcast().ok());
        *value.expect("a handler takes the parameters that it declared")
    }
}

/// The deserialized arguments, for formatting the message of an `#[ask]` elicitation.
pub struct ArgumentView<'a> {
    params: &'a [Param],
    slots: &'a Slots,
}

impl ArgumentView<'_> {
    /// The argument whose parameter is called `name`.
    pub fn get<T: 'static>(&self, name: &str) -> &T {
        let slot = self.params.iter().zip(self.slots).find(|(param, _)| param.name == name);
        let value = slot.and_then(|(_, value)| value.as_ref()?.downcast_ref());
        value.expect("an `#[ask]` message references only arguments, with their declared types")
    }
}

/// A handler that has been called.
pub enum Started {
    /// A synchronous handler has returned.
    Done(Result<Output, ToolError>),
    /// The future of an async handler, not yet polled.
    Running(BoxFuture<'static, Result<Output, ToolError>>),
}

impl Started {
    /// Boxes an async handler's future.
    pub fn running(
        future: impl Future<Output = Result<Output, ToolError>> + Send + 'static,
    ) -> Self {
        Self::Running(Box::pin(future))
    }
}
