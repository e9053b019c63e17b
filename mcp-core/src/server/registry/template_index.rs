//! Finds the templates that match a URI without a linear scan.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Entry;
use crate::uri_template::{Template, Variables, split_words};

/// Up to this count of indexed words, trying every template is faster than splitting a URI.
const LINEAR_SCAN_WORD_COUNT: usize = 4;

struct IndexedTemplate {
    template: Template,
    entry: Arc<Entry>,
}

/// Templates, each indexed by its rarest word.
#[derive(Default)]
pub(super) struct TemplateIndex {
    by_word: BTreeMap<Box<str>, Vec<IndexedTemplate>>,
    /// The lengths of the indexed words that are only a prefix or suffix of a URI's word.
    affix_lengths: BTreeSet<usize>,
}

impl TemplateIndex {
    pub(super) fn is_empty(&self) -> bool {
        self.by_word.is_empty()
    }

    pub(super) fn insert(&mut self, template: Template, entry: &Arc<Entry>) {
        let count_collisions = |&(word, is_affix): &(&str, bool)| {
            (self.by_word.get(word).map_or(0, Vec::len), is_affix)
        };
        let (rarest, is_affix) = template
            .list_words()
            .into_iter()
            .rev()
            .min_by_key(count_collisions)
            .unwrap_or_default();
        if is_affix {
            self.affix_lengths.insert(rarest.len());
        }
        let bucket = self.by_word.entry(rarest.into()).or_default();
        bucket.push(IndexedTemplate { template, entry: Arc::clone(entry) });
    }

    pub(super) fn remove(&mut self, template: &Template, entry: &Arc<Entry>) {
        for (word, _) in template.list_words() {
            let Some(bucket) = self.by_word.get_mut(word) else { continue };
            bucket.retain(|indexed| !Arc::ptr_eq(&indexed.entry, entry));
            if bucket.is_empty() {
                self.by_word.remove(word);
            }
        }
    }

    /// The entry whose template matches the same paths as `template`.
    pub(super) fn find_equivalent(&self, template: &Template) -> Option<&Arc<Entry>> {
        let buckets =
            template.list_words().into_iter().filter_map(|(word, _)| self.by_word.get(word));
        let equivalent =
            buckets.flatten().find(|indexed| template.is_equivalent(&indexed.template));
        equivalent.map(|indexed| &indexed.entry)
    }

    /// Calls `visit` for each template that matches the normalized `uri`.
    pub(super) fn for_each_match<'e, 'u>(
        &'e self,
        uri: &'u str,
        mut visit: impl FnMut(&'e Arc<Entry>, Variables<'u>),
    ) {
        let match_bucket = |bucket: &'e Vec<IndexedTemplate>| {
            for indexed in bucket {
                if let Some(variables) = indexed.template.match_uri(uri) {
                    visit(&indexed.entry, variables);
                }
            }
        };
        if self.by_word.len() <= LINEAR_SCAN_WORD_COUNT {
            self.by_word.values().for_each(match_bucket);
        } else {
            let words = self.find_indexed_words(uri);
            words.into_iter().filter_map(|word| self.by_word.get(word)).for_each(match_bucket);
        }
    }

    /// The words of `uri`, and their prefixes and suffixes, that are keys of the index.
    fn find_indexed_words<'u>(&self, uri: &'u str) -> Vec<&'u str> {
        let mut words: Vec<_> = split_words(uri)
            .flat_map(|word| std::iter::once(word).chain(self.list_affixes(word)))
            .filter(|&word| self.by_word.contains_key(word))
            .collect();
        words.sort_unstable();
        words.dedup();
        words
    }

    fn list_affixes<'w>(&self, word: &'w str) -> impl Iterator<Item = &'w str> {
        let lengths = self.affix_lengths.range(..word.len());
        lengths.flat_map(|&length| [word.get(..length), word.get(word.len() - length..)]).flatten()
    }
}
