//! Drives a call to its final result, through `input_required` round trips and task polling.

use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use mcp_fn_core::json;
use mcp_fn_core::protocol::RpcError;
use mcp_fn_core::protocol::lenient::{self, Fields};
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use super::Session;
use super::exchange::{Call, Reply};
use crate::error::Error;
use crate::notification::{Notification, Progress};
use crate::raw::{RawHandler, RawInputRequest};

/// The maximum number of `input_required` round trips in one call.
const MAX_ROUND_TRIPS: usize = 1000;
/// The maximum number of input requests in one result, for a raw handler.
const MAX_CONCURRENT_INPUT_REQUESTS: usize = 256;
/// The minimum delay before a poll, or before a retry that has no input responses.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(10);
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Input requests, or their responses, by key.
type InputMap = BTreeMap<String, Box<RawValue>>;

struct Task {
    status: String,
    status_message: Option<String>,
    poll_interval_ms: Option<f64>,
    input_requests: InputMap,
    result: Option<String>,
    error: Option<RpcError>,
}

impl Task {
    fn from_fields(fields: &Fields) -> Result<Self, Error> {
        Ok(Self {
            status: read_task_field(fields, "status")?,
            status_message: fields.read("statusMessage"),
            poll_interval_ms: fields.get("pollIntervalMs"),
            input_requests: fields.get("inputRequests").unwrap_or_default(),
            result: fields.get_raw("result").map(String::from),
            error: fields.get_raw("error").map(lenient::read_error),
        })
    }
}

fn read_task_field(fields: &Fields, key: &str) -> Result<String, Error> {
    fields.read(key).ok_or_else(|| Error::Unexpected(format!("the task has no valid `{key}`")))
}

/// Whether every `resultType` at any depth is `complete`. This avoids a second parse of most
/// results.
fn has_only_complete_result_types(result: &str) -> bool {
    const KEY: &str = "\"resultType\"";
    static FINDER: std::sync::LazyLock<memchr::memmem::Finder> =
        std::sync::LazyLock::new(|| memchr::memmem::Finder::new(KEY));
    FINDER
        .find_iter(result.as_bytes())
        .all(|index| result[index + KEY.len()..].starts_with(":\"complete\""))
}

/// Guard that cancels a task if it is dropped before the task reaches a terminal status.
struct CancelTaskGuard<'a> {
    session: &'a Arc<Session>,
    task_id: Option<&'a str>,
}

impl Drop for CancelTaskGuard<'_> {
    fn drop(&mut self) {
        let Self { session, task_id: Some(id) } = *self else { return };
        let params = json::build_object(|params| params.write_string("taskId", id));
        let call = Call { name: Some(id), ..Call::new("tasks/cancel", &params, Duration::ZERO) };
        session.send_in_background(session.encode_call(Some(session.allocate_id()), call));
    }
}

fn parse_input_response(response: Result<String, RpcError>) -> Result<Box<RawValue>, Error> {
    let response = response.map_err(|error| Error::Unanswered(error.to_string()))?;
    RawValue::from_string(response).map_err(Error::from_deserialization_error)
}

/// Runs `handler` for all `requests` at once, so that it can pass them on in one round trip.
async fn handle_concurrently(
    handler: &dyn RawHandler,
    requests: InputMap,
) -> Result<InputMap, Error> {
    if requests.len() > MAX_CONCURRENT_INPUT_REQUESTS {
        let message = format!("a result has over {MAX_CONCURRENT_INPUT_REQUESTS} input requests");
        return Err(Error::Unexpected(message));
    }
    let start = |(key, request): (String, Box<RawValue>)| {
        let future =
            handler.handle_input_request(RawInputRequest::parse(Some(&key), request.get()));
        (key, future)
    };
    let mut pending: Vec<_> = requests.into_iter().map(start).collect();
    let mut responses = InputMap::new();
    poll_fn(|cx| {
        for (key, mut future) in std::mem::take(&mut pending) {
            match future.as_mut().poll(cx) {
                Poll::Ready(response) => {
                    drop(responses.insert(key, parse_input_response(response)?))
                }
                Poll::Pending => pending.push((key, future)),
            }
        }
        if pending.is_empty() {
            Poll::Ready(Ok(std::mem::take(&mut responses)))
        } else {
            Poll::Pending
        }
    })
    .await
}

impl Session {
    /// Sends `call`, and returns its final result. The caller applies `total_timeout`.
    pub(crate) async fn complete_call(self: &Arc<Self>, call: Call<'_>) -> Result<Reply, Error> {
        let reply = self.send_request(call).await?;
        if !self.revision().is_stateless() || has_only_complete_result_types(reply.text()) {
            return Ok(reply);
        }
        Box::pin(self.continue_call(call, reply)).await
    }

    /// Continues `call` from its interim `reply`, and returns the final result.
    async fn continue_call(
        self: &Arc<Self>,
        call: Call<'_>,
        mut reply: Reply,
    ) -> Result<Reply, Error> {
        for round_index in 0..MAX_ROUND_TRIPS {
            let fields = reply.read_fields()?;
            match fields.read::<String>("resultType").as_deref() {
                None | Some("complete") => return Ok(reply),
                Some("task") if call.method == "tools/call" => {
                    if call.raw.is_some() {
                        return Ok(Reply::TaskHandle(json::slice_first_value(reply.text()).into()));
                    }
                    return self.wait_for_task(call, &reply).await;
                }
                Some("task") => {
                    let message = format!("a task is not a valid result of {}", call.method);
                    return Err(Error::Unexpected(message));
                }
                Some("input_required") => {}
                Some(other) => {
                    let other = json::truncate_for_error(other);
                    return Err(Error::Unexpected(format!("unknown result type `{other}`")));
                }
            }
            let responses = self
                .handle_input_requests(call, fields.get("inputRequests").unwrap_or_default())
                .await?;
            if responses.is_empty() {
                sleep(DEFAULT_POLL_INTERVAL.min(MIN_POLL_INTERVAL * (1 << round_index.min(7))))
                    .await;
            }
            let params = json::build_object(|params| {
                params.merge_members(call.params);
                params.write_optional(
                    "inputResponses",
                    Some(&responses).filter(|_| !responses.is_empty()),
                );
                if let Some(state) = fields.get_raw("requestState") {
                    params.write_raw("requestState", state);
                }
            });
            reply = self.send_request(Call { params: &params, ..call }).await?;
        }
        Err(Error::Unexpected(format!(
            "the server still required input after {MAX_ROUND_TRIPS} rounds"
        )))
    }

    async fn handle_input_requests(
        &self,
        call: Call<'_>,
        mut requests: InputMap,
    ) -> Result<InputMap, Error> {
        if let Some(handler) = call.get_raw_handler().or(self.settings.raw_handler.as_ref()) {
            return handle_concurrently(&**handler, requests).await;
        }
        for request in requests.values_mut() {
            let response = self.settings.handle_input_request(request.get(), self.revision()).await;
            *request = parse_input_response(response)?;
        }
        Ok(requests)
    }

    /// Polls the task that `handle` describes, and returns its result.
    pub(crate) async fn wait_for_task(
        self: &Arc<Self>,
        call: Call<'_>,
        handle: &Reply,
    ) -> Result<Reply, Error> {
        let fields = handle.read_fields()?;
        let id = read_task_field(&fields, "taskId")?;
        self.poll_task(call, id, Task::from_fields(&fields)?).await.map(Reply::TaskResult)
    }

    /// Cancels the task that `handle` describes, without waiting for the response.
    pub(crate) fn cancel_task(self: &Arc<Self>, handle: &Reply) {
        if let Ok(id) = handle.read_fields().and_then(|fields| read_task_field(&fields, "taskId")) {
            drop(CancelTaskGuard { session: self, task_id: Some(&id) });
        }
    }

    async fn poll_task(
        self: &Arc<Self>,
        call: Call<'_>,
        id: String,
        mut task: Task,
    ) -> Result<String, Error> {
        let params = json::build_object(|params| params.write_string("taskId", &id));
        let build_task_call =
            |method| Call { name: Some(&id), ..Call::new(method, &params, call.timeout) };
        let mut cancel_guard = CancelTaskGuard { session: self, task_id: Some(&id) };
        let mut handled_keys = BTreeSet::new();
        let mut last_message = None;
        loop {
            let outcome = match (&*task.status, task.result, task.error) {
                ("completed", Some(result), _) => Some(Ok(result)),
                ("failed", _, Some(error)) => Some(Err(Error::Rpc(error))),
                ("cancelled", ..) => Some(Err(Error::Cancelled)),
                // A task handle may have a terminal status and omit the outcome, which the first
                // poll returns.
                _ => None,
            };
            if let Some(outcome) = outcome {
                cancel_guard.task_id = None;
                return outcome;
            }
            if task.status_message.is_some() && task.status_message != last_message {
                last_message.clone_from(&task.status_message);
                if let Some(handler) = call.get_raw_handler() {
                    let params = json::build_object(|params| {
                        params.write_optional("message", last_message.as_ref())
                    });
                    handler.handle_notification("notifications/progress", &params);
                }
                let progress = Progress { done: None, total: None, message: task.status_message };
                self.notify_listeners(&Notification::Progress(progress.clone()));
                if let Some(listener) = call.progress {
                    listener(progress);
                }
            }
            // A poll may repeat an input request that already has a response.
            let mut requests = task.input_requests;
            requests.retain(|key, _| handled_keys.insert(key.clone()));
            if !requests.is_empty() {
                let responses = self.handle_input_requests(call, requests).await?;
                let params = json::build_object(|params| {
                    params.write_string("taskId", &id);
                    params.write_value("inputResponses", &responses);
                });
                self.send_with_retry(Call { params: &params, ..build_task_call("tasks/update") })
                    .await?;
            }
            sleep(self.get_poll_interval(task.poll_interval_ms)).await;
            task = Task::from_fields(
                &self.send_with_retry(build_task_call("tasks/get")).await?.read_fields()?,
            )?;
            if matches!(&*task.status, "completed" | "failed")
                && task.result.is_none()
                && task.error.is_none()
            {
                return Err(Error::Unexpected(format!("the task {} with no outcome", task.status)));
            }
        }
    }

    fn get_poll_interval(&self, suggested_ms: Option<f64>) -> Duration {
        let suggested = suggested_ms
            .and_then(|milliseconds| Duration::try_from_secs_f64(milliseconds / 1000.0).ok());
        if self.transport.is_in_process() {
            MIN_POLL_INTERVAL
        } else {
            suggested.unwrap_or(DEFAULT_POLL_INTERVAL).max(MIN_POLL_INTERVAL)
        }
    }

    /// Sends an idempotent request, and retries transient errors until `call.timeout` has elapsed.
    async fn send_with_retry(self: &Arc<Self>, call: Call<'_>) -> Result<Reply, Error> {
        let started_at = Instant::now();
        loop {
            match self.send_request(call).await {
                Err(error) if error.is_transient() && started_at.elapsed() < call.timeout => {
                    sleep(DEFAULT_POLL_INTERVAL).await;
                }
                Err(error) if error.is_transient() => {
                    return Err(Error::Interrupted("the task's server is unreachable".into()));
                }
                outcome => return outcome,
            }
        }
    }
}
