//! An item's options. The attributes call these methods, by the options' own names.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Item, TaskSupport};
use crate::protocol::{
    Annotations, CacheScope, Icon, PromptArgument, ResourceInfo, Role, RpcError,
};
use crate::server::handler::{Completion, Context, IntoList};
use crate::server::{Next, Reply, TimeoutScope, middleware};

impl Item {
    /// Sets the name.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Sets the display name.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    /// Sets the description.
    pub fn description(self, description: impl Into<String>) -> Self {
        Self { description: Some(description.into()), ..self }
    }

    /// Adds an icon.
    pub fn icon(mut self, icon: impl Into<Icon>) -> Self {
        self.icons.push(icon.into());
        self
    }

    /// Adds an entry to `_meta`.
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.meta.get_or_insert_default().insert(key.into(), value.into());
        self
    }

    #[doc(hidden)]
    pub fn metas(self, object: Value) -> Self {
        let Value::Object(entries) = object else { return self };
        entries.into_iter().fold(self, |item, (key, value)| item.meta(key, value))
    }

    /// Hints that a tool does not modify its environment.
    #[doc(alias = "readOnlyHint")]
    pub fn read_only(mut self, hint: bool) -> Self {
        self.hints.get_or_insert_default().read_only = Some(hint);
        self
    }

    /// Hints that a tool may delete or overwrite.
    #[doc(alias = "destructiveHint")]
    pub fn destructive(mut self, hint: bool) -> Self {
        self.hints.get_or_insert_default().destructive = Some(hint);
        self
    }

    /// Hints that repeating a call with the same arguments has no additional effect.
    #[doc(alias = "idempotentHint")]
    pub fn idempotent(mut self, hint: bool) -> Self {
        self.hints.get_or_insert_default().idempotent = Some(hint);
        self
    }

    /// Hints that a tool interacts with external systems.
    #[doc(alias = "openWorldHint")]
    pub fn open_world(mut self, hint: bool) -> Self {
        self.hints.get_or_insert_default().open_world = Some(hint);
        self
    }

    /// Sets a resource's URI or URI template.
    pub fn uri(self, uri: impl Into<String>) -> Self {
        Self { uri: uri.into(), ..self }
    }

    /// Sets a resource's MIME type.
    pub fn mime_type(self, mime_type: impl Into<String>) -> Self {
        Self { mime_type: Some(mime_type.into()), ..self }
    }

    fn edit_annotations(mut self, edit: impl FnOnce(Annotations) -> Annotations) -> Self {
        self.annotations = Some(edit(self.annotations.take().unwrap_or_default()));
        self
    }

    /// Adds to a resource's audience.
    pub fn audience(self, role: Role) -> Self {
        self.edit_annotations(|annotations| annotations.audience(role))
    }

    /// Sets a resource's priority, from 0 to 1.
    pub fn priority(self, priority: impl Into<f64>) -> Self {
        self.edit_annotations(|annotations| annotations.priority(priority.into()))
    }

    /// Sets when a resource last changed, in ISO 8601.
    pub fn last_modified(self, time: impl Into<String>) -> Self {
        self.edit_annotations(|annotations| annotations.last_modified(time))
    }

    /// Lets clients cache the item's definition, or a resource's contents, for `ttl`.
    #[doc(alias = "ttlMs")]
    pub fn cache_ttl(mut self, ttl: Duration) -> Self {
        self.cache.ttl = ttl;
        self
    }

    /// Lets a shared cache serve the item to any caller. An item with scopes or a filter stays
    /// private.
    #[doc(alias = "cacheScope")]
    pub fn cache_public(mut self, is_public: bool) -> Self {
        self.cache.scope = if is_public { CacheScope::Public } else { CacheScope::Private };
        self
    }

    /// Requires `scope` of remote callers.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.scopes.push(scope.into());
        self
    }

    /// Adds a tag, by which a [filter](crate::ServerBuilder::filter) can select the item. Clients do
    /// not see it.
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.tags.push(tag.into());
        self
    }

    /// Omits the item from lists, unless [`tool_list`](crate::ServerBuilder::tool_list) names it. It
    /// can still be used by name, until a listed item takes that name.
    pub fn unlisted(self) -> Self {
        Self { is_listed: false, ..self }
    }

    /// Sets a tool's output schema, which is advertised unchanged. Its `type` must be `object`.
    #[doc(alias = "outputSchema")]
    pub fn output_schema(self, schema: Value) -> Self {
        Self { written_output_schema: Some(schema), output_schema: |_| None, ..self }
    }

    /// With `false`, omits a tool's output schema from its definition. Its results are unchanged.
    pub fn advertise_output_schema(self, is_advertised: bool) -> Self {
        Self { advertises_output_schema: is_advertised, ..self }
    }

    /// Declares an argument of a prompt whose closure takes a map of strings. Once one is declared,
    /// any undeclared argument is rejected.
    pub fn argument(mut self, argument: PromptArgument) -> Self {
        self.prompt_arguments.push(argument);
        self
    }

    /// Adds middleware for this item only. It runs inside the server's middleware and any added
    /// earlier.
    pub fn middleware<F: Future<Output = Result<Reply, RpcError>> + Send + 'static>(
        mut self,
        middleware: impl Fn(Context, Next) -> F + Send + Sync + 'static,
    ) -> Self {
        self.middleware.push(middleware::box_middleware(middleware));
        self
    }

    /// Fails a call that has run for `duration`. Time spent waiting for an input response does not
    /// count.
    pub fn timeout(self, duration: Duration) -> Self {
        Self { timeout: Some(duration), ..self }
            .middleware(move |_, next| next.run_with_timeout(duration, TimeoutScope::Handler))
    }

    /// Allows each caller a burst of `call_count` calls, which refills evenly over `period`.
    pub fn rate_limit(mut self, call_count: u32, period: Duration) -> Self {
        self.middleware.insert(0, middleware::create_rate_limiter(call_count, period));
        self
    }

    /// Runs a tool's calls as tasks.
    pub fn task(self, support: TaskSupport) -> Self {
        Self { task: Some(support), ..self }
    }

    /// Suggests values for one argument of a prompt, or one variable of a URI.
    pub fn complete<R: IntoList<String, M>, M>(
        mut self,
        argument: impl Into<String>,
        completer: impl Fn(Completion) -> R + Send + Sync + 'static,
    ) -> Self {
        self.completers
            .push((argument.into(), Arc::new(move |completion| completer(completion).into_list())));
        self
    }

    /// Lets a template add its own resources to `resources/list`.
    pub fn list<R: IntoList<ResourceInfo, M>, M>(
        self,
        lister: impl Fn(Context) -> R + Send + Sync + 'static,
    ) -> Self {
        Self { lister: Some(Arc::new(move |ctx| lister(ctx).into_list())), ..self }
    }
}

/// The id of the MCP Apps extension.
pub(crate) const APPS_EXTENSION: &str = "io.modelcontextprotocol/ui";
/// The MIME type of a view.
pub(super) const VIEW_MIME_TYPE: &str = "text/html;profile=mcp-app";

/// The options of MCP Apps, which are all stored in `_meta.ui`.
impl Item {
    fn edit_ui_meta(mut self, edit: impl FnOnce(&mut Value)) -> Self {
        let ui = self.meta.get_or_insert_default().entry("ui").or_insert(Value::Null);
        if !ui.is_object() {
            *ui = json!({});
        }
        edit(ui);
        self
    }

    /// Sets the `ui://` resource that renders a tool's result.
    #[doc(alias = "resourceUri")]
    pub fn view(self, uri: impl Into<String>) -> Self {
        self.edit_ui_meta(|ui| ui["resourceUri"] = uri.into().into())
    }

    pub(crate) fn view_uri(&self) -> Option<&str> {
        self.meta.as_ref()?.get("ui")?["resourceUri"].as_str()
    }

    /// Adds a permitted caller of a tool: `model` or `app`. By default both are permitted.
    pub fn visibility(self, caller: impl Into<String>) -> Self {
        self.edit_ui_meta(|ui| append_to_array(&mut ui["visibility"], caller))
    }

    /// Lets a view send requests to an origin.
    pub fn connect_domain(self, origin: impl Into<String>) -> Self {
        self.edit_ui_meta(|ui| append_to_array(&mut ui["csp"]["connectDomains"], origin))
    }

    /// Lets a view load scripts, styles, images and fonts from an origin.
    pub fn resource_domain(self, origin: impl Into<String>) -> Self {
        self.edit_ui_meta(|ui| append_to_array(&mut ui["csp"]["resourceDomains"], origin))
    }

    /// Lets a view embed frames from an origin.
    pub fn frame_domain(self, origin: impl Into<String>) -> Self {
        self.edit_ui_meta(|ui| append_to_array(&mut ui["csp"]["frameDomains"], origin))
    }

    /// Lets a view set its base URI to an origin.
    pub fn base_uri_domain(self, origin: impl Into<String>) -> Self {
        self.edit_ui_meta(|ui| append_to_array(&mut ui["csp"]["baseUriDomains"], origin))
    }

    /// Requests `camera`, `microphone`, `geolocation` or `clipboardWrite` permission for a view.
    pub fn permission(self, name: &str) -> Self {
        self.edit_ui_meta(|ui| ui["permissions"][name] = json!({}))
    }

    /// Sets whether the host should draw a border around a view.
    pub fn prefers_border(self, prefers_border: bool) -> Self {
        self.edit_ui_meta(|ui| ui["prefersBorder"] = prefers_border.into())
    }
}

fn append_to_array(list: &mut Value, item: impl Into<String>) {
    match list {
        Value::Array(items) => items.push(item.into().into()),
        other => *other = json!([item.into()]),
    }
}
