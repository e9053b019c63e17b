//! Content blocks: the text, images, audio and resources in results and messages.

use base64::Engine;
use serde::{Deserialize, Serialize};

use super::{JsonObject, ResourceInfo};
use crate::json;

/// One block of a tool's result or of a message. Strings convert into text blocks.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias("TextContent", "ImageContent", "AudioContent", "ResourceLink", "EmbeddedResource"))]
pub struct Content {
    /// The payload.
    pub block: ContentBlock,
    /// The intended audience and the priority.
    pub annotations: Option<Annotations>,
    /// Its `_meta`.
    pub meta: Option<JsonObject>,
}

/// The kinds of [`Content`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ContentBlock {
    /// Text.
    Text(String),
    /// An image.
    Image {
        /// The file's bytes.
        data: Vec<u8>,
        /// The MIME type, such as `image/png`.
        mime_type: String,
    },
    /// Audio.
    Audio {
        /// The file's bytes.
        data: Vec<u8>,
        /// The MIME type, such as `audio/wav`.
        mime_type: String,
    },
    /// A link to a resource.
    Link(Box<ResourceInfo>),
    /// A resource's contents.
    Resource(ResourceContents),
}

impl Content {
    /// A text block.
    pub fn text(text: impl Into<String>) -> Self {
        ContentBlock::Text(text.into()).into()
    }

    /// An image, from the bytes of its file.
    pub fn image(data: impl Into<Vec<u8>>, mime_type: impl Into<String>) -> Self {
        ContentBlock::Image { data: data.into(), mime_type: mime_type.into() }.into()
    }

    /// An audio block, from the bytes of its file.
    pub fn audio(data: impl Into<Vec<u8>>, mime_type: impl Into<String>) -> Self {
        ContentBlock::Audio { data: data.into(), mime_type: mime_type.into() }.into()
    }

    /// A link to a resource that the client can read.
    pub fn link(mut resource: ResourceInfo) -> Self {
        let annotations = resource.annotations.take();
        let meta = resource.meta.take();
        Self { block: ContentBlock::Link(Box::new(resource)), annotations, meta }
    }

    /// The contents of the resource at `uri`, embedded.
    pub fn resource(uri: impl Into<String>, contents: impl Into<ResourceContents>) -> Self {
        ContentBlock::Resource(contents.into().uri(uri)).into()
    }

    /// Sets the annotations.
    pub fn annotate(self, annotations: Annotations) -> Self {
        Self { annotations: Some(annotations), ..self }
    }

    /// The text, if this is a text block.
    pub fn as_text(&self) -> Option<&str> {
        match &self.block {
            ContentBlock::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl From<ContentBlock> for Content {
    fn from(block: ContentBlock) -> Self {
        Self { block, annotations: None, meta: None }
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

/// The sender or the recipient of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The user.
    User,
    /// The model.
    Assistant,
}

/// The intended audience, priority and modification time of a block or a resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Annotations {
    /// The intended audience.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub audience: Vec<Role>,
    /// The priority, from 0 (optional) to 1 (required).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<f64>,
    /// The modification time, in ISO 8601.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_modified: Option<String>,
}

impl Annotations {
    /// Creates empty annotations.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `role` to the audience.
    pub fn audience(mut self, role: Role) -> Self {
        self.audience.push(role);
        self
    }

    /// Sets the priority, which is clamped to the range 0 to 1.
    pub fn priority(self, priority: f64) -> Self {
        Self { priority: (!priority.is_nan()).then(|| priority.clamp(0.0, 1.0)), ..self }
    }

    /// Sets the time of the last change, such as `2027-01-04T09:30:00Z`.
    pub fn last_modified(self, timestamp: impl Into<String>) -> Self {
        Self { last_modified: Some(timestamp.into()), ..self }
    }
}

/// The contents of a resource. Strings and byte vectors convert into it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "WireContents")]
#[non_exhaustive]
#[doc(alias("TextResourceContents", "BlobResourceContents"))]
pub struct ResourceContents {
    /// Its URI. If a resource handler leaves it empty, it defaults to the requested URI.
    pub uri: String,
    /// Its MIME type.
    pub mime_type: Option<String>,
    /// Its text or bytes.
    pub data: Data,
    /// Its `_meta`.
    pub meta: Option<JsonObject>,
}

/// The text or bytes of a resource.
#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    /// Text.
    Text(String),
    /// Binary data, serialized as base64.
    #[doc(alias = "blob")]
    Bytes(Vec<u8>),
}

impl ResourceContents {
    fn new(data: Data) -> Self {
        Self { uri: String::new(), mime_type: None, data, meta: None }
    }

    /// Text contents.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Data::Text(text.into()))
    }

    /// Binary contents.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(Data::Bytes(bytes.into()))
    }

    /// Sets the URI.
    pub fn uri(self, uri: impl Into<String>) -> Self {
        Self { uri: uri.into(), ..self }
    }

    /// Sets the MIME type.
    pub fn mime_type(self, mime_type: impl Into<String>) -> Self {
        Self { mime_type: Some(mime_type.into()), ..self }
    }

    /// The text, if it is text.
    pub fn as_text(&self) -> Option<&str> {
        match &self.data {
            Data::Text(text) => Some(text),
            Data::Bytes(_) => None,
        }
    }
}

impl From<String> for ResourceContents {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for ResourceContents {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<Vec<u8>> for ResourceContents {
    fn from(bytes: Vec<u8>) -> Self {
        Self::bytes(bytes)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireContents {
    uri: String,
    mime_type: Option<String>,
    text: Option<String>,
    blob: Option<String>,
    #[serde(rename = "_meta")]
    meta: Option<JsonObject>,
}

impl TryFrom<WireContents> for ResourceContents {
    type Error = String;

    fn try_from(wire: WireContents) -> Result<Self, String> {
        let data = match (wire.text, wire.blob) {
            (Some(text), _) => Data::Text(text),
            (None, Some(blob)) => Data::Bytes(decode_base64(&blob)?),
            (None, None) => return Err("resource contents need `text` or `blob`".into()),
        };
        Ok(Self { uri: wire.uri, mime_type: wire.mime_type, data, meta: wire.meta })
    }
}

fn decode_base64(base64: &str) -> Result<Vec<u8>, String> {
    json::get_base64_engine().decode(base64).map_err(|error| format!("invalid base64: {error}"))
}

/// The union of the fields of all block types. A tagged serde enum would buffer the block, and
/// misread numbers under `arbitrary_precision`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireContent {
    r#type: String,
    text: Option<String>,
    data: Option<String>,
    mime_type: Option<String>,
    resource: Option<ResourceContents>,
    uri: Option<String>,
    name: Option<String>,
    title: Option<String>,
    description: Option<String>,
    size: Option<u64>,
    #[serde(default)]
    icons: Vec<super::Icon>,
    annotations: Option<Annotations>,
    #[serde(rename = "_meta")]
    meta: Option<JsonObject>,
}

impl WireContent {
    fn into_content(self) -> Result<Content, String> {
        let Self { mime_type, title, description, size, icons, .. } = self;
        let format_missing_field = |field: &str| format!("a {} block needs `{field}`", self.r#type);
        let decode_data =
            || decode_base64(self.data.as_deref().ok_or_else(|| format_missing_field("data"))?);
        let require_mime_type =
            || mime_type.clone().ok_or_else(|| format_missing_field("mimeType"));
        let block = match &*self.r#type {
            "text" => ContentBlock::Text(self.text.ok_or_else(|| format_missing_field("text"))?),
            "image" => {
                ContentBlock::Image { data: decode_data()?, mime_type: require_mime_type()? }
            }
            "audio" => {
                ContentBlock::Audio { data: decode_data()?, mime_type: require_mime_type()? }
            }
            "resource" => ContentBlock::Resource(
                self.resource.ok_or_else(|| format_missing_field("resource"))?,
            ),
            "resource_link" => {
                let uri = self.uri.ok_or_else(|| format_missing_field("uri"))?;
                let link = ResourceInfo::new(uri, self.name.unwrap_or_default());
                let link = ResourceInfo { title, description, mime_type, size, icons, ..link };
                ContentBlock::Link(Box::new(link))
            }
            other => {
                return Err(format!("unknown content type `{}`", json::truncate_for_error(other)));
            }
        };
        Ok(Content { block, annotations: self.annotations, meta: self.meta })
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        WireContent::deserialize(deserializer)?.into_content().map_err(serde::de::Error::custom)
    }
}
