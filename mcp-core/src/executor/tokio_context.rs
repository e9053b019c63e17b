//! Gives futures on our threads the environment that a tokio task has.

use std::future::poll_fn;
use std::panic::catch_unwind;
use std::pin::{Pin, pin};
use std::sync::{Mutex, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{io, thread};

use tokio::runtime::{Handle, Runtime};
use tokio::task::JoinHandle;

use super::threads::check_thread_available;
use crate::util::lock;

/// How long [`get_shared_runtime`] waits for the system to allow a thread.
const START_TIMEOUT: Duration = Duration::from_secs(30);
const START_RETRY_DELAY: Duration = Duration::from_millis(10);

static SHARED_RUNTIME: OnceLock<Runtime> = OnceLock::new();

/// The tokio runtime that the caller is in, or else the one that the process shares.
pub fn get_current_runtime() -> Handle {
    Handle::try_current().unwrap_or_else(|_| get_shared_runtime().clone())
}

/// The runtime that the process shares. It starts on first use.
///
/// # Panics
///
/// If [`start_shared_runtime`] keeps failing for 30 seconds.
pub fn get_shared_runtime() -> &'static Handle {
    let mut first_failure = None;
    loop {
        match start_shared_runtime() {
            Ok(runtime) => return runtime,
            Err(error) => {
                let elapsed = first_failure.get_or_insert_with(Instant::now).elapsed();
                assert!(elapsed < START_TIMEOUT, "{error}");
                thread::sleep(START_RETRY_DELAY);
            }
        }
    }
}

/// Starts the runtime that the process shares, unless it is running. It fails if the system refuses
/// a thread, and can then be called again.
pub fn start_shared_runtime() -> io::Result<&'static Handle> {
    static START_LOCK: Mutex<()> = Mutex::new(());
    if let Some(runtime) = SHARED_RUNTIME.get() {
        return Ok(runtime.handle());
    }
    let _guard = lock(&START_LOCK);
    if let Some(runtime) = SHARED_RUNTIME.get() {
        return Ok(runtime.handle());
    }
    let runtime = create_runtime().map_err(|error| {
        let message = format!(
            "cannot start a thread for the tokio runtime: {error}. \
             Raise the limit on threads (`ulimit -u`, or a container's `pids.max`)"
        );
        io::Error::new(error.kind(), message)
    })?;
    Ok(SHARED_RUNTIME.get_or_init(|| runtime).handle())
}

/// tokio panics if it cannot start its first worker, so that is checked first.
fn create_runtime() -> io::Result<Runtime> {
    check_thread_available()?;
    // Another thread may take the last free slot after the check.
    catch_unwind(Runtime::new).map_err(|_| io::Error::from(io::ErrorKind::WouldBlock))?
}

pin_project_lite::pin_project! {
    /// A future that is polled with `runtime` as tokio's current handle.
    pub(crate) struct InRuntime<F> {
        pub runtime: Handle,
        #[pin]
        pub future: F,
    }
}

impl<F: Future> Future for InRuntime<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<F::Output> {
        let this = self.project();
        let _context = this.runtime.enter();
        this.future.poll(cx)
    }
}

/// Polls the application's `future` with tokio's cooperative budget. Without that, a loop over an
/// always-ready resource never yields, so no timeout or cancellation reaches it.
///
/// `Handle::block_on` is tokio's only public way to start a budget. It is given a single poll.
pub(crate) fn with_coop_budget<F: Future + Unpin>(
    runtime: &Handle,
    mut future: F,
) -> impl Future<Output = F::Output> {
    poll_fn(move |cx| runtime.block_on(poll_fn(|_| Poll::Ready(Pin::new(&mut future).poll(cx)))))
}

/// Polls `future` outside any enclosing [`with_coop_budget`], where synchronous code may call
/// `block_on`, `blocking_recv` and the like.
pub(crate) fn without_coop_budget<F: Future + Unpin>(
    mut future: F,
) -> impl Future<Output = F::Output> {
    poll_fn(move |cx| allow_blocking(|| Pin::new(&mut future).poll(cx)))
}

/// Calls `work` outside tokio's async context.
pub(crate) fn allow_blocking<T>(work: impl FnOnce() -> T) -> T {
    // `block_in_place` discards the enclosing budget, and `unconstrained` restores it.
    let work = tokio::task::coop::unconstrained(async { tokio::task::block_in_place(work) });
    match pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!("the future has no await point"),
    }
}

/// A tokio task that is aborted when this is dropped. It suits a timer, which must fire even when
/// every executor thread is blocked.
pub(crate) struct AbortOnDrop(JoinHandle<()>);

impl AbortOnDrop {
    pub(crate) fn spawn(
        runtime: &Handle,
        future: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        Self(runtime.spawn(future))
    }
}

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}
