//! Model Context Protocol servers from plain Rust functions.
//!
//! One process serves all five revisions from 2024-11-05 to 2026-07-28. This is a whole server:
//!
//! ```no_run
//! use mcp_fn::prelude::*;
//!
//! /// Adds two numbers.
//! #[mcp_tool(read_only)]
//! fn add(a: f64, b: f64) -> f64 {
//!     a + b
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     mcp_fn::server!().run()
//! }
//! ```
//!
//! [`server!`] collects the annotated functions of its module and those below it. With no
//! arguments, `run` serves stdio. The binary is also its own client and installer:
//!
//! ```sh
//! cargo run -- call add a=2 b=3
//! cargo run -- install claude-desktop
//! ```
//!
//! From `run` on, `println!` goes to stderr. Before it, stdout is not guarded, so use `eprintln!`.
//!
//! # Arguments, state and errors
//!
//! A handler is synchronous or `async`, and may block. Its types define its schemas, and arguments
//! are validated before it starts. The server injects [`State`] and [`Context`] parameters. The
//! model reads a [`ToolError::new`] or a string; any other error is logged and masked.
//!
//! ```
//! use std::collections::HashMap;
//!
//! use mcp_fn::prelude::*;
//!
//! struct Stock {
//!     counts: HashMap<&'static str, u32>,
//! }
//!
//! #[mcp_type]
//! struct Quote {
//!     in_stock: bool,
//! }
//!
//! /// Checks whether an order can be fulfilled.
//! #[mcp_tool(read_only)]
//! fn quote(
//!     /// Name of the part.
//!     part: &str,
//!     /// Quantity to order.
//!     #[arg(default = 1, min = 1)]
//!     count: u32,
//!     stock: State<Stock>,
//! ) -> Result<Quote, ToolError> {
//!     let available = stock.counts.get(part).ok_or_else(|| ToolError::new("Unknown part."))?;
//!     Ok(Quote { in_stock: *available >= count })
//! }
//!
//! // It is still an ordinary function. A server gets its state from `server!().state(stock)`.
//! let stock = Stock { counts: HashMap::from([("bolt", 40)]) };
//! assert!(quote("bolt", 12, State::new(stock)).unwrap().in_stock);
//! ```
//!
//! # Resources, prompts and elicitation
//!
//! The variables of a resource's URI fill its parameters. An `#[ask]` parameter is elicited from
//! the user before the handler starts, and [`Context::elicit`] elicits while it runs. A handler
//! never runs twice for one call.
//!
//! ```
//! use mcp_fn::prelude::*;
//!
//! /// One page of the runbook.
//! #[mcp_resource(uri = "runbook://{page}", mime_type = "text/markdown")]
//! fn runbook(page: &str) -> Option<String> {
//!     std::fs::read_to_string(format!("runbook/{page}.md")).ok()
//! }
//!
//! /// Drafts release notes.
//! #[mcp_prompt]
//! fn release_notes(service: &str) -> String {
//!     format!("Write release notes for {service}.")
//! }
//!
//! /// Drops a table.
//! #[mcp_tool(destructive)]
//! fn drop_table(name: &str, #[ask("Really drop {name}?")] _sure: Confirm) -> String {
//!     format!("Dropped {name}.")
//! }
//! ```
//!
//! # Features
//!
//! Only `cli` is on by default. With `default-features = false`, `run` serves stdio and logs to
//! stderr, and reads neither the process's arguments nor the `MCP_*` variables of the limits.
//!
//! | Feature | Adds |
//! |---|---|
//! | `cli` | The module `cli`, and the subcommands of `run`, such as `call`, `install` and `serve` |
//! | `http` | The module `http`: Streamable HTTP. With `cli`, also `serve --http` |
//! | `auth` | `http`, and the module `http::auth`: OAuth bearer tokens or a shared token |
//! | `redis` | `http`, and the module `redis`: state that replicas share |
//! | `client` | The modules `client` and `testing`: a client for any server, and one for `#[test]` |
//! | `client-oauth` | `client`, and the module `client::oauth`: login, refresh and stored tokens |
//! | `openapi` | The module `openapi`: an OpenAPI document as tools |
//! | `proxy` | `client`, and the module `proxy`: another MCP server as a mount |
//! | `tool-search` | The module `search`: three tools in place of a long list |
//! | `otel` | The module `otel`: OpenTelemetry traces and metrics, and OTLP export from `run` |
//! | `json-schema` | Tools and forms with hand-written schemas |
//! | `chrono`, `jiff`, `rust_decimal`, `url`, `uuid` | That crate's [types](manual::schemas#types-of-other-crates) as parameters, fields and results, and its `serde` feature |
//!
//! # Where to go next
//!
//! | For | See |
//! |---|---|
//! | The manual, with one page for each topic | [`manual`] |
//! | Every option of the attributes | [`manual::attributes`] |
//! | Instructions, middleware, mounting and [`Limits`] | [`ServerBuilder`] |
//! | Progress, log messages and cancellation | [`Context`] |
//! | Images and other results | [`Content`], [`ToolResult`] |
//! | Changing a running server, or calling one with no transport | [`Server`], [`Item`] |
//! | Flags of your own | [`manual::command_line`] |
//! | A transport of your own | [`transport`] |

#[cfg(not(feature = "cli"))]
mod launcher;
#[cfg(any(doc, doctest))]
pub mod manual;

#[cfg(not(feature = "cli"))]
pub use launcher::Main;
#[cfg(feature = "cli")]
pub use mcp_fn_cli::Main;
#[cfg(feature = "jiff")]
pub use mcp_fn_core::SchemaAdapter;
#[doc(hidden)]
pub use mcp_fn_core::macro_support as __private;
pub use mcp_fn_core::protocol::{
    Annotations, CacheHint, CacheScope, Capability, Content, ContentBlock, Data, Icon,
    Implementation, JsonObject, LogLevel, Message, Part, PromptArgument, PromptInfo, PromptResult,
    RequestId, ResourceContents, ResourceInfo, ResourceResult, Revision, Role, Root, RpcError,
    Sampled, Sampling, SamplingMessage, ToolHints, ToolInfo, ToolResult, ToolUse,
};
pub use mcp_fn_core::{
    Argument, AskError, BuildError, Caller, Completion, Confirm, Context, Cursor, FromContext,
    HookError, HookOutput, Identity, InputSchema, IntoList, IntoPrompt, IntoResource,
    IntoToolResult, Item, ItemList, ItemMatch, ItemProvider, ItemSummary, Json, Kind,
    LifecycleError, Limits, Module, Mount, MountHandle, Next, Page, ProgressValue, Reply,
    SchemaError, Server, State, States, TaskSupport, ToolCall, ToolError, WeakMountHandle,
};
#[doc(hidden)]
pub use mcp_fn_macros::__service_method;
pub use {schemars, serde, serde_json, tokio, tracing};

/// The command line, for a program that has flags of its own.
#[cfg(feature = "cli")]
pub mod cli {
    pub use mcp_fn_cli::{Commands, LaunchSettings, clap};
}

/// Serves a function as a prompt, with the [options](manual::attributes) in its parentheses.
///
/// ```
/// use mcp_fn::prelude::*;
///
/// /// Drafts release notes.
/// #[mcp_prompt(title = "Release notes")]
/// fn release_notes(service: &str, #[arg(default = 7)] days: u32) -> String {
///     format!("Write release notes for the last {days} days of {service}.")
/// }
///
/// assert!(release_notes("billing", 3).contains("3 days"));
/// ```
pub use mcp_fn_macros::mcp_prompt;
/// Serves a function as a resource, with the [options](manual::attributes) in its parentheses.
///
/// Each variable of the `uri` fills the parameter of the same name. `None` means "not found".
///
/// ```
/// use mcp_fn::prelude::*;
///
/// /// Who is on call for a team.
/// #[mcp_resource(uri = "oncall://{team}", mime_type = "text/plain")]
/// fn on_call(team: &str) -> Option<&'static str> {
///     (team == "billing").then_some("The platform rota")
/// }
///
/// assert_eq!(on_call("sales"), None);
/// ```
pub use mcp_fn_macros::mcp_resource;
/// Serves the annotated [methods](manual::tools#methods) of an `impl` block.
///
/// `&self` is the server's [`State`] of that type.
///
/// ```
/// use std::sync::atomic::{AtomicU64, Ordering};
///
/// use mcp_fn::prelude::*;
///
/// #[derive(Default)]
/// struct Tickets {
///     issued_count: AtomicU64,
/// }
///
/// #[mcp_service]
/// impl Tickets {
///     /// Takes the next ticket number.
///     #[mcp_tool]
///     fn take_ticket(&self) -> u64 {
///         self.issued_count.fetch_add(1, Ordering::Relaxed) + 1
///     }
/// }
///
/// let server = mcp_fn::server!().state(Tickets::default()).build().unwrap();
/// assert_eq!(server.tools()[0].name, "take_ticket");
/// assert_eq!(Tickets::default().take_ticket(), 1);
/// ```
pub use mcp_fn_macros::mcp_service;
/// Serves a function as a tool, with the [options](manual::attributes) in its parentheses.
///
/// The name and the description come from the function, and the schemas from its types.
///
/// ```
/// use mcp_fn::prelude::*;
///
/// /// Repeats a word.
/// #[mcp_tool(read_only, timeout = "5s")]
/// fn repeat(
///     /// What to repeat.
///     word: &str,
///     #[arg(default = 2, min = 1, max = 100)] times: usize,
/// ) -> String {
///     word.repeat(times)
/// }
///
/// assert_eq!(repeat("ab", 2), "abab");
/// ```
pub use mcp_fn_macros::mcp_tool;
/// Derives `Serialize`, `Deserialize` and `JsonSchema`, with no dependency but `mcp-fn`.
///
/// `#[serde(…)]` and `#[schemars(…)]` work below it as usual.
///
/// ```
/// use mcp_fn::prelude::*;
///
/// #[mcp_type]
/// #[serde(rename_all = "camelCase")]
/// struct Disk {
///     /// Space left, in gigabytes.
///     free_gb: u64,
/// }
///
/// assert_eq!(json!(Disk { free_gb: 3 }), json!({ "freeGb": 3 }));
/// ```
pub use mcp_fn_macros::mcp_type;

/// A client, for a server in this process, in a child process or behind a URL.
#[cfg(feature = "client")]
pub mod client {
    #[cfg(feature = "client-oauth")]
    pub use mcp_fn_client::oauth;
    pub use mcp_fn_client::{
        Answer, Change, Client, ClientBuilder, Error, Form, Log, Notification, Progress,
        RawHandler, RawInputRequest, RawOutcome, RawRequest, RawResponseFuture, RawResult, RawTask,
        Reference, ServerInfo, Subscription, Suggestions, Visit,
    };
}
#[cfg(feature = "client")]
pub use mcp_fn_client::testing;

/// The stdio transport, for a program that does not use `run`.
pub mod stdio {
    pub use mcp_fn_stdio::stderr::QueuedStderr;
    pub use mcp_fn_stdio::{serve, serve_streams};
}

#[cfg(feature = "http")]
pub use mcp_fn_http as http;
#[cfg(feature = "openapi")]
pub use mcp_fn_openapi as openapi;
#[cfg(feature = "otel")]
pub use mcp_fn_otel as otel;
#[cfg(feature = "proxy")]
pub use mcp_fn_proxy as proxy;
#[cfg(feature = "redis")]
pub use mcp_fn_redis as redis;
#[cfg(feature = "tool-search")]
pub use mcp_fn_search as search;

pub use mcp_fn_core::{backend as replicas, transport};

/// The imports that most servers need.
pub mod prelude {
    #[cfg(feature = "tool-search")]
    pub use mcp_fn_search::ToolSearchExt;
    pub use serde_json::json;

    pub use crate::{
        Confirm, Content, Context, LogLevel, Message, State, ToolError, ToolResult, mcp_prompt,
        mcp_resource, mcp_service, mcp_tool, mcp_type,
    };
}

/// Configures and builds a server. [`server!`] creates one.
pub type ServerBuilder = mcp_fn_core::ServerBuilder<Main>;

/// A [`ServerBuilder`] with the annotated functions of the calling module and those below it.
///
/// The name and version come from Cargo. Other modules and crates are included only when they are
/// named, as in `server!(my_tools, crate::admin)`. Likewise, a submodule that has its own
/// `server!()`, or that a [`module!`] names, is served only when it is mounted or named.
#[macro_export]
macro_rules! server {
    ($($($segment:ident)::+),* $(,)?) => {
        $crate::ServerBuilder::new(
            ::core::option_env!("CARGO_BIN_NAME").unwrap_or(::core::env!("CARGO_PKG_NAME")),
            ::core::env!("CARGO_PKG_VERSION"),
        )
        .home($crate::__module!(boundary "self"))
        $(.mount({
            use $($segment)::+::*;
            $crate::__module!(::core::stringify!($($segment)::+))
        }))*
    };
    ($($other:tt)*) => {
        ::core::compile_error!(
            "`server!` takes nothing, or paths of modules and crates, as in `server!(my_tools, crate::admin)`; \
             set anything else with a method of the builder"
        )
    };
}

/// The annotated functions of a module or crate, to `mount` on a server.
///
/// Once it names a module, no `server!()` in the program serves that module implicitly.
#[macro_export]
macro_rules! module {
    ($($segment:ident)::+) => {{
        // This checks the path, and makes the compiler link a crate that is not used otherwise.
        use $($segment)::+::*;
        $crate::__module!(boundary ::core::stringify!($($segment)::+))
    }};
    ($($other:tt)*) => {
        ::core::compile_error!("`module!` takes the path of one module or crate, as in `module!(crate::admin)`")
    };
}

/// Creates a [`Module`]. With `boundary`, enclosing modules no longer serve it implicitly.
#[doc(hidden)]
#[macro_export]
macro_rules! __module {
    (boundary $path:expr) => {{
        $crate::__private::inventory::submit!($crate::__private::Boundary($crate::__module!(
            $path
        )));
        $crate::__module!($path)
    }};
    ($path:expr) => {
        $crate::Module::new(::core::module_path!(), ::core::env!("CARGO_PKG_NAME"), $path)
    };
}
