//! An item's callbacks, which complete an argument or list resources.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Context, ToolError};
use crate::util::BoxFuture;

pub(crate) type Callback<A, T> =
    Arc<dyn Fn(A) -> BoxFuture<'static, Result<Vec<T>, ToolError>> + Send + Sync>;

/// The return type of a completion or list callback: a `Vec`, a `Result` of one, or a future of
/// either.
#[diagnostic::on_unimplemented(
    message = "this function must return a `Vec<{T}>`, not `{Self}`",
    label = "the function given here returns something else",
    note = "it may be async, and may wrap the `Vec` in a `Result`"
)]
pub trait IntoList<T, Marker>: Send + 'static {
    #[doc(hidden)]
    fn into_list(self) -> BoxFuture<'static, Result<Vec<T>, ToolError>>;
}

#[diagnostic::do_not_recommend]
impl<T: Send + 'static> IntoList<T, ()> for Vec<T> {
    fn into_list(self) -> BoxFuture<'static, Result<Vec<T>, ToolError>> {
        Box::pin(async { Ok(self) })
    }
}

#[diagnostic::do_not_recommend]
impl<T: Send + 'static, E: Into<ToolError> + Send + 'static> IntoList<T, ()> for Result<Vec<T>, E> {
    fn into_list(self) -> BoxFuture<'static, Result<Vec<T>, ToolError>> {
        Box::pin(async { self.map_err(Into::into) })
    }
}

#[diagnostic::do_not_recommend]
impl<T, F: Future<Output: IntoList<T, ()>> + Send + 'static> IntoList<T, [(); 1]> for F {
    fn into_list(self) -> BoxFuture<'static, Result<Vec<T>, ToolError>> {
        Box::pin(async { self.await.into_list().await })
    }
}

/// The input of a completion callback.
#[derive(Debug)]
pub struct Completion {
    pub(crate) ctx: Context,
    pub(crate) value: String,
    pub(crate) other_arguments: BTreeMap<String, String>,
}

impl Completion {
    /// The partial value to complete.
    pub fn value(&self) -> &str {
        &self.value
    }

    /// The value of another argument that the client has already resolved.
    pub fn argument(&self, name: &str) -> Option<&str> {
        self.other_arguments.get(name).map(String::as_str)
    }

    /// The context of the completion request.
    pub fn context(&self) -> &Context {
        &self.ctx
    }

    /// Returns the `candidates` that start with the partial value, ignoring case.
    pub fn matching(&self, candidates: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
        let prefix = self.value.to_lowercase();
        candidates
            .into_iter()
            .map(Into::into)
            .filter(|candidate| candidate.to_lowercase().starts_with(&prefix))
            .collect()
    }
}
