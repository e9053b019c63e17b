//! Expands a function's options to calls on its `Item`. Most map to a method of the same name.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Error, Expr, Result};

use crate::options::{Setting, Value, as_literal, as_number_literal, as_string_literal};

pub fn expand_setting(setting @ Setting { name, value }: &Setting) -> Result<TokenStream> {
    let values = setting.get_expressions();
    let option = name.to_string();
    // A list option is a plural, and its method takes one element.
    let element_method = format_ident!("{}", option.trim_end_matches('s'), span = name.span());
    Ok(match (&*option, value) {
        (_, Value::Object(object)) => quote!(.metas(::mcp_fn::serde_json::json!(#object))),
        ("task", Value::None) => quote!(.task(::mcp_fn::TaskSupport::Optional)),
        ("task", _) => {
            let support = parse_variants(values, &["optional", "required"])?;
            quote!(#(.task(::mcp_fn::TaskSupport::#support))*)
        }
        ("output_schema", _) => quote!(#(.advertise_output_schema(#values))*),
        ("audience", _) => {
            let roles = parse_variants(values, &["user", "assistant"])?;
            quote!(#(.audience(::mcp_fn::Role::#roles))*)
        }
        ("visibility", _) => {
            parse_variants(values, &["model", "app"])?;
            quote!(#(.visibility(#values))*)
        }
        ("permissions", _) => {
            parse_variants(values, &["camera", "microphone", "geolocation", "clipboardWrite"])?;
            quote!(#(.permission(#values))*)
        }
        ("timeout" | "cache_ttl", _) => {
            let duration = expand_duration(&values[0], u64::from(name == "timeout"))?;
            quote!(.#name(#duration))
        }
        ("rate_limit", _) => expand_rate_limit(&values[0])?,
        ("priority", _)
            if as_number_literal(&values[0])
                .is_some_and(|priority| !(0.0..=1.0).contains(&priority)) =>
        {
            return Err(Error::new_spanned(&values[0], "write a priority from 0.0 to 1.0"));
        }
        ("middleware", _) => {
            if let Some(value) = values.iter().find(|value| as_literal(value).is_some()) {
                let message = "`middleware` takes the names of async functions, with no quotes";
                return Err(Error::new_spanned(value, message));
            }
            quote!(#(.#name(#values))*)
        }
        (plural, _) if matches!(plural, "icons" | "scopes") || plural.ends_with("_domains") => {
            let is_non_string_literal =
                |value: &&Expr| as_literal(value).is_some() && as_string_literal(value).is_none();
            if let Some(value) = values.iter().find(is_non_string_literal) {
                return Err(Error::new_spanned(
                    value,
                    format!("`{name}` takes text; put it in double quotes"),
                ));
            }
            quote!(#(.#element_method(#values))*)
        }
        _ => quote!(#(.#name(#values))*),
    })
}

/// Checks that each value is one of `allowed_values`, and returns it capitalized as an enum
/// variant.
fn parse_variants(values: &[Expr], allowed_values: &[&str]) -> Result<Vec<syn::Ident>> {
    let variant = |value| match as_string_literal(value).map(syn::LitStr::value) {
        Some(text) if allowed_values.contains(&&*text) => {
            Ok(format_ident!("{}{}", text[..1].to_uppercase(), &text[1..]))
        }
        _ => Err(Error::new_spanned(
            value,
            format!("expected \"{}\"", allowed_values.join("\" or \"")),
        )),
    };
    values.iter().map(variant).collect()
}

/// A literal such as "30s", or any expression that is a `Duration`.
fn expand_duration(value: &Expr, min_nanos: u64) -> Result<TokenStream> {
    let create_usage_error = || {
        Error::new_spanned(
            value,
            "write a time above zero and in quotes, such as \"500ms\", \"30s\" or \"5m\"",
        )
    };
    match (as_string_literal(value), as_literal(value)) {
        (Some(text), _) => {
            expand_duration_literal(&text.value(), min_nanos).ok_or_else(create_usage_error)
        }
        (None, Some(_)) => Err(create_usage_error()),
        (None, None) => Ok(value.to_token_stream()),
    }
}

fn expand_duration_literal(text: &str, min_nanos: u64) -> Option<TokenStream> {
    let nanos = u64::try_from(humantime::parse_duration(text).ok()?.as_nanos()).ok()?;
    (nanos >= min_nanos).then(|| quote!(::core::time::Duration::from_nanos(#nanos)))
}

/// Reads "10/min" or "100/5s".
fn expand_rate_limit(value: &Expr) -> Result<TokenStream> {
    let parse_rate = |text: String| {
        let (call_count, period) = text.split_once('/')?;
        let call_count = call_count.trim().parse::<std::num::NonZeroU32>().ok()?.get();
        let period = match period.trim() {
            period if period.starts_with(|character: char| character.is_ascii_digit()) => {
                expand_duration_literal(period, 1)?
            }
            unit => expand_duration_literal(&format!("1{unit}"), 1)?,
        };
        Some(quote!(.rate_limit(#call_count, #period)))
    };
    let create_usage_error =
        || Error::new_spanned(value, "write a rate such as \"10/min\" or \"100/5s\"");
    as_string_literal(value)
        .map(syn::LitStr::value)
        .and_then(parse_rate)
        .ok_or_else(create_usage_error)
}
