//! The channel from a handler's thread to the task that writes the call's response.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use mcp_fn_core::transport::{MessageSink, OutboundMessage};
use mcp_fn_core::util::{BoxFuture, lock};
use tokio::sync::Notify;

use crate::output::{ChargedBytes, ResponseBuffer};

/// The capacity of a listener's channel. While one notification is queued, the core merges further
/// changes into a set.
pub(crate) const LISTENER_CAPACITY: usize = 0;

/// An item of a [`ResponseChannel`].
pub(crate) enum ChannelMessage {
    /// A notification, or a request to the client.
    ServerInitiated(ChargedBytes),
    Reply {
        json: ChargedBytes,
        error_code: Option<i32>,
    },
    Cancelled,
    /// The handler requests that the connection close, so that the client resumes on another.
    Disconnect,
}

pub(crate) struct ResponseChannel {
    buffer: Arc<ResponseBuffer>,
    state: Mutex<ChannelState>,
    drained: Notify,
    /// The size of queued server-initiated messages above which the channel reports congestion.
    capacity: usize,
}

#[derive(Default)]
struct ChannelState {
    /// Separate from `overflow`, so that a single reply needs no allocation.
    front: Option<ChannelMessage>,
    overflow: VecDeque<ChannelMessage>,
    server_initiated_bytes: usize,
    receiver_waker: Option<Waker>,
    is_closed: bool,
}

impl ChannelMessage {
    fn count_server_initiated_bytes(&self) -> usize {
        match self {
            Self::ServerInitiated(json) => json.bytes.capacity(),
            _ => 0,
        }
    }
}

impl ResponseChannel {
    /// Opens a channel whose messages are charged to `buffer`.
    pub(crate) fn open(buffer: &Arc<ResponseBuffer>, capacity: usize) -> ChannelReceiver {
        let buffer = Arc::clone(buffer);
        ChannelReceiver(Arc::new(Self {
            buffer,
            state: Mutex::default(),
            drained: Notify::new(),
            capacity,
        }))
    }

    pub(crate) fn push(&self, message: ChannelMessage) {
        let mut state = lock(&self.state);
        if state.is_closed {
            return;
        }
        state.server_initiated_bytes += message.count_server_initiated_bytes();
        match state.front {
            None => state.front = Some(message),
            Some(_) => state.overflow.push_back(message),
        }
        let waker = state.receiver_waker.take();
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    fn is_full(&self) -> bool {
        lock(&self.state).server_initiated_bytes > self.capacity
    }

    fn pop(&self, state: &mut ChannelState) -> Option<ChannelMessage> {
        let next_message = state.overflow.pop_front();
        let message = std::mem::replace(&mut state.front, next_message)?;
        if state.server_initiated_bytes > self.capacity {
            self.drained.notify_waiters();
        }
        state.server_initiated_bytes -= message.count_server_initiated_bytes();
        Some(message)
    }

    async fn wait_for_capacity(&self) {
        loop {
            let drained = self.drained.notified();
            if !self.is_full() {
                return;
            }
            drained.await;
        }
    }
}

impl MessageSink for ResponseChannel {
    fn send(&self, message: OutboundMessage) {
        self.push(match message {
            OutboundMessage::ServerInitiated(json) => {
                ChannelMessage::ServerInitiated(self.buffer.charge(json))
            }
            OutboundMessage::Reply { json, error } => {
                ChannelMessage::Reply { json: self.buffer.charge_reply(json), error_code: error }
            }
            OutboundMessage::Cancelled => ChannelMessage::Cancelled,
        });
    }

    fn congestion(&self) -> Option<BoxFuture<'_, ()>> {
        self.is_full().then(|| Box::pin(self.wait_for_capacity()) as _)
    }
}

/// The receiving end of a channel. Once it is dropped, messages are discarded.
pub(crate) struct ChannelReceiver(Arc<ResponseChannel>);

impl ChannelReceiver {
    pub(crate) fn clone_sender(&self) -> Arc<ResponseChannel> {
        Arc::clone(&self.0)
    }

    pub(crate) fn get_buffer(&self) -> &Arc<ResponseBuffer> {
        &self.0.buffer
    }

    pub(crate) async fn recv(&self) -> ChannelMessage {
        poll_fn(|cx| {
            let mut state = lock(&self.0.state);
            self.0.pop(&mut state).map(Poll::Ready).unwrap_or_else(|| {
                state.receiver_waker = Some(cx.waker().clone());
                Poll::Pending
            })
        })
        .await
    }
}

impl Drop for ChannelReceiver {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.is_closed = true;
        state.receiver_waker = None;
        while self.0.pop(&mut state).is_some() {}
    }
}
