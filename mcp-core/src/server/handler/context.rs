//! A handler's view of the request that it serves.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{State, States, ToolError};
use crate::caller::Caller;
use crate::identity::Identity;
use crate::json;
use crate::protocol::handshake::DEFAULT_LOG_LEVEL;
use crate::protocol::{
    Capability, Implementation, JsonObject, LogLevel, Request, RequestId, Revision, RpcError,
    encode, meta_key,
};
use crate::server::registry::Entry;
use crate::server::{Call, Server};

/// The request that a handler is serving. Take it as a parameter. It is cheap to clone, and all of
/// its methods work in a synchronous function.
#[derive(Clone)]
pub struct Context {
    call: Arc<Call>,
    target_override: TargetOverride,
    /// The request with the arguments that middleware has set.
    request_override: Option<Arc<Request>>,
}

/// Overrides the request's item and target, for callbacks and mounted middleware.
#[derive(Clone, Default)]
struct TargetOverride {
    item: Option<Arc<ItemTarget>>,
    /// The total length of the mount prefixes to strip from the target's name.
    prefix_length: usize,
}

struct ItemTarget {
    entry: Arc<Entry>,
    /// The item's name, URI or URI template.
    target: String,
}

impl Context {
    pub(crate) fn new(call: Arc<Call>) -> Self {
        Self { call, target_override: TargetOverride::default(), request_override: None }
    }

    pub(crate) fn call(&self) -> &Arc<Call> {
        &self.call
    }

    /// The request's id.
    pub fn request_id(&self) -> &RequestId {
        self.call.id()
    }

    /// The request's method, such as `tools/call`.
    pub fn method(&self) -> &str {
        self.call.request().method()
    }

    /// The name of the tool or prompt, or the URI of the resource, that the request is for.
    ///
    /// Middleware that was mounted with a prefix sees the name without it.
    pub fn target(&self) -> Option<&str> {
        let item_target = self.target_override.item.as_ref().map(|item| item.target.as_str());
        item_target
            .or_else(|| self.call.request().target())?
            .get(self.target_override.prefix_length..)
    }

    /// Deserializes the request's `params` as a `T`.
    pub fn params<T: DeserializeOwned>(&self) -> Result<T, RpcError> {
        self.get_request().params()
    }

    /// The JSON text of [`params`](Self::params), or `{}` if there are none.
    pub fn params_json(&self) -> &str {
        json::slice_first_value(self.get_request().get_params_untrimmed())
    }

    /// Deserializes the `arguments` of a tool or prompt as a `T`. They are neither validated nor
    /// coerced.
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T, RpcError> {
        json::parse(self.arguments_json()).map_err(|error| {
            RpcError::invalid_params(format!("Invalid arguments: {}", json::format_error(&error)))
        })
    }

    /// The JSON text of [`arguments`](Self::arguments), or `{}` if there are none.
    pub fn arguments_json(&self) -> &str {
        json::slice_first_value(self.get_request().raw_arguments().as_json())
    }

    /// The request, with the arguments that middleware has set.
    pub(crate) fn get_request(&self) -> &Request {
        self.request_override.as_deref().unwrap_or_else(|| self.call.request())
    }

    pub(crate) fn with_request(self, request: Request) -> Self {
        Self { request_override: Some(Arc::new(request)), ..self }
    }

    /// One entry of the request's `_meta`.
    pub fn meta(&self, key: &str) -> Option<Value> {
        json::parse(self.call.request().meta(key)?).ok()
    }

    /// The protocol revision of the request.
    pub fn revision(&self) -> Revision {
        self.call.revision()
    }

    /// The client's self-reported name and version. Do not use it for authorization.
    pub fn client_info(&self) -> Option<Implementation> {
        if self.revision().is_stateless() {
            json::parse(self.call.request().meta(meta_key::CLIENT_INFO)?).ok()
        } else {
            Some(self.call.peer().handshake()?.client.clone())
        }
    }

    /// The capabilities that the client has declared.
    pub fn client_capabilities(&self) -> JsonObject {
        self.with_capabilities(JsonObject::clone)
    }

    /// The JSON text of [`client_capabilities`](Self::client_capabilities), in the first round of
    /// the request.
    pub fn client_capabilities_json(&self) -> Cow<'_, str> {
        let serialize = |declared: &JsonObject| serde_json::to_string(declared).unwrap_or_default();
        let stated = self.call.request().meta(meta_key::CAPABILITIES);
        stated.map_or_else(|| self.with_capabilities(serialize).into(), Cow::Borrowed)
    }

    /// Whether the client has declared `capability`, and its revision supports it.
    pub fn client_supports(&self, capability: Capability) -> bool {
        self.with_capabilities(|declared| capability.is_declared_in(declared, self.revision()))
    }

    pub(crate) fn client_accepts_input_requests(&self) -> bool {
        self.with_capabilities(|capabilities| {
            ["elicitation", "sampling", "roots"].iter().any(|key| capabilities.contains_key(*key))
        })
    }

    fn with_capabilities<T>(&self, read: impl FnOnce(&JsonObject) -> T) -> T {
        let round = self.get_current_round();
        match (round.request().meta(meta_key::CAPABILITIES), round.peer().handshake()) {
            (None, Some(handshake)) => read(&handshake.capabilities),
            _ => read(round.get_stated_capabilities()),
        }
    }

    /// The caller, if the request came with a verified token.
    pub fn identity(&self) -> Option<&Identity> {
        self.call.mark_caller_specific();
        self.call.source().access.identity()
    }

    /// The session, identity or local user that the request comes from.
    pub fn caller(&self) -> Caller {
        self.call.mark_caller_specific();
        self.call.peer().get_caller(&self.call.source().access)
    }

    /// The value that the transport has attached to the request, such as the HTTP request parts.
    pub fn transport<T: 'static>(&self) -> Option<&T> {
        self.call.mark_caller_specific();
        self.call.source().details.as_deref()?.downcast_ref()
    }

    /// The server that runs this handler, for changing its registry or calling its items.
    ///
    /// A call through it, or through a clone of it, has this request's identity, filters,
    /// cancellation and trace.
    pub fn server(&self) -> &Server {
        self.call.get_delegated_server()
    }

    /// The server's state of type `T`.
    pub fn state<T: ?Sized + Send + Sync + 'static>(&self) -> Option<State<T>> {
        self.get_states().get()
    }

    pub(super) fn get_states(&self) -> &States {
        self.get_entry().map_or(&self.call.server().config().states, |entry| &entry.item.states)
    }

    /// Attaches `value` to this request, for example from middleware for the handler.
    pub fn insert<T: Send + Sync + 'static>(&self, value: T) {
        self.call.with_values(|values| values.insert(value));
    }

    /// The value of type `T` that was attached to this request.
    pub fn get<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        self.call.with_values(|values| values.get()).map(|State(value)| value)
    }

    /// Whether the call was cancelled or has timed out. A synchronous handler polls this to stop
    /// early.
    pub fn is_cancelled(&self) -> bool {
        self.call.cancellation().is_raised()
    }

    /// Resolves when the call is cancelled or times out.
    ///
    /// A handler that awaits this runs on to its next `await`, and is then dropped.
    pub async fn cancelled(&self) {
        self.call.cancellation().wait_in_handler().await;
    }

    /// Reports `completed` of `total`, if the request has a progress token. Pass `()` for an
    /// unknown total. Reports are throttled, and the last one is always sent.
    #[doc(alias = "notifications/progress")]
    pub fn progress(&self, completed: impl ProgressValue, total: impl ProgressValue) {
        self.get_current_round().report_progress(
            completed.to_f64().unwrap_or(f64::NAN),
            total.to_f64(),
            None,
        );
    }

    /// [`progress`](Self::progress), with a message for the user.
    pub fn progress_message(
        &self,
        completed: impl ProgressValue,
        total: impl ProgressValue,
        message: impl AsRef<str>,
    ) {
        self.get_current_round().report_progress(
            completed.to_f64().unwrap_or(f64::NAN),
            total.to_f64(),
            Some(message.as_ref()),
        );
    }

    /// The minimum level of the log messages that the client receives, or `None` if it gets none.
    pub fn log_level(&self) -> Option<LogLevel> {
        let round = self.get_current_round();
        if self.revision().is_stateless() {
            return round.request().meta(meta_key::LOG_LEVEL).and_then(|raw| json::parse(raw).ok());
        }
        let level = round.peer().handshake().and_then(|handshake| handshake.log_level);
        Some(level.unwrap_or(DEFAULT_LOG_LEVEL))
    }

    /// Sends text or JSON to the client's log, if `level` is at least the client's log level.
    #[doc(alias = "notifications/message")]
    pub fn log(&self, level: LogLevel, data: impl Into<Value>) {
        if self.log_level().is_some_and(|min_level| level >= min_level) {
            self.get_current_round().send_unless_congested(encode::encode_request(
                None,
                "notifications/message",
                |params| {
                    params.write_value("level", &level);
                    params.write_value("data", &data.into());
                },
            ));
        }
    }

    /// Sends a custom notification that belongs to this request. `params` is an object, or `()`.
    pub fn notify(&self, method: &str, params: &impl Serialize) -> Result<(), ToolError> {
        let params = super::output::serialize_object(params)?;
        self.get_current_round().send_unless_congested(encode::encode_request(
            None,
            method,
            |object| object.merge_members(&params),
        ));
        Ok(())
    }

    pub(crate) fn get_current_round(&self) -> Arc<Call> {
        self.call.get_current_round()
    }

    /// The item that this context is scoped to.
    pub(crate) fn get_entry(&self) -> Option<&Arc<Entry>> {
        self.target_override.item.as_ref().map(|item| &item.entry).or_else(|| self.call.entry())
    }

    /// Scopes this context to `entry`, in a request that does not invoke it.
    pub(crate) fn for_item(&self, entry: &Arc<Entry>) -> Self {
        self.for_resource(entry, entry.key())
    }

    /// [`for_item`](Self::for_item), with `uri` as the target.
    pub(crate) fn for_resource(&self, entry: &Arc<Entry>, uri: &str) -> Self {
        let item = ItemTarget { entry: Arc::clone(entry), target: uri.into() };
        Self {
            call: Arc::clone(&self.call),
            target_override: TargetOverride { item: Some(Arc::new(item)), prefix_length: 0 },
            request_override: None,
        }
    }

    /// Strips a mount prefix of `prefix_length` bytes from the target.
    pub(crate) fn without_prefix(mut self, prefix_length: usize) -> Self {
        self.target_override.prefix_length += prefix_length;
        self
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Context")
            .field("id", self.request_id())
            .field("method", &self.method())
            .finish_non_exhaustive()
    }
}

/// A progress value: any number, or `()` for unknown.
pub trait ProgressValue {
    /// The value, if it is known.
    fn to_f64(self) -> Option<f64>;
}

impl ProgressValue for () {
    fn to_f64(self) -> Option<f64> {
        None
    }
}

impl<T: ProgressValue> ProgressValue for Option<T> {
    fn to_f64(self) -> Option<f64> {
        self?.to_f64()
    }
}

macro_rules! impl_progress_value {
    ($($type:ty)*) => {$(
        impl ProgressValue for $type {
            fn to_f64(self) -> Option<f64> {
                Some(self as f64)
            }
        }
    )*};
}
impl_progress_value!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);
