//! Routes each request to the code for its method.

use std::pin::pin;

use super::{complete, discovery, invoke, list, redirect, subscriptions};
use crate::protocol::{Listing, Method};
use crate::server::handler::Context;
use crate::server::middleware::{Chain, run_chain};
use crate::server::registry::FeatureCounts;
use crate::server::{Outcome, Reply, Server};
use crate::state::RequestClass;
use crate::tasks;

impl Method {
    /// False only for a ping, a discovery request or a list that involves no application callback.
    pub(crate) fn may_run_application_code(self, server: &Server) -> bool {
        let has_callbacks = || {
            let FeatureCounts { listers, filtered, .. } = server.registry().feature_counts;
            listers + filtered > 0
                || !server.config().middleware.is_empty()
                || !server.config().filters.is_empty()
                || server.config().tool_list.is_some()
                || server.config().lifecycle.has_load_hooks()
        };
        !matches!(self, Self::Ping | Self::InitializeOrDiscover | Self::List(_)) || has_callbacks()
    }

    /// Every method that may run a handler shares the limits of calls.
    pub(crate) fn get_request_class(self, server: &Server) -> RequestClass {
        match self {
            Self::Invoke(_) | Self::Complete => RequestClass::Call,
            Self::List(Listing::Resources) if server.registry().feature_counts.listers > 0 => {
                RequestClass::Call
            }
            Self::List(_) | Self::Subscribe if server.has_providers() => RequestClass::Call,
            Self::Listen => RequestClass::Subscription,
            _ => RequestClass::Control,
        }
    }
}

/// Runs the server's middleware, and then the code for the request's method.
pub(crate) async fn dispatch_request(ctx: &Context) -> Outcome {
    // The replica that forwarded a retry has run the middleware.
    if let Some(suspension_id) = ctx.call().source().suspension_id {
        return Box::pin(invoke::resume_forwarded(ctx, suspension_id)).await;
    }
    if !ctx.call().server().is_serving() {
        Box::pin(ctx.call().server().wait_until_serving(ctx.call())).await?;
    }
    if ctx.call().server().has_redirects() && ctx.call().method() == Method::Invoke(Listing::Tools)
    {
        Box::pin(redirect::apply_redirect(ctx)).await;
    }
    if ctx.call().server().config().middleware.is_empty() {
        return route_request(ctx).await;
    }
    run_chain(ctx.clone(), Chain::Server, |ctx| Box::pin(async move { route_request(&ctx).await }))
        .await
}

async fn route_request(ctx: &Context) -> Outcome {
    match ctx.call().method() {
        Method::Invoke(listing) => invoke::invoke_item(ctx, listing).await,
        Method::InitializeOrDiscover => Ok(discovery::describe_server(ctx)),
        Method::Ping => Ok(Reply::empty()),
        // These are boxed to keep the future of every call small.
        Method::List(listing) => {
            Box::pin(apply_backpressure(ctx, list::list_items(ctx, listing))).await
        }
        Method::Task => Box::pin(apply_backpressure(ctx, tasks::serve_task_request(ctx))).await,
        Method::Complete => Box::pin(complete::complete_argument(ctx)).await,
        Method::Listen => Box::pin(subscriptions::serve_subscription(ctx)).await,
        Method::SetLevel | Method::Subscribe | Method::Unsubscribe => {
            Box::pin(subscriptions::change_session(ctx)).await
        }
    }
}

async fn apply_backpressure(ctx: &Context, work: impl Future<Output = Outcome> + Send) -> Outcome {
    match ctx.call().get_backpressure() {
        Some(backpressure) => backpressure.run(ctx.call(), pin!(work)).await,
        None => work.await,
    }
}
