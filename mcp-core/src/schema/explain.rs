//! Formats validation errors: the path, the expected value and the actual value.

use std::fmt::{self, Write};

use mcp_fn_syntax::find_nearest;
use serde_json::Value;

use super::number::Range;
use super::shape::{Field, Kind, Length, Node, Record, Text};
use crate::json::{truncate_for_error, unquote};

/// The maximum number of errors in a message. Each one costs the model tokens.
const MAX_ERROR_COUNT: usize = 10;
/// The maximum number of names or values that one error lists.
const MAX_OPTION_COUNT: usize = 20;
/// The maximum character count of a message from a `Deserialize` implementation.
const MAX_MESSAGE_LENGTH: usize = 300;

/// The location of a value within the arguments.
#[derive(Clone, Copy)]
pub(crate) struct Path<'a>(Option<(&'a Path<'a>, PathSegment<'a>)>);

#[derive(Clone, Copy)]
enum PathSegment<'a> {
    Key(&'a str),
    Index(usize),
}

impl<'a> Path<'a> {
    pub(crate) const ROOT: Self = Self(None);

    pub(crate) fn key(&'a self, key: &'a str) -> Self {
        Self(Some((self, PathSegment::Key(key))))
    }

    pub(super) fn index(&'a self, index: usize) -> Self {
        Self(Some((self, PathSegment::Index(index))))
    }

    pub(super) fn depth(self) -> usize {
        self.0.map_or(0, |(parent, _)| parent.depth() + 1)
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            None => formatter.write_str("(top level)"),
            Some((Path(None), PathSegment::Key(key))) => {
                formatter.write_str(&truncate_for_error(key))
            }
            Some((Path(None), PathSegment::Index(index))) => write!(formatter, "[{index}]"),
            Some((parent, PathSegment::Key(key))) => {
                write!(formatter, "{parent}.{}", truncate_for_error(key))
            }
            Some((parent, PathSegment::Index(index))) => write!(formatter, "{parent}[{index}]"),
        }
    }
}

/// The validation errors of a value, displayed one per line.
#[derive(Debug, Default)]
pub(crate) struct ValidationErrors {
    lines: Vec<String>,
    /// The minimum path depth of the errors.
    depth: Option<usize>,
    /// Whether a value had a JSON type that its schema does not allow.
    has_wrong_type: bool,
}

impl ValidationErrors {
    pub(crate) fn new(path: Path, message: impl fmt::Display) -> Self {
        let mut errors = Self::default();
        errors.add(path, message);
        errors
    }

    pub(crate) fn add(&mut self, path: Path, message: impl fmt::Display) {
        let lines = vec![format!("{path}: {message}")];
        self.merge(Self { lines, depth: Some(path.depth()), has_wrong_type: false });
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.depth = self.depth.into_iter().chain(other.depth).min();
        self.has_wrong_type |= other.has_wrong_type;
        self.lines.extend(other.lines);
        self.lines.truncate(MAX_ERROR_COUNT + 1);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.lines.len() > MAX_ERROR_COUNT
    }

    /// Returns `Ok(value)` if there are no errors.
    pub(crate) fn into_result<T>(self, value: T) -> Result<T, Self> {
        if self.is_empty() { Ok(value) } else { Err(self) }
    }

    /// Whether these errors indicate a closer variant than `other`: they are deeper, or else fewer.
    pub(super) fn is_closer_than(&self, other: &Self) -> bool {
        (other.depth, self.lines.len()) < (self.depth, other.lines.len())
    }

    pub(crate) fn has_wrong_type(&self) -> bool {
        self.has_wrong_type
    }

    /// Records that serde and the schema disagree about the type of a value at or below `path`.
    pub(crate) fn add_schema_contradiction(&mut self, path: Path) {
        self.add(
            path,
            "the server's schema contradicts its deserializer; a field with `deserialize_with` \
             needs `#[schemars(with = \"…\")]` or `#[mcp_type]`",
        );
    }

    /// serde rejected `raw`, which conforms to `node`, with `message`.
    pub(super) fn from_serde(path: Path, node: &Node, raw: &str, message: &str) -> Self {
        let message: String = message.chars().take(MAX_MESSAGE_LENGTH).collect();
        let has_format = |kind: &Kind| matches!(kind, Kind::Text(text) if text.format.is_some());
        let actual = truncate_for_error(raw);
        if node.iter_kinds().any(has_format) {
            return Self::new(
                path,
                format_args!("expected {}, got {actual} ({message})", describe_node(node)),
            );
        }
        Self::new(path, format_args!("{message}, got {actual}"))
    }

    pub(super) fn from_mismatch(path: Path, node: &Node, raw: &str) -> Self {
        let hint = format_suggestion(Some(raw), node.iter_choices());
        let errors = Self::new(
            path,
            format_args!("expected {}, got {}{hint}", describe_node(node), truncate_for_error(raw)),
        );
        let is_same_type = |kind: &Kind| match kind {
            Kind::Text(_) | Kind::Choice(_) => raw.starts_with('"'),
            Kind::Number(_) => {
                raw.starts_with(|character: char| character == '-' || character.is_ascii_digit())
            }
            // serde also reads a struct from an array.
            Kind::Record(_) => raw.starts_with('['),
            _ => raw == "null",
        };
        Self { has_wrong_type: !node.iter_kinds().any(is_same_type), ..errors }
    }

    pub(super) fn from_kind_mismatch(path: Path, kind: &Kind, raw: &str) -> Self {
        let expected = describe_kind(kind).unwrap_or_else(|| "another value".into());
        Self::new(path, format_args!("expected {expected}, got {}", truncate_for_error(raw)))
    }

    pub(super) fn from_invalid_tag(path: Path, mut tags: Vec<&Value>, raw: Option<&str>) -> Self {
        tags.dedup();
        let hint = format_suggestion(raw, tags.iter().copied());
        let actual = raw.map_or("nothing".into(), truncate_for_error);
        Self::new(
            path,
            format_args!("expected one of {}, got {actual}{hint}", format_options(tags)),
        )
    }

    pub(super) fn add_missing_field(&mut self, path: Path, node: &Node) {
        self.add(path, format_args!("missing; expected {}", describe_node(node)));
        // The error takes the object's depth, so a variant with an invalid field ranks above one
        // that lacks the field.
        self.depth = self.depth.min(path.depth().checked_sub(1));
    }

    pub(super) fn add_length_error(
        &mut self,
        path: Path,
        length: Length,
        unit: &str,
        count: usize,
    ) {
        self.add(path, format_args!("expected {}, got {count}", describe_length(length, unit)));
    }

    pub(super) fn add_unknown_key(&mut self, path: Path, key: &str, record: &Record) {
        let names = || record.fields.iter().map(Field::get_advertised_key);
        let hint = match (&record.key_pattern, find_nearest(key, names())) {
            (Some(pattern), _) => format!("keys must match /{}/", pattern.as_str()),
            (None, Some(name)) => format!("did you mean `{name}`?"),
            (None, None) if record.fields.is_empty() => "none is expected here".into(),
            (None, None) => format!("the keys are {}", format_options(names())),
        };
        self.add(path.key(key), format_args!("unknown key; {hint}"));
        self.depth = self.depth.min(Some(path.depth()));
    }
}

impl fmt::Display for ValidationErrors {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for line in self.lines.iter().take(MAX_ERROR_COUNT) {
            write!(formatter, "\n- {line}")?;
        }
        if self.is_full() { formatter.write_str("\n- and more") } else { Ok(()) }
    }
}

fn format_suggestion<'a>(raw: Option<&str>, choices: impl Iterator<Item = &'a Value>) -> String {
    let input = raw.and_then(unquote);
    let nearest = input.and_then(|input| find_nearest(&input, choices.filter_map(Value::as_str)));
    nearest.map(|choice| format!("; did you mean \"{choice}\"?")).unwrap_or_default()
}

fn format_options(options: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let mut options = options.into_iter().map(|option| option.to_string());
    let formatted = options.by_ref().take(MAX_OPTION_COUNT).collect::<Vec<_>>().join(", ");
    if options.next().is_some() { formatted + ", …" } else { formatted }
}

fn describe_node(node: &Node) -> String {
    let mut options = Vec::new();
    if node.iter_choices().next().is_some() {
        options.push(format!("one of {}", format_options(node.iter_choices())));
    }
    options.extend(node.iter_kinds().filter_map(describe_kind));
    options.dedup();
    if options.is_empty() { "null".into() } else { options.join(" or ") }
}

fn describe_kind(kind: &Kind) -> Option<String> {
    match kind {
        Kind::Any => Some("a value".into()),
        Kind::Boolean => Some("true or false".into()),
        Kind::Number(range) => Some(describe_range(range)),
        Kind::Text(text) => Some(describe_string(text)),
        Kind::List(_) => Some("an array".into()),
        Kind::Record(_) => Some("an object".into()),
        Kind::Null | Kind::Choice(_) => None,
    }
}

fn describe_range(range: &Range) -> String {
    let mut text = String::from(if range.integer { "an integer" } else { "a number" });
    let (type_min, type_max) = range.capacity.unzip();
    let _ = match (range.min.or(type_min), range.max.or(type_max)) {
        (Some(min), Some(max)) => write!(text, " from {min} to {max}"),
        (Some(min), None) => write!(text, " of at least {min}"),
        (None, Some(max)) => write!(text, " of at most {max}"),
        (None, None) => Ok(()),
    };
    let constraints = [
        ("above", range.exclusive_min),
        ("below", range.exclusive_max),
        ("in steps of", range.multiple_of),
    ];
    text.extend(
        constraints.iter().filter_map(|(label, bound)| Some(format!(" {label} {}", (*bound)?))),
    );
    text
}

fn describe_string(constraints: &Text) -> String {
    let mut text = String::from("a string");
    if constraints.length.is_bounded() {
        text += &format!(" of {}", describe_length(constraints.length, "character"));
    }
    text.extend(
        constraints.patterns.iter().map(|pattern| format!(" matching /{}/", pattern.as_str())),
    );
    if let Some(range) = &constraints.numeric_range {
        text += &format!(" that holds {}", describe_range(range));
    }
    if let Some(format) = &constraints.format {
        text += &format!(" in {} format", format.name);
    }
    text.extend(constraints.get_example().map(|example| format!(" (such as {example})")));
    text
}

fn describe_length(length: Length, unit: &str) -> String {
    let (qualifier, count) = match (length.min, length.max) {
        (Some(min), Some(max)) if min == max => ("exactly".into(), max),
        (Some(min), Some(max)) => (format!("{min} to"), max),
        (min, None) => ("at least".into(), min.unwrap_or(0)),
        (None, Some(max)) => ("at most".into(), max),
    };
    format!("{qualifier} {count} {unit}{}", if count == 1 { "" } else { "s" })
}
