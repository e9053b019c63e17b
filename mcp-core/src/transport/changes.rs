//! Change notifications for a client that has opened with `initialize`.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::mpsc;

use super::Connection;
use super::local::FinalMessageSink;
use crate::identity::Access;
use crate::protocol::handshake::{DEFAULT_LOG_LEVEL, MAX_SUBSCRIPTIONS};
use crate::protocol::{Change, Handshake, Incoming, RequestId, RpcError, encode};
use crate::server::{MessageSink, OutboundMessage, RequestSource};
use crate::uri_template::normalize::SpellingIndex;
use crate::util::lock;

/// The subscriptions of a session, which change while it is being notified.
struct SessionSubscriptions {
    connection: Connection,
    /// The index of the subscriptions in one version of the handshake.
    cached_index: Mutex<(Weak<Handshake>, SpellingIndex)>,
}

impl SessionSubscriptions {
    /// The notifications for `change`: one for each spelling under which its URI is subscribed.
    fn list_notifications(&self, change: &Change) -> Vec<Change> {
        let Some(handshake) = self.connection.handshake() else { return Vec::new() };
        let min_level = handshake.log_level.unwrap_or(DEFAULT_LOG_LEVEL);
        let uri = match change {
            Change::Updated(uri) => uri,
            Change::Notification { level: Some(level), .. } if *level < min_level => {
                return Vec::new();
            }
            _ => return vec![change.clone()],
        };
        let (version, index) = &mut *lock(&self.cached_index);
        if version.as_ptr() != Arc::as_ptr(&handshake) {
            *version = Arc::downgrade(&handshake);
            *index = SpellingIndex::new(&handshake.subscriptions);
        }
        let spellings = index.find_spellings(&handshake.subscriptions, uri);
        spellings.map(|spelling| Change::Updated(spelling.into())).collect()
    }

    /// A notification for every list and every subscribed resource.
    fn list_all_notifications(&self) -> Vec<Change> {
        let handshake = self.connection.handshake();
        let uris = handshake.iter().flat_map(|handshake| &handshake.subscriptions);
        let updates = uris.map(|uri| Change::Updated(uri.as_str().into()));
        [Change::Tools, Change::Resources, Change::Prompts].into_iter().chain(updates).collect()
    }
}

impl Connection {
    /// Sends change notifications to a client that has opened with `initialize`, from this call
    /// until the future is dropped. It never resolves.
    pub fn forward_changes(
        &self,
        sink: Arc<dyn MessageSink>,
    ) -> impl Future<Output = ()> + Send + use<> {
        self.forward_changes_to(RequestSource::new(sink, Access::Local), false)
    }

    /// Like [`forward_changes`](Self::forward_changes), for a stream that has a token of its own.
    ///
    /// An update is sent only if `source` may subscribe to its resource, and the future resolves if
    /// the server is too busy to decide that. If `is_reconnect`, the client is first notified of
    /// every list and subscription, since it may have missed changes.
    pub fn forward_changes_to(
        &self,
        source: RequestSource,
        is_reconnect: bool,
    ) -> impl Future<Output = ()> + Send + use<> {
        let session = Arc::new(SessionSubscriptions {
            connection: self.clone(),
            cached_index: Mutex::default(),
        });
        let filter_session = Arc::clone(&session);
        let subscription = (self.server().subscribers())
            .subscribe(self.peer.get_caller(&source.access), move |change| {
                !filter_session.list_notifications(change).is_empty()
            });
        let mut notifications =
            if is_reconnect { session.list_all_notifications() } else { Vec::new() };
        async move {
            let mut authorized_uris = HashSet::new();
            loop {
                for notification in notifications {
                    if let Change::Updated(uri) = &notification
                        && source.access.identity().is_some()
                        && !authorized_uris.contains(uri)
                    {
                        match session.connection.repeat_subscription(uri, &source).await {
                            Ok(()) => authorized_uris.insert(Arc::clone(uri)),
                            Err(RpcError::BUSY | RpcError::UNAVAILABLE) => return,
                            Err(_) => continue,
                        };
                    }
                    let json = notification.encode_notification(None);
                    source.sink.send(OutboundMessage::ServerInitiated(json));
                }
                let changes = subscription.receive_changes(|| source.sink.congestion()).await;
                notifications =
                    changes.iter().flat_map(|change| session.list_notifications(change)).collect();
                // Bounds the set for a client that subscribes and unsubscribes without end.
                if authorized_uris.len() > MAX_SUBSCRIPTIONS {
                    authorized_uris.clear();
                }
            }
        }
    }

    /// Serves `resources/subscribe` for `source` on a copy of this session, so that scopes, filters
    /// and middleware decide as for any request. The error is a JSON-RPC error code.
    async fn repeat_subscription(&self, uri: &str, source: &RequestSource) -> Result<(), i32> {
        let copy = self.server().connect_in(self.peer.runtime().clone());
        copy.set_caller(self.peer.get_caller(&source.access));
        copy.restore(self.handshake().ok_or(RpcError::INVALID_REQUEST)?);
        let (sender, mut replies) = mpsc::unbounded_channel();
        let sink = Arc::new(FinalMessageSink(sender));
        let source = RequestSource { sink, session: None, is_one_way: true, ..source.clone() };
        let request =
            encode::encode_request(Some(&RequestId::Number(0)), "resources/subscribe", |params| {
                params.write_string("uri", uri);
            });
        if let Some(job) = copy.receive(Incoming::parse(request, usize::MAX), &source) {
            job.spawn();
        }
        match replies.recv().await {
            Some(OutboundMessage::Reply { error, .. }) => error.map_or(Ok(()), Err),
            _ => Err(RpcError::UNAVAILABLE),
        }
    }
}
