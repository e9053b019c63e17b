//! A result that was encoded elsewhere, and is sent with its unknown fields.

use std::sync::OnceLock;
use std::time::Duration;

use crate::json::{self, Members};
use crate::protocol::lenient::{Fields, Lenient};
use crate::protocol::{CacheHint, CacheScope, PromptResult, ResourceResult, ToolResult, meta_key};

/// The members that depend on the revision, and so are written for each request.
const ENVELOPE_KEYS: [&str; 4] = ["resultType", "_meta", "ttlMs", "cacheScope"];

pub(crate) struct RawResult {
    /// The result object without the members of [`ENVELOPE_KEYS`].
    pub payload: String,
    /// The JSON string of a `resultType` other than `complete`.
    pub interim_type: Option<String>,
    /// The `_meta` object without the info of the server that encoded it.
    pub meta: Option<String>,
    pub cache: CacheHint,
    pub is_error: bool,
    /// The typed view, which is parsed only if it is read.
    typed: OnceLock<Option<TypedResult>>,
}

pub(crate) enum TypedResult {
    Tool(ToolResult),
    Resource(ResourceResult),
    Prompt(PromptResult),
}

impl RawResult {
    /// `None` unless `text` is a JSON object.
    pub(crate) fn parse(text: String) -> Option<Self> {
        let mut members: Members = json::parse(&text).ok()?;
        let is_public = members.get("cacheScope") == Some("\"public\"");
        let ttl = members.get("ttlMs").and_then(|raw| raw.parse().ok());
        let cache = CacheHint {
            ttl: Duration::from_millis(ttl.unwrap_or(0)),
            scope: if is_public { CacheScope::Public } else { CacheScope::Private },
        };
        let interim_type = members
            .get("resultType")
            .filter(|raw| json::unquote(raw).is_some_and(|name| name != "complete"))
            .map(String::from);
        let meta = members.get("_meta").and_then(remove_server_info);
        let is_error = members.get("isError") == Some("true");
        // In a task handle, `ttlMs` is the task's lifetime.
        let envelope_keys = &ENVELOPE_KEYS[..if members.get("taskId").is_some() { 2 } else { 4 }];
        let payload =
            if remove_members(&mut members, envelope_keys) { members.to_json() } else { text };
        Some(Self { payload, interim_type, meta, cache, is_error, typed: OnceLock::new() })
    }

    pub(crate) fn get_typed(&self) -> Option<&TypedResult> {
        self.typed.get_or_init(|| self.parse_typed()).as_ref()
    }

    pub(crate) fn take_typed(&mut self) -> Option<TypedResult> {
        self.typed.take().unwrap_or_else(|| self.parse_typed())
    }

    fn parse_typed(&self) -> Option<TypedResult> {
        let fields = Fields::parse(&self.payload).filter(|_| self.interim_type.is_none())?;
        if fields.get_raw("content").or(fields.get_raw("structuredContent")).is_some() {
            let meta = self.meta.as_deref().and_then(|meta| json::parse(meta).ok());
            let result = ToolResult::read_lenient(&self.payload)?;
            Some(TypedResult::Tool(ToolResult { meta, ..result }))
        } else if fields.get_raw("contents").is_some() {
            ResourceResult::read_lenient(&self.payload).map(TypedResult::Resource)
        } else if fields.get_raw("messages").is_some() {
            PromptResult::read_lenient(&self.payload).map(TypedResult::Prompt)
        } else {
            None
        }
    }
}

/// Returns whether any of `keys` was present.
fn remove_members(members: &mut Members, keys: &[&str]) -> bool {
    let member_count = members.0.len();
    members.0.retain(|(key, _)| json::unquote(key).is_none_or(|key| !keys.contains(&&*key)));
    members.0.len() < member_count
}

fn remove_server_info(meta: &str) -> Option<String> {
    let mut entries: Members = json::parse(meta).ok()?;
    remove_members(&mut entries, &[meta_key::SERVER_INFO]);
    (!entries.0.is_empty()).then(|| entries.to_json())
}
