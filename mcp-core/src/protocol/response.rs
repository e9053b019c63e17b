//! A response, whose result or error is read from its text on demand.

use std::sync::OnceLock;

use super::value_count::ValueCount;
use super::{RequestId, RpcError, lenient};
use crate::json;

/// A JSON-RPC response.
#[derive(Debug)]
pub struct Response {
    /// The request's id, unless either peer could not parse it.
    pub id: Option<RequestId>,
    pub(super) text: String,
    outcome: Outcome,
    value_count: ValueCount,
}

/// Each `usize` is the byte offset of a value in the response's text.
#[derive(Debug)]
pub(super) enum Outcome {
    Result(usize),
    /// Deserialized on first use, so an unsolicited error allocates nothing.
    Error {
        start: usize,
        error: OnceLock<RpcError>,
    },
    Unreadable(RpcError),
}

impl Response {
    pub(super) fn new(
        id: Option<RequestId>,
        text: String,
        outcome: Outcome,
        value_count: ValueCount,
    ) -> Self {
        Self { id, text, outcome, value_count }
    }

    /// A response of which at most the id could be read. It fails its request with `error`.
    pub(super) fn from_read_error(id: Option<RequestId>, error: RpcError) -> Self {
        Self::new(id, String::new(), Outcome::Unreadable(error), ValueCount::default())
    }

    /// Whether it was malformed or exceeded a limit. Its error then states the cause, and its text
    /// is empty.
    pub fn is_unreadable(&self) -> bool {
        matches!(self.outcome, Outcome::Unreadable(_))
    }

    /// Whether it has no result.
    pub fn is_error(&self) -> bool {
        !matches!(self.outcome, Outcome::Result(_))
    }

    /// The JSON text of the result, or the error.
    pub fn result(&self) -> Result<&str, &RpcError> {
        self.get_result_untrimmed().map(json::slice_first_value)
    }

    /// The raw JSON of the result followed by trailing text, which avoids scanning for its end.
    pub fn get_result_untrimmed(&self) -> Result<&str, &RpcError> {
        match &self.outcome {
            Outcome::Result(start) => Ok(&self.text[*start..]),
            Outcome::Error { start, error } => Err(error.get_or_init(|| {
                lenient::read_error(json::slice_first_value(&self.text[*start..]))
            })),
            Outcome::Unreadable(error) => Err(error),
        }
    }

    /// The whole message.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The number of JSON values in the message, with each object counted as four.
    pub fn count_values(&self) -> usize {
        self.value_count.get(&self.text)
    }

    /// [`Request::estimate_memory`](super::Request::estimate_memory) for a response.
    pub fn estimate_memory(&self, max_values: usize) -> Result<usize, RpcError> {
        self.value_count.estimate_memory(&self.text, max_values)
    }
}
