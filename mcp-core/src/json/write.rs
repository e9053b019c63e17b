//! Writes JSON text directly into a byte buffer.

use base64::Engine;
use base64::engine::general_purpose::PAD;
use serde::Serialize;
use serde_json::Value;

/// Returns `text` as a JSON string token.
pub fn quote(text: &str) -> String {
    Value::from(text).to_string()
}

/// Returns the fastest standard base64 engine that the CPU supports.
pub fn get_base64_engine() -> impl Engine {
    #[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")))]
    return base64::engine::Simd::standard(PAD);
    #[cfg(not(any(
        target_arch = "x86_64",
        all(target_arch = "aarch64", target_feature = "neon")
    )))]
    return base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, PAD);
}

/// Appends `text` as a JSON string.
pub fn write_string(buffer: &mut Vec<u8>, text: &str) {
    // The escaper reserves six times its input, so long text is escaped in chunks.
    const CHUNK_BYTES: usize = 16 * 1024;
    if text.len() <= CHUNK_BYTES {
        return json_escape_simd::escape_into(text, buffer);
    }
    buffer.reserve(text.len() + text.len() / 4 + 7 * CHUNK_BYTES);
    buffer.push(b'"');
    let mut rest = text;
    let mut escaped = Vec::new();
    while !rest.is_empty() {
        let end = (0..=CHUNK_BYTES.min(rest.len())).rfind(|&end| rest.is_char_boundary(end));
        let chunk;
        (chunk, rest) = rest.split_at(end.unwrap_or(rest.len()));
        escaped.clear();
        json_escape_simd::escape_into(chunk, &mut escaped);
        buffer.extend_from_slice(&escaped[1..escaped.len() - 1]);
    }
    buffer.push(b'"');
}

/// Appends the object that `write_members` writes.
pub fn write_object(buffer: &mut Vec<u8>, write_members: impl FnOnce(&mut Object)) {
    buffer.push(b'{');
    write_members(&mut Object { buffer, is_empty: true });
    buffer.push(b'}');
}

/// The text of the object that `write_members` writes.
pub fn build_object(write_members: impl FnOnce(&mut Object)) -> String {
    let mut buffer = Vec::new();
    write_object(&mut buffer, write_members);
    String::from_utf8(buffer).expect("only UTF-8 is written")
}

/// A writer for the members of a JSON object. Keys are literals that need no escaping.
#[derive(Debug)]
pub struct Object<'a> {
    buffer: &'a mut Vec<u8>,
    is_empty: bool,
}

impl Object<'_> {
    fn write_separator(&mut self) {
        if !std::mem::take(&mut self.is_empty) {
            self.buffer.push(b',');
        }
    }

    /// Writes a key, and returns the buffer for its value.
    #[inline]
    pub fn write_key(&mut self, key: &'static str) -> &mut Vec<u8> {
        self.write_separator();
        self.buffer.push(b'"');
        self.buffer.extend_from_slice(key.as_bytes());
        self.buffer.extend_from_slice(b"\":");
        self.buffer
    }

    /// Writes a string.
    pub fn write_string(&mut self, key: &'static str, text: &str) {
        write_string(self.write_key(key), text);
    }

    /// Writes a literal that needs no escaping, as a string.
    #[inline]
    pub fn write_literal(&mut self, key: &'static str, literal: &'static str) {
        let buffer = self.write_key(key);
        buffer.push(b'"');
        buffer.extend_from_slice(literal.as_bytes());
        buffer.push(b'"');
    }

    /// Writes `json` verbatim, except that line breaks become spaces.
    #[inline]
    pub fn write_raw(&mut self, key: &'static str, json: &str) {
        self.write_key(key);
        self.append_single_line(json);
    }

    /// Writes the members of the object `json`.
    pub fn merge_members(&mut self, json: &str) {
        let members = json.trim().strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        if let Some(members) = members.filter(|members| !members.trim().is_empty()) {
            self.write_separator();
            self.append_single_line(members);
        }
    }

    fn append_single_line(&mut self, json: &str) {
        let start = self.buffer.len();
        self.buffer.extend_from_slice(json.as_bytes());
        // A `RawValue` keeps its line breaks, which would split the message in two.
        for index in memchr::memchr2_iter(b'\n', b'\r', json.as_bytes()) {
            self.buffer[start + index] = b' ';
        }
    }

    /// Writes one of the SDK's wire types, whose serialization cannot fail.
    pub fn write_value(&mut self, key: &'static str, value: &(impl Serialize + ?Sized)) {
        serde_json::to_writer(self.write_key(key), value).expect("wire types serialize");
    }

    /// Writes `value`, or omits the member if it is `None`.
    pub fn write_optional(&mut self, key: &'static str, value: Option<&impl Serialize>) {
        if let Some(value) = value {
            self.write_value(key, value);
        }
    }

    /// Writes bytes as a base64 string.
    pub fn write_base64(&mut self, key: &'static str, bytes: &[u8]) {
        let buffer = self.write_key(key);
        let length = bytes.len().div_ceil(3) * 4;
        buffer.reserve(length + 512);
        buffer.push(b'"');
        let start = buffer.len();
        buffer.resize(start + length, 0);
        get_base64_engine()
            .encode_slice(bytes, &mut buffer[start..])
            .expect("the buffer has the encoded length");
        buffer.push(b'"');
    }

    /// Writes a nested object.
    pub fn write_object(&mut self, key: &'static str, write_members: impl FnOnce(&mut Object)) {
        write_object(self.write_key(key), write_members);
    }

    /// Writes an array, each element with `write_element`.
    pub fn write_array<T>(
        &mut self,
        key: &'static str,
        elements: impl IntoIterator<Item = T>,
        mut write_element: impl FnMut(&mut Vec<u8>, T),
    ) {
        let buffer = self.write_key(key);
        buffer.push(b'[');
        for (index, element) in elements.into_iter().enumerate() {
            if index > 0 {
                buffer.push(b',');
            }
            write_element(buffer, element);
        }
        buffer.push(b']');
    }
}
