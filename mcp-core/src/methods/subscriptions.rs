//! `subscriptions/listen`, and the methods that change a session's subscriptions and log level.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::invoke::to_protocol_error;
use crate::caller::Caller;
use crate::protocol::handshake::{check_subscriptions, parse_log_level};
use crate::protocol::{
    Capability, Change, JsonObject, Method, RpcError, SessionChange,
    create_missing_capability_error, encode, meta_key,
};
use crate::server::handler::Context;
use crate::server::middleware::{Chain, run_chain};
use crate::server::registry::{Entry, Kind};
use crate::server::{ItemProvider, MountedProvider, Outcome, Reply};
use crate::uri_template::normalize::{SpellingIndex, unify_spelling};
use crate::util::race;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SubscriptionFilter {
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    tools_list_changed: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    resources_list_changed: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    prompts_list_changed: bool,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    resource_subscriptions: BTreeSet<String>,
    /// Never acknowledged, since the server sends no task notifications.
    #[serde(default, skip_serializing)]
    task_ids: Option<serde::de::IgnoredAny>,
}

/// Guard that ends a subscription at the resource's provider when it is dropped.
struct ProviderSubscription {
    provider: Option<Arc<dyn ItemProvider>>,
    caller: Caller,
    uri: String,
}

impl Drop for ProviderSubscription {
    fn drop(&mut self) {
        if let Some(provider) = &self.provider {
            provider.unsubscribe(&self.caller, &self.uri);
        }
    }
}

/// What one `subscriptions/listen` request receives.
struct Listener {
    filter: SubscriptionFilter,
    index: SpellingIndex,
}

impl Listener {
    fn find_spellings(&self, unified_uri: &str) -> impl Iterator<Item = &str> {
        self.index.find_spellings(&self.filter.resource_subscriptions, unified_uri)
    }

    fn is_subscribed_to(&self, change: &Change) -> bool {
        match change {
            Change::Tools => self.filter.tools_list_changed,
            Change::Resources => self.filter.resources_list_changed,
            Change::Prompts => self.filter.prompts_list_changed,
            Change::Updated(uri) => self.find_spellings(uri).next().is_some(),
            Change::Notification { .. } => false,
        }
    }
}

/// The subscription of the session that `uri` denotes: that spelling, or else another.
fn find_subscription(ctx: &Context, uri: &str) -> Option<String> {
    let subscriptions = &ctx.call().peer().handshake()?.subscriptions;
    let unified = unify_spelling(uri);
    let find_other_spelling =
        || subscriptions.iter().find(|other| unify_spelling(other) == unified);
    subscriptions.get(uri).or_else(find_other_spelling).cloned()
}

/// Checks that the caller may read the resource at `uri`, including through the resource's
/// middleware, and returns its entry.
async fn authorize_subscription(ctx: &Context, uri: &str) -> Result<Arc<Entry>, RpcError> {
    let entry = match ctx.call().find_resource(uri) {
        Ok((entry, _)) => entry,
        Err(error) => ctx.find_provided_entry(Kind::Resource, uri, error).await?,
    };
    let ctx = ctx.for_resource(&entry, uri);
    run_chain(ctx, Chain::Item, |_| Box::pin(async { Ok(Reply::empty()) })).await?;
    Ok(entry)
}

async fn subscribe_at_provider(
    ctx: &Context,
    entry: &Entry,
    uri: &str,
) -> Result<Option<ProviderSubscription>, RpcError> {
    let Some(MountedProvider { provider, .. }) = ctx.call().server().find_provider(entry) else {
        return Ok(None);
    };
    provider.subscribe(ctx, uri).await.map_err(|error| to_protocol_error(entry, error))?;
    Ok(Some(ProviderSubscription {
        provider: Some(provider),
        caller: ctx.caller(),
        uri: uri.into(),
    }))
}

/// Resolves when the caller's token expires.
async fn wait_for_token_expiry(ctx: &Context) {
    match ctx.call().source().access.identity().and_then(|identity| identity.expires_at()) {
        Some(expiry) => {
            tokio::time::sleep(expiry.duration_since(SystemTime::now()).unwrap_or_default()).await;
        }
        None => std::future::pending().await,
    }
}

/// Serves `subscriptions/listen`, until it is cancelled, its connection closes or its token expires.
pub(super) async fn serve_subscription(ctx: &Context) -> Outcome {
    #[derive(Deserialize)]
    struct Params {
        notifications: SubscriptionFilter,
    }
    let Params { notifications: mut filter } = ctx.call().request().params()?;
    if filter.task_ids.is_some() && !ctx.client_supports(Capability::Tasks) {
        return Err(create_missing_capability_error(Capability::Tasks));
    }
    let uris = std::mem::take(&mut filter.resource_subscriptions);
    for uri in &uris {
        check_subscriptions(uris.len(), uri)?;
    }
    let mut provider_subscriptions = Vec::new();
    for uri in uris {
        if let Ok(entry) = authorize_subscription(ctx, &uri).await
            && let Ok(subscription) = subscribe_at_provider(ctx, &entry, &uri).await
        {
            provider_subscriptions.extend(subscription);
            filter.resource_subscriptions.insert(uri);
        }
    }
    let call = ctx.call();
    let id = ctx.request_id();
    let acknowledgement =
        encode::encode_request(None, "notifications/subscriptions/acknowledged", |params| {
            params.write_value("notifications", &filter);
            params.write_object("_meta", |meta| meta.write_value(meta_key::SUBSCRIPTION_ID, id));
        });
    let listener =
        Arc::new(Listener { index: SpellingIndex::new(&filter.resource_subscriptions), filter });
    let filter_listener = Arc::clone(&listener);
    let subscribers = call.server().subscribers();
    let subscription =
        subscribers.subscribe(ctx.caller(), move |change| filter_listener.is_subscribed_to(change));
    call.send(acknowledgement);
    let send = |change: &Change| match change {
        Change::Updated(uri) => {
            for spelling in listener.find_spellings(uri) {
                call.send(Change::Updated(spelling.into()).encode_notification(Some(id)));
            }
        }
        _ => {
            call.send(change.encode_notification(Some(id)));
        }
    };
    let ended = race(call.peer().wait_for_closing(), wait_for_token_expiry(ctx));
    race(subscription.deliver(|| call.source().sink.congestion(), send), ended).await;
    let id = serde_json::to_value(id).unwrap_or_default();
    Ok(Reply::from_meta(JsonObject::from_iter([(meta_key::SUBSCRIPTION_ID.to_owned(), id)])))
}

pub(super) async fn change_session(ctx: &Context) -> Outcome {
    let method = ctx.call().method();
    let get_uri =
        || ctx.target().ok_or_else(|| RpcError::invalid_params("`uri` must be a string."));
    let handshake = ctx.call().peer().handshake();
    let was_subscribed = |uri: &str| {
        handshake.as_ref().is_some_and(|handshake| handshake.subscriptions.contains(uri))
    };
    let mut provider_subscription = None;
    let change = match method {
        Method::SetLevel => SessionChange::LogLevel(parse_log_level(ctx.call().request())?),
        Method::Unsubscribe => {
            let uri = get_uri()?;
            SessionChange::Unsubscribe(find_subscription(ctx, uri).unwrap_or_else(|| uri.into()))
        }
        _ => {
            let entry = authorize_subscription(ctx, get_uri()?).await?;
            if !was_subscribed(get_uri()?) {
                provider_subscription = subscribe_at_provider(ctx, &entry, get_uri()?).await?;
            }
            SessionChange::Subscribe(get_uri()?.into())
        }
    };
    if let Some(recorder) = &ctx.call().source().session {
        recorder.record(&change).await?;
    }
    // The log level was applied on arrival, so that it holds for pipelined calls.
    if method != Method::SetLevel {
        ctx.call().peer().change_session(&change)?;
    }
    // The session now holds the subscription, until it unsubscribes.
    if let Some(subscription) = &mut provider_subscription {
        subscription.provider = None;
    }
    if let SessionChange::Unsubscribe(uri) = &change
        && was_subscribed(uri)
    {
        for mounted in ctx.call().server().list_providers() {
            mounted.provider.unsubscribe(&ctx.caller(), uri);
        }
    }
    Ok(Reply::empty())
}
