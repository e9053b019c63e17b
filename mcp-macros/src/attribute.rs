//! Runs the parsing, validation and expansion stages for an annotated function.

use proc_macro2::{Span, TokenStream};
use quote::quote;

use crate::errors::Errors;
use crate::function::Function;
use crate::options::Options;
use crate::service::Scope;
use crate::{Kind, constraints, elicitation, expand, parameter, receiver, settings, uri};

/// Emits the function, even if it is invalid, followed by its declaration or its compile errors.
pub fn expand_attribute(kind: Kind, options: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(original) = syn::parse2::<Function>(item.clone()) else {
        return report_invalid_target(&item);
    };
    let mut function = original.clone();
    let mut errors = Errors::default();
    let mut options = Options::parse_for_function(kind, options, &mut errors);
    let scope = Scope::from_attributes(&function.attrs);
    match &scope {
        Scope::Module => function.check_is_free(&mut errors),
        Scope::Service(service) => function.self_type = Some(service.self_type.clone()),
        Scope::InvalidService => return item,
    }
    function.check_signature(kind, &options, &mut errors);
    let mut parameters = parameter::extract_parameters(&mut function.sig, &mut errors);
    elicitation::bind_placeholders(&mut parameters, &mut errors);
    if kind == Kind::Resource {
        uri::bind_variables(&options, &mut parameters, &mut errors);
    }
    for parameter in &parameters {
        constraints::check_arg_options(kind, parameter, &mut errors);
    }
    if let Scope::Service(service) = &scope {
        receiver::bind_service(service, &function.sig, &mut options, &mut parameters, &mut errors);
    }
    let settings = options
        .settings
        .iter()
        .filter_map(|setting| errors.record_result(settings::expand_setting(setting)));
    let settings = settings.collect();
    let expansion = match errors.finish() {
        Ok(()) => expand::expand_declaration(kind, &function, &settings, &parameters),
        Err(error) => error.into_compile_error(),
    };
    // A later mcp-fn attribute on this function still needs the parameters' helper attributes.
    let is_last = !function.has_attribute(&["mcp_tool", "mcp_resource", "mcp_prompt"]);
    let function = if is_last { function } else { original };
    quote!(#function #expansion)
}

fn report_invalid_target(item: &TokenStream) -> TokenStream {
    let hint = match syn::parse2(item.clone()) {
        Ok(syn::Item::Struct(_) | syn::Item::Enum(_)) => "for a type, use `#[mcp_type]`",
        Ok(syn::Item::Impl(_)) => "put `#[mcp_service]` here, and this attribute on each method",
        Ok(syn::Item::Mod(_)) => "put it on each function to serve",
        Ok(_) => "write one that returns the value",
        // For invalid syntax, only the compiler's own error is reported.
        Err(_) => return item.clone(),
    };
    let message = format!("this attribute goes on a function; {hint}");
    let error = syn::Error::new(Span::call_site(), message).into_compile_error();
    quote!(#error #item)
}
