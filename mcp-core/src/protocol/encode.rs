//! Encodes messages and results for a specific protocol revision.

use serde::Serialize;

use super::{
    CacheHint, Content, ContentBlock, Data, PromptResult, RequestId, ResourceContents, Revision,
    RpcError, ToolResult,
};
use crate::json::unicode::escape_line_separators;
use crate::json::{Object, write_object};

fn encode_message(write_members: impl FnOnce(&mut Object)) -> Vec<u8> {
    let mut buffer = Vec::with_capacity(512);
    write_object(&mut buffer, |message| {
        message.write_literal("jsonrpc", "2.0");
        write_members(message);
    });
    escape_line_separators(buffer)
}

/// Encodes a request, or a notification if `id` is `None`.
pub fn encode_request(
    id: Option<&RequestId>,
    method: &str,
    params: impl FnOnce(&mut Object),
) -> Vec<u8> {
    encode_message(|message| {
        message.write_optional("id", id);
        message.write_string("method", method);
        message.write_object("params", params);
    })
}

/// Encodes a successful response.
pub fn encode_response(id: &RequestId, result: impl FnOnce(&mut Object)) -> Vec<u8> {
    encode_message(|message| {
        message.write_value("id", id);
        message.write_object("result", result);
    })
}

/// Encodes an error response. `id` is `None` if it could not be read.
pub fn encode_error(id: Option<&RequestId>, error: &RpcError, revision: Revision) -> Vec<u8> {
    encode_message(|message| {
        if id.is_some() || !revision.omits_unknown_id() {
            message.write_value("id", &id);
        }
        message.write_value("error", error);
    })
}

/// The JSON text of a listed item, or of server info, with the fields that `revision` has.
pub(crate) fn encode_info(info: &impl Serialize, revision: Revision) -> String {
    revision.remove_unsupported_fields(serde_json::to_string(info).expect("wire types serialize"))
}

/// Appends a content block.
pub fn write_content(buffer: &mut Vec<u8>, content: &Content, revision: Revision) {
    let fallback_block = revision.get_fallback_block(&content.block);
    write_object(buffer, |object| {
        match fallback_block.as_ref().unwrap_or(&content.block) {
            ContentBlock::Text(text) => write_text_block(object, text),
            ContentBlock::Image { data, mime_type } => {
                write_media_block(object, "image", data, mime_type)
            }
            ContentBlock::Audio { data, mime_type } => {
                write_media_block(object, "audio", data, mime_type)
            }
            ContentBlock::Link(link) => {
                object.write_literal("type", "resource_link");
                object.merge_members(&encode_info(link, revision));
            }
            ContentBlock::Resource(contents) => {
                object.write_literal("type", "resource");
                write_resource_contents(object.write_key("resource"), contents);
            }
        }
        object.write_optional("annotations", content.annotations.as_ref());
        object.write_optional("_meta", content.meta.as_ref());
    });
}

fn write_text_block(object: &mut Object, text: &str) {
    object.write_literal("type", "text");
    object.write_string("text", text);
}

fn write_media_block(object: &mut Object, block_type: &str, data: &[u8], mime_type: &str) {
    object.write_string("type", block_type);
    object.write_string("mimeType", mime_type);
    object.write_base64("data", data);
}

/// Appends the contents of a resource.
pub(crate) fn write_resource_contents(buffer: &mut Vec<u8>, contents: &ResourceContents) {
    write_object(buffer, |object| {
        object.write_string("uri", &contents.uri);
        if let Some(mime_type) = &contents.mime_type {
            object.write_string("mimeType", mime_type);
        }
        object.write_optional("_meta", contents.meta.as_ref());
        match &contents.data {
            Data::Text(text) => object.write_string("text", text),
            Data::Bytes(bytes) => object.write_base64("blob", bytes),
        }
    });
}

/// Writes a tool's result, except its `_meta`.
pub(crate) fn write_tool_result(object: &mut Object, result: &ToolResult, revision: Revision) {
    let structured = result.structured.as_deref();
    let structured_member = structured.filter(|_| revision.has_structured_content());
    let structured_text =
        structured.filter(|_| result.content.is_empty() || structured_member.is_none());
    let blocks = result.content.iter().map(Ok).chain(structured_text.map(Err));
    object.write_array("content", blocks, |buffer, block| match block {
        Ok(block) => write_content(buffer, block, revision),
        Err(json) => write_object(buffer, |object| write_text_block(object, json)),
    });
    if let Some(json) = structured_member {
        object.write_raw("structuredContent", json);
    }
    if result.is_error {
        object.write_value("isError", &true);
    }
}

/// Writes a rendered prompt.
pub(crate) fn write_prompt_result(object: &mut Object, result: &PromptResult, revision: Revision) {
    object.write_optional("description", result.description.as_ref());
    object.write_array("messages", &result.messages, |buffer, message| {
        write_object(buffer, |object| {
            object.write_value("role", &message.role);
            write_content(object.write_key("content"), &message.content, revision);
        });
    });
}

/// Writes a cache hint, if `revision` supports cache hints.
pub(crate) fn write_cache_hint(object: &mut Object, hint: CacheHint, revision: Revision) {
    const MAX_SAFE_INTEGER: u128 = (1 << 53) - 1;
    if revision.is_stateless() {
        object.write_value("ttlMs", &hint.ttl.as_millis().min(MAX_SAFE_INTEGER));
        object.write_value("cacheScope", &hint.scope);
    }
}
