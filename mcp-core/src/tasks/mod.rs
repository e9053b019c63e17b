//! The tasks extension: a long-running call returns a handle that the client polls, updates and
//! cancels.
//!
//! The replica that runs a task writes its record, and any replica can read it. A replica that
//! detects that the runner's replica has stopped fails the task. The first terminal status that is
//! stored is final.

mod continuation;
mod reader;
mod record;
mod runner;

use std::time::Duration;

pub(crate) use continuation::run_continuation;
use reader::RecordReader;
use record::Record;
pub(crate) use runner::start_task;
use serde::Deserialize;

use crate::backend::Signal;
use crate::protocol::{
    Capability, RpcError, create_missing_capability_error, parse_input_responses,
};
use crate::replication::send_signal;
use crate::server::handler::Context;
use crate::server::{Denial, Outcome, Reply};

/// A longer id is reported as not found, without a backend lookup.
const MAX_TASK_ID_BYTES: usize = 64;

/// Serves `tasks/get`, `tasks/update` and `tasks/cancel`.
pub(crate) async fn serve_task_request(ctx: &Context) -> Outcome {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Params {
        task_id: String,
    }
    if !ctx.client_supports(Capability::Tasks) {
        return Err(create_missing_capability_error(Capability::Tasks));
    }
    let Params { task_id } = ctx.call().request().params()?;
    let mut reader = RecordReader::default();
    let record = load_task(ctx, &mut reader, &task_id).await?;
    let signal = match ctx.method() {
        "tasks/get" => {
            let reply = Reply::from_object(record.to_wire(&task_id));
            if record.has_ended() {
                send_signal(ctx.call().server(), &record.replica, Signal::TaskFetched(task_id));
            }
            return Ok(reply);
        }
        _ if record.has_ended() => return Ok(Reply::empty()),
        "tasks/cancel" => Signal::CancelTask(task_id.clone()),
        _ => Signal::UpdateTask(task_id.clone(), parse_input_responses(ctx.call().request())?),
    };
    send_signal(ctx.call().server(), &record.replica, signal);
    // The protocol allows the next poll to be stale. Waiting briefly for the change saves a round
    // trip.
    for delay in (0..8).map(|attempt| Duration::from_millis(1 << attempt)) {
        tokio::time::sleep(delay).await;
        if load_task(ctx, &mut reader, &task_id).await?.revision != record.revision {
            break;
        }
    }
    Ok(Reply::empty())
}

/// Loads the caller's task. A task of another caller is reported as not found.
async fn load_task(ctx: &Context, reader: &mut RecordReader, id: &str) -> Result<Record, RpcError> {
    let backend = ctx.call().server().backend();
    let mut read_record = async || {
        let stored = if id.len() <= MAX_TASK_ID_BYTES {
            reader.read_record(ctx.call(), id).await?
        } else {
            None
        };
        let record = stored.as_deref().map(Record::parse).transpose()?;
        let create_not_found_error =
            || RpcError::invalid_params("There is no such task. It may have expired.");
        let record = record.filter(|record| record.owner == ctx.call().get_owner_key());
        let record = record.ok_or_else(create_not_found_error)?;
        match ctx.call().server().authorize_task(
            &record.tool,
            &record.scopes,
            &ctx.call().source().access,
        ) {
            Ok(()) => Ok(record),
            Err(Denial::Hidden) => Err(create_not_found_error()),
            Err(Denial::InsufficientScope(error)) => Err(error),
        }
    };
    let mut record = read_record().await?;
    if record.has_ended() || backend.is_alive(&record.replica).await? {
        return Ok(record);
    }
    record.finish(Some(Err(RpcError::internal("The server that ran this task has stopped."))));
    if record.save(id, ctx.call().server()).await? {
        return Ok(record);
    }
    // The task finished just before its replica stopped.
    read_record().await
}
