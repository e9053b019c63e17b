//! URI templates: `{x}`, `{+x}` and a final `{?a,b}`.

pub(crate) mod normalize;

use std::borrow::Cow;

use mcp_fn_syntax::uri_template::ParsedTemplate;
use percent_encoding::percent_decode_str;

use crate::uri_template::normalize::{
    decode_once, fold_uri, list_respellings, normalize_encoding, normalize_uri,
};

/// Replaces each variable while the text of a template is folded.
const PLACEHOLDER: &str = "\0";

/// The values in a matched URI, still percent-encoded.
#[derive(Default)]
pub(crate) struct Variables<'u> {
    path: Vec<Cow<'u, str>>,
    query: Cow<'u, str>,
}

impl Variables<'_> {
    pub(crate) fn into_owned(self) -> Variables<'static> {
        let path = self.path.into_iter().map(|value| value.into_owned().into()).collect();
        Variables { path, query: self.query.into_owned().into() }
    }
}

/// Greater for a template that constrains a URI more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Specificity {
    literal_length: usize,
    simple_variable_count: usize,
}

/// A parsed template, whose literal text is normalized.
#[derive(Clone)]
pub(crate) struct Template {
    /// The text before the first variable.
    prefix: String,
    path: Vec<Variable>,
    query: Vec<String>,
}

#[derive(Clone)]
struct Variable {
    name: String,
    /// Whether it is `{+x}`, whose value may contain slashes.
    is_reserved: bool,
    /// The text up to the next variable.
    suffix: String,
}

impl Template {
    /// `None` for a fixed URI.
    pub(crate) fn parse(uri: &str) -> Result<Option<Self>, String> {
        let parsed = ParsedTemplate::parse(uri).map_err(|error| error.to_string())?;
        if !uri.contains('{') {
            return Ok(None);
        }
        let path = parsed.path_variables.iter().map(|variable| Variable {
            name: variable.name.into(),
            is_reserved: variable.is_reserved,
            suffix: normalize_encoding(variable.suffix).into(),
        });
        Ok(Some(Self {
            prefix: normalize_uri(parsed.prefix).into(),
            path: path.collect(),
            query: parsed.query_variables.into_iter().map(String::from).collect(),
        }))
    }

    pub(crate) fn iter_variable_names(&self) -> impl Iterator<Item = &str> {
        self.path
            .iter()
            .map(|variable| &*variable.name)
            .chain(self.query.iter().map(|name| &**name))
    }

    fn iter_literals(&self) -> impl Iterator<Item = &str> {
        [&*self.prefix].into_iter().chain(self.path.iter().map(|variable| &*variable.suffix))
    }

    /// Whether both match the same paths, whatever their variables are called.
    pub(crate) fn is_equivalent(&self, other: &Self) -> bool {
        let list_reserved_flags = |template: &Self| {
            template.path.iter().map(|variable| variable.is_reserved).collect::<Vec<_>>()
        };
        self.iter_literals().eq(other.iter_literals())
            && list_reserved_flags(self) == list_reserved_flags(other)
    }

    pub(crate) fn get_specificity(&self) -> Specificity {
        Specificity {
            literal_length: self.iter_literals().map(str::len).sum(),
            simple_variable_count: self
                .path
                .iter()
                .filter(|variable| !variable.is_reserved)
                .count(),
        }
    }

    pub(crate) fn has_path_variables(&self) -> bool {
        !self.path.is_empty()
    }

    /// Whether the literal text has a query or a fragment.
    pub(crate) fn has_literal_suffix(&self) -> bool {
        self.iter_literals().any(|literal| literal.contains(['?', '#']))
    }

    /// The template that matches the folded forms of this one's URIs, if it differs from this one.
    pub(crate) fn fold(&self) -> Option<Self> {
        let text = self.iter_literals().collect::<Vec<_>>().join(PLACEHOLDER);
        let folded_text = fold_uri(&decode_once(&text));
        if folded_text == text {
            return None;
        }
        let mut literals = folded_text.split(PLACEHOLDER);
        let mut folded = self.clone();
        folded.prefix = literals.next()?.into();
        for variable in &mut folded.path {
            variable.suffix = literals.next()?.into();
        }
        Some(folded)
    }

    /// The words that every matching URI has, each with whether it adjoins a variable, which
    /// makes it only a prefix or suffix of a word in the URI.
    pub(crate) fn list_words(&self) -> Vec<(&str, bool)> {
        let mut words = Vec::new();
        for (literal_index, literal) in self.iter_literals().enumerate() {
            let last_index = split_words(literal).count() - 1;
            for (word_index, word) in split_words(literal).enumerate() {
                let follows_variable = word_index == 0 && literal_index > 0;
                let precedes_variable = word_index == last_index && literal_index < self.path.len();
                if !(word.is_empty() || follows_variable && precedes_variable) {
                    words.push((word, follows_variable || precedes_variable));
                }
            }
        }
        words
    }

    /// Matches a normalized URI.
    pub(crate) fn match_uri<'u>(&self, uri: &'u str) -> Option<Variables<'u>> {
        let split = if self.query.is_empty() { None } else { uri.split_once('?') };
        let (path, query) = split.unwrap_or((uri, ""));
        let start = match_literal(path, 0, &self.prefix)?;
        let mut matcher = Matcher { path, values: vec![path.into(); self.path.len()] };
        let is_match = matcher.match_variables(&self.path, start);
        is_match.then_some(Variables { path: matcher.values, query: query.into() })
    }

    /// Matches the closest spelling of `uri` that this template accepts.
    pub(crate) fn match_any_spelling<'u>(&self, uri: &'u str) -> Option<Variables<'u>> {
        // The URI as it was sent comes first. An encoded delimiter there, such as `%2E` for the
        // template `{name}.{extension}`, belongs to a value.
        self.match_uri(uri).or_else(|| {
            let normalized = normalize_uri(uri);
            let match_owned = |spelling: &str| self.match_uri(spelling).map(Variables::into_owned);
            match_owned(&normalized).or_else(|| {
                list_respellings(&normalized).iter().find_map(|spelling| match_owned(spelling))
            })
        })
    }

    /// The values of the `{x}` variables, and the query.
    pub(crate) fn iter_simple_values<'a>(
        &'a self,
        variables: &'a Variables,
    ) -> impl Iterator<Item = &'a str> {
        let pairs = self.path.iter().zip(&variables.path);
        let simple = pairs.filter(|(variable, _)| !variable.is_reserved);
        simple.map(|(_, value)| &**value).chain([&*variables.query])
    }

    /// The names and values of the variables of a URI that this matched.
    pub(crate) fn iter_named_values<'a>(
        &'a self,
        variables: &'a Variables,
    ) -> impl Iterator<Item = (Cow<'a, str>, &'a str)> {
        let names = self.path.iter().map(|variable| Cow::from(&variable.name));
        let pairs = variables.query.split('&').filter(|pair| !pair.is_empty()).map(|pair| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            (percent_decode_str(name).decode_utf8_lossy(), value)
        });
        names.zip(variables.path.iter().map(|value| &**value)).chain(pairs)
    }
}

pub(crate) fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| character.is_ascii_punctuation())
}

/// The index at which `literal` ends, if `uri` has it at `start` and `start` splits no escape.
fn match_literal(uri: &str, start: usize, literal: &str) -> Option<usize> {
    let (preceding_text, rest) = uri.split_at_checked(start)?;
    let splits_escape = matches!(preceding_text.as_bytes(), [.., b'%'] | [.., b'%', _]);
    // An empty `String` has a dangling pointer, for which `memcmp` is slow on some processors.
    let is_match = literal.is_empty() || rest.starts_with(literal);
    (is_match && !splits_escape).then_some(start + literal.len())
}

/// Backtracks from the longest value down, in time linear in the URI's length.
struct Matcher<'u> {
    path: &'u str,
    /// For each variable, the path up to the furthest end that has not failed yet. Once the rest
    /// has matched, its value.
    values: Vec<Cow<'u, str>>,
}

impl Matcher<'_> {
    fn match_variables(&mut self, variables: &[Variable], start: usize) -> bool {
        let Some((variable, remaining_variables)) = variables.split_first() else {
            return start == self.path.len();
        };
        let index = self.values.len() - variables.len();
        let untried_path = std::mem::replace(&mut self.values[index], self.path[..start].into());
        let Some(candidate) = untried_path.get(start..) else { return false };
        let delimiter_index =
            if variable.is_reserved { None } else { candidate.find(['/', '?', '#']) };
        for end in (start + 1..=start + delimiter_index.unwrap_or(candidate.len())).rev() {
            if match_literal(self.path, end, &variable.suffix)
                .is_some_and(|next| self.match_variables(remaining_variables, next))
            {
                self.values[index] = self.path[start..end].into();
                return true;
            }
        }
        false
    }
}
