//! Splits text into search terms.

use std::collections::HashSet;
use std::sync::LazyLock;

use heck::ToSnakeCase;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_segmentation::UnicodeSegmentation;

static STOP_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| stop_words::get(stop_words::Language::English).iter().copied().collect());

pub(crate) struct Term {
    pub stem: String,
    pub is_stop_word: bool,
}

impl Term {
    fn new(lowercase_word: &str) -> Self {
        let stem = Stemmer::create(Algorithm::English).stem(lowercase_word).into_owned();
        Self { stem, is_stop_word: STOP_WORDS.contains(lowercase_word) }
    }
}

/// The words of `text`. An identifier such as `list_pull_requests` is one word.
pub(crate) fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.unicode_words()
}

/// The terms of one word. An identifier yields its parts and their concatenation, so that `GitHub`
/// matches `github`, and `listIssues` matches `list_issues` better than `issues` does.
pub(crate) fn extract_terms(word: &str) -> Vec<Term> {
    let snake_case = word.to_snake_case();
    let mut terms: Vec<_> = snake_case.split('_').map(Term::new).collect();
    if terms.len() > 1 {
        terms.push(Term::new(&snake_case.replace('_', "")));
    }
    terms
}
