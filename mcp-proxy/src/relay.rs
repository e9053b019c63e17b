//! Passes the upstream's messages to the client of one request.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use mcp_fn_client::{RawHandler, RawInputRequest, RawResponseFuture};
use mcp_fn_core::Context;
use mcp_fn_core::protocol::{LogLevel, RpcError};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::watch;

use crate::settings::RootsPolicy;
use crate::sync::{lock, race};

pub(crate) const ROOTS_METHOD: &str = "roots/list";

pub(crate) struct Relay {
    pub ctx: Context,
    roots_policy: RootsPolicy,
    /// The number of task status messages, which stands in for their missing progress value.
    status_count: AtomicU32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    has_ended: bool,
    /// Each pending input request holds a receiver, and fails when this is dropped.
    input_requests: Option<watch::Sender<()>>,
    /// Whether an input request may belong to other work, and so must outlive this call's result.
    carries_foreign_input: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Progress {
    progress: Option<f64>,
    total: Option<f64>,
    #[serde(alias = "statusMessage")]
    message: Option<String>,
}

impl Relay {
    pub(crate) fn new(ctx: Context, roots_policy: RootsPolicy) -> Self {
        Self { ctx, roots_policy, status_count: AtomicU32::new(0), state: Mutex::default() }
    }

    pub(crate) fn mark_foreign_input(&self) {
        lock(&self.state).carries_foreign_input = true;
    }

    /// Waits for the responses to input requests that other work depends on.
    pub(crate) async fn wait_for_foreign_input(&self) {
        let input_requests = {
            let state = lock(&self.state);
            state.input_requests.clone().filter(|_| state.carries_foreign_input)
        };
        if let Some(input_requests) = input_requests {
            input_requests.closed().await;
        }
    }

    /// Fails the pending input requests, and any later ones.
    pub(crate) fn end(&self) {
        *lock(&self.state) = State { has_ended: true, ..State::default() };
    }

    fn report_progress(&self, params: &str) {
        let Ok(Progress { progress, total, message }) = serde_json::from_str(params) else {
            return;
        };
        let count_status = || f64::from(self.status_count.fetch_add(1, Ordering::Relaxed) + 1);
        match (progress, message) {
            (progress, Some(message)) => {
                self.ctx.progress_message(progress.unwrap_or_else(count_status), total, message);
            }
            (Some(progress), None) => self.ctx.progress(progress, total),
            (None, None) => {}
        }
    }
}

impl RawHandler for Relay {
    fn handle_notification(&self, method: &str, params: &str) {
        let is_forwarded = match classify_notification(method, params) {
            NotificationKind::Progress | NotificationKind::TaskStatus => {
                return self.report_progress(params);
            }
            NotificationKind::Change => false,
            NotificationKind::Log(level) => {
                self.ctx.log_level().is_some_and(|min_level| level >= min_level)
            }
            // The stateless revision has no such notification.
            NotificationKind::Other if method == "notifications/elicitation/complete" => {
                !self.ctx.revision().is_stateless()
            }
            NotificationKind::Other => true,
        };
        if is_forwarded && let Ok(params) = serde_json::from_str::<&RawValue>(params) {
            // This fails only if `params` is not an object, which no client would accept.
            let _ = self.ctx.notify(method, &params);
        }
    }

    fn handle_input_request(&self, request: RawInputRequest) -> RawResponseFuture {
        let RawInputRequest { key, method, params, .. } = request;
        if method == ROOTS_METHOD && !self.roots_policy.allows(&self.ctx) {
            return reject(RpcError::method_not_found(&method));
        }
        let mut state = lock(&self.state);
        if state.has_ended {
            return reject(create_ended_error());
        }
        let mut ended = state.input_requests.get_or_insert_default().subscribe();
        let ctx = self.ctx.clone();
        Box::pin(async move {
            let key = key.as_deref().or_else(|| method.split('/').next()).unwrap_or_default();
            let response = async {
                let response = ctx.request_input_json(key, &method, &params).await;
                response.map_err(|error| RpcError::internal(error.to_string()))
            };
            race(response, async {
                let _ = ended.changed().await;
                Err(create_ended_error())
            })
            .await
        })
    }
}

pub(crate) fn reject(error: RpcError) -> RawResponseFuture {
    Box::pin(async { Err(error) })
}

fn create_ended_error() -> RpcError {
    RpcError::internal("The call that this request belongs to has ended.")
}

pub(crate) enum NotificationKind {
    Progress,
    TaskStatus,
    /// A list or a resource has changed, which the client's subscriptions report.
    Change,
    Log(LogLevel),
    Other,
}

pub(crate) fn classify_notification(method: &str, params: &str) -> NotificationKind {
    #[derive(Deserialize)]
    struct Log {
        level: LogLevel,
    }
    match method.strip_prefix("notifications/").unwrap_or_default() {
        "progress" => NotificationKind::Progress,
        "tasks/status" | "tasks" => NotificationKind::TaskStatus,
        "tools/list_changed"
        | "resources/list_changed"
        | "prompts/list_changed"
        | "resources/updated" => NotificationKind::Change,
        "message" => NotificationKind::Log(
            serde_json::from_str(params).map_or(LogLevel::Info, |Log { level }| level),
        ),
        _ => NotificationKind::Other,
    }
}
