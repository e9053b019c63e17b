//! The protocol revisions, and every way in which they differ.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Capability, ContentBlock, RpcError};
use crate::json::{self, Members};

/// A revision of the Model Context Protocol. Later ones compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
#[non_exhaustive]
#[doc(alias = "ProtocolVersion")]
pub enum Revision {
    /// 2024-11-05.
    V2024_11_05,
    /// 2025-03-26, the only one with batches.
    V2025_03_26,
    /// 2025-06-18.
    V2025_06_18,
    /// 2025-11-25, the last that starts with `initialize`.
    V2025_11_25,
    /// 2026-07-28, which is stateless.
    V2026_07_28,
}

use Revision::*;

/// Fields of listed items and of server info, with the revision that added each.
const ADDED_FIELDS: [(&str, Revision); 5] = [
    ("title", V2025_06_18),
    ("_meta", V2025_06_18),
    ("outputSchema", V2025_06_18),
    ("icons", V2025_11_25),
    ("websiteUrl", V2025_11_25),
];

impl Revision {
    /// Every revision, oldest first.
    pub const ALL: [Self; 5] = [V2024_11_05, V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28];
    /// The newest revision.
    pub const LATEST: Self = V2026_07_28;
    /// The newest revision that starts with `initialize`.
    pub const LATEST_HANDSHAKE: Self = V2025_11_25;

    /// The date that names this revision on the wire.
    pub fn as_str(self) -> &'static str {
        match self {
            V2024_11_05 => "2024-11-05",
            V2025_03_26 => "2025-03-26",
            V2025_06_18 => "2025-06-18",
            V2025_11_25 => "2025-11-25",
            V2026_07_28 => "2026-07-28",
        }
    }

    /// Whether each request is self-contained, with no preceding `initialize`.
    pub fn is_stateless(self) -> bool {
        self >= V2026_07_28
    }

    /// Selects the revision for an `initialize` request whose `protocolVersion` is `requested`.
    pub(crate) fn negotiate(requested: &str) -> Self {
        let parsed = requested.parse::<Self>().ok();
        parsed.filter(|revision| !revision.is_stateless()).unwrap_or(Self::LATEST_HANDSHAKE)
    }

    /// Returns `false` for a stateless-only `method` in a session-based revision, and vice versa.
    pub(crate) fn has_method(self, method: &str) -> bool {
        match method {
            "initialize" | "ping" | "logging/setLevel" => !self.is_stateless(),
            "resources/subscribe" | "resources/unsubscribe" => !self.is_stateless(),
            "server/discover" | "subscriptions/listen" => self.is_stateless(),
            "tasks/get" | "tasks/update" | "tasks/cancel" => self.is_stateless(),
            _ => true,
        }
    }

    /// Whether this revision defines `capability`.
    pub fn has_capability(self, capability: Capability) -> bool {
        self >= match capability {
            Capability::Sampling | Capability::Roots => V2024_11_05,
            Capability::Forms => V2025_06_18,
            Capability::Urls | Capability::SamplingTools => V2025_11_25,
            Capability::Tasks => V2026_07_28,
        }
    }

    pub(crate) fn has_progress_messages(self) -> bool {
        self >= V2025_03_26
    }

    pub(crate) fn declares_completions(self) -> bool {
        self >= V2025_03_26
    }

    /// Whether elicitation requests have a `mode`, and forms support multi-select enums.
    pub(crate) fn has_elicitation_modes(self) -> bool {
        self >= V2025_11_25
    }

    /// Whether clients accept an SSE event without data, and reconnect when the server closes a
    /// stream.
    pub fn has_stream_polling(self) -> bool {
        self == V2025_11_25
    }

    pub(crate) fn has_batches(self) -> bool {
        self == V2025_03_26
    }

    pub(crate) fn has_structured_content(self) -> bool {
        self >= V2025_06_18
    }

    /// Whether an error may omit an id that could not be read, rather than send `null`.
    pub(crate) fn omits_unknown_id(self) -> bool {
        self >= V2025_11_25
    }

    pub(crate) fn resource_not_found_code(self) -> i32 {
        if self.is_stateless() { RpcError::INVALID_PARAMS } else { -32002 }
    }

    /// Removes the fields that this revision lacks from the JSON of a listed item or server info.
    pub(crate) fn remove_unsupported_fields(self, item: String) -> String {
        if ADDED_FIELDS.iter().all(|&(_, added_in)| self >= added_in) {
            return item;
        }
        let mut fields: Members = json::parse(&item).unwrap_or_default();
        let omits_annotations = self == V2024_11_05 && fields.get("inputSchema").is_some();
        fields.0.retain(|(key, _)| match key.trim_matches('"') {
            "annotations" => !omits_annotations,
            key => ADDED_FIELDS.iter().all(|&(field, added_in)| key != field || self >= added_in),
        });
        fields.to_json()
    }

    /// Returns a replacement for `block` if this revision lacks its type.
    pub(crate) fn get_fallback_block(self, block: &ContentBlock) -> Option<ContentBlock> {
        match block {
            ContentBlock::Audio { data, mime_type } if self < V2025_03_26 => {
                let contents = super::ResourceContents::bytes(data.clone());
                Some(ContentBlock::Resource(contents.uri("audio://inline").mime_type(mime_type)))
            }
            ContentBlock::Link(link) if self < V2025_06_18 => {
                let description = link.description.as_ref().map(|text| format!("\n{text}"));
                let text =
                    format!("{}: {}{}", link.name, link.uri, description.unwrap_or_default());
                Some(ContentBlock::Text(text))
            }
            _ => None,
        }
    }
}

impl std::str::FromStr for Revision {
    type Err = RpcError;

    fn from_str(text: &str) -> Result<Self, RpcError> {
        let parsed = Self::ALL.into_iter().find(|revision| revision.as_str() == text);
        parsed.ok_or_else(|| RpcError::unsupported_revision(text))
    }
}

impl TryFrom<String> for Revision {
    type Error = RpcError;

    fn try_from(text: String) -> Result<Self, RpcError> {
        text.parse()
    }
}

impl From<Revision> for &'static str {
    fn from(revision: Revision) -> Self {
        revision.as_str()
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
