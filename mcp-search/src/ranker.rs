//! The interface of a ranking function.

use mcp_fn_core::ToolError;

use crate::document::ToolDocument;

/// Orders tools by their relevance to a query.
///
/// A ranker sees every tool. The server removes those that the caller cannot see from its results.
pub trait Ranker: Send + Sync + 'static {
    /// What the ranker computes once for a list of tools, such as their embeddings.
    type Index: Send + Sync + 'static;

    /// Indexes `tools`. This runs for the first search, and for the first after each change to the
    /// list.
    fn build_index(
        &self,
        tools: Vec<ToolDocument>,
    ) -> impl Future<Output = Result<Self::Index, ToolError>> + Send;

    /// The positions in `tools` of those that match `query`, the most relevant first. The iterator
    /// is read only until enough of them are visible to the caller.
    fn rank_tools(
        &self,
        index: &Self::Index,
        query: &str,
    ) -> impl Future<Output = Result<impl Iterator<Item = usize>, ToolError>> + Send;
}
