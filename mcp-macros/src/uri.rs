//! A resource's URI, and the parameters that its variables are bound to.

use mcp_fn_syntax::uri_template::ParsedTemplate;
use proc_macro2::Span;
use syn::LitStr;

use crate::errors::{Errors, format_suggestion};
use crate::options::Options;
use crate::parameter::{Parameter, ParameterRole};

/// Binds a resource's parameters to the variables of its URI. The others must be extractors.
pub fn bind_variables(options: &Options, parameters: &mut [Parameter], errors: &mut Errors) {
    let Some(uri) = options.get_string_literal("uri") else {
        if errors.is_empty() {
            let message = "a resource needs a URI: `#[mcp_resource(uri = \"notes://{name}\")]`";
            errors.push(syn::Error::new(Span::call_site(), message));
        }
        return;
    };
    let Some(variables) = errors.record_result(parse_variables(uri)) else { return };
    if parameters.iter().any(|parameter| parameter.options.get("flatten").is_some()) {
        return;
    }
    let keys: Vec<_> = parameters.iter().map(Parameter::get_key).collect();
    for variable in variables.iter().filter(|&variable| !keys.contains(variable)) {
        let unbound = keys.iter().filter(|&key| !variables.contains(key)).map(|key| &**key);
        let hint = format_suggestion(variable, unbound)
            .unwrap_or_else(|| format!("add `{variable}: String` to the function"));
        errors.push_spanned(uri, format!("the URI variable `{variable}` has no parameter; {hint}"));
    }
    let are_all_variables_bound = variables.iter().all(|variable| keys.contains(variable));
    for (parameter, key) in parameters.iter_mut().zip(&keys) {
        match (parameter.role, variables.contains(key)) {
            (ParameterRole::Inferred, true) => parameter.role = ParameterRole::Argument,
            (ParameterRole::Inferred, false) => parameter.role = ParameterRole::Unbound,
            (ParameterRole::Argument, false)
                if are_all_variables_bound && parameter.elicitation.is_none() =>
            {
                let message =
                    format!("`{key}` is not in the URI; add `{{{key}}}` or `{{?{key}}}` to it");
                errors.push_spanned(&parameter.pattern, message);
            }
            _ => {}
        }
    }
}

fn parse_variables(uri: &LitStr) -> syn::Result<Vec<String>> {
    let text = uri.value();
    let template =
        ParsedTemplate::parse(&text).map_err(|error| syn::Error::new(uri.span(), error))?;
    Ok(template.iter_variable_names().map(String::from).collect())
}
