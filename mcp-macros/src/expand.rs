//! Generates the declaration that accompanies a function, which `server!()` discovers.
//!
//! The expansion names none of the user's types, so an error in one is reported once: the compiler
//! infers them from a call. A token that a diagnostic can point at has the span of the
//! corresponding user token. All others have the macro's span, which suppresses lints without an
//! `allow` that would conflict with a `forbid`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{LitStr, ReturnType};

use crate::function::{self, Function};
use crate::options::{Setting, as_string_literal};
use crate::parameter::{Parameter, ParameterRole, ReceiverMode};
use crate::{Kind, elicitation, types};

pub fn expand_declaration(
    kind: Kind,
    function: &Function,
    settings: &TokenStream,
    params: &[Parameter],
) -> TokenStream {
    let ident = &function.sig.ident;
    let name = ident.unraw().to_string();
    let docs = function::extract_docs(&function.attrs);
    let variant = match kind {
        Kind::Tool => quote!(Tool),
        Kind::Resource => quote!(Resource),
        Kind::Prompt => quote!(Prompt),
    };
    let (probes, call) = expand_probes(function, params);
    let (inference, output_schema) = match function.sig.asyncness {
        _ if kind != Kind::Tool || function.never_returns() => {
            (expand_unexecuted_call(function, &call), quote!(|_| ::core::option::Option::None))
        }
        asyncness => {
            let infer_method = if asyncness.is_some() {
                quote!(infer_future_output)
            } else {
                quote!(infer_return_type)
            };
            let inference = quote! {
                let __mcp_output = __mcp::create_probe();
                if false { __mcp_output.#infer_method(#call); }
            };
            (inference, quote!(__mcp_output.probe_success_type().get_output_schema()))
        }
    };
    let parameters = (0..params.len()).map(|index| expand_parameter(index, function, params));
    let handler = expand_handler(kind, function, params);
    let completers = params.iter().filter_map(|parameter @ Parameter { cfgs, .. }| {
        let completer = parameter.options.get_expression("complete")?;
        let key = parameter.get_key();
        let complete = Ident::new("complete", completer.span());
        Some(quote!(#(#cfgs)* let __mcp_item = __mcp_item.#complete(#key, #completer);))
    });
    let allow = function.has_attribute(&["deprecated"]).then(|| quote!(#[allow(deprecated)]));
    let body = quote! {
        #probes #inference
        let __mcp_item = ::mcp_fn::Item::declared(
            __mcp::Kind::#variant, #name, &[#(#docs),*], ::std::vec![#(#parameters),*], #output_schema, #handler
        ) #settings;
        #(#completers)*
        __mcp_item
    };
    let Some(self_type) = &function.self_type else {
        let registration = expand_registration(function, &quote!(#name), &quote!(__mcp_define));
        return quote! {
            #allow
            const _: () = {
                use ::mcp_fn::__private as __mcp;
                fn __mcp_define() -> ::mcp_fn::Item { #body }
                #registration
            };
        };
    };
    // An associated function, so that `Self` resolves in options. Each attribute of a method sees
    // a different number of remaining attributes, which makes the name unique.
    let define = format_ident!("__mcp_define_{name}_{}", function.attrs.len());
    let qualified_name = quote!(::core::stringify!(#self_type), "::", #name);
    let registration =
        expand_registration(function, &qualified_name, &quote!(<#self_type>::#define));
    quote! {
        #allow
        fn #define() -> ::mcp_fn::Item {
            use ::mcp_fn::__private as __mcp;
            #registration
            #body
        }
    }
}

/// Registers the function `define` for discovery. `name` holds arguments of `concat!`.
fn expand_registration(
    function: &Function,
    name: &TokenStream,
    define: &TokenStream,
) -> TokenStream {
    let line = quote_spanned!(function.sig.ident.span()=> ::core::line!());
    quote! {
        __mcp::inventory::submit!(__mcp::Declaration {
            package: ::core::env!("CARGO_PKG_NAME"),
            module: ::core::module_path!(),
            site: ::core::concat!("fn ", #name, " at ", ::core::file!(), ":", #line),
            define: #define,
        });
    }
}

/// The type argument that creates a parameter's probe or value, unless a call infers the type.
fn expand_known_type(parameter: &Parameter) -> Option<TokenStream> {
    matches!(parameter.role, ParameterRole::Service(_)).then(|| quote!(::<::mcp_fn::State<Self>>))
}

/// The variable for a parameter's probe or value. An error about it points at the parameter's type.
fn create_local_ident(index: usize, params: &[Parameter]) -> Ident {
    format_ident!("__mcp_{index}", span = params[index].ty.span())
}

/// A probe for each parameter, and a call of the function from which their types are inferred: the
/// parameter's type, or the owned type that it borrows from.
fn expand_probes(function: &Function, params: &[Parameter]) -> (TokenStream, TokenStream) {
    let probes = params.iter().enumerate().map(|(index, parameter @ Parameter { cfgs, .. })| {
        let probe = create_local_ident(index, params);
        let known_type = expand_known_type(parameter);
        quote!(#(#cfgs)* let #probe = __mcp::create_probe #known_type();)
    });
    let call = expand_call(
        function,
        params,
        |probe| quote!(#probe.infer_value()),
        |probe| quote!(#probe.infer_reference()),
    );
    (probes.collect(), call)
}

/// Generates a call that is type-checked but never executed, and whose result is discarded.
fn expand_unexecuted_call(function: &Function, call: &TokenStream) -> TokenStream {
    if function.never_returns() && function.sig.asyncness.is_none() {
        quote!(if false { #call; })
    } else {
        quote!(if false { let _call = #call; })
    }
}

fn expand_call(
    function: &Function,
    params: &[Parameter],
    value: fn(Ident) -> TokenStream,
    reference: fn(Ident) -> TokenStream,
) -> TokenStream {
    let arguments =
        params.iter().enumerate().filter_map(|(index, Parameter { ty, cfgs, role, .. })| {
            let local = create_local_ident(index, params);
            let argument = match *role {
                ParameterRole::Service(mode) => match mode? {
                    ReceiverMode::Borrowed => {
                        let state = reference(local);
                        quote!(&*{ #state }.0)
                    }
                    ReceiverMode::BorrowedArc => {
                        let state = reference(local);
                        quote!(&{ #state }.0)
                    }
                    ReceiverMode::Shared => {
                        let state = value(local);
                        quote!(#state.0)
                    }
                },
                _ if types::has_borrowed_lifetime(ty) => {
                    let reference = reference(local);
                    // With the user's span, the compiler would suggest adding another `&`.
                    let span = Span::call_site().located_at(ty.span());
                    quote_spanned!(span=> __mcp::Borrowed::borrow({ #reference }))
                }
                _ => value(local),
            };
            Some(quote!(#(#cfgs)* #argument))
        });
    let prefix = function.self_type.as_ref().map(|_| quote!(Self::));
    let ident = &function.sig.ident;
    quote!(#prefix #ident(#(#arguments),*))
}

fn expand_parameter(index: usize, function: &Function, params: &[Parameter]) -> TokenStream {
    let Parameter { name, pattern, ty, docs, cfgs, options, role, elicitation } = &params[index];
    let probe = create_local_ident(index, params);
    let source = match role {
        ParameterRole::Inferred | ParameterRole::Service(_) => {
            Ident::new("resolve_param", ty.span())
        }
        ParameterRole::Argument => Ident::new("resolve_argument", ty.span()),
        ParameterRole::Unnamed => Ident::new("resolve_unnamed", pattern.span()),
        ParameterRole::Unbound => Ident::new("resolve_unbound", pattern.span()),
    };
    let mut param = quote!(#probe.#source(#name));
    if !docs.is_empty() {
        param = quote!(#param.docs(&[#(#docs),*]));
    }
    for setting in &options.settings {
        param = apply_option(param, &probe, setting);
    }
    if let Some(elicitation) = elicitation {
        let text = expand_message_formatter(elicitation, function, params);
        param = quote!(#param.ask(#text));
    }
    let checks: [(_, &[_]); 2] = [
        ("check_bounds", &["min", "max"]),
        ("check_length", &["min_length", "max_length", "pattern"]),
    ];
    let checks = checks.into_iter().filter_map(|(check, names)| {
        Some(Ident::new(check, names.iter().find_map(|name| options.get(name))?.name.span()))
    });
    quote!(#(#cfgs)* { #(#probe.#checks();)* #param })
}

fn apply_option(
    param: TokenStream,
    probe: &Ident,
    setting @ Setting { name, .. }: &Setting,
) -> TokenStream {
    match (&*name.to_string(), setting.get_expressions().first()) {
        ("default", Some(value)) => {
            let value = match as_string_literal(value) {
                Some(text) => quote_spanned!(text.span()=> __mcp::FromLiteral::from_literal(#text)),
                None => value.to_token_stream(),
            };
            quote!(#probe.apply_default(#param, || #value))
        }
        (bound @ ("min" | "max"), Some(value)) => {
            let keyword = format!("{bound}imum");
            quote!(#param.keyword(#keyword, __mcp::Bound::into_json(#value)))
        }
        (length @ ("min_length" | "max_length"), Some(value)) => {
            let bound_prefix = &length[..3];
            quote!(#param.length(#bound_prefix, #value))
        }
        (keyword @ ("pattern" | "format"), Some(value)) => {
            quote!(#param.keyword(#keyword, #value.into()))
        }
        ("header", Some(value)) => quote!(#param.keyword("x-mcp-header", #value.into())),
        ("alias", _) => {
            let aliases = setting.get_expressions();
            quote!(#param #(.#name(#aliases))*)
        }
        ("complete", _) => param,
        (_, value) => quote!(#param.#name(#value)),
    }
}

/// A closure that formats an elicitation message. It must not capture, so it declares its own
/// probes.
fn expand_message_formatter(
    text: &LitStr,
    function: &Function,
    params: &[Parameter],
) -> TokenStream {
    let values = elicitation::list_placeholders(text).into_iter().filter_map(|placeholder| {
        let index = elicitation::find_parameter_index(placeholder.get_argument_name(), params)?;
        let probe = create_local_ident(index, params);
        let name = &params[index].name;
        let ident = Ident::new_raw(&placeholder.get_format_name(), text.span());
        let fields = placeholder.parse_fields(text.span())?;
        let arguments = quote!(__mcp_arguments, #name);
        let value = quote_spanned!(probe.span()=> #probe.get_argument(#arguments));
        Some(quote!(#ident = #value #(.#fields)*))
    });
    let (probes, call) = expand_probes(function, params);
    let inference = expand_unexecuted_call(function, &call);
    let text = elicitation::create_format_string(text);
    quote!(|__mcp_arguments| {
        #probes #inference
        ::std::format!(#text, #(#values),*)
    })
}

fn expand_handler(kind: Kind, function: &Function, params: &[Parameter]) -> TokenStream {
    let sig = &function.sig;
    let bindings = params.iter().enumerate().map(|(index, parameter @ Parameter { cfgs, .. })| {
        let value = create_local_ident(index, params);
        let known_type = expand_known_type(parameter);
        quote!(#(#cfgs)* let #value = __mcp_values.take #known_type();)
    });
    let call = expand_call(function, params, |value| quote!(#value), |value| quote!(&#value));
    let await_suffix = sig.asyncness.map(|_| quote!(.await));
    let span = match &sig.output {
        ReturnType::Type(_, ty) => ty.span(),
        ReturnType::Default => sig.ident.span(),
    };
    let convert = match kind {
        Kind::Tool => "convert_tool_output",
        Kind::Resource => "convert_resource_output",
        Kind::Prompt => "convert_prompt_output",
    };
    let value = Ident::new("__mcp_value", span);
    let convert_error = Ident::new("convert_error", span);
    let convert = Ident::new(convert, span);
    let body = if function.never_returns() {
        quote!(#call #await_suffix)
    } else {
        quote! {
            let #value = #call #await_suffix;
            match __mcp::create_probe_for(&#value).#convert_error(#value) {
                ::core::result::Result::Ok(#value) => __mcp::create_probe_for(&#value).#convert(#value),
                ::core::result::Result::Err(__mcp_error) => ::core::result::Result::Err(__mcp_error),
            }
        }
    };
    let invocation = match sig.asyncness {
        Some(_) => quote_spanned!(sig.ident.span()=> __mcp::Started::running(async move { #body })),
        None if function.never_returns() => body,
        None => quote!(__mcp::Started::Done({ #body })),
    };
    quote!(|mut __mcp_values| { #(#bindings)* #invocation })
}
