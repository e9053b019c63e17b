//! Items that are made from a definition which another server has listed.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::{BuildError, Item, Kind};
use crate::json::{self, Members};
use crate::protocol::lenient::Fields;
use crate::protocol::{JsonObject, Listing};
use crate::server::Reply;
use crate::server::handler::{Context, Output, Param, Started, ToolError, Values};

/// The JSON definition that an item was made from.
pub(crate) struct Definition {
    json: String,
    /// The item's options as they were read from `json`, to detect those that are set later.
    initial_options: JsonObject,
}

impl Item {
    /// An item with a listed `definition`: a [`ToolInfo`](crate::protocol::ToolInfo),
    /// [`PromptInfo`](crate::protocol::PromptInfo) or
    /// [`ResourceInfo`](crate::protocol::ResourceInfo), or the same as JSON.
    ///
    /// The definition is advertised unchanged, unknown fields included, except for the options that
    /// are set afterwards. Arguments are neither validated nor coerced: `handler` reads them with
    /// [`Context::arguments_json`], and a resource's URI with [`Context::target`].
    pub fn from_definition<R: Into<Reply>, F>(
        kind: Kind,
        definition: &(impl Serialize + ?Sized),
        handler: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Result<Self, BuildError>
    where
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        let handler = move |mut values: Values| {
            let future = handler(values.take());
            Started::running(async move { Ok(Output::Reply(future.await?.into())) })
        };
        let params = vec![Param::injected::<Context>("ctx")];
        let item = Self::new(kind, String::new(), params, Arc::new(handler));
        serde_json::to_string(definition)
            .map_err(|error| error.to_string())
            .and_then(|json| item.with_definition(json))
            .map_err(|reason| BuildError::Invalid { item: format!("a listed {kind}"), reason })
    }

    fn with_definition(mut self, json: String) -> Result<Self, String> {
        let fields = Fields::parse(&json).ok_or("its definition is not a JSON object")?;
        if self.kind == Kind::Resource {
            let uri = fields.get("uri").or_else(|| fields.get("uriTemplate"));
            self.uri = uri.ok_or("its definition has no `uri` or `uriTemplate`")?;
            self.name = fields.get("name").unwrap_or_else(|| self.uri.clone());
            self.mime_type = fields.get("mimeType");
            self.annotations = fields.read("annotations");
        } else {
            self.name = fields.get("name").ok_or("its definition has no `name`")?;
            self.hints = fields.read("annotations");
        }
        self.title = fields.get("title");
        self.description = fields.get("description");
        self.icons = fields.read_list("icons");
        self.meta = fields.get("_meta");
        let initial_options = self.serialize_options();
        Ok(Self { definition: Some(Arc::new(Definition { json, initial_options })), ..self })
    }

    /// The members of a definition that an option can change.
    fn serialize_options(&self) -> JsonObject {
        let annotations =
            if self.kind == Kind::Resource { json!(self.annotations) } else { json!(self.hints) };
        let options = [
            ("name", json!(self.name)),
            ("title", json!(self.title)),
            ("description", json!(self.description)),
            ("mimeType", json!(self.mime_type)),
            ("annotations", annotations),
            ("icons", json!(self.icons)),
            ("_meta", json!(self.meta)),
            ("outputSchema", json!(self.written_output_schema)),
        ];
        options.into_iter().map(|(key, value)| (key.into(), value)).collect()
    }
}

impl Definition {
    /// The tool's input schema, if it may name headers.
    pub(super) fn find_header_schema(&self) -> Option<Value> {
        let schema = json::find_member(&self.json, "inputSchema")?;
        json::parse_first(schema).ok().filter(|_| schema.contains("x-mcp-header"))
    }

    /// The definition's JSON, with the options that were set on `item`.
    pub(super) fn encode(&self, item: &Item, listing: Listing) -> String {
        let mut changes = item.serialize_options();
        changes.retain(|key, value| self.initial_options.get(key) != Some(value));
        let mut members: Members = json::parse(&self.json).unwrap_or_default();
        if item.kind == Kind::Resource {
            let is_template = listing == Listing::Templates;
            members.remove(if is_template { "uri" } else { "uriTemplate" });
            changes.insert(if is_template { "uriTemplate" } else { "uri" }.into(), json!(item.uri));
            changes.insert("name".into(), json!(item.name));
        }
        let changes: Vec<_> =
            changes.iter().map(|(key, value)| (json::quote(key), value.to_string())).collect();
        for (key, value) in &changes {
            members.set(key, value);
        }
        if !item.advertises_output_schema {
            members.remove("outputSchema");
        }
        members.to_json()
    }
}
