//! Tools whose calls become calls of other tools.

use std::sync::Arc;

use serde::Serialize;

use super::{Item, Kind};
use crate::server::handler::{Argument, Context, Param, Started, ToolError, Values};

pub(crate) type Redirect = Arc<dyn Fn(Values) -> Result<ToolCall, ToolError> + Send + Sync>;

/// The tool and the arguments that a call is [redirected](Item::redirect) to.
#[derive(Clone)]
pub struct ToolCall {
    pub(crate) name: String,
    pub(crate) arguments_json: String,
}

impl ToolCall {
    /// A call of the tool `name`. `arguments` serializes to an object, or is `()`.
    pub fn new(
        name: impl Into<String>,
        arguments: &(impl Serialize + ?Sized),
    ) -> Result<Self, ToolError> {
        Ok(Self { name: name.into(), arguments_json: serde_json::to_string(arguments)? })
    }
}

impl std::fmt::Debug for ToolCall {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("ToolCall").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Item {
    /// A tool whose call is served as if the client had sent the one that `resolve` returns. `A` is
    /// a struct of all its arguments.
    ///
    /// The request is rewritten before any middleware runs, so middleware, scopes, filters, input
    /// requests, progress and tasks are those of the target. If `resolve` fails, the request goes
    /// through middleware unchanged and `resolve` runs again to report its error. It must therefore
    /// have no side effect.
    pub fn redirect<A: Argument>(
        name: impl Into<String>,
        resolve: impl Fn(A, &Context) -> Result<ToolCall, ToolError> + Send + Sync + 'static,
    ) -> Self {
        let redirect: Redirect =
            Arc::new(move |mut values: Values| resolve(values.take(), &values.take()));
        let resolve_again = Arc::clone(&redirect);
        let handler = move |values| {
            Started::Done(resolve_again(values).and_then(|ToolCall { name, .. }| {
                Err(ToolError::new(format!("The call was not redirected. Call `{name}` directly.")))
            }))
        };
        let params =
            vec![Param::argument::<A>("arguments").flatten(), Param::injected::<Context>("ctx")];
        let item = Self::new(Kind::Tool, name.into(), params, Arc::new(handler));
        Self { redirect: Some(redirect), ..item }
    }
}
