//! The waits during which a call holds no permit: in the queue, and for the client.

use super::Call;
use super::state::MemoryDuringWait;
use crate::accounting::Charge;
use crate::protocol::{Listing, Method, RpcError};
use crate::server::registry::Kind;

/// Keeps a call in the `Waiting` state.
///
/// If it is dropped without [`resume`](Self::resume), the handler continues immediately. The permit
/// is then charged even above the limit, so that later calls wait for it.
pub(crate) struct WaitGuard<'a> {
    call: &'a Call,
    permit: Option<Charge>,
}

impl Call {
    /// `None` if the call holds no permit that it could release.
    pub(crate) fn begin_wait(&self) -> Option<WaitGuard<'_>> {
        // A waiting task is not in the table of suspended calls.
        let memory =
            if self.is_task() { MemoryDuringWait::Keep } else { MemoryDuringWait::Release };
        self.state.begin_wait(memory).then(|| WaitGuard { call: self, permit: None })
    }
}

impl WaitGuard<'_> {
    /// Ends the wait, once there is a permit. A call that has started is never rejected.
    pub(crate) async fn resume(mut self) {
        if self.call.state.is_last_wait() {
            let running = &self.call.get_limiter().running;
            self.permit = Some(running.acquire(self.call.source.caller).await);
        }
    }
}

impl Drop for WaitGuard<'_> {
    fn drop(&mut self) {
        let call = self.call;
        let limiter = call.get_limiter();
        let caller = call.source.caller;
        let permit = &mut self.permit;
        call.state.end_wait(
            || permit.take().unwrap_or_else(|| limiter.running.charge_over_limit(caller, 1)),
            || limiter.memory.charge_over_limit(caller, call.memory_estimate),
        );
    }
}

impl Call {
    /// Waits in the queue for a permit.
    pub(crate) async fn wait_for_permit(&self) -> Result<Charge, RpcError> {
        self.wait_in_queue(self.get_limiter().running.acquire(self.source.caller)).await
    }

    /// Waits for something that the call needs before it starts, for at most `queue_timeout` or the
    /// item's own `timeout`.
    pub(crate) async fn wait_in_queue<T>(
        &self,
        wait: impl Future<Output = T>,
    ) -> Result<T, RpcError> {
        let queue_timeout = self.server().limits().queue_timeout;
        let timeout = self
            .get_item_timeout()
            .map_or(queue_timeout, |item_timeout| item_timeout.min(queue_timeout));
        let wait = async { tokio::time::timeout(timeout, wait).await };
        self.peer.in_runtime(wait).await.map_err(|_| {
            let timeout = humantime::format_duration(timeout);
            let message = format!(
                "The server is busy: the call did not start within {timeout}, and nothing ran. \
                 Retry later."
            );
            RpcError::new(RpcError::BUSY, message)
        })
    }

    fn get_item_timeout(&self) -> Option<std::time::Duration> {
        let registry = self.server().registry();
        let entry = match self.method {
            Method::Invoke(Listing::Tools) => registry.get(Kind::Tool, self.request.target()?),
            Method::Invoke(Listing::Prompts) => registry.get(Kind::Prompt, self.request.target()?),
            Method::Invoke(Listing::Methods) => registry.get(Kind::Method, self.request.method()),
            Method::Invoke(_) => {
                return registry.resolve_resource(self.request.target()?)?.entry.item.timeout;
            }
            _ => None,
        };
        entry?.item.timeout
    }
}
