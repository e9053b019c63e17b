//! Subscriptions to change notifications, with one API for stateless and session-based revisions.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_fn_core::util::{lock, race};
use serde_json::json;
use tokio::task::AbortHandle;

use super::Client;
use crate::error::Error;
use crate::notification::Change;
use crate::session::Session;
use crate::session::exchange::Call;
use crate::session::subscribers::{Subscriber, SubscriberRegistry};

/// A stream of changes on the server, until this is dropped.
///
/// Repeats of a queued change are coalesced. After an interrupted stream or a lost session, every
/// subscribed item is reported as changed.
#[must_use = "dropping a subscription ends it"]
pub struct Subscription {
    client: Client,
    subscriber: Arc<Subscriber>,
    listen_task: Option<AbortHandle>,
}

impl Subscription {
    pub(crate) async fn open(client: Client, uri: Option<&str>) -> Result<Self, Error> {
        let session = Arc::clone(client.session());
        let timeout = client.timeout;
        let subscriber = Arc::new(Subscriber { uri: uri.map(Into::into), ..Subscriber::default() });
        let mut subscription =
            Self { client, subscriber: Arc::clone(&subscriber), listen_task: None };
        if session.revision().is_stateless() {
            let mut status = subscriber.status.subscribe();
            subscription.listen_task =
                Some(session.spawn(run_listen_loop(Arc::clone(&session), subscriber)));
            let acknowledgement = async {
                let status = status.wait_for(Option::is_some).await;
                status.ok().and_then(|status| status.clone()).unwrap_or(Err(Error::Closed))
            };
            let acknowledgement =
                race(acknowledgement, async { Err(session.wait_for_close_reason().await) });
            tokio::time::timeout(timeout, acknowledgement)
                .await
                .map_err(|_| Error::Timeout(timeout))??;
        } else {
            session.subscribers.insert(session.allocate_id(), subscriber);
            if let Some(uri) = uri {
                let params = json!({ "uri": uri }).to_string();
                let _subscribe_guard = session.subscribers.subscribe_lock.lock().await;
                session.send_request(Call::new("resources/subscribe", &params, timeout)).await?;
            }
        }
        Ok(subscription)
    }

    /// Waits for the next change. Returns an error once the subscription has ended.
    pub async fn next(&mut self) -> Result<Change, Error> {
        let change = async {
            loop {
                if let Some(change) = lock(&self.subscriber.changes).pop_front() {
                    return Ok(change);
                }
                self.subscriber.changed.notified().await;
            }
        };
        let termination =
            race(self.subscriber.wait_for_failure(), self.client.session().wait_for_close_reason());
        race(change, async { Err(termination.await) }).await
    }
}

/// Keeps a `subscriptions/listen` request open, and sends another when it ends.
async fn run_listen_loop(session: Arc<Session>, subscriber: Arc<Subscriber>) {
    /// Removes the subscriber from the registry on drop, including when this task is aborted.
    struct RegistrationGuard<'a> {
        registry: &'a SubscriberRegistry,
        subscriber: &'a Arc<Subscriber>,
    }
    impl Drop for RegistrationGuard<'_> {
        fn drop(&mut self) {
            self.registry.remove(self.subscriber);
        }
    }
    let filter = match &subscriber.uri {
        Some(uri) => json!({ "resourceSubscriptions": [uri] }),
        None => json!({
            "toolsListChanged": true, "resourcesListChanged": true, "promptsListChanged": true,
        }),
    };
    let params = json!({ "notifications": filter }).to_string();
    loop {
        let id = session.allocate_id();
        let _registration =
            RegistrationGuard { registry: &session.subscribers, subscriber: &subscriber };
        session.subscribers.insert(id, Arc::clone(&subscriber));
        let call = Call::new("subscriptions/listen", &params, Duration::MAX);
        let error = session.send_once(id, call).await.err().unwrap_or(Error::Cancelled);
        let was_acknowledged = matches!(*subscriber.status.borrow(), Some(Ok(())));
        if !was_acknowledged || !(error.is_transient() || matches!(error, Error::Cancelled)) {
            subscriber.status.send_replace(Some(Err(error)));
            return;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Subscription").field("uri", &self.subscriber.uri).finish_non_exhaustive()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let session = self.client.session();
        session.subscribers.remove(&self.subscriber);
        if let Some(listen_task) = &self.listen_task {
            listen_task.abort();
        } else if let Some(uri) = self.subscriber.uri.clone() {
            session.spawn(unsubscribe_resource(Arc::clone(session), uri, self.client.timeout));
        }
    }
}

async fn unsubscribe_resource(session: Arc<Session>, uri: String, timeout: Duration) {
    let _subscribe_guard = session.subscribers.subscribe_lock.lock().await;
    if !session.subscribers.list_uris().contains(&uri) {
        let params = json!({ "uri": uri }).to_string();
        // If this fails, later notifications match no subscriber and are discarded.
        let _ = session.send_request(Call::new("resources/unsubscribe", &params, timeout)).await;
    }
}
