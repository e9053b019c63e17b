//! Checks that the options of an `#[arg]` are compatible with each other and with the item's kind.

use crate::Kind;
use crate::errors::Errors;
use crate::options::{as_number_literal, as_string_literal};
use crate::parameter::Parameter;

pub fn check_arg_options(kind: Kind, parameter: &Parameter, errors: &mut Errors) {
    let options = &parameter.options;
    let is_flattened = options.get("flatten").is_some();
    for setting in &options.settings {
        let message = match &*setting.name.to_string() {
            "complete" if kind == Kind::Tool => {
                "clients complete only the arguments of prompts and resources; remove this"
            }
            "header" if kind != Kind::Tool => {
                "only a tool's argument can be repeated in a header; remove this"
            }
            "any_path" if kind != Kind::Resource => {
                "only the variables of a resource's URI are checked as paths; remove this"
            }
            "flatten" | "any_path" => continue,
            _ if is_flattened => {
                "with `flatten`, each field is an argument; \
                 put `#[serde(…)]` or `#[schemars(…)]` on the field instead"
            }
            "alias" if kind == Kind::Resource => {
                "a resource's `uri` fixes the names of its variables; remove this, or use `rename`"
            }
            "alias" if options.get("header").is_some() => {
                "an argument with a `header` has one name, so that a proxy that reads the header \
                 sees the same value as the handler; remove `alias`"
            }
            "alias" if parameter.elicitation.is_some() => {
                "the user supplies an `#[ask]` parameter, so it is not an argument; remove this"
            }
            _ => continue,
        };
        errors.push_spanned(&setting.name, message);
    }
    if let Some(alias) = options.iter_aliases().find(|alias| as_string_literal(alias).is_none()) {
        errors.push_spanned(alias, "`alias` takes string literals, as in `alias = \"old_name\"`");
    }
    for (min_option, max_option) in [("min", "max"), ("min_length", "max_length")] {
        if let (Some(min_value), Some(max_value)) =
            (options.get_expression(min_option), options.get_expression(max_option))
            && as_number_literal(min_value)
                .zip(as_number_literal(max_value))
                .is_some_and(|(min, max)| min > max)
        {
            errors.push_spanned(
                min_value,
                format!("`{min_option}` is above `{max_option}`, so no value fits; swap them"),
            );
        }
    }
    if let Some(pattern) = options.get_string_literal("pattern")
        && let Err(error) = regex_lite::Regex::new(&pattern.value())
    {
        let message = format!(
            "this pattern cannot be used: {error}; \
             write a regular expression without look-around, backreferences or `\\p{{…}}`"
        );
        errors.push_spanned(pattern, message);
    }
    let is_token = |character: char| {
        character.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(character)
    };
    if let Some(header) = options.get_string_literal("header")
        && (header.value().is_empty() || !header.value().chars().all(is_token))
    {
        errors.push_spanned(
            header,
            "this cannot be in a header's name; write a word such as \"Region\"",
        );
    }
}
