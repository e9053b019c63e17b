//! The request and the result of `sampling/createMessage`.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Content, ContentBlock, JsonObject, Revision, Role, ToolInfo, ToolResult, encode};
use crate::json::{self, Members, Object, write_object};

/// A request for a reply from the client's model.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[doc(alias("CreateMessageRequest", "CreateMessageRequestParams"))]
pub struct Sampling {
    /// The conversation so far.
    pub messages: Vec<SamplingMessage>,
    /// The maximum number of tokens to sample.
    pub max_tokens: u32,
    /// The system prompt.
    pub system_prompt: Option<String>,
    /// The temperature.
    pub temperature: Option<f64>,
    /// Sequences that end sampling.
    #[serde(default)]
    pub stop_sequences: Vec<String>,
    /// Hints and priorities for choosing a model, in the format of `ModelPreferences`.
    pub model_preferences: Option<JsonObject>,
    /// The tools that the model may use.
    #[serde(default)]
    pub tools: Vec<ToolInfo>,
    /// Whether the model must use a tool, in the format of `ToolChoice`.
    pub tool_choice: Option<JsonObject>,
}

/// One message of a sampled conversation.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct SamplingMessage {
    /// The sender.
    pub role: Role,
    /// The message's content blocks.
    #[serde(deserialize_with = "deserialize_parts")]
    pub content: Vec<Part>,
}

/// One content block of a [`SamplingMessage`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias = "SamplingMessageContentBlock")]
pub enum Part {
    /// Text, an image or audio.
    Content(Content),
    /// A tool call that the model requests.
    ToolUse(ToolUse),
    /// The result of the tool call with this id.
    ToolResult(String, ToolResult),
}

/// A tool call that the model requests.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[doc(alias = "ToolUseContent")]
pub struct ToolUse {
    /// The id that its result must carry.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// Its arguments.
    pub input: JsonObject,
}

/// The model's reply.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[doc(alias = "CreateMessageResult")]
pub struct Sampled {
    /// The reply's content blocks.
    #[serde(deserialize_with = "deserialize_parts")]
    pub content: Vec<Part>,
    /// The model's name.
    pub model: String,
    /// The reason that sampling stopped, such as `endTurn` or `toolUse`.
    pub stop_reason: Option<String>,
}

impl Sampling {
    /// A conversation of one message from the user, with a reply of up to 1,024 tokens.
    pub fn new(message: impl Into<Content>) -> Self {
        let request = Self {
            messages: Vec::new(),
            max_tokens: 1024,
            system_prompt: None,
            temperature: None,
            stop_sequences: Vec::new(),
            model_preferences: None,
            tools: Vec::new(),
            tool_choice: None,
        };
        request.turn(Role::User, [Part::Content(message.into())])
    }

    /// Adds a message, such as the model's last reply or the results of its tool calls.
    #[doc(alias = "add_message")]
    pub fn turn(mut self, role: Role, parts: impl IntoIterator<Item = Part>) -> Self {
        self.messages.push(SamplingMessage { role, content: parts.into_iter().collect() });
        self
    }

    /// Sets the maximum number of tokens to sample.
    pub fn max_tokens(self, max_tokens: u32) -> Self {
        Self { max_tokens, ..self }
    }

    /// Sets the system prompt.
    pub fn system_prompt(self, prompt: impl Into<String>) -> Self {
        Self { system_prompt: Some(prompt.into()), ..self }
    }

    /// Offers tools to the model, such as those of `Server::tools`.
    pub fn tools(self, tools: impl IntoIterator<Item = ToolInfo>) -> Self {
        Self { tools: tools.into_iter().collect(), ..self }
    }

    pub(crate) fn uses_tools(&self) -> bool {
        let mut parts = self.messages.iter().flat_map(|message| &message.content);
        !self.tools.is_empty()
            || self.tool_choice.is_some()
            || parts.any(|part| !matches!(part, Part::Content(_)))
    }

    pub(crate) fn write(&self, params: &mut Object, revision: Revision) {
        // In revisions that allow one block per message, a longer message is split into several.
        let max_blocks =
            if revision.has_capability(super::Capability::SamplingTools) { usize::MAX } else { 1 };
        let messages = self.messages.iter().flat_map(|message| {
            message.content.chunks(max_blocks).map(|parts| (message.role, parts))
        });
        params.write_array("messages", messages, |buffer, (role, parts)| {
            write_object(buffer, |message| write_message(message, role, parts, revision));
        });
        params.write_value("maxTokens", &self.max_tokens);
        params.write_optional("systemPrompt", self.system_prompt.as_ref());
        params.write_optional(
            "temperature",
            self.temperature.filter(|value| value.is_finite()).as_ref(),
        );
        params.write_optional(
            "stopSequences",
            Some(&self.stop_sequences).filter(|list| !list.is_empty()),
        );
        params.write_optional("modelPreferences", self.model_preferences.as_ref());
        params.write_optional("tools", Some(&self.tools).filter(|list| !list.is_empty()));
        params.write_optional("toolChoice", self.tool_choice.as_ref());
    }
}

impl Sampled {
    /// A reply from `model`, for a client to send.
    pub fn new(model: impl Into<String>, parts: impl IntoIterator<Item = Part>) -> Self {
        let content: Vec<_> = parts.into_iter().collect();
        let uses_tools = content.iter().any(|part| matches!(part, Part::ToolUse(_)));
        let stop_reason = Some(if uses_tools { "toolUse" } else { "endTurn" }.into());
        Self { content, model: model.into(), stop_reason }
    }

    /// The reply's text.
    pub fn text(&self) -> String {
        let get_text = |part: &Part| match part {
            Part::Content(content) => content.as_text().map(String::from),
            _ => None,
        };
        self.content.iter().filter_map(get_text).collect::<Vec<_>>().join("\n")
    }

    /// The tool calls that the model requests.
    pub fn tool_uses(&self) -> impl Iterator<Item = &ToolUse> {
        self.content.iter().filter_map(|part| match part {
            Part::ToolUse(tool_use) => Some(tool_use),
            _ => None,
        })
    }

    /// Writes it as the result of `sampling/createMessage`.
    #[doc(hidden)]
    pub fn write(&self, result: &mut Object, revision: Revision) {
        write_message(result, Role::Assistant, &self.content, revision);
        result.write_string("model", &self.model);
        result.write_optional("stopReason", self.stop_reason.as_ref());
    }
}

impl<C: Into<Content>> From<C> for Part {
    fn from(content: C) -> Self {
        Self::Content(content.into())
    }
}

fn write_message(object: &mut Object, role: Role, parts: &[Part], revision: Revision) {
    object.write_value("role", &role);
    match parts {
        [part] => write_part(object.write_key("content"), part, revision),
        _ => {
            object.write_array("content", parts, |buffer, part| write_part(buffer, part, revision))
        }
    }
}

fn write_part(buffer: &mut Vec<u8>, part: &Part, revision: Revision) {
    match part {
        // A sampling message cannot contain a resource, so its text or URI is sent instead.
        Part::Content(content) => {
            match revision.get_fallback_block(&content.block).as_ref().unwrap_or(&content.block) {
                ContentBlock::Link(link) => {
                    encode::write_content(buffer, &Content::text(&link.uri), revision)
                }
                ContentBlock::Resource(contents) => {
                    encode::write_content(
                        buffer,
                        &contents.as_text().unwrap_or(&contents.uri).into(),
                        revision,
                    );
                }
                _ => encode::write_content(buffer, content, revision),
            }
        }
        Part::ToolUse(ToolUse { id, name, input }) => {
            let part: Value = json!({ "type": "tool_use", "id": id, "name": name, "input": input });
            buffer.extend_from_slice(part.to_string().as_bytes());
        }
        Part::ToolResult(id, result) => write_object(buffer, |object| {
            object.write_string("type", "tool_result");
            object.write_string("toolUseId", id);
            encode::write_tool_result(object, result, revision);
        }),
    }
}

/// Reads one block, or an array of them.
fn deserialize_parts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Part>, D::Error> {
    let raw = Box::<RawValue>::deserialize(deserializer)?;
    let blocks = json::parse::<Vec<&RawValue>>(raw.get()).unwrap_or_else(|_| vec![&raw]);
    let parse_part = |block: &RawValue| {
        let raw = block.get();
        let members = json::parse::<Members>(raw)?;
        match members.get("type").and_then(json::unquote).as_deref() {
            Some("tool_use") => json::parse(raw).map(Part::ToolUse),
            Some("tool_result") => Ok(Part::ToolResult(
                json::parse(members.get("toolUseId").unwrap_or("null"))?,
                json::parse(raw)?,
            )),
            _ => json::parse(raw).map(Part::Content),
        }
    };
    blocks.into_iter().map(parse_part).collect::<Result<_, _>>().map_err(D::Error::custom)
}
