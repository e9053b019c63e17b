//! The session API for handlers.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use mcp_fn_core::ToolError;
use mcp_fn_core::protocol::{Implementation, RpcError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::ActiveSession;
use crate::channel::{ChannelMessage, ResponseChannel};

/// The HTTP session of a client on a session-based revision.
///
/// As a parameter it fails any call that has none. [`Session::of`] is for tools that serve both.
#[derive(Clone)]
pub struct Session {
    session: Arc<ActiveSession>,
    channel: Arc<ResponseChannel>,
}

impl Session {
    pub(crate) fn new(session: Arc<ActiveSession>, channel: Arc<ResponseChannel>) -> Self {
        Self { session, channel }
    }

    /// The session id, which is a secret of the client.
    pub fn id(&self) -> &str {
        &self.session.id
    }

    /// The name and version that the client reported. They are not verified.
    pub fn client(&self) -> Implementation {
        self.session.get_snapshot().record.handshake.client.clone()
    }

    /// The time at which the session was created.
    pub fn created(&self) -> SystemTime {
        self.session.get_snapshot().record.created
    }

    /// The time of the session's last use, including this request.
    pub fn last_used(&self) -> SystemTime {
        self.session.get_snapshot().stored.last_used
    }

    /// The value under `key`, as of this request's start or later. It fails if that is not a `T`.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, ToolError> {
        Ok(self.session.get_snapshot().record.values.get(key).map(T::deserialize).transpose()?)
    }

    /// Stores `value` under `key` for the lifetime of the session.
    pub async fn set(&self, key: &str, value: impl Serialize) -> Result<(), ToolError> {
        let value = serde_json::to_value(value)?;
        self.update(key, |_: Option<Value>| value.clone()).await.map(drop)
    }

    /// Atomically replaces the value under `key`, and returns the new value. `change` runs again if
    /// another call changes the session first.
    pub async fn update<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        mut change: impl FnMut(Option<T>) -> T,
    ) -> Result<T, ToolError> {
        let to_type_error =
            |_| RpcError::internal(format!("The session's `{key}` has another type."));
        let updated = self.session.update(|record| {
            let new_value = change(
                record.values.get(key).map(T::deserialize).transpose().map_err(to_type_error)?,
            );
            record
                .values
                .insert(key.into(), serde_json::to_value(&new_value).map_err(to_type_error)?);
            Ok(new_value)
        });
        Ok(updated.await?)
    }

    /// Removes the value under `key`.
    pub async fn remove(&self, key: &str) -> Result<(), ToolError> {
        Ok(self.session.update(|record| Ok(record.values.remove(key))).await.map(drop)?)
    }

    /// Closes this call's connection while the call continues. The client reconnects to resume it.
    ///
    /// It does nothing before 2025-11-25, or for a client that accepts only JSON.
    pub fn disconnect(&self) {
        self.channel.push(ChannelMessage::Disconnect);
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Session")
            .field("client", &self.client().name)
            .finish_non_exhaustive()
    }
}
