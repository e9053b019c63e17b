//! Path templates, such as `/repos/{owner}/{repo}`.

use percent_encoding::percent_decode_str;

pub(crate) struct PathTemplate {
    source: String,
    pub path: Vec<Token>,
    /// The specification has no query in a path, but documents do: `/{bucket}?acl`.
    pub query: Vec<Token>,
}

pub(crate) enum Token {
    Literal(String),
    Variable(String),
}

impl PathTemplate {
    pub(super) fn parse(source: &str) -> Result<Self, String> {
        // A fragment only distinguishes operations that have the same path.
        let without_fragment = source.split('#').next().unwrap_or(source).trim();
        let (path, query) = without_fragment.split_once('?').unwrap_or((without_fragment, ""));
        // A URL parser removes tabs and line breaks, and reads a backslash as a slash.
        let path = path.replace(['\t', '\n', '\r'], "").replace('\\', "%5C");
        if path.split('/').any(is_dot_segment) {
            return Err("its path has a `.` or `..` segment".into());
        }
        let path = if path.starts_with('/') { path } else { format!("/{path}") };
        // An RFC 6570 query expression, `{?a,b}`, repeats the declared query parameters.
        let (path, query) = path.strip_suffix('{').map_or((&*path, query), |path| (path, ""));
        Ok(Self { source: source.into(), path: parse_tokens(path)?, query: parse_tokens(query)? })
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.source
    }

    pub(super) fn iter_variables(&self) -> impl Iterator<Item = &str> {
        self.path.iter().chain(&self.query).filter_map(|token| match token {
            Token::Variable(name) => Some(name.as_str()),
            Token::Literal(_) => None,
        })
    }

    /// Whether `path`, which is expanded from a template, has a `.` or `..` segment.
    pub(crate) fn has_dot_segment(path: &str) -> bool {
        path.split('/').any(is_dot_segment)
    }
}

fn is_dot_segment(segment: &str) -> bool {
    segment.len() <= "%2e%2e".len()
        && matches!(&*percent_decode_str(segment).decode_utf8_lossy(), "." | "..")
}

/// The name of a variable without the `+` or `*` by which some documents mark a greedy one.
pub(super) fn trim_variable_name(name: &str) -> &str {
    name.trim_matches(['+', '*', ' '])
}

fn parse_tokens(template: &str) -> Result<Vec<Token>, String> {
    let mut tokens = Vec::new();
    let mut rest = template;
    while let Some((literal, after_brace)) = rest.split_once('{') {
        let (name, remainder) =
            after_brace.split_once('}').ok_or("its path has an unclosed `{`")?;
        let name = trim_variable_name(name);
        if name.is_empty() || name.contains('{') {
            return Err("its path has a variable with no valid name".into());
        }
        tokens.extend([Token::Literal(literal.into()), Token::Variable(name.into())]);
        rest = remainder;
    }
    tokens.extend((!rest.is_empty()).then(|| Token::Literal(rest.into())));
    Ok(tokens)
}
