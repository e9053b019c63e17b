//! Runs a tool, resource, prompt or custom method: authorizes it, fills its parameters, calls it.

use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::Arc;

use super::{arguments, list};
use crate::executor::with_coop_budget;
use crate::input::{self, Retry};
use crate::protocol::{AskError, Capability, Listing, RpcError, ToolResult};
use crate::server::WorkGuard;
use crate::server::handler::{
    Context, Output, Slots, Started, ToolError, ToolErrorKind, mask_error,
};
use crate::server::middleware::{Chain, run_chain};
use crate::server::registry::{Entry, Kind, TaskSupport};
use crate::server::reply::{Continuation, ReplyBody};
use crate::server::{Outcome, Reply, SharedHandler};
use crate::state::KeyReuse;
use crate::tasks;
use crate::uri_template::Variables;
use crate::util::{BoxFuture, catch_panic};

pub(super) async fn invoke_item(ctx: &Context, listing: Listing) -> Outcome {
    let (entry, variables) = match find_target(ctx, listing) {
        Ok(target) => target,
        Err(error) => {
            (Box::pin(find_provided_target(ctx, listing, error)).await?, Variables::default())
        }
    };
    if let Some(error) = &ctx.call().source().deferred_error {
        return Err(RpcError::clone(error));
    }
    let entry = ctx.call().set_entry(entry);
    if entry.item.middleware.is_empty() {
        run_item(ctx, entry, variables).await
    } else {
        run_chain(ctx.clone(), Chain::Item, run_item_after_middleware).await
    }
}

fn find_target(ctx: &Context, listing: Listing) -> Result<(Arc<Entry>, Variables<'_>), RpcError> {
    let call = ctx.call();
    let get_target = |field| {
        let create_missing_error =
            || RpcError::invalid_params(format!("`{field}` must be a string."));
        call.request().target().ok_or_else(create_missing_error)
    };
    let entry = match listing {
        Listing::Resources | Listing::Templates => return call.find_resource(get_target("uri")?),
        Listing::Tools => call.find_item(Kind::Tool, get_target("name")?)?,
        Listing::Prompts => call.find_item(Kind::Prompt, get_target("name")?)?,
        Listing::Methods => call.find_item(Kind::Method, ctx.method())?,
    };
    Ok((entry, Variables::default()))
}

async fn find_provided_target(
    ctx: &Context,
    listing: Listing,
    error: RpcError,
) -> Result<Arc<Entry>, RpcError> {
    let (kind, key) = match (listing, ctx.target()) {
        (Listing::Tools, Some(name)) => (Kind::Tool, name),
        (Listing::Prompts, Some(name)) => (Kind::Prompt, name),
        (Listing::Resources | Listing::Templates, Some(uri)) => (Kind::Resource, uri),
        _ => return Err(error),
    };
    ctx.find_provided_entry(kind, key, error).await
}

fn run_item_after_middleware(ctx: Context) -> BoxFuture<'static, Outcome> {
    Box::pin(async move {
        let entry = ctx.get_entry().ok_or_else(|| RpcError::method_not_found(ctx.method()))?;
        run_item(&ctx, entry, entry.extract_variables(ctx.target().unwrap_or_default())).await
    })
}

async fn run_item(ctx: &Context, entry: &Arc<Entry>, variables: Variables<'_>) -> Outcome {
    let work = pin!(async {
        let result = catch_panic(pin!(prepare_and_run(ctx, entry, variables))).await;
        match map_handler_result(ctx, entry, result)? {
            Reply(ReplyBody::Continuation(rest)) => Box::pin(continue_as_task(ctx, rest)).await,
            reply => Ok(reply),
        }
    });
    entry.backpressure.run(ctx.call(), work).await
}

/// Serves a retry that another replica has forwarded.
pub(super) async fn resume_forwarded(ctx: &Context, suspension_id: u64) -> Outcome {
    match input::resume_locally(ctx, suspension_id).await? {
        Reply(ReplyBody::Continuation(rest)) => continue_as_task(ctx, rest).await,
        reply => Ok(reply),
    }
}

async fn continue_as_task(ctx: &Context, continuation: Continuation) -> Outcome {
    let entry = ctx.call().set_entry(Arc::clone(&continuation.entry));
    let result = catch_panic(pin!(tasks::run_continuation(ctx, continuation))).await;
    map_handler_result(ctx, entry, result)
}

/// Reads the arguments and the `#[ask]` responses, and then runs the handler.
async fn prepare_and_run(
    ctx: &Context,
    entry: &Arc<Entry>,
    variables: Variables<'_>,
) -> Result<Reply, ToolError> {
    let call = ctx.call();
    let signature = &entry.signature;
    let is_task = entry.item.task.is_some() && ctx.client_supports(Capability::Tasks);
    if entry.item.task == Some(TaskSupport::Required) && !is_task {
        return Err(AskError::unsupported(Capability::Tasks, call.revision()).into());
    }
    // The rare branches are boxed to keep the future of every call small.
    let retry =
        if call.is_retry() { Box::pin(input::process_retry(ctx)).await? } else { Retry::First };
    if let Retry::Resumed(reply) = retry {
        return Ok(reply);
    }
    let mut slots = arguments::read_arguments(ctx, entry, &variables)?;
    // This also rejects a state for `#[ask]` parameters that the item no longer has.
    if (signature.has_elicitations() || matches!(retry, Retry::BeforeHandler { .. }))
        && let ControlFlow::Break(input_required) =
            Box::pin(input::resolve_ask_parameters(ctx, signature, &mut slots, retry)).await?
    {
        return Ok(input_required);
    }
    if is_task {
        Box::pin(tasks::start_task(ctx, entry)).await?;
    } else if call.has_rounds()
        && signature.can_request_input()
        && ctx.client_accepts_input_requests()
    {
        return Ok(Box::pin(input::run_round(ctx, share_handler(ctx, entry, slots))).await?);
    }
    run_handler(ctx, entry, slots).await
}

/// Wraps the handler's future so that it can outlive this request.
fn share_handler(ctx: &Context, entry: &Arc<Entry>, slots: Slots) -> Arc<SharedHandler> {
    let call = Arc::clone(ctx.call());
    call.input_requests().enable_requests(KeyReuse::AfterResponse);
    let work_guard = WorkGuard::new(Arc::clone(&call));
    let ctx = ctx.clone();
    let entry = Arc::clone(entry);
    let future = async move {
        let _work_guard = work_guard;
        let cancellation = ctx.call().cancellation();
        let handler = pin!(run_handler(&ctx, &entry, slots));
        match cancellation.run_until(cancellation.as_flag(), pin!(catch_panic(handler))).await {
            Some(result) => map_handler_result(&ctx, &entry, result),
            None => Err(RpcError::internal("The call was stopped.")),
        }
    };
    SharedHandler::new(call, Box::pin(tracing::Instrument::in_current_span(future)))
}

async fn run_handler(ctx: &Context, entry: &Entry, slots: Slots) -> Result<Reply, ToolError> {
    let call = ctx.call();
    let values = entry.signature.run_extractors(slots, ctx).await?;
    let output = match (entry.item.handler)(values) {
        Started::Done(output) => output,
        Started::Running(future) => with_coop_budget(call.peer().runtime(), future).await,
    };
    Ok(Reply(match output? {
        Output::Tool(mut result) | Output::Reply(Reply(ReplyBody::Tool(mut result))) => {
            entry.finalize_tool_result(&mut result);
            ReplyBody::Tool(result)
        }
        Output::Resource(None) => {
            return Err(call
                .create_unknown_resource_error(ctx.target().unwrap_or_default())
                .into());
        }
        Output::Resource(Some(mut result))
        | Output::Reply(Reply(ReplyBody::Resource(mut result, _))) => {
            entry.finalize_resource_result(&mut result, ctx.target().unwrap_or_default());
            ReplyBody::Resource(result, list::get_cache_hint(call.server(), entry))
        }
        Output::Prompt(result) => ReplyBody::Prompt(result),
        Output::Json(object) => ReplyBody::Json(object),
        Output::Reply(Reply(body)) => body,
    }))
}

/// Converts a handler error or panic to an `isError` result for a tool, and to a JSON-RPC error
/// otherwise. A panic in a task is a JSON-RPC error too, which fails the task.
fn map_handler_result(
    ctx: &Context,
    entry: &Entry,
    result: Result<Result<Reply, ToolError>, String>,
) -> Outcome {
    let fails_task = result.is_err() && ctx.call().is_task();
    let error = match result.unwrap_or_else(|panic| Err(ToolError::masked(panic))) {
        Ok(reply) => return Ok(reply),
        Err(error) => error.map(&entry.item.error_mappers),
    };
    if entry.item.kind != Kind::Tool
        || fails_task
        || matches!(error.kind, ToolErrorKind::Protocol(_))
    {
        return Err(to_protocol_error(entry, error));
    }
    Ok(ToolResult::error(to_protocol_error(entry, error).message()).into())
}

pub(super) fn to_protocol_error(entry: &Entry, error: ToolError) -> RpcError {
    match error.map(&entry.item.error_mappers).kind {
        ToolErrorKind::Protocol(error) => error,
        ToolErrorKind::Exposed(text) => RpcError::internal(text),
        ToolErrorKind::Masked(details) => {
            RpcError::internal(mask_error(&entry.item.to_string(), &details))
        }
    }
}
