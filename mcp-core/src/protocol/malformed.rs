//! Messages that cannot be served: the error for each, and the request that it belongs to.

use serde::de::IgnoredAny;

use super::{Incoming, RequestId, Response, RpcError};
use crate::json;
use crate::json::scan::{find_closing_quote, find_delimiter};

/// A message that must be rejected.
#[derive(Debug)]
pub struct Malformed {
    /// The request's id, if it could be read.
    pub id: Option<RequestId>,
    /// Why it is rejected.
    pub error: RpcError,
}

impl Malformed {
    /// How many bytes at each end of an oversized message are searched for its id.
    pub const ID_SEARCH_BYTES: usize = 4096;

    /// Rejects a message of over `limit` bytes, of which only both ends were kept.
    pub fn reject_oversized(prefix: &[u8], suffix: &[u8], limit: usize) -> Incoming {
        let mut envelope =
            PartialEnvelope::scan(&prefix[..prefix.len().min(Self::ID_SEARCH_BYTES)]);
        // The TypeScript SDK writes the id last.
        let suffix =
            String::from_utf8_lossy(&suffix[suffix.len().saturating_sub(Self::ID_SEARCH_BYTES)..]);
        if let (None, Some(index)) = (&envelope.id, suffix.rfind("\"id\"")) {
            let last_members = format!("{{{}", &suffix[index..]);
            let members = serde_json::from_str::<json::Members>(&last_members).unwrap_or_default();
            envelope.id = members.get("id").and_then(RequestId::from_json);
        }
        let message = format!("The message is over this server's limit of {limit} bytes.");
        envelope.reject(RpcError::invalid_request(message))
    }

    pub(super) fn reject_invalid_utf8(bytes: &[u8]) -> Incoming {
        let error = RpcError::new(RpcError::PARSE_ERROR, "Parse error: the message is not UTF-8.");
        PartialEnvelope::scan(bytes).reject(error)
    }

    pub(super) fn reject_excessive_nesting(text: &str, limit: usize) -> Incoming {
        let message = format!("The message is nested over this server's limit of {limit} levels.");
        PartialEnvelope::scan(text.as_bytes()).reject(RpcError::invalid_request(message))
    }

    pub(super) fn reject_envelope(text: &str, reason: &str) -> Incoming {
        let error = RpcError::invalid_request(format!("Invalid request: {reason}."));
        PartialEnvelope::scan(text.as_bytes()).reject(error)
    }

    /// Rejects `text`, which failed to deserialize as an envelope with `error`.
    pub(super) fn reject_unparsable(text: &str, error: &serde_json::Error) -> Incoming {
        let mut envelope = PartialEnvelope::scan(text.as_bytes());
        if let Err(syntax_error) = json::parse::<IgnoredAny>(text) {
            // A JSON-RPC parse error has no id. A response needs its id to fail its request.
            if !envelope.is_response() {
                envelope.id = None;
            }
            let message = format!("Parse error: {syntax_error}.");
            return envelope.reject(RpcError::new(RpcError::PARSE_ERROR, message));
        }
        let reason = json::format_error(error);
        match (envelope.has_method && !envelope.has_duplicate_key, &envelope.id) {
            (true, None) if !envelope.has_id => Incoming::Ignored,
            (true, Some(_)) => {
                envelope.reject(RpcError::invalid_params(format!("Invalid params: {reason}.")))
            }
            _ if envelope.has_method => Self::reject_envelope(text, &reason),
            _ => Self::reject_envelope(text, "a message is an object with a `method`"),
        }
    }
}

/// The top-level members that can be located in an invalid message.
#[derive(Default)]
struct PartialEnvelope {
    id: Option<RequestId>,
    has_id: bool,
    has_method: bool,
    has_result_or_error: bool,
    has_duplicate_key: bool,
}

impl PartialEnvelope {
    /// Tracks only quotes and brackets, so it finds an id that comes after an invalid value.
    fn scan(bytes: &[u8]) -> Self {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
        // A batch is classified by its first message, but it has no id of its own.
        let batch = bytes.strip_prefix(b"[");
        let mut envelope = Self::default();
        let mut members = batch.unwrap_or(bytes).trim_ascii_start().strip_prefix(b"{");
        while let Some(rest) = members {
            members = envelope.scan_member(rest.trim_ascii_start());
        }
        Self { id: envelope.id.filter(|_| batch.is_none()), ..envelope }
    }

    /// Records the member that `bytes` starts with, and returns the members after it.
    fn scan_member<'a>(&mut self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        if !bytes.starts_with(b"\"") {
            return None;
        }
        let (key, rest) = bytes.split_at_checked(find_closing_quote(bytes, 0) + 1)?;
        let key = str::from_utf8(key).ok().and_then(json::unquote).unwrap_or_default();
        match &*key {
            "id" => self.has_duplicate_key |= std::mem::replace(&mut self.has_id, true),
            "method" => self.has_duplicate_key |= std::mem::replace(&mut self.has_method, true),
            "result" | "error" => self.has_result_or_error = true,
            _ => {}
        }
        let rest = rest.trim_ascii_start().strip_prefix(b":")?;
        // An id counts only if a delimiter follows it: a number may have been truncated.
        let (value, rest) = rest.split_at(find_delimiter(rest)?);
        if key == "id" {
            let id = str::from_utf8(value.trim_ascii()).ok().and_then(RequestId::from_json);
            self.id = id.or(self.id.take());
        }
        rest.strip_prefix(b",")
    }

    fn is_response(&self) -> bool {
        self.has_result_or_error && !self.has_method
    }

    fn reject(self, error: RpcError) -> Incoming {
        if self.is_response() {
            return Incoming::Response(Response::from_read_error(self.id, error));
        }
        Incoming::Malformed(Malformed { id: self.id, error })
    }
}
