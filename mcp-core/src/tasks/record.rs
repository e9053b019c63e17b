//! The stored record of a task, and its wire form.

use std::time::{Duration, SystemTime};

use humantime::format_rfc3339_millis;
use serde::{Deserialize, Serialize};

use crate::backend::{Unavailable, VersionedRecord};
use crate::json;
use crate::protocol::RpcError;
use crate::server::registry::Entry;
use crate::server::{Call, Server};

const POLL_INTERVAL_MS: u32 = 500;

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    format: u32,
    pub owner: String,
    pub replica: String,
    /// Counts the changes of its status.
    pub revision: u64,
    created: SystemTime,
    pub updated: SystemTime,
    /// The retention period after `updated`.
    lifetime: Duration,
    pub message: Option<String>,
    pub status: Status,
    /// The tool and the scopes that it required. Empty in records that predate these fields.
    #[serde(default)]
    pub tool: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Working,
    /// With the JSON text of `inputRequests`.
    InputRequired(String),
    /// With the JSON text of the result.
    Completed(String),
    Failed(RpcError),
    Cancelled,
}

impl VersionedRecord for Record {
    const FORMAT: u32 = 1;

    fn get_format(&self) -> u32 {
        self.format
    }
}

impl Record {
    pub(super) fn new(call: &Call, tool: &Entry) -> Self {
        let server = call.server();
        let created = SystemTime::now();
        Self {
            format: Self::FORMAT,
            owner: call.get_owner_key(),
            replica: server.backend().replica().into(),
            revision: 0,
            created,
            updated: created,
            lifetime: server.limits().task_lifetime,
            message: None,
            status: Status::Working,
            tool: tool.key().into(),
            scopes: tool.item.scopes.clone(),
        }
    }

    pub(super) fn parse(stored: &str) -> Result<Self, RpcError> {
        Self::parse_stored(stored).ok_or_else(|| {
            RpcError::internal("This task was stored in a format that this server cannot read.")
        })
    }

    /// Stores the record. Returns false if the stored task already has a terminal status.
    pub(super) async fn save(&self, id: &str, server: &Server) -> Result<bool, Unavailable> {
        let stored = serde_json::to_string(self).unwrap_or_default();
        server.backend().save_task(id, &stored, self.has_ended(), self.lifetime).await
    }

    pub(super) fn has_ended(&self) -> bool {
        !matches!(self.status, Status::Working | Status::InputRequired(_))
    }

    pub(super) fn set_status(&mut self, status: Status) {
        self.revision += u64::from(self.status != status);
        self.status = status;
    }

    /// Sets the terminal status: completed, failed or, for `None`, cancelled.
    pub(super) fn finish(&mut self, outcome: Option<Result<String, RpcError>>) {
        self.message =
            outcome.as_ref().and_then(|outcome| Some(outcome.as_ref().err()?.to_string()));
        self.set_status(outcome.map_or(Status::Cancelled, |outcome| {
            outcome.map_or_else(Status::Failed, Status::Completed)
        }));
    }

    /// The JSON text of the task, as the extension specifies it.
    pub(super) fn to_wire(&self, id: &str) -> String {
        json::build_object(|task| {
            let age = self.updated.duration_since(self.created).unwrap_or_default();
            task.write_string("taskId", id);
            task.write_string("createdAt", &format_rfc3339_millis(self.created).to_string());
            task.write_string("lastUpdatedAt", &format_rfc3339_millis(self.updated).to_string());
            task.write_value("ttlMs", &(age + self.lifetime).as_millis());
            task.write_value("pollIntervalMs", &POLL_INTERVAL_MS);
            task.write_optional("statusMessage", self.message.as_ref());
            let status = match &self.status {
                Status::Working => "working",
                Status::Cancelled => "cancelled",
                Status::InputRequired(input_requests) => {
                    task.write_raw("inputRequests", input_requests);
                    "input_required"
                }
                Status::Completed(result) => {
                    task.write_raw("result", result);
                    "completed"
                }
                Status::Failed(error) => {
                    task.write_value("error", error);
                    "failed"
                }
            };
            task.write_string("status", status);
        })
    }
}
