//! [`OpenApi`]: loads a document, holds the settings, and becomes a mount.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{HeaderMap, Method};
use http_body_util::Full;
use mcp_fn_core::{Context, InputSchema, Item, Mount, ServerBuilder, ToolError};
use serde::Serialize;
use url::Url;

use crate::document::{Document, Source};
use crate::error::Error;
use crate::operation::{
    ArgumentSource, MIN_NAME_LENGTH, Operation, ParsedDocument, has_known_origin, parse_document,
    shorten_names,
};
use crate::request::add_credential;
use crate::security::Placement;
use crate::tool::{self, NO_SERVER_MESSAGE, Secret, Settings};
use crate::upstream::{self, BoxError, Request, Upstream, parse_header, parse_http_url};

/// Headers whose values are not redacted from errors.
const PUBLIC_HEADERS: [&str; 4] = ["accept", "accept-language", "content-type", "user-agent"];

/// An HTTP API, described by an OpenAPI document. Mount it, and each operation is a tool.
///
/// An invalid setting is an error of the server's `build`.
///
/// ```no_run
/// # use mcp_fn_core::ServerBuilder;
/// # use mcp_fn_openapi::OpenApi;
/// # let server = ServerBuilder::<()>::new("app", "1");
/// let api = OpenApi::from_path("gitea.json")?
///     .base_url("http://127.0.0.1:3000/api/v1")
///     .credential("BasicAuth", std::env::var("GITEA_LOGIN")?)
///     .select(|operation| operation.tags().iter().any(|tag| tag == "issue"))
///     .operation("issueCreateIssue", |operation| operation.fix_argument("owner", "docs"))
///     .confirm_writes();
/// let server = server.mount_as("git", api).build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "mount it on a server"]
pub struct OpenApi {
    document: ParsedDocument,
    /// The document's path or URL.
    location: String,
    base_url: Option<Url>,
    upstream: Upstream,
    headers: HeaderMap,
    /// The secret of each of the document's schemes.
    credentials: Vec<Option<Secret>>,
    timeout: Duration,
    max_response_bytes: usize,
    max_name_length: usize,
    /// The first invalid setting.
    error: Option<String>,
}

impl OpenApi {
    /// Reads a JSON or YAML file. A `$ref` to another file is followed within its directory.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let source = Source::from_path(path).map_err(|error| Error::Read {
            location: path.display().to_string(),
            cause: error.to_string(),
        })?;
        Self::from_document(&Document::load(source)?)
    }

    /// Fetches a document. A `$ref` to another URL is followed within its origin.
    ///
    /// This blocks, and works both inside and outside a tokio runtime.
    pub fn from_url(url: &str) -> Result<Self, Error> {
        Self::from_url_with_headers(url, std::iter::empty::<(&str, &str)>())
    }

    /// [`from_url`](Self::from_url), with `headers` on the requests for the document. Use
    /// [`header`](Self::header) for those of the operations.
    pub fn from_url_with_headers(
        url: &str,
        headers: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self, Error> {
        let create_error = |cause| Error::Read { location: "the document's URL".into(), cause };
        let url = parse_http_url(url).ok_or_else(|| create_error(INVALID_URL_MESSAGE.into()))?;
        let headers =
            headers.into_iter().map(|(name, value)| parse_header(name.as_ref(), value.as_ref()));
        let headers = headers.collect::<Result<_, _>>().map_err(create_error)?;
        Self::from_document(&Document::load(Source::from_url(url, headers))?)
    }

    /// Parses JSON or YAML text. A `$ref` to another file is not followed.
    pub fn from_text(text: &str) -> Result<Self, Error> {
        Self::from_document(&Document::parse(Source::Memory, text.as_bytes())?)
    }

    /// Takes any value that serializes to a document, such as a `serde_json::Value` or utoipa's
    /// `OpenApi`.
    pub fn from_value(value: impl Serialize) -> Result<Self, Error> {
        let text = serde_json::to_string(&value).map_err(|error| Error::Invalid {
            location: Source::Memory.to_string(),
            cause: error.to_string(),
        })?;
        Self::from_text(&text)
    }

    fn from_document(document: &Document) -> Result<Self, Error> {
        let parsed = parse_document(document)?;
        Ok(Self {
            credentials: parsed.schemes.iter().map(|_| None).collect(),
            document: parsed,
            location: document.source.to_string(),
            base_url: None,
            upstream: Upstream::new_http(),
            headers: HeaderMap::new(),
            timeout: Duration::from_secs(30),
            max_response_bytes: 1024 * 1024,
            max_name_length: 40,
            error: None,
        })
    }

    /// The document's `info.title`.
    pub fn title(&self) -> Option<&str> {
        self.document.title.as_deref()
    }

    /// The names of the document's security schemes.
    pub fn security_schemes(&self) -> Vec<&str> {
        self.document.schemes.iter().map(|scheme| scheme.name.as_str()).collect()
    }

    /// The selected operations, sorted by path.
    pub fn operations(&self) -> &[Operation] {
        &self.document.operations
    }

    fn with_error(mut self, cause: impl Into<String>) -> Self {
        self.error.get_or_insert(cause.into());
        self
    }

    /// Replaces the whole server URL of every operation, including its path.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        match parse_http_url(&url.into()) {
            Some(url) => Self { base_url: Some(url), ..self },
            None => self.with_error(format!("invalid base URL: {INVALID_URL_MESSAGE}")),
        }
    }

    /// Sends a header with every request, replacing an earlier one with the same `name`. A header
    /// parameter with that name is no longer an argument.
    pub fn header(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        match parse_header(name.as_ref(), value.as_ref()) {
            Ok((name, value)) => drop(self.headers.insert(name, value)),
            Err(cause) => return self.with_error(cause),
        }
        self
    }

    /// Sets the secret of the security scheme `scheme`: a token, an API key, or `user:password`.
    /// It is sent with the operations that use that scheme.
    pub fn credential(self, scheme: impl AsRef<str>, secret: impl Into<String>) -> Self {
        self.set_secret(scheme.as_ref(), Secret::Fixed(secret.into()))
    }

    /// [`credential`](Self::credential), with a secret that `get_secret` returns for each call, for
    /// example from [`Context::identity`]. If it fails, the request is not sent.
    pub fn credential_with<F: Future<Output = Result<String, ToolError>> + Send + 'static>(
        self,
        scheme: impl AsRef<str>,
        get_secret: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Self {
        self.set_secret(
            scheme.as_ref(),
            Secret::PerCaller(Box::new(move |ctx| Box::pin(get_secret(ctx)))),
        )
    }

    fn set_secret(mut self, name: &str, secret: Secret) -> Self {
        let schemes = &self.document.schemes;
        // `name` is not quoted, since a user may have put the secret in its place.
        let Some(index) = schemes.iter().position(|scheme| scheme.name == name) else {
            let names = self.security_schemes();
            let cause = format!(
                "a credential is for an unknown security scheme. The schemes are {names:?}"
            );
            return self.with_error(cause);
        };
        let result = match (&schemes[index].placement, &secret) {
            (None, _) => Err("its type is not supported. Set a header instead".into()),
            (Some(placement), Secret::Fixed(secret)) => validate_secret(placement, secret.trim()),
            (Some(_), Secret::PerCaller(_)) => Ok(()),
        };
        self.credentials[index] = Some(secret);
        match result {
            Ok(()) => self,
            Err(cause) => self.with_error(format!("invalid credential for `{name}`: {cause}")),
        }
    }

    /// Sets the timeout of a request, including its redirects and its response body. 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets the size limit of a response, after fields are selected from it. 1 MiB.
    pub fn max_response_bytes(self, max_response_bytes: usize) -> Self {
        Self { max_response_bytes, ..self }
    }

    /// Sets the length past which a generated tool name is shortened, from 16 to 128. The default
    /// of 40 leaves 17 characters for the server's name and the mount's prefix, since hosts limit
    /// `mcp__SERVER__PREFIX_NAME` to 64.
    pub fn max_name_length(self, max_name_length: usize) -> Self {
        Self { max_name_length: max_name_length.clamp(MIN_NAME_LENGTH, 128), ..self }
    }

    /// Calls a tower service, such as an axum `Router`, in place of an HTTP server.
    pub fn service<S, B>(self, service: S) -> Self
    where
        S: tower_service::Service<http::Request<Full<Bytes>>, Response = http::Response<B>>,
        S: Clone + Send + Sync + 'static,
        S::Future: Send,
        S::Error: Into<BoxError>,
        B: http_body::Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
    {
        Self { upstream: Upstream::from_service(service), ..self }
    }

    /// Keeps only the operations for which `predicate` is true.
    pub fn select(mut self, predicate: impl FnMut(&Operation) -> bool) -> Self {
        self.document.operations.retain(predicate);
        self
    }

    /// Calls `edit` with each operation.
    pub fn customize(mut self, edit: impl FnMut(&mut Operation)) -> Self {
        self.document.operations.iter_mut().for_each(edit);
        self
    }

    /// Calls `edit` with the operation whose `operationId` or tool name is `id`.
    pub fn operation(
        mut self,
        id: &str,
        edit: impl FnOnce(&mut Operation) -> &mut Operation,
    ) -> Self {
        let operations = self.document.operations.iter_mut();
        let mut matches =
            operations.filter(|operation| operation.id() == Some(id) || operation.name() == id);
        match (matches.next(), matches.next()) {
            (Some(operation), None) => {
                edit(operation);
                self
            }
            (None, _) => self.with_error(format!("there is no operation `{id}`")),
            _ => self.with_error(format!("several operations have the id `{id}`. Use a tool name")),
        }
    }

    /// Calls [`Operation::require_confirmation`] on each operation that is not a GET or a HEAD.
    pub fn confirm_writes(self) -> Self {
        self.customize(|operation| operation.needs_confirmation |= !operation.is_read_only())
    }

    /// Returns the tools and the warnings.
    fn create_items(mut self) -> Result<(Vec<Item>, Vec<String>), String> {
        let mut operations = std::mem::take(&mut self.document.operations);
        let mut definitions = self.document.definitions.schemas.take();
        let mut warnings = std::mem::take(&mut self.document.warnings);
        let operation_error = operations.iter().find_map(|operation| {
            Some(format!("operation `{}`: {}", operation.name, operation.error.as_ref()?))
        });
        if let Some(cause) = self.error.take().or(operation_error) {
            return Err(cause);
        }
        if operations.is_empty() {
            return Err("no operation is selected".into());
        }
        shorten_names(&mut operations, self.max_name_length);
        let settings = Arc::new(self.into_settings(&mut operations));
        let unreachable_count =
            operations.iter().filter(|operation| operation.server_url.is_none()).count();
        if unreachable_count > 0 {
            warnings.push(format!(
                "{unreachable_count} operations cannot be called: {NO_SERVER_MESSAGE}"
            ));
        }
        let schemas: Vec<_> = operations.iter_mut().map(tool::take_input_schema).collect();
        tool::add_fields_definition(&mut definitions);
        let schemas =
            InputSchema::compile_all(&schemas, &definitions).map_err(|error| error.to_string())?;
        let pairs = operations.into_iter().zip(schemas);
        Ok((
            pairs
                .map(|(operation, schema)| tool::create_item(operation, schema, &settings))
                .collect(),
            warnings,
        ))
    }

    /// Applies the base URL and the headers to `operations`.
    fn into_settings(mut self, operations: &mut [Operation]) -> Settings {
        let mut secrets = Vec::new();
        let mut reserved_names = Vec::new();
        if let Some(url) = &mut self.base_url {
            let user_info = upstream::take_user_info(url);
            let authorization = user_info.as_deref().map(upstream::format_basic_authorization);
            if let Some(Ok((_, value))) =
                authorization.map(|value| parse_header("authorization", &value))
            {
                self.headers.entry(AUTHORIZATION).or_insert(value);
            }
            secrets.extend(user_info);
            for (name, value) in url.query_pairs() {
                reserved_names.push(name.into());
                secrets.push(value.into());
            }
        }
        let headers =
            self.headers.iter().filter(|(name, _)| !PUBLIC_HEADERS.contains(&name.as_str()));
        secrets.extend(headers.map(|(_, value)| String::from_utf8_lossy(value.as_bytes()).into()));
        for scheme in &self.document.schemes {
            if let Some(Placement::Query(name) | Placement::Cookie(name)) = &scheme.placement {
                reserved_names.push(name.clone());
            }
        }
        let base_url = self.base_url.map(Arc::new);
        let is_service = matches!(self.upstream, Upstream::Service(_));
        for operation in operations.iter_mut() {
            if base_url.is_some() {
                operation.server_url.clone_from(&base_url);
            } else if !is_service {
                operation.server_url.take_if(|url| !has_known_origin(url));
            }
            for parameter in &mut operation.endpoint.parameters {
                if self.headers.keys().any(|name| parameter.is_header(name.as_str())) {
                    parameter.argument.source = ArgumentSource::Hidden;
                }
            }
        }
        let document_url =
            self.document.server_url.filter(|url| is_service || has_known_origin(url));
        let find_operation_url =
            || operations.iter().find_map(|operation| operation.server_url.clone());
        let main_url = base_url.or(document_url).or_else(find_operation_url);
        Settings {
            upstream: self.upstream,
            headers: self.headers,
            secrets,
            schemes: self.document.schemes,
            credentials: self.credentials,
            declares_null: self.document.definitions.has_nullable_schema,
            reserved_names,
            origin: main_url.map(|url| url.origin()),
            timeout: self.timeout,
            max_response_bytes: self.max_response_bytes,
        }
    }
}

const INVALID_URL_MESSAGE: &str = "expected an http or https URL, such as https://example.com/api";

fn validate_secret(placement: &Placement, secret: &str) -> Result<(), String> {
    let url = Url::parse("http://localhost").map_err(|error| error.to_string())?;
    let mut request = Request { method: Method::GET, url, headers: HeaderMap::new(), body: None };
    if secret.is_empty() {
        Err("it is empty".into())
    } else {
        add_credential(&mut request, placement, secret)
    }
}

impl From<OpenApi> for Mount {
    fn from(api: OpenApi) -> Self {
        let location = api.location.clone();
        let builder = ServerBuilder::<()>::new(api.title().unwrap_or("openapi"), "");
        match api.create_items() {
            Ok((items, warnings)) => {
                let warnings = warnings.into_iter().map(|warning| format!("{location}: {warning}"));
                warnings.fold(
                    items.into_iter().fold(builder, ServerBuilder::item),
                    ServerBuilder::warning,
                )
            }
            Err(cause) => builder.error(format!("{location}: {cause}")),
        }
        .into()
    }
}

impl fmt::Debug for OpenApi {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("OpenApi")
            .field("location", &self.location)
            .field("operation_count", &self.document.operations.len())
            .finish_non_exhaustive()
    }
}
