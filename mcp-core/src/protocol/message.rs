//! Parses the JSON-RPC envelope and classifies the message.

use std::fmt;
use std::sync::OnceLock;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::envelope_index::{EnvelopeIndex, Field};
use super::response::Outcome;
use super::value_count::ValueCount;
use super::{Malformed, Request, Response};
use crate::json;
use crate::json::unicode::replace_lone_surrogates;

/// The id of a request, or a progress token.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(alias = "ProgressToken")]
pub enum RequestId {
    /// An integer.
    Number(i128),
    /// A string.
    Text(Box<str>),
}

impl RequestId {
    /// Reads a raw JSON token, which must be a string or an integer.
    pub fn from_json(raw: &str) -> Option<Self> {
        match json::unquote(raw) {
            Some(text) => Some(Self::Text(text.into())),
            None => raw.strip_suffix(".0").unwrap_or(raw).parse().ok().map(Self::Number),
        }
    }
}

impl Serialize for RequestId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Number(number) => match i64::try_from(*number) {
                Ok(narrowed) => serializer.serialize_i64(narrowed),
                Err(_) => serializer.serialize_i128(*number),
            },
            Self::Text(text) => serializer.serialize_str(text),
        }
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// A message received from the peer.
#[derive(Debug)]
#[doc(alias = "JSONRPCMessage")]
pub enum Incoming {
    /// A request, with its id.
    Request(RequestId, Request),
    /// A notification.
    Notification(Request),
    /// The response to an outgoing request.
    Response(Response),
    /// Several messages that were sent as one array.
    Batch(Vec<Incoming>),
    /// An invalid message that must be rejected.
    Malformed(Malformed),
    /// An invalid notification. Replying to it could start an infinite loop of error responses.
    Ignored,
}

/// The maximum number of messages in one batch.
const MAX_BATCH_LENGTH: usize = 1024;

impl Incoming {
    /// Parses one message, which may nest `max_depth` levels deep.
    pub fn parse(bytes: Vec<u8>, max_depth: usize) -> Self {
        let mut text = match String::from_utf8(bytes) {
            Ok(text) => text,
            Err(error) => return Malformed::reject_invalid_utf8(error.as_bytes()),
        };
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        let Some(value_count) = ValueCount::measure(&text, max_depth) else {
            return Malformed::reject_excessive_nesting(&text, max_depth);
        };
        if text.trim_start().starts_with('[') {
            Self::parse_batch(&text, value_count.get(&text))
        } else {
            Self::parse_single(text, value_count)
        }
    }

    /// [`parse`](Self::parse) for a message that may be longer than `max_bytes`.
    pub fn parse_with_size_limit(bytes: Vec<u8>, max_bytes: usize, max_depth: usize) -> Self {
        if bytes.len() > max_bytes {
            Malformed::reject_oversized(&bytes, &bytes, max_bytes)
        } else {
            Self::parse(bytes, max_depth)
        }
    }

    /// Whether it requires a reply: a request, a malformed message, or a batch that contains
    /// either.
    pub fn expects_reply(&self) -> bool {
        match self {
            Self::Request(..) | Self::Malformed(_) => true,
            Self::Batch(messages) => messages.iter().any(Self::expects_reply),
            Self::Notification(_) | Self::Response(_) | Self::Ignored => false,
        }
    }

    /// Replaces each lone surrogate in the message's strings with U+FFFD, so that they deserialize.
    pub fn replace_lone_surrogates(&mut self) {
        match self {
            Self::Request(_, request) | Self::Notification(request) => {
                request.replace_lone_surrogates();
            }
            Self::Response(response) => replace_lone_surrogates(&mut response.text),
            Self::Batch(messages) => messages.iter_mut().for_each(Self::replace_lone_surrogates),
            Self::Malformed(_) | Self::Ignored => {}
        }
    }

    fn parse_single(text: String, value_count: ValueCount) -> Self {
        if text.starts_with('[') {
            return Malformed::reject_envelope(&text, "a batch cannot hold a batch");
        }
        let index = match EnvelopeIndex::build(&text) {
            Ok(index) => index,
            Err(error) => return Malformed::reject_unparsable(&text, &error),
        };
        let id = index.get(&text, Field::Id).map(json::slice_first_value).map(RequestId::from_json);
        if index.get_non_null(&text, Field::Method).is_none() {
            let result = index.get(&text, Field::Result);
            let outcome = match (index.get_non_null(&text, Field::Error), result) {
                (Some(error), _) => {
                    Outcome::Error { start: text.len() - error.len(), error: OnceLock::new() }
                }
                (None, Some(result)) => Outcome::Result(text.len() - result.len()),
                (None, None) => return Malformed::reject_envelope(&text, "it has no `method`"),
            };
            return Self::Response(Response::new(id.flatten(), text, outcome, value_count));
        }
        if index.get_string(&text, Field::Version) != Some("2.0") {
            return Malformed::reject_envelope(&text, "`jsonrpc` must be \"2.0\"");
        }
        if id == Some(None) {
            return Malformed::reject_envelope(&text, "`id` must be a string or an integer");
        }
        if index.get_string(&text, Field::Method).is_none() {
            return Malformed::reject_envelope(&text, "`method` must be a string");
        }
        let request = Request::new(text, index, value_count);
        match id.flatten() {
            Some(id) => Self::Request(id, request),
            None => Self::Notification(request),
        }
    }

    fn parse_batch(text: &str, value_count: usize) -> Self {
        // The messages are counted first, which allocates nothing.
        let messages = match json::parse::<Vec<serde::de::IgnoredAny>>(text) {
            Ok(elements) if (1..=MAX_BATCH_LENGTH).contains(&elements.len()) => {
                json::parse::<Vec<&RawValue>>(text)
            }
            Ok(_) => {
                let reason = format!("a batch holds 1 to {MAX_BATCH_LENGTH} messages");
                return Malformed::reject_envelope(text, &reason);
            }
            Err(error) => Err(error),
        };
        let parse_element = |text: &str| {
            Self::parse_single(text.into(), ValueCount::measure_in_batch(text, value_count))
        };
        match messages {
            Ok(elements) => {
                Self::Batch(elements.into_iter().map(RawValue::get).map(parse_element).collect())
            }
            Err(error) => Malformed::reject_unparsable(text, &error),
        }
    }
}
