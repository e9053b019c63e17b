//! Traverses the paths of a document. An operation that cannot be used is skipped with a warning.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use http::{HeaderName, HeaderValue, Method};
use serde_json::Value;
use url::Url;

use super::body::{BodyParser, parse_form_parameters};
use super::name::{clean_name, make_names_unique};
use super::parameter::{ParameterSource, is_required, make_keys_unique};
use super::path::trim_variable_name;
use super::server::{parse_root_server, parse_server};
use super::{Body, Endpoint, Location, Operation, Parameter, PathTemplate};
use crate::document::{
    Document, as_slice, get_flag, get_prose, get_text, list_members, measure_value,
};
use crate::error::Error;
use crate::media_type::{is_json, is_range, parse_media_type};
use crate::schema::{Converter, Definitions};
use crate::security::{Requirements, Scheme, parse_requirements, parse_schemes};

const METHODS: [&str; 9] =
    ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];

/// The estimated size of everything that references copy into operations.
const MAX_EXPANDED_BYTES: usize = 256 * 1024 * 1024;
const BYTES_PER_PARAMETER: usize = 256;
/// How many entries of `consumes`, of `produces` and of a response's `content` are considered.
const MAX_MEDIA_TYPE_COUNT: usize = 32;

pub(crate) struct ParsedDocument {
    pub title: Option<String>,
    pub operations: Vec<Operation>,
    pub definitions: Definitions,
    pub schemes: Vec<Scheme>,
    /// The document's first server.
    pub server_url: Option<Arc<Url>>,
    pub warnings: Vec<String>,
}

pub(crate) fn parse_document(document: &Document) -> Result<ParsedDocument, Error> {
    let root = document.get_root();
    let schemes = parse_schemes(document);
    let mut parser = Parser {
        document,
        converter: Converter::new(document),
        body_parser: BodyParser::new(document),
        security: parse_requirements(&root["security"], &schemes).map(Arc::new),
        schemes,
        server_url: parse_root_server(document).map(Arc::new),
        warnings: Vec::new(),
        expanded_bytes: 0,
    };
    let location = document.source.to_string();
    let mut operations = Vec::new();
    let paths = document.resolve(&root["paths"]);
    let paths = paths.map_err(|cause| Error::Invalid { location: location.clone(), cause })?;
    for (path, item) in list_members(paths).into_iter().filter(|(path, _)| !path.starts_with("x-"))
    {
        parser.parse_path_item(path, item, &mut operations);
        if parser.expanded_bytes > MAX_EXPANDED_BYTES {
            let limit = format!("{} MiB of expanded references", MAX_EXPANDED_BYTES >> 20);
            return Err(Error::TooLarge { location, limit });
        }
    }
    let Parser { converter, schemes, server_url, mut warnings, .. } = parser;
    if operations.is_empty() {
        let detail = warnings.first().map(|warning| format!(": {warning}")).unwrap_or_default();
        return Err(Error::Invalid {
            location,
            cause: format!("`paths` has no usable operation{detail}"),
        });
    }
    make_names_unique(&mut operations);
    let mut definitions = converter.finish();
    warnings.append(&mut definitions.warnings);
    let title = get_prose(&root["info"]["title"]);
    Ok(ParsedDocument { title, operations, definitions, schemes, server_url, warnings })
}

struct Parser<'a> {
    document: &'a Document,
    converter: Converter<'a>,
    body_parser: BodyParser<'a>,
    schemes: Vec<Scheme>,
    security: Option<Arc<Requirements>>,
    server_url: Option<Arc<Url>>,
    warnings: Vec<String>,
    expanded_bytes: usize,
}

/// An Operation Object and the Path Item Object that contains it.
#[derive(Clone, Copy)]
struct Site<'a, 's> {
    /// Such as `GET /pets`.
    label: &'s str,
    item: &'a Value,
    operation: &'a Value,
}

impl<'a> Parser<'a> {
    fn resolve(&mut self, value: &'a Value) -> Result<&'a Value, String> {
        let target = self.document.resolve(value)?;
        if !std::ptr::eq(target, value) {
            self.expanded_bytes += measure_value(target).0;
        }
        Ok(target)
    }

    fn parse_path_item(&mut self, path: &str, source: &'a Value, operations: &mut Vec<Operation>) {
        let item = self.resolve(source).unwrap_or_else(|cause| {
            self.warnings.push(format!("skipped {path}: {cause}"));
            source
        });
        if !item.is_object() && !item.is_null() {
            self.warnings.push(format!("skipped {path}: its value is not an object"));
        }
        for name in METHODS {
            let upper_name = name.to_ascii_uppercase();
            let mut fields = [source.get(name), item.get(name), item.get(&upper_name)].into_iter();
            let Some(operation) = fields.find_map(|field| field) else { continue };
            let Ok(method) = Method::from_bytes(upper_name.as_bytes()) else { continue };
            let label = format!("{method} {path}");
            let parsed = self.resolve(operation).and_then(|operation| {
                self.parse_operation(method, path, Site { label: &label, item, operation })
            });
            match parsed {
                Ok(operation) => operations.push(operation),
                Err(cause) => {
                    let id = get_text(&operation["operationId"]).map(|id| format!(" ({id})"));
                    self.warnings
                        .push(format!("skipped {label}{}: {cause}", id.unwrap_or_default()));
                }
            }
        }
    }

    fn parse_operation(
        &mut self,
        method: Method,
        path: &str,
        site: Site<'a, '_>,
    ) -> Result<Operation, String> {
        let Site { label, item, operation } = site;
        if !operation.is_object() {
            return Err("it is not an object".into());
        }
        let path = PathTemplate::parse(path)?;
        let sources = self.list_parameter_sources(site)?;
        let body = self.parse_body(site, &sources);
        let mut parameters = self.parse_parameters(label, &path, &sources)?;
        let mut parameter_schemes = Vec::new();
        // Credentials are not arguments.
        parameters.retain(|parameter| {
            let is_match = |scheme: &Scheme| {
                scheme
                    .placement
                    .as_ref()
                    .is_some_and(|placement| parameter.has_placement(placement))
            };
            let previous_count = parameter_schemes.len();
            parameter_schemes
                .extend((0..self.schemes.len()).filter(|&index| is_match(&self.schemes[index])));
            parameter_schemes.len() == previous_count && !parameter.is_reserved_header()
        });
        make_keys_unique(&mut parameters, body.is_some());

        let id = get_text(&operation["operationId"]);
        let name = id.as_deref().map(clean_name).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| {
            clean_name(&format!("{} {}", method.as_str().to_lowercase(), path.as_str()))
        });
        let server = [operation, item].into_iter().find_map(|owner| owner["servers"].get(0));
        let server_url = match server {
            Some(server) => parse_server(self.document, server).map(Arc::new),
            None => self.server_url.clone(),
        };
        let security = parse_requirements(&operation["security"], &self.schemes).map(Arc::new);
        let statuses = list_members(&operation["responses"]).into_iter().map(|(status, _)| status);
        let is_no_content = statuses.filter(|status| status.starts_with('2')).eq(["204"]);
        Ok(Operation {
            id,
            name,
            has_custom_name: false,
            description: format_description(site),
            tags: as_slice(&operation["tags"]).iter().filter_map(get_text).collect(),
            server_url,
            security: security.or_else(|| self.security.clone()),
            parameter_schemes,
            may_return_body: method != Method::HEAD && !is_no_content,
            needs_confirmation: false,
            transform: None,
            item_edits: Vec::new(),
            error: None,
            endpoint: Endpoint {
                method,
                path,
                parameters,
                body,
                accept: self.select_accept(operation),
            },
        })
    }

    /// The parameters of the path item and of the operation, which overrides them.
    fn list_parameter_sources(
        &mut self,
        site: Site<'a, '_>,
    ) -> Result<Vec<ParameterSource<'a>>, String> {
        let mut sources = Vec::<ParameterSource>::new();
        let mut indexes = HashMap::new();
        for owner in [site.item, site.operation] {
            let list = self.resolve(&owner["parameters"])?;
            if !list.is_array() && !list.is_null() {
                return Err("`parameters` is not an array".into());
            }
            for value in as_slice(list) {
                self.expanded_bytes += BYTES_PER_PARAMETER;
                if self.expanded_bytes > MAX_EXPANDED_BYTES {
                    return Err("its references expand past the limit".into());
                }
                let source = match self.document.resolve(value) {
                    Ok(value) => {
                        ParameterSource::parse(value).map_err(|cause| (cause, is_required(value)))
                    }
                    Err(cause) => Err((cause, false)),
                };
                let source = match source {
                    Ok(source) => source,
                    Err((cause, is_required)) => {
                        self.omit_parameter(site.label, cause, is_required)?;
                        continue;
                    }
                };
                let identity = match source.location {
                    "header" => source.name.to_ascii_lowercase(),
                    "body" => String::new(),
                    _ => source.name.clone(),
                };
                // The schema of any other parameter is shared, not copied.
                let is_body = source.location == "body";
                self.expanded_bytes +=
                    if is_body { measure_value(source.value).0 } else { source.name.len() };
                let index = *indexes.entry((source.location, identity)).or_insert(sources.len());

                match sources.get_mut(index) {
                    Some(overridden) => *overridden = source,
                    None => sources.push(source),
                }
            }
        }
        Ok(sources)
    }

    /// Records a warning, or returns `cause` if the operation cannot be called without the parameter.
    fn omit_parameter(
        &mut self,
        label: &str,
        cause: String,
        is_required: bool,
    ) -> Result<(), String> {
        if is_required {
            return Err(cause);
        }
        self.expanded_bytes += label.len() + cause.len();
        self.warnings.push(format!("{label}: a parameter is omitted: {cause}"));
        Ok(())
    }

    fn parse_parameters(
        &mut self,
        label: &str,
        path: &PathTemplate,
        sources: &[ParameterSource<'a>],
    ) -> Result<Vec<Parameter>, String> {
        let mut undeclared: HashSet<_> = path.iter_variables().collect();
        let mut parameters = Vec::new();
        for &ParameterSource { ref name, location, value } in sources {
            let name = if location == "path" { trim_variable_name(name) } else { name };
            let cause = match Location::parse(location) {
                // The body and the form's fields.
                None => continue,
                // No request could include it.
                Some(Location::Path) if !undeclared.remove(name) => continue,

                Some(Location::Header) if HeaderName::try_from(name).is_err() => {
                    format!("`{name}` is not a valid header name")
                }
                Some(location) => {
                    let is_swagger = self.document.is_swagger;
                    parameters.push(Parameter::parse(
                        name.into(),
                        location,
                        value,
                        is_swagger,
                        &mut self.converter,
                    ));
                    continue;
                }
            };
            self.omit_parameter(label, cause, is_required(value))?;
        }
        let variables = path.iter_variables().filter(|name| undeclared.remove(name));
        parameters.extend(variables.map(Parameter::from_variable));
        Ok(parameters)
    }

    fn parse_body(&mut self, site: Site<'a, '_>, sources: &[ParameterSource<'a>]) -> Option<Body> {
        if let Some(source) = site.operation.get("requestBody") {
            return match self.document.resolve(source) {
                Ok(source) => self.body_parser.parse_request_body(source, &mut self.converter),
                Err(cause) => {
                    self.warnings
                        .push(format!("{}: the body is left to the API: {cause}", site.label));
                    Some(self.body_parser.create_unknown_body())
                }
            };
        }
        let iter_values = |location| {
            sources
                .iter()
                .filter(move |source| source.location == location)
                .map(|source| source.value)
        };
        let consumes = self.list_media_types(site.operation, "consumes");
        if let Some(source) = iter_values("body").next() {
            return Some(self.body_parser.parse_body_parameter(
                source,
                &consumes,
                &mut self.converter,
            ));
        }
        let fields: Vec<_> = iter_values("formData").collect();
        (!fields.is_empty()).then(|| parse_form_parameters(&fields, &consumes, &mut self.converter))
    }

    /// The `consumes` or `produces` of a Swagger 2.0 operation, or else of the document.
    fn list_media_types(&self, operation: &'a Value, key: &str) -> Vec<&'a str> {
        let list = operation.get(key).unwrap_or(&self.document.get_root()[key]);
        as_slice(list).iter().take(MAX_MEDIA_TYPE_COUNT).filter_map(Value::as_str).collect()
    }

    /// The `Accept` header: a JSON type if a successful response has one, or else all their types.
    fn select_accept(&self, operation: &'a Value) -> HeaderValue {
        let mut names = self.list_media_types(operation, "produces");
        let mut responses = list_members(&operation["responses"]);
        let has_success = responses.iter().any(|(status, _)| status.starts_with('2'));
        responses
            .retain(|&(status, _)| status.starts_with('2') || !has_success && status == "default");
        for response in
            responses.into_iter().filter_map(|(_, source)| self.document.resolve(source).ok())
        {
            let content = response["content"].as_object().into_iter().flatten();
            names.extend(content.take(MAX_MEDIA_TYPE_COUNT).map(|(name, _)| name.as_str()));
        }
        names.sort_unstable_by_key(|&name| (name != "application/json", name));
        names.dedup();
        let media_types: Vec<_> = names.into_iter().filter_map(parse_media_type).collect();
        let accept = match media_types.iter().find(|name| is_json(name) && !is_range(name)) {
            // Swagger 2.0 lists the types of errors too, so the others must remain acceptable.
            Some(json) if self.document.is_swagger && media_types.len() > 1 => {
                format!("{json}, */*;q=0.8")
            }
            Some(json) => json.to_string(),
            None => media_types.iter().map(AsRef::as_ref).collect::<Vec<&str>>().join(", "),
        };
        let accept = HeaderValue::try_from(accept).ok().filter(|accept| !accept.is_empty());
        accept.unwrap_or(HeaderValue::from_static("*/*"))
    }
}

fn format_description(site: Site) -> String {
    let list_parts = |owner: &Value| -> Vec<String> {
        let summary = get_prose(&owner["summary"]);
        let description = get_prose(&owner["description"]);
        let is_repeated =
            |summary: &String| description.as_ref().is_some_and(|text| text.starts_with(summary));
        summary.filter(|summary| !is_repeated(summary)).into_iter().chain(description).collect()
    };
    let parts =
        [site.operation, site.item].into_iter().map(list_parts).find(|parts| !parts.is_empty());
    let text = parts.map_or_else(|| site.label.into(), |parts| parts.join("\n\n"));
    if get_flag(&site.operation["deprecated"]) == Some(true) {
        format!("Deprecated. {text}")
    } else {
        text
    }
}
