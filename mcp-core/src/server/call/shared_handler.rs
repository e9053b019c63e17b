//! A handler's future that successive requests poll in turn.
//!
//! Each round polls the handler inside its own middleware, so the handler sees that middleware's
//! task-locals. Between rounds, a job in the pool polls it if a timer or other event wakes it.

use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use crate::executor::Job;
use crate::server::{Call, Outcome};
use crate::util::{BoxFuture, lock};

pub(crate) struct SharedHandler {
    /// The call that started the handler.
    pub call: Arc<Call>,
    state: Mutex<State>,
}

struct State {
    future: FutureSlot,
    /// Changes whenever a round attaches or detaches.
    round_id: RoundId,
    /// `None` between rounds.
    round_waker: Option<Waker>,
    /// Whether the future has been woken since its last poll began.
    needs_poll: bool,
}

enum FutureSlot {
    Idle(BoxFuture<'static, Outcome>),
    /// A synchronous handler stays here while it waits for the client, across rounds.
    Polling(RoundId),
    Finished(Outcome),
    Consumed,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct RoundId(u64);

impl SharedHandler {
    pub(crate) fn new(call: Arc<Call>, future: BoxFuture<'static, Outcome>) -> Arc<Self> {
        let state = State {
            future: FutureSlot::Idle(future),
            round_id: RoundId(0),
            round_waker: None,
            needs_poll: false,
        };
        Arc::new(Self { call, state: Mutex::new(state) })
    }

    /// Reserves the handler for a new round.
    pub(crate) fn attach_round(&self) -> RoundId {
        let mut state = lock(&self.state);
        state.round_id.0 += 1;
        state.round_waker = Some(Waker::noop().clone());
        state.round_id
    }

    /// Ends a round. False if it has ended already, or has taken the outcome.
    pub(crate) fn detach_round(self: &Arc<Self>, round_id: RoundId) -> bool {
        let mut state = lock(&self.state);
        if state.round_id != round_id || matches!(state.future, FutureSlot::Consumed) {
            return false;
        }
        state.round_id.0 += 1;
        state.round_waker = None;
        // A wake-up that went to the round may not have led to a poll.
        let must_poll = state.needs_poll;
        drop(state);
        if must_poll {
            self.wake_by_ref();
        }
        true
    }

    /// The round whose poll of the handler has not returned yet.
    pub(crate) fn get_polling_round(&self) -> Option<RoundId> {
        match lock(&self.state).future {
            FutureSlot::Polling(round_id) => Some(round_id),
            _ => None,
        }
    }

    /// Polls the handler for a round. `Ready(None)` if that round has been detached.
    pub(crate) fn poll_for_round(
        self: &Arc<Self>,
        round_id: RoundId,
        cx: &mut Context,
    ) -> Poll<Option<Outcome>> {
        let mut state = lock(&self.state);
        if state.round_id == round_id {
            state.round_waker = Some(cx.waker().clone());
            drop(state);
            self.poll_future(round_id);
            state = lock(&self.state);
        }
        if state.round_id != round_id {
            return Poll::Ready(None);
        }
        match std::mem::replace(&mut state.future, FutureSlot::Consumed) {
            FutureSlot::Finished(outcome) => Poll::Ready(Some(outcome)),
            unfinished => {
                state.future = unfinished;
                Poll::Pending
            }
        }
    }

    /// Polls the future, unless `round_id` is outdated or another thread is polling it.
    fn poll_future(self: &Arc<Self>, round_id: RoundId) {
        let mut state = lock(&self.state);
        if state.round_id != round_id || !matches!(state.future, FutureSlot::Idle(_)) {
            return;
        }
        let FutureSlot::Idle(mut future) =
            std::mem::replace(&mut state.future, FutureSlot::Polling(round_id))
        else {
            return;
        };
        state.needs_poll = false;
        drop(state);
        let waker = Waker::from(Arc::clone(self));
        let next = match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(outcome) => {
                drop(future);
                FutureSlot::Finished(outcome)
            }
            Poll::Pending => FutureSlot::Idle(future),
        };
        let mut state = lock(&self.state);
        state.future = next;
        let must_wake = state.needs_poll || state.round_id != round_id;
        drop(state);
        if must_wake {
            self.wake_by_ref();
        }
    }
}

impl Wake for SharedHandler {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut state = lock(&self.state);
        state.needs_poll = true;
        let round_id = state.round_id;
        let round_waker = state.round_waker.clone();
        let is_idle = matches!(state.future, FutureSlot::Idle(_));
        drop(state);
        if let Some(waker) = round_waker {
            waker.wake();
        } else if is_idle {
            let handler = Arc::clone(self);
            let poll = async move { handler.poll_future(round_id) };
            Job::new(self.call.peer.in_runtime(poll)).spawn();
        }
    }
}
