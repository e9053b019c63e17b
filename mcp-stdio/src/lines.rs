//! Line framing, for both ends of a pipe.

use std::io::{self, Read};

use mcp_fn_core::protocol::{Incoming, Malformed};

/// The size of the read buffer, which is all that is retained between lines. From this size on, the
/// allocator maps pages lazily, so they use no memory until they are written.
const READ_BUFFER_BYTES: usize = 128 * 1024;

/// Splits a stream into messages, with bounded memory for any input.
pub struct Lines<R> {
    stream: R,
    buffer: Box<[u8]>,
    /// The part of `buffer` that is not split yet.
    unread: std::ops::Range<usize>,
    /// The current partial line. For an oversized line, only its last bytes.
    line: Vec<u8>,
    /// The first bytes of a line that exceeds `byte_limit`.
    oversized_prefix: Option<Vec<u8>>,
    /// The length of the last line over `READ_BUFFER_BYTES`, used to reserve capacity for the next.
    line_capacity_hint: usize,
    has_ended: bool,
    byte_limit: usize,
    nesting_limit: usize,
}

impl<R> Lines<R> {
    /// Reads messages of up to `byte_limit` bytes that nest up to `nesting_limit` deep.
    pub fn new(stream: R, byte_limit: usize, nesting_limit: usize) -> Self {
        Self {
            stream,
            buffer: vec![0; READ_BUFFER_BYTES].into(),
            unread: 0..0,
            line: Vec::new(),
            oversized_prefix: None,
            line_capacity_hint: 0,
            has_ended: false,
            byte_limit,
            nesting_limit,
        }
    }

    /// The next message among the bytes that have been read. Blank lines are skipped.
    pub fn next_buffered(&mut self) -> Option<Incoming> {
        loop {
            let unread = &self.buffer[self.unread.clone()];
            let newline_index = memchr::memchr(b'\n', unread);
            if newline_index.is_none() && unread.len() > READ_BUFFER_BYTES / 4 {
                self.line.reserve(self.line_capacity_hint.saturating_sub(self.line.len()));
            }
            self.line.extend_from_slice(&unread[..newline_index.unwrap_or(unread.len())]);
            self.unread.start =
                newline_index.map_or(self.unread.end, |index| self.unread.start + index + 1);
            self.discard_excess();
            if newline_index.is_none() && !self.has_ended {
                return None;
            }
            let line = std::mem::take(&mut self.line);
            if let Some(prefix) = self.oversized_prefix.take() {
                return Some(Malformed::reject_oversized(&prefix, &line, self.byte_limit));
            }
            if line.len() > READ_BUFFER_BYTES {
                self.line_capacity_hint = line.len().min(32 * READ_BUFFER_BYTES);
            }
            if !line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii().is_empty() {
                return Some(Incoming::parse(line, self.nesting_limit));
            }
            newline_index?;
        }
    }

    fn discard_excess(&mut self) {
        let length = self.line.len() - usize::from(self.line.ends_with(b"\r"));
        if length > self.byte_limit && self.oversized_prefix.is_none() {
            self.oversized_prefix =
                Some(self.line[..length.min(Malformed::ID_SEARCH_BYTES)].to_vec());
        }
        if self.oversized_prefix.is_some() {
            self.line =
                self.line[self.line.len().saturating_sub(Malformed::ID_SEARCH_BYTES)..].to_vec();
        }
    }

    /// The read buffer, for a caller that performs its own reads once
    /// [`next_buffered`](Self::next_buffered) returns `None`. Such a caller's stream can be `()`.
    pub fn buffer_mut(&mut self) -> &mut [u8] {
        &mut self.buffer
    }

    /// Marks the first `byte_count` bytes of [`buffer_mut`](Self::buffer_mut) as read. Zero means
    /// end of input, after which a final line without a newline is still returned.
    pub fn set_filled(&mut self, byte_count: usize) {
        self.unread = 0..byte_count;
        self.has_ended = byte_count == 0;
    }
}

impl<R: Read> Lines<R> {
    /// Blocks to read more bytes, once [`next_buffered`](Self::next_buffered) returns `None`.
    /// Returns `false` at end of input.
    pub fn fill_buffer(&mut self) -> io::Result<bool> {
        while !self.has_ended {
            match self.stream.read(&mut self.buffer) {
                Ok(byte_count) => {
                    self.set_filled(byte_count);
                    return Ok(true);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }
}
