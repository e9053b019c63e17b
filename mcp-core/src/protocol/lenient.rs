//! Reads wire types from a peer that deviates from the specification.
//!
//! An invalid optional field counts as absent, and an invalid list entry is logged and skipped.

use base64::Engine;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{
    Annotations, Content, ContentBlock, Data, Icon, Implementation, JsonObject, Message,
    PromptArgument, PromptInfo, PromptResult, ResourceContents, ResourceInfo, ResourceResult, Role,
    RpcError, ToolHints, ToolInfo, ToolResult,
};
use crate::json::{self, Members};

/// A type that can be read from JSON in which some parts are invalid.
pub trait Lenient: Sized {
    /// Reads the raw JSON value `raw`. Returns `None` if an essential part is missing or invalid.
    fn read_lenient(raw: &str) -> Option<Self>;
}

/// The members of an object, each of which is read independently of the others.
#[derive(Debug, Default)]
pub struct Fields<'a>(Members<'a>);

impl<'a> Fields<'a> {
    /// Splits the object that `text` starts with. `null` and `[]`, which is how PHP writes an
    /// empty map, have no members.
    pub fn parse(text: &'a str) -> Option<Self> {
        if text.starts_with('{') {
            return json::parse_first(text).ok().map(Self);
        }
        (text.starts_with("null") || json::is_empty_array(text)).then(Self::default)
    }

    /// The raw JSON of the member `key`, unless it is `null`.
    pub fn get_raw(&self, key: &str) -> Option<&'a str> {
        self.0.get(key).filter(|&raw| raw != "null")
    }

    /// The member `key`, if it deserializes as a `T`.
    pub fn get<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        json::parse(self.get_raw(key)?).ok()
    }

    /// The member `key`, as far as it is readable.
    pub fn read<T: Lenient>(&self, key: &str) -> Option<T> {
        T::read_lenient(self.get_raw(key)?)
    }

    /// The readable entries of the array `key`. A single value counts as an array of one.
    pub fn read_list<T: Lenient>(&self, key: &str) -> Vec<T> {
        let Some(list) = self.get_raw(key) else { return Vec::new() };
        let entries = match list.starts_with('[').then(|| json::parse::<Vec<&RawValue>>(list)) {
            Some(Ok(entries)) => entries.into_iter().map(RawValue::get).collect(),
            _ => vec![list],
        };
        let items: Vec<_> = entries.iter().filter_map(|raw| T::read_lenient(raw)).collect();
        if items.len() < entries.len() {
            let skipped_count = entries.len() - items.len();
            tracing::warn!("skipped {skipped_count} invalid or unsupported entries of `{key}`");
        }
        items
    }

    /// Whether the member `key` is true: present, and not `false`, `0` or an empty string.
    pub fn is_true(&self, key: &str) -> bool {
        let text = self.get_raw(key).map(|raw| raw.trim_matches('"'));
        text.is_some_and(|text| !matches!(text, "" | "0") && !text.eq_ignore_ascii_case("false"))
    }

    /// Decodes the member `key` from either base64 alphabet, with any padding and line breaks.
    fn decode_base64(&self, key: &str) -> Option<Vec<u8>> {
        let mut text = self.get::<String>(key)?.replace('-', "+").replace('_', "/");
        text.retain(|character| character != '=' && !character.is_ascii_whitespace());
        base64::engine::general_purpose::STANDARD_NO_PAD.decode(text).ok()
    }
}

/// Deserializes the value that `text` starts with, and reads it leniently only if that fails.
pub fn parse_first<T: Lenient + DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    json::parse_first(text)
        .or_else(|error| T::read_lenient(json::slice_first_value(text)).ok_or(error))
}

/// Reads the `error` member of a response. Without a valid code it is an internal error.
pub fn read_error(raw: &str) -> RpcError {
    if json::exceeds_value_count(raw, json::MAX_TREE_VALUES) {
        return RpcError::internal("The error response is malformed or huge.");
    }
    let Some(fields) = Fields::parse(raw) else {
        return RpcError::internal(String::read_lenient(raw).unwrap_or_else(|| raw.into()));
    };
    let code = fields.read::<String>("code").and_then(|code| code.parse().ok());
    let message =
        fields.read("message").unwrap_or_else(|| json::truncate_for_error(raw).into_owned());
    let error = RpcError::new(code.unwrap_or(RpcError::INTERNAL_ERROR), message);
    match fields.get("data") {
        Some(data) => error.with_data(data),
        None => error,
    }
}

/// A string, or the text of a number or a boolean.
impl Lenient for String {
    fn read_lenient(raw: &str) -> Option<Self> {
        match raw.as_bytes().first()? {
            b'"' => json::unquote(raw).map(Into::into),
            b'[' | b'{' | b'n' => None,
            _ => Some(raw.into()),
        }
    }
}

impl Lenient for Role {
    fn read_lenient(raw: &str) -> Option<Self> {
        json::parse(&raw.to_ascii_lowercase()).ok()
    }
}

impl Lenient for Annotations {
    fn read_lenient(raw: &str) -> Option<Self> {
        let fields = Fields::parse(raw)?;
        Some(Self {
            audience: fields.read_list("audience"),
            priority: fields.get("priority"),
            last_modified: fields.read("lastModified"),
        })
    }
}

impl Lenient for Icon {
    fn read_lenient(raw: &str) -> Option<Self> {
        let fields = Fields::parse(raw)?;
        Some(Self {
            src: fields.read("src")?,
            mime_type: fields.get("mimeType"),
            sizes: fields.read_list("sizes"),
            theme: fields.get("theme"),
        })
    }
}

impl Lenient for Implementation {
    fn read_lenient(raw: &str) -> Option<Self> {
        const KEYS: [&str; 6] = ["name", "version", "title", "description", "websiteUrl", "icons"];
        let fields = Fields::parse(raw)?;
        let mut extra: JsonObject = json::parse(raw).unwrap_or_default();
        extra.retain(|key, _| !KEYS.contains(&key.as_str()));
        Some(Self {
            name: fields.read("name").unwrap_or_default(),
            version: fields.read("version").unwrap_or_default(),
            title: fields.read("title"),
            description: fields.read("description"),
            website_url: fields.get("websiteUrl"),
            icons: fields.read_list("icons"),
            extra,
        })
    }
}

impl Lenient for ToolHints {
    fn read_lenient(raw: &str) -> Option<Self> {
        let fields = Fields::parse(raw)?;
        Some(Self {
            read_only: fields.get("readOnlyHint"),
            destructive: fields.get("destructiveHint"),
            idempotent: fields.get("idempotentHint"),
            open_world: fields.get("openWorldHint"),
        })
    }
}

impl Lenient for ToolInfo {
    fn read_lenient(raw: &str) -> Option<Self> {
        let fields = Fields::parse(raw)?;
        let get_schema = |key| fields.get::<Value>(key).filter(Value::is_object);
        let create_empty_schema = || json!({ "type": "object", "properties": {} });
        Some(Self {
            name: fields.read("name")?,
            title: fields.read("title"),
            description: fields.read("description"),
            input_schema: get_schema("inputSchema").unwrap_or_else(create_empty_schema),
            output_schema: get_schema("outputSchema"),
            hints: fields.read("annotations"),
            icons: fields.read_list("icons"),
            meta: fields.get("_meta"),
        })
    }
}

impl Lenient for ResourceInfo {
    fn read_lenient(raw: &str) -> Option<Self> {
        let fields = Fields::parse(raw)?;
        Some(Self {
            uri: fields.get("uriTemplate").or_else(|| fields.get("uri"))?,
            name: fields.read("name").unwrap_or_default(),
            title: fields.read("title"),
            description: fields.read("description"),
            mime_type: fields.get("mimeType"),
            size: fields.get("size"),
            annotations: fields.read("annotations"),
            icons: fields.read_list("icons"),
            meta: fields.get("_meta"),
        })
    }
}

impl Lenient for PromptArgument {
    fn read_lenient(raw: &str) -> Option<Self> {
        let fields = Fields::parse(raw)?;
        Some(Self {
            name: fields.read("name")?,
            description: fields.read("description"),
            required: fields.is_true("required"),
        })
    }
}

impl Lenient for PromptInfo {
    fn read_lenient(raw: &str) -> Option<Self> {
        let fields = Fields::parse(raw)?;
        Some(Self {
            name: fields.read("name")?,
            title: fields.read("title"),
            description: fields.read("description"),
            arguments: fields.read_list("arguments"),
            icons: fields.read_list("icons"),
            meta: fields.get("_meta"),
        })
    }
}

/// The member `text`. A value that is not a string is kept as its JSON text.
fn read_text(fields: &Fields) -> Option<String> {
    fields.read("text").or_else(|| fields.get_raw("text").map(Into::into))
}

impl Lenient for ResourceContents {
    fn read_lenient(raw: &str) -> Option<Self> {
        let fields = Fields::parse(raw)?;
        let text = read_text(&fields).map(Data::Text);
        Some(Self {
            uri: fields.get("uri").unwrap_or_default(),
            mime_type: fields.get("mimeType"),
            data: text.or_else(|| fields.decode_base64("blob").map(Data::Bytes))?,
            meta: fields.get("_meta"),
        })
    }
}

impl Lenient for Content {
    fn read_lenient(raw: &str) -> Option<Self> {
        let Some(fields) = Fields::parse(raw) else {
            return String::read_lenient(raw).map(Self::text);
        };
        let mime_type = fields.get("mimeType").unwrap_or_else(|| "application/octet-stream".into());
        let block = match fields.get::<String>("type").as_deref() {
            None | Some("text") => ContentBlock::Text(read_text(&fields)?),
            Some("image") => ContentBlock::Image { data: fields.decode_base64("data")?, mime_type },
            Some("audio") => ContentBlock::Audio { data: fields.decode_base64("data")?, mime_type },
            Some("resource") => ContentBlock::Resource(fields.read("resource")?),
            Some("resource_link") => return ResourceInfo::read_lenient(raw).map(Self::link),
            Some(_) => return None,
        };
        Some(Self { block, annotations: fields.read("annotations"), meta: fields.get("_meta") })
    }
}

impl Lenient for ToolResult {
    fn read_lenient(raw: &str) -> Option<Self> {
        let fields = Fields::parse(raw)?;
        Some(Self {
            content: fields.read_list("content"),
            structured: fields.get_raw("structuredContent").map(Into::into),
            is_error: fields.is_true("isError"),
            meta: fields.get("_meta"),
        })
    }
}

impl Lenient for ResourceResult {
    fn read_lenient(raw: &str) -> Option<Self> {
        Some(Self { contents: Fields::parse(raw)?.read_list("contents") })
    }
}

/// One entry of a prompt's `messages`, as one message for each of its content blocks.
struct MessageGroup(Vec<Message>);

impl Lenient for MessageGroup {
    fn read_lenient(raw: &str) -> Option<Self> {
        let fields = Fields::parse(raw)?;
        let role = fields.read("role").unwrap_or(Role::User);
        let blocks = fields.read_list("content").into_iter();
        Some(Self(blocks.map(|content| Message { role, content }).collect()))
    }
}

impl Lenient for PromptResult {
    fn read_lenient(raw: &str) -> Option<Self> {
        let fields = Fields::parse(raw)?;
        let groups = fields.read_list("messages").into_iter();
        let messages = groups.flat_map(|MessageGroup(messages)| messages).collect();
        Some(Self { description: fields.read("description"), messages })
    }
}
