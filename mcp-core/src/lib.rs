//! The core of mcp-fn: protocol types, schemas, the registry and dispatch. It depends on no
//! transport.
//!
//! Applications depend on `mcp-fn`, which re-exports the public API. The modules that are hidden
//! from these docs are public only for the other mcp-fn crates, and change without notice.

// The modules are listed by layer, lowest first. Each imports only from those above it here.

#[doc(hidden)]
pub mod util;

#[doc(hidden)]
pub mod json;

pub mod accounting;

#[doc(hidden)]
pub mod executor;

#[doc(hidden)]
pub mod protocol;

mod identity;
mod limits;
mod schema;
mod uri_template;

#[doc(hidden)]
pub mod settings;

pub mod backend;
mod caller;
pub mod telemetry;

mod state;

mod server;

mod replication;

mod input;
mod tasks;

mod methods;

pub mod transport;

mod builder;
#[doc(hidden)]
pub mod macro_support;

pub use builder::{Launcher, Mount, ServerBuilder};
pub use caller::Caller;
pub use identity::Identity;
pub use limits::Limits;
pub use macro_support::SchemaAdapter;
pub use protocol::AskError;
pub use schema::{InputSchema, SchemaError, nearest};
pub use server::handler::{
    Argument, Completion, Confirm, Context, Cursor, FromContext, IntoList, IntoPrompt,
    IntoResource, IntoToolResult, Json, Page, ProgressValue, State, States, ToolError,
};
pub use server::lifecycle::{HookError, HookOutput, LifecycleError};
pub use server::registry::{BuildError, Item, Kind, Module, TaskSupport, ToolCall};
pub use server::{
    ItemList, ItemMatch, ItemProvider, ItemSummary, MountHandle, Next, Reply, SPAN_TARGET, Server,
    WeakMountHandle,
};
