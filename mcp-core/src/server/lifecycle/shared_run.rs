//! Work that runs once, however many callers wait for it.

use std::sync::OnceLock;

use tokio::sync::watch;

use super::{LifecycleError, LifecycleResult};
use crate::executor::get_current_runtime;

/// The work is a tokio task, so it continues when a caller stops waiting.
#[derive(Default)]
pub(super) struct SharedRun(OnceLock<watch::Receiver<Option<LifecycleResult>>>);

impl SharedRun {
    /// Spawns `work` if this is the first call, and returns the result of the first call's work.
    pub(super) async fn run_once(
        &self,
        work: impl Future<Output = LifecycleResult> + Send + 'static,
    ) -> LifecycleResult {
        self.0.get_or_init(|| {
            let (sender, receiver) = watch::channel(None);
            get_current_runtime().spawn(async move { sender.send_replace(Some(work.await)) });
            receiver
        });
        self.wait().await
    }

    /// Waits for the result. `Ok` if the work has not begun.
    pub(super) async fn wait(&self) -> LifecycleResult {
        let Some(mut receiver) = self.0.get().cloned() else { return Ok(()) };
        let result = receiver.wait_for(Option::is_some).await.ok();
        result.and_then(|result| result.clone()).unwrap_or(Err(LifecycleError::RuntimeStopped))
    }

    pub(super) fn has_begun(&self) -> bool {
        self.0.get().is_some()
    }

    pub(super) fn has_finished(&self) -> bool {
        self.0.get().is_some_and(|receiver| receiver.borrow().is_some())
    }
}
