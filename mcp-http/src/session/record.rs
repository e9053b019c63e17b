//! The stored representation of a session.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use mcp_fn_core::backend::{Unavailable, VersionedRecord};
use mcp_fn_core::protocol::JsonObject;
use mcp_fn_core::transport::{Access, Handshake};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SessionRecord {
    pub format: u32,
    /// Incremented by each change, so that a stale read cannot overwrite a newer record.
    #[serde(rename = "edition")]
    pub version: u64,
    /// The key of the identity that created the session.
    pub owner: Option<String>,
    /// The scopes of the token in the session's latest request.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub scopes: BTreeSet<String>,
    pub created: SystemTime,
    pub handshake: Arc<Handshake>,
    pub values: JsonObject,
}

pub(super) fn get_owner_key(access: &Access) -> Option<String> {
    access.identity().map(|identity| identity.key())
}

pub(super) fn get_scopes(access: &Access) -> &BTreeSet<String> {
    static NO_SCOPES: BTreeSet<String> = BTreeSet::new();
    access.identity().map_or(&NO_SCOPES, |identity| &identity.scopes)
}

impl VersionedRecord for SessionRecord {
    const FORMAT: u32 = 1;

    fn get_format(&self) -> u32 {
        self.format
    }
}

impl SessionRecord {
    pub(super) fn new(handshake: Arc<Handshake>, access: &Access) -> Self {
        Self {
            format: Self::FORMAT,
            version: 0,
            owner: get_owner_key(access),
            scopes: get_scopes(access).clone(),
            created: SystemTime::now(),
            handshake,
            values: JsonObject::new(),
        }
    }

    /// A record of another format is still valid on the replica that wrote it, so the error is
    /// `Unavailable` (503) and not 404.
    pub(super) fn parse(text: &str) -> Result<Self, Unavailable> {
        Self::parse_stored(text).ok_or_else(|| {
            Unavailable(format!("a session is not stored in format {}", Self::FORMAT))
        })
    }

    pub(super) fn to_json(&self) -> Result<String, Unavailable> {
        serde_json::to_string(self).map_err(|error| Unavailable(error.to_string()))
    }
}
