//! Adding and removing a member of a JSON object, in the layout of the text around it.

use std::ops::Range;

use jsonc_parser::Scanner;
use jsonc_parser::tokens::Token;
use serde_json::Value;

use super::entry::EditResult;

const INLINE_WHITESPACE: [char; 2] = [' ', '\t'];

/// A member's position in the file's text.
pub(super) struct Member {
    /// `None` if it has a lone surrogate.
    pub name: Option<String>,
    pub key: Range<usize>,
    pub value: Range<usize>,
}

/// An object's position in the file's text, and its layout.
pub(super) struct Object {
    range: Range<usize>,
    members: Vec<Member>,
    /// The indentation of its members, if each is on a line of its own.
    member_indent: Option<String>,
    /// The indentation of the line on which it starts.
    outer_indent: String,
    /// What follows a colon or a comma: nothing in minified text.
    space: &'static str,
}

impl Object {
    /// An empty object follows the layout of `parent`, in which it is the member at that index.
    pub fn new(
        text: &str,
        range: Range<usize>,
        members: Vec<Member>,
        parent: Option<(&Self, usize)>,
    ) -> Self {
        let outer_indent = parent
            .and_then(|(parent, index)| get_indent(text, parent.members[index].key.start))
            .unwrap_or_default();
        let member_indent = match (members.last(), parent) {
            (Some(last), _) => get_indent(text, last.key.start).map(String::from),
            (None, None) => Some("  ".into()),
            (None, Some((parent, _))) => parent.member_indent.as_ref().map(|indent| {
                let indent_step = indent.strip_prefix(&parent.outer_indent).unwrap_or(indent);
                format!("{outer_indent}{indent_step}")
            }),
        };
        let space = match members.last() {
            Some(last) if last.value.start == last.key.end + 1 => "",
            Some(_) => " ",
            None => parent.map_or(" ", |(parent, _)| parent.space),
        };
        Self { range, members, member_indent, outer_indent: outer_indent.into(), space }
    }

    /// Of two members with one name, hosts read the last and a person sees the first, so a
    /// duplicate is an error.
    pub fn find_member(&self, name: &str) -> EditResult<Option<usize>> {
        let mut indexes = (0..self.members.len())
            .filter(|&index| self.members[index].name.as_deref() == Some(name));
        let index = indexes.next();
        if indexes.next().is_some() {
            return Err(format!("{name:?} is there twice. Remove one"));
        }
        Ok(index)
    }

    pub fn get_value_range(&self, index: usize) -> Range<usize> {
        self.members[index].value.clone()
    }

    /// Formats `value` on one line.
    pub fn format_value(&self, value: &Value) -> String {
        let Some(elements) = value.as_array() else { return value.to_string() };
        let elements: Vec<_> = elements.iter().map(Value::to_string).collect();
        format!("[{}]", elements.join(&format!(",{}", self.space)))
    }

    pub fn append_member(&self, text: &mut String, name: &str, value: &Value) {
        let member = format!("{}:{}{}", Value::from(name), self.space, self.format_value(value));
        let last_end = self.members.last().map(|last| last.value.end);
        let Some(indent) = &self.member_indent else {
            match last_end {
                Some(end) => text.insert_str(end, &format!(",{}{member}", self.space)),
                None => text.insert_str(self.range.start + 1, &member),
            }
            return;
        };

        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let has_trailing_comma = last_end.is_some_and(|end| find_comma(text, end).is_some());
        let mut insertion = format!("{line_end}{indent}{member}");
        if has_trailing_comma {
            insertion.push(',');
        }
        // The member goes after the last line with content, which may be a comment.
        let closing_brace = self.range.end - 1;
        let content_end = text[..closing_brace].trim_end().len();
        let line_break = text[content_end..closing_brace].find(['\r', '\n']);
        if line_break.is_none() && self.members.is_empty() {
            insertion += &format!("{line_end}{}", self.outer_indent);
        }
        text.insert_str(content_end + line_break.unwrap_or(0), &insertion);
        if let Some(end) = last_end.filter(|_| !has_trailing_comma) {
            text.insert(end, ',');
        }
    }

    /// Removes the member, one comma and the member's own line. Comments around it are kept.
    pub fn remove_member(&self, text: &mut String, index: usize) {
        let member = &self.members[index];
        let previous_end = self.members[..index].last().map(|previous| previous.value.end);
        let original_length = text.len();
        let own_comma = find_comma(text, member.value.end);
        if let Some(comma) = own_comma {
            text.remove(comma);
        }

        let before = text[..member.key.start].trim_end_matches(INLINE_WHITESPACE);
        let after = text[member.value.end..].trim_start_matches(INLINE_WHITESPACE);
        let gap = &text[previous_end.unwrap_or(self.range.start)..member.key.start];
        let can_join_lines =
            after.starts_with(['\r', '\n']) || (after.starts_with('}') && !gap.contains("//"));
        let start = match before.strip_suffix('\n') {
            Some(line) if can_join_lines => line.strip_suffix('\r').unwrap_or(line).len(),
            Some(_) => member.key.start,
            None => before.len(),
        };
        text.replace_range(start..member.value.end, "");

        if own_comma.is_none()
            && let Some(comma) = previous_end.and_then(|end| find_comma(text, end))
        {
            text.remove(comma);
        }
        let interior = self.range.start + 1..self.range.end - 1 - (original_length - text.len());
        if text[interior.clone()].trim().is_empty() {
            text.replace_range(interior, "");
        }
    }
}

/// The whitespace before `offset`, if nothing else precedes it on its line.
fn get_indent(text: &str, offset: usize) -> Option<&str> {
    let before = text[..offset].trim_end_matches(INLINE_WHITESPACE);
    before.ends_with('\n').then(|| &text[before.len()..offset])
}

/// The offset of the next token from `offset`, if that token is a comma.
fn find_comma(text: &str, offset: usize) -> Option<usize> {
    let mut scanner = Scanner::new(&text[offset..], &Default::default());
    loop {
        match scanner.scan().ok()?? {
            Token::CommentLine(_) | Token::CommentBlock(_) => {}
            Token::Comma => return Some(offset + scanner.token_start()),
            _ => return None,
        }
    }
}
