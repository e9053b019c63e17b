//! Notifications of a change on the server.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{LogLevel, RequestId, encode, meta_key};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Change {
    Tools,
    Resources,
    Prompts,
    Updated(Arc<str>),
    /// Any other notification for a session. `sequence` keeps these distinct and in order.
    #[serde(skip)]
    Notification {
        sequence: u64,
        /// Set for a log message.
        level: Option<LogLevel>,
        method: Arc<str>,
        params: Arc<str>,
    },
}

impl Change {
    pub(crate) fn encode_notification(&self, subscription: Option<&RequestId>) -> Vec<u8> {
        let method = match self {
            Self::Tools => "notifications/tools/list_changed",
            Self::Resources => "notifications/resources/list_changed",
            Self::Prompts => "notifications/prompts/list_changed",
            Self::Updated(_) => "notifications/resources/updated",
            Self::Notification { method, params, .. } => {
                return encode::encode_request(None, method, |object| object.merge_members(params));
            }
        };
        encode::encode_request(None, method, |params| {
            if let Self::Updated(uri) = self {
                params.write_string("uri", uri);
            }
            if let Some(id) = subscription {
                params
                    .write_object("_meta", |meta| meta.write_value(meta_key::SUBSCRIPTION_ID, id));
            }
        })
    }
}

/// Encodes the notification that stdio requires when the server ends a subscription. It is sent
/// after the result, which marks the end as graceful. On HTTP the stream is already closed by then.
pub(crate) fn encode_subscription_cancelled(id: &RequestId) -> Vec<u8> {
    encode::encode_request(None, "notifications/cancelled", |params| {
        params.write_value("requestId", id);
        params.write_object("_meta", |meta| meta.write_value(meta_key::SUBSCRIPTION_ID, id));
    })
}
