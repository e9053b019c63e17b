//! A document as a JSON tree, together with the files that it references.

mod links;
mod source;
mod yaml;

use http::StatusCode;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

pub(crate) use source::Source;
use source::{MAX_DOCUMENT_BYTES, ReadError, describe_status};

use crate::error::Error;

/// The nesting depth of arrays and objects that serde_json accepts. YAML has the same limit.
const MAX_NESTING: usize = 127;
/// The length of a chain of references that have no content of their own.
const MAX_REFERENCE_CHAIN: usize = 64;
/// The estimated memory of a value, and the additional memory of a non-empty mapping.
const VALUE_BYTES: usize = 64;
const MAPPING_BYTES: usize = 640;

pub(crate) struct Document {
    pub source: Source,
    /// Whether it is Swagger 2.0, and not OpenAPI 3.
    pub is_swagger: bool,
    /// The root document is first.
    files: Vec<File>,
}

struct File {
    name: String,
    /// The tree, or why the file was not loaded.
    content: Result<Value, String>,
}

impl Document {
    pub(crate) fn load(mut source: Source) -> Result<Self, Error> {
        let bytes = source.read_root().map_err(|error| match error {
            ReadError::TooLarge => create_size_error(&source),
            ReadError::Status(status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)) => {
                Error::Unauthorized { location: source.to_string(), status: status.as_u16() }
            }
            ReadError::Status(status) => {
                Error::Read { location: source.to_string(), cause: describe_status(status) }
            }
            ReadError::Failed(cause) => Error::Read { location: source.to_string(), cause },
        })?;
        Self::parse(source, &bytes)
    }

    pub(crate) fn parse(source: Source, bytes: &[u8]) -> Result<Self, Error> {
        if bytes.len() > MAX_DOCUMENT_BYTES {
            return Err(create_size_error(&source));
        }
        let root = parse_bytes(bytes).map_err(|error| error.with_location(&source.to_string()))?;
        let is_swagger = is_swagger(&root)
            .map_err(|cause| Error::Invalid { location: source.to_string(), cause })?;
        let files = links::load_files(&source, root, bytes.len())?;
        Ok(Self { source, is_swagger, files })
    }

    pub(crate) fn get_root(&self) -> &Value {
        self.files.first().and_then(|file| file.content.as_ref().ok()).unwrap_or(&Value::Null)
    }

    /// The URL that it was fetched from.
    pub(crate) fn get_url(&self) -> Option<&Url> {
        match &self.source {
            Source::Url { url, .. } => Some(url),
            _ => None,
        }
    }

    fn split_reference<'r>(&self, reference: &'r str) -> (&File, &'r str) {
        let (index, pointer) = reference.split_once('#').unwrap_or(("", reference));
        let file = index.parse().ok().and_then(|index: usize| self.files.get(index));
        (file.unwrap_or(&self.files[0]), pointer)
    }

    /// The last segment of `reference`, or the name of its file.
    pub(crate) fn get_reference_name<'a>(&'a self, reference: &'a str) -> &'a str {
        let (file, pointer) = self.split_reference(reference);
        let path = if pointer.is_empty() { &file.name } else { pointer };
        path.rsplit('/').next().unwrap_or(path)
    }

    /// The target of one `$ref`.
    pub(crate) fn find_target(&self, reference: &str) -> Result<&Value, String> {
        let (file, pointer) = self.split_reference(reference);
        let name = &file.name;
        let root = file.content.as_ref();
        let root =
            root.map_err(|cause| format!("the reference to `{name}` is not followed: {cause}"))?;
        let decoded = percent_decode_str(pointer).decode_utf8_lossy();
        let target = root.pointer(&decoded).or_else(|| root.pointer(pointer));
        target.ok_or_else(|| format!("the reference `{name}#{pointer}` has no target"))
    }

    /// Follows `value` while it is a reference.
    pub(crate) fn resolve<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..=MAX_REFERENCE_CHAIN {
            let Some(reference) = value["$ref"].as_str() else { return Ok(value) };
            value = self.find_target(reference)?;
        }
        Err(format!("a chain of references is cyclic or longer than {MAX_REFERENCE_CHAIN}"))
    }
}

/// The items of an array, or none for any other value.
pub(crate) fn as_slice(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The members of an object sorted by key, whichever features serde_json has.
pub(crate) fn list_members(value: &Value) -> Vec<(&str, &Value)> {
    let members = value.as_object().into_iter().flatten();
    let mut members: Vec<_> = members.map(|(key, member)| (key.as_str(), member)).collect();
    members.sort_by_key(|&(key, _)| key);
    members
}

/// The text of a string, or of a number or boolean that is unquoted in YAML.
pub(crate) fn get_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// [`get_text`], trimmed and with LF line breaks. `None` if it is blank.
pub(crate) fn get_prose(value: &Value) -> Option<String> {
    Some(get_text(value)?.trim().replace("\r\n", "\n")).filter(|text| !text.is_empty())
}

/// A boolean, which some generators write as a string and YAML 1.1 as `yes` or `no`.
pub(crate) fn get_flag(value: &Value) -> Option<bool> {
    match value.as_str() {
        Some("true" | "yes") => Some(true),
        Some("false" | "no") => Some(false),
        _ => value.as_bool(),
    }
}

/// The estimated memory of `value`, and its nesting depth.
pub(crate) fn measure_value(value: &Value) -> (usize, usize) {
    let add_child = |(byte_count, nesting): (usize, usize), (key_bytes, child): (usize, &Value)| {
        let (child_bytes, child_nesting) = measure_value(child);
        (byte_count + key_bytes + child_bytes, nesting.max(child_nesting + 1))
    };
    match value {
        Value::String(text) => (VALUE_BYTES + text.len(), 0),
        Value::Array(items) => items.iter().map(|item| (0, item)).fold((VALUE_BYTES, 1), add_child),
        Value::Object(members) => {
            let members = members.iter().map(|(key, child)| (key.len(), child));
            members.fold((MAPPING_BYTES, 1), add_child)
        }
        _ => (VALUE_BYTES, 0),
    }
}

fn create_size_error(source: &Source) -> Error {
    let limit = format!("{} MiB", MAX_DOCUMENT_BYTES >> 20);
    Error::TooLarge { location: source.to_string(), limit }
}

fn is_swagger(root: &Value) -> Result<bool, String> {
    const SUPPORTED: &str = "expected Swagger 2.0 or OpenAPI 3";
    let mut versions = ["openapi", "swagger", "swaggerVersion"].into_iter();
    let Some(version) = versions.find_map(|key| get_text(&root[key])) else {
        return Err(format!("{SUPPORTED}, but there is no top-level `openapi` or `swagger` field"));
    };
    match version.trim().split('.').next() {
        Some("2") => Ok(true),
        Some("3") => Ok(false),
        _ => Err(format!("{SUPPORTED}, but the version is `{version}`")),
    }
}

struct SyntaxError {
    line: usize,
    column: usize,
    cause: String,
}

impl SyntaxError {
    fn with_location(self, location: &str) -> Error {
        let Self { line, column, cause } = self;
        Error::Syntax { location: location.into(), line, column, cause }
    }

    /// An error at the end of `prefix`.
    fn after(prefix: &str, cause: &str) -> Self {
        let last_line = prefix.rsplit('\n').next().unwrap_or_default();
        let line = prefix.matches('\n').count() + 1;
        Self { line, column: last_line.chars().count() + 1, cause: cause.into() }
    }
}

fn describe_nesting_limit() -> String {
    format!("the nesting exceeds the limit of {MAX_NESTING} levels")
}

/// Parses JSON or YAML, in UTF-8 or in the encoding of its byte order mark.
fn parse_bytes(bytes: &[u8]) -> Result<Value, SyntaxError> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let prefix = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        return Err(SyntaxError::after(prefix, "invalid UTF-8. Save the file as UTF-8"));
    }
    let content = text.trim_start();
    if content.starts_with('<') {
        let cause = "expected JSON or YAML, found HTML or XML. Use the document, not its web page";
        return Err(SyntaxError::after(&text[..text.len() - content.len()], cause));
    }
    if content.starts_with("//") || content.starts_with("/*") {
        let cause = "invalid JSON: comments are not allowed";
        return Err(SyntaxError::after(&text[..text.len() - content.len()], cause));
    }
    // A YAML flow mapping also starts with a brace, but its first key has no quotes.
    let after_brace = content.strip_prefix('{').map(str::trim_start);
    if !content.starts_with('[') && !after_brace.is_some_and(|rest| rest.starts_with(['"', '/'])) {
        return yaml::parse_yaml(&text);
    }
    serde_json::from_str(&text).map_err(|error| {
        let message = error.to_string();
        let cause = match message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause) {
            "recursion limit exceeded" => describe_nesting_limit(),
            cause => format!("invalid JSON: {cause}"),
        };
        SyntaxError { line: error.line(), column: error.column(), cause }
    })
}
