//! Read access to the tools, for code that selects or searches them.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::registry::{Entry, Kind};
use super::{ItemSummary, Server};
use crate::json;
use crate::protocol::lenient::Lenient;
use crate::protocol::{Listing, Revision, ToolInfo};

/// Returns the names that `tools/list` contains, or `None` for the ordinary list.
pub(crate) type ToolListSelector = Arc<dyn Fn(&Server) -> Option<Vec<String>> + Send + Sync>;

impl Server {
    pub(crate) fn find_visible_tool(&self, name: &str) -> Option<Arc<Entry>> {
        self.assert_loaded();
        let entry = self.registry().get(Kind::Tool, name).cloned()?;
        self.is_visible_to(&entry, &self.get_local_access()).then_some(entry)
    }

    /// The names of [`tools`](Self::tools), without building their definitions.
    pub fn tool_names(&self) -> Vec<String> {
        self.assert_loaded();
        let entries = self.list_visible(Listing::Tools, None, usize::MAX, &self.get_local_access());
        entries.iter().map(|entry| entry.key().into()).collect()
    }

    /// Passes the summary of the tool `name` to `inspect`, without building its definition. `None`
    /// if there is no such tool.
    pub fn inspect_tool<T>(
        &self,
        name: &str,
        inspect: impl FnOnce(&ItemSummary) -> T,
    ) -> Option<T> {
        Some(inspect(&ItemSummary::new(&*self.find_visible_tool(name)?)))
    }

    /// The definition of the tool `name`, exactly as `tools/list` has it on `revision`.
    pub fn tool_definition(&self, name: &str, revision: Revision) -> Option<Box<RawValue>> {
        json::parse(self.find_visible_tool(name)?.get_definition(revision)).ok()
    }

    /// Every tool that is not [`unlisted`](super::registry::Item::unlisted), whether or not it is
    /// hidden or filtered out. This is for building an index: check each match with
    /// [`tool_definition`](Self::tool_definition) before a caller sees it.
    pub fn iter_unfiltered_tools(&self) -> impl Iterator<Item = ToolInfo> + use<> {
        self.assert_loaded();
        let registry = self.registry();
        let entries = registry.collection(Listing::Tools).iter_after(None);
        let entries: Vec<_> = entries.filter(|entry| entry.item.is_listed).cloned().collect();
        entries
            .into_iter()
            .filter_map(|entry| ToolInfo::read_lenient(&entry.encode_definition(Revision::LATEST)))
    }

    /// A number that increases whenever a tool is added or removed.
    pub fn tools_version(&self) -> u64 {
        self.registry().tools_version
    }
}
