//! The definitions that an upstream lists.

use std::sync::Arc;
use std::time::Duration;

use mcp_fn_client::{Client, Error};
use mcp_fn_core::{ItemList, Kind};
use serde_json::Value;
use serde_json::value::RawValue;

const LIST_TIMEOUT: Duration = Duration::from_secs(30);

/// One entry of a list.
pub(crate) struct Definition {
    /// Its name, URI or URI template.
    pub key: String,
    pub json: Box<RawValue>,
    /// Whether it is a tool that runs only as a task of revision 2025-11-25.
    pub requires_task: bool,
}

impl PartialEq for Definition {
    fn eq(&self, other: &Self) -> bool {
        self.json.get() == other.json.get()
    }
}

impl Definition {
    fn parse(json: Box<RawValue>, list: ItemList) -> Option<Self> {
        let mut fields: Value = serde_json::from_str(json.get()).ok()?;
        let key_field = match list {
            ItemList::Resources => "uri",
            ItemList::ResourceTemplates => "uriTemplate",
            ItemList::Tools | ItemList::Prompts => "name",
        };
        let Value::String(key) = fields.get_mut(key_field)?.take() else { return None };
        Some(Self { key, requires_task: fields["execution"]["taskSupport"] == "required", json })
    }

    /// An entry for a resource that the upstream does not list.
    pub(crate) fn from_uri(uri: &str) -> Self {
        let json = serde_json::value::to_raw_value(&serde_json::json!({ "uri": uri }));
        Self { key: uri.into(), json: json.expect("a JSON value serializes"), requires_task: false }
    }
}

pub(crate) type Definitions = Arc<[Definition]>;

/// Requests all pages of `list`. It is empty if the upstream does not declare its kind.
pub(crate) async fn fetch_list(client: &Client, list: ItemList) -> Result<Definitions, Error> {
    let (capability, method, field) = match list {
        ItemList::Tools => ("tools", "tools/list", "tools"),
        ItemList::Prompts => ("prompts", "prompts/list", "prompts"),
        ItemList::Resources => ("resources", "resources/list", "resources"),
        ItemList::ResourceTemplates => {
            ("resources", "resources/templates/list", "resourceTemplates")
        }
    };
    // Some servers have tools and declare no capabilities.
    if list != ItemList::Tools && !client.server().capabilities.contains_key(capability) {
        return Ok(Definitions::default());
    }
    let entries = client.with_timeout(LIST_TIMEOUT).list_raw(method, field).await?;
    Ok(entries.into_iter().filter_map(|json| Definition::parse(json, list)).collect())
}

/// The lists that hold the items of `kind`.
pub(crate) fn get_lists(kind: Kind) -> &'static [ItemList] {
    match kind {
        Kind::Tool => &[ItemList::Tools],
        Kind::Prompt => &[ItemList::Prompts],
        Kind::Resource => &[ItemList::Resources, ItemList::ResourceTemplates],
        _ => &[],
    }
}

/// The most recently fetched version of each list.
#[derive(Clone, Default)]
pub(crate) struct Catalog([Option<Definitions>; 4]);

impl Catalog {
    pub(crate) fn get(&self, list: ItemList) -> Option<&Definitions> {
        self.0[list as usize].as_ref()
    }

    /// Returns whether `definitions` differ from the previous ones.
    pub(crate) fn set(&mut self, list: ItemList, definitions: Definitions) -> bool {
        let previous = self.0[list as usize].replace(Arc::clone(&definitions));
        previous.unwrap_or_default() != definitions
    }

    pub(crate) fn iter(&self, list: ItemList) -> impl Iterator<Item = &Definition> {
        self.get(list).into_iter().flat_map(|definitions| definitions.iter())
    }

    /// Takes the lists that `self` lacks from `fallback`.
    pub(crate) fn or(mut self, fallback: &Self) -> Self {
        for (list, fallback) in self.0.iter_mut().zip(&fallback.0) {
            *list = list.take().or_else(|| fallback.clone());
        }
        self
    }

    pub(crate) fn find(&self, list: ItemList, key: &str) -> Option<&Definition> {
        self.iter(list).find(|definition| definition.key == key)
    }

    /// The template that is most likely to match `uri`, and how specific that match is.
    ///
    /// Servers disagree on how a template matches, so only its text before the first variable is
    /// compared. If no template matches, a known scheme still ranks above an unknown one.
    pub(crate) fn match_uri(&self, uri: &str) -> (Option<&Definition>, usize) {
        let templates = || self.iter(ItemList::ResourceTemplates);
        let matches = templates().filter_map(|template| {
            let prefix = template.key.split('{').next()?;
            uri.starts_with(prefix).then_some((Some(template), prefix.len() + 2))
        });
        if let Some(best_match) = matches.max_by_key(|&(_, rank)| rank) {
            return best_match;
        }
        let has_scheme = |entry: &Definition| entry.key.split(':').next() == uri.split(':').next();
        (None, self.iter(ItemList::Resources).chain(templates()).any(has_scheme).into())
    }
}
