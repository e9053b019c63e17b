//! The state machine of a call.
//!
//! A call has two independent parts. Its reply is sent once:
//!
//! ```text
//! Open ──reply, cancel──▶ Closed
//!   └────detach──▶ Task ──take_task_sender──▶ Closed
//! ```
//!
//! Its work holds resources until the last [`WorkGuard`] is dropped. That can be later than the
//! reply, as for a task, a suspended handler, or a synchronous handler that has timed out:
//!
//! ```text
//! Queued ──start──▶ Running ──begin_wait──▶ Waiting ──end_wait──▶ Running
//!                      └──yield_permit──▶ Delegated            any ──▶ Finished
//! ```

use std::ops::Deref;
use std::time::Instant;

use tokio::sync::oneshot;

use crate::accounting::Charge;
use crate::state::Admitted;
use crate::util::sync::{Mutex, lock};

/// `T` is the outcome that a task's runner receives.
pub(crate) struct CallState<T>(Mutex<Inner<T>>);

struct Inner<T> {
    reply: ReplyState<T>,
    work: WorkState,
    /// The charge for the request's memory.
    memory: Option<Charge>,
    guard_count: usize,
    last_wait_end: Option<Instant>,
}

enum ReplyState<T> {
    Open,
    /// The client has a task handle, and the outcome goes to the task's runner.
    Task(oneshot::Sender<T>),
    Closed,
}

enum WorkState {
    Queued {
        _slot: Charge,
    },
    Running {
        _permit: Charge,
    },
    /// Waits for the client's responses, with no permit.
    Waiting {
        request_count: usize,
    },
    /// Waits for work that has a permit of its own: a resumed handler, here or on another replica.
    Delegated,
    Finished,
}

/// What a wait does with the charge for the request's memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MemoryDuringWait {
    Keep,
    /// The table of suspended calls charges it meanwhile.
    Release,
}

impl<T> CallState<T> {
    /// The state of a new call. Its first guard must be made with [`CallGuard::new`].
    pub(crate) fn new(admitted: Admitted, memory: Option<Charge>) -> Self {
        let work = match admitted {
            Admitted::Running(_permit) => WorkState::Running { _permit },
            Admitted::Queued(_slot) => WorkState::Queued { _slot },
        };
        Self(Mutex::new(Inner {
            reply: ReplyState::Open,
            work,
            memory,
            guard_count: 1,
            last_wait_end: None,
        }))
    }

    /// Calls `send` if the reply has not been sent, and returns whether it did. No reply can be sent
    /// meanwhile.
    pub(crate) fn send_if_open(&self, send: impl FnOnce()) -> bool {
        let inner = lock(&self.0);
        let is_open = matches!(inner.reply, ReplyState::Open);
        if is_open {
            send();
        }
        is_open
    }

    /// `Open` to `Closed`. Of all who race to reply or to cancel, only the first has `send` called.
    pub(crate) fn close(&self, send: impl FnOnce()) -> bool {
        lock(&self.0).leave_open(ReplyState::Closed, send)
    }

    /// `Open` to `Task`, with `send` sending the task handle.
    pub(crate) fn detach(&self, runner: oneshot::Sender<T>, send: impl FnOnce()) -> bool {
        lock(&self.0).leave_open(ReplyState::Task(runner), send)
    }

    /// `Task` to `Closed`. `None` in any other state.
    pub(crate) fn take_task_sender(&self) -> Option<oneshot::Sender<T>> {
        lock(&self.0).take_task_sender()
    }

    pub(crate) fn is_closed(&self) -> bool {
        matches!(lock(&self.0).reply, ReplyState::Closed)
    }

    /// `Queued` to `Running`.
    pub(crate) fn start(&self, permit: Charge) {
        let mut inner = lock(&self.0);
        if matches!(inner.work, WorkState::Queued { .. }) {
            inner.work = WorkState::Running { _permit: permit };
        }
    }

    /// `Running` to `Delegated`.
    pub(crate) fn yield_permit(&self) {
        let mut inner = lock(&self.0);
        if matches!(inner.work, WorkState::Running { .. }) {
            inner.work = WorkState::Delegated;
        }
    }

    /// `Running` to `Waiting`, or one more request in `Waiting`. If it returns true,
    /// [`end_wait`](Self::end_wait) must follow.
    pub(crate) fn begin_wait(&self, memory: MemoryDuringWait) -> bool {
        let mut inner = lock(&self.0);
        match &mut inner.work {
            WorkState::Running { .. } => inner.work = WorkState::Waiting { request_count: 1 },
            WorkState::Waiting { request_count } => *request_count += 1,
            WorkState::Queued { .. } | WorkState::Delegated | WorkState::Finished => return false,
        }
        if memory == MemoryDuringWait::Release {
            inner.memory = None;
        }
        true
    }

    /// Whether the next [`end_wait`](Self::end_wait) needs a permit.
    pub(crate) fn is_last_wait(&self) -> bool {
        matches!(lock(&self.0).work, WorkState::Waiting { request_count: 1 })
    }

    /// One request less in `Waiting`. After the last, `Waiting` to `Running` with new charges.
    pub(crate) fn end_wait(
        &self,
        get_permit: impl FnOnce() -> Charge,
        charge_memory: impl FnOnce() -> Charge,
    ) {
        let mut inner = lock(&self.0);
        inner.last_wait_end = Some(Instant::now());
        match &mut inner.work {
            WorkState::Waiting { request_count: 1 } => {
                inner.work = WorkState::Running { _permit: get_permit() };
                inner.memory.get_or_insert_with(charge_memory);
            }
            WorkState::Waiting { request_count } => *request_count -= 1,
            _ => {}
        }
    }

    /// The latest instant at which the call was waiting for the client.
    pub(crate) fn get_last_wait(&self) -> Option<Instant> {
        let inner = lock(&self.0);
        match inner.work {
            WorkState::Waiting { .. } => Some(Instant::now()),
            _ => inner.last_wait_end,
        }
    }
}

impl<T> Inner<T> {
    fn leave_open(&mut self, next: ReplyState<T>, send: impl FnOnce()) -> bool {
        let is_open = matches!(self.reply, ReplyState::Open);
        if is_open {
            self.reply = next;
            send();
        }
        is_open
    }

    fn take_task_sender(&mut self) -> Option<oneshot::Sender<T>> {
        match std::mem::replace(&mut self.reply, ReplyState::Closed) {
            ReplyState::Task(sender) => Some(sender),
            other => {
                self.reply = other;
                None
            }
        }
    }

    fn release_guard(&mut self) {
        self.guard_count -= 1;
        if self.guard_count == 0 {
            self.work = WorkState::Finished;
            self.memory = None;
        }
    }
}

/// The call that a guard belongs to.
pub(crate) trait HasCallState {
    type Outcome;

    fn get_state(&self) -> &CallState<Self::Outcome>;

    /// Sends the error for a call that was dropped before its reply.
    fn send_dropped_error(&self);
}

/// Owned by the future that serves a call. Dropping it in any state sends a reply, unless one was
/// sent or the call was cancelled, and releases the resources unless a [`WorkGuard`] remains.
pub(crate) struct CallGuard<C: Deref<Target: HasCallState>>(Option<C>);

impl<C: Deref<Target: HasCallState>> CallGuard<C> {
    pub(crate) fn new(call: C) -> Self {
        Self(Some(call))
    }

    /// Releases the resources and then replies with `send`, so that a client which has its reply
    /// finds the permit free.
    pub(crate) fn finish(mut self, send: impl FnOnce()) {
        if let Some(call) = self.0.take() {
            Self::release_and_close(&call, send);
        }
    }

    fn release_and_close(call: &C, send: impl FnOnce()) {
        let mut inner = lock(&call.get_state().0);
        inner.release_guard();
        inner.leave_open(ReplyState::Closed, send);
        // The runner of a task that has no outcome sees its channel close.
        inner.take_task_sender();
    }
}

impl<C: Deref<Target: HasCallState>> Drop for CallGuard<C> {
    fn drop(&mut self) {
        if let Some(call) = self.0.take() {
            Self::release_and_close(&call, || call.send_dropped_error());
        }
    }
}

/// Keeps a call's resources charged, for a handler that can outlive the [`CallGuard`].
pub(crate) struct WorkGuard<C: Deref<Target: HasCallState>>(C);

impl<C: Deref<Target: HasCallState>> WorkGuard<C> {
    pub(crate) fn new(call: C) -> Self {
        lock(&call.get_state().0).guard_count += 1;
        Self(call)
    }
}

impl<C: Deref<Target: HasCallState>> Drop for WorkGuard<C> {
    fn drop(&mut self) {
        lock(&self.0.get_state().0).release_guard();
    }
}
