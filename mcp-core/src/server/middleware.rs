//! Middleware chains, and the rate limit that is built on them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::handler::{Context, mask_error};
use super::timeout::{TimeoutScope, run_with_timeout};
use super::{Call, Outcome, Reply};
use crate::executor::{with_coop_budget, without_coop_budget};
use crate::json::truncate_for_error;
use crate::protocol::{Listing, Method, RpcError, ToolResult};
use crate::util::{BoxFuture, RateLimit, lock};

pub(crate) type Middleware =
    Arc<dyn Fn(Context, Next) -> BoxFuture<'static, Outcome> + Send + Sync>;

/// The function that a chain runs after its last middleware.
pub(crate) type Terminal = fn(Context) -> BoxFuture<'static, Outcome>;

pub(crate) fn box_middleware<F: Future<Output = Outcome> + Send + 'static>(
    middleware: impl Fn(Context, Next) -> F + Send + Sync + 'static,
) -> Middleware {
    Arc::new(move |ctx, next| Box::pin(middleware(ctx, next)))
}

#[derive(Clone, Copy)]
pub(crate) enum Chain {
    /// The middleware of the outermost server.
    Server,
    /// The middleware of the context's item, and of the mounted servers that it came from.
    Item,
}

/// The remainder of a middleware chain: later middleware, and then the handler.
#[must_use = "the handler runs only if `run` is awaited"]
pub struct Next {
    ctx: Context,
    chain: Chain,
    index: usize,
    terminal: Terminal,
}

/// Runs `terminal` inside the middleware of `chain`.
pub(crate) fn run_chain(
    ctx: Context,
    chain: Chain,
    terminal: Terminal,
) -> BoxFuture<'static, Outcome> {
    Box::pin(async move {
        let future = Next { ctx: ctx.clone(), chain, index: 0, terminal }.run();
        with_coop_budget(ctx.call().peer().runtime(), future).await
    })
}

impl Next {
    /// Continues the request.
    pub fn run(self) -> BoxFuture<'static, Result<Reply, RpcError>> {
        let Self { ctx, chain, index, terminal } = self;
        let middleware = match chain {
            Chain::Server => ctx.call().server().config().middleware.get(index),
            Chain::Item => ctx.get_entry().and_then(|entry| entry.item.middleware.get(index)),
        };
        match middleware {
            Some(middleware) => middleware(
                ctx.clone(),
                Self { ctx: ctx.clone(), chain, index: index + 1, terminal },
            ),
            None => Box::pin(without_coop_budget(terminal(ctx))),
        }
    }

    /// Replaces the arguments of a tool or prompt, for later middleware and the handler. They are
    /// validated and coerced like a client's. `arguments` serializes to an object.
    pub fn with_arguments(self, arguments: &(impl Serialize + ?Sized)) -> Result<Self, RpcError> {
        let call = self.ctx.call();
        if !matches!(call.method(), Method::Invoke(Listing::Tools | Listing::Prompts)) {
            let method = truncate_for_error(self.ctx.method());
            return Err(RpcError::internal(format!("{method} has no arguments to replace.")));
        }
        let json = serde_json::to_string(arguments).map_err(|error| {
            RpcError::internal(mask_error("with_arguments", &error.to_string()))
        })?;
        let max_depth = call.server().limits().nesting;
        let request = call.request().replace_params(&[("arguments", &json)], max_depth)?;
        Ok(Self { ctx: self.ctx.with_request(request), ..self })
    }

    /// Continues the request for at most `duration`, even if its handler blocks.
    ///
    /// The timer restarts after each input response, and stops once the call has become a task. On
    /// expiry an async handler is dropped, and a synchronous one sees `is_cancelled`.
    #[doc(alias = "timeout")]
    pub async fn run_within(self, duration: Duration) -> Result<Reply, RpcError> {
        self.run_with_timeout(duration, TimeoutScope::Request).await
    }

    pub(crate) async fn run_with_timeout(self, duration: Duration, scope: TimeoutScope) -> Outcome {
        run_with_timeout(Arc::clone(self.ctx.call()), duration, scope, async { self.run().await })
            .await
    }
}

impl std::fmt::Debug for Next {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Next").field("ctx", &self.ctx).finish_non_exhaustive()
    }
}

/// Allows each caller a burst of `call_count` calls, which refills evenly over `period`.
pub(crate) fn create_rate_limiter(call_count: u32, period: Duration) -> Middleware {
    let rate = RateLimit { interval: period / call_count.max(1), burst: call_count };
    let refill_times = Mutex::new(HashMap::<String, Instant>::new());
    box_middleware(move |ctx: Context, next: Next| {
        let call = ctx.call();
        let mut refill_times = lock(&refill_times);
        if refill_times.len() == refill_times.capacity() {
            refill_times.retain(|_, refill_time| *refill_time > Instant::now());
        }
        // A retry is part of a call that was counted, and one with an invalid state runs nothing.
        let permission = if call.is_retry() || !matches!(call.method(), Method::Invoke(_)) {
            Ok(())
        } else {
            rate.try_acquire(refill_times.entry(call.get_owner_key()).or_insert_with(Instant::now))
        };
        async move {
            let Err(delay) = permission else { return next.run().await };
            let period = humantime::format_duration(period);
            let seconds = delay.as_secs_f64().ceil();
            let message = format!(
                "Rate limit reached: {call_count} calls in {period}. Try again in {seconds} s."
            );
            reject(ctx.call(), RpcError::new(RpcError::BUSY, message))
        }
    })
}

/// An `isError` result for a tool call, which the model can act on, and otherwise `error` itself.
pub(crate) fn reject(call: &Call, error: RpcError) -> Outcome {
    if call.request().method() == "tools/call" {
        Ok(ToolResult::error(error.message()).into())
    } else {
        Err(error)
    }
}
