//! Rewrites a request's parameters for the upstream. Values stay JSON text.

use std::collections::BTreeMap;

use mcp_fn_core::Context;
use mcp_fn_core::protocol::RpcError;
use serde_json::value::RawValue;

/// The members that belong to the exchange between the client and the proxy.
const HOP_KEYS: [&str; 3] = ["inputResponses", "requestState", "task"];
/// The same for `_meta`, after the prefix `io.modelcontextprotocol/`.
const HOP_META_KEYS: [&str; 5] =
    ["protocolVersion", "clientCapabilities", "clientInfo", "logLevel", "related-task"];

type Members<'a> = BTreeMap<String, &'a RawValue>;

pub(crate) struct UpstreamParams {
    /// The JSON text of the parameters, without `_meta`.
    pub json: String,
    /// The JSON text of the entries of `_meta` that pass through, if there are any.
    pub meta: Option<String>,
    pub wants_progress: bool,
}

impl UpstreamParams {
    /// The parameters of `ctx`, with each of `replacements` set to its JSON text.
    pub(crate) fn new(ctx: &Context, replacements: &[(&str, &str)]) -> Result<Self, RpcError> {
        let mut members = parse_members(ctx.params_json())?;
        let meta = members.remove("_meta").filter(|meta| meta.get().starts_with('{'));
        let mut meta = meta.map(|meta| parse_members(meta.get())).transpose()?.unwrap_or_default();
        let wants_progress = meta.remove("progressToken").is_some();
        meta.retain(|key, _| {
            let name = key.strip_prefix("io.modelcontextprotocol/");
            name.is_none_or(|name| !HOP_META_KEYS.contains(&name))
        });
        // If a key is repeated, the upstream must get the arguments that middleware has seen.
        let arguments = members.remove("arguments").map(|_| ("arguments", ctx.arguments_json()));
        members.retain(|key, _| {
            !HOP_KEYS.contains(&&**key) && replacements.iter().all(|(name, _)| name != key)
        });
        let replacements = replacements.iter().copied().chain(arguments);
        Ok(Self {
            json: encode_object(replacements.chain(iter_members(&members))),
            meta: (!meta.is_empty()).then(|| encode_object(iter_members(&meta))),
            wants_progress,
        })
    }
}

/// Reads the object that `json` starts with.
fn parse_members(json: &str) -> Result<Members<'_>, RpcError> {
    serde::Deserialize::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|_| RpcError::invalid_params("`params` must be an object."))
}

fn iter_members<'a>(members: &'a Members) -> impl Iterator<Item = (&'a str, &'a str)> {
    members.iter().map(|(key, value)| (key.as_str(), value.get()))
}

fn encode_object<'a>(members: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let mut json = String::with_capacity(128) + "{";
    for (key, value) in members {
        json.extend([if json.len() > 1 { "," } else { "" }, &quote(key), ":", value]);
    }
    json + "}"
}

/// Returns `text` as a JSON string.
pub(crate) fn quote(text: &str) -> String {
    serde_json::to_string(text).expect("a string serializes")
}
