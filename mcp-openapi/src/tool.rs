//! The tool of one operation: its definition and its handler.

use std::sync::Arc;
use std::time::Duration;

use http::header::COOKIE;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use mcp_fn_core::protocol::ToolResult;
use mcp_fn_core::telemetry::TraceContext;
use mcp_fn_core::{Confirm, Context, InputSchema, Item, ToolError};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use url::Url;

use crate::operation::{BODY_KEY, Endpoint, Operation, Transform};
use crate::raw_json::{Members, Shallow, find_member};
use crate::request::{Redactor, add_credential, create_request};
use crate::response::ResponseReader;
use crate::schema::create_object;
use crate::security::Scheme;
use crate::upstream::{BoxFuture, Request, SendError, Upstream};

const FIELDS_KEY: &str = "response_fields";
const MAX_CONFIRMED_ARGUMENTS_LENGTH: usize = 2000;
pub(crate) const NO_SERVER_MESSAGE: &str =
    "the document has no absolute server URL. Set `base_url`, or `--base-url`";

pub(crate) type SecretFn = dyn Fn(Context) -> BoxFuture<Result<String, ToolError>> + Send + Sync;

pub(crate) enum Secret {
    Fixed(String),
    PerCaller(Box<SecretFn>),
}

/// What the tools of one document share.
pub(crate) struct Settings {
    pub upstream: Upstream,
    /// The operator's headers.
    pub headers: HeaderMap,
    /// The secrets in `headers` and in the base URL.
    pub secrets: Vec<String>,
    pub schemes: Vec<Scheme>,
    /// The secret of each scheme.
    pub credentials: Vec<Option<Secret>>,
    /// The names of the query parameters and cookies that hold credentials.
    pub reserved_names: Vec<String>,
    /// The only origin that receives headers and credentials.
    pub origin: Option<url::Origin>,
    /// Whether the document marks any request schema as nullable.
    pub declares_null: bool,
    pub timeout: Duration,
    pub max_response_bytes: usize,
}

impl Settings {
    /// The indexes of the schemes whose credentials are sent with `operation`.
    fn select_schemes(&self, operation: &Operation) -> Vec<usize> {
        let is_set = |index: &usize| self.credentials[*index].is_some();
        let mut indexes = match operation.security.as_deref() {
            // The document does not say where its schemes apply.
            None => (0..self.schemes.len()).collect(),
            Some(alternatives) => {
                let mut usable = alternatives.iter().filter(|set| set.iter().any(is_set));
                let complete = usable.clone().find(|set| set.iter().all(is_set));
                complete.or(usable.next()).cloned().unwrap_or_default()
            }
        };
        for index in &operation.parameter_schemes {
            indexes.extend((!indexes.contains(index)).then_some(*index));
        }
        indexes.retain(is_set);
        indexes
    }
}

fn find_fields_key(operation: &Operation) -> Option<String> {
    let keys = std::iter::successors(Some(FIELDS_KEY.to_owned()), |key| Some(format!("_{key}")));
    let mut keys = keys.take_while(|_| operation.may_return_body);
    keys.find(|key| !operation.has_argument(key))
}

/// Moves the schemas of the arguments of `operation` into the schema of its tool.
pub(crate) fn take_input_schema(operation: &mut Operation) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for argument in
        operation.endpoint.iter_arguments_mut().filter(|argument| argument.is_from_caller())
    {
        properties.insert(argument.key.clone(), argument.schema.take());
        required.extend(argument.is_required.then(|| argument.key.clone()));
    }
    // As for a function with no parameters, any key is ignored.
    let ignores_keys = operation.endpoint.iter_arguments().next().is_none();
    properties.extend(find_fields_key(operation).map(|key| (key, json!({ "$ref": "#/@fields" }))));
    create_object([
        ("type", "object".into()),
        ("properties", properties.into()),
        ("required", required.into()),
        ("additionalProperties", ignores_keys.into()),
    ])
}

/// Adds the definition that [`take_input_schema`] references.
pub(crate) fn add_fields_definition(definitions: &mut Value) {
    definitions["@fields"] = json!({
        "type": "array",
        "items": { "type": "string" },
        "maxItems": 100,
        "description": "Return only these fields of a JSON response, such as `id` or `items.owner.name`.",
    });
}

pub(crate) fn create_item(
    operation: Operation,
    mut schema: InputSchema,
    settings: &Arc<Settings>,
) -> Item {
    if let Some(body) = &operation.endpoint.body {
        // Most Swagger 2.0 documents cannot say which fields an update may clear.
        let is_update = matches!(operation.endpoint.method, Method::PATCH | Method::PUT);
        schema = if body.format.is_merge_patch() || is_update && !settings.declares_null {
            schema.with_patch_argument(BODY_KEY)
        } else {
            schema.with_literal_argument(BODY_KEY)
        };
    }
    let is_read_only = operation.is_read_only();
    let is_idempotent = matches!(operation.endpoint.method, Method::PUT | Method::DELETE);
    let tool = Arc::new(Tool {
        is_trusted_origin: operation.server_url.as_ref().map(|url| url.origin()) == settings.origin,
        scheme_indexes: settings.select_schemes(&operation),
        fields_key: find_fields_key(&operation),
        endpoint: operation.endpoint,
        server_url: operation.server_url,
        needs_confirmation: operation.needs_confirmation,
        transform: operation.transform,
        settings: Arc::clone(settings),
    });
    let handler = move |arguments, ctx| Arc::clone(&tool).call(arguments, ctx);
    let mut item = Item::tool_with_input(operation.name, schema, handler)
        .description(operation.description)
        .read_only(is_read_only);
    if !is_read_only {
        item = item.destructive(true).idempotent(is_idempotent);
    }
    item = operation.tags.into_iter().fold(item, Item::tag);
    operation.item_edits.into_iter().fold(item, |item, edit| edit(item))
}

struct Tool {
    endpoint: Endpoint,
    server_url: Option<Arc<Url>>,
    is_trusted_origin: bool,
    scheme_indexes: Vec<usize>,
    fields_key: Option<String>,
    needs_confirmation: bool,
    transform: Option<Transform>,
    settings: Arc<Settings>,
}

impl Tool {
    /// Cancelling the call drops this future, which closes the request's connection.
    async fn call(
        self: Arc<Self>,
        raw_arguments: Box<RawValue>,
        ctx: Context,
    ) -> Result<ToolResult, ToolError> {
        let Settings { upstream, timeout, max_response_bytes, reserved_names, .. } =
            &*self.settings;
        let arguments = match Shallow::parse(&raw_arguments) {
            Shallow::Object(members) => members,
            _ => Members::new(),
        };
        let server_url = self.server_url.as_ref();
        let server_url =
            server_url.ok_or_else(|| format!("The request was not sent: {NO_SERVER_MESSAGE}."))?;
        let mut request = create_request(&self.endpoint, server_url, &arguments, reserved_names)
            .map_err(|cause| {
                format!("Invalid arguments for `{}`:\n- {cause}", ctx.target().unwrap_or_default())
            })?;
        if self.needs_confirmation {
            // The rare branch is boxed to keep the future of every call small.
            Box::pin(self.confirm(&raw_arguments, &ctx)).await?;
        }
        let mut redactor = Redactor::default();
        if self.is_trusted_origin {
            self.authorize(&mut request, &mut redactor, &ctx).await?;
            // `baggage` comes from the MCP client, and may hold personal data.
            for (name, value) in
                TraceContext::current().iter().filter(|&(name, _)| name != "baggage")
            {
                let value = HeaderValue::try_from(value).ok();
                request.headers.extend(value.map(|value| (HeaderName::from_static(name), value)));
            }
        }
        let fields = self.fields_key.as_ref().and_then(|key| find_member(&arguments, key));
        let reader = ResponseReader {
            endpoint: &self.endpoint,
            transform: self.transform.as_ref(),
            redactor: &redactor,
            fields_key: self.fields_key.as_deref(),
            selected_fields: fields
                .and_then(|raw| serde_json::from_str(raw.get()).ok())
                .unwrap_or_default(),
            max_bytes: *max_response_bytes,
        };
        let result =
            tokio::time::timeout(*timeout, upstream.send(request, reader.get_read_limit())).await;
        let message = match result {
            Ok(Ok(response)) => return reader.read(response),
            Ok(Err(SendError::NotSent(cause))) => {
                let origin = server_url.origin().ascii_serialization();
                return Err(redactor
                    .redact(&format!("The request was not sent to {origin}: {cause}."))
                    .into());
            }
            Ok(Err(SendError::Interrupted(cause))) => {
                redactor.redact(&format!("The request failed: {cause}."))
            }
            Err(_) => format!("The request timed out after {timeout:?}."),
        };
        if self.endpoint.is_read_only() {
            return Err(message.into());
        }
        Err(format!("{message} The operation may have run, so check its effect before you retry.")
            .into())
    }

    async fn confirm(&self, arguments: &RawValue, ctx: &Context) -> Result<(), ToolError> {
        // Each argument is shortened separately, so that a long one cannot hide the others.
        let Shallow::Object(members) = Shallow::parse(arguments) else {
            return Err("Expected an object.".into());
        };
        let mut message = format!("Send {} {}?", self.endpoint.method, self.endpoint.path.as_str());
        for (key, value) in members
            .iter()
            .filter(|(key, _)| self.endpoint.iter_arguments().any(|argument| argument.key == *key))
        {
            let text: String = value.get().chars().take(MAX_CONFIRMED_ARGUMENTS_LENGTH).collect();
            let suffix = if text.len() < value.get().len() { "… (truncated)" } else { "" };
            message += &format!("\n{key}: {text}{suffix}");
        }
        ctx.elicit::<Confirm>("confirm", message).await?;
        Ok(())
    }

    /// Adds the operator's headers and the operation's credentials.
    async fn authorize(
        &self,
        request: &mut Request,
        redactor: &mut Redactor,
        ctx: &Context,
    ) -> Result<(), ToolError> {
        let Settings { headers, secrets, schemes, credentials, .. } = &*self.settings;
        for (name, value) in headers {
            let cookies = request.headers.get(name).filter(|_| name == COOKIE);
            let merged =
                cookies.map(|cookies| [cookies.as_bytes(), b"; ", value.as_bytes()].concat());
            let merged = merged.and_then(|bytes| HeaderValue::try_from(bytes).ok());
            // A multipart body is readable only with its own boundary.
            if name != http::header::CONTENT_TYPE || !has_boundary(request) {
                request.headers.insert(name, merged.unwrap_or_else(|| value.clone()));
            }
        }
        secrets.iter().for_each(|secret| redactor.add_secret(secret));
        for &index in &self.scheme_indexes {
            let placement = schemes[index].placement.as_ref();
            let (Some(placement), Some(secret)) = (placement, &credentials[index]) else {
                continue;
            };
            let secret = match secret {
                Secret::Fixed(secret) => secret,
                Secret::PerCaller(get_secret) => &get_secret(ctx.clone()).await?,
            };
            redactor.add_secret(secret.trim());
            add_credential(request, placement, secret.trim()).map_err(|cause| {
                format!("The credential for `{}` is invalid: {cause}.", schemes[index].name)
            })?;
        }
        Ok(())
    }
}

fn has_boundary(request: &Request) -> bool {
    let content_type = request.headers.get(http::header::CONTENT_TYPE);
    content_type.is_some_and(|value| value.as_bytes().starts_with(b"multipart/"))
}
