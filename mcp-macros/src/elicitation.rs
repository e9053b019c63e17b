//! The arguments that the message of an `#[ask]` references.

use std::collections::BTreeSet;

use proc_macro2::Span;
use syn::{Ident, Index, LitStr, Member};

use crate::errors::{Errors, format_suggestion};
use crate::parameter::{Parameter, ParameterRole, get_declared_name};

/// A placeholder: the name of an argument, and perhaps a path of fields, as in `{args.id}`.
pub struct Placeholder {
    text: String,
}

impl Placeholder {
    pub fn get_argument_name(&self) -> &str {
        self.text.split('.').next().unwrap_or_default()
    }

    /// The fields after the argument's name, or `None` if one is neither a name nor an index.
    pub fn parse_fields(&self, span: Span) -> Option<Vec<Member>> {
        let parse_field = |field: &str| match field.parse() {
            Ok(index) => Some(Member::Unnamed(Index { index, span })),
            Err(_) => {
                let name = format!("r#{}", field.trim_start_matches("r#"));
                let mut ident: Ident = syn::parse_str(&name).ok()?;
                ident.set_span(span);
                Some(Member::Named(ident))
            }
        };
        self.text.split('.').skip(1).map(parse_field).collect()
    }

    /// Its name in the format string, since `format!` does not accept a field path.
    pub fn get_format_name(&self) -> String {
        self.text.replace("r#", "").replace('.', "__")
    }
}

/// The placeholders in an elicitation message.
pub fn list_placeholders(message: &LitStr) -> Vec<Placeholder> {
    let text = message.value().replace("{{", "");
    let names = text.split('{').skip(1).filter_map(|rest| rest.split([':', '}']).next());
    BTreeSet::from_iter(names).into_iter().map(|text| Placeholder { text: text.into() }).collect()
}

/// The message, with each placeholder under its format name.
pub fn create_format_string(message: &LitStr) -> LitStr {
    let placeholders = list_placeholders(message);
    if placeholders.iter().all(|placeholder| placeholder.text == placeholder.get_format_name()) {
        return message.clone();
    }
    let mut parts: Vec<_> = message.value().split("{{").map(String::from).collect();
    for placeholder in &placeholders {
        for end in [':', '}'] {
            let written = format!("{{{}{end}", placeholder.text);
            let replacement = format!("{{{}{end}", placeholder.get_format_name());
            for part in &mut parts {
                *part = part.replace(&written, &replacement);
            }
        }
    }
    LitStr::new(&parts.join("{{"), message.span())
}

/// The index of the parameter that `placeholder` references.
pub fn find_parameter_index(placeholder: &str, parameters: &[Parameter]) -> Option<usize> {
    parameters.iter().position(|parameter| {
        let is_named =
            |declared_name| declared_name == placeholder || parameter.name == placeholder;
        parameter.elicitation.is_none()
            && get_declared_name(&parameter.pattern).is_some_and(is_named)
    })
}

/// Binds each placeholder to a parameter, which must then be an argument.
pub fn bind_placeholders(parameters: &mut [Parameter], errors: &mut Errors) {
    let messages: Vec<_> =
        parameters.iter().filter_map(|parameter| parameter.elicitation.clone()).collect();
    for message in &messages {
        for placeholder in list_placeholders(message) {
            let name = placeholder.get_argument_name();
            if placeholder.parse_fields(message.span()).is_none() {
                let hint = "write an argument or one of its fields, as in `{args.id}`";
                let text = &placeholder.text;
                errors.push_spanned(message, format!("`{{{text}}}` is not a field; {hint}"));
                continue;
            }
            if let Some(index) = find_parameter_index(name, parameters) {
                parameters[index].role = ParameterRole::Argument;
                continue;
            }
            let candidates = parameters.iter().filter(|parameter| parameter.elicitation.is_none());
            let hint = format_suggestion(name, candidates.map(|parameter| &*parameter.name));
            let hint = hint.as_deref().unwrap_or("name one, or write `{{` for a brace");
            errors.push_spanned(
                message,
                format!("`{{{name}}}` is not an argument of this function; {hint}"),
            );
        }
    }
}
