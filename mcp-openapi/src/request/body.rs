//! Encodes a request body.

use std::hash::{BuildHasher, RandomState};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use mime::Mime;
use serde_json::value::RawValue;

use super::append_pair;
use super::style::Escaping;
use crate::media_type::{MediaKind, is_json, is_range};
use crate::operation::{BODY_KEY, BodyFormat, Encoding, Serialization, Style};
use crate::raw_json::{Members, Shallow, find_member, format_as_text, is_container, is_null};

/// Returns the `Content-Type` and the bytes of the body `value`.
pub(super) fn encode_body(
    format: &BodyFormat,
    value: &RawValue,
) -> Result<(String, Vec<u8>), String> {
    let list_fields = || match Shallow::parse(value) {
        Shallow::Object(members) => Ok(members),
        _ => Err(format!("{BODY_KEY}: expected an object")),
    };
    let bytes = match format.kind {
        MediaKind::Json | MediaKind::Wildcard => value.get().into(),
        MediaKind::Form => encode_form(format, &list_fields()?).into_bytes(),
        MediaKind::Multipart => return encode_multipart(format, &list_fields()?),
        MediaKind::Text => return encode_text(&format.media_type, &format_as_text(value)),
        MediaKind::Binary => decode_base64(BODY_KEY, &format_as_text(value))?,
    };
    Ok((format.media_type.to_string(), bytes))
}

fn encode_text(media_type: &Mime, text: &str) -> Result<(String, Vec<u8>), String> {
    let Some(charset) = media_type.get_param(mime::CHARSET) else {
        // Without a charset, a server may read text as ISO-8859-1.
        let suffix =
            if media_type.type_() == "text" && !text.is_ascii() { "; charset=utf-8" } else { "" };
        return Ok((format!("{media_type}{suffix}"), text.into()));
    };
    let encoding = encoding_rs::Encoding::for_label(charset.as_str().as_bytes());
    match encoding.map(|encoding| (encoding, encoding.encode(text))) {
        Some((_, (_, _, true))) => {
            Err(format!("{BODY_KEY}: has a character that {charset} cannot encode"))
        }
        Some((declared, (bytes, actual, _))) if declared == actual => {
            Ok((media_type.to_string(), bytes.into()))
        }
        _ => Ok((format!("{}; charset=utf-8", media_type.essence_str()), text.into())),
    }
}

/// Accepts both alphabets, with or without padding and line breaks.
fn decode_base64(path: &str, text: &str) -> Result<Vec<u8>, String> {
    let compact: String = text.split_ascii_whitespace().collect();
    let engine = if compact.contains(['-', '_']) { URL_SAFE_NO_PAD } else { STANDARD_NO_PAD };
    engine.decode(compact.trim_end_matches('=')).map_err(|error| {
        format!("{path}: expected the content in base64, not a file name or plain text ({error})")
    })
}

fn encode_form(format: &BodyFormat, fields: &Members) -> String {
    let mut output = String::new();
    for &(ref name, value) in fields {
        let encoding = format.encodings.get(&**name);
        let has_json_type =
            encoding.and_then(|encoding| encoding.media_type.as_ref()).is_some_and(is_json);
        let is_flat = match Shallow::parse(value) {
            Shallow::Array(items) => !items.is_empty() && !items.into_iter().any(is_container),
            Shallow::Object(_) => false,
            _ => true,
        };
        let style = match (has_json_type, is_flat) {
            (true, _) => Style::Json,
            (false, true) => Style::Delimited(','),
            (false, false) => Style::DeepObject,
        };
        let default = Serialization { style, explode: true, allows_reserved: false };
        let serialization = encoding.and_then(|encoding| encoding.serialization).unwrap_or(default);
        serialization.write_pairs(name, value, Escaping::Url, &mut |key, text| {
            append_pair(&mut output, "&", key, text);
        });
    }
    output
}

fn encode_multipart(format: &BodyFormat, fields: &Members) -> Result<(String, Vec<u8>), String> {
    // The caller cannot predict the boundary, so no content can contain it.
    let random = RandomState::new();
    let boundary = format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1));
    let mut writer = MultipartWriter { boundary, output: Vec::new() };
    let default_encoding = Encoding::default();
    for &(ref name, value) in fields {
        writer.write_field(
            name,
            value,
            format.encodings.get(&**name).unwrap_or(&default_encoding),
        )?;
    }
    let MultipartWriter { boundary, mut output } = writer;
    output.extend(format!("--{boundary}--\r\n").bytes());
    Ok((format!("{}; boundary={boundary}", format.media_type.essence_str()), output))
}

struct MultipartWriter {
    boundary: String,
    output: Vec<u8>,
}

impl MultipartWriter {
    fn write_field(
        &mut self,
        name: &str,
        value: &RawValue,
        encoding: &Encoding,
    ) -> Result<(), String> {
        let media_type = encoding.media_type.as_ref().filter(|media_type| !is_range(media_type));
        if let Some(serialization) = encoding.serialization.filter(|_| !encoding.is_file) {
            serialization.write_pairs(name, value, Escaping::Text, &mut |key, text| {
                self.write_part(key, None, None, text.as_bytes());
            });
            return Ok(());
        }
        let is_json_part = !encoding.is_file && media_type.is_some_and(is_json);
        let items = match Shallow::parse(value) {
            Shallow::Array(items) if !is_json_part => items,
            _ => vec![value],
        };
        for item in items {
            if encoding.is_file && self.write_file(name, item, media_type)? {
                continue;
            }
            let text = if is_json_part { item.get().into() } else { format_as_text(item) };
            let default_type = is_container(item).then_some("application/json");
            self.write_part(
                name,
                None,
                media_type.map(AsRef::as_ref).or(default_type),
                text.as_bytes(),
            );
        }
        Ok(())
    }

    /// Writes `value` as a file. Returns false if it is another alternative of the field's schema.
    fn write_file(
        &mut self,
        name: &str,
        value: &RawValue,
        declared_type: Option<&Mime>,
    ) -> Result<bool, String> {
        let path = format!("{BODY_KEY}.{name}");
        let (content, members) = match Shallow::parse(value) {
            // An absent file has no part.
            Shallow::Null => return Ok(true),
            Shallow::Object(members) => (find_member(&members, "base64"), members),
            _ => (Some(value).filter(|value| value.get().starts_with('"')), Vec::new()),
        };
        let Some(content) = content else { return Ok(false) };
        let get_text =
            |key| find_member(&members, key).filter(|value| !is_null(value)).map(format_as_text);
        let media_type = get_text("content_type").map(|text| text.parse::<Mime>()).transpose();
        let media_type =
            media_type.map_err(|_| format!("{path}.content_type: expected a media type"))?;
        let media_type =
            media_type.as_ref().or(declared_type).map_or("application/octet-stream", AsRef::as_ref);
        let filename = get_text("filename").unwrap_or(name.into());
        self.write_part(
            name,
            Some(&filename),
            Some(media_type),
            &decode_base64(&path, &format_as_text(content))?,
        );
        Ok(true)
    }

    fn write_part(
        &mut self,
        name: &str,
        filename: Option<&str>,
        media_type: Option<&str>,
        content: &[u8],
    ) {
        let mut head = format!(
            "--{}\r\nContent-Disposition: form-data; name={}",
            self.boundary,
            quote_name(name)
        );
        head.extend(filename.map(|filename| format!("; filename={}", quote_name(filename))));
        head.extend(media_type.map(|media_type| format!("\r\nContent-Type: {media_type}")));
        for bytes in [head.as_bytes(), b"\r\n\r\n", content, b"\r\n"] {
            self.output.extend_from_slice(bytes);
        }
    }
}

/// Quotes a field name or a file name as browsers do. A backslash could escape the closing quote.
fn quote_name(name: &str) -> String {
    let escaped =
        name.replace('"', "%22").replace('\\', "%5C").replace('\r', "%0D").replace('\n', "%0A");
    format!("\"{escaped}\"")
}
