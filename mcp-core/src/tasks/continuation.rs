//! A call that becomes a task after its handler has started.
//!
//! The handler may have outlived its first request by then, so it returns the rest of its work to
//! the request that currently serves it, which starts the task.

use std::sync::{Arc, PoisonError};

use super::start_task;
use crate::executor::with_coop_budget;
use crate::protocol::Capability;
use crate::server::Reply;
use crate::server::handler::{Context, ToolError};
use crate::server::registry::Kind;
use crate::server::reply::{Continuation, ReplyBody};

impl Context {
    /// Makes a tool's call a task, whose result is that of `work`. Return the reply from the handler
    /// at once, and let `work` use the context that it is given.
    ///
    /// For a client without the tasks extension, this only runs `work`.
    pub async fn continue_as_task<F>(
        &self,
        work: impl FnOnce(Context) -> F + Send + 'static,
    ) -> Result<Reply, ToolError>
    where
        F: Future<Output = Result<Reply, ToolError>> + Send + 'static,
    {
        let can_start_task = self.client_supports(Capability::Tasks) && !self.call().is_task();
        match self.get_entry().filter(|entry| can_start_task && entry.item.kind == Kind::Tool) {
            Some(entry) => Ok(Reply(ReplyBody::Continuation(Continuation {
                entry: Arc::clone(entry),
                work: std::sync::Mutex::new(Box::new(move |ctx| Box::pin(work(ctx)))),
            }))),
            None => work(self.clone()).await,
        }
    }
}

/// Starts the task for the request of `ctx`, and runs its work.
pub(crate) async fn run_continuation(
    ctx: &Context,
    Continuation { entry, work }: Continuation,
) -> Result<Reply, ToolError> {
    start_task(ctx, &entry).await?;
    let work = work.into_inner().unwrap_or_else(PoisonError::into_inner);
    with_coop_budget(ctx.call().peer().runtime(), work(ctx.clone())).await
}
