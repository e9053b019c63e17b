//! Collects the replies to a batch into one JSON array.

use std::sync::{Arc, Mutex};

use crate::protocol::{Incoming, Revision, RpcError, encode};
use crate::server::{MessageSink, OutboundMessage};
use crate::util::{BoxFuture, lock};

pub(super) struct BatchSink {
    sink: Arc<dyn MessageSink>,
    byte_limit: usize,
    state: Mutex<BatchState>,
}

struct BatchState {
    pending_count: usize,
    /// The replies so far, without the closing bracket.
    array: Vec<u8>,
}

impl BatchSink {
    pub(super) fn new(sink: Arc<dyn MessageSink>, pending_count: usize, byte_limit: usize) -> Self {
        Self {
            sink,
            byte_limit,
            state: Mutex::new(BatchState { pending_count, array: Vec::new() }),
        }
    }

    /// Creates the error that replaces a `reply` which would exceed `byte_limit`.
    fn create_overflow_error(&self, reply: Vec<u8>) -> Vec<u8> {
        let id = match Incoming::parse(reply, usize::MAX) {
            Incoming::Response(response) => response.id,
            _ => None,
        };
        let limit = self.byte_limit;
        let message =
            format!("The request was served, but the batch's replies are over {limit} bytes.");
        encode::encode_error(id.as_ref(), &RpcError::internal(message), Revision::V2025_03_26)
    }
}

impl MessageSink for BatchSink {
    fn send(&self, message: OutboundMessage) {
        let mut state = lock(&self.state);
        let BatchState { pending_count, array } = &mut *state;
        match message {
            OutboundMessage::ServerInitiated(_) => return self.sink.send(message),
            OutboundMessage::Cancelled => {}
            OutboundMessage::Reply { json, .. } => {
                let is_over_limit = !array.is_empty() && array.len() + json.len() > self.byte_limit;
                let json = if is_over_limit { self.create_overflow_error(json) } else { json };
                array.push(if array.is_empty() { b'[' } else { b',' });
                array.extend_from_slice(&json);
            }
        }
        *pending_count -= 1;
        if *pending_count > 0 {
            return;
        }
        if array.is_empty() {
            self.sink.send(OutboundMessage::Cancelled);
        } else {
            array.push(b']');
            self.sink.send(OutboundMessage::Reply { json: std::mem::take(array), error: None });
        }
    }

    fn congestion(&self) -> Option<BoxFuture<'_, ()>> {
        self.sink.congestion()
    }
}
