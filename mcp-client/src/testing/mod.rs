//! A blocking client for a synchronous `#[test]`. It returns queued responses and records
//! notifications.

mod script;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use mcp_fn_core::protocol::{
    PromptInfo, PromptResult, ResourceInfo, ResourceResult, Revision, Root, Sampled, ToolInfo,
    ToolResult,
};
use mcp_fn_core::transport::TransportLease;
use mcp_fn_core::util::lock;
use mcp_fn_core::{Launcher, LifecycleError, Server, ServerBuilder, executor};
pub use script::Question;
use script::Script;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::builder::ClientBuilder;
use crate::client::Client;
use crate::client::subscription::Subscription;
use crate::elicitation::Answer;
use crate::error::Error;
use crate::notification::{Log, Notification, Progress};

/// A server or its builder, from which a [`TestClient`] can be created.
pub trait Testable {
    /// Whether the client owns the server, and so shuts it down when it is dropped.
    const IS_OWNED: bool = false;

    /// Returns the server. Panics if it cannot be built.
    fn into_server(self) -> Server;
}

impl Testable for Server {
    fn into_server(self) -> Server {
        self
    }
}

impl Testable for &Server {
    fn into_server(self) -> Server {
        self.clone()
    }
}

impl<L: Launcher> Testable for ServerBuilder<L> {
    const IS_OWNED: bool = true;

    #[track_caller]
    fn into_server(self) -> Server {
        self.build().unwrap_or_else(|error| panic!("the server cannot be built: {error}"))
    }
}

/// A client of a server in this process, for tests. Requests go through the whole protocol.
///
/// A request panics if the server sends an input request for which no response is queued.
///
/// It starts the server, and panics if that fails. A client that was created from a builder shuts
/// the server down when it is dropped, and panics if a hook fails.
pub struct TestClient {
    server: Server,
    lease: Option<TransportLease>,
    client: Client,
    script: Arc<Script>,
    subscriptions: Mutex<Vec<Subscription>>,
}

impl fmt::Debug for TestClient {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("TestClient").field("client", &self.client).finish_non_exhaustive()
    }
}

impl Drop for TestClient {
    fn drop(&mut self) {
        if let Some(lease) = self.lease.take()
            && let Err(error) = block_on(lease.release(Instant::now()))
            && !std::thread::panicking()
        {
            panic!("the server did not shut down cleanly: {error}");
        }
    }
}

/// Works inside another runtime too, where tokio's own `block_on` would panic.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    let _runtime_guard = executor::get_shared_runtime().enter();
    pollster::block_on(tokio::task::unconstrained(future))
}

impl TestClient {
    /// Connects on the newest revision.
    #[track_caller]
    pub fn new(server: impl Testable) -> Self {
        Self::with(server, Client::builder())
    }

    /// Connects on `revision`.
    #[track_caller]
    pub fn on(server: impl Testable, revision: Revision) -> Self {
        Self::with(server, Client::builder().revision(revision))
    }

    /// Connects with `settings` such as an identity or a disabled capability. The queued responses
    /// replace the input handlers in `settings`.
    #[track_caller]
    pub fn with<T: Testable>(server: T, settings: ClientBuilder) -> Self {
        let server = server.into_server();
        if let Err(error) = block_on(server.start()) {
            panic!("the server cannot be started: {error}");
        }
        let lease = T::IS_OWNED.then(|| server.attach_transport());
        let script = Arc::<Script>::default();
        let connect_result = block_on(async {
            let client = script.install_handlers(settings).in_process(&server).await?;
            Ok::<_, Error>((client.subscribe_to_lists().await?, client))
        });
        match connect_result {
            Ok((list_subscription, client)) => Self {
                server,
                lease,
                client,
                script,
                subscriptions: Mutex::new(vec![list_subscription]),
            },
            Err(error) => panic!("the test client cannot connect: {error}"),
        }
    }

    /// The server, for reading its state or changing its items.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// Runs [`Server::shutdown`], for this client and any other of the same server.
    pub fn shutdown(mut self) -> Result<(), LifecycleError> {
        self.lease = None;
        block_on(self.server.shutdown())
    }

    /// The underlying async client, which uses the same queued responses.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Waits for a future, such as a request of [`client`](Self::client).
    #[track_caller]
    pub fn run<T>(&self, future: impl Future<Output = T>) -> T {
        let output = block_on(future);
        let unexpected_request = lock(&self.script.state).unexpected_request.take();
        assert!(unexpected_request.is_none(), "no answer was prepared for {unexpected_request:?}");
        output
    }

    /// Calls a tool and reads its result as a `T`. A failure of the tool is [`Error::Tool`].
    #[track_caller]
    pub fn call<T: DeserializeOwned>(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<T, Error> {
        self.run(self.client.call(name, arguments))
    }

    /// Calls a tool, and returns its complete result.
    #[track_caller]
    pub fn call_tool(&self, name: &str, arguments: impl Serialize) -> Result<ToolResult, Error> {
        self.run(self.client.call_tool(name, arguments))
    }

    /// Reads a resource.
    #[track_caller]
    pub fn read_resource(&self, uri: &str) -> Result<ResourceResult, Error> {
        self.run(self.client.read_resource(uri))
    }

    /// Renders a prompt.
    #[track_caller]
    pub fn get_prompt(&self, name: &str, arguments: impl Serialize) -> Result<PromptResult, Error> {
        self.run(self.client.get_prompt(name, arguments))
    }

    /// Lists the tools that are visible to this caller.
    pub fn tools(&self) -> Result<Vec<ToolInfo>, Error> {
        self.run(self.client.tools())
    }

    /// Lists the resources that are visible to this caller, without templates.
    pub fn resources(&self) -> Result<Vec<ResourceInfo>, Error> {
        self.run(self.client.resources())
    }

    /// Lists the prompts that are visible to this caller.
    pub fn prompts(&self) -> Result<Vec<PromptInfo>, Error> {
        self.run(self.client.prompts())
    }

    /// Subscribes to updates of a resource. List changes are always recorded.
    pub fn subscribe(&self, uri: &str) -> Result<(), Error> {
        let subscription = self.run(self.client.subscribe(uri))?;
        lock(&self.subscriptions).push(subscription);
        Ok(())
    }

    /// Queues an `accept` elicitation response. `value` is an object of a form's fields, the value
    /// of its only field, or `true` for a confirmation or a URL.
    #[track_caller]
    pub fn answer(&self, value: impl Serialize) -> &Self {
        self.respond(Answer::Accept(serde_json::to_value(value).expect("an answer is JSON")))
    }

    /// Queues a `decline` elicitation response.
    pub fn decline(&self) -> &Self {
        self.respond(Answer::Decline)
    }

    /// Queues any elicitation response.
    pub fn respond(&self, answer: Answer) -> &Self {
        lock(&self.script.state).elicitation_responses.push_back(answer);
        self
    }

    /// Queues a sampling result with `text`.
    pub fn reply(&self, text: &str) -> &Self {
        self.reply_with(Sampled::new("test", [text.into()]))
    }

    /// Queues any sampling result.
    pub fn reply_with(&self, reply: Sampled) -> &Self {
        lock(&self.script.state).sampling_results.push_back(reply);
        self
    }

    /// Sets the roots, by their URIs. The default is none.
    pub fn set_roots(&self, uris: impl IntoIterator<Item = impl Into<String>>) -> &Self {
        let roots = uris.into_iter().map(|uri| Root { uri: uri.into(), name: None });
        lock(&self.script.state).roots = roots.collect();
        self
    }

    /// The input requests received so far.
    pub fn questions(&self) -> Vec<Question> {
        lock(&self.script.state).questions.clone()
    }

    /// The notifications received so far. A call's progress and logs arrive before it returns.
    pub fn notifications(&self) -> Vec<Notification> {
        lock(&self.script.state).notifications.clone()
    }

    /// The progress notifications received so far.
    pub fn progress(&self) -> Vec<Progress> {
        let select_variant = |notification| {
            if let Notification::Progress(progress) = notification { Some(progress) } else { None }
        };
        self.notifications().into_iter().filter_map(select_variant).collect()
    }

    /// The log messages received so far.
    pub fn logs(&self) -> Vec<Log> {
        let select_variant =
            |notification| if let Notification::Log(log) = notification { Some(log) } else { None };
        self.notifications().into_iter().filter_map(select_variant).collect()
    }

    /// Waits until a notification has arrived, such as a [`Change`](crate::Change), which can come
    /// after the call that caused it. It panics after the client's timeout.
    #[track_caller]
    pub fn wait_for(&self, expected: impl Into<Notification>) {
        let expected = expected.into();
        let state = lock(&self.script.state);
        let is_missing = |state: &mut script::ScriptState| !state.notifications.contains(&expected);
        let wait_result = self.script.notification_received.wait_timeout_while(
            state,
            self.client.timeout,
            is_missing,
        );
        let (state, _) = wait_result.unwrap_or_else(PoisonError::into_inner);
        let received = state.notifications.clone();
        drop(state);
        assert!(
            received.contains(&expected),
            "{expected:?} was not received before the timeout; received {received:?}"
        );
    }
}
