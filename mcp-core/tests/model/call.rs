//! A call's state machine: one last message, nothing after it, and every charge released.

#[allow(dead_code, reason = "the models use a part of it")]
#[path = "../../src/server/call/state.rs"]
mod state;

use std::sync::Arc;

use shuttle::rand::Rng;
use shuttle::thread;
use state::{CallGuard, CallState, HasCallState, MemoryDuringWait, WorkGuard};
use tokio::sync::oneshot;
use tokio::sync::oneshot::error::TryRecvError;

use crate::accounting::{Budget, CallerId};
use crate::check_schedules;
use crate::state::Admitted;
use crate::util::sync::{Mutex, lock};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Message {
    Progress,
    Result,
    TimeoutError,
    DroppedError,
    Cancelled,
    TaskHandle,
}

struct Call {
    state: CallState<()>,
    sent: Mutex<Vec<Message>>,
    budget: Budget,
    caller: CallerId,
}

impl HasCallState for Call {
    type Outcome = ();

    fn get_state(&self) -> &CallState<()> {
        &self.state
    }

    fn send_dropped_error(&self) {
        self.send(Message::DroppedError);
    }
}

impl Call {
    /// A call whose queue slot, permit and memory are each one unit of its budget.
    fn admit_to_queue() -> (Arc<Self>, CallGuard<Arc<Self>>) {
        let budget = Budget::new("units", 10);
        let caller = CallerId::unique();
        let state = CallState::new(
            Admitted::Queued(budget.charge(caller, 1)),
            Some(budget.charge(caller, 1)),
        );
        let call = Arc::new(Self { state, sent: Mutex::default(), budget, caller });
        (Arc::clone(&call), CallGuard::new(call))
    }

    fn start(&self) {
        self.state.start(self.budget.charge(self.caller, 1));
    }

    fn send(&self, message: Message) {
        lock(&self.sent).push(message);
    }

    fn wait_for_client(&self) {
        if self.state.begin_wait(MemoryDuringWait::Release) {
            let charge = || self.budget.charge(self.caller, 1);
            self.state.end_wait(charge, charge);
        }
    }

    fn assert_ended_once(&self) {
        let sent = lock(&self.sent);
        let (last, earlier) = sent.split_last().expect("no last message was sent");
        assert_ne!(*last, Message::Progress, "{sent:?}");
        assert!(earlier.iter().all(|&message| message == Message::Progress), "{sent:?}");
        assert_eq!(self.budget.total(), 0);
    }
}

fn flip_coin() -> bool {
    shuttle::rand::thread_rng().gen_bool(0.5)
}

#[test]
fn of_a_result_a_timeout_a_cancellation_and_a_drop_exactly_one_is_sent() {
    check_schedules(|| {
        let (call, guard) = Call::admit_to_queue();
        thread::scope(|scope| {
            for message in [Message::TimeoutError, Message::Cancelled] {
                let call = &call;
                scope.spawn(move || flip_coin() && call.state.close(|| call.send(message)));
            }
            scope.spawn(|| call.state.send_if_open(|| call.send(Message::Progress)));
            scope.spawn(|| call.wait_for_client());
            if flip_coin() {
                call.start();
            }
            if flip_coin() {
                guard.finish(|| call.send(Message::Result));
            } else {
                drop(guard);
            }
        });
        call.assert_ended_once();
    });
}

#[test]
fn after_joined_waits_the_call_holds_one_permit_until_its_last_guard_is_dropped() {
    check_schedules(|| {
        let (call, guard) = Call::admit_to_queue();
        call.start();
        let work_guard = WorkGuard::new(Arc::clone(&call));
        thread::scope(|scope| {
            scope.spawn(|| call.wait_for_client());
            scope.spawn(|| call.wait_for_client());
            guard.finish(|| call.send(Message::Result));
        });
        assert_eq!(call.budget.total(), 2, "a permit and the memory");
        drop(work_guard);
        call.assert_ended_once();
    });
}

#[test]
fn a_tasks_runner_is_never_left_waiting() {
    check_schedules(|| {
        let (call, guard) = Call::admit_to_queue();
        call.start();
        let (sender, mut outcome) = oneshot::channel();
        thread::scope(|scope| {
            scope.spawn(|| call.state.close(|| call.send(Message::Cancelled)));
            scope.spawn(|| {
                call.state.take_task_sender().filter(|_| flip_coin()).map(|it| it.send(()))
            });
            call.state.detach(sender, || call.send(Message::TaskHandle));
            drop(guard);
        });
        assert_ne!(outcome.try_recv(), Err(TryRecvError::Empty));
        call.assert_ended_once();
    });
}
