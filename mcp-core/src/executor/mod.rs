//! The executor that runs handlers.
//!
//! Any handler may block, so none runs on a tokio worker. Handlers are polled on our own threads,
//! inside the context of a tokio runtime that drives their timers and sockets.

mod handoff;
mod job;
mod pool;
mod threads;
mod throttle;
mod tokio_context;

use std::io;
use std::sync::LazyLock;

pub use handoff::Source;
use handoff::{ExhaustionPolicy, HandoffExecutor};
pub use job::{Job, run_blocking};
pub(crate) use job::{is_beside_long_job, is_inside_job};
use pool::reserve_pool_thread;
pub(crate) use threads::are_threads_exhausted;
pub(crate) use throttle::CpuThrottle;
pub(crate) use tokio_context::{
    AbortOnDrop, InRuntime, allow_blocking, with_coop_budget, without_coop_budget,
};
pub use tokio_context::{get_current_runtime, get_shared_runtime, start_shared_runtime};

static CORE_COUNT: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// Starts running the jobs of a transport's `source` in the background.
pub fn start_executor(source: impl Source) -> io::Result<()> {
    HandoffExecutor::start(source, ExhaustionPolicy::Offload)
}
