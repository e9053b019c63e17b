//! Resolves a URI to the entry that serves it, and to the entries that it is a spelling of.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::template_index::TemplateIndex;
use super::{Entry, Registry};
use crate::protocol::{CacheScope, Listing};
use crate::uri_template::normalize::{
    decode_once, fold_uri, is_canonical, list_folded_forms, list_respellings, normalize_uri,
};
use crate::uri_template::{Specificity, Template, Variables};

/// The result of resolving a URI.
pub(crate) struct ResourceMatch<'u> {
    /// The entry whose handler serves the URI.
    pub entry: Arc<Entry>,
    pub variables: Variables<'u>,
    /// The other entries that own an equivalent spelling of the URI.
    shadowed: Vec<Arc<Entry>>,
}

impl ResourceMatch<'_> {
    /// Every entry that must be visible to the caller, and whose scopes the caller must hold.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        std::iter::once(&self.entry).chain(&self.shadowed)
    }
}

/// The indexes that resolution needs in addition to the collection of fixed URIs.
#[derive(Default)]
pub(super) struct ResourceIndex {
    templates: TemplateIndex,
    /// The folded forms of the templates that folding changes.
    folded_templates: TemplateIndex,
    /// The fixed URIs that are not canonical, by their folded form.
    folded_uris: BTreeMap<String, Vec<Arc<Entry>>>,
}

impl ResourceIndex {
    pub(super) fn insert(&mut self, entry: &Arc<Entry>) {
        if let Some(template) = &entry.template {
            self.templates.insert(template.clone(), entry);
            if let Some(folded) = template.fold() {
                self.folded_templates.insert(folded, entry);
            }
        } else if let Some(folded) = fold_fixed_uri(entry) {
            self.folded_uris.entry(folded).or_default().push(Arc::clone(entry));
        }
    }

    pub(super) fn remove(&mut self, entry: &Arc<Entry>) {
        if let Some(template) = &entry.template {
            self.templates.remove(template, entry);
            if let Some(folded) = template.fold() {
                self.folded_templates.remove(&folded, entry);
            }
        } else if let Some(folded) = fold_fixed_uri(entry)
            && let Some(entries) = self.folded_uris.get_mut(&folded)
        {
            entries.retain(|other| !Arc::ptr_eq(other, entry));
            if entries.is_empty() {
                self.folded_uris.remove(&folded);
            }
        }
    }

    /// The entry whose template matches the same URIs as that of `entry`.
    pub(super) fn find_equivalent(&self, entry: &Entry) -> Option<&Arc<Entry>> {
        self.templates.find_equivalent(entry.template.as_ref()?)
    }

    fn has_only_canonical_entries(&self) -> bool {
        self.folded_uris.is_empty() && self.folded_templates.is_empty()
    }
}

fn fold_fixed_uri(entry: &Entry) -> Option<String> {
    let is_indexed = entry.listing() == Listing::Resources && !is_canonical(entry.key());
    is_indexed.then(|| fold_uri(&decode_once(entry.key())))
}

impl Registry {
    /// Resolves `uri` to a fixed resource, or else to the most specific template that matches.
    ///
    /// The caller must authorize all of [`ResourceMatch::entries`]. The result is `None` also if
    /// serving `uri` would bypass the middleware or the private cache scope of another entry.
    pub(crate) fn resolve_resource<'u>(&self, uri: &'u str) -> Option<ResourceMatch<'u>> {
        let (entry, variables) = match self.collection(Listing::Resources).get(uri) {
            Some(entry) => (entry, Variables::default()),
            None if is_canonical(uri) && self.resources.has_only_canonical_entries() => {
                self.match_template(uri)?
            }
            None => return self.resolve_spellings(uri),
        };
        Some(ResourceMatch { entry: Arc::clone(entry), variables, shadowed: Vec::new() })
    }

    fn resolve_spellings<'u>(&self, uri: &'u str) -> Option<ResourceMatch<'u>> {
        let normalized = normalize_uri(uri);
        let respellings = list_respellings(&normalized);
        let mut selected = self.match_spelling(&normalized);
        let mut shadowed = Vec::new();
        for candidate in respellings.iter().filter_map(|spelling| self.match_spelling(spelling)) {
            if selected.as_ref().is_none_or(|current| should_replace(current, candidate.0)) {
                selected = Some(candidate);
                shadowed.clear();
            } else {
                shadowed.push(candidate.0);
            }
        }
        let (entry, _) = selected?;
        match &entry.template {
            Some(template) => shadowed.extend(self.find_shadowed(uri, entry, template)),
            // The handler of a fixed URI has no variable that could name another resource.
            None => shadowed.clear(),
        }
        shadowed.retain(|other| !Arc::ptr_eq(other, entry));
        if shadowed.iter().any(|other| would_bypass(entry, other)) {
            return None;
        }
        Some(ResourceMatch {
            entry: Arc::clone(entry),
            variables: entry.extract_variables(uri),
            shadowed: shadowed.into_iter().cloned().collect(),
        })
    }

    /// The best match for one normalized spelling.
    fn match_spelling<'u>(&self, uri: &'u str) -> Option<Candidate<'_, 'u>> {
        let fixed = self.collection(Listing::Resources).get(uri).or_else(|| {
            let entries = self.resources.folded_uris.get(&fold_uri(&decode_once(uri)))?;
            let normalized = entries.iter().find(|entry| normalize_uri(entry.key()) == uri);
            normalized.or_else(|| entries.iter().find(|entry| decode_once(entry.key()) == uri))
        });
        fixed.map(|entry| (entry, Variables::default())).or_else(|| self.match_template(uri))
    }

    fn match_template<'u>(&self, uri: &'u str) -> Option<Candidate<'_, 'u>> {
        let mut best: Option<Candidate> = None;
        self.resources.templates.for_each_match(uri, |entry, variables| {
            if best.as_ref().is_none_or(|(other, _)| get_rank(entry) > get_rank(other)) {
                best = Some((entry, variables));
            }
        });
        best
    }

    /// For each folded form of `uri`, the matches that outrank `entry`. For a form that `entry`
    /// does not match, also the entry that serves that form and the matches that outrank it.
    fn find_shadowed(&self, uri: &str, entry: &Entry, template: &Template) -> Vec<&Arc<Entry>> {
        let mut shadowed = Vec::new();
        for form in list_folded_forms(uri, !template.has_literal_suffix()) {
            let mut matches = Vec::from_iter(self.collection(Listing::Resources).get(&form));
            self.resources.templates.for_each_match(&form, |other, _| matches.push(other));
            let owner_rank = matches.iter().map(|&other| get_rank(other)).max();
            matches.extend(self.resources.folded_uris.get(&form).into_iter().flatten());
            self.resources.folded_templates.for_each_match(&form, |other, _| matches.push(other));
            let mut min_rank = Some(get_rank(entry));
            if !matches.iter().any(|other| other.key() == entry.key()) {
                min_rank = min_rank.min(owner_rank);
            }
            shadowed.extend(matches.into_iter().filter(|other| Some(get_rank(other)) >= min_rank));
        }
        shadowed
    }
}

type Candidate<'e, 'u> = (&'e Arc<Entry>, Variables<'u>);

/// Orders the entries that match one URI: a fixed URI first, then by specificity, then by key.
fn get_rank(entry: &Entry) -> (bool, Option<Specificity>, Reverse<&str>) {
    let specificity = entry.template.as_ref().map(Template::get_specificity);
    (specificity.is_none(), specificity, Reverse(entry.key()))
}

/// Whether `other`, which matches a looser spelling, serves the URI in place of the current match.
fn should_replace((entry, variables): &Candidate, other: &Entry) -> bool {
    let Some(template) = &entry.template else { return false };
    // A client encodes a reserved character in `{x}` to keep it in the value.
    let escape = if other.template.is_some() { "%" } else { "%2F" };
    let is_deliberate = template.iter_simple_values(variables).any(|value| value.contains(escape));
    adds_protection(other, entry) || (get_rank(other) > get_rank(entry) && !is_deliberate)
}

/// Whether `entry` has a scope, filter or middleware that `baseline` lacks.
fn adds_protection(entry: &Entry, baseline: &Entry) -> bool {
    entry.item.scopes.iter().any(|scope| !baseline.item.scopes.contains(scope))
        || count_extra(&entry.item.filters, &baseline.item.filters) > 0
        || adds_middleware(entry, baseline)
}

/// Whether serving through `entry` loses a protection of `shadowed` that authorization omits.
fn would_bypass(entry: &Entry, shadowed: &Entry) -> bool {
    // `log://app{?lines}` must stay reachable when `log://app` has a rate limit.
    let has_variable_path = entry.template.as_ref().is_some_and(Template::has_path_variables);
    (has_variable_path && adds_middleware(shadowed, entry))
        || (entry.item.cache.scope == CacheScope::Public && adds_protection(shadowed, entry))
}

/// Whether `entry` has middleware that `baseline` lacks, other than that of its timeout.
fn adds_middleware(entry: &Entry, baseline: &Entry) -> bool {
    let timeout_count = usize::from(entry.item.timeout.is_some());
    count_extra(&entry.item.middleware, &baseline.item.middleware) > timeout_count
}

fn count_extra<T: ?Sized>(callbacks: &[Arc<T>], baseline: &[Arc<T>]) -> usize {
    let is_extra = |callback: &&Arc<T>| !baseline.iter().any(|other| Arc::ptr_eq(callback, other));
    callbacks.iter().filter(is_extra).count()
}
