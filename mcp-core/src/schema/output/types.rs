//! Compares a serialized result with the types of its output schema, in one pass over its bytes.

use crate::json::scan::{find_closing_quote, find_delimiter};
use crate::json::unquote;
use crate::schema::budget::ReadBudget;
use crate::schema::explain::Path;
use crate::schema::number::normalize_integer;
use crate::schema::shape::{Kind, List, NodeId, Record, Shape};

/// Containers below this depth are assumed to match, which bounds the stack.
const MAX_DEPTH: usize = 256;

/// Whether the valid JSON `json` has the types and the required keys of `shape`.
pub(super) fn matches_types(shape: &Shape, json: &str) -> bool {
    let budget = ReadBudget::for_value(json);
    let mut matcher = Matcher { shape, json, position: 0, budget, is_exhausted: false };
    matcher.match_node(Shape::ROOT, 0) || matcher.is_exhausted
}

struct Matcher<'a> {
    shape: &'a Shape,
    json: &'a str,
    position: usize,
    /// Charged for the text that is read again after a variant has failed.
    budget: ReadBudget,
    is_exhausted: bool,
}

impl<'a> Matcher<'a> {
    /// Skips white space, and returns the next byte, or 0 at the end.
    fn peek_byte(&mut self) -> u8 {
        loop {
            match self.json.as_bytes().get(self.position) {
                Some(byte) if byte.is_ascii_whitespace() => self.position += 1,
                byte => return byte.copied().unwrap_or(0),
            }
        }
    }

    fn consume_byte(&mut self, expected: u8) -> bool {
        let is_match = self.peek_byte() == expected;
        self.position += usize::from(is_match);
        is_match
    }

    /// Consumes one value or key, and returns its text.
    fn consume_value(&mut self) -> &'a str {
        let is_string = self.peek_byte() == b'"';
        let rest = &self.json[self.position..];
        let length = if is_string {
            rest.len().min(find_closing_quote(rest.as_bytes(), 0) + 1)
        } else {
            find_delimiter(rest.as_bytes()).unwrap_or(rest.len())
        };
        self.position += length;
        rest[..length].trim_ascii_end()
    }

    fn match_node(&mut self, node_id: NodeId, depth: usize) -> bool {
        let mut kinds = self.shape.get_node(node_id).iter_kinds();
        let first_byte = self.peek_byte();
        if !matches!(first_byte, b'[' | b'{') || depth == MAX_DEPTH {
            let raw = self.consume_value();
            return depth == MAX_DEPTH || kinds.any(|kind| has_type(kind, raw));
        }
        let start = self.position;
        let mut end = start;
        for kind in kinds {
            self.is_exhausted |= self.budget.charge(&self.json[start..end], Path::ROOT).is_err();
            if self.is_exhausted {
                return false;
            }
            self.position = start;
            let is_match = match (kind, first_byte) {
                (Kind::List(list), b'[') => self.match_list(list, depth + 1),
                (Kind::Record(record), b'{') => self.match_record(record, depth + 1),
                (Kind::Any | Kind::Choice(_), _) => has_type(kind, self.consume_value()),
                _ => false,
            };
            if is_match {
                return true;
            }
            end = self.position;
        }
        false
    }

    fn match_list(&mut self, list: &List, depth: usize) -> bool {
        self.consume_byte(b'[');
        let mut index = 0;
        while !self.consume_byte(b']') {
            let is_separated = index == 0 || self.consume_byte(b',');
            if !is_separated || !self.match_node(list.get_item_node(index), depth) {
                return false;
            }
            index += 1;
        }
        true
    }

    fn match_record(&mut self, record: &Record, depth: usize) -> bool {
        self.consume_byte(b'{');
        let mut required_count = 0;
        while self.peek_byte() == b'"' {
            let key = unquote(self.consume_value()).unwrap_or_default();
            self.consume_byte(b':');
            // Required fields come first, in the order in which they are serialized.
            let next_required = record.fields.get(required_count).filter(|field| field.name == key);
            let field = next_required.or_else(|| record.find_field(&key));
            required_count += usize::from(field.is_some_and(|field| field.required));
            match field.map(|field| field.node).or_else(|| record.find_entry_node(&key)) {
                Some(node_id) if !self.match_node(node_id, depth) => return false,
                Some(_) => {}
                None => _ = self.consume_value(),
            }
            self.consume_byte(b',');
        }
        self.consume_byte(b'}')
            && record.fields.get(required_count).is_none_or(|field| !field.required)
    }
}

/// Whether the token `raw` has the JSON type of `kind`, whatever its bounds.
fn has_type(kind: &Kind, raw: &str) -> bool {
    match kind {
        Kind::Number(range) => {
            let is_integer = || {
                !raw.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E'))
                    || normalize_integer(raw).is_some()
            };
            matches!(raw.as_bytes(), [b'-' | b'0'..=b'9', ..]) && (!range.integer || is_integer())
        }
        Kind::Text(_) => raw.starts_with('"'),
        _ => kind.accepts(raw),
    }
}
