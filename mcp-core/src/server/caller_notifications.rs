//! Notifications for one caller only.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::value::RawValue;

use super::Server;
use super::registry::Kind;
use crate::caller::Caller;
use crate::json;
use crate::protocol::{Change, LogLevel};

/// These reach only the streams that `caller` has open on this replica.
impl Server {
    /// [`list_changed`](Self::list_changed), for `caller` only.
    pub fn list_changed_for(&self, caller: &Caller, kind: Kind) {
        if let Some(change) = kind.to_list_change() {
            self.subscribers().publish_to(Some(caller), &change);
        }
    }

    /// [`resource_updated`](Self::resource_updated), for `caller` only.
    pub fn resource_updated_for(&self, caller: &Caller, uri: &str) {
        self.subscribers().publish_to(Some(caller), &Change::Updated(uri.into()));
    }

    /// Sends a notification that belongs to no request to the session of `caller`. `params` is an
    /// object. The stateless revision has no such notifications.
    ///
    /// A log message is subject to the session's level. A notification is dropped if it is over
    /// 64 KiB, or if 256 are queued.
    pub fn notify_session(&self, caller: &Caller, method: &str, params: &RawValue) {
        const MAX_PARAMS_BYTES: usize = 64 * 1024;
        static NEXT_SEQUENCE: AtomicU64 = AtomicU64::new(0);
        if params.get().len() > MAX_PARAMS_BYTES {
            return;
        }
        let read_level = || json::parse(json::find_member(params.get(), "level")?).ok();
        let change = Change::Notification {
            sequence: NEXT_SEQUENCE.fetch_add(1, Ordering::Relaxed),
            level: (method == "notifications/message")
                .then(|| read_level().unwrap_or(LogLevel::Info)),
            method: method.into(),
            params: params.get().into(),
        };
        self.subscribers().publish_to(Some(caller), &change);
    }

    /// Whether `caller`, or with `None` any caller, has a stream open for notifications.
    pub fn has_listener(&self, caller: Option<&Caller>) -> bool {
        self.subscribers().has_subscriber(caller)
    }
}

impl Kind {
    pub(super) fn to_list_change(self) -> Option<Change> {
        match self {
            Self::Tool => Some(Change::Tools),
            Self::Resource => Some(Change::Resources),
            Self::Prompt => Some(Change::Prompts),
            Self::Method => None,
        }
    }
}
