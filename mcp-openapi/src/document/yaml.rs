//! Converts YAML events to a JSON tree, with bounded nesting and alias expansion.

use std::collections::HashMap;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, Span, StrInput};
use serde_json::{Map, Number, Value};

use super::{MAX_NESTING, SyntaxError, describe_nesting_limit, measure_value};

/// The estimated memory of all copies that anchors and aliases make.
const MAX_ALIAS_BYTES: usize = 128 * 1024 * 1024;

pub(super) fn parse_yaml(text: &str) -> Result<Value, SyntaxError> {
    // YAML forbids these control characters, which wrongly transcoded descriptions contain.
    let is_c1_control = |character| matches!(character, '\u{80}'..='\u{9f}');
    let text =
        if text.contains(is_c1_control) { &text.replace(is_c1_control, "\u{fffd}") } else { text };
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        span: None,
        anchors: HashMap::new(),
        copied_bytes: 0,
    };
    let mut root = Value::Null;
    loop {
        match reader.read_event()? {
            Event::StreamEnd { .. } => return Ok(root),
            Event::DocumentStart { .. } => {
                let event = reader.read_event()?;
                let span = reader.span;
                match reader.read_value(event, 0)? {
                    Value::Null => {}
                    value if root.is_null() => root = value,
                    _ => {
                        reader.span = span;
                        return Err(
                            reader.create_error("expected one YAML document, found a second")
                        );
                    }
                }
            }
            _ => {}
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// The position of the last event.
    span: Option<Span>,
    anchors: HashMap<usize, Value>,
    copied_bytes: usize,
}

impl<'a> Reader<'a> {
    fn create_error(&self, cause: impl Into<String>) -> SyntaxError {
        let (line, column) = self.span.map_or((1, 0), |span| (span.start.line(), span.start.col()));
        SyntaxError { line, column: column + 1, cause: cause.into() }
    }

    fn read_event(&mut self) -> Result<Event<'a>, SyntaxError> {
        loop {
            let next = self.parser.next().ok_or_else(|| self.create_error("unexpected end"))?;
            let (event, span) = next.map_err(|error| SyntaxError {
                line: error.marker().line(),
                column: error.marker().col() + 1,
                cause: match error.kind() {
                    ErrorKind::RecursionLimitExceeded => describe_nesting_limit(),
                    _ => error.info(),
                },
            })?;
            self.span = Some(span);
            // Another crate may enable the parser's `comments` feature.
            if event.is_node()
                || matches!(
                    event,
                    Event::DocumentStart { .. }
                        | Event::SequenceEnd { .. }
                        | Event::MappingEnd { .. }
                        | Event::StreamEnd { .. }
                )
            {
                return Ok(event);
            }
        }
    }

    /// Reads the value that starts with `event`, inside `depth` collections.
    fn read_value(&mut self, event: Event<'a>, depth: usize) -> Result<Value, SyntaxError> {
        let (value, anchor_id) = match event {
            Event::Alias { anchor_id, .. } => {
                let value = self.anchors.get(&anchor_id);
                let value =
                    value.ok_or_else(|| self.create_error("an alias is inside its anchor"))?;
                self.copied_bytes = self.check_copy(value, depth)?;
                return Ok(value.clone());
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_string = !matches!(style, ScalarStyle::Plain { .. })
                    || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let resolved = if is_string { None } else { resolve_plain_scalar(&value) };
                (resolved.unwrap_or_else(|| value.as_ref().into()), anchor_id)
            }
            _ if depth >= MAX_NESTING => return Err(self.create_error(describe_nesting_limit())),
            Event::SequenceStart { anchor_id, .. } => (self.read_sequence(depth + 1)?, anchor_id),
            Event::MappingStart { anchor_id, .. } => (self.read_mapping(depth + 1)?, anchor_id),
            _ => return Err(self.create_error("expected a value")),
        };
        if anchor_id != 0 {
            self.copied_bytes = self.check_copy(&value, depth)?;
            self.anchors.insert(anchor_id, value.clone());
        }
        Ok(value)
    }

    /// Returns the total of copied bytes after `value` is copied to `depth`.
    fn check_copy(&self, value: &Value, depth: usize) -> Result<usize, SyntaxError> {
        let (byte_count, nesting) = measure_value(value);
        if depth + nesting > MAX_NESTING {
            return Err(self.create_error(describe_nesting_limit()));
        }
        if self.copied_bytes + byte_count > MAX_ALIAS_BYTES {
            let limit = MAX_ALIAS_BYTES >> 20;
            return Err(self.create_error(format!(
                "YAML aliases expand past the limit of {limit} MiB. Use `$ref` instead"
            )));
        }
        Ok(self.copied_bytes + byte_count)
    }

    fn read_sequence(&mut self, depth: usize) -> Result<Value, SyntaxError> {
        let mut items = Vec::new();
        loop {
            match self.read_event()? {
                Event::SequenceEnd { .. } => return Ok(items.into()),
                event => items.push(self.read_value(event, depth)?),
            }
        }
    }

    fn read_mapping(&mut self, depth: usize) -> Result<Value, SyntaxError> {
        let mut members = Map::new();
        let mut merged = Vec::new();
        loop {
            let event = self.read_event()?;
            let is_merge_key = match &event {
                Event::MappingEnd { .. } => break,
                Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } => value == "<<",
                _ => false,
            };
            // A key such as the status code `200` is a string.
            let key = match self.read_value(event, depth)? {
                Value::String(key) => key,
                other => other.to_string(),
            };
            let key_span = self.span;
            let event = self.read_event()?;
            match self.read_value(event, depth)? {
                Value::Array(items) if is_merge_key => merged.extend(items),
                value if is_merge_key => merged.push(value),
                // Keeping either value would silently lose an operation or a constraint.
                value if members.get(&key).is_some_and(|previous| *previous != value) => {
                    self.span = key_span;
                    return Err(self.create_error(format!("the key `{key}` is repeated")));
                }
                value => drop(members.insert(key, value)),
            }
        }
        for mapping in merged {
            let Value::Object(mapping) = mapping else { continue };
            for (key, value) in mapping {
                members.entry(key).or_insert(value);
            }
        }
        Ok(members.into())
    }
}

/// Returns `None` for a string. A number that JSON would spell differently, such as the version
/// `1.10` or the code `007`, is a string too, and is parsed where the document needs a number.
fn resolve_plain_scalar(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ if !text.starts_with(|first: char| first == '-' || first.is_ascii_digit()) => None,
        _ => {
            text.parse::<Number>().ok().filter(|number| number.to_string() == text).map(Into::into)
        }
    }
}
