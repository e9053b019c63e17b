//! Encodes a reply for its request's revision, within the limit on a result's size.

use super::raw_result::RawResult;
use super::reply::{ListRow, ReplyBody};
use super::{Call, Reply};
use crate::json::{self, Object};
use crate::protocol::{
    CacheHint, CacheScope, Listing, Method, RpcError, ToolResult, encode, meta_key,
};

/// The maximum bytes that the reply to `tasks/get` adds to a task's result, excluding the server's
/// info.
const TASK_ENVELOPE_BYTES: usize = 512;
/// Replaces the text copy of a structured result that is too large to send twice.
const OMITTED_TEXT_NOTICE: &str =
    "The result is too large to repeat as text. See `structuredContent`.";

impl Reply {
    /// The JSON-RPC response to `call`, within its limit on a result's size.
    pub(crate) fn encode_response(self, call: &Call) -> Result<Vec<u8>, RpcError> {
        let limit = call.source().get_result_limit(call.server().limits());
        let json = self.encode_with_limit(call, limit, |reply| {
            encode::encode_response(call.id(), |result| reply.write(result, call))
        })?;
        if let Some(backpressure) = call.get_backpressure() {
            backpressure.record_result(json.len());
        }
        Ok(json)
    }

    /// The JSON text of a task's result, small enough for the reply to `tasks/get`.
    pub(crate) fn encode_task_result(self, call: &Call) -> Result<String, RpcError> {
        let limit = call.source().get_result_limit(call.server().limits());
        let json =
            self.encode_with_limit(call, limit.saturating_sub(TASK_ENVELOPE_BYTES), |reply| {
                json::build_object(|result| reply.write(result, call))
            })?;
        if let Some(backpressure) = call.get_backpressure() {
            backpressure.record_task_result(json.len());
        }
        Ok(json)
    }

    /// Encodes the reply or, if that is over `limit` bytes, the best substitute that is not.
    fn encode_with_limit<T: AsRef<[u8]>>(
        mut self,
        call: &Call,
        limit: usize,
        encode: impl Fn(&Self) -> T,
    ) -> Result<T, RpcError> {
        if !call.revision().has_structured_content() && calls_tool_or_prompt(call) {
            // Only a typed result can substitute the content that an older revision lacks.
            self.convert_to_typed();
        }
        let json = encode(&self);
        let byte_count = json.as_ref().len();
        if byte_count <= limit {
            return Ok(json);
        }
        drop(json);
        let is_tool_result = call.method() == Method::Invoke(Listing::Tools);
        if let ReplyBody::Tool(result) = &mut self.0
            && result.content.is_empty()
            && call.revision().has_structured_content()
        {
            result.content.push(OMITTED_TEXT_NOTICE.into());
            let json = encode(&self);
            if json.as_ref().len() <= limit {
                return Ok(json);
            }
        }
        let limit = call.source().get_result_limit(call.server().limits());
        let subject = if is_tool_result { "The tool ran" } else { "The request was served" };
        let message = format!(
            "{subject}, but its result of {byte_count} bytes is over the limit (`result_bytes` = \
             {limit}). Any side effect has taken place. Ask for less, or use paging."
        );
        if is_tool_result {
            Ok(encode(&ToolResult::error(message).into()))
        } else {
            Err(RpcError::internal(message))
        }
    }

    pub(crate) fn write(&self, object: &mut Object, call: &Call) {
        let revision = call.revision();
        let mut result_type = "complete";
        let mut meta = None;
        match &self.0 {
            ReplyBody::Tool(result) => {
                encode::write_tool_result(object, result, revision);
                meta = result.meta.as_ref();
            }
            ReplyBody::Resource(result, cache) => {
                object.write_array("contents", &result.contents, encode::write_resource_contents);
                write_cache_hint(object, *cache, call);
            }
            ReplyBody::Prompt(result) => encode::write_prompt_result(object, result, revision),
            ReplyBody::ListPage(page) => {
                object.write_array(page.listing.get_result_field(), &page.rows, |buffer, row| {
                    match row {
                        ListRow::Entry(entry) => {
                            buffer.extend_from_slice(entry.get_definition(revision).as_bytes())
                        }
                        ListRow::Listed(info) => {
                            buffer.extend_from_slice(encode::encode_info(info, revision).as_bytes())
                        }
                    }
                });
                object.write_optional("nextCursor", page.next_cursor.as_ref());
                write_cache_hint(object, page.cache, call);
            }
            ReplyBody::Json(json) => object.merge_members(json),
            ReplyBody::Interim(kind, json) => {
                object.merge_members(json);
                result_type = kind;
            }
            ReplyBody::Raw(raw) => return write_raw_result(object, raw, call),
            ReplyBody::Continuation(_) => {}
            ReplyBody::MetaOnly(entries) => meta = Some(entries),
            ReplyBody::Listed(listed) => object.write_optional("resources", listed.as_ref().ok()),
        }
        if !revision.is_stateless() {
            return object.write_optional("_meta", meta);
        }
        object.write_literal("resultType", result_type);
        let meta = meta.map(|meta| serde_json::Value::from(meta.clone()).to_string());
        write_stateless_meta(object, meta.as_deref(), call);
    }
}

fn calls_tool_or_prompt(call: &Call) -> bool {
    matches!(call.method(), Method::Invoke(Listing::Tools | Listing::Prompts))
}

fn write_raw_result(object: &mut Object, raw: &RawResult, call: &Call) {
    object.merge_members(&raw.payload);
    if !call.revision().is_stateless() {
        if let Some(meta) = &raw.meta {
            object.write_raw("_meta", meta);
        }
        return;
    }
    let is_cacheable = matches!(
        call.method(),
        Method::List(_) | Method::Invoke(Listing::Resources) | Method::InitializeOrDiscover
    );
    if is_cacheable && raw.interim_type.is_none() {
        write_cache_hint(object, raw.cache, call);
    }
    object.write_raw("resultType", raw.interim_type.as_deref().unwrap_or("\"complete\""));
    write_stateless_meta(object, raw.meta.as_deref(), call);
}

fn write_cache_hint(object: &mut Object, mut hint: CacheHint, call: &Call) {
    // A result that depends on input responses must not be cached.
    if call.is_retry() {
        hint = CacheHint::default();
    }
    let is_restricted = || call.entry().is_some_and(|entry| call.server().is_restricted(entry));
    if hint.scope == CacheScope::Public && (call.is_caller_specific() || is_restricted()) {
        hint.scope = CacheScope::Private;
    }
    encode::write_cache_hint(object, hint, call.revision());
}

/// Writes `_meta` with the server's info and the members of the JSON object `meta`.
fn write_stateless_meta(object: &mut Object, meta: Option<&str>, call: &Call) {
    object.write_object("_meta", |entries| {
        entries
            .write_key(meta_key::SERVER_INFO)
            .extend_from_slice(call.server().shared.info_json.as_bytes());
        if let Some(meta) = meta {
            entries.merge_members(meta);
        }
    });
}
