//! The number of JSON values in a message, which bounds the memory that deserializing it takes.

use super::RpcError;
use crate::json::scan;

/// A message of up to this many bytes is counted only on demand.
const SMALL_MESSAGE_BYTES: usize = 4096;
/// An upper bound of the count for each byte of text. `{},` is the densest, with 4 for 3 bytes.
const MAX_COUNT_PER_BYTE: usize = 2;
/// The memory that one counted value takes in a `serde_json::Value`, without its text.
const BYTES_PER_VALUE: usize = 160;
/// The maximum number of DEL bytes in a message. JSON allows them unescaped, and serde's error for
/// a string of the wrong type quotes each of them as six bytes.
const MAX_DEL_BYTES: usize = 16 * 1024 * 1024;

/// The value count of one message, as [`scan::count_values`] defines it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ValueCount {
    /// `None` for a small message.
    message: Option<scan::Counts>,
    /// The count of the whole batch that contains the message, or else 0.
    batch: usize,
}

impl ValueCount {
    /// Scans `text` once. Returns `None` if it nests more than `max_depth` deep.
    pub(super) fn measure(text: &str, max_depth: usize) -> Option<Self> {
        if text.len() <= SMALL_MESSAGE_BYTES {
            return (!scan::exceeds_depth(text, max_depth)).then(Self::default);
        }
        Some(Self { message: Some(scan::count_values_within(text, max_depth)?), batch: 0 })
    }

    /// The count of the message `text` in a batch whose count is `batch`.
    pub(super) fn measure_in_batch(text: &str, batch: usize) -> Self {
        Self { message: scan::count_values_within(text, usize::MAX), batch }
    }

    /// The count of `text`, which must be the text that was measured.
    pub(super) fn get(self, text: &str) -> usize {
        self.message.map_or_else(|| scan::count_values(text), |counts| counts.value_count)
    }

    /// The bytes that `text` and its deserialized values take, or an error above `max_values`.
    #[inline]
    pub(super) fn estimate_memory(self, text: &str, max_values: usize) -> Result<usize, RpcError> {
        if self.message.is_none() && text.len() * MAX_COUNT_PER_BYTE <= max_values {
            return Ok(text.len());
        }
        let count = self.get(text).max(self.batch);
        if count > max_values {
            return Err(RpcError::invalid_request(format!(
                "The message holds too many JSON values: {count}, with each object counted as 4 \
                 (`message_values` = {max_values}). Split the data across several messages."
            )));
        }
        if text.len() > MAX_DEL_BYTES
            && memchr::memchr_iter(0x7F, text.as_bytes()).count() > MAX_DEL_BYTES
        {
            let message = format!("The message holds over {MAX_DEL_BYTES} unescaped DEL bytes.");
            return Err(RpcError::invalid_request(message));
        }
        let scan::Counts { value_count, string_bytes } = self.message.unwrap_or_default();
        let decoded_bytes =
            value_count.saturating_mul(BYTES_PER_VALUE).saturating_add(string_bytes);
        // As for a small message, a few values cost nothing beside the text.
        Ok(text.len().saturating_add(decoded_bytes.saturating_sub(SMALL_MESSAGE_BYTES)))
    }
}
