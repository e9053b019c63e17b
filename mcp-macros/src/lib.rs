//! The attributes of mcp-fn. Use them through the `mcp-fn` crate, which documents them.
//!
//! `attribute` runs the stages for each function: `options`, `function` and `parameter` parse it,
//! `elicitation`, `uri`, `constraints` and `settings` validate it, and `expand` generates calls to
//! the core. Expansion cannot fail. For a method, `service` supplies the `impl` block's type, and
//! `receiver` handles `self`.

mod attribute;
mod constraints;
mod derive;
mod elicitation;
mod errors;
mod expand;
mod fields;
mod foreign_types;
mod function;
mod options;
mod parameter;
mod receiver;
mod service;
mod settings;
mod types;
mod uri;

use proc_macro::TokenStream;

/// The kind of item that a function declares.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Tool,
    Resource,
    Prompt,
}

/// The function stays an ordinary one, which a unit test can call.
#[proc_macro_attribute]
pub fn mcp_tool(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand_attribute(Kind::Tool, options.into(), item.into()).into()
}

/// The function stays an ordinary one, which a unit test can call.
#[proc_macro_attribute]
pub fn mcp_resource(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand_attribute(Kind::Resource, options.into(), item.into()).into()
}

/// The function stays an ordinary one, which a unit test can call.
#[proc_macro_attribute]
pub fn mcp_prompt(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand_attribute(Kind::Prompt, options.into(), item.into()).into()
}

/// The methods stay ordinary ones, which a unit test can call.
#[proc_macro_attribute]
pub fn mcp_service(options: TokenStream, item: TokenStream) -> TokenStream {
    service::expand_attribute(options.into(), item.into()).into()
}

/// The marker that `#[mcp_service]` puts on a method.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn __service_method(_: TokenStream, item: TokenStream) -> TokenStream {
    service::expand_marker(item.into()).into()
}

/// The type keeps its fields and variants as they are written.
#[proc_macro_attribute]
pub fn mcp_type(options: TokenStream, item: TokenStream) -> TokenStream {
    derive::expand_attribute(options.into(), item.into()).into()
}
