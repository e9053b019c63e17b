//! Tool search in place of a long tool list.
//!
//! [`ToolSearchExt::tool_search`] replaces a server's list with `search_tools`,
//! `call_read_only_tool` and `call_tool`. Tools are ranked by [`Bm25`], or by another [`Ranker`].

mod document;
mod ranker;
mod tokenizer;

mod bm25;

mod call;
mod search;

mod settings;

pub use bm25::{Bm25, Bm25Index};
pub use document::ToolDocument;
pub use ranker::Ranker;
pub use settings::{TAG, ToolSearch, ToolSearchExt};
