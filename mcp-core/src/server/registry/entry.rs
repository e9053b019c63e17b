//! A registered item: validated, with its schemas compiled.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::options::VIEW_MIME_TYPE;
use super::{Item, Kind};
use crate::protocol::headers::HeaderParam;
use crate::protocol::{
    Data, Listing, Method, PromptArgument, PromptInfo, ResourceInfo, ResourceResult, Revision,
    ToolInfo, ToolResult, encode,
};
use crate::schema::OutputSchema;
use crate::server::Backpressure;
use crate::server::handler::{Signature, Source};

use crate::uri_template::{Template, Variables};

const MAX_TOOL_NAME_BYTES: usize = 128;
const SCHEMA_CONTRADICTION: &str = "The tool ran to completion, but the types of its result \
    contradict its output schema. A field with `serialize_with` needs `#[schemars(with = \"…\")]` \
    or `#[mcp_type]`.";

pub(crate) struct Entry {
    pub item: Item,
    pub signature: Signature,
    pub(super) template: Option<Template>,
    /// The schema of a tool's structured result.
    output_schema: Option<OutputSchema>,
    pub header_params: Vec<HeaderParam>,
    pub backpressure: Backpressure,
    is_hidden: AtomicBool,
    /// The cached JSON definition for each revision.
    definitions: [OnceLock<String>; Revision::ALL.len()],
}

impl Entry {
    pub(crate) fn new(mut item: Item) -> Result<Self, String> {
        validate_names(&item)?;
        validate_output_schema(&item)?;
        declare_prompt_arguments(&mut item)?;
        let signature = Signature::new(std::mem::take(&mut item.params), &item.states)?;
        #[cfg(feature = "json-schema")]
        let signature = signature.with_custom_schema(item.written_schema.take())?;
        if item.definition.is_none()
            && let Some((name, _)) =
                item.completers.iter().find(|(name, _)| signature.find_argument(name).is_none())
        {
            return Err(format!("it has no argument `{name}` to complete"));
        }
        if item.uri.starts_with("ui://") && item.definition.is_none() {
            item.mime_type.get_or_insert_with(|| VIEW_MIME_TYPE.into());
        }
        let header_schema = match &item.definition {
            Some(definition) => definition.find_header_schema(),
            None => (item.kind == Kind::Tool && signature.may_have_headers())
                .then(|| signature.build_input_schema()),
        };
        let header_params = header_schema.as_ref().map(HeaderParam::collect_from_schema);
        let header_params = header_params.transpose()?.unwrap_or_default();
        let template = match item.kind {
            // The server that listed a template may match syntax that this one does not.
            Kind::Resource if item.definition.is_some() => {
                Template::parse(&item.uri).unwrap_or(None)
            }
            Kind::Resource => Template::parse(&item.uri)?,
            _ => None,
        };
        if item.kind == Kind::Resource && item.definition.is_none() {
            validate_variables(template.as_ref(), &signature)?;
        }
        let output_schema = OutputSchema::compile(item.output_schema)?;
        Ok(Self {
            item,
            signature,
            template,
            output_schema,
            header_params,
            backpressure: Backpressure::default(),
            is_hidden: AtomicBool::new(false),
            definitions: Default::default(),
        })
    }

    pub(crate) fn listing(&self) -> Listing {
        self.item.kind.get_listing(self.key())
    }

    pub(crate) fn is_hidden(&self) -> bool {
        self.is_hidden.load(Ordering::Acquire)
    }

    /// Returns the previous value.
    pub(crate) fn set_hidden(&self, is_hidden: bool) -> bool {
        self.is_hidden.swap(is_hidden, Ordering::AcqRel)
    }

    /// Extracts the variables from a `uri` that resolved to this entry.
    pub(crate) fn extract_variables<'u>(&self, uri: &'u str) -> Variables<'u> {
        self.template
            .as_ref()
            .and_then(|template| template.match_any_spelling(uri))
            .unwrap_or_default()
    }

    /// Pairs each of `variables` with its name.
    pub(crate) fn iter_named_variables<'a>(
        &'a self,
        variables: &'a Variables,
    ) -> impl Iterator<Item = (Cow<'a, str>, &'a str)> {
        self.template.iter().flat_map(|template| template.iter_named_values(variables))
    }

    /// The sort and lookup key: a name, URI or URI template.
    pub(crate) fn key(&self) -> &str {
        if self.item.kind == Kind::Resource { &self.item.uri } else { &self.item.name }
    }

    /// The JSON definition that a list result contains on `revision`.
    pub(crate) fn get_definition(&self, revision: Revision) -> &str {
        self.definitions[revision as usize].get_or_init(|| self.encode_definition(revision))
    }

    /// [`get_definition`](Self::get_definition), without caching it.
    pub(crate) fn encode_definition(&self, revision: Revision) -> String {
        if let Some(definition) = &self.item.definition {
            return revision
                .remove_unsupported_fields(definition.encode(&self.item, self.listing()));
        }
        match self.listing() {
            Listing::Tools | Listing::Methods => {
                encode::encode_info(&self.build_tool_info(), revision)
            }
            Listing::Resources => encode::encode_info(&self.build_resource_info(), revision),
            Listing::Prompts => encode::encode_info(&self.build_prompt_info(), revision),
            Listing::Templates => {
                let mut info = json!(self.build_resource_info());
                if let Some(fields) = info.as_object_mut() {
                    fields.remove("uri");
                    fields.insert("uriTemplate".into(), self.key().into());
                }
                encode::encode_info(&info, revision)
            }
        }
    }

    fn build_tool_info(&self) -> ToolInfo {
        let Item { name, title, description, hints, icons, meta, .. } = self.item.clone();
        let output_schema = self.item.advertises_output_schema.then(|| {
            let written_schema = self.item.written_output_schema.clone();
            written_schema.or_else(|| self.output_schema.as_ref().map(OutputSchema::advertise))
        });
        let output_schema = output_schema.flatten();
        let input_schema = match &self.item.input_schema {
            Some(schema) => schema.advertise().into(),
            None => self.signature.build_input_schema(),
        };
        ToolInfo { name, title, description, input_schema, output_schema, hints, icons, meta }
    }

    fn build_resource_info(&self) -> ResourceInfo {
        let Item { uri, name, title, description, mime_type, annotations, icons, meta, .. } =
            self.item.clone();
        let size = None;
        ResourceInfo { uri, name, title, description, mime_type, size, annotations, icons, meta }
    }

    fn build_prompt_info(&self) -> PromptInfo {
        let Item { name, title, description, icons, meta, .. } = self.item.clone();
        let schema = self.signature.build_input_schema();
        let describe_argument = |name: &str| PromptArgument {
            name: name.into(),
            description: schema["properties"][name]["description"].as_str().map(String::from),
            required: schema["required"]
                .as_array()
                .is_some_and(|required| required.contains(&name.into())),
        };
        let arguments = if self.item.prompt_arguments.is_empty() {
            self.signature.list_argument_names().into_iter().map(describe_argument).collect()
        } else {
            self.item.prompt_arguments.clone()
        };
        PromptInfo { name, title, description, arguments, icons, meta }
    }

    /// Wraps a structured result if its schema is not an object's.
    ///
    /// A host discards a result whose types contradict the schema, so such a result is sent as the
    /// text of an error result.
    pub(crate) fn finalize_tool_result(&self, result: &mut ToolResult) {
        let Some(json) = &mut result.structured else { return };
        if self.item.advertises_output_schema
            && self.output_schema.as_ref().is_some_and(|schema| schema.is_contradicted_by(json))
        {
            tracing::warn!(tool = self.item.name, "{SCHEMA_CONTRADICTION}");
            result.content.extend([SCHEMA_CONTRADICTION.into(), std::mem::take(json).into()]);
            result.structured = None;
            result.is_error = true;
        } else if !self
            .output_schema
            .as_ref()
            .map_or(json.starts_with('{'), OutputSchema::is_object)
        {
            *json = ["{\"result\":", json, "}"].concat();
        }
    }

    /// Sets the default URI, MIME type and view metadata on a resource's contents.
    pub(crate) fn finalize_resource_result(&self, result: &mut ResourceResult, uri: &str) {
        for contents in &mut result.contents {
            if contents.uri.is_empty() {
                contents.uri = uri.into();
            }
            // Hosts take a view's security settings from its contents.
            if let Some(ui) = self.item.meta.as_ref().and_then(|meta| meta.get("ui")) {
                contents.meta.get_or_insert_default().entry("ui").or_insert_with(|| ui.clone());
            }
            let default_mime_type = match (contents.mime_type.as_deref(), &contents.data) {
                (Some(""), _) => "application/json",
                (Some(_), _) => continue,
                (None, Data::Text(_)) => "text/plain",
                (None, Data::Bytes(_)) => "application/octet-stream",
            };
            contents.mime_type =
                Some(self.item.mime_type.as_deref().unwrap_or(default_mime_type).into());
        }
    }
}

fn validate_names(item: &Item) -> Result<(), String> {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "_-.".contains(character);
    if item.name.is_empty() {
        return Err("its name is empty".into());
    }
    if item.kind == Kind::Method
        && (Method::parse(&item.name) != Method::CUSTOM || item.name == "notifications/cancelled")
    {
        return Err("the protocol itself has that method; use middleware to change it".into());
    }
    let is_valid_scope = |scope: &String| {
        !scope.is_empty()
            && scope
                .chars()
                .all(|character| character.is_ascii_graphic() && !"\"\\".contains(character))
    };
    if !item.scopes.iter().all(is_valid_scope) {
        return Err("a scope is one word of ASCII, with no space, quote or backslash".into());
    }
    // A listed name cannot be corrected here, and `check` reports it.
    if item.kind == Kind::Tool
        && item.definition.is_none()
        && (item.name.len() > MAX_TOOL_NAME_BYTES || !item.name.chars().all(is_allowed))
    {
        return Err("a tool's name is at most 128 of A-Z, a-z, 0-9, `_`, `-` and `.`".into());
    }
    Ok(())
}

fn validate_output_schema(item: &Item) -> Result<(), String> {
    match &item.written_output_schema {
        Some(_) if item.kind != Kind::Tool => Err("only a tool has an output schema".into()),
        Some(schema) if schema["type"] != "object" => {
            Err("its output schema must have `\"type\": \"object\"`, as clients require".into())
        }
        _ => Ok(()),
    }
}

/// Replaces the schema of the map that a prompt's closure takes with that of its declared arguments.
fn declare_prompt_arguments(item: &mut Item) -> Result<(), String> {
    if item.prompt_arguments.is_empty() {
        return Ok(());
    }
    let spec = match item.params.first_mut().map(|param| &mut param.source) {
        Some(Source::Argument(spec)) if spec.is_flattened && item.kind == Kind::Prompt => spec,
        _ => return Err("`argument` needs a prompt whose closure takes a map of strings".into()),
    };
    let arguments = item.prompt_arguments.iter();
    let properties =
        arguments.clone().map(|argument| (&*argument.name, json!({ "type": "string" })));
    let required = arguments.filter(|argument| argument.required).map(|argument| &*argument.name);
    spec.schema = |_| schemars::json_schema!({ "type": "object" });
    spec.keywords.insert("properties".into(), properties.collect());
    spec.keywords.insert("required".into(), required.collect());
    Ok(())
}

/// Each variable needs an argument, and each required argument a variable.
fn validate_variables(template: Option<&Template>, signature: &Signature) -> Result<(), String> {
    let variables: Vec<_> =
        template.iter().flat_map(|template| template.iter_variable_names()).collect();
    let is_map = signature.shape.iter_records().any(|record| record.rest.is_some());
    let lacks_field = |name: &&&str| !is_map && signature.shape.find_field(name).is_none();
    if let Some(name) = variables.iter().find(lacks_field) {
        return Err(format!("the URI variable `{name}` has no parameter"));
    }
    let mut fields = signature.shape.iter_records().flat_map(|record| &record.fields);
    match fields.find(|field| field.required && !variables.contains(&&*field.name)) {
        Some(field) => Err(format!("its URI has no variable for `{}`", field.name)),
        None => Ok(()),
    }
}
