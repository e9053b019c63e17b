//! The messages between the cores of replicas. Their JSON form is versioned by the topic's name.

use serde::{Deserialize, Serialize};

use super::{Payload, Topic};
use crate::identity::Access;
use crate::protocol::{Change, InputResponses};

#[derive(Serialize, Deserialize)]
pub(crate) enum Signal {
    Changed(Change),
    /// A message of the forwarded call with this id.
    Forward(String, ForwardMessage),
    #[serde(rename = "AnswerTask")]
    UpdateTask(String, InputResponses),
    CancelTask(String),
    /// A task's final status has been fetched, so the task can be evicted.
    TaskFetched(String),
}

impl Signal {
    pub(crate) const TOPIC: Topic<Self> = Topic::new("core.1");
}

/// A message between the replica that received a retry and the one that holds its handler.
#[derive(Serialize, Deserialize)]
pub(crate) enum ForwardMessage {
    Resume {
        from: String,
        #[serde(rename = "place")]
        suspension_id: u64,
        request: Payload,
        access: Access,
        /// False from a replica of version 0.1.0, which reads only an inline reply.
        #[serde(default)]
        accepts_stored_reply: bool,
    },
    Cancel,
    Heartbeat,
    #[serde(rename = "Notice")]
    Notification(String),
    Reply(Payload),
}
