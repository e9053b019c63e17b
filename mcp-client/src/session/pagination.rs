//! Collects the pages of a list, from a server whose cursors may repeat or never end.

use std::collections::HashSet;
use std::sync::Arc;

use mcp_fn_core::json;
use mcp_fn_core::protocol::lenient::{Fields, Lenient};
use mcp_fn_core::protocol::{PromptInfo, ResourceInfo, RpcError, ToolInfo};
use serde_json::value::RawValue;

use super::Session;
use super::exchange::Call;
use crate::builder::ClientBuilder;
use crate::error::Error;

const MAX_PAGE_COUNT: usize = 10_000;
/// The maximum number of consecutive pages without a new item. A server that filters can send empty
/// pages.
const MAX_EMPTY_PAGE_COUNT: usize = 100;
const EMPTY_CURSOR: &str = "\"\"";

/// An entry of a list.
pub(crate) trait ListItem: Lenient {
    /// The name or URI that identifies it.
    fn get_key(&self) -> &str;
}

impl ListItem for ToolInfo {
    fn get_key(&self) -> &str {
        &self.name
    }
}

impl ListItem for PromptInfo {
    fn get_key(&self) -> &str {
        &self.name
    }
}

impl ListItem for ResourceInfo {
    fn get_key(&self) -> &str {
        &self.uri
    }
}

/// An entry of any list, as the server encoded it.
pub(crate) struct RawListItem {
    key: String,
    pub definition: Box<RawValue>,
}

impl Lenient for RawListItem {
    fn read_lenient(raw: &str) -> Option<Self> {
        let fields = Fields::parse(raw)?;
        let key = ["uri", "uriTemplate", "name"].into_iter().find_map(|key| fields.get(key))?;
        Some(Self { key, definition: json::parse(raw).ok()? })
    }
}

impl ListItem for RawListItem {
    fn get_key(&self) -> &str {
        &self.key
    }
}

/// The totals of the pages so far.
#[derive(Default)]
struct PageTotals {
    page_count: usize,
    consecutive_empty_count: usize,
    byte_count: usize,
    value_count: usize,
}

impl PageTotals {
    /// Describes the limit that forbids requesting another page, if one does.
    fn find_exceeded_limit(&self, settings: &ClientBuilder) -> Option<String> {
        if self.page_count >= MAX_PAGE_COUNT {
            Some(format!("it has over {MAX_PAGE_COUNT} pages"))
        } else if self.consecutive_empty_count >= MAX_EMPTY_PAGE_COUNT {
            Some(format!("{MAX_EMPTY_PAGE_COUNT} consecutive pages had no new item"))
        } else if self.byte_count > settings.message_bytes {
            Some(format!("its pages exceed `message_bytes` = {}", settings.message_bytes))
        } else {
            None
        }
    }
}

impl Session {
    /// Requests every page of the list that `call` names, and returns the entries of `field`.
    pub(crate) async fn list_items<T: ListItem>(
        self: &Arc<Self>,
        call: Call<'_>,
        field: &str,
    ) -> Result<Vec<T>, Error> {
        let method = call.method;
        let mut items = Vec::new();
        let mut keys = HashSet::new();
        let mut cursors = HashSet::new();
        let mut cursor: Option<String> = None;
        let mut totals = PageTotals::default();
        loop {
            let params = json::build_object(|params| {
                if let Some(cursor) = &cursor {
                    params.write_raw("cursor", cursor);
                }
            });
            let reply = match self.complete_call(Call { params: &params, ..call }).await {
                Err(error) if is_end_of_list(&error, cursor.as_deref()) => return Ok(items),
                reply => reply?,
            };
            totals.page_count += 1;
            totals.byte_count += reply.text().len();
            totals.value_count += reply.count_values();
            if totals.page_count > 1 && totals.value_count > self.settings.message_values {
                let limit = self.settings.message_values;
                let message = format!("the pages of {method} exceed `message_values` = {limit}");
                return Err(Error::Unexpected(message));
            }
            let page = reply.read_fields()?;
            let mut new_items = page.read_list::<T>(field);
            new_items.retain(|item| !keys.contains(item.get_key()));
            cursor = read_next_cursor(&page);
            let Some(next_cursor) = &cursor else {
                items.append(&mut new_items);
                return Ok(items);
            };
            let is_new_cursor = cursors.insert(next_cursor.clone());
            if !new_items.is_empty() {
                totals.consecutive_empty_count = 0;
            } else if is_new_cursor {
                totals.consecutive_empty_count += 1;
            } else {
                tracing::warn!("{method} repeats its pages; returning the items received so far");
                return Ok(items);
            }
            keys.extend(new_items.iter().map(|item| item.get_key().to_owned()));
            items.append(&mut new_items);
            if let Some(reason) = totals.find_exceeded_limit(&self.settings) {
                return Err(Error::Unexpected(format!("{method} does not end: {reason}")));
            }
        }
    }
}

/// The raw JSON of the next cursor. It is opaque, so an empty string is a cursor too.
fn read_next_cursor(page: &Fields) -> Option<String> {
    page.get_raw("nextCursor").filter(|&raw| raw != "false").map(String::from)
}

/// Whether `error`, for a request with the raw `cursor`, means that there are no more items.
fn is_end_of_list(error: &Error, cursor: Option<&str>) -> bool {
    match cursor {
        // A server without this kind of item has none.
        None => error.code() == Some(RpcError::METHOD_NOT_FOUND),
        // Some servers write an absent cursor as an empty string, and reject it in a request.
        Some(EMPTY_CURSOR) => error.code().is_some() && !error.is_transient(),
        Some(_) => false,
    }
}
