//! Read access to a call's request.

use std::sync::Arc;

use super::{Call, CancellationSignal};
use crate::protocol::{JsonObject, Method, Request, RequestId, Revision, meta_key};
use crate::server::registry::Entry;
use crate::server::span::SpanSlot;
use crate::server::{Peer, RequestSource};
use crate::state::InputRequestTable;

impl Call {
    pub(crate) fn peer(&self) -> &Peer {
        &self.peer
    }

    pub(crate) fn id(&self) -> &RequestId {
        &self.id
    }

    pub(crate) fn request(&self) -> &Request {
        self.redirected_request.get().map_or(&self.request, |request| request)
    }

    /// Serves `request` in place of the one that was sent.
    pub(crate) fn redirect(&self, request: Request) {
        self.redirected_request.get_or_init(|| Box::new(request));
    }

    pub(crate) fn method(&self) -> Method {
        self.method
    }

    pub(crate) fn revision(&self) -> Revision {
        self.revision
    }

    pub(crate) fn source(&self) -> &RequestSource {
        &self.source
    }

    pub(crate) fn cancellation(&self) -> &CancellationSignal {
        &self.cancellation
    }

    pub(crate) fn span_slot(&self) -> &SpanSlot {
        &self.span_slot
    }

    pub(crate) fn input_requests(&self) -> &InputRequestTable {
        self.input_requests.get_or_init(Box::default)
    }

    pub(crate) fn entry(&self) -> Option<&Arc<Entry>> {
        self.entry.get()
    }

    /// Records the item that the request was authorized for.
    pub(crate) fn set_entry(&self, entry: Arc<Entry>) -> &Arc<Entry> {
        self.entry.get_or_init(|| entry)
    }

    /// The client capabilities in the request's `_meta`.
    pub(crate) fn get_stated_capabilities(&self) -> &JsonObject {
        self.capabilities.get_or_init(|| {
            let json = self.request.meta(meta_key::CAPABILITIES).unwrap_or("{}");
            crate::json::parse(json).unwrap_or_default()
        })
    }
}
