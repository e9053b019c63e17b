//! Loads, starts and shuts down a server.
//!
//! ```text
//! load:      `on_load` hooks, concurrently
//! start:     load, then `state_with` initializers, then `on_start` hooks
//! shutdown:  drain and `on_shutdown` hooks, if started; then `on_unload` hooks, if load has begun
//! ```

mod error;
mod hook;
mod lease;
mod shared_run;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

pub use error::LifecycleError;
pub(crate) use hook::{Hook, Stage};
pub use hook::{HookError, HookOutput};
pub use lease::TransportLease;
use shared_run::SharedRun;
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};

use super::handler::mask_error;
use super::{Call, MountScope, Server};
use crate::executor::get_shared_runtime;
use crate::protocol::{Method, RpcError};
use crate::state::RequestClass;
use crate::util::{Latch, lock, race};

const DRAIN_POLL_INTERVAL: Duration = Duration::from_millis(10);

type LifecycleResult = Result<(), LifecycleError>;

#[derive(Default)]
pub(crate) struct Lifecycle {
    /// The hooks that have not run, in the order of registration.
    hooks: Mutex<Vec<Hook>>,
    has_hooks: bool,
    has_load_hooks: bool,
    /// The runtime of the hooks. `None` selects the shared runtime, which starts on first use.
    runtime: OnceLock<Option<Handle>>,
    load: SharedRun,
    start: SharedRun,
    shutdown: SharedRun,
    has_started: AtomicBool,
    shutdown_begun: Latch,
    grace_period_ended: Latch,
    transport_count: AtomicUsize,
}

impl Lifecycle {
    pub(crate) fn add_hook(&mut self, hook: Hook) {
        self.has_hooks = true;
        self.has_load_hooks |= hook.stage == Stage::Load;
        lock(&self.hooks).push(hook);
    }

    /// Takes over the hooks of a server that is mounted with `scope`.
    pub(crate) fn merge(&mut self, mounted: &Self, scope: &Arc<MountScope>) {
        for mut hook in lock(&mounted.hooks).drain(..) {
            hook.scopes.push(Arc::clone(scope));
            self.add_hook(hook);
        }
    }

    pub(crate) fn has_load_hooks(&self) -> bool {
        self.has_load_hooks
    }

    fn take_hooks(&self, stage: Stage) -> Vec<Hook> {
        lock(&self.hooks).extract_if(.., |hook| hook.stage == stage).collect()
    }

    fn select_runtime(&self) -> Option<&Handle> {
        self.runtime.get_or_init(|| Handle::try_current().ok()).as_ref()
    }

    fn get_runtime(&self) -> &Handle {
        self.select_runtime().unwrap_or_else(|| get_shared_runtime())
    }

    /// Drops `work` when shutdown begins.
    async fn run_until_shutdown(
        &self,
        work: impl Future<Output = LifecycleResult>,
    ) -> LifecycleResult {
        let interrupted = async {
            self.shutdown_begun.wait().await;
            Err(LifecycleError::ShutDown)
        };
        race(interrupted, work).await
    }
}

impl Drop for Lifecycle {
    fn drop(&mut self) {
        if self.load.has_begun()
            && !self.shutdown.has_begun()
            && let Some(hook) = lock(&self.hooks).iter().find(|hook| {
                hook.stage == Stage::Unload
                    || (hook.stage == Stage::Shutdown && self.start.has_begun())
            })
        {
            tracing::warn!("{hook} did not run: the server was dropped without `shutdown().await`");
        }
    }
}

/// `run`, `stdio::serve`, `HttpServer::serve` and the test kit call these. Each does its work
/// once, and later calls get the same result.
impl Server {
    /// Runs the [`on_load`](crate::ServerBuilder::on_load) hooks, after which the lists are complete.
    /// No state is initialized. Call [`shutdown`](Self::shutdown) afterwards, even after an error.
    pub async fn load(&self) -> Result<(), LifecycleError> {
        if !self.lifecycle().has_hooks {
            return Ok(());
        }
        self.lifecycle().select_runtime();
        self.lifecycle().load.run_once(self.clone().run_load_hooks()).await
    }

    /// [Loads](Self::load) the server, and runs its `state_with` initializers and then its
    /// `on_start` hooks, in the tokio runtime that this is called in. After an error the server is
    /// shut down.
    ///
    /// The first request starts a server that has not been started, but gets only a masked error if
    /// that fails.
    pub async fn start(&self) -> Result<(), LifecycleError> {
        let lifecycle = self.lifecycle();
        // A hook would wait for itself.
        if !self.is_started() && self.hook_states.is_none() {
            lifecycle.select_runtime();
            if let Err(error) = lifecycle.start.run_once(self.clone().run_start_hooks()).await {
                let clean_up_error = self.shutdown().await.err();
                return LifecycleError::combine(
                    [error].into_iter().chain(clean_up_error).collect(),
                );
            }
        }
        if lifecycle.shutdown_begun.is_set() { Err(LifecycleError::ShutDown) } else { Ok(()) }
    }

    /// Whether [`start`](Self::start) has succeeded. Always true for a server with no hooks.
    pub fn is_started(&self) -> bool {
        !self.lifecycle().has_hooks || self.lifecycle().has_started.load(Ordering::Acquire)
    }

    /// Rejects new requests, waits up to `grace_period` for running calls and tasks, and runs the
    /// `on_shutdown` hooks and then the `on_unload` hooks.
    ///
    /// Each hook gets `shutdown_timeout`, and runs even if an earlier one has failed.
    pub async fn shutdown(&self) -> Result<(), LifecycleError> {
        self.shut_down_from(Instant::now()).await
    }

    /// Resolves when [`shutdown`](Self::shutdown) has begun, which is before the `on_shutdown`
    /// hooks run. A background job can end on it.
    pub async fn wait_for_shutdown(&self) {
        self.lifecycle().shutdown_begun.wait().await;
    }

    fn lifecycle(&self) -> &Lifecycle {
        &self.config().lifecycle
    }

    async fn run_load_hooks(self) -> LifecycleResult {
        let load = async {
            let hooks = self.lifecycle().take_hooks(Stage::Load);
            let running_hooks: Vec<_> = hooks.into_iter().map(|hook| hook.spawn(&self)).collect();
            let mut errors = Vec::new();
            for running_hook in running_hooks {
                errors.extend(running_hook.await.err());
            }
            LifecycleError::combine(errors)
        };
        self.lifecycle().run_until_shutdown(load).await
    }

    /// Shutdown interrupts loading and the initializers at once. The start hooks get the grace
    /// period, so that the shutdown hooks can undo their work.
    async fn run_start_hooks(self) -> LifecycleResult {
        let lifecycle = self.lifecycle();
        let initialize = async {
            self.load().await?;
            for initializer in lifecycle.take_hooks(Stage::Initialize) {
                initializer.spawn(&self).await?;
            }
            Ok(())
        };
        lifecycle.run_until_shutdown(initialize).await?;
        for hook in lifecycle.take_hooks(Stage::Start) {
            let name = hook.to_string();
            let timed_out = async {
                lifecycle.grace_period_ended.wait().await;
                let timeout = self.limits().grace_period;
                Err(LifecycleError::TimedOut { hook: name, setting: "grace_period", timeout })
            };
            race(hook.spawn(&self), timed_out).await?;
        }
        lifecycle.has_started.store(true, Ordering::Release);
        Ok(())
    }

    async fn shut_down_from(&self, drain_start: Instant) -> LifecycleResult {
        self.lifecycle().shutdown_begun.set();
        self.lifecycle().shutdown.run_once(self.clone().run_shutdown_hooks(drain_start)).await
    }

    async fn run_shutdown_hooks(self, drain_start: Instant) -> LifecycleResult {
        let lifecycle = self.lifecycle();
        let mut errors = Vec::new();
        let drain = async {
            if lifecycle.start.wait().await.is_ok() && self.is_started() {
                self.wait_until_idle().await;
            }
        };
        let remaining_time = self.limits().grace_period.saturating_sub(drain_start.elapsed());
        if timeout(remaining_time, drain).await.is_err() {
            lifecycle.grace_period_ended.set();
            // Any other error of the start is reported by `start`.
            let is_timeout = |error: &_| matches!(error, LifecycleError::TimedOut { .. });
            errors.extend(lifecycle.start.wait().await.err().filter(is_timeout));
        }
        let stages =
            [(Stage::Shutdown, self.is_started()), (Stage::Unload, lifecycle.load.has_begun())];
        for (stage, _) in stages.into_iter().filter(|&(_, is_due)| is_due) {
            for hook in lifecycle.take_hooks(stage).into_iter().rev() {
                errors.extend(self.run_with_shutdown_timeout(hook).await.err());
            }
        }
        LifecycleError::combine(errors)
    }

    async fn run_with_shutdown_timeout(&self, hook: Hook) -> LifecycleResult {
        let duration = self.limits().shutdown_timeout;
        let timed_out = LifecycleError::TimedOut {
            hook: hook.to_string(),
            setting: "shutdown_timeout",
            timeout: duration,
        };
        timeout(duration, hook.spawn(self)).await.unwrap_or(Err(timed_out))
    }

    /// Waits for every handler, including one that is still blocked after its call was cancelled.
    async fn wait_until_idle(&self) {
        let is_running = |class| self.limiters().get(class).running.total() > 0;
        while is_running(RequestClass::Call) || is_running(RequestClass::Dependent) {
            sleep(DRAIN_POLL_INTERVAL).await;
        }
        self.wait_for_tasks().await;
    }

    /// Whether a request can be served without [`wait_until_serving`](Self::wait_until_serving).
    pub(crate) fn is_serving(&self) -> bool {
        self.is_started() && !self.lifecycle().shutdown_begun.is_set()
    }

    /// Starts the server if necessary, and rejects `call` if that fails or if shutdown has begun.
    pub(crate) async fn wait_until_serving(&self, call: &Call) -> Result<(), RpcError> {
        if self.hook_states.is_some() || call.source().nesting_depth > 0 {
            return Ok(());
        }
        match self.start().await {
            Ok(()) => Ok(()),
            Err(LifecycleError::ShutDown)
                if matches!(call.method(), Method::Ping | Method::Task) =>
            {
                Ok(())
            }
            Err(LifecycleError::ShutDown) => Err(RpcError::shutting_down()),
            Err(error) => {
                let reference = mask_error("starting the server", &error.to_string());
                Err(RpcError::internal(format!("The server failed to start. {reference}")))
            }
        }
    }

    /// Panics if the lists are incomplete, which a synchronous method can neither fix nor report.
    pub(crate) fn assert_loaded(&self) {
        let lifecycle = self.lifecycle();
        let is_inside_server = self.hook_states.is_some() || self.delegation.is_some();
        assert!(
            !lifecycle.has_load_hooks || is_inside_server || lifecycle.load.has_finished(),
            "the lists of the server `{}` are incomplete until its `on_load` hooks have run. Await \
             `server.load()` or `server.start()` first",
            self.info().name
        );
    }
}
