//! The supported subset of RFC 6570: `{x}`, `{+x}` and a final `{?a,b}`.

use std::collections::HashSet;
use std::fmt;

/// A URI template split into literals and variables. A fixed URI has only a `prefix`.
#[derive(Debug)]
pub struct ParsedTemplate<'a> {
    /// The literal text before the first variable.
    pub prefix: &'a str,
    /// The `{x}` and `{+x}` expressions, in order.
    pub path_variables: Vec<PathVariable<'a>>,
    /// The names in the final `{?a,b}` expression.
    pub query_variables: Vec<&'a str>,
}

/// A `{x}` or `{+x}` expression.
#[derive(Debug)]
pub struct PathVariable<'a> {
    /// The variable's name, without the operator.
    pub name: &'a str,
    /// Whether it uses reserved expansion, `{+x}`, so that its value may contain slashes.
    pub is_reserved: bool,
    /// The literal text up to the next expression.
    pub suffix: &'a str,
}

/// Why a URI template is invalid.
#[derive(Debug, PartialEq, Eq)]
pub enum TemplateError {
    /// The scheme is missing, or an expression is malformed or unsupported.
    InvalidSyntax,
    /// The variable with this name occurs more than once.
    DuplicateVariable(String),
    /// The template has both a literal `?` and a `{?a,b}` expression.
    ConflictingQuery,
}

impl fmt::Display for TemplateError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::InvalidSyntax => formatter.write_str(
                "a URI has a scheme, then text, `{x}`, `{+x}` and a final `{?a,b}`, \
                 as in \"notes://{folder}/{+path}\"",
            ),
            Self::DuplicateVariable(name) => {
                write!(formatter, "the variable `{name}` is in the URI twice; rename one")
            }
            Self::ConflictingQuery => formatter
                .write_str("the URI has both a `?` and a `{?…}`; put the whole query in one"),
        }
    }
}

impl std::error::Error for TemplateError {}

impl<'a> ParsedTemplate<'a> {
    /// Parses a URI template or a fixed URI.
    pub fn parse(uri: &'a str) -> Result<Self, TemplateError> {
        let mut segments = uri.split('{');
        let prefix = segments.next().unwrap_or_default();
        let has_scheme =
            prefix.starts_with(|first: char| first.is_ascii_alphabetic()) && prefix.contains(':');
        if !has_scheme || prefix.contains('}') {
            return Err(TemplateError::InvalidSyntax);
        }
        let mut template = Self { prefix, path_variables: Vec::new(), query_variables: Vec::new() };
        for segment in segments {
            let (expression, suffix) =
                segment.split_once('}').ok_or(TemplateError::InvalidSyntax)?;
            if suffix.contains('}') || !template.query_variables.is_empty() {
                return Err(TemplateError::InvalidSyntax);
            }
            match expression.strip_prefix('?') {
                Some(names) if suffix.is_empty() => {
                    template.query_variables.extend(names.split(','))
                }
                _ => template.path_variables.push(PathVariable {
                    name: expression.strip_prefix('+').unwrap_or(expression),
                    is_reserved: expression.starts_with('+'),
                    suffix,
                }),
            }
        }
        template.validate_variables()?;
        Ok(template)
    }

    /// The names of the path variables, then those of the query variables.
    pub fn iter_variable_names(&self) -> impl Iterator<Item = &'a str> {
        let path_names = self.path_variables.iter().map(|variable| variable.name);
        path_names.chain(self.query_variables.iter().copied())
    }

    fn validate_variables(&self) -> Result<(), TemplateError> {
        if !self.iter_variable_names().all(is_variable_name) {
            return Err(TemplateError::InvalidSyntax);
        }
        let mut seen_names = HashSet::new();
        if let Some(name) = self.iter_variable_names().find(|&name| !seen_names.insert(name)) {
            return Err(TemplateError::DuplicateVariable(name.into()));
        }
        let has_literal_query = self.prefix.contains('?')
            || self.path_variables.iter().any(|variable| variable.suffix.contains('?'));
        if has_literal_query && !self.query_variables.is_empty() {
            return Err(TemplateError::ConflictingQuery);
        }
        Ok(())
    }
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty()
        && name.chars().all(|character| character.is_alphanumeric() || character == '_')
}

#[cfg(test)]
mod tests {
    use super::{ParsedTemplate, TemplateError};

    #[test]
    fn accepts_non_ascii_variable_names() {
        let template = ParsedTemplate::parse("notes://{année}/{+path}{?größe}").unwrap();
        assert_eq!(Vec::from_iter(template.iter_variable_names()), ["année", "path", "größe"]);
    }

    #[test]
    fn rejects_a_literal_query_with_a_query_expression() {
        for uri in ["notes://all?sort=name{?page}", "notes://{name}?sort=name{?page}"] {
            assert_eq!(ParsedTemplate::parse(uri).unwrap_err(), TemplateError::ConflictingQuery);
        }
    }

    #[test]
    fn rejects_invalid_syntax() {
        for uri in ["notes", "{scheme}://x", "a://{x", "a://x}", "a://{}", "a://{?x}/y", "a://{#x}"]
        {
            assert_eq!(
                ParsedTemplate::parse(uri).unwrap_err(),
                TemplateError::InvalidSyntax,
                "{uri}"
            );
        }
    }
}
