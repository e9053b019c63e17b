//! The timer of a connection: its eviction policy, its header timeout, and the release of its buffers.

use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tokio::time::{Sleep, sleep};

use super::admission::EvictionPolicy;
use super::state::{ConnectionState, Phase};
use crate::output::{IDLE_DELAY, SLOW_READER_IDLE_DELAY};

/// The action to take on an idle connection.
pub(crate) enum IdleAction {
    /// Drop hyper's buffers, and wait for input until the header timeout ends at `deadline`.
    ReleaseBuffers {
        deadline: Instant,
    },
    Close,
}

pub(crate) struct Monitor<'a> {
    state: &'a ConnectionState<'a>,
    header_timeout: Duration,
    timer: Pin<Box<Sleep>>,
    /// A connection that only listens or waits for its call has no running timer.
    is_timer_running: bool,
    /// The last tick that found the connection writing, or with nothing to write.
    last_progress: Instant,
}

impl<'a> Monitor<'a> {
    pub(crate) fn new(state: &'a ConnectionState<'a>, header_timeout: Duration) -> Self {
        let timer = Box::pin(sleep(IDLE_DELAY));
        Self {
            state,
            header_timeout,
            timer,
            is_timer_running: false,
            last_progress: Instant::now(),
        }
    }

    /// Call it after each poll of hyper, always from the same task.
    pub(crate) fn poll_action(&mut self, cx: &mut Context) -> Poll<IdleAction> {
        let phase = self.state.update_phase();
        let activity = &self.state.socket_activity;
        let has_ticked = self.is_timer_running && self.timer.is_elapsed();
        if has_ticked {
            self.is_timer_running = false;
        }
        if !self.is_timer_running
            && (activity.has_written.swap(false, Relaxed) || phase != Phase::Sending)
        {
            self.last_progress = Instant::now();
        }
        let policy = self.select_policy(phase);
        if has_ticked {
            self.state.set_policy(policy);
        }
        let deadline = match phase {
            Phase::Idle { since } => Some(since + self.header_timeout),
            _ => None,
        };
        if let Some(deadline) = deadline {
            if has_ticked && Instant::now() >= deadline {
                return Poll::Ready(IdleAction::Close);
            }
            if (has_ticked || activity.has_grown_buffer.load(Relaxed))
                && !self.state.has_unread_body()
            {
                activity.has_grown_buffer.store(false, Relaxed);
                self.state.set_policy(policy);
                return Poll::Ready(IdleAction::ReleaseBuffers { deadline });
            }
        }
        let is_policy_set = self.state.set_policy_lazily(policy);
        let needs_timer = !is_policy_set || matches!(phase, Phase::Idle { .. } | Phase::Sending);
        if needs_timer && !self.is_timer_running {
            self.start_timer(cx, deadline);
        }
        Poll::Pending
    }

    fn select_policy(&self, phase: Phase) -> EvictionPolicy {
        match phase {
            Phase::Idle { since } => EvictionPolicy::IdleSince(since),
            Phase::Receiving | Phase::Listening => EvictionPolicy::LargestHolder,
            Phase::Sending if self.is_stalled() => EvictionPolicy::IdleSince(self.last_progress),
            Phase::Running | Phase::Sending => EvictionPolicy::Never,
        }
    }

    fn is_stalled(&self) -> bool {
        !self.state.socket_activity.has_written.load(Relaxed)
            && self.last_progress.elapsed() > SLOW_READER_IDLE_DELAY
    }

    fn start_timer(&mut self, cx: &mut Context, deadline: Option<Instant>) {
        let next_tick = Instant::now() + IDLE_DELAY.min(self.header_timeout);
        let next_tick = deadline.map_or(next_tick, |deadline| deadline.min(next_tick));
        self.timer.as_mut().reset(next_tick.into());
        self.is_timer_running = true;
        // This one poll must register the task's waker, even if its cooperative budget is used up.
        let timer = std::pin::pin!(tokio::task::unconstrained(self.timer.as_mut()));
        if timer.poll(cx).is_ready() {
            cx.waker().wake_by_ref();
        }
    }
}
