//! The pending input requests of one call on the stateless revision.

use std::collections::HashSet;
use std::sync::Mutex;

use futures_lite::future::yield_now;
use tokio::sync::{Notify, oneshot};

use crate::protocol::{AskError, InputRequest, InputResponses};
use crate::util::lock;

/// The handler adds requests. The current round, or the task's runner, sends them to the client.
#[derive(Default)]
pub(crate) struct InputRequestTable {
    state: Mutex<State>,
    request_added: Notify,
}

/// When a request's key may be used again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum KeyReuse {
    AfterResponse,
    /// For a task, whose client may repeat an earlier response.
    Never,
}

#[derive(Default)]
struct State {
    pending: Vec<PendingRequest>,
    /// Whether a round or a task's runner forwards the requests.
    is_enabled: bool,
    /// Every key that has been used, under [`KeyReuse::Never`].
    used_keys: Option<HashSet<String>>,
    /// Whether the handler has added all the requests that it awaits concurrently.
    is_batch_complete: bool,
}

struct PendingRequest {
    request: InputRequest,
    response_sender: oneshot::Sender<String>,
    /// Until the request is sent, a response with its key belongs to an earlier request.
    is_sent: bool,
}

impl PendingRequest {
    fn is_awaited(&self) -> bool {
        !self.response_sender.is_closed()
    }
}

impl State {
    /// Returns `base_key`, with a numeric suffix if it is in use.
    fn allocate_key(&mut self, base_key: &str) -> String {
        let mut key = base_key.to_owned();
        let mut suffix = 1;
        while self.pending.iter().any(|pending| pending.request.key == key)
            || self.used_keys.as_mut().is_some_and(|used_keys| !used_keys.insert(key.clone()))
        {
            suffix += 1;
            key = format!("{base_key}-{suffix}");
        }
        key
    }
}

impl InputRequestTable {
    /// Adds `request`, and waits for the raw JSON of its response.
    pub(crate) async fn request_input(
        &self,
        mut request: InputRequest,
    ) -> Result<String, AskError> {
        let (response_sender, response_receiver) = oneshot::channel();
        {
            let mut state = lock(&self.state);
            if !state.is_enabled {
                return Err(AskError::Unfit(
                    "only a running tool, resource or prompt can ask".into(),
                ));
            }
            state.pending.retain(PendingRequest::is_awaited);
            request.key = state.allocate_key(&request.key);
            state.pending.push(PendingRequest { request, response_sender, is_sent: false });
        }
        // Yielding once lets the futures that are joined with this one add their requests.
        yield_now().await;
        lock(&self.state).is_batch_complete = true;
        self.request_added.notify_one();
        response_receiver.await.map_err(|_| AskError::Unanswered("the call has ended".into()))
    }

    /// Allows the handler to add requests.
    pub(crate) fn enable_requests(&self, key_reuse: KeyReuse) {
        let mut state = lock(&self.state);
        state.is_enabled = true;
        state.used_keys = (key_reuse == KeyReuse::Never).then(HashSet::new);
    }

    /// Fails the pending requests, and any later ones.
    pub(crate) fn close(&self) {
        let mut state = lock(&self.state);
        state.is_enabled = false;
        state.pending.clear();
    }

    /// Whether [`collect_for_sending`](Self::collect_for_sending) would return any request.
    pub(crate) fn has_pending(&self) -> bool {
        let state = lock(&self.state);
        state.is_batch_complete && state.pending.iter().any(PendingRequest::is_awaited)
    }

    /// Returns the requests that await a response, and marks them as sent.
    pub(crate) fn collect_for_sending(&self) -> Vec<InputRequest> {
        let mut state = lock(&self.state);
        let mut requests = Vec::new();
        if state.is_batch_complete {
            for pending in state.pending.iter_mut().filter(|pending| pending.is_awaited()) {
                pending.is_sent = true;
                requests.push(pending.request.clone());
            }
        }
        requests
    }

    /// Waits until the handler has added a request.
    pub(crate) async fn wait_for_request(&self) {
        self.request_added.notified().await;
    }

    /// Delivers the responses to requests that were sent, and ignores all others.
    pub(crate) fn deliver_responses(&self, mut responses: InputResponses) {
        let mut state = lock(&self.state);
        for pending in std::mem::take(&mut state.pending) {
            match responses.remove(&pending.request.key).filter(|_| pending.is_sent) {
                // The handler may have dropped the receiver.
                Some(response) => drop(pending.response_sender.send(response.get().into())),
                None => state.pending.push(pending),
            }
        }
        state.is_batch_complete = !state.pending.is_empty();
    }
}
