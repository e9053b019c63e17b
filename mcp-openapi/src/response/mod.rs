//! Converts an HTTP response to a tool's result.

mod fields;

use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{Method, StatusCode};
use mcp_fn_core::ToolError;
use mcp_fn_core::protocol::{Content, ResourceContents, ToolResult};
use mime::Mime;

use crate::media_type::{MediaKind, parse_media_type};
use crate::operation::{Endpoint, Location, Transform};
use crate::request::Redactor;
use crate::upstream::{Response, format_public_url};

/// How many times the limit is read if fields are selected or the body is transformed.
const REDUCIBLE_READ_FACTOR: usize = 16;
const MAX_EXCERPT_LENGTH: usize = 2000;
/// The part of an error body that is redacted before the excerpt is cut from it.
const MAX_REDACTED_BYTES: usize = 64 * 1024;
const MAX_HEADER_COUNT: usize = 16;
/// The words of a header's name that mark it as paging information.
const PAGING_WORDS: [&str; 14] = [
    "link",
    "total",
    "count",
    "page",
    "pages",
    "paging",
    "pagination",
    "cursor",
    "next",
    "offset",
    "more",
    "hasmore",
    "continuation",
    "totalpages",
];

/// What a call needs in order to convert its response.
pub(crate) struct ResponseReader<'a> {
    pub endpoint: &'a Endpoint,
    pub transform: Option<&'a Transform>,
    pub redactor: &'a Redactor,
    /// The key of the argument that selects fields, if the tool has it.
    pub fields_key: Option<&'a str>,
    pub selected_fields: Vec<String>,
    pub max_bytes: usize,
}

impl ResponseReader<'_> {
    /// How many bytes of the body are read.
    pub(crate) fn get_read_limit(&self) -> usize {
        let is_reducible = self.transform.is_some() || !self.selected_fields.is_empty();
        let factor = if is_reducible { REDUCIBLE_READ_FACTOR } else { 1 };
        // A secret that is cut off within the excerpt of an error would not be redacted.
        self.max_bytes.saturating_mul(factor).max(MAX_REDACTED_BYTES)
    }

    pub(crate) fn read(&self, mut response: Response) -> Result<ToolResult, ToolError> {
        let status = response.status;
        let content_type = response.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let media_type = content_type.and_then(parse_media_type);
        // These redirects say that the operation has not run. 302 and 303 point to its result.
        if status.as_u16() >= 400 || matches!(status.as_u16(), 301 | 307 | 308) {
            return Ok(self.create_error_result(&response, media_type.as_ref()));
        }
        let has_content = !response.body.is_empty() && !status.is_redirection();
        let is_head = self.endpoint.method == Method::HEAD;
        let headers = self.format_headers(&response, |name| match name {
            "location" | "retry-after" => !has_content || status == StatusCode::ACCEPTED,
            "content-type" | "content-length" | "etag" | "last-modified" => is_head,
            "content-range" => true,
            _ => name.split(['-', '_']).any(|word| PAGING_WORDS.contains(&word)),
        });
        if !has_content {
            let lines: Vec<_> = [format!("HTTP {status}")].into_iter().chain(headers).collect();
            return Ok(ToolResult::new().with(lines.join("\n")));
        }
        let bytes = std::mem::take(&mut response.body);
        let is_compressed =
            response.headers.get(CONTENT_ENCODING).is_some_and(|name| name != "identity");
        let decoded =
            if is_compressed { Err(bytes) } else { decode_text(bytes, media_type.as_ref()) };
        let mut result = match decoded {
            _ if response.is_truncated => {
                return Err(self.create_size_error(status, media_type.as_ref()));
            }
            Ok(text) => self.create_text_result(text, status, media_type.as_ref())?,
            Err(bytes) if bytes.len() > self.max_bytes => {
                return Err(self.create_size_error(status, media_type.as_ref()));
            }
            Err(bytes) => {
                let media_type = media_type.filter(|_| !is_compressed);
                let media_type = media_type.unwrap_or(mime::APPLICATION_OCTET_STREAM);
                let name = media_type.essence_str();
                ToolResult::new().with(match media_type.type_().as_str() {
                    "image" => Content::image(bytes, name),
                    "audio" => Content::audio(bytes, name),
                    _ => Content::resource(
                        self.redactor.redact(&format_public_url(&response.url)),
                        ResourceContents::bytes(bytes).mime_type(name),
                    ),
                })
            }
        };
        if !headers.is_empty() {
            result = result.with(headers.join("\n"));
        }
        Ok(result)
    }

    fn create_text_result(
        &self,
        mut text: String,
        status: StatusCode,
        media_type: Option<&Mime>,
    ) -> Result<ToolResult, ToolError> {
        if let Some(transform) = self.transform {
            text = transform(text)?;
        }
        let mut note = None;
        if !self.selected_fields.is_empty() {
            match fields::select_fields(&text, &self.selected_fields) {
                Some(selection) => (text, note) = selection,
                None => {
                    note = Some("No fields were selected, since the response is not JSON.".into())
                }
            }
        }
        if text.len() > self.max_bytes {
            return Err(self.create_size_error(status, media_type));
        }
        Ok(note.into_iter().fold(ToolResult::new().with(text), ToolResult::with))
    }

    fn create_size_error(&self, status: StatusCode, media_type: Option<&Mime>) -> ToolError {
        let mut message = format!(
            "The request succeeded with HTTP {status}, but its response exceeds the limit of {} bytes.",
            self.max_bytes
        );
        if !self.endpoint.is_read_only() {
            message += " The operation has run, so repeat it only if that is harmless.";
        }
        let is_json =
            media_type.is_none_or(|media_type| MediaKind::classify(media_type) == MediaKind::Json);
        if let Some(key) = self.fields_key.filter(|_| is_json) {
            let quantifier =
                if self.selected_fields.is_empty() { "only the needed" } else { "fewer" };
            message += &format!(" Select {quantifier} fields with `{key}`.");
        }
        let parameters = self.endpoint.parameters.iter();
        let filters = parameters.filter(|parameter| {
            parameter.location == Location::Query && parameter.argument.is_from_caller()
        });
        let keys: Vec<_> =
            filters.take(20).map(|parameter| format!("`{}`", parameter.argument.key)).collect();
        message += &match &keys[..] {
            [] => " Narrow the call, or use an operation that returns less.".into(),
            keys => {
                format!(" Narrow the call with a filter or a smaller page: {}.", keys.join(", "))
            }
        };
        ToolError::new(message)
    }

    fn create_error_result(&self, response: &Response, media_type: Option<&Mime>) -> ToolResult {
        let mut lines = vec![format!("HTTP {}", response.status)];
        let is_redirect = response.status.is_redirection();
        lines.extend(self.format_headers(response, |name| {
            name == "retry-after" || is_redirect && name == "location"
        }));
        let prefix = &response.body[..response.body.len().min(MAX_REDACTED_BYTES)];
        let text = self.redactor.redact(&get_encoding(media_type).decode(prefix).0);
        if text.contains('\0') {
            lines.push("(binary body)".into());
        } else if !text.trim().is_empty() {
            lines.push(truncate_text(text.trim()));
        }
        ToolResult::error(lines.join("\n"))
    }

    /// A `Name: value` line for each header whose lower-case name `is_shown`.
    fn format_headers(&self, response: &Response, is_shown: impl Fn(&str) -> bool) -> Vec<String> {
        let headers = response.headers.iter().filter(|(name, _)| is_shown(name.as_str()));
        let format = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
            let words = name.as_str().split_inclusive('-');
            let name: String =
                words.map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect();
            let value = self.redactor.redact(&String::from_utf8_lossy(value.as_bytes()));
            format!("{name}: {}", truncate_text(&value))
        };
        headers.take(MAX_HEADER_COUNT).map(format).collect()
    }
}

fn truncate_text(text: &str) -> String {
    match text.char_indices().nth(MAX_EXCERPT_LENGTH) {
        Some((end, _)) => format!("{}… (truncated)", &text[..end]),
        None => text.into(),
    }
}

fn get_encoding(media_type: Option<&Mime>) -> &'static encoding_rs::Encoding {
    let charset = media_type.and_then(|media_type| media_type.get_param(mime::CHARSET));
    let encoding =
        charset.and_then(|charset| encoding_rs::Encoding::for_label(charset.as_str().as_bytes()));
    encoding.unwrap_or(encoding_rs::UTF_8)
}

/// Decodes a textual body. Returns the bytes of any other, and of one that decoding would damage.
fn decode_text(bytes: Vec<u8>, media_type: Option<&Mime>) -> Result<String, Vec<u8>> {
    let is_textual = media_type.is_none_or(|media_type| match MediaKind::classify(media_type) {
        MediaKind::Json | MediaKind::Text | MediaKind::Form | MediaKind::Wildcard => true,
        // Some frameworks add a charset to every type.
        _ => {
            media_type.subtype().as_str().starts_with("vnd")
                && media_type.get_param(mime::CHARSET).is_some()
        }
    });
    if !is_textual {
        return Err(bytes);
    }
    let (text, _, is_malformed) = get_encoding(media_type).decode(&bytes);
    match media_type {
        None if is_malformed || text.contains('\0') => Err(bytes),
        // ISO-8859-1 was the default charset of HTTP/1.1.
        Some(media_type)
            if is_malformed
                && media_type.type_() == "text"
                && media_type.get_param(mime::CHARSET).is_none() =>
        {
            Ok(encoding_rs::WINDOWS_1252.decode(&bytes).0.into_owned())
        }
        _ => Ok(text.into_owned()),
    }
}
