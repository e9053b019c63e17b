//! Keeps a task's record up to date while its call runs.
//!
//! The handler stays in the future of its call, inside the middleware. The runner is a separate
//! tokio task, so a blocked handler delays neither progress nor cancellation.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::{oneshot, watch};
use tokio::time::sleep;

use super::record::{Record, Status};
use crate::executor::run_blocking;
use crate::protocol::{InputRequest, RpcError};
use crate::server::handler::Context;
use crate::server::registry::Entry;
use crate::server::{Outcome, Reply, RunningTask};
use crate::state::{KeyReuse, Registration, TaskCharges};
use crate::util::{Latch, generate_random_id, race};

const SAVE_RETRY_DELAY: Duration = Duration::from_millis(250);

/// Stores a new task and replies with its handle. The call's outcome then becomes the task's.
pub(crate) async fn start_task(ctx: &Context, entry: &Entry) -> Result<(), RpcError> {
    let call = ctx.call();
    let server = call.server();
    let status_message = Arc::new(watch::Sender::new(None));
    let task = RunningTask {
        call: Arc::clone(call),
        status_message: Arc::clone(&status_message),
        cancelled: Latch::default(),
    };
    let (registration, charges) = server.tasks().admit(
        generate_random_id(),
        task,
        call.source().caller,
        entry.backpressure.get_last_task_result_bytes(),
    )?;
    let id = &registration.id;
    let record = Record::new(call, entry);
    record.save(id, server).await?;
    let Some(outcome) = call.detach_as_task(&Reply::from_interim("task", record.to_wire(id)))
    else {
        server.backend().remove_task(id).await?;
        return Err(RpcError::internal("The call was cancelled."));
    };
    let messages = status_message.subscribe();
    call.redirect_progress(status_message);
    call.input_requests().enable_requests(KeyReuse::Never);
    let runner = Runner { registration, record };
    call.peer().runtime().spawn(runner.run(charges, outcome, messages));
    Ok(())
}

struct Runner {
    registration: Registration<RunningTask>,
    record: Record,
}

enum Event {
    Finished(Outcome),
    Cancelled,
    Changed,
}

impl Runner {
    async fn run(
        mut self,
        charges: TaskCharges,
        outcome: oneshot::Receiver<Outcome>,
        messages: watch::Receiver<Option<String>>,
    ) {
        let task = Arc::clone(&self.registration.task);
        let outcome = self.track_status(outcome, messages).await;
        let call = &task.call;
        if !call.is_closed() {
            call.abort();
        }
        call.input_requests().close();

        let result = match outcome {
            Some(Ok(reply)) => {
                let call = Arc::clone(call);
                let encoded = run_blocking(move || reply.encode_task_result(&call)).await;
                Some(encoded.unwrap_or_else(|| Err(create_lost_result_error())))
            }
            Some(Err(error)) => Some(Err(error)),
            None => None,
        };
        let result_bytes = result.iter().flatten().map(String::len).sum();
        let backend = Arc::clone(call.server().backend());
        let runtime = call.peer().runtime().clone();
        let remove_record = move |id: String| {
            let backend = Arc::clone(&backend);
            // If the store is unavailable, the record stays until it expires.
            runtime.spawn(async move { backend.remove_task(&id).await });
        };
        let id = &self.registration.id;
        call.server().tasks().finish(id, charges, result_bytes, remove_record);
        self.record.finish(result);
        // The result exists only here until the store has it.
        let deadline = Instant::now() + call.server().limits().task_lifetime;
        while !self.save().await && Instant::now() < deadline {
            sleep(SAVE_RETRY_DELAY).await;
        }
    }

    /// Stores each change of status until the task ends. `None` if it was cancelled.
    async fn track_status(
        &mut self,
        mut outcome: oneshot::Receiver<Outcome>,
        mut messages: watch::Receiver<Option<String>>,
    ) -> Option<Outcome> {
        let task = Arc::clone(&self.registration.task);
        let limits = task.call.server().limits();
        let input_requests = task.call.input_requests();
        // A periodic save keeps a long task from expiring while it runs.
        let save_interval = (limits.task_lifetime / 2).min(limits.answer_timeout / 4);
        let mut is_saved = true;
        let mut waiting_since = None::<Instant>;
        loop {
            let finished = async {
                let outcome = (&mut outcome).await;
                Event::Finished(outcome.unwrap_or_else(|_| Err(create_lost_result_error())))
            };
            let cancelled = async {
                task.cancelled.wait().await;
                Event::Cancelled
            };
            let changed = async {
                let timer = sleep(if is_saved { save_interval } else { SAVE_RETRY_DELAY });
                let message_changed = async { drop(messages.changed().await) };
                race(race(input_requests.wait_for_request(), timer), message_changed).await;
                Event::Changed
            };
            match race(race(finished, cancelled), changed).await {
                Event::Finished(outcome) => return Some(outcome),
                Event::Cancelled => return None,
                Event::Changed => {}
            }
            let pending_requests = input_requests.collect_for_sending();
            let previous_revision = self.record.revision;
            self.record.message = messages.borrow_and_update().clone();
            self.record.set_status(if pending_requests.is_empty() {
                Status::Working
            } else {
                Status::InputRequired(InputRequest::encode_input_requests(&pending_requests))
            });
            if self.record.revision != previous_revision {
                waiting_since = (!pending_requests.is_empty()).then(Instant::now);
            }
            if waiting_since.is_some_and(|wait_start| wait_start.elapsed() >= limits.answer_timeout)
            {
                let message = "The task's input request was not answered in time.";
                return Some(Err(RpcError::internal(message)));
            }
            is_saved = self.save().await;
        }
    }

    /// Returns whether the store was available.
    async fn save(&mut self) -> bool {
        let task = &self.registration.task;
        self.record.updated = SystemTime::now();
        let saved = self.record.save(&self.registration.id, task.call.server()).await;
        if matches!(saved, Ok(false)) {
            // This replica sent no heartbeat for so long that another has failed the task.
            task.cancelled.set();
        }
        saved.is_ok()
    }
}

fn create_lost_result_error() -> RpcError {
    RpcError::internal("The task ended with no result. It may have run.")
}
