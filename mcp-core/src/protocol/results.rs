//! The results of calling a tool, reading a resource and getting a prompt.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Content, JsonObject, ResourceContents, Role, structured};

/// A tool's complete result, for cases that the simpler return types cannot express.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
#[doc(alias = "CallToolResult")]
pub struct ToolResult {
    /// The content blocks for the model. If there are none, the structured value is sent as JSON
    /// text.
    pub content: Vec<Content>,
    #[serde(rename = "structuredContent", deserialize_with = "deserialize_json_text")]
    pub(crate) structured: Option<String>,
    /// Whether the call failed.
    pub is_error: bool,
    /// The result's `_meta`.
    #[serde(rename = "_meta")]
    pub meta: Option<JsonObject>,
}

fn deserialize_json_text<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    let raw = Option::<Box<RawValue>>::deserialize(deserializer)?;
    Ok(raw.map(|raw| Box::<str>::from(raw).into()))
}

impl ToolResult {
    /// Creates an empty result.
    pub fn new() -> Self {
        Self::default()
    }

    /// A failed call, with text for the model.
    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::new().with(text.into()) }
    }

    /// Adds a block.
    pub fn with(mut self, content: impl Into<Content>) -> Self {
        self.content.reserve_exact(usize::from(self.content.is_empty()));
        self.content.push(content.into());
        self
    }

    /// Adds an entry to `_meta`.
    pub fn with_meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.meta.get_or_insert_default().insert(key.into(), value.into());
        self
    }

    /// The text blocks, joined by line breaks.
    pub fn text(&self) -> String {
        self.content.iter().filter_map(Content::as_text).collect::<Vec<_>>().join("\n")
    }

    /// The JSON text of `structuredContent`.
    pub fn structured_json(&self) -> Option<&str> {
        self.structured.as_deref()
    }

    /// Reads the result as the type that the tool returned.
    ///
    /// That is `structuredContent`, or else the text. A `{"result": …}` wrapper is removed,
    /// unless `T` is a map or a struct with a field `result`.
    pub fn value<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        let deserialize = structured::deserialize::<T>;
        match &self.structured {
            Some(json) => deserialize(json),
            None if self.content.is_empty() => deserialize("null"),
            None => {
                let text = self.text();
                deserialize(&text).or_else(|_| serde_json::from_value(Value::String(text)))
            }
        }
    }
}

/// The result of `resources/read`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[non_exhaustive]
#[doc(alias = "ReadResourceResult")]
pub struct ResourceResult {
    /// One entry for a file, or several for a directory.
    pub contents: Vec<ResourceContents>,
}

impl ResourceResult {
    /// The text entries, joined by line breaks.
    pub fn text(&self) -> String {
        self.contents.iter().filter_map(ResourceContents::as_text).collect::<Vec<_>>().join("\n")
    }
}

/// One message of a prompt.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[doc(alias = "PromptMessage")]
pub struct Message {
    /// The sender.
    pub role: Role,
    /// The message's content.
    pub content: Content,
}

impl Message {
    /// A message from the user.
    pub fn user(content: impl Into<Content>) -> Self {
        Self { role: Role::User, content: content.into() }
    }

    /// A message from the model.
    pub fn assistant(content: impl Into<Content>) -> Self {
        Self { role: Role::Assistant, content: content.into() }
    }
}

/// A rendered prompt.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[non_exhaustive]
#[doc(alias = "GetPromptResult")]
pub struct PromptResult {
    /// The description of the rendered prompt.
    pub description: Option<String>,
    /// The messages.
    pub messages: Vec<Message>,
}

impl PromptResult {
    /// A prompt of these messages.
    pub fn new(messages: impl Into<Vec<Message>>) -> Self {
        Self { description: None, messages: messages.into() }
    }

    /// Sets the description.
    pub fn description(self, description: impl Into<String>) -> Self {
        Self { description: Some(description.into()), ..self }
    }

    /// The messages' text, joined by line breaks.
    pub fn text(&self) -> String {
        let texts = self.messages.iter().filter_map(|message| message.content.as_text());
        texts.collect::<Vec<_>>().join("\n")
    }
}
