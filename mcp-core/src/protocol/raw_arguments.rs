//! The raw JSON arguments of a call, indexed by name.

use std::ops::Range;

use crate::json;

/// The byte range of each argument's key and the offset of its value. The index is partial if a key
/// contains an escape or there are more than `MAX_MEMBERS` arguments.
#[derive(Debug, Default)]
pub(super) struct ArgumentIndex {
    members: Vec<(Range<usize>, usize)>,
    is_partial: bool,
}

impl ArgumentIndex {
    /// Few handlers have more parameters, and the limit bounds the memory that a request with many
    /// keys takes.
    const MAX_MEMBERS: usize = 64;

    pub(super) fn record_member(&mut self, key: Range<usize>, value_offset: usize) {
        if self.members.len() < Self::MAX_MEMBERS {
            self.members.push((key, value_offset));
        } else {
            self.mark_partial();
        }
    }

    pub(super) fn mark_partial(&mut self) {
        self.is_partial = true;
    }
}

/// A view of a call's arguments. Each returned slice starts with a JSON value and may have trailing
/// text.
#[derive(Clone, Copy)]
pub(crate) struct RawArguments<'a> {
    text: &'a str,
    arguments_json: &'a str,
    index: &'a ArgumentIndex,
}

impl<'a> RawArguments<'a> {
    pub(super) fn new(text: &'a str, arguments_json: &'a str, index: &'a ArgumentIndex) -> Self {
        Self { text, arguments_json, index }
    }

    /// The JSON of all arguments, which is an object in a valid request.
    pub(crate) fn as_json(self) -> &'a str {
        self.arguments_json
    }

    /// The number of arguments, or `None` if [`get`](Self::get) cannot find all of them.
    pub(crate) fn get_indexed_count(self) -> Option<usize> {
        (self.arguments_json.starts_with('{') && !self.index.is_partial)
            .then_some(self.index.members.len())
    }

    pub(crate) fn get(self, name: &str) -> Option<&'a str> {
        let matches_name =
            |key: &Range<usize>| self.text.as_bytes()[key.clone()] == *name.as_bytes();
        let member = self.index.members.iter().find(|(key, _)| matches_name(key));
        member.map(|&(_, value_offset)| &self.text[value_offset..])
    }
}

/// Builds [`RawArguments`] from string values, such as the variables of a URI template.
pub(crate) struct StringArguments {
    /// A JSON object without its closing brace.
    json: Vec<u8>,
    index: ArgumentIndex,
}

impl StringArguments {
    pub(crate) fn new() -> Self {
        let mut json = Vec::with_capacity(512);
        json.push(b'{');
        Self { json, index: ArgumentIndex::default() }
    }

    pub(crate) fn push(&mut self, name: &str, value: &str) {
        let Self { json, index } = self;
        if json.len() > 1 {
            json.push(b',');
        }
        let key = json.len() + 1..json.len() + 1 + name.len();
        json::write_string(json, name);
        json.push(b':');
        // The lengths differ if `name` needed escaping.
        if json.len() == key.end + "\":".len() {
            index.record_member(key, json.len());
        } else {
            index.mark_partial();
        }
        json::write_string(json, value);
    }

    pub(crate) fn finish(&mut self) -> RawArguments<'_> {
        self.json.push(b'}');
        let text = str::from_utf8(&self.json).expect("only UTF-8 is written");
        RawArguments::new(text, text, &self.index)
    }
}
