//! The server, its calls, its handlers and its registry of items.
//!
//! These depend on each other: a handler's `Context` refers to the `Server`, whose registry holds
//! the handlers. The cycle is confined to this module.

mod authorization;
mod backpressure;
mod call;
mod caller_notifications;
mod catalog;
mod change;
mod delegation;
pub(crate) mod handler;
mod in_flight;
pub(crate) mod lifecycle;
pub(crate) mod middleware;
mod mount;
mod peer;
mod provider;
mod raw_result;
pub(crate) mod registry;
pub(crate) mod reply;
mod reply_encoding;
mod source;
pub(crate) mod span;
mod timeout;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

pub use authorization::ItemSummary;
pub(crate) use authorization::{Denial, Filter};
pub(crate) use backpressure::Backpressure;
pub(crate) use call::{
    Call, CallGuard, CallRequest, RoundId, RunningTask, SharedHandler, SuspendedHandler, Waiter,
    WorkGuard,
};
pub(crate) use catalog::ToolListSelector;
use delegation::Delegation;
use handler::{ErrorMapper, State, States};
use lifecycle::Lifecycle;
pub(crate) use middleware::Middleware;
pub use middleware::Next;
pub use mount::{MountHandle, WeakMountHandle};
pub(crate) use mount::{MountScope, apply_prefix};
pub(crate) use peer::Peer;
pub(crate) use provider::MountedProvider;
pub use provider::{ItemList, ItemMatch, ItemProvider};
use registry::{Kind, Registry};
pub(crate) use reply::Outcome;
pub use reply::Reply;
pub(crate) use source::NullSink;
pub use source::{MessageSink, OutboundMessage, RequestSource, SessionRecorder};
pub use span::SPAN_TARGET;
pub(crate) use timeout::TimeoutScope;

use crate::accounting::Budget;
use crate::backend::Backend;
use crate::limits::Limits;
use crate::protocol::headers::HeaderParam;
use crate::protocol::{Implementation, JsonObject, Revision, encode};
use crate::state::{
    ForwardTable, Limiters, RequestClass, SubscriberRegistry, SuspendedCallTable, TaskTable,
};

/// A built server. Clones share it.
///
/// Pass it to a transport, or call it in process: see [`handle`](Self::handle) and
/// [`call_tool`](Self::call_tool). Those act with the authority of the local user, except on the
/// handle from [`Context::server`](handler::Context::server), which has the authority of the
/// request's caller.
#[derive(Clone)]
pub struct Server {
    shared: Arc<Shared>,
    delegation: Option<Arc<Delegation>>,
    /// Set on the handle that a lifecycle hook gets: the state of the hook's mount. Requests through
    /// that handle are served during start and shutdown too.
    hook_states: Option<Arc<States>>,
}

/// The settings from the builder.
pub(crate) struct ServerConfig {
    pub info: Implementation,
    pub instructions: Option<String>,
    pub limits: Limits,
    pub states: States,
    /// The state of each mounted server.
    pub mounted_states: Vec<States>,
    pub lifecycle: Lifecycle,
    pub error_mappers: Vec<ErrorMapper>,
    pub middleware: Vec<Middleware>,
    pub filters: Vec<Filter>,
    /// Pairs of a granted scope and a scope that it implies.
    pub implied_scopes: Vec<(String, String)>,
    pub capabilities: JsonObject,
    pub tool_list: Option<ToolListSelector>,
    pub warnings: Vec<String>,
    /// Overrides the backend's key for signing request states.
    pub signing_key: Option<[u8; 32]>,
}

struct Shared {
    config: ServerConfig,
    /// The JSON text of the server's info, which each stateless result repeats.
    info_json: String,
    backend: Arc<dyn Backend>,
    registry: RwLock<Registry>,
    /// Whether a redirecting tool was ever added, so that other servers skip its lookup.
    has_redirects: AtomicBool,
    providers: RwLock<Vec<MountedProvider>>,
    limiters: Limiters,
    output_budget: Budget,
    list_backpressure: Backpressure,
    task_backpressure: Backpressure,
    subscribers: SubscriberRegistry,
    suspended: SuspendedCallTable<Waiter>,
    tasks: TaskTable<RunningTask>,
    forwards: ForwardTable<Arc<Peer>>,
}

impl Server {
    /// A server with no items.
    pub(crate) fn new(config: ServerConfig, backend: Arc<dyn Backend>) -> Self {
        let limits = &config.limits;
        let shared = Shared {
            info_json: encode::encode_info(&config.info, Revision::LATEST),
            backend,
            registry: RwLock::default(),
            has_redirects: AtomicBool::new(false),
            providers: RwLock::default(),
            limiters: Limiters::new(limits),
            output_budget: Budget::new("output_bytes", limits.output_bytes),
            list_backpressure: Backpressure::default(),
            task_backpressure: Backpressure::default(),
            subscribers: SubscriberRegistry::default(),
            suspended: SuspendedCallTable::new(limits),
            tasks: TaskTable::new(limits),
            forwards: ForwardTable::default(),
            config,
        };
        Self { shared: Arc::new(shared), delegation: None, hook_states: None }
    }

    pub(crate) fn config(&self) -> &ServerConfig {
        &self.shared.config
    }

    pub(crate) fn limiters(&self) -> &Limiters {
        &self.shared.limiters
    }

    /// The server's name, version and description.
    pub fn info(&self) -> &Implementation {
        &self.config().info
    }

    /// The server's limits.
    pub fn limits(&self) -> &Limits {
        &self.config().limits
    }

    /// The builder's [warnings](crate::ServerBuilder::warning), and those of mounted servers.
    pub fn warnings(&self) -> &[String] {
        &self.config().warnings
    }

    pub(crate) fn has_redirects(&self) -> bool {
        self.shared.has_redirects.load(Ordering::Acquire)
    }

    /// The budget of `held_bytes`. A transport charges a message to it from the first byte, and
    /// drops that charge just before
    /// [`Connection::receive`](crate::transport::Connection::receive), which takes its own.
    pub fn request_budget(&self) -> &Budget {
        &self.limiters().get(RequestClass::Call).memory
    }

    /// The budget of `output_bytes`. A transport with many clients charges each message to it until
    /// the last byte is written. While it is exhausted, calls with large results wait to start.
    pub fn output_budget(&self) -> &Budget {
        &self.shared.output_budget
    }

    /// Waits until each task of this replica has stored its result, or waits for input.
    pub async fn wait_for_tasks(&self) {
        while self
            .tasks()
            .list_running()
            .iter()
            .any(|task| !task.call.input_requests().has_pending())
        {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    }

    /// The state of type `T`. One from `state_with` exists once the server has
    /// [started](Self::start). In a mounted server's hook, this includes that server's state.
    pub fn state<T: ?Sized + Send + Sync + 'static>(&self) -> Option<State<T>> {
        self.hook_states.as_deref().unwrap_or(&self.config().states).get()
    }

    pub(crate) fn registry(&self) -> RwLockReadGuard<'_, Registry> {
        self.shared.registry.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The state that this server shares with its replicas.
    pub fn backend(&self) -> &Arc<dyn Backend> {
        &self.shared.backend
    }

    /// The parameters of a tool that HTTP headers must repeat, whoever the caller is. Report a
    /// mismatch through [`RequestSource::deferred_error`], so that it reveals no hidden tool.
    pub fn header_params(&self, tool: &str) -> Vec<HeaderParam> {
        let registry = self.registry();
        registry.get(Kind::Tool, tool).map(|entry| entry.header_params.clone()).unwrap_or_default()
    }

    /// Returns a weak handle, as a function that upgrades it.
    pub(crate) fn downgrade(&self) -> impl Fn() -> Option<Self> + use<> {
        let shared = Arc::downgrade(&self.shared);
        move || shared.upgrade().map(|shared| Self { shared, delegation: None, hook_states: None })
    }

    pub(crate) fn subscribers(&self) -> &SubscriberRegistry {
        &self.shared.subscribers
    }

    /// The key that request states are signed with.
    pub(crate) fn get_signing_key(&self) -> [u8; 32] {
        self.config().signing_key.unwrap_or_else(|| self.backend().sealing_key())
    }

    pub(crate) fn suspended_calls(&self) -> &SuspendedCallTable<Waiter> {
        &self.shared.suspended
    }

    pub(crate) fn tasks(&self) -> &TaskTable<RunningTask> {
        &self.shared.tasks
    }

    pub(crate) fn forwards(&self) -> &ForwardTable<Arc<Peer>> {
        &self.shared.forwards
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Server").field("name", &self.info().name).finish_non_exhaustive()
    }
}
