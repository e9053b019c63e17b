//! Forwards one request, and follows it if the upstream makes it a task.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mcp_fn_client::{Error, RawOutcome, RawRequest, RawResult, RawTask};
use mcp_fn_core::protocol::{Capability, JsonObject, RpcError};
use mcp_fn_core::{Context, Reply, ToolError};
use serde_json::{Value, json};

use crate::connection::{Exchange, Lease};
use crate::error::translate_error;
use crate::params::UpstreamParams;
use crate::pool::Pool;

/// What a request is for, as the upstream names it.
pub(crate) struct Target {
    /// The member of `params` that names it.
    pub member: &'static str,
    /// The JSON text of that member.
    pub json: String,
    /// The name or URI, for a method that repeats it in an HTTP header.
    pub name: Option<String>,
    /// Whether it is a tool that runs only as a task of revision 2025-11-25.
    pub requires_task: bool,
}

/// Sends the request of `ctx` through its caller's connection, and returns the upstream's result.
pub(crate) async fn forward_request(
    pool: &Arc<Pool>,
    ctx: &Context,
    target: &Target,
) -> Result<Reply, ToolError> {
    let upstream_name = &pool.settings.name;
    let lease = pool.acquire(ctx).await.map_err(|error| error.into_tool_error(upstream_name))?;
    let is_session_task = target.requires_task && !lease.is_stateless();
    let replacements = [(target.member, &*target.json), ("task", "{}")];
    let params = UpstreamParams::new(ctx, &replacements[..if is_session_task { 2 } else { 1 }])?;
    let outcome = send_request(pool, &lease, ctx, target, &params).await;
    let task = match outcome.map_err(|error| translate_error(error, upstream_name, ctx))? {
        RawOutcome::Task(task) => UpstreamTask::Stateless(task),
        RawOutcome::Complete(result) => {
            match is_session_task.then(|| find_task_id(&result)).flatten() {
                Some(id) => UpstreamTask::Session(SessionTask::new(pool, &lease, id)),
                None => return to_reply(Ok(result), upstream_name, ctx),
            }
        }
    };
    let upstream_name = upstream_name.clone();
    let wait_for_task =
        async move |ctx: Context| to_reply(task.wait(&lease, &ctx).await, &upstream_name, &ctx);
    Box::pin(ctx.continue_as_task(wait_for_task)).await
}

async fn send_request(
    pool: &Pool,
    lease: &Lease,
    ctx: &Context,
    target: &Target,
    params: &UpstreamParams,
) -> Result<RawOutcome, Error> {
    let exchange = Exchange::begin(lease, ctx);
    if lease.needs_roots(ctx) {
        Box::pin(exchange.synchronize_roots()).await;
    }
    let handler = exchange.get_handler();
    let mut capabilities = lease.is_stateless().then(|| ctx.client_capabilities_json());
    if capabilities.is_some()
        && ctx.client_supports(Capability::Roots)
        && !pool.settings.roots_policy.allows(ctx)
    {
        capabilities = capabilities.map(|json| edit_capabilities(&json, remove_roots));
    }
    let mut request = RawRequest::new(ctx.method(), &params.json);
    request.target = target.name.as_deref();
    request.meta = params.meta.as_deref();
    request.capabilities = capabilities.as_deref();
    request.log_level = ctx.log_level();
    request.wants_progress = params.wants_progress;
    request.handler = Some(&handler);
    let mut outcome = lease.client.request_raw(request).await;
    // The upstream rejected the call before running it. This client's revision has no way to
    // declare tasks, so the proxy waits for the task in its place.
    if !ctx.revision().is_stateless() && outcome.as_ref().is_err_and(is_task_required) {
        let with_tasks = edit_capabilities(request.capabilities.unwrap_or("{}"), add_tasks);
        let mut request = request;
        request.capabilities = Some(&with_tasks);
        outcome = Box::pin(lease.client.request_raw(request)).await;
    }
    if let Ok(_) | Err(Error::Rpc(_)) = &outcome {
        lease.has_served.store(true, Ordering::Relaxed);
        exchange.finish().await;
    }
    if let Err(error) = &outcome {
        Box::pin(lease.retire_if_broken(error)).await;
    }
    outcome
}

fn to_reply(
    result: Result<RawResult, Error>,
    upstream_name: &str,
    ctx: &Context,
) -> Result<Reply, ToolError> {
    let translate = |error| translate_error(error, upstream_name, ctx);
    Ok(Reply::from_json(result.map_err(translate)?.to_raw_value().map_err(translate)?)?)
}

fn is_task_required(error: &Error) -> bool {
    let Error::Rpc(error) = error else { return false };
    error.code() == RpcError::MISSING_CAPABILITY
        && error
            .data()
            .is_some_and(|data| data["requiredCapabilities"] == Capability::Tasks.declaration())
}

fn edit_capabilities(json: &str, edit: fn(&mut JsonObject)) -> Cow<'static, str> {
    let mut capabilities = serde_json::from_str(json).unwrap_or_default();
    edit(&mut capabilities);
    Value::Object(capabilities).to_string().into()
}

fn remove_roots(capabilities: &mut JsonObject) {
    capabilities.remove("roots");
}

fn add_tasks(capabilities: &mut JsonObject) {
    capabilities.insert("extensions".into(), Capability::Tasks.declaration()["extensions"].take());
}

fn find_task_id(result: &RawResult) -> Option<Value> {
    let mut result: Value = serde_json::from_str(result.to_raw_value().ok()?.get()).ok()?;
    Some(result.get_mut("task")?.get_mut("taskId")?.take())
}

/// A task on the upstream, which is cancelled if it is dropped before it ends.
enum UpstreamTask {
    Stateless(RawTask),
    Session(SessionTask),
}

impl UpstreamTask {
    async fn wait(self, lease: &Lease, ctx: &Context) -> Result<RawResult, Error> {
        let exchange = Exchange::begin(lease, ctx);
        let handler = exchange.get_handler();
        let result = match self {
            Self::Stateless(task) => task.wait(&handler).await,
            Self::Session(mut task) => {
                let mut request = RawRequest::new("tasks/result", &task.params);
                request.handler = Some(&handler);
                // The upstream responds when the task has ended, and reports no progress until then.
                let outcome = lease.client.with_timeout(Duration::MAX).request_raw(request).await;
                task.cancellation = None;
                match outcome? {
                    RawOutcome::Complete(result) => Ok(result),
                    RawOutcome::Task(task) => task.wait(&handler).await,
                }
            }
        };
        exchange.finish().await;
        result
    }
}

/// A task of revision 2025-11-25.
struct SessionTask {
    /// The JSON text of the parameters that name it.
    params: String,
    /// What cancelling it needs, until it has ended.
    cancellation: Option<(Arc<Pool>, Lease)>,
}

impl SessionTask {
    fn new(pool: &Arc<Pool>, lease: &Lease, id: Value) -> Self {
        let params = json!({ "taskId": id }).to_string();
        Self { params, cancellation: Some((Arc::clone(pool), lease.clone())) }
    }
}

impl Drop for SessionTask {
    fn drop(&mut self) {
        let Some((pool, lease)) = self.cancellation.take() else { return };
        let params = std::mem::take(&mut self.params);
        pool.spawn(async move {
            // If this fails, the task expires on the upstream.
            let _ = lease.client.request_raw(RawRequest::new("tasks/cancel", &params)).await;
        });
    }
}
